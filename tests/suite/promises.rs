//! Properties that hold for any text, checked against what the simulator saw, on each back end and with copies.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use turnstop::checkpoint::{Block, Boundary, Decision, Request, Role};

use crate::support::sample::{expand, key};
use crate::support::server::{AMPLE, checked, copy_at};
use crate::support::simulator::{Characters, Rounding};
use crate::support::{Fault, Options, Server, Simulator, guarded, judge};

#[derive(Clone, Copy, PartialEq)]
enum Setup {
    Guardrail,
    Checks,
    /// The first fails at its third call, and the second takes over.
    Copies,
}

/// Makes a test of a property for each set-up.
macro_rules! in_each_setup {
    ($($property:ident),+) => { $(
        mod $property {
            use super::Setup;

            #[tokio::test]
            async fn with_a_guardrail() {
                super::$property(Setup::Guardrail).await;
            }

            #[tokio::test]
            async fn with_checks() {
                super::$property(Setup::Checks).await;
            }

            #[tokio::test]
            async fn with_copies() {
                super::$property(Setup::Copies).await;
            }
        }
    )+ };
}

in_each_setup!(
    every_window_of_an_allowed_block_has_passed_or_was_in_previous,
    all_of_a_very_long_line_is_seen_and_an_edit_costs_little,
    the_budget_is_never_exceeded_however_bedrock_counts,
    one_callers_flagged_text_never_blocks_or_reaches_another,
    no_secret_reaches_the_simulator_a_log_or_a_response
);

impl Setup {
    /// The simulator records the calls of all regions.
    async fn start(self, options: Options, budget: [u32; 3], more_settings: &str) -> (Server, Simulator) {
        let simulator = Simulator::start(options).await;
        let settings = match self {
            Self::Guardrail => guarded(&simulator, budget),
            Self::Checks => checked(&simulator, "content = 0.6, prompt_attack = 0.8", budget),
            Self::Copies => {
                simulator.fail_next([Fault::Delay(Duration::ZERO), Fault::Delay(Duration::ZERO), Fault::Status(503)]);
                guarded(&simulator, budget) + &copy_at(&simulator.other_region().await)
            }
        };
        (Server::start(&(settings + more_settings)).await, simulator)
    }
}

/// The same samples on every run.
fn samples<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// Few different lines, so that texts overlap a lot.
fn line() -> impl Strategy<Value = String> {
    prop_oneof![
        6 => "[a-d] = [12]",
        2 => "[가-힣]{1,60}",
        2 => "[🙂🚀é ]{1,20}x",
        2 => "[ \t]{0,2}",
        2 => "[a-z ]{40,200}",
    ]
}

fn text(line: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    (prop::collection::vec(line, 0..40), prop::sample::select(&["\n", "\r\n"][..]))
        .prop_map(|(lines, end)| lines.join(end))
}

fn windows(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines.windows(3).map(|window| window.join("\n")).collect()
}

async fn every_window_of_an_allowed_block_has_passed_or_was_in_previous(setup: Setup) {
    let (server, simulator) = setup.start(Options::instant(), AMPLE, "batch.units = 2\nbedrock.connections = 2").await;
    let risky = prop_oneof![200 => line(), 1 => Just(judge::VIOLENCE.to_owned())];
    let block = (text(risky), prop::option::of(text(line()))).prop_map(|(text, old)| match old {
        Some(old) => Block::new(Role::Code, format!("{old}\n{text}\n{old}")).with_previous(old),
        None => Block::new(Role::Code, text),
    });
    let (mut passed, mut allowed) = (HashSet::new(), 0);
    for requests in samples(prop::collection::vec(prop::collection::vec(block, 1..3), 1..6), 25) {
        let verdicts = join_all(requests.iter().map(|blocks| server.check(blocks.clone()))).await;
        passed.extend(
            simulator
                .take_calls()
                .iter()
                .filter(|call| call.was_clean)
                .flat_map(|call| &call.texts)
                .flat_map(|text| windows(text)),
        );
        for (blocks, verdict) in requests.iter().zip(verdicts) {
            let is_flagged = blocks.iter().any(|block| block.text.contains(judge::VIOLENCE));
            assert_eq!(verdict.decision(), if is_flagged { Decision::Block } else { Decision::Allow }, "{verdict:?}");
            for block in blocks.iter().filter(|_| !is_flagged) {
                let old = windows(block.previous.as_deref().unwrap_or_default());
                assert!(
                    windows(&block.text).iter().all(|window| passed.contains(window) || old.contains(window)),
                    "{:?}",
                    block.text
                );
                allowed += 1;
            }
        }
    }
    assert!(allowed > 50);
}

async fn all_of_a_very_long_line_is_seen_and_an_edit_costs_little(setup: Setup) {
    let (server, simulator) = setup.start(Options::instant(), AMPLE, "").await;
    for words in samples(prop::collection::vec("[a-z가-힣🙂]{8}", 4000), 3) {
        assert_eq!(server.check_code(words.join(" ")).await.decision(), Decision::Allow);
        let received = simulator.received();
        assert!(words.windows(4).all(|words| received.contains(&words.join(" "))));

        simulator.take_calls();
        let edited = [&words[..2000], &["edited".into()], &words[2000..]].concat().join(" ");
        assert_eq!(server.check_code(&edited).await.decision(), Decision::Allow);
        assert!(simulator.totals().units <= 6, "{:?}", simulator.totals());
        assert_eq!(server.check_code(edited.replace("edited", judge::VIOLENCE)).await.decision(), Decision::Block);
    }
}

async fn the_budget_is_never_exceeded_however_bedrock_counts(setup: Setup) {
    let ways = [
        (Rounding::Up, Characters::CodePoints),
        (Rounding::FloorPlusOne, Characters::Bytes),
        (Rounding::UpWithSeparators, Characters::Utf16),
    ];
    for (rounding, characters) in ways {
        // A busy test machine bunches calls up, so the burst has slack. The rate has none.
        let options = Options { rounding, characters, ..Options::instant().with_quota(100.0, 60.0, 100.0) };
        let (server, simulator) = setup.start(Options { checks_per_second: 55.0, ..options }, [100, 20, 50], "").await;
        server.check_code("warm = 1").await;
        let risky = prop_oneof![400 => "[a-z가-힣🙂 ]{20,80}", 1 => Just(judge::VIOLENCE.to_owned())];
        let verdicts = join_all(samples(text(risky), 80).into_iter().map(|text| server.check_code(text))).await;

        assert!(verdicts.iter().all(|verdict| verdict.decision() != Decision::Undecided));
        assert!(simulator.totals().units > 90 && simulator.totals().throttled == 0, "{:?}", simulator.totals());
    }
}

async fn one_callers_flagged_text_never_blocks_or_reaches_another(setup: Setup) {
    let options = Options { latency_ms: 20, ..Options::instant() };
    let (server, _simulator) = setup.start(options, AMPLE, "bedrock.connections = 1").await;
    let triggers =
        ["", "", "", judge::VIOLENCE, judge::WORD, judge::INSULT, judge::PAIR[0], judge::PAIR[1], "ada@simulated.test"];
    for callers in samples(prop::collection::vec((text(line()), prop::sample::select(triggers.to_vec())), 8), 8) {
        let verdicts =
            join_all(callers.iter().map(|(text, trigger)| server.check_code(format!("{text}\n{trigger}")))).await;
        for ((_, trigger), verdict) in callers.iter().zip(verdicts) {
            // The checks know no words, and only block.
            let is_known = setup != Setup::Checks || *trigger == judge::VIOLENCE;
            let is_innocent = trigger.is_empty() || judge::PAIR.contains(trigger) || !is_known;
            let blocks = is_known && [judge::VIOLENCE, judge::WORD].contains(trigger);
            assert_eq!(verdict.findings.len(), usize::from(!is_innocent), "{trigger}: {verdict:?}");
            assert_eq!(verdict.decision(), if blocks { Decision::Block } else { Decision::Allow });
        }
    }
}

async fn no_secret_reaches_the_simulator_a_log_or_a_response(setup: Setup) {
    // With every finding waived, the text goes on to the guardrail.
    let (server, simulator) = setup
        .start(Options::instant(), AMPLE, "[[exceptions]]\npaths = ['waived/**']\nreason = 'to test the masks'")
        .await;
    let forms = [
        "x = '<S>'",
        "한글 <S> 🙂",
        "password = \"<P>\" # again: <P>",
        "redis://:<P>@cache.internal <S>",
        "requests.get('<S>', verify=False)",
    ];
    let roles = [Role::Code, Role::Reply, Role::Prompt, Role::Context, Role::Command];
    let case =
        (text(line()), prop::sample::select(forms.to_vec()), prop::sample::select(roles.to_vec()), any::<[bool; 3]>());
    for (seed, (around, form, role, [is_waived, is_old, is_long])) in (0..).zip(samples(case, 60)) {
        let (key, password) = (key(seed), expand("Zq7<13 b62>", seed));
        let line =
            form.replace("<S>", &key).replace("<P>", &password) + &" padding".repeat(if is_long { 500 } else { 0 });
        let text = format!("{around}\n{line}\nadded = {seed}\n{around}");
        let path = Some(if is_waived { "waived/a" } else { "a" }.into());
        let block = Block { path, previous: is_old.then(|| format!("{line}\n")), ..Block::new(role, text) };
        let verdict =
            server.client().await.check(Request::new(Boundary::Commit, vec![block]), Duration::from_secs(30)).await;

        let everything = format!("{verdict:?}{}{}", simulator.received(), server.log());
        assert!(
            !everything.contains(&key[13..25]) && !everything.contains(&key[90..]) && !everything.contains(&password),
            "{line}"
        );
    }
    assert!(simulator.received().contains(turnstop::scan::MASK));
}
