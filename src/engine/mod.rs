//! The pipeline. Every way in turns its input into blocks and calls this.
//!
//! ```text
//! 1 route    the policy picks the checks and the guardrail        ┐
//! 2 scan     secrets, unsafe code, commands; a refusal ends here  │ Inspector: in process, synchronous
//! 3 mask     no secret leaves the process                         ┘
//! 4 dedupe   drop what this guardrail has already passed          ┐
//! 5 batch    pack what is left, across callers                    │ Guardrails
//! 6 budget   wait for quota, or say that the deadline is too near │
//! 7 Bedrock  and trace a flagged batch back to its text           ┘
//! ```

mod findings;
mod flags;
mod inspector;
mod memory;
mod setup;
mod waivers;

use std::sync::Arc;

pub use self::inspector::{Inspection, Inspector};
pub use self::waivers::has_marker;
use crate::checkpoint::{Check, Decision, Request, Unchecked, Verdict};
use crate::config::Settings;
use crate::cpu;
pub use crate::guardrail::SetupError;
use crate::guardrail::{Guardrails, Submission, Terms};
use crate::store::{Budget, Store};

/// The reason given for text that the guardrail was not asked about.
pub const ALREADY_REFUSED: &str = "not sent to the guardrail, since a local finding already blocks";

#[derive(Clone)]
pub struct Engine {
    inspector: Arc<Inspector>,
    guardrails: Option<Arc<Guardrails>>,
}

impl Engine {
    /// Sets up the AWS client only if a guardrail is configured. It makes no call.
    pub async fn start(inspector: Arc<Inspector>, settings: &Settings, store: &Store) -> Result<Self, SetupError> {
        Self::with_budget(inspector, settings, store, store.budget(settings)).await
    }

    /// The engine for new settings. The queue and the budget carry over unless their own settings have changed.
    pub async fn succeed(
        &self,
        inspector: Arc<Inspector>,
        old: &Settings,
        new: &Settings,
        store: &Store,
    ) -> Result<Self, SetupError> {
        let part = |it: &Settings| {
            (it.bedrock.clone(), it.guardrails.clone(), it.budget.clone(), it.batch.clone(), it.cache.clone())
        };
        if part(old) == part(new) {
            return Ok(Self::new(inspector, self.guardrails.clone()));
        }
        let budget = store.budget(new);
        budget.drain_own();
        Self::with_budget(inspector, new, store, budget).await
    }

    async fn with_budget(
        inspector: Arc<Inspector>,
        settings: &Settings,
        store: &Store,
        budget: Budget,
    ) -> Result<Self, SetupError> {
        let guardrails = if settings.guardrails.is_empty() {
            None
        } else {
            Some(Guardrails::connect(settings, store, budget).await?.into())
        };
        Ok(Self::new(inspector, guardrails))
    }

    pub fn new(inspector: Arc<Inspector>, guardrails: Option<Arc<Guardrails>>) -> Self {
        Self { inspector, guardrails }
    }

    pub fn inspector(&self) -> &Inspector {
        &self.inspector
    }

    pub async fn check(&self, request: &Request, terms: &Terms) -> Verdict {
        let inspection = cpu::run(request.size(), || self.inspector.inspect(request));
        if inspection.verdict.decision() == Decision::Block {
            return inspection.without_guardrail(ALREADY_REFUSED);
        }
        self.consult(request, inspection, terms).await
    }

    /// Steps 4 to 7, for the masked text of an inspection.
    pub async fn consult(&self, request: &Request, inspection: Inspection<'_>, terms: &Terms) -> Verdict {
        let Some(guardrails) = self.guardrails.as_ref().filter(|_| !inspection.outbound.is_empty()) else {
            return inspection.without_guardrail("no guardrail is configured");
        };
        let Inspection { mut verdict, outbound, .. } = inspection;
        let submissions: Vec<Submission<'_>> = outbound.iter().map(|text| text.submission(request)).collect();
        let (judgements, usage) = guardrails.judge(&submissions, request.boundary, terms).await;
        verdict.usage = usage;
        for (text, judgement) in outbound.iter().zip(judgements) {
            for finding in flags::findings(&judgement.flags, text, &request.blocks[text.block]) {
                self.inspector.report(finding, &mut verdict);
            }
            if let Some(failure) = judgement.failure {
                let gap = Unchecked::new(Check::Guardrail, failure.to_string(), [text.block]);
                verdict.leave_unchecked(Unchecked { retry_after: failure.retry_after(), ..gap });
            }
        }
        verdict.sort();
        verdict
    }
}
