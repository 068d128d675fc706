//! Bedrock's `ApplyGuardrail`, so that code which calls it through an AWS SDK needs only another endpoint.
//!
//! Its reply has no place for turnstop's own checks. A secret is listed as a pattern of sensitive information, and
//! unsafe code as a denied topic, each under its rule's id.

use serde_json::{Value, json};

use crate::checkpoint::{Action, Block, Check, Edit, Finding, GuardrailPolicy, Role, Verdict};
use crate::report;

/// The texts of a request, or what is wrong with it.
pub fn blocks(body: &Value) -> Result<Vec<Block>, &'static str> {
    let role = match body["source"].as_str() {
        Some("INPUT") => Role::Prompt,
        Some("OUTPUT") => Role::Reply,
        _ => return Err("`source` must be INPUT or OUTPUT"),
    };
    let content = body["content"].as_array().filter(|content| !content.is_empty()).ok_or("`content` must hold text")?;
    let block = |item: &Value| item["text"]["text"].as_str().map(|text| Block::new(role, text));
    content.iter().map(block).collect::<Option<_>>().ok_or("turnstop checks text only; send images to Bedrock itself")
}

/// For a verdict that is decided.
pub fn reply(blocks: &[Block], verdict: &Verdict) -> Value {
    let edits = verdict.edits();
    let edited = |(index, block): (usize, &Block)| json!({ "text": Edit::apply(&block.text, edits.iter().filter(|edit| edit.block == index)) });
    let (reason, outputs) = if verdict.is_blocked() {
        let text = format!("turnstop refused this text:{}", report::agent::list(&verdict.findings, Action::Block));
        ("Guardrail blocked.", vec![json!({ "text": text })])
    } else if !edits.is_empty() {
        ("Guardrail masked.", blocks.iter().enumerate().map(edited).collect())
    } else {
        ("No action.", Vec::new())
    };

    let units = |policy| verdict.usage.billed[policy].ceil() as u64;
    let total: usize = blocks.iter().map(|block| block.text.chars().count()).sum();
    let guarded = if verdict.checked().contains(Check::Guardrail) { total } else { 0 };
    json!({
        "action": if outputs.is_empty() { "NONE" } else { "GUARDRAIL_INTERVENED" },
        "actionReason": reason,
        "outputs": outputs,
        "assessments": [assessment(blocks, &verdict.findings)],
        "usage": {
            "topicPolicyUnits": units(GuardrailPolicy::Topic),
            "contentPolicyUnits": units(GuardrailPolicy::Content),
            "wordPolicyUnits": units(GuardrailPolicy::Word),
            "sensitiveInformationPolicyUnits": units(GuardrailPolicy::Sensitive),
            "sensitiveInformationPolicyFreeUnits": 0,
            "contextualGroundingPolicyUnits": 0,
        },
        "guardrailCoverage": {"textCharacters": {"guarded": guarded, "total": total}},
    })
}

fn assessment(blocks: &[Block], findings: &[Finding]) -> Value {
    let mut assessment = json!({});
    for finding in findings {
        let name = finding.guardrail_name.as_deref().unwrap_or(&finding.rule_id);
        // Only the place of a masked value is exact. Any other would quote whole lines.
        let matched = finding.edit().map_or("", |edit| &blocks[edit.block].text[edit.bytes]);
        let kind = finding.rule_id.strip_prefix("guardrail-").and_then(|rest| rest.split('-').next());
        let (policy, list, mut entry) = match (finding.category, kind) {
            // The cache keeps no confidence.
            (_, Some("content")) => ("contentPolicy", "filters", json!({"type": name, "confidence": "HIGH"})),
            (_, Some("word")) if name == "custom" => ("wordPolicy", "customWords", json!({"match": matched})),
            (_, Some("word")) => ("wordPolicy", "managedWordLists", json!({"type": name, "match": matched})),
            (_, Some("pii")) => ("sensitiveInformationPolicy", "piiEntities", json!({"type": name, "match": matched})),
            (_, Some("regex")) | (Check::Secrets, _) => {
                ("sensitiveInformationPolicy", "regexes", json!({"name": name, "match": matched}))
            }
            _ => ("topicPolicy", "topics", json!({"name": name, "type": "DENY"})),
        };
        entry["detected"] = true.into();
        entry["action"] = match finding.action {
            Action::Block => "BLOCKED".into(),
            Action::Warn if finding.replacement.is_some() => "ANONYMIZED".into(),
            Action::Warn => "NONE".into(),
        };
        match &mut assessment[policy][list] {
            Value::Array(entries) => entries.push(entry),
            missing => *missing = json!([entry]),
        }
    }
    assessment
}
