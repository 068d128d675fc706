//! `turnstop plan`

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::sample::{code, with_line};

fn column(plan: &Value, name: &str) -> Value {
    plan["ways"].as_array().unwrap().iter().map(|way| way[name].clone()).collect()
}

#[test]
fn it_counts_each_way_of_guarding_the_same_commits() {
    let sandbox = Sandbox::repository();
    let first = code(1, 8500);
    for text in [first.clone(), with_line(&first, 50, "added = 1"), first] {
        sandbox.write("a.py", &text).write("Cargo.lock", text).commit();
    }
    let plan = sandbox.run("plan --format json --region eu-central-1 --policies content,topic").exits(0).json();
    // Three writes and two reads of 9 units. Inline reads each three times over.
    assert_eq!(column(&plan, "readUnits"), json!([56.0, 18.0, 0.0, 0.0]));
    assert_eq!(column(&plan, "units"), json!([228.0, 45.0, 18.0, 10.0]));
    // Half of 25 units a second, against 60 changes an hour of 10 / 3 units each.
    assert!((224..=225).contains(&plan["ways"][3]["developers"].as_u64().unwrap()));
    assert_eq!(plan["ways"][3]["dollars"], 0.003);

    sandbox.run("plan --commits 2").exits(0).says("2 commits replayed").says("█").says("Nothing was sent to AWS");
    Sandbox::new().run("plan").exits(2);
}

#[test]
fn it_counts_other_files_that_are_read_and_the_quota_on_requests() {
    let sandbox = Sandbox::repository();
    sandbox.write("read.py", code(1, 19_500)).commit();
    sandbox.write("written.py", code(2, 9500)).commit();

    let plan = sandbox.run("plan --commits 1 --other-reads 1 --format json --region eu-west-1").exits(0).json();
    assert_eq!(plan["ways"][3]["readUnits"], 20.0);
    assert_eq!(plan["ways"][0]["limitedBy"], "requests");

    let plan = sandbox.run("plan --commits 1 --format json --policies content").exits(0).json();
    let [apply, checks] = [3, 4].map(|way| plan["ways"][way]["dollars"].as_f64().unwrap());
    assert!((checks / apply - 0.07 / 0.15).abs() < 1e-9, "{plan}");
}
