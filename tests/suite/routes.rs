//! The policy picks the checks and the guardrail.

use std::time::Duration;

use turnstop::checkpoint::{Block, Boundary, Check, Decision, Request};

use crate::support::sample::{UNSAFE_LINE, key, line_with_key};
use crate::support::{Server, Simulator};

async fn guardrail_for(server: &Server, simulator: &Simulator, boundary: Boundary, path: &str) -> Option<String> {
    let request = Request::new(boundary, vec![Block::file(path, format!("{boundary:?} {path}"))]);
    assert_eq!(
        server.client().await.check(request, Duration::from_secs(30)).await.unwrap().decision(),
        Decision::Allow
    );
    simulator.take_calls().pop().map(|call| call.guardrail)
}

#[tokio::test]
async fn the_first_route_that_fits_decides() {
    let routes = "guardrails.full = { id = 'full1', version = '7' }
        [[routes]]\npaths = ['infra/**']\nguardrail = 'full'
        [[routes]]\npaths = ['*.md']\nboundaries = ['turn']\nchecks = ['secrets']";
    let (server, simulator) = Server::with_simulator(routes).await;
    let cases = [
        (Boundary::Turn, "infra/net/main.tf", Some("full1:7")),
        (Boundary::Turn, "src/a.py", Some("abc123:1")),
        (Boundary::Turn, "docs/guide.md", None),
        (Boundary::Commit, "docs/guide.md", Some("abc123:1")),
        (Boundary::Turn, "infra/../a.py", Some("abc123:1")),
        (Boundary::Tool, "src/a.py", None),
        (Boundary::Commit, "web/package-lock.json", None),
        (Boundary::Commit, "Cargo.lock", None),
    ];
    for (boundary, path, expected) in cases {
        assert_eq!(
            guardrail_for(&server, &simulator, boundary, path).await.as_deref(),
            expected,
            "{boundary:?} {path}"
        );
    }
}

#[tokio::test]
async fn a_local_refusal_spends_nothing() {
    let (server, simulator) = Server::with_simulator("").await;
    let verdict = server.check_code(UNSAFE_LINE).await;
    assert_eq!(
        (verdict.decision(), verdict.unchecked[0].check, simulator.totals().calls),
        (Decision::Block, Check::Guardrail, 0)
    );
}

#[tokio::test]
async fn secrets_are_masked_even_when_only_the_guardrail_is_asked_for() {
    let (server, simulator) = Server::with_simulator("").await;
    let request = Request {
        only: Check::Guardrail.into(),
        ..Request::new(Boundary::Turn, vec![Block::file("a.py", line_with_key(1))])
    };
    assert_eq!(
        server.client().await.check(request, Duration::from_secs(30)).await.unwrap().decision(),
        Decision::Allow
    );
    assert!(simulator.received().contains("client = connect(") && !simulator.received().contains(&key(1)[13..30]));
}
