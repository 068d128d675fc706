//! A bare word in JSON says little. With the name of its field it may be a password, so it is checked as `name = "word"`.

use std::ops::Range;

use crate::text;

/// Under a name with one of these, even a value with spaces is shown with its name.
const CREDENTIAL_NAMES: [&str; 6] = ["pass", "pwd", "secret", "token", "key", "auth"];
const LONGEST_CREDENTIAL: usize = 4096;
/// Only the end of a field's name can mark a credential, and each item of a list repeats it.
const LONGEST_NAME: usize = 64;

pub struct NamedValue {
    pub text: String,
    /// Where the value stands in that.
    pub value: Range<usize>,
}

impl NamedValue {
    /// `None` for a text that is checked as it is.
    pub fn of(name: &str, value: &str) -> Option<Self> {
        let name = text::plain(text::end_of(name, LONGEST_NAME).into());
        let is_text = |c: char| c.is_whitespace() || c == text::ESCAPE;
        if value.is_empty() || value.contains(is_text) && !may_be_credential(&name, value) {
            return None;
        }
        let value = text::plain(value.into());
        let text = format!("{name} = \"{value}\"");
        let end = text.len() - 1;
        Some(Self { text, value: end - value.len()..end })
    }
}

fn may_be_credential(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_one_value = value.len() <= LONGEST_CREDENTIAL && !value.contains(['\n', '\r', '\0', '"', text::ESCAPE]);
    is_one_value && CREDENTIAL_NAMES.iter().any(|word| name.contains(word))
}
