//! Ways to cut flagged pieces into parts, each of which is asked about in a call of its own.

use std::ops::Range;

use crate::checkpoint::UNIT;
use crate::guardrail::lines::Age;
use crate::guardrail::segment::{Piece, size_of_all, units};

/// A part has at least this many windows' lines, so that the lines which two parts repeat stay few.
const SHORTEST_PART_WINDOWS: usize = 4;

/// Parts of about a unit, or halves if it is no more than that. `None` for a single line.
pub fn smaller(pieces: &[Piece]) -> Option<Vec<Vec<Piece>>> {
    let parts = parts_of_a_unit(pieces);
    if parts.len() > 1 { Some(parts) } else { halves(pieces) }
}

/// Halves that have no document in common. `None` if there is only one.
pub fn by_document(pieces: &[Piece]) -> Option<Vec<Vec<Piece>>> {
    let documents: Vec<&[Piece]> = pieces.chunk_by(|a, b| a.segment.document == b.segment.document).collect();
    (documents.len() > 1).then(|| documents.chunks(documents.len().div_ceil(2)).map(<[&[Piece]]>::concat).collect())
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
pub fn runs_by_age(piece: &Piece) -> Vec<Piece> {
    let age = |line: &usize| piece.segment.lines.age(*line);
    let lines: Vec<usize> = piece.lines.clone().collect();
    let runs = lines.chunk_by(|a, b| {
        matches!((age(a), age(b)), (Age::New, Age::New) | (Age::Old | Age::OldInPlace, Age::OldInPlace))
    });
    runs.map(|run| piece.with_lines(run[0]..run[0] + run.len())).collect()
}
