//! The arguments of a tool call, as blocks. Agents name their tools differently, so it goes by the arguments' names.

use serde_json::{Map, Value};

use super::patch;
use crate::checkpoint::{Block, Role};

const PATHS: [&str; 7] = ["file_path", "path", "filePath", "target_file", "notebook_path", "absolute_path", "filename"];
const OLD_TEXTS: [&str; 5] = ["old_string", "old_str", "oldString", "oldText", "old_text"];
const NEW_TEXTS: [&str; 11] = [
    "content",
    "contents",
    "file_text",
    "new_string",
    "new_str",
    "newString",
    "newText",
    "new_text",
    "new_source",
    "code_edit",
    "insert_text",
];
const COMMANDS: [&str; 3] = ["command", "cmd", "shell_command"];
/// These speak of code or search for it, so an unsafe call in them is only a mention.
const MENTIONS: [&str; 11] = [
    "pattern",
    "query",
    "regex",
    "description",
    "prompt",
    "explanation",
    "instruction",
    "justification",
    "plan",
    "todos",
    "question",
];

/// `arguments` may also be JSON inside a string, a patch, or any other text.
pub fn blocks(arguments: &Value) -> Vec<Block> {
    let decoded = arguments
        .as_str()
        .and_then(|text| serde_json::from_str::<Value>(&crate::text::mend_json(text)).ok())
        .filter(|value| !value.is_number() && !value.is_boolean());
    let mut blocks = Vec::new();
    collect(decoded.as_ref().unwrap_or(arguments), "", None, Role::Code, &mut blocks);
    blocks
}

/// The recursion is bounded by serde_json's limit on nesting.
fn collect(value: &Value, name: &str, path: Option<&str>, role: Role, blocks: &mut Vec<Block>) {
    let role = if MENTIONS.contains(&name) { Role::Context } else { role };
    match value {
        Value::Object(fields) => collect_fields(fields, path, role, blocks),
        Value::Array(words) if COMMANDS.contains(&name) && words.iter().all(Value::is_string) => {
            let quote = |word: &str| {
                if word.starts_with(patch::BEGIN) {
                    format!("\n{word}\n")
                } else {
                    format!("'{}'", word.replace('\'', r"'\''"))
                }
            };
            collect(
                &words.iter().filter_map(Value::as_str).map(quote).collect::<Vec<_>>().join(" ").into(),
                name,
                path,
                role,
                blocks,
            );
        }
        Value::Array(items) => items.iter().for_each(|item| collect(item, name, path, role, blocks)),
        Value::String(text) if text.trim().is_empty() => {}
        Value::String(text)
            if (COMMANDS.contains(&name) || text.trim_start().starts_with(patch::BEGIN))
                && let Some((before, rest)) = text.split_once(patch::BEGIN) =>
        {
            // A shell may carry the patch in a here-document, with other commands around it.
            let (patch, after) = rest.rsplit_once("\n*** End Patch").unwrap_or((rest, ""));
            blocks.extend(patch::blocks(patch));
            collect(
                &format!("{}{after}", before.trim_end()).replace(patch::BEGIN, "").into(),
                "command",
                path,
                role,
                blocks,
            );
        }
        Value::String(text) if COMMANDS.contains(&name) => blocks.push(Block::new(Role::Command, text)),
        // A bare word says little, but with its name it may be a password.
        Value::String(text) if !name.is_empty() && !text.contains(char::is_whitespace) && !text.contains('(') => {
            blocks.push(Block::new(Role::Context, format!("{name} = \"{text}\"")));
        }
        Value::String(text) => blocks.push(Block { path: path.map(str::to_owned), ..Block::new(role, text) }),
        _ => {}
    }
}

fn collect_fields(fields: &Map<String, Value>, path: Option<&str>, role: Role, blocks: &mut Vec<Block>) {
    let first = |names: &[&'static str]| names.iter().find_map(|&name| Some((name, fields.get(name)?.as_str()?)));
    let (named, new) = (first(&PATHS), first(&NEW_TEXTS).filter(|_| role == Role::Code));
    let (path, old) = (named.map(|(_, path)| path).or(path), first(&OLD_TEXTS).filter(|_| new.is_some()));
    if let Some((_, text)) = new {
        let previous = old.map(|(_, text)| text.to_owned());
        blocks.push(Block {
            path: path.map(str::to_owned),
            previous_from_model: previous.is_some(),
            previous,
            ..Block::new(role, text)
        });
    }
    let is_read =
        |name: &str| [named.filter(|_| new.is_some()), new, old].iter().flatten().any(|(read, _)| *read == name);
    fields.iter().filter(|(name, _)| !is_read(name)).for_each(|(name, value)| collect(value, name, path, role, blocks));
}
