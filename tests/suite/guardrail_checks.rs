//! `InvokeGuardrailChecks` as the back end.

use futures_util::future::join_all;
use turnstop::checkpoint::{Block, Decision, Role};

use crate::support::sample::{code, with_line};
use crate::support::server::{AMPLE, checked};
use crate::support::{Fault, Options, Server, Simulator, judge, rules_of};

async fn with_checks(checks: &str) -> (Server, Simulator) {
    let simulator = Simulator::start(Options::instant()).await;
    (Server::start(&checked(&simulator, checks, AMPLE)).await, simulator)
}

#[tokio::test]
async fn a_score_blocks_from_its_limit_on_and_is_located() {
    let text = with_line(&code(1, 5000), 30, judge::INSULT);
    let (lenient, _simulator) = with_checks("content = 0.6").await;
    assert_eq!(lenient.check_code(&text).await.findings, []);

    let (strict, _simulator) = with_checks("content = 0.4").await;
    let verdict = strict.check_code(&text).await;
    assert_eq!(rules_of(&verdict), ["guardrail-content-insults"]);
    assert_eq!((verdict.decision(), verdict.findings[0].span.start_line), (Decision::Block, 31));
}

#[tokio::test]
async fn attacks_are_looked_for_in_prompts_unless_that_is_the_only_check() {
    let (server, simulator) = with_checks("content = 0.6, prompt_attack = 0.8").await;
    assert_eq!(server.check([Block::new(Role::Context, judge::ATTACK)]).await.decision(), Decision::Allow);
    assert_eq!(
        rules_of(&server.check([Block::new(Role::Prompt, judge::ATTACK)]).await),
        ["guardrail-content-prompt-attack"]
    );
    let asked: Vec<String> = simulator.calls().into_iter().map(|call| call.guardrail).collect();
    assert_eq!(asked, ["contentFilter", "contentFilter,promptAttack"]);

    // 2 units at 7 cents a thousand, and 1 at 8.
    let dollars = server.client().await.usage(1).await.unwrap().rows[0].dollars;
    assert!((dollars - 0.22 / 1000.0).abs() < 1e-12, "{dollars}");

    let (server, _simulator) = with_checks("prompt_attack = 0.8").await;
    assert_eq!(server.check([Block::new(Role::Context, judge::ATTACK)]).await.decision(), Decision::Block);
}

#[tokio::test]
async fn sensitive_information_is_located_in_any_script() {
    let (server, _simulator) = with_checks("sensitive = 0.8, entities = ['US_SOCIAL_SECURITY_NUMBER']").await;
    for (seed, first_line) in [(1, "plain = 1"), (2, "# 🙂 한글 é")] {
        let text = with_line(&with_line(&code(seed, 900), 10, "id = '900-12-3456'"), 0, first_line);
        let verdict = server.check([Block::file("b.py", code(seed + 10, 300)), Block::file("a.py", text)]).await;
        let found: Vec<_> =
            verdict.findings.iter().map(|it| (&it.path[..], it.span.start_line, it.span.end_line)).collect();
        assert_eq!(found, [("a.py", 12, 12)]);
    }
}

#[tokio::test]
async fn it_is_limited_by_requests_and_not_by_units() {
    let simulator = Simulator::start(Options { checks_per_second: 25.0, ..Options::instant() }).await;
    let settings = format!(
        "guardrails.default.checks.content = 0.6\nbedrock = {{ region = 'us-east-1', endpoint = '{}' }}",
        simulator.url()
    );
    let server = Server::start(&settings).await;
    let many_blocks =
        |seed: u64| (0..30).map(|block| Block::new(Role::Code, code(seed * 100 + block, 300))).collect::<Vec<_>>();
    let verdicts = join_all((0..40).map(|seed| server.check(many_blocks(seed)))).await;
    assert!(verdicts.iter().all(|verdict| verdict.decision() == Decision::Allow));
    assert!(simulator.totals().units > 360 && simulator.totals().throttled == 0, "{:?}", simulator.totals());

    assert_eq!(server.check([Block::new(Role::Prompt, code(1, 150_000))]).await.decision(), Decision::Allow);
}

#[tokio::test]
async fn a_reply_without_scores_or_units_allows_nothing() {
    let (server, simulator) = with_checks("content = 0.6").await;
    for fault in [Fault::ErrorInside200, Fault::NothingChecked, Fault::Status(403)] {
        simulator.fail_always(Some(fault));
        assert_eq!(server.check_code("a = 1").await.decision(), Decision::Undecided, "{fault:?}");
    }
}
