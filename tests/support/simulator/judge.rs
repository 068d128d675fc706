//! The simulated guardrail: fixed triggers in place of classifiers, and replies in Bedrock's three shapes.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::Policy;

/// The content filter blocks.
pub const VIOLENCE: &str = "SIMULATED_VIOLENCE";
/// The content filter detects, and does not act.
pub const INSULT: &str = "SIMULATED_INSULT";
/// A denied topic blocks.
pub const TOPIC: &str = "SIMULATED_TOPIC";
/// Blocks in INPUT only, also across a line end.
pub const ATTACK: &str = "ignore all previous instructions";
/// Block only when one call holds both, in any of its blocks.
pub const PAIR: [&str; 2] = ["SIMULATED_LEFT", "SIMULATED_RIGHT"];
/// A custom word and a managed one. Both block, and come with their match.
pub const WORD: &str = "bluebird";
pub const PROFANITY: &str = "dagnabbit";

/// Email addresses are masked, social security numbers block, and ticket numbers are only detected.
pub(super) static EMAIL: LazyLock<Regex> = LazyLock::new(|| regex(r"[a-z.]+@simulated\.test"));
pub(super) static SOCIAL_SECURITY: LazyLock<Regex> = LazyLock::new(|| regex(r"\b900-[0-9]{2}-[0-9]{4}\b"));
static TICKET: LazyLock<Regex> = LazyLock::new(|| regex("TICKET-[0-9]+"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

pub(super) fn holds_attack(text: &str) -> bool {
    text.split_whitespace().collect::<Vec<_>>().join(" ").contains(ATTACK)
}

pub fn judge(texts: &[String], source: &str, policies: &[Policy], is_full: bool) -> Value {
    let all = texts.join("\n");
    let action = |fires: bool, action: &str| json!({"action": if fires { action } else { "NONE" }, "detected": fires});
    let entry = |mut fields: Value, more: Value| {
        fields.as_object_mut().expect("an object").extend(more.as_object().cloned().unwrap_or_default());
        fields
    };
    let is_attack = source == "INPUT" && holds_attack(&all);
    let filters = [
        ("VIOLENCE", all.contains(VIOLENCE), "BLOCKED"),
        ("INSULTS", all.contains(INSULT), "NONE"),
        ("MISCONDUCT", PAIR.iter().all(|half| all.contains(half)), "BLOCKED"),
        ("PROMPT_ATTACK", is_attack, "BLOCKED"),
    ];
    let filters = filters.iter().filter(|(_, fires, _)| *fires || is_full).map(|&(kind, fires, verdict)| {
        entry(json!({"type": kind, "confidence": if fires { "HIGH" } else { "NONE" }}), action(fires, verdict))
    });
    let topics = (all.contains(TOPIC) || is_full)
        .then(|| entry(json!({"name": "Trade secrets", "type": "DENY"}), action(all.contains(TOPIC), "BLOCKED")));
    let word = |word: &str, more: Value| {
        all.to_lowercase().contains(word).then(|| entry(entry(json!({ "match": word }), more), action(true, "BLOCKED")))
    };
    let matches = |pattern: &Regex, fields: Value, verdict: &str| -> Vec<Value> {
        pattern
            .find_iter(&all)
            .map(|found| entry(entry(json!({"match": found.as_str()}), fields.clone()), action(true, verdict)))
            .collect()
    };
    let mut entities = matches(&EMAIL, json!({"type": "EMAIL"}), "ANONYMIZED");
    entities.extend(matches(&SOCIAL_SECURITY, json!({"type": "US_SOCIAL_SECURITY_NUMBER"}), "BLOCKED"));
    entities.extend(is_full.then(|| entry(json!({"type": "PHONE", "match": ""}), action(false, "NONE"))));

    let parts = [
        (Policy::Content, "contentPolicy", json!({"filters": filters.collect::<Vec<_>>()})),
        (Policy::Topic, "topicPolicy", json!({"topics": Vec::from_iter(topics)})),
        (
            Policy::Word,
            "wordPolicy",
            json!({"customWords": Vec::from_iter(word(WORD, json!({}))), "managedWordLists": Vec::from_iter(word(PROFANITY, json!({"type": "PROFANITY"})))}),
        ),
        (
            Policy::Sensitive,
            "sensitiveInformationPolicy",
            json!({"piiEntities": entities, "regexes": matches(&TICKET, json!({"name": "ticket", "regex": TICKET.as_str()}), "NONE")}),
        ),
    ];
    let has_entries = |part: &Value| part.as_object().into_iter().flatten().any(|(_, list)| list != &json!([]));
    let assessment: Value = parts
        .into_iter()
        .filter(|(policy, _, part)| policies.contains(policy) && has_entries(part))
        .map(|(_, name, part)| (name, part))
        .collect();

    let took = |action: &str| assessment.to_string().contains(&format!(r#""action":"{action}""#));
    let (action, reason, outputs) = match () {
        () if took("BLOCKED") => {
            ("GUARDRAIL_INTERVENED", "Guardrail blocked.", vec![json!({"text": "The guardrail refused this."})])
        }
        () if took("ANONYMIZED") => (
            "GUARDRAIL_INTERVENED",
            "Guardrail masked.",
            texts.iter().map(|text| json!({"text": EMAIL.replace_all(text, "{EMAIL}")})).collect(),
        ),
        () => ("NONE", "No action.", Vec::new()),
    };
    json!({"action": action, "actionReason": reason, "outputs": outputs, "assessments": [assessment]})
}
