//! Decides where a growing Markdown answer can be cut, so that what lies before the cut can be checked and released.
//!
//! A cut never falls inside a fence or a word, nor soon after a credential's name, so a secret is checked whole.
//!
//! Finding a cut, and checking up to it, reads all the text since the last plain line. Where that grows long, as in
//! a large fence, the text must grow by a share of it between two tries, which keeps the total time linear.

use std::ops::Range;

use crate::checkpoint::UNIT;
use crate::extract::{Fence, fences};
use crate::scan;

/// What is checked again before each piece, for a name that stands before its value or a key id before its secret.
const LOOKBACK: usize = 512;
/// A long random word may turn out to be half a credential, so it waits for this much text after it.
const LOOKAHEAD: usize = 400;
const LONG_WORD: usize = 40;
/// The lines that Bedrock sees again with each piece are at most this part of it.
const MOST_OVERLAP: f64 = 0.2;
/// Up to this much text is looked at after every delta. More is looked at again when it has grown by an eighth.
const ALWAYS_READ: usize = 8 << 10;

/// How readily prose is cut off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// When there is enough to fill the units that it will cost.
    Thrifty,
    /// As far as is safe.
    Eager,
    /// The same, however much must be read for it. For when the stream has paused.
    Idle,
}

#[derive(Default)]
pub struct Splitter {
    text: String,
    released: usize,
    /// The start of a line outside any fence or list, at or before the lookback.
    anchor: usize,
    /// The fences after the anchor, with their fence lines. The last may still be open, and then ends at `usize::MAX`.
    fences: Vec<Range<usize>>,
    /// Where the last complete line ends, of the text that has been read.
    complete: usize,
    /// How long the text was at the last try.
    read: usize,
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

    /// Where it starts, as of the last try for a cut.
    pub fn open_fence(&self) -> Option<usize> {
        self.fences.last().filter(|fence| fence.end == usize::MAX).map(|fence| fence.start)
    }

    pub fn push(&mut self, delta: &str) {
        self.text.push_str(delta);
    }

    /// The end of the next piece, if one is ready.
    pub fn next_cut(&mut self, pace: Pace) -> Option<usize> {
        let span = self.text.len() - self.anchor;
        if pace != Pace::Idle && span > ALWAYS_READ && self.text.len() - self.read < span / 8 {
            return None;
        }
        self.read_new_text();

        let limit = self.safe_limit();
        let closed_fence =
            self.fences.iter().map(|fence| fence.end).rfind(|&end| end <= limit).filter(|&end| end > self.released);
        let cut = if pace == Pace::Thrifty { closed_fence.or_else(|| self.full_units(limit)) } else { Some(limit) };
        cut.filter(|&cut| cut > self.released)
    }

    fn read_new_text(&mut self) {
        // A CR at the old end may have turned out to end a line by itself. An LF in its place keeps every offset.
        let start = self.read - usize::from(self.text[..self.read].ends_with('\r'));
        let lone_crs = self.text[start..].match_indices('\r').map(|(at, _)| start + at);
        let lone_crs: Vec<usize> =
            lone_crs.filter(|at| !matches!(self.text.as_bytes().get(at + 1), None | Some(b'\n' | 0))).collect();
        for at in lone_crs {
            self.text.replace_range(at..=at, "\n");
        }
        self.read = self.text.len();

        let Some(line_end) = self.text[start..].rfind('\n').map(|at| start + at + 1) else { return };
        let lines = &self.text[std::mem::replace(&mut self.complete, line_end)..line_end];
        // Only a fence line can open a fence. One inside a list or a quote also ends with that, at an unindented line.
        let is_nested = self.open_fence().is_some_and(|start| !self.text[start..].starts_with(['`', '~']));
        let has_plain_line = || lines.lines().any(|line| line.starts_with(char::is_alphanumeric));
        if lines.contains("```") || lines.contains("~~~") || is_nested && has_plain_line() {
            let known = &self.text[self.anchor..line_end];
            let shifted = |lines: Range<usize>| self.anchor + lines.start..lines.end.saturating_add(self.anchor);
            self.fences = fences(known).iter().map(|fence| shifted(lines_of(fence, known))).collect();
        }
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
        limit = limit.min(self.open_credential().unwrap_or(limit));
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

    /// Where a credential may have begun that only the text after it will show to be one, as an element's closing tag
    /// does. A fence ends that, since it is checked whole.
    fn open_credential(&self) -> Option<usize> {
        let after_fences = self.fences.last().map_or(0, |fence| fence.end.min(self.text.len()));
        let recent = self.text.floor_char_boundary(self.text.len().saturating_sub(LOOKAHEAD)).max(after_fences);
        Some(recent + scan::start_of_open_credential(&self.text[recent..])?)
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
        let next = self.fences.get(self.fences.partition_point(|fence| fence.end <= at));
        next.is_some_and(|fence| fence.start < at)
    }
}

/// A fence's whole lines in `text`. If more of it may follow, they end at `usize::MAX`.
fn lines_of(fence: &Fence, text: &str) -> Range<usize> {
    let start = text[..fence.whole.start].rfind('\n').map_or(0, |newline| newline + 1);
    let after = &text[fence.whole.end..];
    let has_closing_line = if fence.code.is_empty() {
        text[fence.whole.clone()].trim_end().contains('\n')
    } else {
        text[fence.code.end.min(fence.whole.end)..fence.whole.end].contains(['`', '~'])
    };
    if !has_closing_line && after.trim_start().is_empty() {
        return start..usize::MAX;
    }
    let rest = after.strip_prefix("\r\n").or(after.strip_prefix('\n')).unwrap_or(after);
    start..text.len() - rest.len()
}
