//! When Bedrock fails, text is undecided, nothing is cached, and the operator is told what to do.

use std::time::Duration;

use turnstop::checkpoint::{Block, Decision, Role};

use crate::support::sample::{code, line_with_key};
use crate::support::server::AMPLE;
use crate::support::simulator::UNKNOWN_ID;
use crate::support::{Fault, Options, Sandbox, Server, Simulator, guarded, judge};

#[tokio::test]
async fn no_fault_gives_allow_or_is_cached() {
    let (server, simulator) = Server::with_simulator("bedrock.timeout_ms = 1500").await;
    let faults = [
        (Fault::Status(403), "bedrock:ApplyGuardrail"),
        (Fault::Status(404), "id and version"),
        (Fault::Status(500), "HTTP 500"),
        (Fault::Status(503), "HTTP 503"),
        (Fault::ErrorInside200, "endpoint"),
        (Fault::UnknownAction, "no known verdict"),
        (Fault::PartialCoverage, "coverage"),
        (Fault::NothingChecked, "nothing was checked"),
        (Fault::Delay(Duration::from_secs(60)), "timeout_ms"),
    ];
    for (seed, (fault, advice)) in (0..).zip(faults) {
        simulator.fail_always(Some(fault));
        let verdict = server.check_code(code(seed, 500)).await;
        assert!(
            verdict.decision() == Decision::Undecided && verdict.unchecked[0].reason.to_string().contains(advice),
            "{fault:?}: {verdict:?}"
        );
        assert_eq!(verdict.checked().to_string(), "secrets, unsafe");
        assert_eq!(server.check_code(line_with_key(seed)).await.decision(), Decision::Block);

        simulator.fail_always(None);
        assert_eq!(server.check_code(code(seed, 500)).await.usage.spent, 1.0, "{fault:?}");
    }
}

#[tokio::test]
async fn passing_faults_are_retried() {
    let (server, simulator) = Server::with_simulator("").await;
    simulator.fail_next([Fault::Status(429), Fault::Status(500)]);
    assert_eq!((server.check_code("clean = 1").await.decision(), simulator.totals().calls), (Decision::Allow, 3));
}

#[tokio::test]
async fn a_budget_above_the_real_quota_slows_down_and_still_decides() {
    let simulator = Simulator::start(Options::instant().with_quota(40.0, 20.0, 100.0)).await;
    let server = Server::start(&guarded(&simulator, [80, 40, 100])).await;
    assert_eq!(server.check_code(code(1, 80_000)).await.decision(), Decision::Allow);
    assert!((1..20).contains(&simulator.totals().throttled), "{:?}", simulator.totals());
}

#[tokio::test]
async fn a_deadline_is_an_answer_and_not_an_error() {
    let (server, simulator) = Server::with_simulator("").await;
    server.check_code("warm = 1").await;
    simulator.fail_always(Some(Fault::Delay(Duration::from_secs(3))));
    let verdict = server.check_within(Duration::from_secs(1), vec![Block::new(Role::Code, "late = 1")]).await;
    assert!(verdict.unchecked[0].reason.to_string().contains("deadline"), "{verdict:?}");
}

#[tokio::test]
async fn a_flag_stands_when_narrowing_it_down_fails() {
    let (server, simulator) = Server::with_simulator("").await;
    simulator.fail_next([Fault::Delay(Duration::ZERO)]);
    simulator.fail_always(Some(Fault::Status(403)));
    assert_eq!(server.check_code(code(1, 2000) + judge::VIOLENCE).await.decision(), Decision::Block);
}

#[tokio::test]
async fn a_wrong_set_up_is_named() {
    let simulator = Simulator::start(Options::instant()).await;
    let settings = guarded(&simulator, AMPLE);
    let without_keys = Sandbox::new().with("AWS_ACCESS_KEY_ID", "").with("AWS_SECRET_ACCESS_KEY", "");
    let grounded = Simulator::start(Options { grounding: true, ..Options::instant() }).await;
    let cases = [
        (Sandbox::new(), guarded(&grounded, AMPLE), "publish a version without that policy"),
        (Sandbox::new(), settings.replace("abc123", UNKNOWN_ID), "does not know the guardrail"),
        (Sandbox::new(), settings.replace(&simulator.url(), "http://127.0.0.1:1"), "unreachable"),
        (without_keys, settings, "no AWS credentials"),
    ];
    for (sandbox, settings, advice) in cases {
        sandbox.configure(&settings);
        let verdict = Server::start_in(sandbox).await.check_code("clean = 1").await;
        assert!(verdict.unchecked[0].reason.to_string().contains(advice), "{verdict:?}");
    }
}
