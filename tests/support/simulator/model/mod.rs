//! A scripted model that speaks Anthropic's Messages, Bedrock's Invoke and Converse, and OpenAI's Chat Completions and
//! Responses, streamed or not.
//!
//! It gives the answers that a test has queued. Without one it repeats the last message, which shows what reached it.

mod anthropic;
mod chat;
mod converse;
mod responses;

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

    fn has_call(&self) -> bool {
        self.blocks.iter().any(|said| matches!(said, Said::Call { .. }))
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

/// How one protocol words a script. Both functions also take the start of the answer's ids.
struct Dialect {
    whole: fn(&Script, &str) -> Value,
    events: fn(&Script, &str) -> Vec<Event>,
}

impl Dialect {
    fn of_path(path: &str) -> Self {
        match path.rsplit('/').next() {
            Some("converse" | "converse-stream") => Self { whole: converse::whole, events: converse::events },
            Some("completions") => Self { whole: chat::whole, events: chat::events },
            Some("responses") => Self { whole: responses::whole, events: responses::events },
            _ => Self { whole: anthropic::whole, events: anthropic::events },
        }
    }
}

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
        let paths = [
            "/model/{id}/{action}",
            "/v1/messages",
            "/v1/messages/count_tokens",
            "/v1/chat/completions",
            "/v1/responses",
        ];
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
    let dialect = Dialect::of_path(path);
    if !path.ends_with("stream") && body["stream"] != true {
        return Json((dialect.whole)(&script, &call_ids)).into_response();
    }
    let mut events = (dialect.events)(&script, &call_ids);
    events.truncate(events.len() - script.lost_frames);
    let is_aws = path.starts_with("/model/");
    let encode = move |(name, data): Event| match (is_aws, is_converse) {
        (false, _) if name.is_empty() => {
            format!("data: {}\n\n", data.as_str().map_or_else(|| data.to_string(), str::to_owned)).into_bytes()
        }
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
    let history = body.get("input").unwrap_or(&body["messages"]);
    let last = items(history).filter(|message| message["role"] == "user").last();
    let content = last.map_or(history, |message| &message["content"]);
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

fn aws_frame(name: &'static str, data: &Value) -> Vec<u8> {
    let headers = [(":message-type", "event"), (":event-type", name), (":content-type", "application/json")];
    let headers = headers.map(|(name, value)| Header::new(name, HeaderValue::String(value.into())));
    let mut frame = Vec::new();
    write_message_to(&Message::new_from_parts(headers.into(), data.to_string()), &mut frame).expect("a small frame");
    frame
}
