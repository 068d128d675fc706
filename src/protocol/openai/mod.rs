//! OpenAI's Chat Completions and Responses APIs, and what they share.

mod chat;
mod chat_stream;
mod responses;
mod responses_reader;
mod responses_writer;

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

pub use self::chat::Chat;
pub use self::chat_stream::{ChunkReader, ChunkWriter};
pub use self::responses::{Responses, remove_own_ids};
pub use self::responses_reader::ItemReader;
pub use self::responses_writer::ItemWriter;
use crate::conversation::Content;

const SETTINGS: [&str; 15] = [
    "model",
    "metadata",
    "client_metadata",
    "user",
    "safety_identifier",
    "service_tier",
    "tool_choice",
    "include",
    "reasoning",
    "reasoning_effort",
    "prompt_cache_key",
    "prompt_cache_retention",
    "previous_response_id",
    "conversation",
    "truncation",
];

/// Why the answer to a request could not be checked, if it could not.
pub fn unsupported(request: &Value) -> Option<&'static str> {
    let lists =
        |field: &str, word: &str| request[field].as_array().is_some_and(|list| list.iter().any(|it| it == word));
    if request["n"].as_u64().is_some_and(|count| count > 1) {
        Some("turnstop checks one choice for a request; leave `n` out")
    } else if request["logprobs"] == true || lists("include", "message.output_text.logprobs") {
        Some("turnstop cannot pass `logprobs` on, since they spell out text that it may withhold")
    } else if lists("modalities", "audio") {
        Some("turnstop cannot check a spoken answer; take `audio` out of `modalities`")
    } else if request["background"] == true {
        Some("turnstop cannot check an answer that is fetched later; leave `background` out")
    } else if request["functions"].is_array() {
        Some("turnstop reads `tools`, and not the older `functions`")
    } else {
        None
    }
}

/// An image whose address stands at this pointer. One that the provider fetches is only its address.
fn image<'a>(block: &Value, pointer: &'static str) -> Content<'a> {
    let address = block.pointer(pointer).and_then(Value::as_str);
    if address.is_some_and(|address| address.starts_with("data:")) {
        Content::Binary(pointer)
    } else {
        Content::Unknown
    }
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}{:016x}", fastrand::u64(..))
}

fn unix_seconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs())
}
