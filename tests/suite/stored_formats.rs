//! Files exactly as a release wrote them still open.

use serde_json::json;
use turnstop::store::Day;

use crate::support::{Sandbox, Server, Valkey};

#[test]
fn retired_secrets_as_an_array_of_tables() {
    let stored = "version = 1\nkey_check = \"52364bf7\"\n\n[[secrets]]\nlength = 17\nanchor = 15731892\n\
                  hash = \"b4bc97030fecb82174223568d584ecd8e257f21a6231886186776123de70c7eb\"\n";
    let sandbox = Sandbox::new().with("TURNSTOP_RULES_RETIRED_KEY", "11".repeat(32));
    sandbox.write(sandbox.home().join(".config/turnstop/retired.toml"), stored);

    sandbox.pipe("check -", "walnut harbour 77").exits(1).says("retired-secret");
    sandbox.pipe("retire", "another secret").exits(0);
    sandbox.pipe("check -", "walnut harbour 77").exits(1).says("retired-secret");
}

#[test]
fn a_turn_without_digests() {
    let before = "requests.get(url, verify=False)\n";
    let tree = json!({"head": null, "files": {"a.py": {"stamp": "32 (1798896335, 696005966)", "text": before}}});
    let sandbox = Sandbox::repository();
    sandbox.write(".git/turnstop/turns-1/claude-3d1d92230feb6db4.tree", tree.to_string());
    sandbox.write(
        ".git/turnstop/turns-1/claude-3d1d92230feb6db4.turn",
        r#"{"is_open":true,"returns":0,"policy_files":{}}"#,
    );

    sandbox.write("a.py", format!("{before}requests.post(url, verify=False)\n"));
    let reason = sandbox.hook("stop", json!({"session_id": "s"}))["reason"].to_string();
    assert!(reason.contains("a.py:2:") && !reason.contains("a.py:1:"), "{reason}");
}

#[tokio::test(flavor = "multi_thread")]
async fn usage_with_five_policies_and_no_user() {
    let Some(valkey) = Valkey::start().await else { return };
    let tally =
        r#"{"checks":2,"blocks":1,"undecided":0,"usage":{"spent":5.0,"saved":1.0,"billed":[5.0,0.0,0.0,4.0,0.0]}}"#;
    let table = format!("turnstop:1:usage:{}", Day::today().date());
    valkey.ask::<()>(&mut redis::Cmd::hset(table, r#"["00000000000000aa","ci","build"]"#, tally));

    let server = Server::start(&valkey.settings()).await;
    let row = server.client().await.usage(1).await.unwrap().rows.remove(0);
    assert_eq!([row.caller, row.team, row.user], ["ci", "build", ""]);
    assert_eq!(row.usage.unwrap().units_by_policy["sensitive"], 4.0);
}
