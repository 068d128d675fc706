//! Why a request or an answer goes no further.

use crate::checkpoint::{Action, Check, Decision, Finding, Reason, Verdict};
use crate::config::Policy;
use crate::report;

#[derive(Debug)]
pub enum Halt {
    /// The client gets these words as a normal answer. An error would make it retry, or end the conversation.
    Refused(String),
    /// The client gets an error that it retries.
    Undecided(String),
}

/// What turnstop has done when a person's newest message is flagged.
pub const REFUSED_MESSAGE: &str = "refused your last message. Send it again without the following:";

impl Halt {
    pub fn refusal<'a>(what: &str, findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        Self::Refused(format!("turnstop {what}{}", report::agent::list(findings, Action::Block)))
    }

    /// Fails if a check did not finish. The policy may let text through without the guardrail, but never without the
    /// local checks.
    pub fn require_checked(verdict: &Verdict, policy: &Policy) -> Result<(), Self> {
        let may_pass = policy.settle(Decision::Undecided) == Decision::Allow;
        for gap in &verdict.unchecked {
            match &gap.reason {
                Reason::AlreadyBlocked => {}
                Reason::Guardrail(_) | Reason::DailyCap(_) if may_pass && gap.check == Check::Guardrail => {}
                Reason::DailyCap(cause) => return Err(Self::Refused(format!("turnstop stopped here: {cause}."))),
                // Asking again would come to the same end.
                cause @ Reason::TooComplex => {
                    return Err(Self::Refused(format!("turnstop could not check this: {cause}.")));
                }
                cause => return Err(Self::Undecided(format!("turnstop could not check this: {cause}"))),
            }
        }
        Ok(())
    }
}
