//! What LiteLLM posts and what it takes back. Any field may be null or missing, and unknown ones are ignored.

mod messages;
mod redact;
mod request;
mod response;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::checkpoint::{Action, Block, Finding, Verdict};
use crate::config::GatewaySettings;
use crate::engine::Engine;
use crate::extract::tool_call::{self, Oversized, ToolCall};
use crate::guardrail::Terms;
use crate::{pool, report};

#[derive(Deserialize)]
pub struct Call {
    input_type: Direction,
    pub(super) texts: Option<Vec<Option<String>>>,
    tool_calls: Option<Vec<Value>>,
    pub(super) structured_messages: Option<Vec<Value>>,
    pub(super) tools: Option<Vec<Value>>,
    images: Option<Vec<IgnoredAny>>,
    #[serde(default)]
    request_data: Value,
    pub litellm_call_id: Option<String>,
    /// About how much text it holds. Whoever read it knows.
    #[serde(skip)]
    pub bytes: usize,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Request,
    Response,
}

/// LiteLLM lets through whatever it does not recognise, so these names must be exact.
#[derive(Serialize)]
#[serde(tag = "action")]
pub enum Reply {
    #[serde(rename = "NONE")]
    Pass,
    #[serde(rename = "BLOCKED")]
    Refuse { blocked_reason: String },
    #[serde(rename = "GUARDRAIL_INTERVENED")]
    Rewrite {
        texts: Vec<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        tools: Option<Vec<Value>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        structured_messages: Option<Vec<Value>>,
    },
}

impl Reply {
    pub(super) fn refusal<'a>(what: &str, findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        Self::Refuse { blocked_reason: format!("turnstop {what}{}", report::agent::list(findings, Action::Block)) }
    }
}

impl Call {
    /// In the verdict, what was masked or replaced only warns. If it is undecided, the reply must not be sent.
    pub async fn answer(
        self,
        engine: &Engine,
        terms: &Terms,
        settings: &GatewaySettings,
    ) -> Result<(Reply, Verdict), Oversized> {
        let tool_blocks = pool::run_in_place(self.bytes, || self.tool_blocks())?;
        Ok(match self.input_type {
            Direction::Request => request::check(self, tool_blocks, engine, terms).await,
            Direction::Response => response::check(self, tool_blocks, engine, terms, settings).await,
        })
    }

    /// The team of the key that LiteLLM was called with.
    pub fn team(&self) -> Option<&str> {
        self.first_of(["user_api_key_team_alias", "user_api_key_team_id"])
    }

    /// The person whose key that is. LiteLLM's "end user" is whatever the client says, so it does not count.
    pub fn user(&self) -> Option<&str> {
        self.first_of(["user_api_key_user_email", "user_api_key_user_id", "user_api_key_alias"])
    }

    fn first_of<const N: usize>(&self, fields: [&str; N]) -> Option<&str> {
        fields.into_iter().find_map(|field| self.request_data[field].as_str().filter(|name| !name.is_empty()))
    }

    pub fn image_count(&self) -> usize {
        self.images.as_ref().map_or(0, Vec::len)
    }

    pub(super) fn take_texts(&mut self) -> Vec<String> {
        self.texts.take().into_iter().flatten().map(Option::unwrap_or_default).collect()
    }

    fn tool_blocks(&self) -> Result<Vec<Block>, Oversized> {
        // On the responses route a request's past calls stand only in its messages.
        let in_messages = self.structured_messages.iter().flatten().filter_map(|it| it["tool_calls"].as_array());
        match (&self.tool_calls, self.input_type) {
            (Some(calls), _) if !calls.is_empty() => tool_call::blocks(calls.iter().map(read_tool_call)),
            (_, Direction::Request) => tool_call::blocks(in_messages.flatten().map(read_tool_call)),
            (_, Direction::Response) => Ok(Vec::new()),
        }
    }
}

/// A call of a shape that is not known is checked whole.
fn read_tool_call(call: &Value) -> ToolCall<'_> {
    let arguments = [&call["function"]["arguments"], &call["custom"]["input"]].into_iter().find(|it| !it.is_null());
    ToolCall {
        name: call["function"]["name"].as_str().or(call["custom"]["name"].as_str()),
        arguments: arguments.unwrap_or(call),
    }
}
