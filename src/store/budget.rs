//! The account's quota, as a bucket for each policy's units and one for requests.
//!
//! With a store, the buckets are the shared ones there. While that is down, this replica uses its own, and pays for
//! each token as many times as there are replicas, which divides both the rate and the burst among them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::bucket::Bucket;
use super::pace::Pace;
use super::valkey::{Charge, SharedBudget, Valkey};
use crate::checkpoint::{GuardrailPolicy, PerPolicy};
use crate::config::{BudgetSettings, Quota};
use crate::metrics::METRICS;

/// Calls reach Bedrock less evenly than they leave, so the budget stays a little under the quota.
const HEADROOM: f64 = 0.95;
/// The place of the requests' bucket, after those of the policies.
const REQUESTS: usize = GuardrailPolicy::ALL.len();

pub struct Budget {
    quotas: PerPolicy<Quota>,
    own: Vec<Bucket>,
    shared: Option<SharedBudget>,
    /// The last charge went to the store, so the own buckets are full only for not having been used.
    was_shared: AtomicBool,
    /// Admits one taker at a time, in the order of arrival.
    turnstile: tokio::sync::Mutex<()>,
    pace: Mutex<Pace>,
}

/// What the budget offers to one kind of call, in text units.
#[derive(Clone, Copy, Debug)]
pub struct Outlook {
    pub available: f64,
    pub per_second: f64,
    pub requests_per_second: f64,
    /// The largest call that the quota's burst admits.
    pub largest: f64,
}

impl Budget {
    pub fn new(settings: &BudgetSettings, valkey: Option<Arc<Valkey>>) -> Self {
        let quotas = settings.units();
        for (policy, quota) in quotas.iter() {
            METRICS.budget_units_per_second.get_or_create(&[("policy", policy.name())]).set(quota.per_second as i64);
        }
        let paced = || {
            let all =
                quotas.iter().map(|(policy, quota)| (policy.name(), *quota)).chain([("requests", settings.requests())]);
            all.map(|(name, quota)| {
                (name, Quota { per_second: quota.per_second * HEADROOM, burst: quota.burst * HEADROOM })
            })
        };
        Self {
            quotas,
            own: paced().map(|(_, quota)| Bucket::new(quota)).collect(),
            shared: valkey.map(|valkey| SharedBudget::new(valkey, paced())),
            was_shared: AtomicBool::new(false),
            turnstile: tokio::sync::Mutex::default(),
            pace: Mutex::default(),
        }
    }

    /// Waits for its turn, and then until the units and the requests are paid for.
    pub async fn charge(&self, units: PerPolicy, requests: u32) {
        let _turn = self.turnstile.lock().await;
        let pace = self.pace.lock().share();
        let charges = by_place(units).chain([(REQUESTS, requests.into())]).filter(|&(_, tokens)| tokens > 0.0);
        let charges: Vec<Charge> = charges.map(|(place, tokens)| (place, tokens / pace)).collect();
        if let Some(shared) = &self.shared
            && let Some(wait) = shared.reserve(&charges).await
        {
            self.was_shared.store(true, Ordering::Relaxed);
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
            return;
        }
        if self.was_shared.swap(false, Ordering::Relaxed) {
            self.drain_own();
        }
        // All are charged at the same moment, or one would refill here while it stands still at Bedrock.
        let replicas = self.replicas();
        for &(place, tokens) in &charges {
            self.own[place].ready(tokens * replicas).await;
        }
        for &(place, tokens) in &charges {
            self.own[place].take(tokens * replicas).await;
        }
    }

    /// Corrects a charge from what Bedrock metered.
    pub fn settle(&self, charged: PerPolicy, metered: PerPolicy) {
        for (place, tokens) in by_place(PerPolicy::from_fn(|policy| metered[policy] - charged[policy])) {
            match self.working_store() {
                Some(shared) => shared.correct((place, tokens)),
                None => self.own[place].correct(tokens * self.replicas()),
            }
        }
    }

    /// Bedrock throttled a call, so the burst that the buckets show is not there.
    pub fn throttled(&self) {
        if self.pace.lock().slow_down() {
            self.shared.iter().for_each(SharedBudget::drain);
            self.drain_own();
        }
    }

    /// Empties this process's buckets, as when it takes over from a budget that was in use.
    pub fn drain_own(&self) {
        self.own.iter().for_each(|bucket| bucket.correct(bucket.level().max(0.0)));
    }

    /// `rates` are the units of each policy that one unit of text costs.
    pub fn outlook(&self, rates: PerPolicy) -> Outlook {
        let (pace, store) = (self.pace.lock().share(), self.working_store());
        // A shared bucket's burst goes to whoever comes first, and its rate to all who are spending.
        let (burst_sharers, rate_sharers) =
            store.map_or((self.replicas(), self.replicas()), |shared| (1.0, 1.0 + shared.peers().1 as f64));
        let level = |place: usize| store.map_or_else(|| self.own[place].level(), |shared| shared.level(place));
        let least = |figure: &dyn Fn(GuardrailPolicy) -> f64| {
            rates
                .iter()
                .filter(|(_, rate)| **rate > 0.0)
                .map(|(policy, rate)| figure(policy) / rate)
                .fold(f64::MAX, f64::min)
        };
        Outlook {
            available: least(&|policy| level(policy as usize)) * pace / burst_sharers,
            per_second: least(&|policy| self.own[policy as usize].per_second()) * pace / rate_sharers,
            requests_per_second: self.own[REQUESTS].per_second() * pace / rate_sharers,
            largest: least(&|policy| self.quotas[policy].burst) / burst_sharers,
        }
    }

    fn working_store(&self) -> Option<&SharedBudget> {
        self.shared.as_ref().filter(|shared| shared.is_up())
    }

    fn replicas(&self) -> f64 {
        self.shared.as_ref().map_or(1.0, |shared| shared.peers().0 as f64)
    }
}

fn by_place(units: PerPolicy) -> impl Iterator<Item = Charge> {
    GuardrailPolicy::ALL.into_iter().map(move |policy| (policy as usize, units[policy]))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::{Instant, sleep};

    use super::*;

    fn content(units: f64) -> PerPolicy {
        PerPolicy::from_fn(|policy| if policy == GuardrailPolicy::Content { units } else { 0.0 })
    }

    #[tokio::test(start_paused = true)]
    async fn no_stretch_of_time_holds_more_than_the_quota() {
        for seed in 0..20 {
            let (mut rng, budget) = (fastrand::Rng::with_seed(seed), Budget::new(&BudgetSettings::default(), None));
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
        let budget = Budget::new(&BudgetSettings::default(), None);
        let full = budget.outlook(content(1.0)).per_second;
        budget.throttled();
        let slowed = budget.outlook(content(1.0));
        assert!(slowed.per_second < full * 0.8 && slowed.available <= 0.0);
        sleep(Duration::from_secs(10)).await;
        assert!((budget.outlook(content(1.0)).per_second - full).abs() < 1e-9);
    }
}
