use std::time::Duration;

use super::Check;

/// A check that the policy asks for and that did not finish.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unchecked {
    pub check: Check,
    pub reason: Reason,
    /// The indexes of the blocks that it concerns.
    pub blocks: Vec<usize>,
    /// Set when the cause is a busy quota.
    pub retry_after: Option<Duration>,
}

impl Unchecked {
    pub fn new(check: Check, reason: Reason, blocks: impl IntoIterator<Item = usize>) -> Self {
        Self { check, reason, blocks: blocks.into_iter().collect(), retry_after: None }
    }
}

/// Why a check did not finish. Each displays as the cause and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    #[error("not sent to the guardrail, since a local finding already blocks")]
    AlreadyBlocked,
    #[error("not sent to the guardrail, since its secrets could not all be masked")]
    NotMasked,
    #[error(
        "`only` would check nothing: `commands` applies to commands alone, and `guardrail` needs one to be configured"
    )]
    NothingToRun,
    #[error("it is too long, too dense or too deeply nested to analyse; split it, or check its source instead")]
    TooComplex,
    #[error("the local checks did not finish before the deadline; send less at once, or allow more time")]
    Deadline,
    #[error("turnstop met an internal error; please report it")]
    InternalError,
    #[error("the stream ended before all of it was checked")]
    Cancelled,
    /// A file, or a part of the repository, that may hold text.
    #[error("{0}")]
    Unreadable(String),
    /// Settings, rules or retired secrets that should apply could not be loaded.
    #[error("{0}")]
    NotLoaded(String),
    /// The turnstop server gave no verdict.
    #[error("{0}")]
    Server(String),
    /// Bedrock gave no verdict.
    #[error("{0}")]
    Guardrail(String),
    /// Asking again will not help before midnight.
    #[error("{0}")]
    DailyCap(String),
    /// A hook's own error, or a cause that only another version of turnstop knows.
    #[error("{0}")]
    Other(String),
}
