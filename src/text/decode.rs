//! Turns bytes into the text that the checks read.
//!
//! Nothing here guesses an encoding. NULs are dropped instead, which leaves the ASCII of UTF-16 readable wherever it
//! stands, as when a shell has appended it to a UTF-8 file.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// It starts a terminal's control sequences.
pub const ESCAPE: char = '\u{1b}';

/// A byte order mark picks the encoding, and invalid bytes are replaced. The result is [`plain`].
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    plain(decode_only(bytes))
}

pub fn decode_only(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The text without NULs, and with an LF for each CR that ends a line by itself.
pub fn plain(text: Cow<'_, str>) -> Cow<'_, str> {
    let text = without_nuls(text);
    let bytes = text.as_bytes();
    let mut lone_crs = memchr::memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n')).peekable();
    if lone_crs.peek().is_none() {
        return text;
    }

    let mut plain = String::with_capacity(text.len());
    for at in lone_crs {
        plain.push_str(&text[plain.len()..at]);
        plain.push('\n');
    }
    plain.push_str(&text[plain.len()..]);
    plain.into()
}

pub fn without_nuls(text: Cow<'_, str>) -> Cow<'_, str> {
    if memchr::memchr(0, text.as_bytes()).is_some() { text.replace('\0', "").into() } else { text }
}

/// Without the sequences that set a colour or clear a line. Others, such as links, hold text, and stay.
pub fn without_colours(text: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b\[[0-9;]*[mK]").unwrap_or_else(|error| unreachable!("the pattern is valid: {error}"))
    });
    if text.contains(ESCAPE) { COLOUR.replace_all(text, "") } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn appended_utf16_and_every_line_end_are_read() {
        assert_eq!(decode(b"A=1\rB=2\r\nC\0=\x003\0\r\0\n\0"), "A=1\nB=2\r\nC=3\r\n");
        assert_eq!(decode(b"\xff\xfe\xe9\0\r\0"), "é\n");
    }
}
