//! The formats for CI. `scripts/check-integrations` also validates the SARIF against its schema.

use crate::support::Sandbox;
use crate::support::sample::{UNSAFE_LINE, key, line_with_key};

const AWKWARD: &str = "src/a b,%|<i>::\n.py";

fn project() -> Sandbox {
    let sandbox = Sandbox::new().with("GITHUB_STEP_SUMMARY", "../summary").with("TURNSTOP_LIMITS_FILE_BYTES", "5000");
    sandbox
        .write(AWKWARD, line_with_key(1))
        .write("many.py", format!("{UNSAFE_LINE}\n").repeat(12))
        .write("large.txt", "x".repeat(6000));
    sandbox
}

#[test]
fn the_exit_code_and_the_masks_are_the_same_in_every_format() {
    for format in ["text", "json", "sarif", "github", "gitlab"] {
        let sandbox = project();
        sandbox.run(&format!("check --format {format}")).exits(1).hides(&key(1)[13..]).says("large.txt");
        sandbox.run(&format!("check --format {format} large.txt")).exits(3);
        sandbox.pipe(&format!("check --format {format} -"), "clean = 1").exits(0);
    }
}

#[test]
fn sarif_has_what_github_needs() {
    let log = project().run("check --format sarif").json();
    let (run, last) = (&log["runs"][0], &log["runs"][0]["results"][12]);
    assert_eq!(
        last["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "src/a%20b%2C%25%7C%3Ci%3E%3A%3A%0A.py"
    );
    let rule = &run["tool"]["driver"]["rules"][last["ruleIndex"].as_u64().unwrap() as usize];
    assert_eq!((&rule["id"], &rule["properties"]["security-severity"]), (&last["ruleId"], &"9.0".into()));
    assert!(rule["help"]["text"].is_string() && last["partialFingerprints"]["primaryLocationLineHash"].is_string());
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn github_gets_ten_annotations_and_the_rest_in_its_summary() {
    let sandbox = project();
    assert_eq!(sandbox.run("check --format github").stdout.matches("::error ").count(), 10);
    let summary = sandbox.read("../summary");
    assert!(summary.matches("| block |").count() == 13 && !summary.contains("<i>"), "{summary}");

    let annotations = sandbox.run("check --format github src").stdout;
    assert!(
        annotations.starts_with("::error file=src/a b%2C%25|<i>%3A%3A%0A.py,line=1,")
            && annotations.lines().count() == 2,
        "{annotations}"
    );
}

#[test]
fn gitlab_gets_a_fingerprint_of_its_own_for_each_finding() {
    let issues = project().run("check --format gitlab").json();
    let fingerprints: std::collections::HashSet<_> =
        issues.as_array().unwrap().iter().map(|issue| issue["fingerprint"].to_string()).collect();
    assert_eq!(
        (fingerprints.len(), &issues[0]["location"]["path"], &issues[0]["severity"]),
        (14, &"many.py".into(), &"critical".into())
    );
}
