//! A refused tool call is repaired, and no session is kept for it.
//!
//! The client gets a *stand-in*: a call to a tool that does not exist, under the same id, with the original sealed in
//! its input. It answers that with an error and goes on. In each later request the original is put back, and the reason
//! for the refusal takes the place of that error. So the model sees its own call, and why it failed.

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::dialect::{Content, Dialect};
use crate::store::Keyring;

pub const TOOL: &str = "turnstop_refused";
/// How the line for the person starts. The model never wrote it, so it is taken out again.
pub const LINE_START: &str = "turnstop refused this call";
const UNKNOWN_REASON: &str = "turnstop refused this call, and it did not run. Make it again to learn why.";

#[derive(Clone, Copy)]
pub struct Keys {
    pub(super) masks: Keyring,
    seals: Keyring,
}

#[derive(Serialize, Deserialize)]
pub struct RefusedCall {
    pub name: String,
    pub input: Value,
    pub reason: String,
}

impl Keys {
    pub fn new(keyring: &Keyring) -> Self {
        Self { masks: keyring.scoped(&[b"masks"]), seals: keyring.scoped(&[b"seals 1"]) }
    }

    /// A stand-in's input. The original may hold a secret, and the client shows and stores what it gets.
    pub fn seal(&self, id: &str, call: &RefusedCall) -> Option<Value> {
        let mut sealed = serde_json::to_vec(call).ok()?;
        self.cipher(id)?.seal_in_place_append_tag(nonce(), Aad::empty(), &mut sealed).ok()?;
        Some(json!({ "sealed": BASE64_STANDARD.encode(sealed) }))
    }

    fn open(&self, id: &str, input: &Value) -> Option<RefusedCall> {
        let mut sealed = BASE64_STANDARD.decode(input["sealed"].as_str()?).ok()?;
        serde_json::from_slice(self.cipher(id)?.open_in_place(nonce(), Aad::empty(), &mut sealed).ok()?).ok()
    }

    fn cipher(&self, id: &str) -> Option<LessSafeKey> {
        let key: [u8; 32] = self.seals.scoped(&[id.as_bytes()]).into();
        UnboundKey::new(&AES_256_GCM_SIV, &key).ok().map(LessSafeKey::new)
    }
}

/// Each call has a key of its own, and this cipher stays safe if an id is used twice.
fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}

/// The stand-ins that a request had.
#[derive(Default)]
pub struct Undone {
    /// The pointers of the refused calls' blocks, and of their results.
    pub blocks: HashSet<String>,
    /// How many of the model's last answers in a row had one.
    pub in_a_row: usize,
}

/// Undoes all stand-ins in a request.
pub fn restore(body: &mut Value, dialect: &dyn Dialect, keys: &Keys) -> Undone {
    let mut reasons_by_id: HashMap<String, String> = HashMap::default();
    let mut undone = Undone::default();
    let messages = body.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
    for (number, message) in messages.enumerate() {
        let is_answer = message["role"] == "assistant";
        let mut had_stand_in = false;
        if let Some(blocks) = message.get_mut("content").and_then(Value::as_array_mut) {
            had_stand_in =
                blocks.iter().any(|block| matches!(dialect.content(block), Content::Call { name: TOOL, .. }));
            if is_answer {
                remove_own_text(blocks, dialect, had_stand_in);
            }
            for (index, block) in blocks.iter_mut().enumerate() {
                if restore_block(block, dialect, keys, &mut reasons_by_id) {
                    undone.blocks.insert(format!("/messages/{number}/content/{index}"));
                }
            }
        }
        if is_answer {
            undone.in_a_row = if had_stand_in { undone.in_a_row + 1 } else { 0 };
        }
    }
    undone
}

/// Returns whether it was a stand-in, or the result of one.
fn restore_block(
    block: &mut Value,
    dialect: &dyn Dialect,
    keys: &Keys,
    reasons_by_id: &mut HashMap<String, String>,
) -> bool {
    match dialect.content(block) {
        Content::Call { id, name: TOOL, input } => {
            // After a restart without a store, the key is another.
            let unknown = || RefusedCall { name: TOOL.into(), input: json!({}), reason: UNKNOWN_REASON.into() };
            let call = block.pointer(input).and_then(|input| keys.open(id, input)).unwrap_or_else(unknown);
            reasons_by_id.insert(id.to_owned(), call.reason);
            dialect.set_call(block, &call.name, call.input);
            true
        }
        Content::Result { id, .. } => {
            // Some providers use an id again in a later answer.
            let Some(reason) = reasons_by_id.remove(id) else { return false };
            dialect.set_error(block, &reason);
            true
        }
        _ => false,
    }
}

/// Removes the line for the person, and the empty text that kept the client waiting, which a provider would refuse.
fn remove_own_text(blocks: &mut Vec<Value>, dialect: &dyn Dialect, had_stand_in: bool) {
    let is_own = |block: &Value| match dialect.content(block) {
        Content::Text { text, .. } => text.is_empty() || had_stand_in && text.starts_with(LINE_START),
        _ => false,
    };
    if !blocks.iter().all(is_own) {
        blocks.retain(|block| !is_own(block));
    }
}
