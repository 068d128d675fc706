//! Gateways: LiteLLM's generic guardrail protocol, and answers that arrive as a stream. No transport is known here.

mod consultation;
mod conversation;
mod litellm;
mod redact;
mod request;
mod response;
pub mod splitter;
mod stream;

pub use litellm::{Call, Reply};
pub use stream::{Release, StreamCheck};
