//! Anthropic's Messages API.

use serde_json::{Value, json};

use crate::conversation::{Content, Dialect, Event, Frame, StopReason};

/// `mcp_servers` holds credentials that are meant for the provider.
const SETTINGS: [&str; 9] = [
    "model",
    "anthropic_version",
    "anthropic_beta",
    "metadata",
    "thinking",
    "tool_choice",
    "mcp_servers",
    "container",
    "service_tier",
];

pub struct Anthropic;

impl Dialect for Anthropic {
    fn content<'a>(&self, block: &'a Value) -> Content<'a> {
        let text = |field: &str| block[field].as_str().unwrap_or_default();
        let is_base64 = block["source"]["type"] == "base64";
        let is_text = block["source"]["media_type"].as_str().is_some_and(|kind| kind.starts_with("text/"));
        match text("type") {
            "text" if block["text"].is_string() => Content::Text { text: text("text"), pointer: "/text" },
            "tool_use" => Content::Call { id: text("id"), name: text("name"), input: "/input" },
            "tool_result" => Content::Result { id: text("tool_use_id"), content: "/content" },
            "thinking" | "redacted_thinking" => Content::Reasoning,
            "document" if is_base64 && is_text => Content::EncodedText("/source/data"),
            "image" | "document" if is_base64 => Content::Binary("/source/data"),
            _ => Content::Unknown,
        }
    }

    fn is_setting(&self, field: &str) -> bool {
        SETTINGS.contains(&field)
    }

    fn forces_tool(&self, request: &Value) -> bool {
        request["tool_choice"]["type"] == "tool"
    }

    fn text_block(&self, text: &str) -> Value {
        json!({"type": "text", "text": text})
    }

    fn set_call(&self, block: &mut Value, name: &str, input: Value) {
        block["name"] = name.into();
        block["input"] = input;
    }

    fn set_error(&self, block: &mut Value, text: &str) {
        block["content"] = text.into();
        block["is_error"] = true.into();
    }

    fn blocks_of<'a>(&self, answer: &'a mut Value) -> Option<&'a mut Vec<Value>> {
        answer.get_mut("content")?.as_array_mut()
    }

    /// There is a reason `refusal`, but clients take it for the model's, and tell the model not to try again.
    fn set_stop_reason(&self, answer: &mut Value, _: StopReason) {
        let holder = if answer["delta"].is_object() { &mut answer["delta"] } else { answer };
        holder["stop_reason"] = "end_turn".into();
    }

    fn empty_answer(&self, model: &str) -> Value {
        json!({
            "id": format!("msg_turnstop_{:016x}", fastrand::u64(..)),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [],
            "stop_reason": null,
            "stop_sequence": null,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        })
    }

    fn event<'a>(&self, frame: &'a Frame) -> Event<'a> {
        let data = &frame.data;
        match data["type"].as_str().unwrap_or_default() {
            "content_block_start" => match self.content(&data["content_block"]) {
                Content::Text { text, .. } => Event::TextStart(text),
                Content::Call { id, name, input } => {
                    Event::CallStart { id, name, input: data["content_block"].pointer(input) }
                }
                _ => Event::OtherInBlock,
            },
            "content_block_delta" => match (data["delta"]["text"].as_str(), data["delta"]["partial_json"].as_str()) {
                (Some(text), _) => Event::Text(text),
                (_, Some(json)) => Event::CallInput(json),
                _ => Event::OtherInBlock,
            },
            "content_block_stop" => Event::BlockEnd,
            "message_start" if data["message"]["content"].get(0).is_some() => Event::Unreadable,
            "message_delta" => Event::Stop,
            "error" => Event::Error,
            _ => Event::Other,
        }
    }

    fn index_field(&self) -> &'static str {
        "index"
    }

    fn frames(&self, event: Event<'_>) -> Vec<Frame> {
        let delta = |delta: Value| json!({"type": "content_block_delta", "delta": delta});
        let start = |block: Value| json!({"type": "content_block_start", "content_block": block});
        let data = match event {
            Event::Begin { model } => json!({"type": "message_start", "message": self.empty_answer(model)}),
            Event::TextStart(text) => start(self.text_block(text)),
            Event::Text(text) => delta(json!({"type": "text_delta", "text": text})),
            Event::CallStart { id, name, .. } => {
                start(json!({"type": "tool_use", "id": id, "name": name, "input": {}}))
            }
            Event::CallInput(json) => delta(json!({"type": "input_json_delta", "partial_json": json})),
            Event::BlockEnd => json!({"type": "content_block_stop"}),
            Event::Stop => {
                json!({"type": "message_delta", "delta": {"stop_sequence": null}, "usage": {"output_tokens": 0}})
            }
            Event::Trailer => json!({"type": "message_stop"}),
            Event::OtherInBlock | Event::Error | Event::Unreadable | Event::Other => return Vec::new(),
        };
        vec![Frame { name: data["type"].as_str().unwrap_or_default().to_owned(), data }]
    }

    /// Claude Code gives up after minutes of `ping`s.
    fn keep_alive(&self) -> Option<Frame> {
        None
    }
}
