//! A script as an answer of Bedrock's Converse.

use serde_json::{Value, json};

use super::anthropic::{self, stop_reason};
use super::{Event, Script, deltas, items};

pub fn whole(script: &Script, call_ids: &str) -> Value {
    let block = |block: &Value| match block["text"].as_str() {
        Some(text) => json!({ "text": text }),
        None => json!({"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}),
    };
    let content: Vec<Value> = items(&anthropic::whole(script, call_ids)["content"]).map(block).collect();
    json!({
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": stop_reason(script),
        "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
        "metrics": {"latencyMs": 1},
    })
}

pub fn events(script: &Script, call_ids: &str) -> Vec<Event> {
    let whole = whole(script, call_ids);
    let mut events = vec![("messageStart", json!({"role": "assistant"}))];
    for (index, block) in items(&whole["output"]["message"]["content"]).enumerate() {
        let delta = |delta: Value| ("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta}));
        if let Some(text) = block["text"].as_str() {
            events.extend(deltas(text, script).into_iter().map(|text| delta(json!({ "text": text }))));
        } else {
            let call = &block["toolUse"];
            let start = json!({"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}});
            events.push(("contentBlockStart", json!({"contentBlockIndex": index, "start": start})));
            let parts = deltas(&call["input"].to_string(), script);
            events.extend(parts.into_iter().map(|input| delta(json!({"toolUse": {"input": input}}))));
        }
        events.push(("contentBlockStop", json!({ "contentBlockIndex": index })));
    }
    events.push(("messageStop", json!({"stopReason": whole["stopReason"]})));
    events.push(("metadata", json!({"usage": whole["usage"], "metrics": whole["metrics"]})));
    events
}
