//! A tool call that arrives as parts of JSON.

use serde_json::{Value, json};

use crate::conversation::ToolUse;
use crate::text;

pub struct StreamedCall {
    /// With the input that it began with.
    call: ToolUse,
    json: String,
}

impl StreamedCall {
    pub fn new(id: &str, name: &str, input: Option<&Value>) -> Self {
        let input = input.cloned().unwrap_or_else(|| json!({}));
        Self { call: ToolUse { id: id.into(), name: name.into(), input }, json: String::new() }
    }

    pub fn push(&mut self, part: &str) {
        self.json.push_str(part);
    }

    /// JSON that the model broke becomes a null.
    pub fn finish(self) -> ToolUse {
        if self.json.trim().is_empty() {
            return self.call;
        }
        ToolUse { input: serde_json::from_str(&text::mend_json(&self.json)).unwrap_or_default(), ..self.call }
    }
}
