//! Carries a streamed answer to the client. Text goes through a [`Prose`], a tool call is held until it is whole, and
//! all else passes as it comes.
//!
//! It is a task that reads the provider only as fast as the client reads it, and ends when the client hangs up. A
//! stream that breaks or ends early releases nothing that it holds, and ends as an error.

use std::io;
use std::pin::pin;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::Response;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::output::Output;
use super::streamed_call::StreamedCall;
use super::{Exchange, upstream};
use crate::checkpoint::Reason;
use crate::conversation::{Answer, Event, Frame, Halt, Prose, StopReason};
use crate::protocol::{Decoder, Malformed, Protocol};

/// Claude Code warns of the network after 20 silent seconds.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// A client that reads nothing for this long has gone.
const LONGEST_WRITE: Duration = Duration::from_secs(120);

struct Relay {
    exchange: Exchange,
    answer: Answer,
    client: Client,
    block: Incoming,
    /// The provider's number for that block.
    block_index: Value,
    text_bytes: usize,
    has_stopped: bool,
}

struct Client {
    output: Output,
    sender: mpsc::Sender<io::Result<Bytes>>,
    last_write: Instant,
}

/// The block that the provider is sending.
enum Incoming {
    None,
    Text(Box<Prose>),
    Call(StreamedCall),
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
    let body = futures_util::stream::poll_fn(move |context| receiver.poll_recv(context));
    let response = upstream::with_head_of(&reply, Body::from_stream(body));

    let client = Client { output: Output::new(exchange.protocol), sender, last_write: Instant::now() };
    let relay = Relay {
        exchange,
        answer,
        client,
        block: Incoming::None,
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

        // What was held is dropped with the stream, so only one that could not be read leaves a gap.
        if matches!(outcome, Err(End::Broken(_))) {
            self.exchange.record.leave_unchecked(Reason::Cancelled);
        }
        self.exchange.record.add(self.answer.verdict);
        match outcome {
            Err(End::Halt(Halt::Refused(words))) => self.client.output.intervene(&words),
            // Bedrock's clients retry a connection that breaks, and not an exception in the stream.
            Err(End::Broken(message)) if self.exchange.protocol != Protocol::Anthropic => {
                let _ = self.client.flush().await;
                let _ = self.client.sender.send_timeout(Err(io::Error::other(message)), LONGEST_WRITE).await;
            }
            Err(End::Halt(Halt::Undecided(message)) | End::Broken(message)) => self.client.output.fail(&message),
            Ok(()) | Err(End::ProviderFailed | End::ClientGone) => {}
        }
        let _ = self.client.flush().await;
    }

    async fn carry(&mut self, mut reply: reqwest::Response) -> Result<(), End> {
        let mut decoder = Decoder::new(self.exchange.protocol.framing());
        loop {
            while let Some(frame) = decoder.next_frame()? {
                self.take(frame).await?;
            }
            self.client.flush().await?;

            let due = if let Incoming::Text(prose) = &self.block { prose.due() } else { None };
            let is_holding = matches!(self.block, Incoming::Text(_) | Incoming::Call(_));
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
        if is_in_block && matches!(self.block, Incoming::None) {
            self.block_index = index.clone();
        } else if is_in_block && self.block_index != *index {
            return Err(Malformed.into());
        }

        match (event, &mut self.block) {
            (Event::TextStart(text) | Event::Text(text), Incoming::None) => {
                let mut prose = Prose::new(&self.answer, self.exchange.checking);
                prose.push(text);
                self.block = Incoming::Text(prose.into());
                self.count(text.len())?;
            }
            (Event::Text(text), Incoming::Text(prose)) => {
                prose.push(text);
                self.count(text.len())?;
            }
            (Event::CallStart { id, name, input }, Incoming::None) => {
                self.block = Incoming::Call(StreamedCall::new(id, name, input));
            }
            (Event::CallInput(part), Incoming::Call(call)) => {
                call.push(part);
                self.count(part.len())?;
            }
            // A citation belongs to the text around it.
            (Event::OtherInBlock, Incoming::Text(_)) => {
                self.client.output.open_text();
                self.client.output.pass_in_block(frame);
            }
            // The provider runs such a call itself.
            (Event::OtherInBlock, Incoming::None | Incoming::Other) | (Event::CallInput(_), Incoming::Other) => {
                self.block = Incoming::Other;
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
            self.exchange.record.leave_unchecked(Reason::TooComplex);
            return Err(Halt::Refused(format!(
                "turnstop cut this answer off at `limits.stream_bytes`, {limit} bytes."
            )));
        }
        Ok(())
    }

    async fn release_text(&mut self) -> Result<(), End> {
        if let Incoming::Text(prose) = &mut self.block {
            let text = self.client.keep_waiting(prose.release(&mut self.answer)).await??;
            self.client.output.text(&text);
        }
        Ok(())
    }

    async fn end_block(&mut self) -> Result<(), End> {
        match std::mem::replace(&mut self.block, Incoming::None) {
            Incoming::Text(mut prose) => {
                let text = self.client.keep_waiting(prose.finish(&mut self.answer)).await??;
                self.client.output.text(&text);
            }
            Incoming::Call(call) => {
                let ruling = self.client.keep_waiting(self.answer.rule_on(call.finish())).await??;
                self.client.output.text(ruling.line.as_deref().unwrap_or_default());
                if let Some(call) = &ruling.call {
                    self.client.output.call(call);
                }
            }
            Incoming::None | Incoming::Other => {}
        }
        self.client.output.close();
        Ok(())
    }
}

impl Client {
    async fn flush(&mut self) -> Result<(), End> {
        let bytes = self.output.take();
        if !bytes.is_empty() {
            self.sender.send_timeout(Ok(bytes.into()), LONGEST_WRITE).await.map_err(|_| End::ClientGone)?;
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
