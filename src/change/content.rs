//! Decides whether a file's bytes hold text to check.
//!
//! Skipping a file is the one way past every check, so only what is plainly not text is skipped. A NUL does not make a
//! file binary: it takes many bytes that no text has.

use crate::scan::Language;
use crate::text;

/// How much of a file's start tells whether it is binary, as for git.
pub const PROBE_BYTES: usize = 8000;
/// In compiled and compressed files, far more than one character in this many is not text.
const TEXT_PER_ODD_CHARACTER: usize = 10;
/// Random bytes, as of an encrypted file, seldom hold so many bytes of text in a row.
const SHORTEST_STRETCH: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoText {
    /// It holds none, and says what it is instead.
    Skipped(&'static str),
    /// It may hold text, which therefore stays unchecked.
    Unreadable(String),
}

impl NoText {
    pub const NOT_A_FILE: Self = Self::Skipped("link or special file");

    pub fn unreadable(cause: impl ToString) -> Self {
        Self::Unreadable(cause.to_string())
    }
}

/// The text of a file of `size` bytes. Of one over the limit, `bytes` need only be its start.
pub fn text_of(path: &str, bytes: &[u8], size: u64, limit: usize) -> Result<String, NoText> {
    if is_binary(path, bytes) {
        return Err(NoText::Skipped("binary"));
    }
    if size > limit as u64 {
        return Err(NoText::Unreadable(format!(
            "over the limit of {limit} bytes for a text file (`limits.file_bytes`)"
        )));
    }
    if is_partly_utf16(bytes) {
        return Err(NoText::unreadable("it starts as UTF-16 and goes on in another encoding; save it in one"));
    }
    let text = text::decode(bytes);
    if is_lfs_pointer(&text) { Err(NoText::Skipped("Git LFS pointer")) } else { Ok(text.into_owned()) }
}

pub fn is_binary(path: &str, bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(PROBE_BYTES)];
    let starts_as_text = head.get(..2 * SHORTEST_STRETCH).is_some_and(is_ascii_text);
    if starts_as_text || memchr::memchr(0, head).is_none() {
        return false;
    }
    let is_odd = |c: char| c == char::REPLACEMENT_CHARACTER || c.is_control() && !"\t\n\r\u{c}\u{1b}".contains(c);
    let start = text::decode(head);
    let odd = start.chars().filter(|&c| is_odd(c)).count();
    if odd * TEXT_PER_ODD_CHARACTER < start.chars().count() {
        return false;
    }

    // An interpreter runs the lines of a source file whatever stands between them, so any stretch of text counts.
    let is_source = Language::detect(None, Some(path), &start) != Language::Unlabelled || path.ends_with(".txt");
    !is_source || !text::decode(bytes).split(is_odd).any(|stretch| stretch.chars().count() >= SHORTEST_STRETCH)
}

/// Read as UTF-16, a line that another program appended would turn into other characters, and go unchecked.
fn is_partly_utf16(bytes: &[u8]) -> bool {
    // Both bytes of a Japanese kana are ASCII too, and one of them is the digit 0.
    let is_line = |stretch: &[u8]| {
        stretch.len() >= SHORTEST_STRETCH
            && memchr::memchr_iter(b'0', stretch).count() * 5 < stretch.len()
            && stretch.iter().any(|byte| b" =".contains(byte))
    };
    matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) && bytes.split(|&byte| !is_ascii_text(&[byte])).any(is_line)
}

fn is_ascii_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

/// Only the pointer's own three lines, since anything more could be text.
fn is_lfs_pointer(text: &str) -> bool {
    let has_value = |line: &str, name: &str, radix: u32| {
        line.strip_prefix(name).is_some_and(|value| value.chars().all(|digit| digit.is_digit(radix)))
    };
    let lines: Vec<&str> = text[..text.floor_char_boundary(300)].lines().take(4).collect();
    matches!(lines[..], ["version https://git-lfs.github.com/spec/v1", oid, size]
        if text.len() < 300 && has_value(oid, "oid sha256:", 16) && has_value(size, "size ", 10))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(length: usize) -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(1);
        [0].into_iter().chain((0..length).map(|_| rng.u8(..))).collect()
    }

    #[test]
    fn noise_is_binary_under_any_name_unless_a_source_file_has_a_line_in_it() {
        assert!(is_binary("logo.png", &noise(20_000)) && is_binary("encrypted.yaml", &noise(20_000)));

        let with_line = [noise(20_000), b"<?php system($_GET['command']); ?>\n".to_vec()].concat();
        assert!(is_binary("logo.png", &with_line) && !is_binary("logo.php", &with_line));
    }

    #[test]
    fn utf16_in_any_script_is_read_but_not_with_another_encoding_after_it() {
        let text =
            "\u{feff}これはひらがなとカタカナだけのながいぶんしょうです。\u{3020}これもそうです。\nЭто комментарий\n";
        let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(!is_partly_utf16(&wide));
        assert!(is_partly_utf16(&[&wide[..], b"LOG_FOLDER=/var/log/app\n"].concat()));
    }

    #[test]
    fn nuls_alone_make_nothing_binary_but_an_empty_file() {
        assert!(!is_binary("notes", b"a\0=\0b\0\r\0\n\0"));
        assert!(is_binary("disk.img", &[0; 100]));
    }
}
