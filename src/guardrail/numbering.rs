//! Finds the line numbers that tools put before a file's lines, so that a file that is read is the file that was written.
//!
//! ```text
//!     12<tab>text      cat -n, and most agents' tools for reading
//! 12:text  13-text     grep -n, with context
//! src/a.py:12:text     the same over several files
//! ```
//!
//! Such a number is never judged, so it must be unable to say anything. It counts only in a *run*: three or more lines
//! whose numbers rise by one. The path of a run is any text, and is handed back to be judged.

use std::ops::Range;

const SHORTEST_RUN: usize = 3;
/// Fewer than a telephone's, an account's or a card's number has.
const MOST_DIGITS: usize = 6;
const LONGEST_PATH: usize = 300;
/// `grep -n .` leaves out the blank lines, so a run that has begun may skip a few.
const LONGEST_GREP_STEP: u32 = 8;
const SEPARATORS: [&str; 8] = ["\t", ":", "-", "→", "|", " |", "│", " │"];

/// Reads a text's lines in order.
#[derive(Default)]
pub struct Numbering<'a> {
    run: Option<Run<'a>>,
}

#[derive(Clone, Copy)]
struct Run<'a> {
    /// Empty if the lines start with their number.
    path: &'a str,
    last_number: u32,
}

/// What stands before a line's own text.
#[derive(Debug, PartialEq, Eq)]
pub struct Prefix {
    /// The length of the path, with which the line starts.
    pub path_bytes: usize,
    pub bytes: usize,
}

/// A number at a known place in a line, and what follows it.
struct Numbered<'a> {
    number: u32,
    separator: &'static str,
    rest: &'a str,
}

impl<'a> Numbering<'a> {
    /// `line` and the lines that follow it are trimmed and not blank.
    pub fn prefix_of(&mut self, line: &'a str, following: impl Iterator<Item = &'a str> + Clone) -> Option<Prefix> {
        let continued = self.run.and_then(|run| Some((run.path, run.continued_by(line)?)));
        let found = continued.or_else(|| start_of_run(line, following));
        self.run = found.as_ref().map(|(path, numbered)| Run { path, last_number: numbered.number });

        let (path, Numbered { separator, rest, .. }) = found?;
        // The number may be the first part of a date, a time or an identifier.
        let may_be_one_value = matches!(separator, ":" | "-") && rest.starts_with(|c: char| c.is_ascii_digit());
        (!may_be_one_value).then(|| Prefix { path_bytes: path.len(), bytes: line.len() - rest.len() })
    }
}

impl<'a> Run<'a> {
    fn continued_by(self, line: &'a str) -> Option<Numbered<'a>> {
        let numbered = numbered_after(self.path, line)?;
        let longest_step = if numbered.separator == ":" { LONGEST_GREP_STEP } else { 1 };
        let step = numbered.number.checked_sub(self.last_number)?;
        (1..=longest_step).contains(&step).then_some(numbered)
    }
}

/// The path and the number of a line with which a run starts.
fn start_of_run<'a>(
    line: &'a str,
    following: impl Iterator<Item = &'a str> + Clone,
) -> Option<(&'a str, Numbered<'a>)> {
    for path in possible_paths(line) {
        let path = &line[path];
        let Some(first) = numbered_after(path, line).filter(|first| !first.separator.is_empty()) else { continue };
        let numbers = following.clone().map(|line| numbered_after(path, line).map(|it| it.number));
        let expected = (first.number + 1..).map(Some);
        if numbers.take(SHORTEST_RUN - 1).eq(expected.take(SHORTEST_RUN - 1)) {
            return Some((path, first));
        }
    }
    None
}

/// No path at all, and then each start of the line that a separator and a digit follow.
fn possible_paths(line: &str) -> impl Iterator<Item = Range<usize>> {
    let head = &line.as_bytes()[..line.len().min(LONGEST_PATH)];
    let is_path_end = move |&end: &usize| {
        let has_number = head.get(end + 1).is_some_and(u8::is_ascii_digit);
        // A name, a dash and a number are more often an identifier than grep's context in a file with no extension.
        has_number && end > 0 && (head[end] == b':' || head[..end].iter().any(|byte| b"./".contains(byte)))
    };
    std::iter::once(0).chain(memchr::memchr2_iter(b':', b'-', head).filter(is_path_end)).map(|end| 0..end)
}

fn numbered_after<'a>(path: &str, line: &'a str) -> Option<Numbered<'a>> {
    let after_path = line.strip_prefix(path)?;
    let from_number =
        if path.is_empty() { line.strip_prefix('L').unwrap_or(line) } else { after_path.strip_prefix([':', '-'])? };
    let digits = from_number.bytes().take_while(u8::is_ascii_digit).count();
    if !(1..=MOST_DIGITS).contains(&digits) {
        return None;
    }
    let (number, after_number) = from_number.split_at(digits);

    // A numbered blank line has lost its tab to trimming.
    let separator =
        if after_number.is_empty() { "" } else { SEPARATORS.into_iter().find(|it| after_number.starts_with(it))? };
    // grep puts the same sign on both sides of the number.
    if !path.is_empty() && (separator.is_empty() || !after_path.starts_with(separator)) {
        return None;
    }
    Some(Numbered { number: number.parse().ok()?, separator, rest: &after_number[separator.len()..] })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines without their prefixes.
    fn stripped(text: &str) -> String {
        let mut numbering = Numbering::default();
        let mut lines = text.lines();
        let mut kept = Vec::new();
        while let Some(line) = lines.next() {
            kept.push(&line[numbering.prefix_of(line, lines.clone()).map_or(0, |prefix| prefix.bytes)..]);
        }
        kept.join("\n")
    }

    #[test]
    fn running_numbers_go_in_each_tools_form() {
        for text in [
            "9\ta\n10\n11\tb",
            "9→a\n10→\n11→b",
            "L9:a\nL10:\nL11:b",
            "0009|a\n0010|\n0011|b",
            "9-a\n10-\n11:b",
            "v-1-x/a.py-9-a\nv-1-x/a.py-10-\nv-1-x/a.py:11:b",
            "Makefile:9:a\nMakefile:10:\nMakefile-11-b",
        ] {
            assert_eq!(stripped(text), "a\n\nb", "{text}");
        }
        assert_eq!(stripped("1:a\n2:b\n3:c\n6:d\n90:e"), "a\nb\nc\nd\n90:e");
    }

    #[test]
    fn numbers_that_may_say_something_stay() {
        for text in [
            "1\ta\n2\tb",
            "25\ta\n27\tb\n30\tc",
            "7\n8\n9",
            "900-12-3456\n901-12-3456\n902-12-3456",
            "10:30 a\n11:30 b\n12:30 c",
            "5550100\ta\n5550101\tb\n5550102\tc",
            "CASE-77-a\nCASE-78-b\nCASE-79-c",
            "10 High Street\n11 High Street\n12 High Street",
        ] {
            assert_eq!(stripped(text), text);
        }
    }
}
