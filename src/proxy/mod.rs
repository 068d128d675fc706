//! The proxy: it stands between a client and a model's provider, passes through, and never translates.
//!
//! An [`Exchange`] is one call. It has its request screened, sends it to an [`Upstream`], and hands the answer to
//! `whole`, or if it streams to a `relay`, which writes to the client through an `Output`. What to do with each part is
//! decided in [`conversation`](crate::conversation).

mod output;
mod relay;
mod shadow;
mod signing;
mod streamed_call;
mod upstream;
mod whole;

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use self::output::Output;
pub use self::upstream::{Upstream, UpstreamRequest, Upstreams};
use crate::checkpoint::{Check, Reason, Unchecked, Verdict};
use crate::conversation::{self, Answer, Checking, Client, Halt, Keys, Screened};
use crate::engine::Engine;
use crate::guardrail::Terms;
use crate::protocol::Protocol;

/// How long a cold request may wait for quota. boto3 gives up after a minute, and a retry finds the work done.
const REQUEST_TIME: Duration = Duration::from_secs(55);
const CLAUDE_CODE_HEADER: &str = "x-claude-code-session-id";

pub struct Exchange {
    pub protocol: Protocol,
    pub upstream: Upstream,
    pub engine: Engine,
    pub terms: Terms,
    pub keys: Keys,
    pub checking: Checking,
    /// The most bytes of text in an answer.
    pub answer_limit: usize,
    pub record: Record,
}

/// What a call is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Answer,
    Stream,
    CountTokens,
}

/// A client's call, with its body read.
pub struct ClientCall {
    pub operation: Operation,
    /// With its query, as the provider has it.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
    /// About how many bytes the body has.
    pub size: usize,
}

/// Hands the verdict on a whole exchange to the server's records, once, however the exchange ends.
pub struct Record {
    verdict: Verdict,
    binary_count: usize,
    write: Option<Box<dyn FnOnce(Verdict, usize) + Send + Sync>>,
}

impl Record {
    /// `write` gets the verdict, and how many images and files went unchecked.
    pub fn new(write: impl FnOnce(Verdict, usize) + Send + Sync + 'static) -> Self {
        Self { verdict: Verdict::default(), binary_count: 0, write: Some(Box::new(write)) }
    }

    fn add(&mut self, verdict: Verdict) {
        self.verdict.absorb(verdict, |_| 0);
    }

    /// For text that no check could read.
    fn leave_unchecked(&mut self, reason: Reason) {
        self.verdict.leave_unchecked(Unchecked::new(Check::Secrets, reason, [0]));
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        if let Some(write) = self.write.take() {
            write(std::mem::take(&mut self.verdict), self.binary_count);
        }
    }
}

impl Exchange {
    pub async fn run(mut self, mut call: ClientCall) -> Response {
        if self.engine.inspector().policy().shadow {
            return shadow::run(self, call).await;
        }
        let Some(Screened { halt, background, .. }) = self.screen(&mut call).await else {
            let message =
                "turnstop reads a list of `messages`, and on Invoke only for Anthropic's models; use Converse";
            return self.error(StatusCode::BAD_REQUEST, message);
        };
        match (halt, call.operation) {
            (None, _) => {}
            (Some(Halt::Undecided(message)), _) => return self.error(StatusCode::SERVICE_UNAVAILABLE, &message),
            (Some(Halt::Refused(words)), Operation::CountTokens) => return self.error(StatusCode::BAD_REQUEST, &words),
            (Some(Halt::Refused(words)), _) => return self.answer_in_words(&call, &words),
        }

        let operation = call.operation;
        let reply = match self.send(call).await {
            Ok(reply) => reply,
            Err(response) => return response,
        };
        let answer = Answer::new(self.engine.clone(), self.terms.clone(), self.keys, background);
        match operation {
            Operation::Stream => relay::start(self, answer, reply),
            Operation::Answer => whole::check(self, answer, reply).await,
            Operation::CountTokens => self.upstream.pass_on(reply).await,
        }
    }

    /// Rewrites the call's body. `None` if that is not a conversation.
    async fn screen(&mut self, call: &mut ClientCall) -> Option<Screened> {
        // The gap stands if the client hangs up meanwhile, or the body cannot be read.
        self.record.leave_unchecked(Reason::Cancelled);
        let mut screened = self.screen_call(call).await?;
        self.record.verdict.take_gap(&Reason::Cancelled);
        self.record.add(std::mem::take(&mut screened.verdict));
        self.record.binary_count = screened.binary_count;
        Some(screened)
    }

    async fn screen_call(&self, call: &mut ClientCall) -> Option<Screened> {
        let client = if call.headers.contains_key(CLAUDE_CODE_HEADER) { Client::ClaudeCode } else { Client::Other };
        let terms = self.terms.renewed(REQUEST_TIME);
        let size = call.size;
        let screen = async |body: &mut Value, protocol: Protocol| {
            if !protocol.can_read(body) {
                return None;
            }
            Some(conversation::screen(body, size, protocol.dialect(), client, &self.keys, &self.engine, &terms).await)
        };

        // Bedrock's CountTokens holds another call's body, that of Invoke in base64.
        let is_wrapped = call.operation == Operation::CountTokens && self.protocol != Protocol::Anthropic;
        if !is_wrapped {
            return screen(&mut call.body, self.protocol).await;
        }
        if call.body["input"].as_object()?.len() != 1 {
            return None;
        }
        if let Some(body) = call.body.pointer_mut("/input/converse") {
            return screen(body, Protocol::Converse).await;
        }
        let encoded = call.body.pointer_mut("/input/invokeModel/body")?;
        let mut body: Value = serde_json::from_slice(&BASE64_STANDARD.decode(encoded.as_str()?).ok()?).ok()?;
        let screened = screen(&mut body, Protocol::Invoke).await;
        *encoded = BASE64_STANDARD.encode(body.to_string()).into();
        screened
    }

    /// The provider's reply if it is a success, and else what the client gets.
    async fn send(&self, call: ClientCall) -> Result<reqwest::Response, Response> {
        let body = crate::pool::run_in_place(call.size, || call.body.to_string());
        match self.upstream.send(UpstreamRequest { path: call.path, headers: call.headers, body }).await {
            Ok(reply) if reply.status().is_success() => Ok(reply),
            Ok(reply) => Err(self.upstream.pass_on(reply).await),
            Err(fault) => Err(self.error(StatusCode::SERVICE_UNAVAILABLE, &fault.to_string())),
        }
    }

    fn answer_in_words(&self, call: &ClientCall, words: &str) -> Response {
        let model = call.body["model"].as_str().unwrap_or("turnstop");
        if call.operation == Operation::Answer {
            let mut answer = self.protocol.dialect().empty_answer(model);
            whole::intervene(self.protocol, &mut answer, words);
            return Json(answer).into_response();
        }
        let mut output = Output::new(self.protocol);
        output.begin(model);
        output.intervene(words);
        ([(http::header::CONTENT_TYPE, self.protocol.framing().content_type())], Body::from(output.take()))
            .into_response()
    }

    fn error(&self, status: StatusCode, message: &str) -> Response {
        self.protocol.vendor().error(status, message)
    }
}
