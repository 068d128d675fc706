//! Decides where a growing Markdown answer can be cut, so that what lies before the cut can be checked and released.
//!
//! A cut never falls inside a fence or a word, so a secret is always checked whole.

use std::ops::Range;

use crate::checkpoint::UNIT;
use crate::extract::fences;

/// What is checked again before each piece, for a name that stands before its value or a key id before its secret.
const LOOKBACK: usize = 512;
/// A long random word may turn out to be half a credential, so it waits for this much text after it.
const LOOKAHEAD: usize = 400;
const LONG_WORD: usize = 40;
/// The lines that Bedrock sees again with each piece are at most this part of it.
const MOST_OVERLAP: f64 = 0.2;

/// How readily prose is cut off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// When there is enough to fill the units that it will cost.
    Thrifty,
    /// As far as is safe.
    Eager,
}

#[derive(Default)]
pub struct Splitter {
    text: String,
    released: usize,
    /// The start of a line outside any fence or list, at or before the lookback.
    anchor: usize,
    /// The fences after the anchor, with their fence lines. The last may still be open, and then ends at `usize::MAX`.
    fences: Vec<Range<usize>>,
    /// Where the last complete line ends.
    complete: usize,
    /// The length of the longest retired secret, which may hold spaces.
    holdback: usize,
}

impl Splitter {
    pub fn new(holdback: usize) -> Self {
        Self { holdback, ..Self::default() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn released(&self) -> usize {
        self.released
    }

    /// Where the text to check with the next piece starts.
    pub fn context_start(&self) -> usize {
        self.anchor
    }

    pub fn push(&mut self, delta: &str) {
        self.text.push_str(delta);
        let Some(line_end) = delta.rfind('\n').map(|at| self.text.len() - delta.len() + at + 1) else { return };
        let lines = &self.text[std::mem::replace(&mut self.complete, line_end)..line_end];
        // Only a fence line can open a fence. One inside a list or a quote also ends with that, at an unindented line.
        let is_nested = self
            .fences
            .last()
            .is_some_and(|open| open.end == usize::MAX && !self.text[open.start..].starts_with(['`', '~']));
        if lines.contains("```") || lines.contains("~~~") || is_nested && lines.starts_with(char::is_alphanumeric) {
            let known = &self.text[self.anchor..line_end];
            let place = |fence: crate::extract::Fence| {
                let start = known[..fence.whole.start].rfind('\n').map_or(0, |newline| newline + 1);
                let has_closing_line = known[fence.code.end.min(fence.whole.end)..fence.whole.end].contains(['`', '~'])
                    && !fence.code.is_empty();
                let is_closed = has_closing_line
                    || !known[fence.whole.end..].trim().is_empty()
                    || fence.code.is_empty() && known[fence.whole.clone()].trim_end().contains('\n');
                let end = known[fence.whole.end..]
                    .strip_prefix("\r\n")
                    .or(known[fence.whole.end..].strip_prefix('\n'))
                    .map_or(fence.whole.end, |rest| known.len() - rest.len());
                self.anchor + start..if is_closed { self.anchor + end } else { usize::MAX }
            };
            self.fences = fences(known).into_iter().map(place).collect();
        }
    }

    /// The end of the next piece, if one is ready.
    pub fn next_cut(&self, pace: Pace) -> Option<usize> {
        let limit = self.safe_limit();
        let closed_fence =
            self.fences.iter().map(|fence| fence.end).rfind(|&end| end <= limit).filter(|&end| end > self.released);
        let cut = if pace == Pace::Eager { Some(limit) } else { closed_fence.or_else(|| self.full_units(limit)) };
        cut.filter(|&cut| cut > self.released)
    }

    pub fn release(&mut self, cut: usize) {
        self.released = cut;
        let far_enough = self.text.floor_char_boundary(cut.saturating_sub(LOOKBACK)).max(self.anchor);
        let starts = self.text[self.anchor..far_enough].rmatch_indices('\n').map(|(at, _)| self.anchor + at + 1);
        let is_plain =
            |&start: &usize| !self.is_in_fence(start) && !self.text[start..].starts_with([' ', '\t', '\n', '\r']);
        // Two lines further, so that the guardrail's windows reach back as they would in the whole answer.
        let anchor = starts.filter(is_plain).nth(2);
        // Within one endless line, any space will do.
        let in_line = || {
            self.text[self.anchor..far_enough]
                .rfind(' ')
                .map(|at| self.anchor + at + 1)
                .filter(|&at| at > self.anchor + 8 * UNIT && self.fences.is_empty())
        };
        self.anchor =
            anchor.or_else(|| in_line().map(|at| self.text.floor_char_boundary(at - 4 * UNIT))).unwrap_or(self.anchor);
        self.fences.retain(|fence| fence.end > self.anchor);
    }

    /// The furthest offset that is outside any fence and any word, and past which nothing can change what came before.
    fn safe_limit(&self) -> usize {
        let unfinished = &self.text[self.complete..];
        let head = unfinished.trim_start_matches(|c: char| c.is_ascii_digit() || " \t>-*+.)".contains(c));
        let may_open_fence =
            head.is_empty() || head.starts_with("``") || head.starts_with("~~") || head == "`" || head == "~";
        let mut limit = if may_open_fence { self.complete } else { self.text.len() };
        limit = limit.min(self.text.floor_char_boundary(self.text.len().saturating_sub(self.holdback)));
        limit = self
            .fences
            .iter()
            .find(|fence| fence.start < limit && limit < fence.end)
            .map_or(limit, |fence| fence.start);
        limit = self.word_start(limit);

        let after_fences = self.fences.iter().map(|fence| fence.end).rfind(|&end| end <= limit).unwrap_or(0);
        let recent = self
            .text
            .floor_char_boundary(self.text.len().saturating_sub(LOOKAHEAD + LONG_WORD))
            .max(self.released)
            .max(after_fences)
            .min(limit);
        let is_random = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        let long_word =
            self.text.as_bytes()[recent..limit].windows(LONG_WORD).position(|window| window.iter().all(is_random));
        long_word.map_or(limit, |at| self.word_start(recent + at))
    }

    /// Scripts without spaces can be cut after any letter, unless it is part of a word that holds ASCII too.
    fn word_start(&self, at: usize) -> usize {
        let pending = &self.text[self.released.min(at)..at];
        let after_space = pending.trim_end_matches(|c: char| !c.is_whitespace()).len();
        let after_punctuation = pending.trim_end_matches(|c: char| !"。、，！？；".contains(c)).len();
        at - pending.len() + after_space.max(after_punctuation)
    }

    fn full_units(&self, limit: usize) -> Option<usize> {
        let before = self.text[self.anchor..self.released].lines().rev().filter(|line| !line.trim().is_empty());
        let lines_repeated = if self.text[..self.released].ends_with('\n') { 2 } else { 3 };
        let overlap: usize = before.take(lines_repeated).map(|line| line.len().min(UNIT / 2) + 1).sum();
        let least = (overlap as f64 / MOST_OVERLAP / UNIT as f64).ceil().clamp(1.0, 4.0) as usize;
        let units = (limit.saturating_sub(self.released) + overlap) / UNIT;
        let end = self
            .text
            .floor_char_boundary((self.released + units * UNIT).checked_sub(overlap + 1).filter(|_| units >= least)?);
        let line_end = self.text[self.released..end]
            .rfind('\n')
            .map(|at| self.released + at + 1)
            .filter(|&at| at + UNIT / 2 > end);
        Some(line_end.unwrap_or_else(|| self.word_start(end))).filter(|&cut| !self.is_in_fence(cut))
    }

    fn is_in_fence(&self, at: usize) -> bool {
        self.fences.iter().any(|fence| fence.start < at && at < fence.end)
    }
}
