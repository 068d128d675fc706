//! A refused tool call is repaired, and no session is kept for it.
//!
//! The client gets a *stand-in*: a call to a tool that does not exist, under the same id, with the original sealed in
//! its input. It answers that with an error and goes on. In each later request the original is put back, and the reason
//! for the refusal takes the place of that error. So the model sees its own call, and why it failed.

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use foldhash::HashMap;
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

/// Undoes all stand-ins in a request. Returns how many of the model's last answers in a row had one.
pub fn restore(body: &mut Value, dialect: &dyn Dialect, keys: &Keys) -> usize {
    let mut reasons_by_id: HashMap<String, String> = HashMap::default();
    let mut in_a_row = 0;
    for message in body.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten() {
        let is_answer = message["role"] == "assistant";
        let Some(blocks) = message.get_mut("content").and_then(Value::as_array_mut) else {
            in_a_row = if is_answer { 0 } else { in_a_row };
            continue;
        };

        let known = reasons_by_id.len();
        for block in blocks.iter_mut() {
            restore_block(block, dialect, keys, &mut reasons_by_id);
        }
        if is_answer {
            let had_stand_in = reasons_by_id.len() > known;
            in_a_row = if had_stand_in { in_a_row + 1 } else { 0 };
            remove_own_text(blocks, dialect, had_stand_in);
        }
    }
    in_a_row
}

fn restore_block(block: &mut Value, dialect: &dyn Dialect, keys: &Keys, reasons_by_id: &mut HashMap<String, String>) {
    match dialect.content(block) {
        Content::Call { id, name: TOOL, input } => {
            // After a restart without a store, the key is another.
            let unknown = || RefusedCall { name: TOOL.into(), input: json!({}), reason: UNKNOWN_REASON.into() };
            let call = block.pointer(input).and_then(|input| keys.open(id, input)).unwrap_or_else(unknown);
            reasons_by_id.insert(id.to_owned(), call.reason);
            dialect.set_call(block, &call.name, call.input);
        }
        Content::Result { id, .. } => {
            if let Some(reason) = reasons_by_id.get(id) {
                dialect.set_error(block, reason);
            }
        }
        _ => {}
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
