//! What the guardrails are given, and what they give back.

use super::failure::Failure;
use crate::checkpoint::Role;
use crate::store::Flag;

/// Masked text for one guardrail to judge.
pub struct Submission<'a> {
    pub guardrail: &'a str,
    pub role: Role,
    pub text: &'a str,
    pub previous: Option<&'a str>,
}

/// What came of one submission. Flags count the lines of its text.
#[derive(Clone, Debug, Default)]
pub struct Judgement {
    pub flags: Vec<Flag>,
    /// Why some of the text was not judged.
    pub failure: Option<Failure>,
}
