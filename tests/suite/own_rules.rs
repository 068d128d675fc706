//! Rule files of one's own, and `turnstop rules`.

use crate::support::sample::expand;
use crate::support::{Sandbox, Server};

const RULE: &str = "[[secret]]
id = 'acme-token'
message = 'Acme token'
fix = 'Revoke it.'
keywords = ['ACME.']
pattern = 'ACME\\.[a-z0-9]{20}'
matches = ['ACME.<20 lower>']
ignores = ['ACME.short']
";

#[test]
fn the_built_in_rules_pass_their_examples() {
    let sandbox = Sandbox::new();
    sandbox.run("rules test").exits(0).says(" 0 failed");
    let rules = sandbox.run("rules list --format json").json();
    assert!(rules.as_array().unwrap().iter().filter(|rule| rule["check"] == "secrets").count() >= 200);
    sandbox.run("rules show github-token").exits(0).says("Fix: ").says("Reports:");
    sandbox.run("rules show nothing").exits(2);
}

#[test]
fn every_built_in_rule_has_examples_of_both_kinds() {
    let rules = turnstop::scan::rules::Rules::built_in_with_examples();
    let examples = rules.examples();
    // Examples of hidden text could not be seen where they are shown.
    for (rule, must_match) in
        rules.list().filter(|rule| rule.id != "hidden-text").flat_map(|rule| [(rule, true), (rule, false)])
    {
        assert!(examples.iter().any(|it| it.rule.id == rule.id && it.must_match == must_match), "{}", rule.id);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repositorys_rules_apply_with_and_without_a_server() {
    let (server, sandbox) = (Server::start("").await, Sandbox::repository());
    sandbox
        .write("turnstop.toml", "rules.files = ['acme.toml']")
        .write("acme.toml", RULE)
        .write("a.txt", expand("ACME.<20 lower>", 1));
    for arguments in [String::new(), format!("--server {}", server.url)] {
        assert_eq!(sandbox.run(&format!("check --format json {arguments}")).findings(), ["a.txt:1 acme-token"]);
    }
    sandbox.run("rules list").says("acme-token");
    sandbox.run("rules test acme.toml").exits(0).says("2 examples");
    sandbox
        .write("acme.toml", RULE.replace("{20}", "{30}"))
        .run("rules test acme.toml")
        .exits(1)
        .says("acme-token misses");
}

#[test]
fn a_broken_file_names_its_rule_and_the_cause_and_nothing_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("turnstop.toml", "rules.files = ['acme.toml']");
    let cases = [
        (
            RULE.replace("{20}", "("),
            "acme.toml:6: rule acme-token, `secret.0.pattern`: not a valid regex: unclosed group",
        ),
        (RULE.replace("keywords", "keyword"), "acme.toml:5: rule acme-token, `secret.0.keyword`: unknown field"),
        (RULE.replace("acme-token", "jwt"), "another rule has this id"),
        (RULE.replace("{20}", "(?&rest)"), "[define] does not hold"),
        (RULE.replace("fix = 'Revoke it.'", ""), "missing field `fix`"),
    ];
    for (rules, expected) in cases {
        assert_eq!(sandbox.write("acme.toml", rules).run("check").exits(2).says(expected).stdout, "");
    }
}
