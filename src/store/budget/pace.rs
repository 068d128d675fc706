//! A throttle means that someone else uses the quota too: slow down sharply, then recover steadily.

use std::time::Duration;

use tokio::time::Instant;

const SLOWDOWN: f64 = 0.7;
const FLOOR: f64 = 0.1;
const RECOVERY_PER_SECOND: f64 = 0.1;
/// Calls that were already under way are throttled together, and count as one warning.
const SAME_WARNING: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Pace {
    slowed: Option<(Instant, f64)>,
}

impl Pace {
    /// The part of the budget to use, up to 1.
    pub fn share(&self) -> f64 {
        self.slowed.map_or(1.0, |(at, share)| (share + at.elapsed().as_secs_f64() * RECOVERY_PER_SECOND).min(1.0))
    }

    /// Returns whether this was news.
    pub fn slow_down(&mut self) -> bool {
        let news = self.slowed.is_none_or(|(at, _)| at.elapsed() >= SAME_WARNING);
        if news {
            self.slowed = Some((Instant::now(), (self.share() * SLOWDOWN).max(FLOOR)));
        }
        news
    }
}
