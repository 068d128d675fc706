//! How a stream carries [`Frame`]s: as server-sent events, or as AWS's binary event stream.

use aws_smithy_eventstream::frame::{read_message_from, write_message_to};
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

/// The names of AWS's error frames end with this.
const EXCEPTION: &str = "Exception";
const LONGEST_FRAME: usize = 16 << 20;
/// The last data of a chat completion's stream, and the only one that is not JSON.
const DONE: &str = "[DONE]";

/// One message of a stream.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    /// It may be empty.
    pub name: String,
    pub data: Value,
}

impl Frame {
    pub fn new(name: &str, data: Value) -> Self {
        Self { name: name.to_owned(), data }
    }

    pub fn done() -> Self {
        Self::new("", DONE.into())
    }

    pub fn is_done(&self) -> bool {
        self.data == DONE
    }

    pub fn is_exception(&self) -> bool {
        self.name.ends_with(EXCEPTION)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    ServerSentEvents,
    /// Each of Anthropic's events stands in base64 inside an AWS event.
    AwsChunks,
    AwsEvents,
}

#[derive(Debug, thiserror::Error)]
#[error("the model's stream is malformed")]
pub struct Malformed;

impl Framing {
    pub fn content_type(self) -> &'static str {
        if self == Self::ServerSentEvents { "text/event-stream" } else { "application/vnd.amazon.eventstream" }
    }
}

pub struct Encoder {
    framing: Framing,
    bytes: Vec<u8>,
}

impl Encoder {
    pub fn new(framing: Framing) -> Self {
        Self { framing, bytes: Vec::new() }
    }

    pub fn push(&mut self, frame: &Frame) {
        let data = if frame.is_done() { DONE.into() } else { frame.data.to_string() };
        let out = &mut self.bytes;
        match self.framing {
            Framing::ServerSentEvents if frame.name.is_empty() => out.extend(format!("data: {data}\n\n").bytes()),
            Framing::ServerSentEvents => out.extend(format!("event: {}\ndata: {data}\n\n", frame.name).bytes()),
            _ if frame.is_exception() => write_aws("exception", &frame.name, data, out),
            Framing::AwsChunks => {
                write_aws("event", "chunk", json!({"bytes": BASE64_STANDARD.encode(data)}).to_string(), out)
            }
            Framing::AwsEvents => write_aws("event", &frame.name, data, out),
        }
    }

    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes)
    }
}

fn write_aws(kind: &'static str, name: &str, payload: String, out: &mut Vec<u8>) {
    let header = |name: String, value: &str| Header::new(name, HeaderValue::String(value.to_owned().into()));
    let headers = vec![
        header(format!(":{kind}-type"), name),
        header(":content-type".into(), "application/json"),
        header(":message-type".into(), kind),
    ];
    // It fails only past 4 GiB, and a frame that is left out leaves a stream that the client finds cut short.
    let _ = write_message_to(&Message::new_from_parts(headers, payload), out);
}

pub struct Decoder {
    framing: Framing,
    buffer: Vec<u8>,
    /// Where the next frame starts.
    start: usize,
    /// How much of that frame is known to hold no end of it.
    searched: usize,
}

impl Decoder {
    pub fn new(framing: Framing) -> Self {
        Self { framing, buffer: Vec::new(), start: 0, searched: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.start));
        if self.framing == Framing::ServerSentEvents {
            // JSON holds no bare CR, so each is part of a line end.
            self.buffer.extend(bytes.iter().filter(|&&byte| byte != b'\r'));
        } else {
            self.buffer.extend(bytes);
        }
    }

    /// `None` until all of a frame has arrived.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, Malformed> {
        while let Some(length) = self.length_of_next() {
            let bytes = &self.buffer[self.start..self.start + length];
            self.start += length;
            self.searched = 0;
            let frame = if self.framing == Framing::ServerSentEvents {
                read_event(bytes)?
            } else {
                Some(self.read_aws(bytes)?)
            };
            if frame.is_some() {
                return Ok(frame);
            }
        }
        if self.buffer.len() - self.start > LONGEST_FRAME { Err(Malformed) } else { Ok(None) }
    }

    fn length_of_next(&mut self) -> Option<usize> {
        let rest = &self.buffer[self.start..];
        if self.framing != Framing::ServerSentEvents {
            return Some(u32::from_be_bytes(*rest.first_chunk()?) as usize).filter(|&length| length <= rest.len());
        }
        let from = std::mem::replace(&mut self.searched, rest.len().saturating_sub(1));
        memchr::memmem::find(&rest[from..], b"\n\n").map(|at| from + at + 2)
    }

    fn read_aws(&self, bytes: &[u8]) -> Result<Frame, Malformed> {
        let message = read_message_from(bytes).map_err(|_| Malformed)?;
        let header = |name: &str| {
            let header = message.headers().iter().find(|header| header.name().as_str() == name)?;
            header.value().as_string().ok().map(|value| value.as_str())
        };
        let data = object(message.payload())?;
        match (header(":event-type"), header(":exception-type")) {
            (_, Some(name)) if name.ends_with(EXCEPTION) => Ok(Frame::new(name, data)),
            (Some(name), None) if self.framing == Framing::AwsEvents => Ok(Frame::new(name, data)),
            (Some("chunk"), None) => {
                let inner = BASE64_STANDARD.decode(data["bytes"].as_str().ok_or(Malformed)?).map_err(|_| Malformed)?;
                Ok(Frame::new("chunk", object(&inner)?))
            }
            _ => Err(Malformed),
        }
    }
}

/// `None` for a comment.
fn read_event(bytes: &[u8]) -> Result<Option<Frame>, Malformed> {
    let mut name = "";
    let mut data = String::new();
    for line in str::from_utf8(bytes).map_err(|_| Malformed)?.lines() {
        match line.split_once(':') {
            Some(("event", value)) => name = value.trim(),
            Some(("data", value)) => data.push_str(value),
            _ => {}
        }
    }
    Ok(match data.trim() {
        "" => None,
        DONE => Some(Frame::done()),
        json => Some(Frame::new(name, object(json.as_bytes())?)),
    })
}

fn object(json: &[u8]) -> Result<Value, Malformed> {
    serde_json::from_slice(json).ok().filter(Value::is_object).ok_or(Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_come_back_however_their_bytes_are_cut() {
        let frames = [Frame::new("chunk", json!({"text": "é\r\n\n"})), Frame::new("throttlingException", json!({}))];
        for framing in [Framing::ServerSentEvents, Framing::AwsChunks, Framing::AwsEvents] {
            let mut encoder = Encoder::new(framing);
            for frame in &frames {
                encoder.push(frame);
            }
            let bytes = encoder.take();
            for size in 1..20 {
                let mut decoder = Decoder::new(framing);
                let mut decoded = Vec::new();
                for piece in bytes.chunks(size) {
                    decoder.push(piece);
                    decoded.extend(std::iter::from_fn(|| decoder.next_frame().unwrap()));
                }
                assert_eq!(decoded, frames);
            }
        }
    }

    #[test]
    fn a_frame_of_no_length_is_malformed() {
        let mut decoder = Decoder::new(Framing::AwsEvents);
        decoder.push(&[0; 16]);
        assert!(decoder.next_frame().is_err());
    }
}
