//! Puts a secret back into a tool call that changes the secret's own file.
//!
//! An editor's call names its file, which must be the one that a tool read the secret from. An agent that patches reads
//! files through a shell, so nothing says which file that was. But a patch quotes the lines around its change, and
//! applies only if the file has them. So a mask in such a line proves where it belongs.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::masks::{Masks, of_secrets};
use crate::checkpoint::Block;
use crate::extract::script::InnerCall;
use crate::extract::tool_call::{self, PATCH_TOOL, ToolCall};

/// A tool's input with the values that belong in it.
pub struct Restored {
    pub input: Value,
    /// Those that got values back.
    pub texts: Vec<RestoredText>,
}

pub struct RestoredText {
    pub text: String,
    pub values: Vec<String>,
}

/// Values, by their masks.
type Values = HashMap<String, String>;

pub fn restored(call: &ToolCall<'_>, masks: &Masks) -> Restored {
    let mut input = call.arguments.clone();
    let mut texts = Vec::new();
    if let Some(values) = tool_call::edited_file(call.arguments).and_then(|file| masks.values_in(file)) {
        tool_call::rewrite_file_texts(&mut input, &mut |text| restore_in(text, values, &mut texts));
    } else if masks.has_values() {
        let Patches { hunks, values } = Patches::of(call, masks).unwrap_or_default();
        for text in strings_of(&mut input) {
            *text = restore_in(text, &values, &mut texts);
        }
        // The lines that a patch removes are gone afterwards, so each value must be recognised without them.
        for hunk in &hunks {
            restore_in(&hunk.text, &values, &mut texts);
        }
    }
    Restored { input, texts }
}

/// The patches that a call applies, itself or from a script.
#[derive(Default)]
struct Patches {
    hunks: Vec<Block>,
    /// Those that the call takes nowhere but to their own files.
    values: Values,
}

impl Patches {
    fn of(call: &ToolCall<'_>, masks: &Masks) -> Option<Self> {
        let in_script = tool_call::calls_in_script(call);
        let calls = in_script.as_ref().map_or(vec![*call], |calls| calls.iter().map(InnerCall::as_call).collect());
        let (patches, others): (Vec<_>, Vec<_>) = calls.into_iter().partition(|call| call.name == Some(PATCH_TOOL));
        let hunks = tool_call::blocks(patches).ok()?;

        let mut quoted_in: HashMap<&str, HashSet<Option<&str>>> = HashMap::default();
        for hunk in &hunks {
            for mask in masks_in(hunk.previous.as_deref().unwrap_or_default()) {
                quoted_in.entry(mask).or_default().insert(hunk.path.as_deref());
            }
        }
        for hunk in &hunks {
            for mask in masks_in(&hunk.text) {
                let is_own_file = |files: &HashSet<_>| hunk.path.is_some() && files.contains(&hunk.path.as_deref());
                if !quoted_in.get(mask).is_some_and(is_own_file) {
                    quoted_in.remove(mask);
                }
            }
        }
        for other in others {
            for mask in masks_in(&other.arguments.to_string()) {
                quoted_in.remove(mask);
            }
        }

        let mut values: Values =
            quoted_in.into_keys().filter_map(|mask| Some((mask.into(), masks.value_of(mask)?.into()))).collect();
        if in_script.is_some() {
            values.retain(|_, value| stays_text_in_a_script(value));
        }
        Some(Self { hunks, values })
    }
}

/// Any other value would end its string, or be read as an escape.
fn stays_text_in_a_script(value: &str) -> bool {
    !value.contains(['"', '\'', '`', '\\']) && !value.contains("${")
}

fn masks_in(text: &str) -> impl Iterator<Item = &str> {
    of_secrets(text).map(|bytes| &text[bytes])
}

/// A patch is the whole input, or one of its fields.
fn strings_of(input: &mut Value) -> Vec<&mut String> {
    match input {
        Value::String(text) => vec![text],
        Value::Object(fields) => fields.values_mut().flat_map(strings_of).collect(),
        _ => Vec::new(),
    }
}

/// Adds the result to `texts` if it got a value back.
fn restore_in(text: &str, values: &Values, texts: &mut Vec<RestoredText>) -> String {
    let mut restored = String::with_capacity(text.len());
    let mut put_back = Vec::new();
    let mut copied = 0;
    for bytes in of_secrets(text) {
        if let Some(value) = values.get(&text[bytes.clone()]) {
            restored.extend([&text[copied..bytes.start], value]);
            put_back.push(value.clone());
            copied = bytes.end;
        }
    }
    restored.push_str(&text[copied..]);
    if !put_back.is_empty() {
        texts.push(RestoredText { text: restored.clone(), values: put_back });
    }
    restored
}
