//! gRPC and HTTP on one port, with no settings.

use serde_json::json;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use turnstop::checkpoint::{Block, Boundary, Decision, Request, Role};

use crate::support::{Server, rules_of, sample};

#[tokio::test]
async fn with_no_settings_it_runs_the_local_checks_and_says_so() {
    let server = Server::start("").await;
    assert!(server.log().contains("no guardrail is configured"));

    let clean = server.check_code("total = 1\n").await;
    assert_eq!((clean.decision(), clean.checked().to_string()), (Decision::Allow, "secrets, unsafe".into()));
    assert_eq!(rules_of(&server.check_code(sample::line_with_key(1)).await), ["anthropic-api-key"]);
    assert_eq!(server.check_code(sample::UNSAFE_LINE).await.decision(), Decision::Block);
}

#[tokio::test]
async fn http_takes_and_gives_proto3_json() {
    let server = Server::start("").await;
    let text = format!("é = 1\n{}", sample::line_with_key(1));
    let body = json!({"boundary": "BOUNDARY_TURN", "blocks": [{"text": "x"}, {"text": text, "path": "a.py", "role": "ROLE_CODE"}]});
    let (status, answer) = server.post("/v1/check", body).await;

    assert_eq!((status, &answer["decision"]), (200, &json!("DECISION_BLOCK")));
    let finding = &answer["findings"][0];
    assert_eq!((&finding["path"], &finding["block"], &finding["cwe"]), (&json!("a.py"), &json!(1), &json!(798)));
    assert_eq!((&finding["span"]["startLine"], &finding["span"]["startColumn"]), (&json!(2), &json!(19)));
    assert_eq!(finding["excerpt"], format!("client = connect(\"{}\")", turnstop::scan::MASK));
    assert_eq!(
        (server.get("/healthz").await.0, server.get("/readyz").await.0, server.get("/other").await.0),
        (200, 200, 404)
    );
}

#[tokio::test]
async fn health_and_reflection_describe_the_service() {
    let server = Server::start("").await;
    let channel = tonic::transport::Endpoint::from_shared(server.url.clone()).unwrap().connect().await.unwrap();
    let service = "turnstop.v1.CheckpointService".to_owned();
    let health =
        HealthClient::new(channel.clone()).check(HealthCheckRequest { service: service.clone() }).await.unwrap();
    assert_eq!(health.get_ref().status(), ServingStatus::Serving);

    let list = ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    };
    let mut answers =
        ServerReflectionClient::new(channel).server_reflection_info(futures_util::stream::iter([list])).await.unwrap();
    assert!(format!("{:?}", answers.get_mut().message().await.unwrap()).contains(&service));
}

#[tokio::test]
async fn a_malformed_request_names_its_field_and_repeats_no_secret() {
    let (server, key) = (Server::start("").await, sample::key(1));
    let cases = [
        (json!({"blocks": [{"text": "x", "role": key}]}), "blocks[0].role"),
        (json!({"blocks": [{"text": 5}]}), "blocks[0].text"),
        (json!({"blocks": key}), "blocks"),
        (json!({"blocs": []}), "blocs"),
        (json!({&key: 1}), "unknown field"),
        (json!({}), "at least one block"),
    ];
    for (body, expected) in cases {
        let (status, answer) = server.post("/v1/check", body).await;
        let message = answer["message"].as_str().unwrap();
        assert!(status == 400 && message.contains(expected) && !message.contains(&key), "{status} {message}");
    }
    assert_eq!(server.post("/v1/check", "{").await.0, 400);
}

#[tokio::test]
async fn an_oversize_request_names_the_limit() {
    let server = Server::start("limits = { request_bytes = 5000, request_blocks = 2 }").await;
    for (blocks, limit) in [(vec!["x".repeat(6000)], "5000"), (vec![String::new(); 3], "2 blocks")] {
        let (status, answer) = server
            .post("/v1/check", json!({"blocks": blocks.iter().map(|text| json!({"text": text})).collect::<Vec<_>>()}))
            .await;
        assert!(status == 413 && answer["message"].as_str().unwrap().contains(limit), "{answer}");

        let request =
            Request::new(Boundary::Turn, blocks.into_iter().map(|text| Block::new(Role::Code, text)).collect());
        let refusal = server.client().await.check(request, std::time::Duration::from_secs(10)).await.unwrap_err();
        assert!(refusal.to_string().contains(limit), "{refusal}");
    }
}

#[tokio::test]
async fn each_role_gets_its_own_checks() {
    let server = Server::start("").await;
    let reply = format!("Never write {0}.\n\n1. Do this:\n   ```python\n   {0}\n   ```\n", sample::UNSAFE_LINE);
    let found = server.check([Block::new(Role::Reply, reply)]).await;
    assert_eq!(found.findings.iter().map(|finding| finding.span.start_line).collect::<Vec<_>>(), [5]);

    for role in [Role::Prompt, Role::Context] {
        assert_eq!(server.check([Block::new(role, sample::UNSAFE_LINE)]).await.decision(), Decision::Allow);
        assert_eq!(server.check([Block::new(role, sample::key(1))]).await.decision(), Decision::Block);
    }
    assert_eq!(server.check([Block::new(Role::Command, "git reset --hard")]).await.decision(), Decision::Block);
    assert_eq!(server.check([Block::new(Role::Code, "git reset --hard")]).await.decision(), Decision::Allow);
}
