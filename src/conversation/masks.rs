//! Masks that are stable for their value, and reversible in one place.
//!
//! An agent must be able to edit a file around a secret that it cannot see. So a mask carries a keyed hash of its
//! value, and the value is put back in an edit or a write of the file that it came from. Anywhere else, a mask would
//! overwrite the real thing or send it away.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

use super::consultation::NOTICE;
use crate::extract::tool_call;
use crate::scan::MASK;
use crate::scan::rules::About;
use crate::store::Keyring;

pub const WRITTEN_MASK: About<'static> = About::secret(
    "masked-secret-written",
    "The model tried to write a mask, which would replace a real secret or removed lines",
    "Leave that line as it is, or read the value from the environment.",
);
const TAG_BYTES: usize = 6;

/// What a request's masks stand for.
#[derive(Default)]
pub struct Masks {
    /// For each file, its masks and their values. A mask without a value cannot be undone.
    by_file: HashMap<Arc<str>, HashMap<String, Option<String>>>,
}

impl Masks {
    /// The mask for a secret.
    pub fn hide(&mut self, value: &str, file: Option<&Arc<str>>, keyring: &Keyring) -> String {
        let key = keyring.key(value.as_bytes());
        let tag: String = key.as_bytes()[..TAG_BYTES].iter().map(|byte| format!("{byte:02x}")).collect();
        let mask = format!("{} {tag}]", opening());
        // Several lines, as a tool shows them, have numbers between them that the file does not.
        self.note(&mask, file, (!value.contains('\n')).then(|| value.to_owned()));
        mask
    }

    /// For the guardrail's masks, which are the same for all values of a type.
    pub fn note_anonymised(&mut self, mask: &str, file: Option<&Arc<str>>) {
        self.note(mask.trim_end(), file, None);
    }

    fn note(&mut self, mask: &str, file: Option<&Arc<str>>, value: Option<String>) {
        if let Some(file) = file {
            self.by_file.entry(file.clone()).or_default().insert(mask.to_owned(), value);
        }
    }

    /// A tool's input with the values that belong in it.
    pub fn restored(&self, input: &Value) -> Value {
        let mut input = input.clone();
        if let Some(masks) = tool_call::path_of(&input).and_then(|file| self.by_file.get(file)) {
            tool_call::rewrite_file_texts(&mut input, &|text| restore_in(text, masks));
        }
        input
    }

    /// Where a mask stands in text that is to be written or run.
    pub fn find_in(&self, text: &str, file: Option<&str>) -> Option<std::ops::Range<usize>> {
        let of_file = file.and_then(|file| self.by_file.get(file)).into_iter().flat_map(|masks| masks.keys());
        let anonymised = of_file.map(String::as_str).filter(|mask| !mask.starts_with(opening()));
        [opening(), NOTICE].into_iter().chain(anonymised).find_map(|mask| text.find(mask).map(|at| at..at + mask.len()))
    }
}

fn opening() -> &'static str {
    MASK.trim_end_matches(']')
}

fn restore_in(text: &str, masks: &HashMap<String, Option<String>>) -> String {
    let mask_length = opening().len() + " ]".len() + 2 * TAG_BYTES;
    let mut restored = String::with_capacity(text.len());
    let mut copied = 0;
    for (start, _) in text.match_indices(opening()) {
        if let Some(Some(value)) = text.get(start..start + mask_length).and_then(|mask| masks.get(mask)) {
            restored.extend([&text[copied..start], value]);
            copied = start + mask_length;
        }
    }
    restored + &text[copied..]
}
