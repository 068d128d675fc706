//! The text of one block of an answer. It flows in pieces that start small and grow, each checked before its release.
//!
//! A fence is held until it is whole. One with a blocking finding gives way to that finding, a secret in prose is
//! masked, and the rest goes on. Only prose that the guardrail blocks ends the answer, unless that is an agent's summary
//! of its history, which only loses those lines.

use std::ops::Range;
use std::time::Duration;

use tokio::time::Instant;

use super::answer::Answer;
use super::consultation::NOTICE;
use super::halt::Halt;
use super::stream::StreamCheck;
use crate::checkpoint::{Action, Block, Check, Checks, Edit, Finding, Role, Verdict};
use crate::extract::fences;
use crate::scan::{MASK, Masker};
use crate::{report, text};

/// How long text gathers before its check: briefly at first, so that the answer is seen to start, and then longer,
/// since each piece pays again for the lines before it.
const FIRST_INTERVAL: Duration = Duration::from_millis(300);
const LONGEST_INTERVAL: Duration = Duration::from_millis(2200);
const GROWTH: u32 = 3;
/// Text that could not be cut is looked at again after this. An open fence stays so for seconds, and each look wakes a
/// thread.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_INTERVAL_IN_FENCE: Duration = Duration::from_millis(600);
const WITHHELD: &str = "withheld the rest of this answer:";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checking {
    BeforeRelease,
    /// Bedrock's `async` mode: only the local checks come before the release, and the guardrail at the end.
    GuardrailAtEnd,
}

pub struct Prose {
    check: StreamCheck,
    checking: Checking,
    /// As the model wrote it. The check's own copy has plain line ends.
    unreleased: String,
    interval: Duration,
    due: Option<Instant>,
}

impl Prose {
    pub fn new(answer: &Answer, checking: Checking) -> Self {
        let check = StreamCheck::past_findings(&answer.engine);
        Self { check, checking, unreleased: String::new(), interval: FIRST_INTERVAL, due: None }
    }

    pub fn push(&mut self, delta: &str) {
        self.check.push(delta);
        self.unreleased.push_str(delta);
        self.due.get_or_insert_with(|| Instant::now() + self.interval);
    }

    /// When to call [`Self::release`] next.
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// As much as can be checked now, which may be nothing.
    pub async fn release(&mut self, answer: &mut Answer) -> Result<String, Halt> {
        let Some(cut) = self.check.ready(true).map(|cut| self.at_line_end(cut)) else {
            let interval = if self.check.has_open_fence() { RETRY_INTERVAL_IN_FENCE } else { RETRY_INTERVAL };
            self.due = Some(Instant::now() + interval);
            return Ok(String::new());
        };
        if self.checking == Checking::BeforeRelease {
            self.interval = (self.interval * GROWTH).min(LONGEST_INTERVAL);
        }
        self.due = Some(Instant::now() + self.interval);
        self.release_up_to(cut, answer).await
    }

    /// All that is left.
    pub async fn finish(&mut self, answer: &mut Answer) -> Result<String, Halt> {
        let rest = if self.check.has_unreleased() {
            self.release_up_to(self.check.size(), answer).await?
        } else {
            String::new()
        };
        if self.checking == Checking::GuardrailAtEnd && has_guardrail(answer) {
            let verdict = self.check.check_whole(Check::Guardrail.into(), &answer.engine, &answer.terms()).await;
            let outcome = if verdict.is_blocked() {
                Err(Halt::refusal(WITHHELD, &verdict.findings))
            } else {
                answer.require_checked(&verdict)
            };
            answer.record(verdict);
            outcome?;
        }
        Ok(rest)
    }

    /// The guardrail reads lines, and the sentences of a long one. One that is cut is paid for twice, so the end of the
    /// last whole one is taken if it is near.
    fn at_line_end(&self, cut: usize) -> usize {
        let start = self.check.context_start();
        let last_line = self.check.text()[start..cut].rsplit('\n').next().unwrap_or_default();
        let unfinished = text::sentences(last_line.trim_start()).last().unwrap_or_default();
        let end = cut - unfinished.len();
        let is_near = end.saturating_sub(self.check.released()) >= unfinished.len();
        if is_near { end } else { cut }
    }

    async fn release_up_to(&mut self, cut: usize, answer: &mut Answer) -> Result<String, Halt> {
        let verdict = self.judge(cut, answer).await;
        let edits = self.edits(&verdict, cut, answer).await;
        answer.record(verdict);
        let mut edits = edits?;
        edits.extend(self.repeats(cut, answer));

        let released = self.check.released();
        let rest = self.unreleased.split_off(cut - released);
        let piece = std::mem::replace(&mut self.unreleased, rest);
        self.check.release(cut);
        let edits: Vec<Edit> = edits.into_iter().filter_map(|edit| edit.starting_at(released)).collect();
        let shifted = edits
            .into_iter()
            .map(|edit| Edit { bytes: edit.bytes.start - released..edit.bytes.end - released, ..edit });
        let piece = Edit::apply(&piece, &Edit::merged(shifted.collect()));
        Ok(if answer.background.is_summary { answer.background.masks.for_summary(piece) } else { piece })
    }

    async fn judge(&mut self, cut: usize, answer: &Answer) -> Verdict {
        let only = if self.checking == Checking::BeforeRelease { Checks::ALL } else { Checks::LOCAL };
        let mut verdict = self.check.check_piece(cut, only, &answer.engine, &answer.terms()).await;
        verdict.findings.retain(|finding| !answer.background.is_quoted(finding, self.check.text()));
        verdict
    }

    /// What takes the place of the findings. Offsets count the whole text.
    async fn edits(&self, verdict: &Verdict, cut: usize, answer: &mut Answer) -> Result<Vec<Edit>, Halt> {
        answer.require_checked(verdict)?;
        let mut edits = verdict.edits();
        let mut blocking: Vec<&Finding> = verdict.findings.iter().filter(|finding| finding.blocks()).collect();
        if answer.background.is_summary {
            for finding in blocking.extract_if(.., |finding| finding.category == Check::Guardrail) {
                let bytes = finding.span.start_byte..finding.span.end_byte;
                edits.push(Edit { block: 0, bytes, replacement: NOTICE.into() });
            }
        }
        if blocking.is_empty() {
            return Ok(edits);
        }

        let start = self.check.context_start();
        let piece = &self.check.text()[start..cut];
        for fence in fences(piece) {
            let bytes = start + fence.whole.start..start + fence.whole.end;
            let within: Vec<&Finding> = blocking.extract_if(.., |finding| lies_in(finding, &bytes)).collect();
            if !within.is_empty() {
                let replacement =
                    format!("turnstop withheld this code:{}\n", report::agent::list(within, Action::Block));
                edits.push(Edit { block: 0, bytes, replacement });
            }
        }
        // Offsets in text with a NUL would not be those of the masks.
        if blocking.iter().any(|finding| finding.category != Check::Secrets || piece.contains('\0')) {
            return Err(Halt::refusal(WITHHELD, blocking));
        }

        // A finding's span may lack the secret's tail and its repeats.
        let concealed = answer.engine.conceal(vec![Block::new(Role::Reply, piece)], &answer.terms()).await;
        answer.require_checked(&concealed.verdict)?;
        edits.extend(concealed.places.into_iter().flatten().map(|bytes| mask_at(start, bytes)));
        answer.remember_secrets(concealed.secrets)?;
        Ok(edits)
    }

    /// Masks for the secrets of earlier pieces and blocks, which may stand here with nothing that marks them.
    fn repeats(&self, cut: usize, answer: &Answer) -> Vec<Edit> {
        if answer.secrets.is_empty() {
            return Vec::new();
        }
        let start = self.check.context_start();
        let places = Masker::new(answer.secrets.clone()).secrets_in(&self.check.text()[start..cut], &[]);
        places.into_iter().map(|bytes| mask_at(start, bytes)).collect()
    }
}

/// For bytes that count from `start`.
fn mask_at(start: usize, bytes: Range<usize>) -> Edit {
    Edit { block: 0, bytes: start + bytes.start..start + bytes.end, replacement: MASK.into() }
}

fn has_guardrail(answer: &Answer) -> bool {
    answer.engine.inspector().policy().offers(Role::Reply).contains(Check::Guardrail)
}

fn lies_in(finding: &Finding, bytes: &Range<usize>) -> bool {
    bytes.start <= finding.span.start_byte && finding.span.end_byte <= bytes.end
}
