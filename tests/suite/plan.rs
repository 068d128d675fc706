//! `turnstop plan`

use crate::support::Sandbox;
use crate::support::sample::{code, with_line};

#[test]
fn it_counts_each_way_of_guarding_the_same_commits() {
    let (sandbox, first) = (Sandbox::repository(), code(1, 8500));
    for text in [first.clone(), with_line(&first, 50, "added = 1"), first] {
        sandbox.write("a.py", &text).write("Cargo.lock", text).commit();
    }
    let plan = sandbox.run("plan --format json --region eu-central-1 --policies content,topic").exits(0).json();
    let units: Vec<f64> = plan["ways"].as_array().unwrap().iter().map(|way| way["units"].as_f64().unwrap()).collect();
    assert!(units[0] > 170.0 && units[1..] == [27.0, 18.0, 10.0], "{plan}");
    // Half of 25 units a second, against 60 changes an hour of 10 / 3 units each.
    assert_eq!((&plan["unitsPerSecond"], &plan["ways"][3]["dollars"]), (&25.0.into(), &0.003.into()));
    assert!((224..=225).contains(&plan["ways"][3]["developers"].as_u64().unwrap()));

    sandbox.run("plan --commits 2").exits(0).says("2 commits replayed").says("█").says("Nothing was sent to AWS");
    Sandbox::new().run("plan").exits(2);
}
