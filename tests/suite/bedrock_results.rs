//! Every policy's results become findings on the right line.

use turnstop::checkpoint::{Action, Block, Decision, Role};

use crate::support::sample::{code, with_line};
use crate::support::{Fault, Server, judge, rules_of};

#[tokio::test]
async fn blocked_masked_and_detected_text_is_located() {
    let (server, _simulator) = Server::with_simulator("").await;
    let cases = [
        (judge::VIOLENCE, "guardrail-content-violence", Action::Block),
        (judge::INSULT, "guardrail-content-insults", Action::Warn),
        (judge::TOPIC, "guardrail-topic-trade-secrets", Action::Block),
        ("BlueBird", "guardrail-word-custom", Action::Block),
        (judge::PROFANITY, "guardrail-word-profanity", Action::Block),
        ("900-12-3456", "guardrail-pii-us-social-security-number", Action::Block),
        ("ada@simulated.test", "guardrail-pii-email", Action::Warn),
        ("TICKET-77", "guardrail-regex-ticket", Action::Warn),
    ];
    for (seed, (trigger, rule, action)) in (0..).zip(cases) {
        let text = "\n\n".to_owned() + &with_line(&code(seed, 6000), 40, &format!("# {trigger}"));
        let verdict = server.check([Block::file("other.py", code(seed + 100, 500)), Block::file("a.py", text)]).await;
        let found: Vec<_> = verdict
            .findings
            .iter()
            .map(|it| (&it.path[..], it.span.start_line, it.span.end_line, &it.rule_id[..], it.action))
            .collect();
        assert_eq!(found, [("a.py", 43, 43, rule, action)]);
        assert!(!format!("{verdict:?}").contains(trigger), "the match is never repeated");
    }
}

#[tokio::test]
async fn every_assessment_is_read() {
    let (server, simulator) = Server::with_simulator("").await;
    simulator.fail_always(Some(Fault::SeveralAssessments));
    assert_eq!(server.check_code(judge::WORD).await.decision(), Decision::Block);
    assert_eq!(server.check_code("clean = 1").await.usage.spent, 2.0);
}

#[tokio::test]
async fn an_intervention_without_a_cause_blocks() {
    let (server, simulator) = Server::with_simulator("").await;
    simulator.fail_always(Some(Fault::InterventionWithoutAssessments));
    assert_eq!(rules_of(&server.check_code("clean = 1").await), ["guardrail-intervened"]);
}

#[tokio::test]
async fn blank_text_is_allowed_without_a_call() {
    let (server, simulator) = Server::with_simulator("").await;
    let verdict = server.check([Block::new(Role::Code, ""), Block::new(Role::Prompt, " \r\n\t\n")]).await;
    assert_eq!((verdict.decision(), simulator.totals().calls), (Decision::Allow, 0));
}

#[tokio::test]
async fn calls_are_signed_or_carry_the_api_key() {
    for (setting, expected) in
        [("", "AWS4-HMAC-SHA256 Credential=made-up/"), ("bedrock.api_key = 'made-up'", "Bearer made-up")]
    {
        let (server, simulator) = Server::with_simulator(setting).await;
        server.check_code("clean = 1").await;
        assert!(simulator.calls()[0].authorization.starts_with(expected), "{:?}", simulator.calls());
    }
}
