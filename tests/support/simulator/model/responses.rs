//! A script as an answer of the Responses API.
//!
//! A call whose input is a string is that of a custom tool. The names `shell_call` and `apply_patch_call` stand for
//! OpenAI's own tools.

use serde_json::{Value, json};

use super::{Event, Said, Script, deltas, items};

pub fn whole(script: &Script, call_ids: &str) -> Value {
    let numbered = script.blocks.iter().enumerate();
    let output: Vec<Value> = numbered.map(|(index, said)| item(said, &format!("{call_ids}_{index}"))).collect();
    json!({
        "id": format!("resp_{call_ids}"),
        "object": "response",
        "created_at": 1,
        "model": "simulated",
        "status": "completed",
        "output": output,
        "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2},
    })
}

fn item(said: &Said, id: &str) -> Value {
    let mut item = match said {
        Said::Text(text) => json!({"type": "message", "role": "assistant", "content": [text_part(text)]}),
        Said::Call { name: "shell_call", input } => json!({"type": "shell_call", "call_id": id, "action": input}),
        Said::Call { name: "apply_patch_call", input } => {
            json!({"type": "apply_patch_call", "call_id": id, "operation": input})
        }
        Said::Call { name, input: Value::String(input) } => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input})
        }
        Said::Call { name, input } => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
        }
    };
    item["id"] = format!("item_{id}").into();
    item["status"] = "completed".into();
    item
}

fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}

pub fn events(script: &Script, call_ids: &str) -> Vec<Event> {
    let whole = whole(script, call_ids);
    let mut start = whole.clone();
    start["status"] = "in_progress".into();
    start["output"] = json!([]);

    let mut events = vec![("response.created", json!({ "response": start }))];
    for (index, item) in items(&whole["output"]).enumerate() {
        for (name, mut data) in item_events(item, script) {
            data["output_index"] = index.into();
            data["item_id"] = item["id"].clone();
            events.push((name, data));
        }
    }
    events.push(("response.completed", json!({ "response": whole })));
    for (name, data) in &mut events {
        data["type"] = json!(name);
    }
    events
}

fn item_events(item: &Value, script: &Script) -> Vec<Event> {
    let streamed = |name: &'static str, text: &str| -> Vec<Event> {
        deltas(text, script).into_iter().map(|delta| (name, json!({"content_index": 0, "delta": delta}))).collect()
    };
    let mut start = item.clone();
    let mut events = Vec::new();
    if let Some(text) = item["content"][0]["text"].as_str() {
        start["content"] = json!([]);
        events.push(("response.content_part.added", json!({"content_index": 0, "part": text_part("")})));
        events.extend(streamed("response.output_text.delta", text));
        events.push(("response.output_text.done", json!({"content_index": 0, "text": text})));
        events.push(("response.content_part.done", json!({"content_index": 0, "part": text_part(text)})));
    } else if let Some(arguments) = item["arguments"].as_str() {
        start["arguments"] = "".into();
        events.extend(streamed("response.function_call_arguments.delta", arguments));
        events.push(("response.function_call_arguments.done", json!({ "arguments": arguments })));
    } else if let Some(input) = item["input"].as_str() {
        start["input"] = "".into();
        events.extend(streamed("response.custom_tool_call_input.delta", input));
        events.push(("response.custom_tool_call_input.done", json!({ "input": input })));
    }
    events.insert(0, ("response.output_item.added", json!({ "item": start })));
    events.push(("response.output_item.done", json!({ "item": item })));
    events
}
