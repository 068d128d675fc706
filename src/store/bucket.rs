//! A token bucket whose charges can be corrected afterwards.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::middleware::StateInformationMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{RateLimiter, clock};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use crate::config::Quota;

/// governor counts in whole cells, and charges are fractions.
const CELLS_PER_TOKEN: f64 = 100.0;

/// It must have one taker at a time: takers that compete starve the large ones.
pub struct Bucket {
    quota: Quota,
    limiter: RateLimiter<NotKeyed, InMemoryState, TokioClock, StateInformationMiddleware>,
    books: Mutex<Books>,
}

struct Books {
    /// What the limiter held after the last charge.
    left: f64,
    at: Instant,
    /// governor has no refund, so a correction waits here for the next charge. Negative is a credit.
    owed: f64,
}

impl Bucket {
    pub fn new(quota: Quota) -> Self {
        let period = Duration::from_secs_f64(1.0 / (quota.per_second * CELLS_PER_TOKEN)) + Duration::from_nanos(1);
        let rate = governor::Quota::with_period(period).unwrap_or(governor::Quota::per_second(NonZeroU32::MAX));
        Self {
            quota,
            limiter: RateLimiter::direct_with_clock(rate.allow_burst(cells(quota.burst)), TokioClock).with_middleware(),
            books: Mutex::new(Books { left: quota.burst, at: Instant::now(), owed: 0.0 }),
        }
    }

    pub fn per_second(&self) -> f64 {
        self.quota.per_second
    }

    /// The tokens that could be taken now.
    pub fn level(&self) -> f64 {
        let books = self.books.lock();
        (self.refilled(&books) - books.owed).min(self.quota.burst)
    }

    /// Waits until the bucket could pay `tokens`, or is full.
    pub async fn ready(&self, tokens: f64) {
        let short = tokens.min(self.quota.burst) - self.level();
        if tokens > 0.0 && short > 0.0 {
            sleep(Duration::from_secs_f64(short / self.quota.per_second)).await;
        }
    }

    pub async fn take(&self, tokens: f64) {
        let mut due = {
            let mut books = self.books.lock();
            // A credit cannot lift the bucket above its brim.
            let due = tokens + books.owed.max(self.refilled(&books) - self.quota.burst);
            books.owed = due.min(0.0);
            due
        };
        while due > 0.0 {
            let part = due.min(self.quota.burst);
            match self.limiter.check_n(cells(part)) {
                Ok(Ok(state)) => {
                    let mut books = self.books.lock();
                    (books.left, books.at) =
                        (f64::from(state.remaining_burst_capacity()) / CELLS_PER_TOKEN, Instant::now());
                    due -= part;
                }
                Ok(Err(refusal)) => sleep_until(refusal.earliest_possible().into()).await,
                Err(_) => unreachable!("a part is at most the burst"),
            }
        }
    }

    /// Adds to the next charge, or with a negative amount takes from it.
    pub fn correct(&self, tokens: f64) {
        self.books.lock().owed += tokens;
    }

    fn refilled(&self, books: &Books) -> f64 {
        (books.left + books.at.elapsed().as_secs_f64() * self.quota.per_second).min(self.quota.burst)
    }
}

fn cells(tokens: f64) -> NonZeroU32 {
    NonZeroU32::new((tokens * CELLS_PER_TOKEN).ceil() as u32).unwrap_or(NonZeroU32::MIN)
}

/// Lets tests run the limiter on paused time.
#[derive(Clone)]
struct TokioClock;

impl clock::Clock for TokioClock {
    type Instant = std::time::Instant;

    fn now(&self) -> Self::Instant {
        Instant::now().into_std()
    }
}
