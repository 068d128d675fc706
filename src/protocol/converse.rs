//! Bedrock's Converse API.

use serde_json::{Value, json};

use super::framing::EXCEPTION;
use crate::conversation::{Content, Dialect, Event, Frame, StopReason};

const SETTINGS: [&str; 5] =
    ["inferenceConfig", "performanceConfig", "serviceTier", "additionalModelResponseFieldPaths", "requestMetadata"];
const TEXT_FORMATS: [&str; 4] = ["txt", "md", "csv", "html"];
const DOCUMENT_BYTES: &str = "/document/source/bytes";
const BYTES: [&str; 5] = [
    DOCUMENT_BYTES,
    "/image/source/bytes",
    "/video/source/bytes",
    "/audio/source/bytes",
    "/guardContent/image/source/bytes",
];

pub struct Converse;

impl Dialect for Converse {
    fn content<'a>(&self, block: &'a Value) -> Content<'a> {
        let text = |pointer: &str| block.pointer(pointer).and_then(Value::as_str);
        for pointer in ["/text", "/guardContent/text/text"] {
            if let Some(text) = text(pointer) {
                return Content::Text { text, pointer };
            }
        }
        if let Some(id) = text("/toolUse/toolUseId") {
            return Content::Call { id, name: text("/toolUse/name").unwrap_or_default(), input: "/toolUse/input" };
        }
        if let Some(id) = text("/toolResult/toolUseId") {
            return Content::Result { id, content: "/toolResult/content" };
        }

        let is_text = text("/document/format").is_some_and(|format| TEXT_FORMATS.contains(&format));
        if is_text && text(DOCUMENT_BYTES).is_some() {
            Content::EncodedText(DOCUMENT_BYTES)
        } else if let Some(bytes) = BYTES.into_iter().find(|bytes| text(bytes).is_some()) {
            Content::Binary(bytes)
        } else if block.get("reasoningContent").is_some() {
            Content::Reasoning
        } else {
            Content::Unknown
        }
    }

    fn is_setting(&self, field: &str) -> bool {
        SETTINGS.contains(&field)
    }

    fn forces_tool(&self, request: &Value) -> bool {
        request.pointer("/toolConfig/toolChoice/tool").is_some()
    }

    fn text_block(&self, text: &str) -> Value {
        json!({ "text": text })
    }

    fn set_call(&self, block: &mut Value, name: &str, input: Value) {
        block["toolUse"]["name"] = name.into();
        block["toolUse"]["input"] = input;
    }

    /// Not every model takes a `status`, so the client's own stays.
    fn set_error(&self, block: &mut Value, text: &str) {
        block["toolResult"]["content"] = json!([self.text_block(text)]);
    }

    fn blocks_of<'a>(&self, answer: &'a mut Value) -> Option<&'a mut Vec<Value>> {
        answer.pointer_mut("/output/message/content")?.as_array_mut()
    }

    fn cited_texts(&self, block: &Value) -> Vec<String> {
        let count = block["citationsContent"]["content"].as_array().map_or(0, Vec::len);
        (0..count).map(|index| format!("/citationsContent/content/{index}/text")).collect()
    }

    fn set_stop_reason(&self, answer: &mut Value, reason: StopReason) {
        answer["stopReason"] = match reason {
            StopReason::EndOfTurn => "end_turn".into(),
            StopReason::Intervention => "guardrail_intervened".into(),
        };
    }

    fn empty_answer(&self, _: &str) -> Value {
        let mut answer = no_usage();
        answer["output"] = json!({"message": {"role": "assistant", "content": []}});
        answer
    }

    fn event<'a>(&self, frame: &'a Frame) -> Event<'a> {
        let text = |pointer: &str| frame.data.pointer(pointer).and_then(Value::as_str);
        match frame.name.as_str() {
            "contentBlockStart" => match (text("/start/toolUse/toolUseId"), text("/start/toolUse/name")) {
                (Some(id), Some(name)) => Event::CallStart { id, name, input: None },
                _ => Event::OtherInBlock,
            },
            "contentBlockDelta" => match (text("/delta/text"), text("/delta/toolUse/input")) {
                (Some(text), _) => Event::Text(text),
                (_, Some(json)) => Event::CallInput(json),
                _ => Event::OtherInBlock,
            },
            "contentBlockStop" => Event::BlockEnd,
            "messageStop" => Event::Stop,
            name if name.ends_with(EXCEPTION) => Event::Error,
            _ => Event::Other,
        }
    }

    fn index_field(&self) -> &'static str {
        "contentBlockIndex"
    }

    fn frames(&self, event: Event<'_>) -> Vec<Frame> {
        let delta = |delta: Value| Frame::new("contentBlockDelta", json!({ "delta": delta }));
        vec![match event {
            Event::Begin { .. } => Frame::new("messageStart", json!({"role": "assistant"})),
            Event::Text(text) => delta(self.text_block(text)),
            Event::CallStart { id, name, .. } => {
                Frame::new("contentBlockStart", json!({"start": {"toolUse": {"toolUseId": id, "name": name}}}))
            }
            Event::CallInput(json) => delta(json!({"toolUse": {"input": json}})),
            Event::BlockEnd => Frame::new("contentBlockStop", json!({})),
            Event::Stop => Frame::new("messageStop", json!({})),
            Event::Trailer => Frame::new("metadata", no_usage()),
            Event::TextStart(_) | Event::OtherInBlock | Event::Error | Event::Unreadable | Event::Other => {
                return Vec::new();
            }
        }]
    }

    /// The SDKs skip an event that they do not know.
    fn keep_alive(&self) -> Option<Frame> {
        Some(Frame::new("turnstopKeepAlive", json!({})))
    }
}

fn no_usage() -> Value {
    json!({"usage": {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0}, "metrics": {"latencyMs": 0}})
}
