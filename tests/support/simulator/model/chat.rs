//! A script as a chat completion.

use serde_json::{Value, json};

use super::{Event, Said, Script, deltas, items};

pub fn whole(script: &Script, call_ids: &str) -> Value {
    let mut text = String::new();
    let mut calls = Vec::new();
    for (index, said) in script.blocks.iter().enumerate() {
        match said {
            Said::Text(more) => text += more,
            Said::Call { name, input } => {
                let function = json!({"name": name, "arguments": input.to_string()});
                calls.push(json!({"id": format!("{call_ids}_{index}"), "type": "function", "function": function}));
            }
        }
    }

    let mut message = json!({"role": "assistant", "content": Some(text).filter(|text| !text.is_empty())});
    if script.has_call() {
        message["tool_calls"] = calls.into();
    }
    let finish_reason = if script.has_call() { "tool_calls" } else { "stop" };
    json!({
        "id": format!("chatcmpl_{call_ids}"),
        "object": "chat.completion",
        "created": 1,
        "model": "simulated",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    })
}

pub fn events(script: &Script, call_ids: &str) -> Vec<Event> {
    let whole = whole(script, call_ids);
    let choice = &whole["choices"][0];
    let chunk = |delta: Value, finish_reason: &Value| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
        let object = "chat.completion.chunk";
        ("", json!({"id": whole["id"], "object": object, "created": 1, "model": "simulated", "choices": choices}))
    };

    let mut all = vec![json!({"role": "assistant"})];
    for text in deltas(choice["message"]["content"].as_str().unwrap_or_default(), script) {
        all.push(json!({ "content": text }));
    }
    for (index, call) in items(&choice["message"]["tool_calls"]).enumerate() {
        let function = json!({"name": call["function"]["name"], "arguments": ""});
        all.push(json!({"tool_calls": [{"index": index, "id": call["id"], "type": "function", "function": function}]}));
        for part in deltas(call["function"]["arguments"].as_str().unwrap_or_default(), script) {
            all.push(json!({"tool_calls": [{"index": index, "function": {"arguments": part}}]}));
        }
    }
    let mut events: Vec<Event> = all.into_iter().map(|delta| chunk(delta, &Value::Null)).collect();
    events.extend([chunk(json!({}), &choice["finish_reason"]), ("", "[DONE]".into())]);
    events
}
