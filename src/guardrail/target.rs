//! A target is one guardrail in one direction. Only text for the same target can share a call or a cached verdict.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::backend::Source;
use super::copies::{self, GuardrailCopies, GuardrailCopy};
use super::submission::Submission;
use crate::checkpoint::{PerPolicy, Role, UNIT};
use crate::config::{GuardrailSettings, Settings};
use crate::store::{Keyring, Outlook};

pub struct Target {
    /// Its place among all targets.
    pub index: usize,
    guardrail: String,
    pub source: Source,
    pub copies: Vec<Arc<GuardrailCopy>>,
    pub window_lines: usize,
    /// How long its verdicts are kept. A draft's are not.
    pub lifetime: Duration,
    pub block_keys: Keyring,
    pub window_keys: Keyring,
    pub run_keys: Keyring,
    /// The size of a full batch in the settings.
    batch_units: usize,
    rates: Mutex<PerPolicy>,
    /// The most units that Bedrock has not refused as too large.
    size_cap: AtomicUsize,
}

impl Target {
    pub fn all(copies: &GuardrailCopies, settings: &Settings, keyring: &Keyring) -> Vec<Arc<Self>> {
        let window_lines = settings.cache.window_lines.get();
        let mut targets = Vec::new();
        for (name, guardrail) in &settings.guardrails {
            let [id, version] = identity(guardrail);
            let copies_of_guardrail = &copies.by_name[name];
            let backend = &copies_of_guardrail[0].backend;
            for source in [Source::Input, Source::Output] {
                // The copies judge alike, so the first stands for all in the cache.
                let scope = [copies.main_region.as_bytes(), id.as_bytes(), version.as_bytes()];
                let keyring = keyring.scoped(&[scope[0], scope[1], scope[2], &[source as u8, window_lines as u8]]);
                targets.push(Arc::new(Self {
                    index: targets.len(),
                    guardrail: name.clone(),
                    source,
                    copies: copies_of_guardrail.clone(),
                    window_lines,
                    lifetime: if guardrail.is_draft() { Duration::ZERO } else { settings.cache.lifetime },
                    block_keys: keyring.scoped(&[b"block"]),
                    window_keys: keyring.scoped(&[b"window"]),
                    run_keys: keyring.scoped(&[b"segment"]),
                    batch_units: settings.batch.units.get(),
                    rates: backend.assumed_rates(source).into(),
                    size_cap: backend.assumed_size_cap().into(),
                }));
            }
        }
        targets
    }

    pub fn takes(&self, submission: &Submission<'_>) -> bool {
        self.guardrail == submission.guardrail && self.is_for_prompts() == (submission.role == Role::Prompt)
    }

    /// A prompt goes whole and alone, since an attack lies in the message as a whole.
    pub fn is_for_prompts(&self) -> bool {
        self.source == Source::Input
    }

    pub fn keeps_verdicts(&self) -> bool {
        !self.lifetime.is_zero()
    }

    /// Whether the two spend the same quota first.
    pub fn competes_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.copies[0].region, &other.copies[0].region)
    }

    /// In units. Every copy can take it, so that a call which has failed can go to any other.
    pub fn largest_call(&self) -> usize {
        let mut units = self.size_cap.load(Ordering::Relaxed);
        for copy in &self.copies {
            units = units.min(copy.region.budget.largest_call(self.rates()) as usize);
        }
        if self.is_for_prompts() { units.max(1) } else { units.clamp(1, self.batch_units) }
    }

    pub fn outlook_at(&self, copy: &GuardrailCopy) -> Outlook {
        copy.region.budget.outlook(self.rates(), self.largest_call() as f64)
    }

    /// What each copy that answers has to offer.
    pub fn outlooks(&self) -> Vec<Outlook> {
        copies::usable(&self.copies).into_iter().map(|copy| self.outlook_at(copy)).collect()
    }

    /// How long text of this size would take if it had all of the quota's rate.
    pub fn time_for(&self, size: usize) -> Duration {
        let units_per_second: f64 = self.outlooks().iter().map(|outlook| outlook.per_second).sum();
        Duration::from_secs_f64(size as f64 / UNIT as f64 / units_per_second)
    }

    /// The units of each policy that one unit of text costs: 0 if it is off, and above 1 with enforced guardrails.
    pub fn rates(&self) -> PerPolicy {
        *self.rates.lock()
    }

    pub fn learn_rates(&self, units_sent: usize, metered: PerPolicy) {
        let rate = |units: f64| if units > 0.0 { (units / units_sent as f64).round().max(1.0) } else { 0.0 };
        *self.rates.lock() = PerPolicy::from_fn(|policy| rate(metered[policy]));
    }

    pub fn learn_size_cap(&self, units: usize) {
        self.size_cap.fetch_min(units.max(1), Ordering::Relaxed);
    }
}

/// An id and a version that change whenever the verdicts may.
fn identity(guardrail: &GuardrailSettings) -> [String; 2] {
    match &guardrail.checks {
        Some(checks) => {
            let scores = [checks.content, checks.prompt_attack, checks.sensitive];
            let scores = scores.map(|score| score.map_or(String::new(), |score| score.0.to_string()));
            [format!("checks {}", scores.join(",")), checks.entities.join(",")]
        }
        None => [&guardrail.id, &guardrail.version].map(|text| text.clone().unwrap_or_default()),
    }
}
