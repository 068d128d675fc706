//! What waits in the queue: pieces of text, each knowing whose it is and where to report.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::Terms;
use super::lane::Lane;
use super::segment::{Outcome, Segment};
use crate::checkpoint::{Boundary, Caller, UNIT, Usage};

/// One request's business with one lane.
pub struct Order {
    pub lane: Arc<Lane>,
    pub flow: Flow,
    pub deadline: Instant,
    pub units_left: Option<f64>,
    pub usage: Mutex<Usage>,
    weight: f64,
}

/// Text that is served first come, first served. Different flows share the budget fairly.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flow {
    pub caller: Caller,
    /// Commits and CI runs, which give way to turns that somebody is watching.
    pub is_bulk: bool,
    pub lane: usize,
}

impl Order {
    pub fn new(lane: Arc<Lane>, boundary: Boundary, terms: &Terms) -> Self {
        let flow = Flow { caller: terms.caller.clone(), is_bulk: boundary == Boundary::Commit, lane: lane.index };
        Self {
            lane,
            flow,
            deadline: terms.deadline,
            units_left: terms.units_left,
            weight: terms.weight,
            usage: Mutex::default(),
        }
    }

    /// Its weight against other flows.
    pub fn priority(&self) -> f64 {
        self.weight * if self.flow.is_bulk { 0.2 } else { 1.0 }
    }
}

/// A piece's outcome, with the place of its segment in the flight and its lines in the segment.
pub type Delivery = (usize, Range<usize>, Outcome);

/// Some lines of a segment. A flight lands when all its pieces are gone.
#[derive(Clone)]
pub struct Piece {
    pub order: Arc<Order>,
    pub segment: Arc<Segment>,
    pub lines: Range<usize>,
    place: usize,
    outcomes: mpsc::UnboundedSender<Delivery>,
}

impl Piece {
    pub fn whole(
        order: Arc<Order>,
        segment: Arc<Segment>,
        place: usize,
        outcomes: mpsc::UnboundedSender<Delivery>,
    ) -> Self {
        Self { order, lines: 0..segment.passage.len(), segment, place, outcomes }
    }

    #[must_use]
    pub fn with_lines(&self, lines: Range<usize>) -> Self {
        Self { lines, ..self.clone() }
    }

    pub fn text(&self) -> &str {
        self.segment.passage.text(self.lines.clone())
    }

    pub fn weight(&self) -> usize {
        self.segment.passage.weight(self.lines.clone())
    }

    pub fn same_request(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.order, &other.order)
    }

    /// Cuts it so that the first part ends before `line`, or as near as leaves a window on each side. The second part
    /// repeats enough lines that every window stays whole in one of them.
    pub fn cut_before(&self, line: usize) -> Option<[Self; 2]> {
        let window = self.segment.window_lines;
        (self.lines.len() > window).then(|| {
            let end = line.clamp(self.lines.start + window, self.lines.end - 1);
            [self.with_lines(self.lines.start..end), self.with_lines(end + 1 - window..self.lines.end)]
        })
    }

    pub fn report(&self, outcome: Outcome) {
        // The flight is gone only when the runtime is shutting down.
        let _ = self.outcomes.send((self.place, self.lines.clone(), outcome));
    }
}

/// The most text units that Bedrock may count for these pieces.
pub fn units(pieces: &[Piece]) -> usize {
    pieces.iter().map(Piece::weight).sum::<usize>().div_ceil(UNIT)
}
