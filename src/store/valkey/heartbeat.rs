//! Twice a second, each replica says that it is there, and learns what the others have done.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::Valkey;
use crate::metrics::METRICS;
use crate::store::Ledger;

const INTERVAL: Duration = Duration::from_millis(500);
/// A store that has just started knows only some of the replicas, so the highest recent count holds.
const COUNTS_KEPT: usize = 10;
const REPLICAS: &str = "turnstop:1:replicas";
const BUSY: &str = "turnstop:1:busy";

/// Marks this process in the first set, and if it is busy in the second. Returns how many others each holds.
const BEAT: &str = "
local now = tonumber(redis.call('TIME')[1])
local others = {}
for place, key in ipairs(KEYS) do
  redis.call('ZREMRANGEBYSCORE', key, '-inf', now - 3)
  redis.call('ZREM', key, ARGV[1])
  others[place] = redis.call('ZCARD', key)
  if place == 1 or ARGV[2] == '1' then redis.call('ZADD', key, now, ARGV[1]) end
end
return others";

pub struct Peers {
    counts: VecDeque<usize>,
    /// The other replicas that are spending.
    pub rivals: usize,
    /// This one has spent since the last beat.
    pub is_busy: bool,
    is_healthy: Option<bool>,
}

impl Peers {
    pub fn assuming(replicas: usize) -> Self {
        Self { counts: [replicas].into(), rivals: 0, is_busy: false, is_healthy: None }
    }

    pub fn replicas(&self) -> usize {
        self.counts.iter().copied().max().unwrap_or(1)
    }

    /// Returns whether this is news.
    pub fn note_health(&mut self, is_healthy: bool) -> bool {
        self.is_healthy.replace(is_healthy) != Some(is_healthy)
    }
}

impl Valkey {
    pub async fn keep_beating(self: Arc<Self>, ledger: Arc<Ledger>) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            self.beat(&ledger).await;
        }
    }

    pub async fn beat(&self, ledger: &Ledger) -> Option<()> {
        // The store may have come back empty, so after a reconnection it is told everything again.
        let is_rejoining = !self.is_up();
        if is_rejoining {
            self.connect().await.inspect_err(|error| self.report_down(&error.to_string())).ok()?;
        }
        let is_busy = std::mem::take(&mut self.peers.lock().is_busy);
        let mut beat = redis::pipe();
        beat.cmd("EVAL").arg(BEAT).arg(2).arg(REPLICAS).arg(BUSY).arg(&self.process).arg(is_busy);
        let ([others, rivals],): ([usize; 2],) = self.ask(&beat).await?;
        {
            let mut peers = self.peers.lock();
            peers.rivals = rivals;
            peers.counts.push_front(others + 1);
            peers.counts.truncate(COUNTS_KEPT);
            METRICS.replicas.set(peers.replicas() as i64);
        }
        self.exchange_usage(ledger, is_rejoining).await?;
        self.exchange_retired(is_rejoining).await?;
        METRICS.store_up.get_or_create(&[]).set(1);
        if self.peers.lock().note_health(true) {
            tracing::info!("joined the store");
        }
        Some(())
    }

    pub async fn leave(&self, ledger: &Ledger) -> Option<()> {
        self.exchange_usage(ledger, true).await?;
        self.ask(redis::pipe().zrem(REPLICAS, &self.process).ignore().zrem(BUSY, &self.process).ignore()).await
    }
}
