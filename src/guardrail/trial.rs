//! Tries every copy of every guardrail. In use, a copy that is set up wrongly shows only once the first has failed.

use std::sync::Arc;
use std::time::Duration;

use super::Guardrails;
use super::backend::SetupError;
use super::copies::GuardrailCopies;
use super::failure::Failure;
use super::owner::Terms;
use super::submission::Submission;
use crate::checkpoint::{Boundary, Role};
use crate::config::Settings;
use crate::store::Store;

pub struct Trial {
    pub guardrail: String,
    pub region: String,
    pub failure: Option<Failure>,
}

/// Each copy gets one unit of new text, through a scheduler that knows no other copy.
pub async fn try_each_copy(settings: &Settings, store: &Store, time: Duration) -> Result<Vec<Trial>, SetupError> {
    let all = GuardrailCopies::connect(settings, store).await?;
    let mut trials = Vec::new();
    for (name, copies) in &all.by_name {
        for copy in copies {
            let mut only = all.clone();
            only.by_name.insert(name.clone(), vec![Arc::clone(copy)]);
            let guardrails = Guardrails::new(&only, settings, store);

            let text = format!("turnstop_canary = {}", fastrand::u64(..));
            let submission = Submission { guardrail: name, role: Role::Code, text: &text, previous: None };
            let (judgements, _) = guardrails.judge(&[submission], Boundary::Turn, &Terms::within(time)).await;
            let failure = judgements.into_iter().find_map(|judgement| judgement.failure);
            trials.push(Trial { guardrail: name.clone(), region: copy.region.name.clone(), failure });
        }
    }
    Ok(trials)
}
