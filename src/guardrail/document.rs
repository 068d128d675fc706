//! One block on its way through the guardrail: which of its windows are still open, and what has been found.
//!
//! Window `n` is the run of `window_lines` lines that starts at line `n`. A shorter block is a single window.

use std::ops::Range;

use super::lane::Lane;
use super::passage::Passage;
use super::segment::{Report, Segment};
use super::{Failure, Judgement, Submission};
use crate::store::{Entry, Flag, Key, KeySet, UnixTime};
use crate::text::merge_ranges;

pub struct Document {
    /// Of the text together with its earlier version.
    pub key: Key,
    passage: Passage,
    window_lines: usize,
    windows: Vec<Key>,
    /// The windows that are not judged yet, in order.
    open: Vec<usize>,
    judgement: Judgement,
    /// A verdict that rests on cached windows lives no longer than they do.
    expires: UnixTime,
    /// It was flagged together with another block, so the verdict is not its own.
    shares_blame: bool,
}

impl Document {
    pub fn new(key: Key, submission: &Submission<'_>, lane: &Lane) -> Self {
        let mut passage = Passage::of(submission.text, lane.is_for_prompts());
        let window_lines = lane.window_lines.min(passage.len()).max(1);
        let keys_of = |passage: &Passage| -> Vec<Key> {
            let starts = 0..(passage.len() + 1).saturating_sub(window_lines);
            starts.map(|start| lane.window_keys.key(passage.text(start..start + window_lines).as_bytes())).collect()
        };
        let mut windows = keys_of(&passage);
        if lane.is_for_prompts() {
            // These windows are this prompt's alone: no part of it is left out for having passed elsewhere.
            windows.iter_mut().for_each(|w| *w = lane.window_keys.key_of_parts(&[key.as_bytes(), w.as_bytes()]));
        }
        let mut unchanged = KeySet::default();
        if let Some(previous) = submission.previous.map(|previous| Passage::of(previous, lane.is_for_prompts())) {
            passage.compare_with(&previous);
            unchanged.extend(keys_of(&previous));
        }
        Self {
            key,
            open: (0..windows.len()).filter(|&window| !unchanged.contains(&windows[window])).collect(),
            passage,
            window_lines,
            windows,
            judgement: Judgement::default(),
            expires: UnixTime::after(lane.lifetime),
            shares_blame: false,
        }
    }

    /// The open windows, with their keys. A document that has failed asks for nothing more.
    pub fn open_windows(&self) -> impl Iterator<Item = (usize, Key)> {
        let open = if self.judgement.failure.is_some() { &[][..] } else { &self.open };
        open.iter().map(|&window| (window, self.windows[window]))
    }

    pub fn is_open(&self) -> bool {
        self.open_windows().next().is_some()
    }

    /// Closes the windows for which `pass` knows a pass, and its expiry.
    pub fn close_passed(&mut self, mut pass: impl FnMut(Key) -> Option<UnixTime>) {
        self.open.retain(|&window| {
            pass(self.windows[window]).inspect(|&end| self.expires = self.expires.min(end)).is_none()
        });
    }

    /// The runs of lines that hold these windows. A run heavier than `capacity` is cut, with no window lost.
    pub fn runs(&self, windows: impl Iterator<Item = usize>, capacity: usize) -> Vec<Range<usize>> {
        let mut runs = Vec::new();
        for mut rest in merge_ranges(windows.map(|window| window..window + self.window_lines).collect()) {
            loop {
                let end = self.passage.end_within(rest.clone(), capacity).max(rest.start + self.window_lines);
                runs.push(rest.start..end);
                if end == rest.end {
                    break;
                }
                rest.start = end + 1 - self.window_lines;
            }
        }
        runs
    }

    pub fn weight(&self, run: Range<usize>) -> usize {
        self.passage.weight(run)
    }

    /// Covers which lines are old, since a flag that those draw alone is dropped.
    pub fn run_key(&self, run: Range<usize>, lane: &Lane) -> Key {
        let ages: Vec<u8> = run.clone().map(|line| self.passage.age(line) as u8).collect();
        let owner = if lane.is_for_prompts() { self.key.as_bytes() } else { &[] };
        lane.segment_keys.key_of_parts(&[self.passage.text(run).as_bytes(), &ages, owner])
    }

    pub fn segment(&self, run: Range<usize>, lane: &Lane) -> Segment {
        Segment {
            key: self.run_key(run.clone(), lane),
            document: self.key,
            passage: self.passage.excerpt(run.clone()),
            window_lines: self.window_lines,
            windows: self.windows[self.windows_in(&run)].to_vec(),
            run,
        }
    }

    /// Takes verdicts on runs of its lines. Their flags count lines from the start of the run.
    pub fn close_runs<'a>(&mut self, verdicts: impl Iterator<Item = (Range<usize>, &'a Entry)>) {
        let mut closed = Vec::new();
        for (run, entry) in verdicts {
            let place = |lines: &Range<usize>| self.passage.numbers(run.start + lines.start..run.start + lines.end);
            self.judgement
                .flags
                .extend(entry.flags.iter().map(|flag| Flag { lines: place(&flag.lines), ..flag.clone() }));
            self.expires = self.expires.min(entry.expires);
            closed.push(self.windows_in(&run));
        }
        let closed = merge_ranges(closed);
        self.open.retain(|window| {
            closed.get(closed.partition_point(|run| run.end <= *window)).is_none_or(|run| !run.contains(window))
        });
    }

    /// Takes the reports on segments of this very text.
    pub fn hear(&mut self, reports: &[&Report]) {
        self.close_runs(reports.iter().map(|report| (report.segment.run.clone(), &report.entry)));
        self.shares_blame |= reports.iter().any(|report| report.shares_blame);
        if let Some(failure) = reports.iter().find_map(|report| report.failure.clone()) {
            self.judgement.failure = Some(failure);
        }
    }

    pub fn fail_if_open(&mut self, failure: &Failure) {
        if self.is_open() {
            self.judgement.failure = Some(failure.clone());
        }
    }

    /// The judgement, and the entry for the whole block if it may be cached.
    pub fn finish(mut self) -> (Judgement, Option<Entry>) {
        let flags = &mut self.judgement.flags;
        // Runs overlap, so one cause can be flagged twice. The narrower flag stays.
        flags.sort_by_key(|flag| (flag.label.clone(), flag.lines.end, std::cmp::Reverse(flag.lines.start)));
        flags.dedup_by(|wide, narrow| wide.label == narrow.label && wide.lines.start <= narrow.lines.start);
        let is_whole = self.judgement.failure.is_none() && self.open.is_empty() && !self.shares_blame;
        let entry = is_whole.then(|| Entry { expires: self.expires, flags: self.judgement.flags.clone() });
        (self.judgement, entry)
    }

    fn windows_in(&self, run: &Range<usize>) -> Range<usize> {
        run.start..run.end + 1 - self.window_lines
    }
}
