//! The settings that all guardrails share: how to call Bedrock, how to pack the calls, and what to remember.

use std::num::NonZeroUsize;
use std::time::Duration;

use serde::Deserialize;

use super::values::{HttpUrl, Secret, milliseconds, positive, seconds};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BedrockSettings {
    pub region: Option<String>,
    pub endpoint: Option<HttpUrl>,
    /// A Bedrock API key. Without one, credentials come from the SDK's chain.
    pub api_key: Option<Secret>,
    #[serde(rename = "timeout_ms", deserialize_with = "milliseconds")]
    pub timeout: Duration,
    /// Calls in flight at once, in each region.
    pub connections: NonZeroUsize,
}

impl Default for BedrockSettings {
    fn default() -> Self {
        Self { region: None, endpoint: None, api_key: None, timeout: Duration::from_secs(4), connections: positive(64) }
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
