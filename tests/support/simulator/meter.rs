//! Counts text units and enforces the quota. It shares no code with the budget that it is there to test.

use std::fmt;
use std::time::Instant;

use serde_json::{Value, json};

use super::Options;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Policy {
    Content,
    Topic,
    Word,
    Sensitive,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Rounding {
    /// As documented.
    Up,
    /// An exact multiple costs one more, as one report suggests.
    FloorPlusOne,
    /// A character is counted between blocks, which fits that report as well.
    UpWithSeparators,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Characters {
    Bytes,
    CodePoints,
    Utf16,
}

pub enum Refusal {
    Requests,
    Units(Policy),
    TooLarge { units: usize, cap: usize },
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requests => write!(f, "ApplyGuardrail requestId: 0 got throttled for the accountId: 000000000000"),
            Self::Units(policy) => {
                let name = match policy {
                    Policy::Content => "content filter policy",
                    Policy::Topic => "denied topic policy (Classic tier)",
                    Policy::Word => "word filter policy",
                    Policy::Sensitive => "sensitive information policy",
                };
                write!(
                    f,
                    "Too many requests sent to ApplyGuardrail: On-demand ApplyGuardrail {name} text units per second limit exceeded"
                )
            }
            Self::TooLarge { units, cap } => {
                write!(
                    f,
                    "Input text size ({units} text units) exceeds the maximum allowed ({cap} text units) for the content filter policy (Classic tier)"
                )
            }
        }
    }
}

struct Bucket {
    per_second: f64,
    burst: f64,
    level: f64,
}

pub struct Meter {
    options: Options,
    requests: Bucket,
    checks: Bucket,
    units: Vec<(Policy, Bucket)>,
    rival: f64,
    filled_at: Instant,
}

impl Meter {
    pub fn new(options: &Options) -> Self {
        let bucket = |per_second, burst| Bucket { per_second, burst, level: burst };
        let of_policy = |&policy: &Policy| match options.topic_units_per_second.filter(|_| policy == Policy::Topic) {
            Some(rate) => (policy, bucket(rate, rate)),
            None => (policy, bucket(options.units_per_second, options.burst)),
        };
        Self {
            requests: bucket(options.requests_per_second, options.requests_per_second),
            // The listed burst is a minute's requests, but users are throttled long before that.
            checks: bucket(options.checks_per_second, (options.checks_per_second / 2.0).max(1.0)),
            units: options.policies.iter().map(of_policy).collect(),
            options: options.clone(),
            rival: 0.0,
            filled_at: Instant::now(),
        }
    }

    pub fn set_rival(&mut self, part: f64) {
        self.refill();
        self.rival = part;
    }

    /// The characters and the units of a call.
    pub fn measure(&self, texts: &[String]) -> (usize, usize) {
        let count = |text: &String| match self.options.characters {
            Characters::Bytes => text.len(),
            Characters::CodePoints => text.chars().count(),
            Characters::Utf16 => text.encode_utf16().count(),
        };
        let characters: usize = texts.iter().map(count).sum();
        let units = match self.options.rounding {
            Rounding::Up => characters.div_ceil(1000),
            Rounding::FloorPlusOne => characters / 1000 + 1,
            Rounding::UpWithSeparators => (characters + texts.len().saturating_sub(1)).div_ceil(1000),
        };
        (characters, units.max(1))
    }

    pub fn charge(&mut self, units: usize) -> Result<(), Refusal> {
        if units > self.options.size_cap {
            return Err(Refusal::TooLarge { units, cap: self.options.size_cap });
        }
        self.refill();
        let short = self
            .units
            .iter()
            .find(|(_, bucket)| bucket.level < units as f64)
            .map(|(policy, _)| Refusal::Units(*policy));
        let refusal = (self.requests.level < 1.0).then_some(Refusal::Requests).or(short);
        if refusal.is_none() || self.options.charge_throttled {
            self.requests.level = (self.requests.level - 1.0).max(0.0);
            self.units.iter_mut().for_each(|(_, bucket)| bucket.level = (bucket.level - units as f64).max(0.0));
        }
        refusal.map_or(Ok(()), Err)
    }

    /// Returns whether a call of InvokeGuardrailChecks is within its quota.
    pub fn charge_check(&mut self) -> bool {
        self.refill();
        let is_within = self.checks.level >= 1.0;
        if is_within {
            self.checks.level -= 1.0;
        }
        is_within
    }

    pub fn usage(&self, units: usize) -> Value {
        let of = |policy| if self.options.policies.contains(&policy) { units } else { 0 };
        json!({
            "contentPolicyUnits": of(Policy::Content),
            "topicPolicyUnits": of(Policy::Topic),
            "wordPolicyUnits": of(Policy::Word),
            "sensitiveInformationPolicyUnits": of(Policy::Sensitive),
            "sensitiveInformationPolicyFreeUnits": of(Policy::Sensitive),
            "contextualGroundingPolicyUnits": 0,
        })
    }

    fn refill(&mut self) {
        let elapsed = std::mem::replace(&mut self.filled_at, Instant::now()).elapsed().as_secs_f64();
        for bucket in self.units.iter_mut().map(|(_, bucket)| bucket).chain([&mut self.requests, &mut self.checks]) {
            bucket.level = (bucket.level + elapsed * bucket.per_second * (1.0 - self.rival)).min(bucket.burst);
        }
    }
}
