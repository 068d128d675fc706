//! How many units a request may spend on narrowing its flags down to their lines.

use crate::checkpoint::UNIT;

/// The part of the request's new text. With that text itself, it stays under twice its size.
const PART: f64 = 0.8;
/// Enough to cut one full batch into units.
const LEAST_UNITS: usize = 14;
/// Enough to go on from there to a flag's line, even where two parts share it.
const LEAST_UNITS_TO_A_LINE: usize = 34;
/// A person who is shown this many places rewrites the passage, and not a line.
const MANY_FLAGS: usize = 3;

/// How far a step narrows a flag down.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    ToUnits,
    WithinUnit,
}

#[derive(Default)]
pub struct Allowance {
    text_size: usize,
    has_many_flags: bool,
    used_units: usize,
}

impl Allowance {
    pub fn add_text(&mut self, size: usize) {
        self.text_size += size;
    }

    pub fn text_units(&self) -> f64 {
        self.text_size as f64 / UNIT as f64
    }

    /// One batch is flagged in `count` separate places.
    pub fn note_flags(&mut self, count: usize) {
        self.has_many_flags |= count >= MANY_FLAGS;
    }

    /// Returns whether the units were there.
    pub fn take(&mut self, units: usize, depth: Depth) -> bool {
        let least =
            if depth == Depth::WithinUnit && !self.has_many_flags { LEAST_UNITS_TO_A_LINE } else { LEAST_UNITS };
        let is_there = self.used_units + units <= least.max((self.text_units() * PART) as usize);
        if is_there {
            self.used_units += units;
        }
        is_there
    }
}
