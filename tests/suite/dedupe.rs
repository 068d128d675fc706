//! Each new line is paid for once.

use std::time::Duration;

use futures_util::future::join_all;
use turnstop::checkpoint::{Block, Decision, Role};

use crate::support::sample::{code, with_line};
use crate::support::server::AMPLE;
use crate::support::{Fault, Options, Server, Simulator, eventually, guarded, judge};

const SLOW: Fault = Fault::Delay(Duration::from_millis(700));

#[tokio::test]
async fn the_same_text_is_free_under_another_path_and_with_other_line_ends() {
    let ((server, simulator), text) = (Server::with_simulator("").await, code(1, 4500));
    let first = server.check([Block::file("a.py", &text)]).await;
    assert_eq!((first.decision(), first.usage.spent, simulator.take_calls().len()), (Decision::Allow, 5.0, 1));

    for same in [text.clone(), text.replace('\n', "\r\n"), text.replace('\n', "\n\n")] {
        let again = server.check([Block::file("b.py", same)]).await;
        assert!(again.decision() == Decision::Allow && again.usage.spent == 0.0 && again.usage.saved >= 4.5);
    }
    assert_eq!(simulator.totals().calls, 0);
}

#[tokio::test]
async fn a_new_line_goes_with_two_lines_on_each_side() {
    let ((server, simulator), text) = (Server::with_simulator("").await, code(1, 20_000));
    server.check_code(&text).await;
    simulator.take_calls();

    let edited = with_line(&text, 100, "added = 1");
    assert_eq!(server.check_code(&edited).await.decision(), Decision::Allow);
    assert_eq!(simulator.calls()[0].texts, [edited.lines().skip(98).take(5).collect::<Vec<_>>().join("\n")]);
}

#[tokio::test]
async fn callers_that_bring_the_same_text_at_once_share_one_evaluation() {
    let ((server, simulator), text) = (Server::with_simulator("").await, code(1, 8000));
    simulator.fail_always(Some(SLOW));
    // Each differs in one line, as system prompts do.
    let verdicts =
        join_all((0..10).map(|user| server.check_code(with_line(&text, 50, &format!("user = {user}"))))).await;

    assert!(verdicts.iter().all(|verdict| verdict.decision() == Decision::Allow));
    assert!(simulator.totals().characters < text.len() * 3 / 2, "{:?}", simulator.totals());
}

#[tokio::test]
async fn a_caller_that_cancels_does_not_cancel_the_evaluation() {
    let ((server, simulator), text) = (Server::with_simulator("").await, code(1, 3000));
    simulator.fail_always(Some(SLOW));
    tokio::select! {
        _ = server.check_code(&text) => panic!("answered before Bedrock did"),
        () = eventually(async || simulator.totals().calls == 1) => {}
    }
    assert_eq!(server.check_code(&text).await.decision(), Decision::Allow);
    assert_eq!(simulator.totals().calls, 1);
}

#[tokio::test]
async fn refusals_and_warnings_are_cached_with_their_findings() {
    let (server, simulator) = Server::with_simulator("").await;
    for (seed, line) in [(1, judge::VIOLENCE), (2, "mail = 'ada@simulated.test'"), (3, judge::INSULT)] {
        let text = with_line(&code(seed, 3000), 20, line);
        let first = server.check_code(&text).await;
        simulator.take_calls();
        assert_eq!((server.check_code(&text).await.findings, simulator.totals().calls), (first.findings.clone(), 0));

        // The finding also comes back when the rest of the file changes.
        let edited = server.check_code(text + "last = 1\n").await;
        assert_eq!((edited.findings.len(), edited.findings[0].span), (1, first.findings[0].span));
    }
}

#[tokio::test]
async fn a_flag_that_no_half_draws_stands_and_caches_no_half() {
    let (server, simulator) = Server::with_simulator("").await;
    let (left, right) = (format!("{}\n{}", judge::PAIR[0], code(1, 2000)), code(2, 2000) + judge::PAIR[1]);
    assert_eq!(server.check_code(format!("{left}{right}")).await.decision(), Decision::Block);
    assert_eq!(server.check_code(format!("edited = 1\n{left}{right}")).await.decision(), Decision::Block);

    simulator.take_calls();
    assert_eq!(server.check_code(&left).await.decision(), Decision::Allow);
    assert!(simulator.received().contains(left.trim()));
}

#[tokio::test]
async fn a_prompt_goes_whole_as_input_whatever_has_passed_before() {
    let (server, simulator) = Server::with_simulator("").await;
    let prompt = format!("Please\n\n{}{}", code(1, 500), judge::ATTACK);
    assert_eq!(server.check([Block::new(Role::Context, &prompt)]).await.decision(), Decision::Allow);
    assert_eq!(simulator.take_calls()[0].source, "OUTPUT");

    assert_eq!(server.check([Block::new(Role::Prompt, &prompt)]).await.decision(), Decision::Block);
    let call = &simulator.calls()[0];
    assert_eq!((&call.source[..], &call.texts[..]), ("INPUT", &[prompt][..]));
}

#[tokio::test]
async fn nothing_is_kept_of_a_draft_or_past_its_lifetime() {
    for (version, more) in [("DRAFT", ""), ("1", "cache.lifetime_seconds = 1")] {
        let simulator = Simulator::start(Options::instant()).await;
        let server = Server::start(&(guarded(&simulator, AMPLE).replace("'1'", &format!("'{version}'")) + more)).await;
        eventually(async || {
            server.check_code(code(1, 500)).await.decision() == Decision::Allow && simulator.totals().calls == 2
        })
        .await;
    }
}
