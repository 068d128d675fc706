//! Reads Bedrock's reply. Only an explicit `NONE` with full coverage is clean: the SDK also parses an error inside a
//! 200, into a reply with an unknown action and no findings.

use std::ops::Range;

use aws_sdk_bedrockruntime::operation::apply_guardrail::ApplyGuardrailOutput;
use aws_sdk_bedrockruntime::types::{GuardrailAction, GuardrailAssessment, GuardrailCoverage, GuardrailUsage};

use super::Failure;
use crate::checkpoint::{Action, GuardrailPolicy, PerPolicy};
use crate::store::{Label, LabelKind};

pub struct Assessment {
    pub hits: Result<Vec<Hit>, Failure>,
    /// The units that count against the quota, and those that are billed.
    pub metered: PerPolicy,
    pub billed: PerPolicy,
}

/// One objection. It has no `Debug`, since the match is the sensitive text itself.
pub struct Hit {
    pub label: Label,
    /// In lower case.
    matched: Option<String>,
}

impl Hit {
    /// Where the match stands in `text`, whatever its case, and not in the middle of a word.
    pub fn find_in(&self, text: &str) -> impl Iterator<Item = Range<usize>> + use<> {
        let Some(matched) = &self.matched else { return Vec::new().into_iter() };
        let lower = text.to_ascii_lowercase();
        let joins = |at: usize| {
            at > 0 && lower.as_bytes().get(at - 1..=at).is_some_and(|pair| pair.iter().all(u8::is_ascii_alphabetic))
        };
        let found = lower.match_indices(matched.as_str()).map(|(start, found)| start..start + found.len());
        found.filter(|bytes| !joins(bytes.start) && !joins(bytes.end)).collect::<Vec<_>>().into_iter()
    }
}

impl Assessment {
    pub fn of(reply: &ApplyGuardrailOutput) -> Self {
        let billed = reply.usage().map(units).unwrap_or_default();
        let mut metered = billed;
        // Whether regexes, which are free, count against the quota is not documented.
        let free = reply.usage().map_or(0, GuardrailUsage::sensitive_information_policy_free_units);
        metered[GuardrailPolicy::Sensitive] = billed[GuardrailPolicy::Sensitive].max(free.into());
        Self { hits: hits(reply), metered, billed }
    }
}

fn units(usage: &GuardrailUsage) -> PerPolicy {
    PerPolicy::from_fn(|policy| {
        f64::from(match policy {
            GuardrailPolicy::Content => usage.content_policy_units(),
            GuardrailPolicy::Topic => usage.topic_policy_units(),
            GuardrailPolicy::Word => usage.word_policy_units(),
            GuardrailPolicy::Sensitive => usage.sensitive_information_policy_units(),
            GuardrailPolicy::Grounding => usage.contextual_grounding_policy_units(),
        })
    })
}

fn hits(reply: &ApplyGuardrailOutput) -> Result<Vec<Hit>, Failure> {
    let intervened = match reply.action() {
        GuardrailAction::None => false,
        GuardrailAction::GuardrailIntervened => true,
        _ => return Err(Failure::Unintelligible),
    };
    let (mut hits, mut explained) = (Vec::new(), false);
    // Enforced guardrails add assessments of their own.
    for entry in reply.assessments().iter().flat_map(entries) {
        let action = match entry.action {
            "BLOCKED" => Action::Block,
            "ANONYMIZED" => Action::Warn,
            "NONE" if entry.detected == Some(true) => Action::Warn,
            "NONE" => continue,
            _ => return Err(Failure::Unintelligible),
        };
        explained |= entry.action != "NONE";
        let matched = entry.matched.filter(|matched| !matched.trim().is_empty()).map(str::to_ascii_lowercase);
        hits.push(Hit { label: Label { kind: entry.kind, name: entry.name.to_owned(), action }, matched });
    }
    if intervened && !explained {
        hits.push(Hit {
            label: Label { kind: LabelKind::Intervention, name: String::new(), action: Action::Block },
            matched: None,
        });
    }
    let metrics = reply.assessments().iter().filter_map(GuardrailAssessment::invocation_metrics);
    let mut coverage = metrics.filter_map(|metrics| metrics.guardrail_coverage()).chain(reply.guardrail_coverage());
    let is_partial =
        coverage.by_ref().filter_map(GuardrailCoverage::text_characters).any(|text| text.guarded() < text.total());
    if is_partial { Err(Failure::PartialCoverage) } else { Ok(hits) }
}

/// What the entries of all policies have in common.
struct Entry<'a> {
    kind: LabelKind,
    name: &'a str,
    matched: Option<&'a str>,
    action: &'a str,
    detected: Option<bool>,
}

fn entries(assessment: &GuardrailAssessment) -> Vec<Entry<'_>> {
    let mut entries = Vec::new();
    // Each policy has types of its own, with the same methods.
    macro_rules! collect {
        ($policy:ident . $list:ident, $kind:ident, |$item:ident| $name:expr, $matched:expr) => {
            entries.extend(assessment.$policy().into_iter().flat_map(|policy| policy.$list()).map(|$item| Entry {
                kind: LabelKind::$kind,
                name: $name,
                matched: $matched,
                action: $item.action().as_str(),
                detected: $item.detected(),
            }))
        };
    }
    collect!(content_policy.filters, Content, |filter| filter.r#type().as_str(), None);
    collect!(topic_policy.topics, Topic, |topic| topic.name(), None);
    collect!(word_policy.custom_words, Word, |word| "custom", Some(word.r#match()));
    collect!(word_policy.managed_word_lists, Word, |word| word.r#type().as_str(), Some(word.r#match()));
    collect!(sensitive_information_policy.pii_entities, Pii, |pii| pii.r#type().as_str(), Some(pii.r#match()));
    collect!(sensitive_information_policy.regexes, Regex, |regex| regex.name().unwrap_or_default(), regex.r#match());
    collect!(contextual_grounding_policy.filters, Grounding, |filter| filter.r#type().as_str(), None);
    entries
}
