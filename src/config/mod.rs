//! Settings and policy, read from a file and the environment and validated once.
//!
//! [`Settings`] are the operator's: where to listen, what to call, with which credentials. The [`Policy`] inside them
//! says what to check. A repository may add to the policy, and to nothing else.

mod bedrock;
mod document;
mod environment;
mod policy;
mod settings;

pub use bedrock::{BatchSettings, BedrockSettings, BudgetSettings, CacheSettings, GuardrailSettings, Quota};
pub use document::{ConfigError, Document};
pub use policy::{Exception, OnUndecided, Policy, Routing};
pub use settings::{ClientSettings, HttpUrl, Limits, RuleSettings, Secret, ServerSettings, Settings, user_folder};

/// The name of the settings file, and of a repository's policy file.
pub const FILE_NAME: &str = "turnstop.toml";
