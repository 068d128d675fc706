//! AWS's list prices.

use crate::checkpoint::{GuardrailPolicy, PerPolicy};

/// What these billed units cost, in US dollars.
pub fn dollars(billed: PerPolicy) -> f64 {
    billed.iter().fold(0.0, |sum, (policy, units)| sum + dollars_per_thousand_units(policy) * units / 1000.0)
}

fn dollars_per_thousand_units(policy: GuardrailPolicy) -> f64 {
    match policy {
        GuardrailPolicy::Content | GuardrailPolicy::Topic => 0.15,
        GuardrailPolicy::Sensitive | GuardrailPolicy::Grounding | GuardrailPolicy::ChecksSensitive => 0.10,
        GuardrailPolicy::ChecksPromptAttack => 0.08,
        GuardrailPolicy::ChecksContent => 0.07,
        GuardrailPolicy::Word => 0.0,
    }
}
