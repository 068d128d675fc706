//! A run of lines that must go to Bedrock, and the pieces in which it goes.

use std::ops::Range;
use std::sync::Arc;

use super::lines::{Age, Lines};
use crate::checkpoint::UNIT;
use crate::store::{Key, Keyring};

pub struct Segment {
    /// The key of its document, and the lines that it has there.
    pub document: Key,
    pub run: Range<usize>,
    pub lines: Lines,
    pub window_lines: usize,
    /// Window `n` is the `window_lines` lines from line `n`.
    pub windows: Vec<Key>,
    /// Makes the keys of runs of its lines.
    pub run_keys: Keyring,
}

/// Some lines of a segment.
#[derive(Clone)]
pub struct Piece {
    pub segment: Arc<Segment>,
    pub lines: Range<usize>,
}

impl Piece {
    pub fn whole(segment: Arc<Segment>) -> Self {
        Self { lines: 0..segment.lines.len(), segment }
    }

    #[must_use]
    pub fn with_lines(&self, lines: Range<usize>) -> Self {
        Self { segment: self.segment.clone(), lines }
    }

    pub fn text(&self) -> &str {
        self.segment.lines.text(self.lines.clone())
    }

    pub fn size(&self) -> usize {
        self.segment.lines.size(self.lines.clone())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let is_same_segment = Arc::ptr_eq(&self.segment, &other.segment);
        is_same_segment && self.lines.start < other.lines.end && other.lines.start < self.lines.end
    }

    pub fn has_new_line_in(&self, lines: &Range<usize>) -> bool {
        lines.clone().any(|line| self.segment.lines.age(line) == Age::New)
    }

    /// Cuts off as much as fits in `capacity`, and one window at least.
    pub fn cut_within(&self, capacity: usize) -> Option<[Self; 2]> {
        self.cut_before(self.segment.lines.end_within(self.lines.clone(), capacity))
    }

    /// Cuts it so that the first part ends before `line`, or as near as leaves a window on each side. The second part
    /// repeats enough lines that every window stays whole in one of them.
    pub fn cut_before(&self, line: usize) -> Option<[Self; 2]> {
        let window = self.segment.window_lines;
        if self.lines.len() <= window {
            return None;
        }
        let end = line.clamp(self.lines.start + window, self.lines.end - 1);
        Some([self.with_lines(self.lines.start..end), self.with_lines(end + 1 - window..self.lines.end)])
    }
}

pub fn size_of_all<'a>(pieces: impl IntoIterator<Item = &'a Piece>) -> usize {
    pieces.into_iter().map(Piece::size).sum()
}

/// The most text units that Bedrock may count for a call of this size.
pub fn units(size: usize) -> usize {
    size.div_ceil(UNIT)
}
