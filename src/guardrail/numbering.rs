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

/// Fewer than a telephone's, an account's or a card's number has.
const MOST_DIGITS: usize = 6;
const LONGEST_PATH: usize = 300;
const LONGEST_EXTENSION: usize = 6;
/// `grep -n .` leaves out the blank lines, so a run that has begun may skip a few.
const LONGEST_GREP_STEP: u32 = 8;
const SEPARATORS: [&str; 8] = ["\t", ":", "-", "→", "|", " |", "│", " │"];

/// Reads a text's lines in order.
#[derive(Default)]
pub struct Numbering<'a> {
    run: Option<NumberRun<'a>>,
}

#[derive(Clone, Copy)]
struct NumberRun<'a> {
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
    pub fn prefix_of(&mut self, line: &'a str, following: impl Iterator<Item = &'a str>) -> Option<Prefix> {
        let continued = self.run.and_then(|run| Some((run.path, run.continued_by(line)?)));
        let found = continued.or_else(|| start_of_run(line, following));
        self.run = found.as_ref().map(|(path, numbered)| NumberRun { path, last_number: numbered.number });

        let (path, numbered) = found.filter(|(_, numbered)| !numbered.may_start_a_value())?;
        Some(Prefix { path_bytes: path.len(), bytes: line.len() - numbered.rest.len() })
    }
}

impl Numbered<'_> {
    /// Whether the number may be the first part of a date, an identifier or a time.
    fn may_start_a_value(&self) -> bool {
        let digits_after = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        match self.separator {
            "-" => digits_after > 0,
            ":" => digits_after == 2 && self.number < 60,
            _ => false,
        }
    }
}

impl<'a> NumberRun<'a> {
    fn continued_by(self, line: &'a str) -> Option<Numbered<'a>> {
        let numbered = numbered_after(self.path, line)?;
        let longest_step = if numbered.separator == ":" { LONGEST_GREP_STEP } else { 1 };
        let step = numbered.number.checked_sub(self.last_number)?;
        (1..=longest_step).contains(&step).then_some(numbered)
    }
}

/// The path and the number of a line with which a run starts.
fn start_of_run<'a>(line: &'a str, mut following: impl Iterator<Item = &'a str>) -> Option<(&'a str, Numbered<'a>)> {
    // They are fetched once, and only if need be, since any number of blank lines may come first.
    let mut next_lines = None;
    for path in possible_paths(line) {
        let Some(first) = numbered_after(path, line).filter(|first| !first.separator.is_empty()) else { continue };
        let [Some(second), Some(third)] = *next_lines.get_or_insert_with(|| [following.next(), following.next()])
        else {
            return None;
        };
        let number_of = |line| numbered_after(path, line).map(|numbered| numbered.number);
        if number_of(second) == Some(first.number + 1) && number_of(third) == Some(first.number + 2) {
            return Some((path, first));
        }
    }
    None
}

/// No path at all, and then each start of the line that a separator and a digit follow.
fn possible_paths(line: &str) -> impl Iterator<Item = &str> {
    let head = &line.as_bytes()[..line.len().min(LONGEST_PATH)];
    let is_path_end =
        move |&end: &usize| head.get(end + 1).is_some_and(u8::is_ascii_digit) && may_be_path(&line[..end], head[end]);
    std::iter::once("").chain(memchr::memchr2_iter(b':', b'-', head).filter(is_path_end).map(|end| &line[..end]))
}

/// The number must not be the end of a value that starts in the path, as in `files/900-12-3456-a.pdf`.
fn may_be_path(path: &str, separator: u8) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    let has_extension = extension.starts_with(|c: char| c.is_ascii_lowercase())
        && extension.len() <= LONGEST_EXTENSION
        && extension.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    has_extension || separator == b':' && path.ends_with(|c: char| !c.is_ascii_digit())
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
        assert_eq!(stripped("1:2030,a\n2:7,b\n3:0,c"), "2030,a\n7,b\n0,c");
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
            "hr/900-12-3456-a.pdf\nhr/900-12-3457-b.pdf\nhr/900-12-3458-c.pdf",
            "x.test/CASE-1-a\nx.test/CASE-2-b\nx.test/CASE-3-c",
            "at 10:11:a\nat 10:12:b\nat 10:13:c",
            "10 High Street\n11 High Street\n12 High Street",
        ] {
            assert_eq!(stripped(text), text);
        }
    }
}
