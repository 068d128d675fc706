//! A guardrail's copies in other regions take the overflow, and everything when the first is down.

use std::time::Duration;

use futures_util::future::join_all;
use turnstop::checkpoint::Decision;

use crate::support::sample::code;
use crate::support::server::{AMPLE, copy_at};
use crate::support::{Fault, Options, Sandbox, Server, Simulator, eventually, guarded};

async fn two_regions(options: Options, budget: [u32; 3], more_settings: &str) -> (Server, [Simulator; 2]) {
    let first = Simulator::start(options.clone()).await;
    let second = Simulator::start(options).await;
    let server = Server::start(&(guarded(&first, budget) + &copy_at(&second) + more_settings)).await;
    (server, [first, second])
}

#[tokio::test]
async fn the_second_takes_only_the_overflow_and_both_share_one_cache() {
    // A busy test machine bunches calls up, so the burst has slack.
    let (server, [first, second]) =
        two_regions(Options::instant().with_quota(40.0, 60.0, 100.0), [40, 20, 100], "").await;
    join_all((0..5).map(|seed| server.check_code(code(seed, 1500)))).await;
    assert_eq!(second.totals().calls, 0);

    let large = code(9, 120_000);
    assert_eq!(server.check_code(&large).await.decision(), Decision::Allow);
    assert!(first.totals().units > 30 && second.totals().units > 30, "{:?} {:?}", first.totals(), second.totals());
    assert_eq!(first.totals().throttled + second.totals().throttled, 0);

    let call = &second.calls()[0];
    assert!(call.guardrail == "def456:2" && call.authorization.contains("/us-west-2/"), "{call:?}");
    assert_eq!(server.check_code(format!("\n{large}")).await.usage.spent, 0.0);
}

#[tokio::test]
async fn no_request_is_lost_however_the_first_fails() {
    let faults = [
        Fault::Status(503),
        Fault::Status(400),
        Fault::Status(403),
        Fault::ErrorInside200,
        Fault::Delay(Duration::from_secs(60)),
    ];
    for fault in faults {
        let (server, [first, _second]) = two_regions(Options::instant(), AMPLE, "bedrock.timeout_ms = 1500").await;
        first.fail_always(Some(fault));
        let verdicts = join_all((0..10).map(|seed| server.check_code(code(seed, 3000)))).await;
        assert!(verdicts.iter().all(|verdict| verdict.decision() == Decision::Allow), "{fault:?}: {verdicts:?}");

        let metrics = server.get("/metrics").await.1;
        assert!(metrics.contains(r#"turnstop_copy_up{guardrail="default",region="us-east-1"} 0"#), "{metrics}");
    }
}

#[tokio::test]
async fn the_first_is_preferred_again_once_it_answers() {
    let (server, [first, second]) = two_regions(Options::instant(), AMPLE, "").await;
    first.fail_next([Fault::Status(500)]);
    let mut seed = 0;
    eventually(async || {
        seed += 1;
        server.check_code(code(seed, 100)).await;
        first.totals().units > 0
    })
    .await;

    assert!(second.take_calls().len() > 1);
    server.check_code("last = 1").await;
    assert_eq!(second.totals().calls, 0);
}

#[tokio::test]
async fn with_all_down_text_is_undecided() {
    let (server, simulators) = two_regions(Options::instant(), AMPLE, "").await;
    for simulator in &simulators {
        simulator.fail_always(Some(Fault::Status(503)));
    }
    assert_eq!(server.check_code("a = 1").await.decision(), Decision::Undecided);

    simulators[1].fail_always(None);
    assert_eq!(server.check_code("a = 1").await.decision(), Decision::Allow);
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_tries_each_copy() {
    let first = Simulator::start(Options::instant()).await;
    let second = Simulator::start(Options::instant()).await;
    let sandbox = Sandbox::new();
    sandbox.configure(&(guarded(&first, AMPLE) + &copy_at(&second)));
    sandbox.run("doctor").exits(0).says("default in us-west-2 answers");

    second.fail_always(Some(Fault::Status(403)));
    sandbox.run("doctor").exits(1).says("FAIL  guardrail: default in us-west-2: Bedrock denied access");
}

#[tokio::test]
async fn a_first_that_only_throttles_loses_no_request() {
    let (server, [first, _second]) = two_regions(Options::instant(), AMPLE, "").await;
    first.fail_always(Some(Fault::Status(429)));
    for seed in 0..6 {
        assert_eq!(server.check_code(code(seed, 500)).await.decision(), Decision::Allow);
    }
    assert!(first.totals().calls <= 6);
}
