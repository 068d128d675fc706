//! A lane is one guardrail with one source. Only text of the same lane can share a call or a cached verdict.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::Submission;
use crate::checkpoint::{PerPolicy, Role};
use crate::config::{GuardrailSettings, Settings};
use crate::store::Keyring;

/// Bedrock has separate filters for each direction, and looks for prompt attacks in input only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Input,
    Output,
}

pub struct Lane {
    pub index: usize,
    pub name: String,
    pub guardrail: GuardrailSettings,
    pub source: Source,
    pub window_lines: usize,
    /// How long its verdicts are kept. A draft's are not.
    pub lifetime: Duration,
    pub block_keys: Keyring,
    pub window_keys: Keyring,
    pub segment_keys: Keyring,
    rates: Mutex<PerPolicy>,
    size_cap: AtomicUsize,
}

impl Lane {
    pub fn new(index: usize, name: &str, source: Source, region: &str, settings: &Settings, keyring: &Keyring) -> Self {
        let (guardrail, window_lines) = (settings.guardrails[name].clone(), settings.cache.window_lines.get());
        let (id, version) = (guardrail.id.as_bytes(), guardrail.version.as_bytes());
        let keyring = keyring.scoped(&[region.as_bytes(), id, version, &[source as u8, window_lines as u8]]);
        Self {
            index,
            name: name.to_owned(),
            source,
            window_lines,
            lifetime: if guardrail.is_draft() { Duration::ZERO } else { settings.cache.lifetime },
            guardrail,
            block_keys: keyring.scoped(&[b"block"]),
            window_keys: keyring.scoped(&[b"window"]),
            segment_keys: keyring.scoped(&[b"segment"]),
            // Until a reply says which policies are on, all are charged.
            rates: Mutex::new(PerPolicy::from_fn(|_| 1.0)),
            size_cap: AtomicUsize::new(usize::MAX),
        }
    }

    pub fn carries(&self, submission: &Submission<'_>) -> bool {
        self.name == submission.guardrail && self.is_for_prompts() == (submission.role == Role::Prompt)
    }

    /// A prompt goes whole and alone, since an attack lies in the message as a whole.
    pub fn is_for_prompts(&self) -> bool {
        self.source == Source::Input
    }

    pub fn keeps_verdicts(&self) -> bool {
        !self.lifetime.is_zero()
    }

    /// The units of each policy that one unit of text costs: 0 if it is off, and above 1 with enforced guardrails.
    pub fn rates(&self) -> PerPolicy {
        *self.rates.lock()
    }

    pub fn learn_rates(&self, units_sent: usize, metered: PerPolicy) {
        let rate = |units: f64| if units > 0.0 { (units / units_sent as f64).round().max(1.0) } else { 0.0 };
        if metered.max() > 0.0 {
            *self.rates.lock() = PerPolicy::from_fn(|policy| rate(metered[policy]));
        }
    }

    /// The most units that Bedrock has not refused as too large.
    pub fn size_cap(&self) -> usize {
        self.size_cap.load(Ordering::Relaxed)
    }

    pub fn learn_size_cap(&self, units: usize) {
        self.size_cap.fetch_min(units.max(1), Ordering::Relaxed);
    }
}
