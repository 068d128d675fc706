//! A run of lines that must go to Bedrock, and the report that its pieces add up to.

use std::ops::Range;
use std::sync::Arc;

use super::Failure;
use super::passage::Passage;
use crate::store::{Entry, Flag, Key, UnixTime};

pub struct Segment {
    pub key: Key,
    /// The key of the document, and the lines that it has there.
    pub document: Key,
    pub run: Range<usize>,
    pub passage: Passage,
    pub window_lines: usize,
    pub windows: Vec<Key>,
}

/// What became of one piece of a segment. Flags count the segment's lines.
#[derive(Clone)]
pub enum Outcome {
    /// These very lines came back clean, or with warnings only.
    Passed(Vec<Flag>),
    /// The lines were flagged. Without flags, all were drawn by old lines and dropped.
    Flagged(Vec<Flag>),
    /// The flags stand for this request, but may be owed to its other pieces or to old lines.
    Suspected(Vec<Flag>),
    Failed(Failure),
}

pub struct Report {
    pub segment: Arc<Segment>,
    pub entry: Entry,
    pub shares_blame: bool,
    pub failure: Option<Failure>,
    /// For each window, whether a piece that held it came back at all, and whether it passed.
    answered: Vec<bool>,
    passed: Vec<bool>,
}

impl Report {
    pub fn new(segment: Arc<Segment>, expires: UnixTime) -> Self {
        let none = vec![false; segment.windows.len()];
        Self {
            segment,
            entry: Entry::passed(expires),
            shares_blame: false,
            failure: None,
            answered: none.clone(),
            passed: none,
        }
    }

    pub fn add(&mut self, lines: Range<usize>, outcome: Outcome) {
        let windows = lines.start..(lines.end + 1).saturating_sub(self.segment.window_lines);
        windows.clone().for_each(|window| self.answered[window] = true);
        match outcome {
            Outcome::Passed(flags) => {
                windows.for_each(|window| self.passed[window] = true);
                self.entry.flags.extend(flags);
            }
            Outcome::Flagged(flags) => self.entry.flags.extend(flags),
            Outcome::Suspected(flags) => {
                self.entry.flags.extend(flags);
                self.shares_blame = true;
            }
            Outcome::Failed(failure) => self.failure = Some(failure),
        }
    }

    /// Ends the report once no piece is under way.
    pub fn close(&mut self) {
        // Text that got lost, say to a panic, must not look like text without flags.
        if self.answered.contains(&false) {
            self.failure.get_or_insert(Failure::Deadline);
        }
        // A window that holds a warning is not cached, or the warning would be lost the next time.
        for flag in &self.entry.flags {
            let first = (flag.lines.start + 1).saturating_sub(self.segment.window_lines);
            self.passed.iter_mut().take(flag.lines.end).skip(first).for_each(|passed| *passed = false);
        }
    }

    /// Whether it holds for anyone who sends the same lines.
    pub fn is_conclusive(&self) -> bool {
        self.failure.is_none() && !self.shares_blame
    }

    pub fn passed_windows(&self) -> impl Iterator<Item = Key> {
        self.segment.windows.iter().zip(&self.passed).filter(|(_, passed)| **passed).map(|(key, _)| *key)
    }

    /// What to cache: each window that passed, and for anything else the exact text.
    pub fn entries(&self) -> impl Iterator<Item = (Key, Entry)> {
        let exact = self.is_conclusive() && self.passed.contains(&false);
        let windows = self.passed_windows().map(|key| (key, Entry::passed(self.entry.expires)));
        windows.chain(exact.then(|| (self.segment.key, self.entry.clone())))
    }
}
