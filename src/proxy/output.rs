//! Writes the client's stream. The proxy adds and drops blocks, so it numbers them anew.

use crate::conversation::{Event, Frame, StopReason, ToolUse};
use crate::protocol::Protocol;

pub struct Output {
    protocol: Protocol,
    /// Encoded, and not yet taken.
    bytes: Vec<u8>,
    /// That of the open block, or else of the next.
    index: usize,
    open: Open,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Open {
    Nothing,
    Text,
    Other,
}

impl Output {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, bytes: Vec::new(), index: 0, open: Open::Nothing }
    }

    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes)
    }

    pub fn begin(&mut self, model: &str) {
        for frame in self.protocol.dialect().frames(Event::Begin { model }) {
            self.pass(&frame);
        }
    }

    /// For a frame that belongs to no block.
    pub fn pass(&mut self, frame: &Frame) {
        self.protocol.framing().encode(frame, &mut self.bytes);
    }

    /// For a frame of the open block, or the first of a block that is not checked.
    pub fn pass_in_block(&mut self, mut frame: Frame) {
        if self.open == Open::Nothing {
            self.open = Open::Other;
        }
        frame.data[self.protocol.dialect().index_field()] = self.index.into();
        self.pass(&frame);
    }

    pub fn open_text(&mut self) {
        if self.open != Open::Text {
            self.close();
            self.open = Open::Text;
            self.write(Event::TextStart(""));
        }
    }

    pub fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.open_text();
            self.write(Event::Text(text));
        }
    }

    pub fn call(&mut self, call: &ToolUse) {
        self.close();
        self.write(Event::CallStart { id: &call.id, name: &call.name, input: None });
        self.write(Event::CallInput(&call.input.to_string()));
        self.close();
    }

    pub fn close(&mut self) {
        if self.open != Open::Nothing {
            self.write(Event::BlockEnd);
            self.open = Open::Nothing;
            self.index += 1;
        }
    }

    /// Tells the client that the stream is alive while something is held.
    pub fn keep_alive(&mut self) {
        if let Some(frame) = self.protocol.dialect().keep_alive() {
            self.pass(&frame);
        } else if self.open != Open::Other {
            self.open_text();
            self.write(Event::Text(""));
        }
    }

    /// Ends the answer with these words.
    pub fn intervene(&mut self, words: &str) {
        let gap = if self.open == Open::Text { "\n\n" } else { "" };
        self.text(&format!("{gap}{words}"));
        self.close();
        let dialect = self.protocol.dialect();
        for mut frame in dialect.frames(Event::Stop) {
            self.protocol.set_stop_reason(&mut frame.data, StopReason::Intervention);
            self.pass(&frame);
        }
        for frame in dialect.frames(Event::Trailer) {
            self.pass(&frame);
        }
    }

    pub fn fail(&mut self, message: &str) {
        self.pass(&self.protocol.framing().error(message));
    }

    fn write(&mut self, event: Event<'_>) {
        for frame in self.protocol.dialect().frames(event) {
            self.pass_in_block(frame);
        }
    }
}
