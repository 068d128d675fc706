//! Carries a streamed answer to the client. Text goes through a [`Prose`], a tool call is held until it is whole, and
//! all else passes as it comes.
//!
//! It is a task that reads the provider only as fast as the client reads it, and ends when the client hangs up. A
//! stream that breaks or ends early releases nothing that it holds, and ends as an error.

use std::pin::pin;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::Response;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::output::Output;
use super::{Exchange, upstream};
use crate::checkpoint::{Check, Reason, Unchecked};
use crate::conversation::{Answer, Event, Frame, Halt, Prose, StopReason, ToolUse};
use crate::protocol::{Decoder, Malformed};
use crate::text;

/// Claude Code warns of the network after 20 silent seconds.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// A client that reads nothing for this long has gone.
const LONGEST_WRITE: Duration = Duration::from_secs(120);

struct Relay {
    exchange: Exchange,
    answer: Answer,
    client: Client,
    block: Block,
    /// The provider's number for that block.
    block_index: Value,
    text_bytes: usize,
    has_stopped: bool,
}

struct Client {
    output: Output,
    sender: mpsc::Sender<Bytes>,
    last_write: Instant,
}

/// The block that the provider is sending.
enum Block {
    None,
    Text(Box<Prose>),
    Call { id: String, name: String, json: String },
    Other,
}

/// Why a stream ends before the provider has finished it.
enum End {
    Halt(Halt),
    Broken(String),
    /// The provider's own error, which has been passed on.
    ProviderFailed,
    ClientGone,
}

impl From<Halt> for End {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<Malformed> for End {
    fn from(fault: Malformed) -> Self {
        Self::Broken(fault.to_string())
    }
}

pub fn start(exchange: Exchange, answer: Answer, reply: reqwest::Response) -> Response {
    let (sender, mut receiver) = mpsc::channel(1);
    let body = futures_util::stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|bytes| bytes.map(Ok::<_, axum::Error>))
    });
    let response = upstream::with_head_of(&reply, Body::from_stream(body));

    let client = Client { output: Output::new(exchange.protocol), sender, last_write: Instant::now() };
    let relay = Relay {
        exchange,
        answer,
        client,
        block: Block::None,
        block_index: Value::Null,
        text_bytes: 0,
        has_stopped: false,
    };
    tokio::spawn(relay.run(reply));
    response
}

impl Relay {
    async fn run(mut self, reply: reqwest::Response) {
        let sender = self.client.sender.clone();
        let outcome = tokio::select! {
            outcome = self.carry(reply) => outcome,
            () = sender.closed() => Err(End::ClientGone),
        };

        let is_cut_short = !matches!(outcome, Ok(()) | Err(End::Halt(_)));
        match outcome {
            Err(End::Halt(Halt::Refused(words))) => self.client.output.intervene(&words),
            Err(End::Halt(Halt::Undecided(message)) | End::Broken(message)) => self.client.output.fail(&message),
            Ok(()) | Err(End::ProviderFailed | End::ClientGone) => {}
        }
        if is_cut_short {
            self.answer.verdict.leave_unchecked(Unchecked::new(Check::Secrets, Reason::Cancelled, [0]));
        }
        self.exchange.record.add(self.answer.verdict);
        let _ = self.client.flush().await;
    }

    async fn carry(&mut self, mut reply: reqwest::Response) -> Result<(), End> {
        let mut decoder = Decoder::new(self.exchange.protocol.framing());
        loop {
            while let Some(frame) = decoder.next_frame()? {
                self.take(frame).await?;
            }
            self.client.flush().await?;

            let due = if let Block::Text(prose) = &self.block { prose.due() } else { None };
            let is_holding = matches!(self.block, Block::Text(_) | Block::Call { .. });
            tokio::select! {
                // Text that came during the last check is due as well, so it is read first.
                biased;
                chunk = reply.chunk() => match chunk {
                    Ok(Some(bytes)) => decoder.push(&bytes),
                    Ok(None) if self.has_stopped => return Ok(()),
                    Ok(None) | Err(_) => return Err(End::Broken("the model's stream ended early".into())),
                },
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => self.release_text().await?,
                () = sleep_until(self.client.last_write + KEEP_ALIVE), if is_holding => self.client.keep_alive(),
            }
        }
    }

    async fn take(&mut self, mut frame: Frame) -> Result<(), End> {
        let protocol = self.exchange.protocol;
        let event = if protocol.framing().is_error(&frame) { Event::Error } else { protocol.dialect().event(&frame) };
        let index = &frame.data[protocol.dialect().index_field()];
        let is_in_block =
            !matches!(event, Event::Begin { .. } | Event::Stop | Event::Trailer | Event::Error | Event::Other);
        if is_in_block && matches!(self.block, Block::None) {
            self.block_index = index.clone();
        } else if is_in_block && self.block_index != *index {
            return Err(Malformed.into());
        }

        match (event, &mut self.block) {
            (Event::TextStart(text) | Event::Text(text), Block::None) => {
                let mut prose = Prose::new(&self.answer, self.exchange.checking);
                prose.push(text);
                self.block = Block::Text(prose.into());
                self.count(text.len())?;
            }
            (Event::Text(text), Block::Text(prose)) => {
                prose.push(text);
                self.count(text.len())?;
            }
            (Event::CallStart { id, name }, Block::None) => {
                self.block = Block::Call { id: id.into(), name: name.into(), json: String::new() };
            }
            (Event::CallInput(part), Block::Call { json, .. }) => {
                json.push_str(part);
                self.count(part.len())?;
            }
            // A citation belongs to the text around it.
            (Event::OtherInBlock, Block::Text(_)) => {
                self.client.output.open_text();
                self.client.output.pass_in_block(frame);
            }
            // The provider runs such a call itself.
            (Event::OtherInBlock, Block::None | Block::Other) | (Event::CallInput(_), Block::Other) => {
                self.block = Block::Other;
                self.client.output.pass_in_block(frame);
            }
            (Event::BlockEnd, _) => self.end_block().await?,
            (Event::Stop, _) => {
                self.end_block().await?;
                if self.answer.has_given_up() {
                    protocol.set_stop_reason(&mut frame.data, StopReason::EndOfTurn);
                }
                self.has_stopped = true;
                self.client.output.pass(&frame);
            }
            (Event::Error, _) => {
                self.client.output.pass(&frame);
                return Err(End::ProviderFailed);
            }
            (Event::Begin { .. } | Event::Trailer | Event::Other, _) => self.client.output.pass(&frame),
            _ => return Err(Malformed.into()),
        }
        Ok(())
    }

    fn count(&mut self, bytes: usize) -> Result<(), Halt> {
        self.text_bytes += bytes;
        let limit = self.exchange.answer_limit;
        if self.text_bytes > limit {
            return Err(Halt::Refused(format!(
                "turnstop cut this answer off at `limits.stream_bytes`, {limit} bytes."
            )));
        }
        Ok(())
    }

    async fn release_text(&mut self) -> Result<(), End> {
        if let Block::Text(prose) = &mut self.block {
            let text = self.client.keep_waiting(prose.release(&mut self.answer)).await??;
            self.client.output.text(&text);
        }
        Ok(())
    }

    async fn end_block(&mut self) -> Result<(), End> {
        match std::mem::replace(&mut self.block, Block::None) {
            Block::Text(mut prose) => {
                let text = self.client.keep_waiting(prose.finish(&mut self.answer)).await??;
                self.client.output.text(&text);
            }
            Block::Call { id, name, json } => {
                let Some(input) = input_of(&json) else {
                    // The model ran out of tokens in it. No tool could take it, and the stop reason tells the client.
                    self.client.output.close();
                    return Ok(());
                };
                let ruling = self.client.keep_waiting(self.answer.rule_on(ToolUse { id, name, input })).await??;
                self.client.output.text(ruling.line.as_deref().unwrap_or_default());
                if let Some(call) = &ruling.call {
                    self.client.output.call(call);
                }
            }
            Block::None | Block::Other => {}
        }
        self.client.output.close();
        Ok(())
    }
}

impl Client {
    async fn flush(&mut self) -> Result<(), End> {
        let bytes = self.output.take();
        if !bytes.is_empty() {
            self.sender.send_timeout(bytes.into(), LONGEST_WRITE).await.map_err(|_| End::ClientGone)?;
            self.last_write = Instant::now();
        }
        Ok(())
    }

    fn keep_alive(&mut self) {
        self.output.keep_alive();
        self.last_write = Instant::now();
    }

    /// Sends what is ready, and then keeps the client waiting until a check has finished.
    async fn keep_waiting<T>(&mut self, check: impl Future<Output = T>) -> Result<T, End> {
        let mut check = pin!(check);
        loop {
            self.flush().await?;
            tokio::select! {
                result = &mut check => return Ok(result),
                () = sleep_until(self.last_write + KEEP_ALIVE) => self.keep_alive(),
            }
        }
    }
}

/// A call without arguments streams no JSON at all.
fn input_of(json: &str) -> Option<Value> {
    if json.trim().is_empty() { Some(json!({})) } else { serde_json::from_str(&text::mend_json(json)).ok() }
}
