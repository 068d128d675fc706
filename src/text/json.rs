//! What is done to JSON before it is parsed.

use std::borrow::Cow;

/// JavaScript and Python write half of a cut emoji as an escape, which JSON parsers here refuse. It becomes U+FFFD.
pub fn mend_json(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut mended = Cow::Borrowed(json);
    let mut done = 0;
    for at in memchr::memmem::find_iter(json.as_bytes(), "\\u") {
        if at < done || is_escaped(json.as_bytes(), at) {
            continue;
        }
        done = match unit(at) {
            Some(0xd800..0xdc00) if matches!(unit(at + 6), Some(0xdc00..0xe000)) => at + 12,
            Some(0xd800..0xe000) => {
                mended.to_mut().replace_range(at + 2..at + 6, "fffd");
                at + 6
            }
            _ => at + 2,
        };
    }
    mended
}

/// An upper bound, from the signs that stand before a value. It takes no memory, unlike parsing.
pub fn count_json_values(json: &str) -> usize {
    let bytes = json.as_bytes();
    let mut count = 1;
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => at += json_string_length(&bytes[at..]),
            b',' | b'[' | b'{' => count += 1,
            _ => {}
        }
    }
    count
}

/// From after a string's opening quote to after its closing one.
pub fn json_string_length(rest: &[u8]) -> usize {
    memchr::memchr_iter(b'"', rest).find(|&quote| !is_escaped(rest, quote)).map_or(rest.len(), |quote| quote + 1)
}

fn is_escaped(json: &[u8], at: usize) -> bool {
    json[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_inside_strings_are_not_values() {
        assert_eq!(count_json_values(r#"{"a": ["x,[{", "\",", "\\", 1]}"#), 6);
    }
}
