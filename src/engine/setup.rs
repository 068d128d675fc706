//! Builds the local steps from settings: the rules, the retired secrets and the policy.

use super::Inspector;
use crate::config::{ConfigError, Document, Policy, Settings};
use crate::scan::Scanner;
use crate::scan::rules::Rules;
use crate::store::{RetiredFile, Valkey};

impl Inspector {
    /// `repository_rules` are the rule files that a repository's policy names.
    pub fn load(
        settings: &Settings,
        policy: Policy,
        repository_rules: Vec<Document>,
        valkey: Option<&Valkey>,
    ) -> Result<Self, ConfigError> {
        let rules = Rules::built_in().configured(&settings.rules, repository_rules)?;
        let retired = RetiredFile::of(&settings.rules).load()?.into_iter().chain(valkey.map(Valkey::retired));
        Ok(Self::new(Scanner::new(rules, retired.collect()), policy))
    }
}
