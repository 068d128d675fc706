//! Bedrock gives one verdict for a whole batch. This finds whose lines drew it.
//!
//! A flagged batch is halved by request, then by segment, then by lines, and each half is asked about again. Only text
//! that is flagged with no other request's text beside it blocks. If its halves then pass, the flag stands.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use tokio::time::{Instant, timeout_at};

use super::assessment::Hit;
use super::calls::Calls;
use super::job::Piece;
use super::lane::Lane;
use super::passage::Age;
use super::segment::Outcome;
use crate::checkpoint::Action;
use crate::store::{Flag, Label};

/// The calls that may go into narrowing down one request's part of a batch.
const NARROWING_CALLS: isize = 24;
/// Narrowing stops this long before the deadline: a broad refusal in time is better than none.
const MARGIN: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    calls: &'a Calls,
    lane: &'a Lane,
}

/// Pieces, and what the guardrail said of exactly those.
struct Suspect {
    pieces: Vec<Piece>,
    hits: Vec<Hit>,
}

impl<'a> Tracer<'a> {
    pub fn new(calls: &'a Calls, lane: &'a Lane) -> Self {
        Self { calls, lane }
    }

    /// Reports an outcome for every piece of a batch that drew `hits`.
    pub fn attribute(self, pieces: Vec<Piece>, hits: Vec<Hit>) -> BoxFuture<'a, ()> {
        async move {
            let suspect = Suspect { pieces, hits };
            if suspect.pass_if_harmless() {
                return;
            }
            let mut requests: Vec<Vec<Piece>> = Vec::new();
            for piece in &suspect.pieces {
                match requests.iter_mut().find(|request| request[0].same_request(piece)) {
                    Some(request) => request.push(piece.clone()),
                    None => requests.push(vec![piece.clone()]),
                }
            }
            if requests.len() == 1 {
                return self.narrow(suspect, &AtomicIsize::new(NARROWING_CALLS)).await;
            }
            let halves = suspect.halve(requests).map(|half| async move {
                match self.calls.apply(self.lane, &half, None).await {
                    Ok(hits) => self.attribute(half, hits).await,
                    Err(failure) => half.iter().for_each(|piece| piece.report(Outcome::Failed(failure.clone()))),
                }
            });
            drop(suspect);
            join_all(halves).await;
        }
        .boxed()
    }

    /// Narrows down text of a single request.
    async fn narrow(self, suspect: Suspect, allowance: &AtomicIsize) {
        let mut suspects = vec![suspect];
        while !suspects.is_empty() {
            let steps = suspects.into_iter().map(|suspect| self.step(suspect, allowance));
            suspects = join_all(steps).await.into_iter().flatten().collect();
        }
    }

    /// Settles a suspect, or returns the halves that take its place.
    async fn step(self, suspect: Suspect, allowance: &AtomicIsize) -> Vec<Suspect> {
        if suspect.pass_if_harmless() {
            return Vec::new();
        }
        if let Some(halves) = suspect.halves().filter(|_| allowance.fetch_sub(2, Ordering::Relaxed) >= 2) {
            let halves: Option<Vec<Suspect>> = join_all(halves.map(|half| self.ask(half))).await.into_iter().collect();
            let drawn = |halves: &Vec<Suspect>| halves.iter().flat_map(Suspect::labels).collect();
            if let Some(halves) = halves.filter(|halves| suspect.labels().is_subset(&drawn(halves))) {
                // Halves of a few lines do not overlap, so the windows across the cut are answered here.
                suspect.pieces.iter().for_each(|piece| piece.report(Outcome::Flagged(Vec::new())));
                return halves;
            }
        }
        self.convict(suspect).await;
        Vec::new()
    }

    /// Lets the hits stand, less those that the earlier version's lines draw and the new ones do not.
    async fn convict(self, mut suspect: Suspect) {
        let (old, new) =
            suspect.pieces.iter().flat_map(runs_by_age).partition::<Vec<_>, _>(|run| !is_new(run, &run.lines));
        let mut is_settled = suspect.pieces.len() == 1;
        if !old.is_empty() {
            if let [Some(old), Some(new)] = &join_all([self.ask(old), self.ask(new)]).await[..] {
                let excused = &old.labels() - &new.labels();
                suspect.hits.retain(|hit| !excused.contains(&hit.label));
            } else {
                is_settled = false;
            }
        }
        for piece in &suspect.pieces {
            let flags = suspect.hits.iter().flat_map(|hit| {
                let anywhere = suspect.pieces.iter().any(|piece| new_places(piece, hit).next().is_some());
                let places: Vec<_> =
                    if anywhere { new_places(piece, hit).collect() } else { vec![piece.lines.clone()] };
                places.into_iter().map(|lines| Flag { label: hit.label.clone(), lines })
            });
            let outcome = if is_settled { Outcome::Flagged } else { Outcome::Suspected };
            piece.report(outcome(flags.collect()));
        }
    }

    /// Asks about part of one request, unless time runs out.
    async fn ask(self, pieces: Vec<Piece>) -> Option<Suspect> {
        let Some(first) = pieces.first() else { return Some(Suspect { pieces, hits: Vec::new() }) };
        let until = first.order.deadline.checked_sub(MARGIN).filter(|&until| until > Instant::now())?;
        let hits = timeout_at(until, self.calls.apply(self.lane, &pieces, None)).await.ok()?.ok()?;
        Some(Suspect { pieces, hits })
    }
}

impl Suspect {
    fn labels(&self) -> BTreeSet<Label> {
        self.hits.iter().map(|hit| hit.label.clone()).collect()
    }

    /// Passes the pieces if the hits only warn and each match stands in one piece, which needs no further call.
    fn pass_if_harmless(&self) -> bool {
        let holders = |hit| self.pieces.iter().filter(|piece| places(piece, hit).next().is_some()).count();
        let is_harmless = self.hits.iter().all(|hit| hit.label.action == Action::Warn && holders(hit) == 1);
        for piece in self.pieces.iter().filter(|_| is_harmless) {
            let flags = |hit| places(piece, hit).map(move |lines| (hit, lines));
            let (new, old): (Vec<_>, Vec<_>) =
                self.hits.iter().flat_map(flags).partition(|(_, lines)| is_new(piece, lines));
            let flags = new.into_iter().map(|(hit, lines)| Flag { label: hit.label.clone(), lines }).collect();
            // A dropped warning must not be cached as a pass for others.
            piece.report(if old.is_empty() { Outcome::Passed(flags) } else { Outcome::Flagged(flags) });
        }
        is_harmless
    }

    /// Two smaller suspects, unless it is a single line, or matches already tell the lines.
    fn halves(&self) -> Option<[Vec<Piece>; 2]> {
        let [piece] = &self.pieces[..] else {
            return Some(self.halve(self.pieces.iter().map(|piece| vec![piece.clone()]).collect()));
        };
        let (lines, window) = (piece.lines.clone(), piece.segment.window_lines);
        if lines.len() == 1 || self.hits.iter().all(|hit| places(piece, hit).next().is_some()) {
            return None;
        }
        let middle = lines.start + lines.len() / 2;
        let apart = || [piece.with_lines(lines.start..middle), piece.with_lines(middle..lines.end)];
        // In a few lines, an overlap would mostly draw the same flag twice.
        let overlapping = piece.cut_before(middle + window / 2).filter(|_| lines.len() > 4 * window);
        Some(overlapping.unwrap_or_else(apart).map(|half| vec![half]))
    }

    /// Parts two or more groups into those that hold a match and the rest, or else down the middle.
    fn halve(&self, mut groups: Vec<Vec<Piece>>) -> [Vec<Piece>; 2] {
        let holds_match =
            |group: &Vec<Piece>| group.iter().any(|p| self.hits.iter().any(|hit| places(p, hit).next().is_some()));
        groups.sort_by_cached_key(holds_match);
        let innocent = groups.partition_point(|group| !holds_match(group));
        let rest = groups.split_off(if (1..groups.len()).contains(&innocent) { innocent } else { groups.len() / 2 });
        [groups.concat(), rest.concat()]
    }
}

/// The lines of a piece that hold a hit's match as a whole word.
fn places<'a>(piece: &'a Piece, hit: &'a Hit) -> impl Iterator<Item = Range<usize>> + 'a {
    hit.find_in(piece.text()).map(|bytes| piece.segment.passage.lines_holding(piece.lines.clone(), bytes))
}

fn new_places<'a>(piece: &'a Piece, hit: &'a Hit) -> impl Iterator<Item = Range<usize>> + 'a {
    places(piece, hit).filter(|lines| is_new(piece, lines))
}

fn is_new(piece: &Piece, lines: &Range<usize>) -> bool {
    lines.clone().any(|line| piece.segment.passage.age(line) == Age::New)
}

/// Cuts a piece into runs of new lines, and runs of old lines that stood together before.
fn runs_by_age(piece: &Piece) -> Vec<Piece> {
    let age = |line: &usize| piece.segment.passage.age(*line);
    let lines: Vec<usize> = piece.lines.clone().collect();
    let runs = lines.chunk_by(|a, b| {
        matches!((age(a), age(b)), (Age::New, Age::New) | (Age::Old | Age::OldInPlace, Age::OldInPlace))
    });
    runs.map(|run| piece.with_lines(run[0]..run[0] + run.len())).collect()
}
