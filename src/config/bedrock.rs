//! The settings of the guardrail path: whom to call, how fast, and what to remember.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use serde::Deserialize;

use super::values::{HttpUrl, Secret, milliseconds, positive, seconds};
use crate::checkpoint::{GuardrailPolicy, PerPolicy};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BedrockSettings {
    pub region: Option<String>,
    pub endpoint: Option<HttpUrl>,
    /// A Bedrock API key. Without one, credentials come from the SDK's chain.
    pub api_key: Option<Secret>,
    #[serde(rename = "timeout_ms", deserialize_with = "milliseconds")]
    pub timeout: Duration,
    /// Calls in flight at once.
    pub connections: NonZeroUsize,
}

impl Default for BedrockSettings {
    fn default() -> Self {
        Self { region: None, endpoint: None, api_key: None, timeout: Duration::from_secs(4), connections: positive(64) }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GuardrailSettings {
    pub id: String,
    pub version: String,
}

impl GuardrailSettings {
    /// A draft can change at any moment, so nothing that it says is kept.
    pub fn is_draft(&self) -> bool {
        self.version == "DRAFT"
    }

    /// The key at fault, and why.
    pub(super) fn fault(&self) -> Option<(&'static str, &'static str)> {
        let plain_id = !self.id.is_empty() && self.id.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
        if !(plain_id || self.id.starts_with("arn:aws") && self.id.contains(":guardrail/")) {
            return Some(("id", "expected a guardrail's id (lower-case letters and digits) or its ARN"));
        }
        let numbered = !self.version.starts_with(['0', '+']) && self.version.parse::<u32>().is_ok();
        (!numbered && !self.is_draft())
            .then_some(("version", "expected a version's number, such as \"1\", or \"DRAFT\""))
    }
}

/// A rate with its burst.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quota {
    pub per_second: f64,
    pub burst: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyBudget {
    units_per_second: Option<NonZeroU32>,
    burst: Option<NonZeroU32>,
}

/// The account's quota. The defaults fit every region's published figures.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetSettings {
    units_per_second: NonZeroU32,
    burst: NonZeroU32,
    requests_per_second: NonZeroU32,
    content: PolicyBudget,
    topic: PolicyBudget,
    word: PolicyBudget,
    sensitive: PolicyBudget,
    grounding: PolicyBudget,
}

impl Default for BudgetSettings {
    fn default() -> Self {
        let (all, same) = (positive(25), PolicyBudget::default());
        Self {
            units_per_second: all,
            burst: all,
            requests_per_second: all,
            content: same,
            topic: same,
            word: same,
            sensitive: same,
            grounding: same,
        }
    }
}

impl BudgetSettings {
    pub fn units(&self) -> PerPolicy<Quota> {
        PerPolicy::from_fn(|policy| {
            let own = match policy {
                GuardrailPolicy::Content => self.content,
                GuardrailPolicy::Topic => self.topic,
                GuardrailPolicy::Word => self.word,
                GuardrailPolicy::Sensitive => self.sensitive,
                GuardrailPolicy::Grounding => self.grounding,
            };
            Quota {
                per_second: own.units_per_second.unwrap_or(self.units_per_second).get().into(),
                burst: own.burst.unwrap_or(self.burst).get().into(),
            }
        })
    }

    /// Bedrock's burst of requests equals their rate.
    pub fn requests(&self) -> Quota {
        let rate = self.requests_per_second.get().into();
        Quota { per_second: rate, burst: rate }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BatchSettings {
    /// Batches stay small, since a classifier may miss a little in a lot.
    pub units: NonZeroUsize,
    /// How long a poorly filled batch may wait for more text while other calls are under way.
    pub linger_ms: u32,
}

impl Default for BatchSettings {
    fn default() -> Self {
        Self { units: positive(10), linger_ms: 100 }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CacheSettings {
    pub megabytes: NonZeroUsize,
    /// Verdicts drift, even for a numbered version.
    #[serde(rename = "lifetime_seconds", deserialize_with = "seconds")]
    pub lifetime: Duration,
    /// The run of lines that must have been before the guardrail together.
    pub window_lines: NonZeroUsize,
}

impl Default for CacheSettings {
    fn default() -> Self {
        Self { megabytes: positive(256), lifetime: Duration::from_secs(24 * 3600), window_lines: positive(3) }
    }
}
