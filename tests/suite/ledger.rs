//! Usage, metrics and the audit log.

use std::time::Duration;

use serde_json::json;
use turnstop::checkpoint::{Block, Boundary, Request};

use crate::support::sample::{code, key, line_with_key};
use crate::support::server::AMPLE;
use crate::support::{Options, Sandbox, Server, Simulator, eventually, guarded};

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_sees_its_own_usage_and_an_administrator_all() {
    let (simulator, sandbox) = (Simulator::start(Options::instant()).await, Sandbox::new());
    let [first, second, admin] =
        ["first --team web", "second", "ops --admin"].map(|arguments| sandbox.add_key(arguments));
    sandbox.configure(&guarded(&simulator, AMPLE));
    let server = Server::start_in(sandbox).await;
    for (key, text) in [(&first, code(1, 4500)), (&first, line_with_key(1)), (&second, code(1, 4500))] {
        let request = Request::new(Boundary::Turn, vec![Block::file("a.py", text)]);
        server.connect(&format!("key = '{key}'")).await.check(request, Duration::from_secs(30)).await.unwrap();
    }
    let usage = |key: &str, arguments: &str| {
        Sandbox::new().with("TURNSTOP_CLIENT_KEY", key).run(&format!("usage --server {} {arguments}", server.url))
    };

    let rows = usage(&admin, "--format json").json()["rows"].take();
    assert_eq!(
        [&rows[0]["caller"], &rows[0]["team"], &rows[0]["checks"], &rows[0]["blocks"]],
        [&json!("first"), &json!("web"), &json!(2), &json!(1)]
    );
    assert_eq!(
        (&rows[0]["usage"]["unitsByPolicy"]["topic"], &rows[1]["usage"]["unitsSpent"]),
        (&json!(5.0), &json!(0.0))
    );
    assert!(
        (rows[0]["dollars"].as_f64().unwrap() - 5.0 * 0.40 / 1000.0).abs() < 1e-9
            && rows[1]["usage"]["unitsSaved"].as_f64() >= Some(4.5)
    );
    usage(&second, "").exits(0).says("second").says("total").hides("first");
    usage("wrong", "").exits(2).says("wrong, revoked or expired");
}

#[tokio::test]
async fn each_decision_leaves_one_audit_line_and_moves_the_metrics() {
    let (server, _simulator) = Server::with_simulator("").await;
    server.check([Block::file("a.py", line_with_key(1))]).await;
    let body = json!({"input_type": "response", "texts": ["distinctive words"], "request_data": {"user_api_key_team_alias": "web\n\"team"}});
    server.post("/beta/litellm_basic_guardrail_api", body).await;

    eventually(async || server.audit().len() == 2).await;
    let lines = server.audit();
    assert_eq!(
        [&lines[0]["decision"], &lines[0]["findings"][0]["rule"], &lines[1]["team"]],
        ["BLOCK", "anthropic-api-key", "web\n\"team"]
    );
    assert!(["connect(", "distinctive", &key(1)[13..]].iter().all(|text| !server.log().contains(text)));

    let metrics = server.get("/metrics").await.1;
    for expected in [
        r#"turnstop_checks_total{route="grpc",decision="BLOCK"} 1"#,
        r#"turnstop_units_billed_total{policy="content"} 1"#,
    ] {
        assert!(metrics.contains(expected), "{metrics}");
    }
    assert!(!metrics.contains("web") && !metrics.contains("a.py"));
}
