//! An answer that is not streamed. Its blocks get the same rulings as a stream's.

use axum::response::Response;
use http::StatusCode;
use serde_json::Value;

use super::{Exchange, upstream};
use crate::checkpoint::Reason;
use crate::conversation::{Answer, Checking, Content, Halt, Prose, StopReason, ToolUse};
use crate::pool;
use crate::protocol::Protocol;

pub async fn check(mut exchange: Exchange, mut answer: Answer, mut reply: reqwest::Response) -> Response {
    let bytes = upstream::read_body(&mut reply).await;
    let body = bytes.and_then(|bytes| pool::run_in_place(bytes.len(), || serde_json::from_slice::<Value>(&bytes).ok()));
    let outcome = match body {
        Some(mut body) => rewrite(exchange.protocol, &mut body, &mut answer).await.map(|()| body),
        None => Err(unreadable()),
    };
    if outcome.is_err() && answer.verdict.unchecked.is_empty() {
        exchange.record.leave_unchecked(Reason::Cancelled);
    }
    exchange.record.add(answer.verdict);
    match outcome {
        Ok(body) => upstream::with_head_of(&reply, body.to_string().into()),
        Err(message) => exchange.error(StatusCode::SERVICE_UNAVAILABLE, &message),
    }
}

/// Fails with a message for the client.
pub async fn rewrite(protocol: Protocol, body: &mut Value, answer: &mut Answer) -> Result<(), String> {
    let dialect = protocol.dialect();
    let blocks = dialect.blocks_of(body).ok_or_else(unreadable)?;
    for block in std::mem::take(blocks) {
        match rewrite_block(protocol, block, answer).await {
            Ok(rewritten) => blocks.extend(rewritten),
            Err(Halt::Undecided(message)) => return Err(message),
            Err(Halt::Refused(words)) => {
                intervene(protocol, body, &words);
                return Ok(());
            }
        }
    }
    if answer.has_given_up() {
        protocol.set_stop_reason(body, StopReason::EndOfTurn);
    }
    Ok(())
}

/// Makes these words all of an answer.
pub fn intervene(protocol: Protocol, body: &mut Value, words: &str) {
    if let Some(blocks) = protocol.dialect().blocks_of(body) {
        *blocks = vec![protocol.dialect().text_block(words)];
    }
    protocol.set_stop_reason(body, StopReason::Intervention);
}

/// The blocks that take its place.
async fn rewrite_block(protocol: Protocol, mut block: Value, answer: &mut Answer) -> Result<Vec<Value>, Halt> {
    let dialect = protocol.dialect();
    match dialect.content(&block) {
        Content::Text { pointer, .. } => {
            rewrite_text(block.pointer_mut(pointer), answer).await?;
            Ok(vec![block])
        }
        Content::Call { id, name, input } => {
            let input = block.pointer(input).cloned().unwrap_or_default();
            let ruling = answer.rule_on(ToolUse { id: id.into(), name: name.into(), input }).await?;
            let mut blocks = Vec::from_iter(ruling.line.map(|line| dialect.text_block(&line)));
            if let Some(call) = ruling.call {
                dialect.set_call(&mut block, &call.name, call.input);
                blocks.push(block);
            }
            Ok(blocks)
        }
        _ => {
            for pointer in dialect.cited_texts(&block) {
                rewrite_text(block.pointer_mut(&pointer), answer).await?;
            }
            Ok(vec![block])
        }
    }
}

async fn rewrite_text(field: Option<&mut Value>, answer: &mut Answer) -> Result<(), Halt> {
    if let Some(Value::String(text)) = field {
        let mut prose = Prose::new(answer, Checking::BeforeRelease);
        prose.push(text);
        *text = prose.finish(answer).await?;
    }
    Ok(())
}

fn unreadable() -> String {
    "turnstop could not read the model's answer".into()
}
