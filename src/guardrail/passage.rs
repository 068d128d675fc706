//! Text as the guardrail sees it: non-blank lines with plain line ends, and very long lines cut into several.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

/// Longer lines are cut, so that an edit in a minified file costs no more than one elsewhere.
const LONGEST_LINE: usize = 1000;
const SHORTEST_CUT: usize = 200;

#[derive(Default)]
pub struct Passage {
    text: String,
    lines: Vec<Line>,
}

#[derive(Clone, Copy)]
struct Line {
    start: u32,
    end: u32,
    /// Its place among all lines of the block, from 0.
    number: u32,
    age: Age,
}

/// How a line stands to the block's earlier version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    New,
    Old,
    /// Old, and it followed the same line before.
    OldInPlace,
}

impl Passage {
    /// With `keep_paragraphs`, one blank line stays wherever there were some.
    pub fn of(source: &str, keep_paragraphs: bool) -> Self {
        let mut passage = Self { text: String::with_capacity(source.len()), lines: Vec::new() };
        let mut separator = "";
        for (number, line) in (0..).zip(source.trim_start_matches('\u{feff}').lines()) {
            if line.trim_start().is_empty() {
                separator = if keep_paragraphs && !separator.is_empty() { "\n\n" } else { separator };
                continue;
            }
            passage.text.push_str(separator);
            separator = "\n";
            // Bedrock may refuse a block of spaces alone.
            for part in cut(line).filter(|part| !part.trim_start().is_empty()) {
                let start = passage.text.len() as u32;
                passage.text.push_str(part);
                passage.lines.push(Line { start, end: passage.text.len() as u32, number, age: Age::New });
            }
        }
        passage
    }

    /// Marks the lines that `previous` had. A line that now stands more often is new in every place.
    pub fn compare_with(&mut self, previous: &Self) {
        let mut added: HashMap<&str, isize> = HashMap::default();
        (0..self.len()).for_each(|line| *added.entry(self.text(line..line + 1)).or_default() += 1);
        (0..previous.len()).for_each(|line| *added.entry(previous.text(line..line + 1)).or_default() -= 1);
        let pairs: HashSet<&str> = (1..previous.len()).map(|line| previous.text(line - 1..line + 1)).collect();
        let age = |line: usize| match added[self.text(line..line + 1)] {
            1.. => Age::New,
            _ if line > 0 && pairs.contains(self.text(line - 1..line + 1)) => Age::OldInPlace,
            _ => Age::Old,
        };
        let ages: Vec<Age> = (0..self.len()).map(age).collect();
        self.lines.iter_mut().zip(ages).for_each(|(line, age)| line.age = age);
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn text(&self, lines: Range<usize>) -> &str {
        &self.text[self.bytes(lines)]
    }

    /// What the lines add to a call. Bytes bound any count of characters from above, and a block may count one more.
    pub fn weight(&self, lines: Range<usize>) -> usize {
        self.bytes(lines).len() + 1
    }

    /// Where the longest run from `lines.start` ends that weighs `capacity` at most.
    pub fn end_within(&self, lines: Range<usize>, capacity: usize) -> usize {
        let limit = self.bytes(lines.clone()).start.saturating_add(capacity);
        lines.start + self.lines[lines].partition_point(|line| (line.end as usize) < limit)
    }

    /// The lines that hold some bytes of `self.text(lines)`.
    pub fn lines_holding(&self, lines: Range<usize>, bytes: Range<usize>) -> Range<usize> {
        let base = self.bytes(lines).start;
        let first = self.lines.partition_point(|line| line.end as usize <= base + bytes.start);
        first..self.lines.partition_point(|line| (line.start as usize) < base + bytes.end).max(first + 1)
    }

    pub fn age(&self, line: usize) -> Age {
        self.lines[line].age
    }

    /// The block's own numbers for these lines.
    pub fn numbers(&self, lines: Range<usize>) -> Range<usize> {
        let number = |line: Option<&Line>| line.map_or(0, |line| line.number as usize);
        let lines = self.lines.get(lines).unwrap_or(&self.lines);
        number(lines.first())..number(lines.last()) + 1
    }

    /// A copy, so that text in a queue does not keep its whole block alive.
    pub fn excerpt(&self, lines: Range<usize>) -> Self {
        let base = self.bytes(lines.clone()).start as u32;
        let shift = |line: &Line| Line { start: line.start - base, end: line.end - base, ..*line };
        Self { text: self.text(lines.clone()).to_owned(), lines: self.lines[lines].iter().map(shift).collect() }
    }

    fn bytes(&self, lines: Range<usize>) -> Range<usize> {
        match &self.lines[lines] {
            [] => 0..0,
            [only] => only.start as usize..only.end as usize,
            [first, .., last] => first.start as usize..last.end as usize,
        }
    }
}

/// Cuts a long line where a rolling hash of the last few characters says so. The cuts then move with the text, and
/// an insertion changes only the parts around it.
fn cut(line: &str) -> impl Iterator<Item = &str> {
    let (mut rest, is_long) = (line, line.len() > LONGEST_LINE);
    std::iter::from_fn(move || {
        let mut hash = 0_u32;
        let mut is_cut = |&(at, c): &(usize, char)| {
            hash = (hash << 2).wrapping_add((c as u32).wrapping_mul(0x9E37_79B1));
            at + c.len_utf8() > LONGEST_LINE || at >= SHORTEST_CUT && hash >> 25 == 0
        };
        let end = if is_long { rest.char_indices().find(&mut is_cut).map(|(at, _)| at) } else { None };
        let (part, tail) = rest.split_at(end.unwrap_or(rest.len()));
        rest = tail;
        (!part.is_empty()).then_some(part)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_ends_and_blank_lines_make_no_difference() {
        let passage = Passage::of("\u{feff}a\r\n\r\n  \r\nb\r\nc", false);
        assert_eq!(passage.text(0..passage.len()), "a\nb\nc");
        assert_eq!(passage.numbers(1..3), 3..5);
    }

    #[test]
    fn an_insertion_in_a_long_line_changes_few_parts() {
        let mut rng = fastrand::Rng::with_seed(1);
        let line: String =
            (0..50_000).map(|_| rng.choice(['가', '나', '🙂', 'a', 'b', 'c', ' ', ';']).unwrap()).collect();
        let edited = format!("inserted {line}");
        let before: HashSet<&str> = cut(&line).collect();
        assert_eq!(cut(&edited).collect::<String>(), edited);
        assert!(cut(&edited).all(|part| part.len() <= LONGEST_LINE));
        assert!(cut(&edited).filter(|part| !before.contains(part)).count() <= 4);
    }
}
