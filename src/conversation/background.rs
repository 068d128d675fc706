//! What a request tells about its answer.

use std::sync::{Arc, OnceLock};

use foldhash::HashSet;

use super::masks::Masks;
use crate::checkpoint::{Block, Check, Finding};
use crate::pool;
use crate::text::{line_around, without_line_number};

const LINE_REACH: usize = 1000;

#[derive(Default)]
pub struct Background {
    pub(super) masks: Masks,
    pub(super) repairs_in_a_row: usize,
    /// The client has asked for one tool, and will take any call for that tool's input.
    pub(super) is_tool_forced: bool,
    /// What a person has written and tools have returned, oldest first.
    shown: Vec<Shown>,
    /// The hashes of their lines. Most answers never need them.
    shown_lines: OnceLock<HashSet<blake3::Hash>>,
}

struct Shown {
    text: String,
    file: Option<Arc<str>>,
}

impl Background {
    pub(super) fn note_shown(&mut self, text: String, file: Option<Arc<str>>) {
        self.masks.note_literal_masks(&text);
        self.shown.push(Shown { text, file });
    }

    /// Whether a finding is unsafe code whose whole lines the model was shown, and only repeats.
    pub(super) fn is_quoted(&self, finding: &Finding, text: &str) -> bool {
        if finding.category != Check::Unsafe {
            return false;
        }
        let hash = |line: &str| blake3::hash(line.trim().as_bytes());
        let shown_lines = self.shown_lines.get_or_init(|| {
            let size = self.shown.iter().map(|shown| shown.text.len()).sum();
            let lines = self.shown.iter().flat_map(|shown| shown.text.lines());
            pool::run_in_place(size, || lines.map(without_line_number).map(hash).collect())
        });
        let start = line_around(text, finding.span.start_byte, LINE_REACH).start;
        let end = line_around(text, finding.span.end_byte, LINE_REACH).end;
        text[start..end].lines().all(|line| shown_lines.contains(&hash(line)))
    }

    /// An edit within its file, as a tool has last shown that. By itself, `True` becoming `False` says nothing.
    pub(super) fn in_its_file(&self, edit: &Block) -> Option<Block> {
        let old = edit.previous.as_deref().filter(|old| !old.is_empty())?;
        let of_file = self
            .shown
            .iter()
            .rev()
            .filter(|shown| shown.file.is_some() && shown.file.as_deref() == edit.path.as_deref());
        let without_numbers =
            |shown: &Shown| shown.text.lines().flat_map(|line| [without_line_number(line), "\n"]).collect();
        let before: String = of_file.map(without_numbers).find(|text: &String| text.contains(old))?;
        Some(Block { text: before.replacen(old, &edit.text, 1), previous: Some(before), ..edit.clone() })
    }
}
