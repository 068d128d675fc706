//! Thin adapters between vendors' protocols and [`conversation`](crate::conversation). They decide nothing.
//!
//! A [`Protocol`] is a dialect, which is the shape of the JSON, with a [`Framing`], which is how a stream carries it.
//! Bedrock's Invoke speaks Anthropic's dialect in AWS's frames. `apply_guardrail` and `litellm` are no model's
//! protocols: they ask for a verdict.

mod anthropic;
pub mod apply_guardrail;
mod converse;
mod errors;
mod framing;
pub mod litellm;

use http::HeaderMap;
use serde_json::Value;

pub use self::errors::Vendor;
pub use self::framing::{Decoder, Framing, Malformed};
use crate::conversation::{Checking, Dialect, StopReason};

const GUARDRAIL_HEADERS: &str = "x-amzn-bedrock-guardrail";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Anthropic,
    Invoke,
    Converse,
}

/// What a request asks of a guardrail that is attached to the model.
pub struct InlineGuardrail {
    pub id: Option<String>,
    pub checking: Checking,
}

impl Protocol {
    pub fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Anthropic | Self::Invoke => &anthropic::Anthropic,
            Self::Converse => &converse::Converse,
        }
    }

    pub fn framing(self) -> Framing {
        match self {
            Self::Anthropic => Framing::ServerSentEvents,
            Self::Invoke => Framing::AwsChunks,
            Self::Converse => Framing::AwsEvents,
        }
    }

    pub fn vendor(self) -> Vendor {
        if self == Self::Anthropic { Vendor::Anthropic } else { Vendor::Aws }
    }

    /// Invoke takes each model's own body, and only that of Anthropic's models is known here.
    pub fn can_read(self, body: &Value) -> bool {
        let has_messages = body["messages"].as_array().is_some_and(|messages| messages.iter().all(Value::is_object));
        has_messages && (self != Self::Invoke || body.get("anthropic_version").is_some())
    }

    /// Takes an inline guardrail off a request.
    pub fn take_guardrail(self, headers: &mut HeaderMap, body: &mut Value) -> InlineGuardrail {
        let field = if self == Self::Converse { "guardrailConfig" } else { "amazon-bedrock-guardrailConfig" };
        let config = body.as_object_mut().and_then(|body| body.shift_remove(field)).unwrap_or_default();
        let in_header = headers.remove(format!("{GUARDRAIL_HEADERS}identifier"));
        headers.remove(format!("{GUARDRAIL_HEADERS}version"));

        let in_header = in_header.map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
        let is_async =
            config["streamProcessingMode"].as_str().is_some_and(|mode| mode.to_lowercase().starts_with("async"));
        InlineGuardrail {
            id: config["guardrailIdentifier"].as_str().map(str::to_owned).or(in_header),
            checking: if is_async { Checking::GuardrailAtEnd } else { Checking::BeforeRelease },
        }
    }

    /// For a whole answer, or the frame that says why it stopped.
    pub fn set_stop_reason(self, answer: &mut Value, reason: StopReason) {
        self.dialect().set_stop_reason(answer, reason);
        if self == Self::Invoke && reason == StopReason::Intervention {
            answer["amazon-bedrock-guardrailAction"] = "INTERVENED".into();
        }
    }
}
