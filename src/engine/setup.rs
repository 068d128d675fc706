//! Builds the local steps from settings: the rules, the retired secrets and the policy.

use super::Inspector;
use crate::config::{ConfigError, Document, Policy, Settings};
use crate::guardrail;
use crate::scan::Scanner;
use crate::scan::rules::Rules;
use crate::store::RetiredFile;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Guardrail(#[from] guardrail::SetupError),
}

impl Inspector {
    /// `repository_rules` are the rule files that a repository's policy names.
    pub fn load(settings: &Settings, policy: Policy, repository_rules: Vec<Document>) -> Result<Self, ConfigError> {
        let rules = Rules::built_in().configured(&settings.rules, repository_rules)?;
        Ok(Self::new(Scanner::new(rules, RetiredFile::of(&settings.rules).load()?), policy))
    }
}
