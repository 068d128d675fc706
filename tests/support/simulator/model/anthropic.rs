//! A script as an answer of the Messages API.

use serde_json::{Value, json};

use super::{Event, Said, Script, deltas, items};

pub fn stop_reason(script: &Script) -> &'static str {
    if script.has_call() { "tool_use" } else { "end_turn" }
}

pub fn whole(script: &Script, call_ids: &str) -> Value {
    let block = |(index, said): (usize, &Said)| match said {
        Said::Text(text) => json!({"type": "text", "text": text}),
        Said::Call { name, input } => {
            json!({"type": "tool_use", "id": format!("{call_ids}_{index}"), "name": name, "input": input})
        }
    };
    json!({
        "id": format!("msg_{call_ids}"),
        "type": "message",
        "role": "assistant",
        "model": "simulated",
        "content": script.blocks.iter().enumerate().map(block).collect::<Vec<_>>(),
        "stop_reason": stop_reason(script),
        "usage": {"input_tokens": 1, "output_tokens": 1},
    })
}

pub fn events(script: &Script, call_ids: &str) -> Vec<Event> {
    let mut start = whole(script, call_ids);
    let blocks = std::mem::replace(&mut start["content"], json!([]));
    let stop_reason = start["stop_reason"].take();
    let mut events = vec![("message_start", json!({ "message": start }))];
    for (index, block) in items(&blocks).enumerate() {
        let mut empty = block.clone();
        let (kind, field, text) = match block["text"].as_str() {
            Some(text) => ("text_delta", "text", text.to_owned()),
            None => ("input_json_delta", "partial_json", block["input"].to_string()),
        };
        if field == "text" {
            empty["text"] = json!("")
        } else {
            empty["input"] = json!({})
        }
        events.push(("content_block_start", json!({"index": index, "content_block": empty})));
        for delta in deltas(&text, script) {
            events.push(("content_block_delta", json!({"index": index, "delta": {"type": kind, field: delta}})));
        }
        events.push(("content_block_stop", json!({ "index": index })));
    }
    events.push(("message_delta", json!({"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 1}})));
    events.push(("message_stop", json!({})));
    for (name, data) in &mut events {
        data["type"] = json!(name);
    }
    events
}
