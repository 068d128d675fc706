//! The account's quota, as a bucket for each policy's units and one for requests.

use parking_lot::Mutex;

use super::bucket::Bucket;
use super::pace::Pace;
use crate::checkpoint::PerPolicy;
use crate::config::{BudgetSettings, Quota};

/// Calls reach Bedrock less evenly than they leave, so the budget stays a little under the quota.
const HEADROOM: f64 = 0.95;

pub struct Budget {
    quotas: PerPolicy<Quota>,
    units: PerPolicy<Bucket>,
    requests: Bucket,
    /// Admits one taker at a time, in the order of arrival.
    turnstile: tokio::sync::Mutex<()>,
    pace: Mutex<Pace>,
}

/// What the budget offers to one kind of call, in text units.
#[derive(Clone, Copy, Debug)]
pub struct Outlook {
    pub available: f64,
    pub per_second: f64,
    /// The largest call that the quota's burst admits.
    pub largest: f64,
}

impl Budget {
    pub fn new(settings: &BudgetSettings) -> Self {
        let bucket = |quota: Quota| {
            Bucket::new(Quota { per_second: quota.per_second * HEADROOM, burst: quota.burst * HEADROOM })
        };
        let quotas = settings.units();
        Self {
            quotas,
            units: PerPolicy::from_fn(|policy| bucket(quotas[policy])),
            requests: bucket(settings.requests()),
            turnstile: tokio::sync::Mutex::default(),
            pace: Mutex::default(),
        }
    }

    /// Waits for its turn, and then until the units and the requests are paid for.
    pub async fn charge(&self, units: PerPolicy, requests: u32) {
        let _turn = self.turnstile.lock().await;
        let dearer = 1.0 / self.pace.lock().share();
        let charges = || {
            let units = self.units.iter().map(|(policy, bucket)| (bucket, units[policy] * dearer));
            units.chain([(&self.requests, f64::from(requests) * dearer)]).filter(|&(_, tokens)| tokens > 0.0)
        };
        // All are charged at the same moment, or one would refill here while it stands still at Bedrock.
        for (bucket, tokens) in charges() {
            bucket.ready(tokens).await;
        }
        for (bucket, tokens) in charges() {
            bucket.take(tokens).await;
        }
    }

    /// Corrects a charge from what Bedrock metered.
    pub fn settle(&self, charged: PerPolicy, metered: PerPolicy) {
        for (policy, bucket) in self.units.iter() {
            bucket.correct(metered[policy] - charged[policy]);
        }
    }

    /// Bedrock throttled a call, so the burst that the buckets show is not there.
    pub fn throttled(&self) {
        if self.pace.lock().slow_down() {
            for bucket in self.units.iter().map(|(_, bucket)| bucket).chain([&self.requests]) {
                bucket.correct(bucket.level().max(0.0));
            }
        }
    }

    /// `rates` are the units of each policy that one unit of text costs.
    pub fn outlook(&self, rates: PerPolicy) -> Outlook {
        let share = self.pace.lock().share();
        let unlimited = Outlook { available: f64::MAX, per_second: f64::MAX, largest: f64::MAX };
        self.units.iter().filter(|&(policy, _)| rates[policy] > 0.0).fold(unlimited, |least, (policy, bucket)| {
            Outlook {
                available: least.available.min(bucket.level() * share / rates[policy]),
                per_second: least.per_second.min(bucket.per_second() * share / rates[policy]),
                largest: least.largest.min(self.quotas[policy].burst / rates[policy]),
            }
        })
    }

    pub fn requests_per_second(&self) -> f64 {
        self.requests.per_second() * self.pace.lock().share()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::checkpoint::GuardrailPolicy;

    fn content(units: f64) -> PerPolicy {
        PerPolicy::from_fn(|policy| if policy == GuardrailPolicy::Content { units } else { 0.0 })
    }

    #[tokio::test(start_paused = true)]
    async fn no_stretch_of_time_holds_more_than_the_quota() {
        for seed in 0..20 {
            let (mut rng, budget) = (fastrand::Rng::with_seed(seed), Budget::new(&BudgetSettings::default()));
            let (mut level, mut at) = (25.0_f64, Instant::now());
            for _ in 0..200 {
                let (charged, unused) = (f64::from(rng.u32(1..=25)), f64::from(rng.u32(0..3)) / 3.0);
                let metered = (charged * (1.0 - unused)).ceil();
                budget.charge(content(charged), 1).await;
                level = (level + at.elapsed().as_secs_f64() * 25.0).min(25.0) - metered;
                at = Instant::now();
                assert!(level >= 0.0, "seed {seed}: overdrawn by {level}");
                budget.settle(content(charged), content(metered));
                if rng.u8(..5) == 0 {
                    sleep(Duration::from_millis(rng.u64(..3000))).await;
                }
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_throttle_slows_it_and_it_recovers() {
        let budget = Budget::new(&BudgetSettings::default());
        let full = budget.outlook(content(1.0)).per_second;
        budget.throttled();
        let slowed = budget.outlook(content(1.0));
        assert!(slowed.per_second < full * 0.8 && slowed.available <= 0.0);
        sleep(Duration::from_secs(10)).await;
        assert!((budget.outlook(content(1.0)).per_second - full).abs() < 1e-9);
    }
}
