//! Shadow mode, reloads, draining and the age of connections.

use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use turnstop::checkpoint::Decision;

use crate::support::sample::{UNSAFE_LINE, code, key};
use crate::support::server::AMPLE;
use crate::support::{Fault, Server, eventually, guarded, rules_of};

#[tokio::test]
async fn shadow_mode_records_and_lets_all_through() {
    let server = Server::start("policy.shadow = true").await;
    let verdict = server.check_code(UNSAFE_LINE).await;
    assert_eq!(
        (verdict.decision(), verdict.shadowed, rules_of(&verdict)),
        (Decision::Allow, Some(Decision::Block), vec!["tls-verification-off"])
    );
    assert_eq!(
        server.post("/beta/litellm_basic_guardrail_api", json!({"input_type": "response", "texts": [key(1)]})).await.1
            ["action"],
        "NONE"
    );
    assert_eq!(server.client().await.usage(1).await.unwrap().rows[0].blocks, 2);
}

#[tokio::test]
async fn settings_and_rules_reload_and_a_bad_reload_keeps_the_old_ones() {
    let (server, simulator) = Server::with_simulator("").await;
    let (settings, rules) = (guarded(&simulator, AMPLE), server.sandbox.home().join(".config/turnstop/own.toml"));
    let blocks = async |text: &str| server.check_code(text).await.decision() == Decision::Block;
    server.check_code(code(1, 3000)).await;

    server.sandbox.write(
        &rules,
        "[[secret]]\nid = 'own'\nmessage = 'Own'\nfix = 'Fix.'\nkeywords = ['own:']\npattern = 'own:\\w{6}'",
    );
    server.sandbox.configure(&(guarded(&simulator, [5000; 3]) + "rules.files = ['own.toml']"));
    eventually(async || blocks("own:k3Jx9q").await).await;
    assert_eq!(server.check_code(code(1, 3000)).await.usage.spent, 0.0, "the cache survives");

    server.sandbox.write(&rules, "broken");
    eventually(async || {
        server.log().contains("the old settings stay in force, since") && server.log().contains("own.toml:1")
    })
    .await;
    assert!(blocks("own:k3Jx9q").await && server.get("/metrics").await.1.contains("turnstop_reload_failed 1"));

    server.sandbox.configure(&settings.replace("'1'", "'2'"));
    server.signal("HUP");
    eventually(async || !blocks("own:k3Jx9q").await).await;
    assert!(server.check_code(code(1, 3000)).await.usage.spent > 0.0, "no verdict outlives the guardrail's version");
}

#[tokio::test]
async fn sigterm_lets_requests_finish_within_a_bound() {
    for (delay, finishes) in [(1, true), (60, false)] {
        let (mut server, simulator) =
            Server::with_simulator("server.drain_seconds = 3\nbedrock.timeout_ms = 90000").await;
        simulator.fail_always(Some(Fault::Delay(Duration::from_secs(delay))));
        let call = crate::support::server::http()
            .post(format!("{}/v1/check", server.url))
            .body(r#"{"blocks": [{"text": "a"}]}"#)
            .send();
        let terminate = async {
            eventually(async || simulator.totals().calls == 1).await;
            server.signal("TERM");
        };
        assert_eq!(tokio::join!(call, terminate).0.is_ok_and(|answer| answer.status() == 200), finishes);
        eventually(async || server.process.try_wait().unwrap().is_some_and(|status| status.success())).await;
        assert_eq!(server.audit().len(), usize::from(finishes));
    }
}

#[tokio::test]
async fn a_connection_is_retired_at_its_age_and_clients_go_on() {
    let server = Server::start("server.connection_age_seconds = 1").await;
    server.check_code("a = 1").await;
    let mut connection = tokio::net::TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    connection.write_all(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n").await.unwrap();
    let mut answer = String::new();
    tokio::time::timeout(Duration::from_secs(30), connection.read_to_string(&mut answer)).await.unwrap().unwrap();
    assert!(answer.starts_with("HTTP/1.1 200") && server.check_code("a = 1").await.decision() == Decision::Allow);
}
