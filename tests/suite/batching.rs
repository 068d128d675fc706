//! Packing across requests, under the budget.

use std::time::Duration;

use futures_util::future::join_all;
use turnstop::checkpoint::{Block, Decision, GuardrailPolicy, Role};

use crate::support::sample::code;
use crate::support::simulator::Policy;
use crate::support::{Fault, Options, Server, Simulator, eventually, guarded, judge};

/// With one connection and a slow first call, all that comes after it waits, and is packed.
async fn congested() -> (Server, Simulator) {
    let (server, simulator) = Server::with_simulator("bedrock.connections = 1").await;
    simulator.fail_next([Fault::Delay(Duration::from_secs(1))]);
    (server, simulator)
}

#[tokio::test]
async fn small_requests_share_calls_and_their_cost() {
    let (server, simulator) = congested().await;
    let verdicts = join_all((0..40).map(|seed| server.check_code(code(seed, 300)))).await;

    let totals = simulator.totals();
    assert!(totals.calls <= 5 && totals.units <= totals.characters / 1000 + totals.calls, "{totals:?}");
    assert!(simulator.calls().iter().all(|call| call.units <= 10));
    let spent: f64 = verdicts.iter().map(|verdict| verdict.usage.spent).sum();
    let billed: f64 = verdicts.iter().map(|verdict| verdict.usage.billed[GuardrailPolicy::Topic]).sum();
    assert!((spent - totals.units as f64).abs() < 0.1 && (billed - spent).abs() < 0.1, "{spent} {billed} {totals:?}");
}

#[tokio::test]
async fn prompts_of_different_requests_never_share_a_call() {
    let (server, simulator) = congested().await;
    join_all((0..6).map(|seed| server.check([Block::new(Role::Prompt, code(seed, 100))]))).await;
    assert_eq!(simulator.calls().iter().map(|call| call.texts.len()).collect::<Vec<_>>(), [1; 6]);
}

#[tokio::test]
async fn text_that_is_flagged_only_beside_another_request_blocks_nobody() {
    let (server, simulator) = congested().await;
    let pair = async {
        eventually(async || simulator.totals().calls == 1).await;
        join_all(judge::PAIR.map(|half| server.check_code(half))).await
    };
    let (_, verdicts) = tokio::join!(server.check_code("first = 1"), pair);

    assert!(simulator.calls().iter().any(|call| !call.was_clean), "they did share a batch");
    assert!(verdicts.iter().all(|verdict| verdict.decision() == Decision::Allow));
}

#[tokio::test]
async fn work_that_cannot_meet_its_deadline_is_refused_and_retries_converge() {
    let simulator = Simulator::start(Options::instant().with_quota(20.0, 20.0, 100.0)).await;
    let (server, text) = (Server::start(&guarded(&simulator, [20, 20, 100])).await, code(1, 60_000));
    let attempt = async || server.check_within(Duration::from_secs(1), vec![Block::new(Role::Code, &text)]).await;

    let refused = attempt().await;
    assert!(
        refused.decision() == Decision::Undecided && refused.unchecked[0].reason.to_string().contains("quota"),
        "{refused:?}"
    );
    assert!(refused.unchecked[0].retry_after.is_some());
    eventually(async || attempt().await.decision() == Decision::Allow).await;
    assert!(simulator.totals().characters < text.len() * 11 / 10, "{:?}", simulator.totals());
}

#[tokio::test]
async fn only_the_policies_in_use_are_charged() {
    let simulator = Simulator::start(Options { policies: vec![Policy::Content], ..Options::instant() }).await;
    let server =
        Server::start(&(guarded(&simulator, [1000; 3]) + "budget.topic = { units_per_second = 1, burst = 2 }")).await;
    server.check_code("first = 1").await;
    let large = server.check_within(Duration::from_secs(10), vec![Block::new(Role::Code, code(1, 100_000))]).await;
    assert_eq!((large.decision(), large.usage.billed[GuardrailPolicy::Topic]), (Decision::Allow, 0.0));
}

#[tokio::test]
async fn the_tightest_policy_sets_the_pace() {
    let simulator = Simulator::start(Options { topic_units_per_second: Some(20.0), ..Options::instant() }).await;
    let server =
        Server::start(&(guarded(&simulator, [1000; 3]) + "budget.topic = { units_per_second = 10, burst = 10 }")).await;
    assert_eq!(server.check_code(code(1, 30_000)).await.decision(), Decision::Allow);
    assert_eq!(simulator.totals().throttled, 0);
}

#[tokio::test]
async fn an_oversize_reply_of_either_form_teaches_the_cap() {
    for oversize_is_invalid in [false, true] {
        let simulator = Simulator::start(Options { size_cap: 3, oversize_is_invalid, ..Options::instant() }).await;
        let server = Server::start(&guarded(&simulator, [1000; 3])).await;
        assert_eq!(server.check_code(code(1, 9000)).await.decision(), Decision::Allow);
        simulator.take_calls();
        assert_eq!(
            server
                .check([Block::new(Role::Prompt, code(2, 9000)), Block::new(Role::Code, code(3, 9000))])
                .await
                .decision(),
            Decision::Allow
        );
        assert!(simulator.calls().iter().filter(|call| call.source == "OUTPUT").all(|call| call.was_clean));
    }
}

#[tokio::test]
async fn a_batch_that_bedrock_rejects_is_tried_again_request_by_request() {
    let (server, simulator) = congested().await;
    simulator.fail_next([Fault::Status(400)]);
    let later = async {
        eventually(async || simulator.totals().calls == 1).await;
        join_all((0..3).map(|seed| server.check_code(code(seed, 100)))).await
    };
    let (_, verdicts) = tokio::join!(server.check_code("first = 1"), later);
    assert!(verdicts.iter().all(|verdict| verdict.decision() == Decision::Allow));
}
