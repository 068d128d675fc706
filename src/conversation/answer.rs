//! A model's answer on its way to the client: what is known of its conversation, and the ruling on each tool call.

use std::time::Duration;

use serde_json::Value;

use super::halt::Halt;
use super::masks::{Masks, WRITTEN_MASK};
use super::stand_in::{self, Keys, RefusedCall};
use crate::checkpoint::{Action, Block, Boundary, Check, Finding, Reason, Request, Role, Verdict};
use crate::engine::Engine;
use crate::extract::tool_call::{self, ToolCall};
use crate::guardrail::Terms;
use crate::report;
use crate::scan::Detection;
use crate::text::line_around;

/// A model that has failed this often will not get there by itself.
const MOST_REPAIRS: usize = 3;
/// How long one check may wait for quota. The client is kept waiting meanwhile.
const CHECK_TIME: Duration = Duration::from_secs(55);
const LINE_REACH: usize = 1000;
const HELD_BACK: &str = "This call did not run, since turnstop refused an earlier one of the same answer.";

/// What the request tells about its answer.
#[derive(Default)]
pub struct Background {
    pub(super) masks: Masks,
    /// All that the model did not write itself.
    pub(super) given_texts: Vec<String>,
    pub(super) repairs_in_a_row: usize,
}

pub struct Answer {
    pub(super) engine: Engine,
    terms: Terms,
    keys: Keys,
    background: Background,
    /// On all of it so far.
    pub verdict: Verdict,
    calls: Calls,
}

/// What has become of the answer's tool calls so far.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Calls {
    None,
    AllPassed,
    OneRefused,
    GivenUp,
}

pub struct ToolUse {
    pub id: String,
    pub name: String,
    pub input: Value,
}

/// What the client gets for a tool call.
#[derive(Default)]
pub struct Ruling {
    /// A line for the person.
    pub line: Option<String>,
    /// The call, with its masks undone, or a stand-in.
    pub call: Option<ToolUse>,
}

impl Answer {
    pub fn new(engine: Engine, terms: Terms, keys: Keys, background: Background) -> Self {
        Self { engine, terms, keys, background, verdict: Verdict::default(), calls: Calls::None }
    }

    /// Whether its calls were all dropped, so that the turn must end.
    pub fn has_given_up(&self) -> bool {
        self.calls == Calls::GivenUp
    }

    pub async fn rule_on(&mut self, call: ToolUse) -> Result<Ruling, Halt> {
        match self.calls {
            Calls::GivenUp => return Ok(Ruling::default()),
            // It may depend on the one that did not run.
            Calls::OneRefused => return Ok(Ruling { line: None, call: Some(self.stand_in(call, HELD_BACK)?) }),
            Calls::None | Calls::AllPassed => {}
        }

        let restored = self.background.masks.restored(&call.input);
        let Some(objections) = self.objections_to(&call, &restored).await? else {
            self.calls = Calls::AllPassed;
            return Ok(Ruling { line: None, call: Some(ToolUse { input: restored, ..call }) });
        };
        // A call that has gone out needs its result, so the turn cannot end after one.
        if self.background.repairs_in_a_row >= MOST_REPAIRS && self.calls == Calls::None {
            self.calls = Calls::GivenUp;
            let line =
                format!("turnstop ended the turn, since {MOST_REPAIRS} repairs in a row have failed:{objections}");
            return Ok(Ruling { line: Some(line), call: None });
        }

        self.calls = Calls::OneRefused;
        let reason = format!("{}, and it did not run. Repair it and go on:{objections}", stand_in::LINE_START);
        let line = format!("{}, and has told the model why:{objections}", stand_in::LINE_START);
        Ok(Ruling { line: Some(line), call: Some(self.stand_in(call, &reason)?) })
    }

    /// A list of what is wrong with it, if anything is.
    async fn objections_to(&mut self, call: &ToolUse, restored: &Value) -> Result<Option<String>, Halt> {
        let blocks_of = |input| tool_call::blocks([ToolCall { name: Some(&call.name), arguments: input }]);
        let (mut blocks, restored_blocks) = match (blocks_of(&call.input), blocks_of(restored)) {
            (Ok(blocks), Ok(restored_blocks)) => (blocks, restored_blocks),
            (Err(oversized), _) | (_, Err(oversized)) => return Ok(Some(format!("\n- {oversized}"))),
        };
        let mut verdict = Verdict { findings: self.written_masks(&restored_blocks), ..Verdict::default() };
        if verdict.findings.is_empty() && !blocks.is_empty() {
            for block in &mut blocks {
                block.path.get_or_insert_with(|| "tool call".into());
            }
            verdict = self.check_blocks(blocks).await;
        }

        let is_blocked = verdict.findings.iter().any(Finding::blocks);
        let objections = is_blocked.then(|| report::agent::list(&verdict.findings, Action::Block));
        let outcome = if is_blocked { Ok(objections) } else { self.unless_checked(&verdict).map(|()| None) };
        self.verdict.absorb(verdict, |_| 0);
        outcome
    }

    /// The blocks are checked with their masks, so that a secret which was in the file before is no finding.
    async fn check_blocks(&self, blocks: Vec<Block>) -> Verdict {
        let request = Request::new(Boundary::Turn, blocks);
        let mut verdict = self.engine.check(request.clone(), &self.terms()).await;
        verdict.findings.retain(|finding| {
            let block = &request.blocks[finding.block];
            // A command does its harm each time that it runs.
            block.role == Role::Command || !self.is_quoted(finding, &block.text)
        });

        if verdict.has_gap(&Reason::AlreadyBlocked) && !verdict.findings.iter().any(Finding::blocks) {
            verdict.unchecked.retain(|gap| gap.reason != Reason::AlreadyBlocked);
            let request = Request { only: Check::Guardrail.into(), ..request };
            verdict.absorb(self.engine.check(request, &self.terms()).await, |index| index);
        }
        verdict
    }

    fn written_masks(&self, blocks: &[Block]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (index, block) in blocks.iter().enumerate().filter(|(_, block)| block.role != Role::Context) {
            if let Some(bytes) = self.background.masks.find_in(&block.text, block.path.as_deref()) {
                findings.push(self.engine.finding(index, block, &Detection::new(WRITTEN_MASK, bytes, Action::Block)));
            }
        }
        findings
    }

    fn stand_in(&self, call: ToolUse, reason: &str) -> Result<ToolUse, Halt> {
        let refused = RefusedCall { name: call.name, input: call.input, reason: reason.to_owned() };
        let input = self.keys.seal(&call.id, &refused).ok_or(Halt::Undecided(Reason::InternalError.to_string()))?;
        Ok(ToolUse { id: call.id, name: stand_in::TOOL.into(), input })
    }

    /// Whether a finding is unsafe code that the model was shown, and only repeats.
    pub(super) fn is_quoted(&self, finding: &Finding, text: &str) -> bool {
        if finding.category != Check::Unsafe {
            return false;
        }
        let start = line_around(text, finding.span.start_byte, LINE_REACH).start;
        let end = line_around(text, finding.span.end_byte, LINE_REACH).end;
        let was_given = |line: &str| self.background.given_texts.iter().any(|given| given.contains(line.trim()));
        text[start..end].lines().all(was_given)
    }

    pub(super) fn unless_checked(&self, verdict: &Verdict) -> Result<(), Halt> {
        Halt::unless_checked(verdict, self.engine.inspector().policy())
    }

    pub(super) fn terms(&self) -> Terms {
        self.terms.renewed(CHECK_TIME)
    }
}
