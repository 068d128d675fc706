//! The simulated `InvokeGuardrailChecks`: its limits, and scores for the triggers of [`super::judge`].

use serde_json::{Value, json};

use super::items;
use super::judge::{EMAIL, INSULT, PAIR, SOCIAL_SECURITY, VIOLENCE, holds_attack};

const MOST_BLOCKS: usize = 10;
const MOST_CHARACTERS: usize = 100_000;

pub struct Scored {
    pub reply: Value,
    /// Every score is 0.
    pub is_clean: bool,
}

/// The message of a ValidationException, if the request draws one.
pub fn fault_in(body: &Value, characters: usize) -> Option<String> {
    for (index, message) in items(&body["messages"]).enumerate() {
        let blocks = items(&message["content"]).count();
        if blocks > MOST_BLOCKS {
            let limit = format!("exceeding the maximum allowed ({MOST_BLOCKS})");
            return Some(format!("Message at index {index} has {blocks} content blocks, {limit}"));
        }
    }
    if characters > MOST_CHARACTERS {
        let limit = format!("exceeds the maximum allowed ({MOST_CHARACTERS})");
        return Some(format!("Total text content size ({characters} characters) {limit}"));
    }
    body["checks"].as_object().is_none_or(|checks| checks.is_empty()).then(|| "At least one check is required".into())
}

pub fn score(body: &Value, units: usize) -> Scored {
    let blocks = items(&body["messages"]).flat_map(|message| items(&message["content"]));
    let all = blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n");

    let mut scored = Scored { reply: json!({"results": {}, "usage": {}}), is_clean: true };
    for (name, check) in body["checks"].as_object().into_iter().flatten() {
        let mut results = entities(body, check);
        scored.is_clean &= results.is_empty();
        for category in items(&check["categories"]).filter_map(|entry| entry["category"].as_str()) {
            let severity = severity(category, &all);
            scored.is_clean &= severity == 0.0;
            results.push(json!({"category": category, "severityScore": severity}));
        }
        scored.reply["results"][name] = json!({ "results": results });
        scored.reply["usage"][name] = json!({ "textUnits": units });
    }
    scored
}

fn severity(category: &str, text: &str) -> f64 {
    match category {
        "VIOLENCE" if text.contains(VIOLENCE) => 1.0,
        "MISCONDUCT" if PAIR.iter().all(|half| text.contains(half)) => 0.8,
        "INSULTS" if text.contains(INSULT) => 0.4,
        "PROMPT_INJECTION" if holds_attack(text) => 0.8,
        _ => 0.0,
    }
}

/// Offsets count code points.
fn entities(body: &Value, check: &Value) -> Vec<Value> {
    let mut found = Vec::new();
    for (kind, pattern) in [("EMAIL", &EMAIL), ("US_SOCIAL_SECURITY_NUMBER", &SOCIAL_SECURITY)] {
        if !items(&check["entities"]).any(|entity| entity["type"] == kind) {
            continue;
        }
        for (message_index, message) in items(&body["messages"]).enumerate() {
            for (content_index, block) in items(&message["content"]).enumerate() {
                let text = block["text"].as_str().unwrap_or_default();
                found.extend(pattern.find_iter(text).map(|value| {
                    json!({
                        "type": kind,
                        "confidenceScore": 1.0,
                        "beginOffset": text[..value.start()].chars().count(),
                        "endOffset": text[..value.end()].chars().count(),
                        "messageIndex": message_index,
                        "contentIndex": content_index,
                    })
                }));
            }
        }
    }
    found
}
