use std::ops::Range;

use super::rules::About;
use crate::checkpoint::{Action, Check};

/// A rule that matched some bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Detection<'r> {
    pub rule: About<'r>,
    pub bytes: Range<usize>,
    pub action: Action,
    /// The bytes are a secret too long and random to be found from its hash.
    pub is_unguessable: bool,
}

impl<'r> Detection<'r> {
    pub fn new(rule: About<'r>, bytes: Range<usize>, action: Action) -> Self {
        Self { rule, bytes, action, is_unguessable: false }
    }
}

/// All that the scanners found in one text.
#[derive(Debug, Default)]
pub struct Scan<'r> {
    /// In order of position.
    pub detections: Vec<Detection<'r>>,
    /// Secrets that a better rule reports as well.
    pub outranked: Vec<Detection<'r>>,
    /// What to mask: in order, and apart.
    pub secrets: Vec<Range<usize>>,
    /// Checks that gave up, and why.
    pub unfinished: Vec<(Check, &'static str)>,
}

impl Scan<'_> {
    /// Adds what was found in a part of the text, with `place` to say where that part's bytes stand.
    pub(super) fn absorb(&mut self, part: Self, place: impl Fn(Range<usize>) -> Range<usize>) {
        self.detections
            .extend(part.detections.into_iter().map(|found| Detection { bytes: place(found.bytes), ..found }));
        self.unfinished.extend(part.unfinished);
    }
}
