//! The texts of a request's body, each with the JSON pointer by which it is rewritten.

use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::dialect::{Content, Dialect};
use crate::checkpoint::{Block, Edit, Role};
use crate::extract::tool_call;
use crate::text;

/// These say what an object is, or tie it to another. A provider refuses a request in which one is a mask.
const STRUCTURE: [&str; 15] = [
    "type",
    "role",
    "id",
    "name",
    "tool_use_id",
    "toolUseId",
    "cache_control",
    "media_type",
    "format",
    "status",
    "qualifiers",
    "signature",
    "encrypted_content",
    "encrypted_index",
    "required",
];
/// Under these names stands a tool's own JSON.
const FREE_VALUES: [&str; 4] = ["input", "input_examples", "default", "examples"];
/// Claude Code puts files and instructions of its own between these in a person's message. They would look like an
/// attack.
const REMINDER: [&str; 2] = ["<system-reminder>", "</system-reminder>"];
/// Under a name with one of these, even a value with spaces is shown with its name.
const CREDENTIAL_NAMES: [&str; 6] = ["pass", "pwd", "secret", "token", "key", "auth"];
const LONGEST_CREDENTIAL: usize = 4096;
/// Only the end of a field's name can mark a credential, and each item of a list repeats it.
const LONGEST_NAME: usize = 64;
/// Each part holds its pointer, which the names of the fields above it could make of any length.
const MOST_POINTER_BYTES: usize = 32 << 20;

/// What has sent a request, as far as that matters to its reading.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Client {
    ClaudeCode,
    Other,
}

#[derive(Default)]
pub struct Parts {
    pub list: Vec<Part>,
    /// One for each part.
    pub blocks: Vec<Block>,
    /// Each message of a person, as the indexes of its parts.
    pub user_messages: Vec<Vec<usize>>,
    /// Whether the model has answered the last of those.
    pub is_last_answered: bool,
    /// Images, and files that are not text.
    pub binary_count: usize,
    has_reminders: bool,
    /// The pointers of refused calls, and of their results.
    refused: HashSet<String>,
    pointer_bytes: usize,
    /// By the id of a tool call, the file that it is about.
    files_of_calls: HashMap<String, Option<Arc<str>>>,
    /// The pointer of the current block's main field, which the walk over its other fields leaves out.
    already_read: Option<String>,
    /// Whether the message before the current one is the model's.
    has_answer: bool,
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
    /// Whether a person wrote it or a tool returned it. The model's own words and turnstop's show nothing that exists.
    pub is_shown: bool,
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
    pub fn of(body: &Value, dialect: &dyn Dialect, client: Client, refused: HashSet<String>) -> Option<Self> {
        let mut parts = Self { refused, ..Self::default() };
        for (field, value) in body.as_object().into_iter().flatten() {
            if field != "messages" && !dialect.is_setting(field) {
                parts.add_strings(&child("", field), field, value, &Source::default(), Fields::Protocol);
            }
        }
        // A gateway drops the header that names the client, but keeps the system prompt, which explains the tag.
        let explains_reminders = parts.blocks.iter().any(|block| block.text.contains(REMINDER[0]));
        parts.has_reminders = client == Client::ClaudeCode || explains_reminders;
        for (index, message) in body["messages"].as_array().into_iter().flatten().enumerate() {
            parts.add_message(&format!("/messages/{index}/content"), message, dialect);
        }
        (parts.pointer_bytes <= MOST_POINTER_BYTES).then_some(parts)
    }

    fn add_message(&mut self, pointer: &str, message: &Value, dialect: &dyn Dialect) {
        let is_users = message["role"] == "user";
        let source = Source { file: None, is_shown: is_users };
        let mut texts = self.add_content(pointer, &message["content"], &source, dialect);
        texts.retain(|&index| !(self.has_reminders && is_reminder(&self.blocks[index].text)));
        if is_users && !texts.is_empty() {
            self.user_messages.push(texts);
            self.is_last_answered = false;
        } else if is_users {
            // An answer with nothing after it is only a start that the client has given the model.
            self.is_last_answered |= self.has_answer;
        }
        self.has_answer = !is_users;
    }

    /// Returns the indexes of the parts that are its own text, and not that of a call, a result or a file in it.
    fn add_content(&mut self, pointer: &str, content: &Value, source: &Source, dialect: &dyn Dialect) -> Vec<usize> {
        match content {
            Value::String(text) => Vec::from_iter(self.add(pointer.to_owned(), Form::Plain, text, source)),
            Value::Array(blocks) => {
                let add = |(index, block)| self.add_block(&format!("{pointer}/{index}"), block, source, dialect);
                blocks.iter().enumerate().filter_map(add).collect()
            }
            other => {
                self.add_strings(pointer, "", other, source, Fields::Free);
                Vec::new()
            }
        }
    }

    /// Returns the index of its part if it is a text.
    fn add_block(&mut self, pointer: &str, block: &Value, source: &Source, dialect: &dyn Dialect) -> Option<usize> {
        let at = |field: &str| format!("{pointer}{field}");
        let field = |pointer: &str| block.pointer(pointer).unwrap_or(&Value::Null);
        // A refused call never reached its file, so its masks stand for nothing that is there.
        let has_run = !self.refused.contains(pointer);
        let mut text_index = None;
        let main_field = match dialect.content(block) {
            Content::Text { text, pointer } => {
                text_index = self.add(at(pointer), Form::Plain, text, source);
                Some(pointer)
            }
            Content::Call { id, input, .. } => {
                let file = tool_call::path_of(field(input)).filter(|_| has_run).map(Arc::from);
                self.files_of_calls.insert(id.to_owned(), file.clone());
                self.add_strings(&at(input), "", field(input), &Source { file, ..*source }, Fields::Free);
                Some(input)
            }
            Content::Result { id, content } => {
                let file = self.files_of_calls.get(id).cloned().flatten();
                self.add_content(&at(content), field(content), &Source { file, is_shown: has_run }, dialect);
                Some(content)
            }
            Content::EncodedText(encoded) => {
                let bytes = BASE64_STANDARD.decode(field(encoded).as_str().unwrap_or_default()).ok();
                let added = bytes.and_then(|bytes| self.add(at(encoded), Form::Base64, &text::decode(&bytes), source));
                added.map(|_| encoded)
            }
            Content::Binary(bytes) => {
                self.binary_count += 1;
                Some(bytes)
            }
            Content::Reasoning => return None,
            Content::Unknown => None,
        };

        // A citation, or the title of a file, is text for the model too.
        self.already_read = main_field.map(at);
        self.add_strings(pointer, "", block, source, Fields::Protocol);
        text_index
    }

    /// The recursion is bounded by serde_json's limit on nesting.
    fn add_strings(&mut self, pointer: &str, name: &str, value: &Value, source: &Source, fields: Fields) {
        self.pointer_bytes += pointer.len();
        if self.pointer_bytes > MOST_POINTER_BYTES || self.already_read.as_deref() == Some(pointer) {
            return;
        }
        match value {
            Value::String(text) if text.contains(char::is_whitespace) && !may_be_credential(name, text) => {
                self.add(pointer.to_owned(), Form::Plain, text, source);
            }
            Value::String(word) if !word.is_empty() => {
                let opening = format!("{} = \"", text::plain(text::end_of(name, LONGEST_NAME).into()));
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
                    let is_result = name == "json" && pointer.starts_with("/messages");
                    let inner = if is_result || FREE_VALUES.contains(&name.as_str()) { Fields::Free } else { fields };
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

fn is_reminder(text: &str) -> bool {
    let [opening, closing] = REMINDER;
    let rest = text.split_once(closing).map(|(_, rest)| rest);
    text.trim_start().starts_with(opening) && rest.is_some_and(|rest| rest.trim().is_empty())
}

fn may_be_credential(name: &str, value: &str) -> bool {
    let name = text::end_of(name, LONGEST_NAME).to_ascii_lowercase();
    let is_one_value = value.len() <= LONGEST_CREDENTIAL && !value.contains(['\n', '\r', '\0', '"']);
    is_one_value && CREDENTIAL_NAMES.iter().any(|word| name.contains(word))
}

fn child(pointer: &str, field: &str) -> String {
    format!("{pointer}/{}", field.replace('~', "~0").replace('/', "~1"))
}
