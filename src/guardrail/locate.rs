//! Turns the scheduler's answer on some pieces into an [`Outcome`] for each, with flags on as few lines as it can.
//!
//! A word or a sensitive value comes with its place. A classifier's hit does not, so the [`Suspect`] is cut into parts
//! of about a unit, each is asked about, and those that are flagged are halved down to a line. If the parts do not
//! draw what the whole drew, the flag stands on the whole.
//!
//! The decision is known before any of that, so it is done only as far as it is cheap:
//!
//! - A request has an `Allowance` of units for it, and its caps must have room.
//! - Its calls give way to other text, and within a few units they use only quota that is to spare.
//! - It stops short of the deadline, since a broad refusal in time is better than none.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout_at};

use super::allowance::Depth;
use super::backend::{Hit, Place};
use super::failure::Failure;
use super::lines::Age;
use super::owner::Owner;
use super::scheduler::{Answer, Purpose, Scheduler};
use super::segment::{Piece, size_of_all, units};
use crate::checkpoint::UNIT;
use crate::store::{Effect, Flag, Label};

const DEADLINE_MARGIN: Duration = Duration::from_millis(300);
/// How long all steps may take, and how long one may wait for spare quota. Both are beyond the time that the request's
/// own text keeps the quota busy.
const LONGEST_LOCATING: Duration = Duration::from_secs(4);
const LONGEST_WAIT_FOR_SPARE: Duration = Duration::from_secs(1);
/// A finding on this much text is of use as it is.
const SMALL_UNITS: usize = 3;
/// Quota is to spare while this much of its burst is left.
const SPARE: f64 = 0.5;
const SPARE_POLL: Duration = Duration::from_millis(50);
/// A part has at least this many windows' lines, so that the lines which two parts repeat stay few.
const SHORTEST_PART_WINDOWS: usize = 4;

/// What became of one piece. Flags count the lines of its segment.
pub enum Outcome {
    /// These very lines came back clean, or with warnings only.
    Passed(Vec<Flag>),
    /// The lines were flagged. Without flags, other outcomes tell where, or only old lines drew them.
    Flagged(Vec<Flag>),
    /// The flags stand for this request, but may be owed to its other pieces or to old lines.
    Suspected(Vec<Flag>),
    Failed(Failure),
}

pub struct Judged {
    pub piece: Piece,
    pub outcome: Outcome,
}

/// Pieces, and what the guardrail said of exactly those.
struct Suspect {
    pieces: Vec<Piece>,
    hits: Vec<Hit>,
}

/// What one step made of a suspect.
enum Step {
    Settled(Vec<Judged>),
    Split { whole: Vec<Piece>, parts: Vec<Suspect> },
}

#[derive(Clone, Copy)]
pub struct Locator<'a> {
    pub scheduler: &'a Scheduler,
    pub owner: &'a Arc<Owner>,
}

impl Locator<'_> {
    pub async fn locate(self, answer: Answer) -> Vec<Judged> {
        let Answer { pieces, hits } = answer;
        let mut suspects = match hits {
            Ok(hits) => vec![Suspect { pieces, hits }],
            Err(failure) => return judge_all(pieces, || Outcome::Failed(failure.clone())),
        };

        let until = self.until(LONGEST_LOCATING);
        let mut judged = Vec::new();
        while !suspects.is_empty() {
            let (harmless, flagged): (Vec<_>, Vec<_>) = suspects.into_iter().partition(Suspect::is_harmless);
            judged.extend(harmless.iter().flat_map(Suspect::pass));

            self.owner.allowance.lock().note_flags(count_apart(&flagged));
            suspects = Vec::new();
            for step in join_all(flagged.into_iter().map(|suspect| self.step(suspect, until))).await {
                match step {
                    Step::Settled(settled) => judged.extend(settled),
                    Step::Split { whole, parts } => {
                        // Halves of a few lines do not overlap, so the windows across the cut are answered here.
                        judged.extend(judge_all(whole, || Outcome::Flagged(Vec::new())));
                        suspects.extend(parts);
                    }
                }
            }
        }
        judged
    }

    async fn step(self, suspect: Suspect, until: Instant) -> Step {
        if let Some(parts) = self.ask_about_parts(&suspect, until).await {
            let drawn: BTreeSet<&Label> = parts.iter().flat_map(Suspect::labels).collect();
            if suspect.labels().is_subset(&drawn) {
                return Step::Split { whole: suspect.pieces, parts };
            }
        }
        Step::Settled(self.settle(suspect).await)
    }

    /// `None` if its place is known, or narrowing it down is not possible or not worth it.
    async fn ask_about_parts(self, suspect: &Suspect, until: Instant) -> Option<Vec<Suspect>> {
        if suspect.hits.iter().all(|hit| !hit.places.is_empty()) {
            return None;
        }
        let unit_parts = parts_of_a_unit(&suspect.pieces);
        let depth = if unit_parts.len() == 1 { Depth::WithinUnit } else { Depth::ToUnits };
        let parts = if depth == Depth::WithinUnit { halves(&suspect.pieces)? } else { unit_parts };
        let cost: usize = parts.iter().map(|part| units(size_of_all(part))).sum();
        if !self.owner.allowance.lock().take(cost, depth) {
            return None;
        }

        if units(size_of_all(&suspect.pieces)) <= SMALL_UNITS {
            timeout_at(until.min(self.until(LONGEST_WAIT_FOR_SPARE)), self.spare_quota()).await.ok()?;
        }
        if !self.owner.payer.hold(cost as f64) {
            return None;
        }
        let answers = join_all(parts.into_iter().map(|part| self.ask(Purpose::Locate, part, until))).await;
        Some(answers.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }

    async fn spare_quota(self) {
        while self.owner.target.outlooks().iter().all(|outlook| outlook.fullness < SPARE) {
            sleep(SPARE_POLL).await;
        }
    }

    fn until(self, wait: Duration) -> Instant {
        let per_second: f64 = self.owner.target.outlooks().iter().map(|outlook| outlook.per_second).sum();
        let own_time = Duration::from_secs_f64(self.owner.allowance.lock().text_units() / per_second);
        self.last_moment().min(Instant::now() + own_time + wait)
    }

    fn last_moment(self) -> Instant {
        self.owner.deadline.checked_sub(DEADLINE_MARGIN).unwrap_or(self.owner.deadline)
    }

    /// Lets the hits stand, less those that the earlier version's lines draw and the new ones do not.
    async fn settle(self, mut suspect: Suspect) -> Vec<Judged> {
        let excused = self.drawn_by_old_lines_only(&suspect).await;
        let is_conclusive = excused.is_some() && suspect.pieces.len() == 1;
        let excused = excused.unwrap_or_default();
        suspect.hits.retain(|hit| !excused.contains(&hit.label));

        let mut flags_by_piece = vec![Vec::new(); suspect.pieces.len()];
        for hit in &suspect.hits {
            let mut is_placed = false;
            for place in &hit.places {
                let flag = suspect.flag_at(hit, place);
                if suspect.pieces[place.text].has_new_line_in(&flag.lines) {
                    flags_by_piece[place.text].push(flag);
                    is_placed = true;
                }
            }
            // A value on old lines is not this change's to mask. A block that was not excused stands somewhere.
            if !is_placed && (hit.places.is_empty() || hit.label.effect == Effect::Block) {
                for (piece, flags) in suspect.pieces.iter().zip(&mut flags_by_piece) {
                    flags.push(Flag { label: hit.label.clone(), lines: piece.lines.clone(), columns: None });
                }
            }
        }

        let outcome = if is_conclusive { Outcome::Flagged } else { Outcome::Suspected };
        let pieces = suspect.pieces.into_iter().zip(flags_by_piece);
        pieces.map(|(piece, flags)| Judged { piece, outcome: outcome(flags) }).collect()
    }

    /// `None` if the guardrail could not be asked in time.
    async fn drawn_by_old_lines_only(self, suspect: &Suspect) -> Option<BTreeSet<Label>> {
        let runs = suspect.pieces.iter().flat_map(runs_by_age);
        let (new, old): (Vec<_>, Vec<_>) = runs.partition(|run| run.has_new_line_in(&run.lines));
        let of_old = self.labels_of(old).await?;
        if of_old.is_empty() {
            return Some(of_old);
        }
        Some(&of_old - &self.labels_of(new).await?)
    }

    async fn labels_of(self, pieces: Vec<Piece>) -> Option<BTreeSet<Label>> {
        if pieces.is_empty() {
            return Some(BTreeSet::new());
        }
        let suspects = self.ask(Purpose::Confirm, pieces, self.last_moment()).await?;
        Some(suspects.iter().flat_map(Suspect::labels).cloned().collect())
    }

    /// Asks about these pieces alone. There is more than one suspect only if they do not fit in one call.
    async fn ask(self, purpose: Purpose, pieces: Vec<Piece>, until: Instant) -> Option<Vec<Suspect>> {
        if until <= Instant::now() {
            return None;
        }
        let lines: usize = pieces.iter().map(|piece| piece.lines.len()).sum();
        let mut answers = self.scheduler.submit(self.owner, purpose, pieces);
        let mut suspects = Vec::new();
        while let Some(Answer { pieces, hits }) = timeout_at(until, answers.recv()).await.ok()? {
            suspects.push(Suspect { pieces, hits: hits.ok()? });
        }

        // Text that got lost, say to a panic, must not look like text without hits.
        let answered: usize = suspects.iter().flat_map(|suspect| &suspect.pieces).map(|piece| piece.lines.len()).sum();
        (answered >= lines).then_some(suspects)
    }
}

impl Suspect {
    fn labels(&self) -> BTreeSet<&Label> {
        self.hits.iter().map(|hit| &hit.label).collect()
    }

    fn is_harmless(&self) -> bool {
        self.hits.iter().all(Hit::is_harmless)
    }

    fn pass(&self) -> Vec<Judged> {
        let mut flags_by_piece = vec![Vec::new(); self.pieces.len()];
        for hit in &self.hits {
            for place in &hit.places {
                flags_by_piece[place.text].push(self.flag_at(hit, place));
            }
        }

        let mut judged = Vec::new();
        for (piece, flags) in self.pieces.iter().zip(flags_by_piece) {
            let (new, old): (Vec<_>, Vec<_>) = flags.into_iter().partition(|flag| piece.has_new_line_in(&flag.lines));
            // A warning that is dropped for being old must not be cached as a pass for others.
            let outcome = if old.is_empty() { Outcome::Passed(new) } else { Outcome::Flagged(new) };
            judged.push(Judged { piece: piece.clone(), outcome });
        }
        judged
    }

    fn flag_at(&self, hit: &Hit, place: &Place) -> Flag {
        let piece = &self.pieces[place.text];
        let (lines, columns) = piece.segment.lines.place_of(piece.lines.clone(), place.bytes.clone());
        Flag { label: hit.label.clone(), lines, columns: (hit.label.effect == Effect::Mask).then_some(columns) }
    }
}

/// How many of some suspects, which are in order, have no line in common. Two that do may have the same cause.
fn count_apart(suspects: &[Suspect]) -> usize {
    let mut count = 0;
    let mut counted_end: Option<&Piece> = None;
    for suspect in suspects {
        if !counted_end.zip(suspect.pieces.first()).is_some_and(|(earlier, next)| earlier.overlaps(next)) {
            count += 1;
            counted_end = suspect.pieces.last();
        }
    }
    count
}

fn judge_all(pieces: Vec<Piece>, outcome: impl Fn() -> Outcome) -> Vec<Judged> {
    pieces.into_iter().map(|piece| Judged { piece, outcome: outcome() }).collect()
}

/// Cuts long pieces and gathers short ones, so that each part fills about a unit.
fn parts_of_a_unit(pieces: &[Piece]) -> Vec<Vec<Piece>> {
    let mut parts: Vec<Vec<Piece>> = Vec::new();
    for piece in pieces.iter().flat_map(cut_into_units) {
        match parts.last_mut().filter(|part| size_of_all(part.iter()) + piece.size() <= UNIT) {
            Some(part) => part.push(piece),
            None => parts.push(vec![piece]),
        }
    }
    parts
}

fn cut_into_units(piece: &Piece) -> Vec<Piece> {
    let mut parts = Vec::new();
    let mut rest = piece.clone();
    loop {
        let shortest = rest.lines.start..rest.lines.end.min(rest.lines.start + shortest_part(piece));
        let capacity = units(rest.with_lines(shortest).size()) * UNIT;
        let Some([head, tail]) = rest.cut_within(capacity).filter(|_| rest.size() > capacity) else { break };
        parts.push(head);
        rest = tail;
    }
    parts.push(rest);
    parts
}

/// `None` for a single line.
fn halves(pieces: &[Piece]) -> Option<Vec<Vec<Piece>>> {
    let [piece] = pieces else {
        return Some(pieces.chunks(pieces.len().div_ceil(2)).map(<[Piece]>::to_vec).collect());
    };
    let Range { start, end } = piece.lines;
    let middle = start + piece.lines.len() / 2;
    let halves = match piece.lines.len() {
        1 => return None,
        lines if lines > shortest_part(piece) => piece.cut_before(middle + piece.segment.window_lines / 2)?,
        // In a few lines, an overlap would mostly draw the same flag twice.
        _ => [piece.with_lines(start..middle), piece.with_lines(middle..end)],
    };
    Some(halves.map(|half| vec![half]).into())
}

fn shortest_part(piece: &Piece) -> usize {
    SHORTEST_PART_WINDOWS * piece.segment.window_lines
}

/// Cuts a piece into runs of new lines, and runs of old lines that stood together before.
fn runs_by_age(piece: &Piece) -> Vec<Piece> {
    let age = |line: &usize| piece.segment.lines.age(*line);
    let lines: Vec<usize> = piece.lines.clone().collect();
    let runs = lines.chunk_by(|a, b| {
        matches!((age(a), age(b)), (Age::New, Age::New) | (Age::Old | Age::OldInPlace, Age::OldInPlace))
    });
    runs.map(|run| piece.with_lines(run[0]..run[0] + run.len())).collect()
}
