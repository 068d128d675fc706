//! The texts of a request's body, each with the JSON pointer by which it is rewritten.

use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use foldhash::HashMap;
use serde_json::Value;

use super::dialect::{Content, Dialect};
use crate::checkpoint::{Block, Edit, Role};
use crate::extract::tool_call;
use crate::text;

/// These say what an object is, or tie it to another. A provider refuses a request in which one is a mask.
const STRUCTURE: [&str; 9] =
    ["type", "role", "id", "name", "tool_use_id", "cache_control", "media_type", "encrypted_content", "required"];
/// Claude Code puts files and instructions of its own into a person's message, which would look like an attack.
const NOT_THE_PERSONS: &str = "<system-reminder>";
/// Only the end of a field's name can mark a credential, and each item of a list repeats it.
const LONGEST_NAME: usize = 64;
/// Each part holds its pointer, which the names of the fields above it could make of any length.
const MOST_POINTER_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Parts {
    pub list: Vec<Part>,
    /// One for each part.
    pub blocks: Vec<Block>,
    /// Each message of a person, as the indexes of its parts.
    pub user_messages: Vec<Vec<usize>>,
    /// Images, and files that are not text.
    pub binary_count: usize,
    pointer_bytes: usize,
    /// By the id of a tool call, the file that it is about.
    files_of_calls: HashMap<String, Arc<str>>,
}

pub struct Part {
    pointer: String,
    form: Form,
    pub source: Source,
}

/// Where a part's text comes from.
#[derive(Clone, Default)]
pub struct Source {
    /// The file that it was read from or written to.
    pub file: Option<Arc<str>>,
    pub is_models_own: bool,
}

enum Form {
    Plain,
    /// A bare word says little, so its block reads `name = "word"`. The word starts at this offset.
    Named(usize),
    Base64,
}

/// Whether the fields of a value are the protocol's, or a tool's own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fields {
    Protocol,
    Free,
}

impl Parts {
    /// `None` if the body has too many parts to hold.
    pub fn of(body: &Value, dialect: &dyn Dialect) -> Option<Self> {
        let mut parts = Self::default();
        for (field, value) in body.as_object().into_iter().flatten() {
            if field != "messages" && !dialect.is_setting(field) {
                parts.add_strings(&child("", field), field, value, &Source::default(), Fields::Protocol);
            }
        }
        for (index, message) in body["messages"].as_array().into_iter().flatten().enumerate() {
            parts.add_message(&format!("/messages/{index}/content"), message, dialect);
        }
        (parts.pointer_bytes <= MOST_POINTER_BYTES).then_some(parts)
    }

    fn add_message(&mut self, pointer: &str, message: &Value, dialect: &dyn Dialect) {
        let source = Source { file: None, is_models_own: message["role"] == "assistant" };
        let mut texts = self.add_content(pointer, &message["content"], &source, dialect);
        texts.retain(|&index| !self.blocks[index].text.trim_start().starts_with(NOT_THE_PERSONS));
        if message["role"] == "user" && !texts.is_empty() {
            self.user_messages.push(texts);
        }
    }

    /// Returns the indexes of the parts that are its own text, and not that of a call, a result or a file in it.
    fn add_content(&mut self, pointer: &str, content: &Value, source: &Source, dialect: &dyn Dialect) -> Vec<usize> {
        let blocks = match content {
            Value::String(text) => return Vec::from_iter(self.add(pointer.to_owned(), Form::Plain, text, source)),
            Value::Array(blocks) => blocks,
            other => {
                self.add_strings(pointer, "", other, source, Fields::Free);
                return Vec::new();
            }
        };

        let mut texts = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            let at = |field: &str| format!("{pointer}/{index}{field}");
            let field = |pointer: &str| block.pointer(pointer).unwrap_or(&Value::Null);
            match dialect.content(block) {
                Content::Text { text, pointer } => texts.extend(self.add(at(pointer), Form::Plain, text, source)),
                Content::Call { id, input, .. } => {
                    let file = tool_call::path_of(field(input)).map(Arc::from);
                    self.files_of_calls.extend(file.clone().map(|file| (id.to_owned(), file)));
                    self.add_strings(&at(input), "", field(input), &Source { file, ..*source }, Fields::Free);
                }
                Content::Result { id, content } => {
                    let file = self.files_of_calls.get(id).cloned();
                    self.add_content(&at(content), field(content), &Source { file, ..*source }, dialect);
                }
                Content::EncodedText(pointer) => {
                    let bytes = BASE64_STANDARD.decode(field(pointer).as_str().unwrap_or_default());
                    match bytes {
                        Ok(bytes) => drop(self.add(at(pointer), Form::Base64, &text::decode(&bytes), source)),
                        Err(_) => self.add_strings(&at(""), "", block, source, Fields::Protocol),
                    }
                }
                Content::Binary => self.binary_count += 1,
                Content::Reasoning => {}
                Content::Unknown => self.add_strings(&at(""), "", block, source, Fields::Protocol),
            }
        }
        texts
    }

    /// The recursion is bounded by serde_json's limit on nesting.
    fn add_strings(&mut self, pointer: &str, name: &str, value: &Value, source: &Source, fields: Fields) {
        self.pointer_bytes += pointer.len();
        if self.pointer_bytes > MOST_POINTER_BYTES {
            return;
        }
        match value {
            Value::String(text)
                if text.contains(char::is_whitespace) && !name.eq_ignore_ascii_case("authorization") =>
            {
                self.add(pointer.to_owned(), Form::Plain, text, source);
            }
            Value::String(word) if !word.is_empty() => {
                let name = &name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..];
                let opening = format!("{} = \"", text::plain(name.into()));
                self.add(pointer.to_owned(), Form::Named(opening.len()), &format!("{opening}{word}\""), source);
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.add_strings(&format!("{pointer}/{index}"), name, item, source, fields);
                }
            }
            Value::Object(object) => {
                for (name, value) in object {
                    // In a tool's schema, an object under such a name describes an argument.
                    let is_structure =
                        STRUCTURE.contains(&name.as_str()) && (!value.is_object() || name == "cache_control");
                    // Converse puts a tool's own JSON under this name.
                    let inner = if name == "json" && pointer.starts_with("/messages") { Fields::Free } else { fields };
                    if fields == Fields::Free || !is_structure {
                        self.add_strings(&child(pointer, name), name, value, source, inner);
                    }
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, pointer: String, form: Form, text: &str, source: &Source) -> Option<usize> {
        if text.is_empty() {
            return None;
        }
        let block = Block::new(Role::Context, text::plain(text.into()));
        self.blocks.push(Block { path: Some("message".into()), ..block });
        self.list.push(Part { pointer, form, source: source.clone() });
        Some(self.list.len() - 1)
    }

    /// Makes edits on one part, which are in order and apart.
    pub fn rewrite(&self, body: &mut Value, index: usize, edits: &[Edit]) {
        let Part { pointer, form, .. } = &self.list[index];
        let text = &self.blocks[index].text;
        let rewritten = match *form {
            Form::Plain => Edit::apply(text, edits),
            Form::Base64 => BASE64_STANDARD.encode(Edit::apply(text, edits)),
            Form::Named(start) => {
                let word = &text[start..text.len() - 1];
                let in_word = |at: usize| at.saturating_sub(start).min(word.len());
                let edits = edits
                    .iter()
                    .map(|edit| Edit { bytes: in_word(edit.bytes.start)..in_word(edit.bytes.end), ..edit.clone() });
                Edit::apply(word, &edits.filter(|edit| !edit.bytes.is_empty()).collect::<Vec<_>>())
            }
        };
        if let Some(value) = body.pointer_mut(pointer) {
            *value = rewritten.into();
        }
    }
}

fn child(pointer: &str, field: &str) -> String {
    format!("{pointer}/{}", field.replace('~', "~0").replace('/', "~1"))
}
