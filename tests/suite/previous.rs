//! What the earlier version had is not the change's fault.

use turnstop::checkpoint::{Block, Decision};

use crate::support::sample::{UNSAFE_LINE, code, line_with_key, with_line};
use crate::support::{Server, judge, rules_of};

#[tokio::test]
async fn findings_are_subtracted_by_count() {
    let server = Server::start("").await;
    for line in [line_with_key(1), UNSAFE_LINE.into()] {
        let old = format!("{line}\n");
        let moved = Block::file("a.py", format!("first = 1\nif first:\n    {line}\n")).with_previous(&old);
        assert_eq!(server.check([moved]).await.findings, []);
        assert_eq!(server.check([Block::file("a.py", old.repeat(2)).with_previous(&old)]).await.findings.len(), 1);
    }
    let replaced = Block::file("a.py", line_with_key(2)).with_previous(line_with_key(1));
    assert_eq!(server.check([replaced]).await.decision(), Decision::Block);
}

#[tokio::test]
async fn what_a_model_calls_the_old_text_excuses_no_secret() {
    let text = format!("{}\n{UNSAFE_LINE}\n", line_with_key(1));
    let edit = Block { previous_from_model: true, ..Block::file("a.py", &text).with_previous(&text) };
    assert_eq!(rules_of(&Server::start("").await.check([edit]).await), ["anthropic-api-key"]);
}

#[tokio::test]
async fn unchanged_lines_are_not_paid_for_and_not_cached_as_passed() {
    let ((server, simulator), old) = (Server::with_simulator("").await, with_line(&code(1, 9000), 10, judge::VIOLENCE));
    let new = with_line(&old, 100, "added = 1");
    assert_eq!(server.check([Block::file("a.py", &new).with_previous(&old)]).await.decision(), Decision::Allow);
    assert_eq!(simulator.received().lines().count(), 5);

    assert_eq!(server.check([Block::file("a.py", &new)]).await.decision(), Decision::Block);
}

#[tokio::test]
async fn a_hit_that_only_the_context_draws_is_dropped() {
    let (server, _simulator) = Server::with_simulator("").await;
    for (seed, flagged) in (1..).zip([judge::VIOLENCE, judge::WORD, "ada@simulated.test"]) {
        let old = with_line(&code(seed, 1000), 10, flagged);
        let beside = with_line(&old, 11, "added = 1");
        assert_eq!(server.check([Block::file("a.py", &beside).with_previous(&old)]).await.findings, []);
        // It was dropped for that change only.
        assert_eq!(server.check([Block::file("a.py", &beside)]).await.findings.len(), 1);

        let again = with_line(&old, 11, &format!("also = '{flagged}'"));
        let found = server.check([Block::file("a.py", again).with_previous(&old)]).await.findings;
        assert_eq!(found.iter().map(|finding| finding.span.start_line).collect::<Vec<_>>(), [12]);
    }
}

#[tokio::test]
async fn a_hit_that_a_new_line_draws_with_an_old_one_stands() {
    let ((server, _simulator), old) = (Server::with_simulator("").await, with_line(&code(1, 1000), 10, judge::PAIR[0]));
    let new = with_line(&old, 11, judge::PAIR[1]);
    assert_eq!(server.check([Block::file("a.py", new).with_previous(old)]).await.decision(), Decision::Block);
}
