//! What a vendor's protocol must tell, and be able to write.
//!
//! A request has `messages`, each with a `role` and a `content` that is a string or a list of blocks. An answer is such
//! a list too, or a stream of [`Frame`]s in which the blocks follow each other.

use serde_json::Value;

pub trait Dialect: Send + Sync {
    fn content<'a>(&self, block: &'a Value) -> Content<'a>;

    /// Whether a field beside `messages` only steers the call, and holds no text for the model.
    fn is_setting(&self, field: &str) -> bool;

    /// Whether a request names the one tool that the model must call.
    fn forces_tool(&self, request: &Value) -> bool;

    fn text_block(&self, text: &str) -> Value;

    /// Gives a call's block another tool and input, under the same id.
    fn set_call(&self, block: &mut Value, name: &str, input: Value);

    /// Makes a result's block an error with this text.
    fn set_error(&self, block: &mut Value, text: &str);

    /// The blocks of a whole answer.
    fn blocks_of<'a>(&self, answer: &'a mut Value) -> Option<&'a mut Vec<Value>>;

    /// The pointers of a block's further texts, which a client shows as the model's own.
    fn cited_texts(&self, _block: &Value) -> Vec<String> {
        Vec::new()
    }

    /// For a whole answer, or the frame of [`Event::Stop`].
    fn set_stop_reason(&self, answer: &mut Value, reason: StopReason);

    /// A whole answer that no model gave, with no blocks yet.
    fn empty_answer(&self, model: &str) -> Value;

    fn event<'a>(&self, frame: &'a Frame) -> Event<'a>;

    /// The name of the field that numbers a frame's block.
    fn index_field(&self) -> &'static str;

    /// What stands for an event, without its block's number. That may be nothing.
    fn frames(&self, event: Event<'_>) -> Vec<Frame>;

    /// A frame that keeps a client waiting while no block is open. Without one, an empty text block is used.
    fn keep_alive(&self) -> Option<Frame>;
}

/// What a block is. Pointers lead from the block.
pub enum Content<'a> {
    Text {
        text: &'a str,
        pointer: &'static str,
    },
    Call {
        id: &'a str,
        name: &'a str,
        input: &'static str,
    },
    /// Its content is a string or a list of blocks.
    Result {
        id: &'a str,
        content: &'static str,
    },
    /// A text file in base64.
    EncodedText(&'static str),
    /// An image, or a file that is not text, with the pointer to its bytes.
    Binary(&'static str),
    /// The model's own reasoning, which is signed and must come back as it was.
    Reasoning,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StopReason {
    EndOfTurn,
    Intervention,
}

/// One message of a stream.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub name: String,
    pub data: Value,
}

impl Frame {
    pub fn new(name: &str, data: Value) -> Self {
        Self { name: name.to_owned(), data }
    }
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Begin {
        model: &'a str,
    },
    /// It may bring text already.
    TextStart(&'a str),
    Text(&'a str),
    CallStart {
        id: &'a str,
        name: &'a str,
        /// The call's input, unless parts of JSON follow.
        input: Option<&'a Value>,
    },
    /// The next part of a call's JSON.
    CallInput(&'a str),
    /// Any other frame of a block, such as reasoning.
    OtherInBlock,
    BlockEnd,
    /// The model has finished, and says why.
    Stop,
    /// What comes after that, such as the usage.
    Trailer,
    /// The upstream's own error, which ends the stream.
    Error,
    /// It holds content where none is looked for.
    Unreadable,
    Other,
}
