//! A scripted model that speaks Anthropic's Messages, and Bedrock's Invoke and Converse, streamed or not.
//!
//! It gives the answers that a test has queued. Without one it repeats the last message, which shows what reached it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::items;

#[derive(Clone, Debug)]
pub enum Said {
    Text(String),
    Call { name: &'static str, input: Value },
}

#[derive(Clone, Debug)]
pub struct Script {
    pub blocks: Vec<Said>,
    pub characters_per_delta: usize,
    pub pause: Duration,
    /// The stream ends this many frames early.
    pub lost_frames: usize,
    /// Anything but 200 is an error that quotes the call's credentials.
    pub status: u16,
}

impl Script {
    pub fn of(blocks: impl Into<Vec<Said>>) -> Self {
        Self { blocks: blocks.into(), characters_per_delta: 20, pause: Duration::ZERO, lost_frames: 0, status: 200 }
    }
}

#[derive(Clone, Debug)]
pub struct Received {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

#[derive(Clone, Default)]
pub struct Model {
    scripts: Arc<Mutex<VecDeque<Script>>>,
    scripts_by_prompt: Arc<Mutex<HashMap<String, Script>>>,
    received: Arc<Mutex<Vec<Received>>>,
    open_streams: Arc<AtomicUsize>,
}

struct OpenStream(Arc<AtomicUsize>);

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// An event's name, and its data.
type Event = (&'static str, Value);

impl Model {
    pub fn will_answer(&self, script: Script) {
        self.scripts.lock().push_back(script);
    }

    /// For calls at the same time, whose order is not known.
    pub fn will_answer_to(&self, prompt: &str, script: Script) {
        self.scripts_by_prompt.lock().insert(prompt.to_owned(), script);
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().clone()
    }

    pub fn open_streams(&self) -> usize {
        self.open_streams.load(Ordering::Relaxed)
    }

    pub(super) fn routes<S>(&self) -> Router<S> {
        let paths = ["/model/{id}/{action}", "/v1/messages", "/v1/messages/count_tokens"];
        paths.into_iter().fold(Router::new(), |routes, path| routes.route(path, post(answer))).with_state(self.clone())
    }
}

async fn answer(State(model): State<Model>, uri: Uri, headers: HeaderMap, Json(body): Json<Value>) -> Response {
    let path = uri.path();
    let prompt = last_prompt(&body);
    let script = model.scripts_by_prompt.lock().get(prompt).cloned().or_else(|| model.scripts.lock().pop_front());
    let script = script.unwrap_or_else(|| echo(prompt));
    let call_ids = format!("call_{}", model.received.lock().len());
    model.received.lock().push(Received { path: uri.to_string(), headers: headers.clone(), body: body.clone() });
    if script.status != 200 {
        let message = json!({"message": format!("Refused {:?}", headers.values().collect::<Vec<_>>())});
        let status = StatusCode::from_u16(script.status).expect("a status");
        return (status, [("x-amzn-errortype", "ThrottlingException"), ("retry-after", "7")], Json(message))
            .into_response();
    }
    if path.contains("count") {
        return Json(json!({"input_tokens": 1, "inputTokens": 1})).into_response();
    }

    let is_converse = path.contains("/converse");
    if !path.ends_with("stream") && body["stream"] != true {
        return Json(if is_converse { converse(&script, &call_ids) } else { message(&script, &call_ids) })
            .into_response();
    }
    let mut events = if is_converse { converse_events(&script, &call_ids) } else { message_events(&script, &call_ids) };
    events.truncate(events.len() - script.lost_frames);
    let is_aws = path.starts_with("/model/");
    let encode = move |(name, data): Event| match (is_aws, is_converse) {
        (false, _) => format!("event: {name}\r\ndata: {data}\r\n\r\n").into_bytes(),
        (true, false) => aws_frame("chunk", &json!({"bytes": BASE64_STANDARD.encode(data.to_string())})),
        (true, true) => aws_frame(name, &data),
    };

    model.open_streams.fetch_add(1, Ordering::Relaxed);
    let open = OpenStream(model.open_streams.clone());
    let frames = stream::iter(events).map(encode).then(move |frame| {
        let _open = &open;
        async move {
            if !script.pause.is_zero() {
                tokio::time::sleep(script.pause).await;
            }
            Ok::<_, axum::Error>(frame)
        }
    });
    let kind = if is_aws { "application/vnd.amazon.eventstream" } else { "text/event-stream" };
    ([("content-type", kind)], Body::from_stream(frames)).into_response()
}

fn last_prompt(body: &Value) -> &str {
    let last = items(&body["messages"]).filter(|message| message["role"] == "user").last();
    let content = last.map_or(&Value::Null, |message| &message["content"]);
    let text = content.as_str().or_else(|| items(content).filter_map(|block| block["text"].as_str()).last());
    text.unwrap_or_default()
}

fn echo(prompt: &str) -> Script {
    let said = Said::Text(format!("The simulated model got: {prompt}"));
    Script { pause: Duration::from_millis(20), ..Script::of([said]) }
}

fn deltas(text: &str, script: &Script) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(script.characters_per_delta).map(String::from_iter).collect()
}

fn stop_reason(script: &Script) -> &'static str {
    if script.blocks.iter().any(|said| matches!(said, Said::Call { .. })) { "tool_use" } else { "end_turn" }
}

fn message(script: &Script, call_ids: &str) -> Value {
    let block = |(index, said): (usize, &Said)| match said {
        Said::Text(text) => json!({"type": "text", "text": text}),
        Said::Call { name, input } => {
            json!({"type": "tool_use", "id": format!("{call_ids}_{index}"), "name": name, "input": input})
        }
    };
    json!({
        "id": format!("msg_{call_ids}"),
        "type": "message",
        "role": "assistant",
        "model": "simulated",
        "content": script.blocks.iter().enumerate().map(block).collect::<Vec<_>>(),
        "stop_reason": stop_reason(script),
        "usage": {"input_tokens": 1, "output_tokens": 1},
    })
}

fn message_events(script: &Script, call_ids: &str) -> Vec<Event> {
    let mut start = message(script, call_ids);
    let blocks = std::mem::replace(&mut start["content"], json!([]));
    let stop_reason = start["stop_reason"].take();
    let mut events = vec![("message_start", json!({ "message": start }))];
    for (index, block) in items(&blocks).enumerate() {
        let mut empty = block.clone();
        let (kind, field, text) = match block["text"].as_str() {
            Some(text) => ("text_delta", "text", text.to_owned()),
            None => ("input_json_delta", "partial_json", block["input"].to_string()),
        };
        if field == "text" {
            empty["text"] = json!("")
        } else {
            empty["input"] = json!({})
        }
        events.push(("content_block_start", json!({"index": index, "content_block": empty})));
        for delta in deltas(&text, script) {
            events.push(("content_block_delta", json!({"index": index, "delta": {"type": kind, field: delta}})));
        }
        events.push(("content_block_stop", json!({ "index": index })));
    }
    events.push(("message_delta", json!({"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 1}})));
    events.push(("message_stop", json!({})));
    for (name, data) in &mut events {
        data["type"] = json!(name);
    }
    events
}

fn converse(script: &Script, call_ids: &str) -> Value {
    let block = |block: &Value| match block["text"].as_str() {
        Some(text) => json!({ "text": text }),
        None => json!({"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}),
    };
    let content: Vec<Value> = items(&message(script, call_ids)["content"]).map(block).collect();
    json!({
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": stop_reason(script),
        "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
        "metrics": {"latencyMs": 1},
    })
}

fn converse_events(script: &Script, call_ids: &str) -> Vec<Event> {
    let whole = converse(script, call_ids);
    let mut events = vec![("messageStart", json!({"role": "assistant"}))];
    for (index, block) in items(&whole["output"]["message"]["content"]).enumerate() {
        let delta = |delta: Value| ("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta}));
        if let Some(text) = block["text"].as_str() {
            events.extend(deltas(text, script).into_iter().map(|text| delta(json!({ "text": text }))));
        } else {
            let call = &block["toolUse"];
            let start = json!({"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}});
            events.push(("contentBlockStart", json!({"contentBlockIndex": index, "start": start})));
            let parts = deltas(&call["input"].to_string(), script);
            events.extend(parts.into_iter().map(|input| delta(json!({"toolUse": {"input": input}}))));
        }
        events.push(("contentBlockStop", json!({ "contentBlockIndex": index })));
    }
    events.push(("messageStop", json!({"stopReason": whole["stopReason"]})));
    events.push(("metadata", json!({"usage": whole["usage"], "metrics": whole["metrics"]})));
    events
}

fn aws_frame(name: &'static str, data: &Value) -> Vec<u8> {
    let headers = [(":message-type", "event"), (":event-type", name), (":content-type", "application/json")];
    let headers = headers.map(|(name, value)| Header::new(name, HeaderValue::String(value.into())));
    let mut frame = Vec::new();
    write_message_to(&Message::new_from_parts(headers.into(), data.to_string()), &mut frame).expect("a small frame");
    frame
}
