//! A model's answer on its way to the client: the verdict on it so far, and the ruling on each tool call.

use std::time::Duration;

use serde_json::{Value, json};

use super::background::Background;
use super::halt::Halt;
use super::stand_in::{self, Keys, RefusedCall};
use crate::checkpoint::{Reason, Verdict};
use crate::engine::Engine;
use crate::guardrail::Terms;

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
