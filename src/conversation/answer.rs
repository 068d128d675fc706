//! A model's answer on its way to the client: the verdict on it so far, and the ruling on each tool call.

use std::time::Duration;

use foldhash::HashSet;
use serde_json::{Value, json};

use super::background::Background;
use super::halt::Halt;
use super::masks::{MISPLACED_MASK, Restored, UNCOVERED};
use super::stand_in::{self, Keys, RefusedCall};
use crate::checkpoint::{Action, Block, Boundary, Check, Finding, Reason, Request, Role, Verdict};
use crate::engine::Engine;
use crate::extract::tool_call::{self, ToolCall};
use crate::guardrail::Terms;
use crate::report;
use crate::scan::Detection;

/// A model that has failed this often will not get there by itself.
const MOST_REPAIRS: usize = 3;
/// How long one check may wait for quota. The client is kept waiting meanwhile.
const CHECK_TIME: Duration = Duration::from_secs(55);
/// Each later piece of prose is searched for all of them.
const MOST_SECRETS: usize = 1000;
const HELD_BACK: &str = "This call did not run, since turnstop refused an earlier one of the same answer.";

pub struct Answer {
    pub(super) engine: Engine,
    terms: Terms,
    keys: Keys,
    pub(super) background: Background,
    /// The secrets that have been masked in its prose, so that their repeats are too.
    pub(super) secrets: Vec<String>,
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
    /// Anything but an object is JSON that the model broke.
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
        Self { engine, terms, keys, background, secrets: Vec::new(), verdict: Verdict::default(), calls: Calls::None }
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
            return Ok(Ruling { line: None, call: Some(ToolUse { input: restored.input, ..call }) });
        };
        if self.background.is_tool_forced {
            return Err(Halt::Refused(format!("{}:{objections}", stand_in::LINE_START)));
        }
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
    async fn objections_to(&mut self, call: &ToolUse, restored: &Restored) -> Result<Option<String>, Halt> {
        if !call.input.is_object() {
            return Ok(Some("\n- Its input is not whole, valid JSON.".into()));
        }
        let blocks_of = |input| tool_call::blocks([ToolCall { name: Some(&call.name), arguments: input }]);
        let (mut blocks, restored_blocks) = match (blocks_of(&call.input), blocks_of(&restored.input)) {
            (Ok(blocks), Ok(restored_blocks)) => (blocks, restored_blocks),
            (Err(oversized), _) | (_, Err(oversized)) => return Ok(Some(format!("\n- {oversized}"))),
        };
        for block in &mut blocks {
            block.path.get_or_insert_with(|| "tool call".into());
        }

        let mut verdict = Verdict { findings: self.written_masks(&restored_blocks), ..Verdict::default() };
        if verdict.findings.is_empty() && !self.stays_masked(restored).await {
            verdict.findings.extend(blocks.first().map(|block| self.written_mask(0, block, 0..0)));
        }
        let files = self.background.edited_files(&restored_blocks);
        for file in &files {
            if verdict.findings.is_empty() && self.uncovers_secret(file).await {
                verdict.findings.push(self.engine.finding(0, file, &Detection::new(UNCOVERED, 0..0, Action::Block)));
            }
        }
        if verdict.findings.is_empty() {
            verdict = self.check_in_files(files).await;
        }
        if !verdict.findings.iter().any(Finding::blocks) && !blocks.is_empty() {
            verdict.absorb(self.check_blocks(blocks).await, |index| index);
        }

        let is_blocked = verdict.findings.iter().any(Finding::blocks);
        let objections = is_blocked.then(|| report::agent::list(&verdict.findings, Action::Block));
        let outcome = if is_blocked { Ok(objections) } else { self.require_checked(&verdict).map(|()| None) };
        self.record(verdict);
        outcome
    }

    fn written_masks(&self, blocks: &[Block]) -> Vec<Finding> {
        let finding = |(index, block)| Some(self.written_mask(index, block, self.background.masks.find_in(block)?));
        blocks.iter().enumerate().filter_map(finding).collect()
    }

    fn written_mask(&self, index: usize, block: &Block, bytes: std::ops::Range<usize>) -> Finding {
        self.engine.finding(index, block, &Detection::new(MISPLACED_MASK, bytes, Action::Block))
    }

    /// Whether each value that was put back would be found again with nothing but its own text around it. The file and
    /// the client's history keep it, and the model will read both again.
    async fn stays_masked(&self, restored: &Restored) -> bool {
        for (text, values) in &restored.texts {
            let found = self.masked_in(text).await;
            if !values.iter().all(|value| found.contains(value.as_str())) {
                return false;
            }
        }
        true
    }

    /// Whether an edit leaves a secret in its file and takes away what marked it, as the name of a password does.
    async fn uncovers_secret(&self, file: &Block) -> bool {
        let before = file.previous.as_deref().unwrap_or_default();
        let masked_before = self.masked_in(before).await;
        if masked_before.is_empty() {
            return false;
        }
        let masked_after = self.masked_in(&file.text).await;
        // An edit that removes a password may leave the same word elsewhere.
        let is_still_there = |value: &&str| file.text.matches(value).count() >= before.matches(value).count();
        masked_before.difference(&masked_after).any(is_still_there)
    }

    /// The values that would be masked if a tool returned this text.
    async fn masked_in<'a>(&self, text: &'a str) -> HashSet<&'a str> {
        let block = Block { path: Some("message".into()), ..Block::new(Role::Context, text) };
        let concealed = self.engine.conceal(vec![block], &self.terms()).await;
        concealed.places.into_iter().flatten().filter_map(|bytes| text.get(bytes)).collect()
    }

    /// What the edits make unsafe in the files that they change. Its lines are those of the file as it was shown.
    async fn check_in_files(&self, files: Vec<Block>) -> Verdict {
        if files.is_empty() {
            return Verdict::default();
        }
        let request = Request { only: Check::Unsafe.into(), ..Request::new(Boundary::Turn, files) };
        let mut verdict = self.engine.check(request.clone(), &self.terms()).await;
        let is_quoted = |finding: &Finding| self.background.is_quoted(finding, &request.blocks[finding.block].text);
        verdict.findings.retain(|finding| finding.blocks() && !is_quoted(finding));
        // This only adds to the check of the edits themselves, so a file that is too complex stops nothing.
        verdict.unchecked.clear();
        verdict
    }

    /// The blocks are checked with their masks, so that a secret which was in the file before is no finding.
    async fn check_blocks(&self, blocks: Vec<Block>) -> Verdict {
        let request = Request::new(Boundary::Turn, blocks);
        let mut verdict = self.engine.check(request.clone(), &self.terms()).await;
        verdict.findings.retain(|finding| {
            let block = &request.blocks[finding.block];
            // A command does its harm each time that it runs.
            block.role == Role::Command || !self.background.is_quoted(finding, &block.text)
        });

        if !verdict.findings.iter().any(Finding::blocks) && verdict.take_gap(&Reason::AlreadyBlocked) {
            let request = Request { only: Check::Guardrail.into(), ..request };
            verdict.absorb(self.engine.check(request, &self.terms()).await, |index| index);
        }
        verdict
    }

    fn stand_in(&self, call: ToolUse, reason: &str) -> Result<ToolUse, Halt> {
        let input = if call.input.is_object() { call.input } else { json!({}) };
        let refused = RefusedCall { name: call.name, input, reason: reason.to_owned() };
        let input = self.keys.seal(&call.id, &refused).ok_or(Halt::Undecided(Reason::InternalError.to_string()))?;
        Ok(ToolUse { id: call.id, name: stand_in::TOOL.into(), input })
    }

    pub(super) fn remember_secrets(&mut self, secrets: Vec<String>) -> Result<(), Halt> {
        self.secrets.extend(secrets);
        self.secrets.sort_unstable();
        self.secrets.dedup();
        if self.secrets.len() > MOST_SECRETS {
            return Err(Halt::Refused(format!("turnstop cut this answer off after {MOST_SECRETS} secrets.")));
        }
        Ok(())
    }

    /// In the verdict, the whole answer is one block.
    pub(super) fn record(&mut self, verdict: Verdict) {
        self.verdict.absorb(verdict, |_| 0);
    }

    pub(super) fn require_checked(&self, verdict: &Verdict) -> Result<(), Halt> {
        Halt::require_checked(verdict, self.engine.inspector().policy())
    }

    pub(super) fn terms(&self) -> Terms {
        self.terms.renewed(CHECK_TIME)
    }
}
