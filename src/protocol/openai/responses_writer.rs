//! Writes a streamed response. The events that repeat a text, an item or the whole output are made from what the client
//! has been sent. The proxy adds and drops items, so it numbers them anew, and the events too.

use foldhash::HashMap;
use serde_json::{Value, json};

use super::responses::{Responses, is_message};
use crate::conversation::{Dialect, StopReason};
use crate::protocol::Vendor;
use crate::protocol::framing::{Encoder, Frame, Framing};
use crate::protocol::stream::{TextKind, Writer};

pub const ITEM_ADDED: &str = "response.output_item.added";
pub const ITEM_DONE: &str = "response.output_item.done";

pub struct ItemWriter {
    encoder: Encoder,
    event_count: usize,
    /// As the stream began, for the events that turnstop adds.
    response: Value,
    items: Vec<Value>,
    /// For the items that pass unchecked, their places among those by the provider's numbers.
    places: HashMap<u64, usize>,
    message: Option<OpenMessage>,
}

struct OpenMessage {
    place: usize,
    /// Those that are finished.
    parts: Vec<Value>,
    part: Option<OpenPart>,
}

struct OpenPart {
    kind: TextKind,
    text: String,
}

impl OpenPart {
    /// The part's type, which is also in the types of its events.
    fn name(&self) -> &'static str {
        if self.kind == TextKind::Refusal { "refusal" } else { "output_text" }
    }

    fn field(&self) -> &'static str {
        if self.kind == TextKind::Refusal { "refusal" } else { "text" }
    }

    fn to_json(&self) -> Value {
        let mut part = json!({"type": self.name(), self.field(): self.text});
        if self.kind == TextKind::Answer {
            part["annotations"] = json!([]);
        }
        part
    }
}

impl ItemWriter {
    pub fn new() -> Self {
        Self {
            encoder: Encoder::new(Framing::ServerSentEvents),
            event_count: 0,
            response: Responses.empty_answer(&json!({"model": "turnstop"})),
            items: Vec::new(),
            places: HashMap::default(),
            message: None,
        }
    }

    fn write(&mut self, kind: &str, mut data: Value) {
        data["type"] = kind.into();
        data["sequence_number"] = self.event_count.into();
        self.event_count += 1;
        self.encoder.push(&Frame::new(kind, data));
    }

    fn write_in_item(&mut self, kind: &str, place: usize, mut data: Value) {
        data["item_id"] = self.items[place]["id"].clone();
        data["output_index"] = place.into();
        self.write(kind, data);
    }

    /// For the open message's open part, or else its next.
    fn write_in_part(&mut self, kind: &str, mut data: Value) {
        if let Some(message) = &self.message {
            data["content_index"] = message.parts.len().into();
            self.write_in_item(kind, message.place, data);
        }
    }

    fn write_status(&mut self, kind: &str, status: &str) {
        let mut response = self.response.clone();
        response["status"] = status.into();
        if status != "in_progress" {
            response["output"] = self.items.clone().into();
        }
        self.write(kind, json!({ "response": response }));
    }

    fn add_item(&mut self, item: Value) -> usize {
        let place = self.items.len();
        self.write(ITEM_ADDED, json!({"output_index": place, "item": item}));
        self.items.push(item);
        place
    }

    fn finish_item(&mut self, place: usize, item: Value) {
        self.write(ITEM_DONE, json!({"output_index": place, "item": item}));
        self.items[place] = item;
    }

    fn open_message(&mut self, mut item: Value) {
        self.close_message(Value::Null);
        item["status"] = "in_progress".into();
        item["content"] = json!([]);
        self.message = Some(OpenMessage { place: self.add_item(item), parts: Vec::new(), part: None });
    }

    fn open_part(&mut self, kind: TextKind) -> Option<&mut OpenPart> {
        if self.message.is_none() {
            self.open_message(Responses.text_block(""));
        }
        if self.message.as_ref()?.part.as_ref().is_none_or(|part| part.kind != kind) {
            self.end();
            let part = OpenPart { kind, text: String::new() };
            self.write_in_part("response.content_part.added", json!({"part": part.to_json()}));
            self.message.as_mut()?.part = Some(part);
        }
        self.message.as_mut()?.part.as_mut()
    }

    /// `ending` is the provider's finished message without its texts, or a null.
    fn close_message(&mut self, ending: Value) {
        self.end();
        let Some(OpenMessage { place, mut parts, .. }) = self.message.take() else { return };
        for (index, part) in parts.iter_mut().enumerate() {
            if let Some(annotations) = ending["content"][index]["annotations"].as_array() {
                part["annotations"] = annotations.clone().into();
            }
        }

        let mut item = self.items[place].clone();
        item["status"] = "completed".into();
        for (name, value) in ending.as_object().into_iter().flatten().filter(|(name, _)| *name != "id") {
            item[name] = value.clone();
        }
        item["content"] = parts.into();
        self.finish_item(place, item);
    }

    fn pass_item(&mut self, is_done: bool, index: Option<u64>, item: Value) {
        match (is_message(&item), is_done) {
            (true, false) => self.open_message(item),
            (true, true) => self.close_message(item),
            (false, false) => {
                let place = self.add_item(item);
                self.places.extend(index.map(|index| (index, place)));
            }
            (false, true) => {
                let known = index.and_then(|index| self.places.remove(&index));
                let place = known.unwrap_or_else(|| self.add_item(item.clone()));
                self.finish_item(place, item);
            }
        }
    }
}

impl Writer for ItemWriter {
    fn begin(&mut self, request: &Value) {
        self.response = Responses.empty_answer(request);
        self.write_status("response.created", "in_progress");
    }

    fn pass(&mut self, frame: Frame) {
        let Some(kind) = frame.data["type"].as_str().map(str::to_owned) else { return self.encoder.push(&frame) };
        let mut data = frame.data;
        let index = data["output_index"].as_u64();
        match kind.as_str() {
            ITEM_ADDED | ITEM_DONE => return self.pass_item(kind == ITEM_DONE, index, data["item"].take()),
            // The request's own instructions and tools are repeated in it, and would be in each keep-alive.
            "response.created" if data["response"].is_object() => {
                self.response = data["response"].clone();
                self.response["instructions"].take();
                self.response["tools"] = json!([]);
            }
            "response.completed" | "response.incomplete" if data["response"].is_object() => {
                self.close_message(Value::Null);
                data["response"]["output"] = self.items.clone().into();
            }
            _ => {}
        }
        if let Some(&place) = index.and_then(|index| self.places.get(&index)) {
            data["output_index"] = place.into();
        }
        self.write(&kind, data);
    }

    fn pass_in_text(&mut self, frame: Frame) {
        let kind = frame.data["type"].as_str().unwrap_or_default().to_owned();
        self.open_part(TextKind::Answer);
        self.write_in_part(&kind, frame.data);
    }

    fn text(&mut self, text: &str, kind: TextKind) {
        let Some(part) = self.open_part(kind) else { return };
        part.text.push_str(text);
        let event = format!("response.{}.delta", part.name());
        self.write_in_part(&event, json!({"delta": text, "logprobs": []}));
    }

    fn words(&mut self, words: &str) {
        // Clients join the texts of all messages with nothing between them.
        let is_in_text = self.message.as_ref().is_some_and(|message| message.part.is_some());
        if is_in_text {
            self.text("\n\n", TextKind::Answer);
        } else if self.message.as_ref().is_some_and(|message| !message.parts.is_empty()) {
            self.close_message(Value::Null);
        }
        self.text(words, TextKind::Answer);
        self.close_message(Value::Null);
    }

    fn end(&mut self) {
        let Some(part) = self.message.as_mut().and_then(|message| message.part.take()) else { return };
        self.write_in_part(&format!("response.{}.done", part.name()), json!({part.field(): part.text, "logprobs": []}));
        self.write_in_part("response.content_part.done", json!({"part": part.to_json()}));
        if let Some(message) = &mut self.message {
            message.parts.push(part.to_json());
        }
    }

    fn call(&mut self, block: Value) {
        self.close_message(Value::Null);
        let kind = block["type"].as_str().unwrap_or_default();
        let streamed_field = match kind {
            "function_call" => Some("arguments"),
            "custom_tool_call" => Some("input"),
            _ => None,
        };
        let mut start = block.clone();
        start["status"] = "in_progress".into();
        if let Some(field) = streamed_field {
            start[field] = "".into();
        }

        let place = self.add_item(start);
        if let Some(field) = streamed_field {
            let done = json!({"name": block["name"], field: block[field]});
            self.write_in_item(&format!("response.{kind}_{field}.delta"), place, json!({"delta": block[field]}));
            self.write_in_item(&format!("response.{kind}_{field}.done"), place, done);
        }
        self.finish_item(place, block);
    }

    /// Codex does not count a comment as a sign of life.
    fn keep_alive(&mut self) {
        self.write_status("response.in_progress", "in_progress");
    }

    fn intervene(&mut self) {
        Responses.set_stop_reason(&mut self.response, StopReason::Intervention);
        self.response["usage"] = Responses.empty_answer(&Value::Null)["usage"].take();
        self.write_status("response.completed", "completed");
    }

    /// OpenAI's SDKs raise on the first of these events, and Codex reads the second.
    fn fail(&mut self, message: &str) {
        let mut error = Vendor::OpenAi.unavailable(message);
        self.response["error"] = json!({"code": "server_error", "message": message});
        error["code"] = "server_error".into();
        error["message"] = message.into();
        self.write("error", error);
        self.write_status("response.failed", "failed");
    }

    fn take(&mut self) -> Vec<u8> {
        self.encoder.take()
    }
}
