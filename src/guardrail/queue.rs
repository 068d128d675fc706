//! The text that waits for Bedrock: in order within a flow, fair between flows, and packed into full units.
//!
//! Fairness is start-time fair queueing. Each flow has a clock that advances by the text it was served, divided by its
//! priority, and the flow that is furthest behind goes next. An idle flow earns no credit.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tokio::time::Instant;

use super::job::{Flow, Order, Piece};
use super::lane::Lane;

/// A smaller gap in a batch is left empty, since a cut repeats lines.
const SMALLEST_FILLING: usize = 250;

#[derive(Default)]
pub struct Queue {
    flows: BTreeMap<Flow, Waiting>,
    clock: f64,
}

#[derive(Default)]
struct Waiting {
    /// Each with the time until which it may wait for company.
    pieces: VecDeque<(Piece, Instant)>,
    weight: usize,
    clock: f64,
}

/// What waits in the lane that is next.
pub struct Backlog {
    pub lane: Arc<Lane>,
    pub weight: usize,
    pub patience: Instant,
    pub holds_up_others: bool,
}

impl Queue {
    pub fn push(&mut self, piece: Piece, patience: Instant) {
        let flow = self.flow_of(&piece);
        flow.weight += piece.weight();
        flow.pieces.push_back((piece, patience));
    }

    /// Puts text back where it was taken from.
    pub fn restore(&mut self, piece: Piece) {
        let flow = self.flow_of(&piece);
        flow.weight += piece.weight();
        flow.pieces.push_front((piece, Instant::now()));
    }

    pub fn weight(&self) -> usize {
        self.flows.values().map(|flow| flow.weight).sum()
    }

    /// How much new text this order's flow can be served while `budget` is spent on all flows, and how much it has queued.
    pub fn share_of(&self, order: &Order, budget: f64) -> (f64, usize) {
        let mut rivals: Vec<(f64, f64)> = (self.flows.iter().filter(|(flow, _)| **flow != order.flow))
            .filter_map(|(_, flow)| Some((flow.weight as f64, flow.pieces.front()?.0.order.priority())))
            .collect();
        rivals.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
        let (mut budget, mut priorities) = (budget, order.priority() + rivals.iter().map(|rival| rival.1).sum::<f64>());
        // A rival that needs less than its share leaves the rest to the others.
        for (weight, priority) in rivals {
            if weight <= budget * priority / priorities {
                (budget, priorities) = (budget - weight, priorities - priority);
            }
        }
        let queued = self.flows.get(&order.flow).map_or(0, |flow| flow.weight);
        (budget * order.priority() / priorities - queued as f64, queued)
    }

    pub fn backlog(&self) -> Option<Backlog> {
        let lane = self.next_flow(None)?.1.order.lane.clone();
        let in_lane = || self.flows.iter().filter(|(flow, _)| flow.lane == lane.index).map(|(_, waiting)| waiting);
        let weight = in_lane().map(|flow| flow.weight).sum();
        let patience = in_lane().filter_map(|flow| flow.pieces.front()).map(|(_, patience)| *patience).min()?;
        Some(Backlog { holds_up_others: weight < self.weight(), lane, weight, patience })
    }

    /// Takes a batch that weighs `capacity` at most, unless a single window is heavier.
    pub fn take(&mut self, lane: &Lane, capacity: usize) -> Vec<Piece> {
        let (mut batch, mut room) = (Vec::<Piece>::new(), capacity);
        while let Some((flow, next)) = self.next_flow(Some(lane.index)) {
            let cut = || next.cut_before(next.segment.passage.end_within(next.lines.clone(), room));
            let parts = match batch.first() {
                Some(first) if lane.is_for_prompts() && !(first.same_request(next) && next.weight() <= room) => break,
                _ if next.weight() <= room => None,
                None => cut(),
                Some(_) => match cut().filter(|[head, _]| room >= SMALLEST_FILLING && head.weight() <= room) {
                    None => break,
                    parts => parts,
                },
            };
            let Some(piece) = self.serve(&flow.clone(), parts) else { break };
            room = room.saturating_sub(piece.weight());
            batch.push(piece);
        }
        // An idle flow is remembered while it is ahead, or it could jump the queue by leaving and coming back.
        let is_idle = self.weight() == 0;
        self.flows.retain(|_, flow| !flow.pieces.is_empty() || !is_idle && flow.clock > self.clock);
        batch
    }

    /// Removes a flow's first piece, or the first of the two parts that it was cut into.
    fn serve(&mut self, flow: &Flow, parts: Option<[Piece; 2]>) -> Option<Piece> {
        let flow = self.flows.get_mut(flow)?;
        let (mut piece, patience) = flow.pieces.pop_front()?;
        flow.weight -= piece.weight();
        if let Some([head, rest]) = parts {
            flow.weight += rest.weight();
            flow.pieces.push_front((rest, patience));
            piece = head;
        }
        self.clock = self.clock.max(flow.clock);
        flow.clock += piece.weight() as f64 / piece.order.priority();
        Some(piece)
    }

    fn next_flow(&self, lane: Option<usize>) -> Option<(&Flow, &Piece)> {
        let waiting = self.flows.iter().filter(|(flow, _)| lane.is_none_or(|lane| lane == flow.lane));
        let heads = waiting.filter_map(|(flow, waiting)| Some((waiting.clock, flow, &waiting.pieces.front()?.0)));
        heads.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, flow, piece)| (flow, piece))
    }

    fn flow_of(&mut self, piece: &Piece) -> &mut Waiting {
        let flow = self.flows.entry(piece.order.flow.clone()).or_default();
        if flow.pieces.is_empty() {
            flow.clock = flow.clock.max(self.clock);
        }
        flow
    }
}
