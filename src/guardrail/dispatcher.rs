//! The one task that turns waiting text into calls. When idle it sends at once; while it waits, batches fill.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};

use super::Failure;
use super::calls::{Calls, Ticket};
use super::job::{Order, Piece, units};
use super::lane::Lane;
use super::queue::{Backlog, Queue};
use super::segment::Outcome;
use super::trace::Tracer;
use crate::checkpoint::UNIT;
use crate::config::BatchSettings;
use crate::metrics::METRICS;

/// The time to leave between the start of a call and the deadline.
const CALL_TIME: Duration = Duration::from_millis(500);
/// However patient a caller is, its text is admitted only this far ahead.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Text is still sent this long after its deadline, for the retry to find in the cache.
const GRACE: Duration = Duration::from_secs(10);
const QUEUE_BYTES: usize = 32 << 20;
/// A batch that fills less of its units than this may wait for more text.
const WELL_FILLED: f64 = 0.92;
/// Out of quota, a batch takes about this much of it, so that a newcomer is never far from the next call.
const SLICE: Duration = Duration::from_millis(150);
const SMALLEST_SLICE_UNITS: f64 = 4.0;

pub struct Dispatcher {
    shared: Arc<Shared>,
    task: AbortHandle,
}

struct Shared {
    calls: Calls,
    settings: BatchSettings,
    queue: Mutex<Queue>,
    arrival: Notify,
}

/// How much of a request's text the queue takes.
pub struct Admission {
    pub weight: usize,
    /// Set when that is not all of it.
    pub refusal: Option<Failure>,
}

impl Dispatcher {
    pub fn start(calls: Calls, settings: BatchSettings) -> Self {
        let shared = Arc::new(Shared { calls, settings, queue: Mutex::default(), arrival: Notify::new() });
        Self { task: tokio::spawn(shared.clone().run()).abort_handle(), shared }
    }

    pub fn batch_capacity(&self, lane: &Lane) -> usize {
        self.shared.batch_units(lane) * UNIT
    }

    /// Judges by the quota and the fair shares how much of `weight` can be served before the order's deadline.
    pub fn admit(&self, order: &Order, weight: usize) -> Admission {
        let outlook = self.shared.calls.budget.outlook(order.lane.rates());
        let by_requests = outlook.requests_per_second * self.shared.batch_units(&order.lane) as f64;
        let per_second = outlook.per_second.min(by_requests) * UNIT as f64;
        let time = order.deadline.saturating_duration_since(Instant::now() + CALL_TIME).min(LONGEST_WAIT);
        let in_time = outlook.available.max(0.0) * UNIT as f64 + per_second * time.as_secs_f64();

        let queue = self.shared.queue.lock();
        let (share, queued) = queue.share_of(order, in_time);
        if order.units_left.is_some_and(|left| weight > 0 && (queued + weight) as f64 > left * UNIT as f64) {
            return Admission { weight: 0, refusal: Some(Failure::DailyCap) };
        }
        let room = (share as usize).min(QUEUE_BYTES.saturating_sub(queue.weight()));
        // By then, all that this flow has in the queue should be through.
        let drained = Duration::from_secs_f64((queued + room) as f64 / per_second).min(time) + CALL_TIME;
        Admission {
            weight: weight.min(room),
            refusal: (weight > room).then_some(Failure::Busy { retry_after: drained }),
        }
    }

    pub fn submit(&self, pieces: Vec<Piece>) {
        let linger = if self.shared.calls.is_busy() { self.shared.settings.linger_ms } else { 0 };
        let patience = Instant::now() + Duration::from_millis(linger.into());
        let mut queue = self.shared.queue.lock();
        pieces.into_iter().for_each(|piece| queue.push(piece, patience));
        METRICS.queued_units.set((queue.weight() / UNIT) as i64);
        self.shared.arrival.notify_one();
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Shared {
    async fn run(self: Arc<Self>) {
        loop {
            self.ripen().await;
            let mut ticket = self.calls.connect().await;
            let Some(Backlog { lane, weight, .. }) = self.queue.lock().backlog() else { continue };
            // Shared batches are packed after the wait for quota, so that they take in what arrives during it.
            let mut size = self.batch_units(&lane);
            if !lane.is_for_prompts() {
                size = size.min(weight.div_ceil(UNIT)).min(self.affordable_units(&lane));
                self.calls.pay(&mut ticket, &lane, size).await;
            }
            let mut batch = self.queue.lock().take(&lane, size * UNIT);
            METRICS.queued_units.set((self.queue.lock().weight() / UNIT) as i64);
            // A piece that is dropped is reported as late.
            batch.retain(|piece| piece.order.deadline + GRACE > Instant::now());
            if !batch.is_empty() {
                self.calls.pay(&mut ticket, &lane, units(&batch)).await;
                tokio::spawn(self.clone().send(lane, batch, ticket));
            }
        }
    }

    /// Waits until some text is worth sending, or has waited long enough.
    async fn ripen(&self) {
        loop {
            let backlog = self.queue.lock().backlog();
            let Some(Backlog { lane, weight, patience, holds_up_others }) = backlog else {
                self.arrival.notified().await;
                continue;
            };
            let is_full =
                weight as f64 >= (weight.div_ceil(UNIT).min(self.batch_units(&lane)) * UNIT) as f64 * WELL_FILLED;
            let is_ripe = is_full || holds_up_others || lane.is_for_prompts() || patience <= Instant::now();
            if is_ripe || timeout_at(patience, self.arrival.notified()).await.is_err() {
                return;
            }
        }
    }

    async fn send(self: Arc<Self>, lane: Arc<Lane>, batch: Vec<Piece>, ticket: Ticket) {
        let size = units(&batch);
        let can_shrink = size > 1 && (batch.len() > 1 || batch.iter().any(|piece| piece.cut_before(0).is_some()));
        match self.calls.apply(&lane, &batch, Some(ticket)).await {
            Ok(hits) => Tracer::new(&self.calls, &lane).attribute(batch, hits).await,
            Err(Failure::TooLarge { cap }) if can_shrink => {
                lane.learn_size_cap(cap.filter(|&cap| cap < size).unwrap_or(size / 2));
                let mut queue = self.queue.lock();
                batch.into_iter().rev().for_each(|piece| queue.restore(piece));
                self.arrival.notify_one();
            }
            Err(failure) => batch.iter().for_each(|piece| piece.report(Outcome::Failed(failure.clone()))),
        }
    }

    fn batch_units(&self, lane: &Lane) -> usize {
        let largest = (self.calls.budget.outlook(lane.rates()).largest as usize).clamp(1, lane.size_cap().min(1000));
        if lane.is_for_prompts() { largest } else { largest.min(self.settings.units.get()) }
    }

    fn affordable_units(&self, lane: &Lane) -> usize {
        let outlook = self.calls.budget.outlook(lane.rates());
        let per_request = (outlook.per_second / outlook.requests_per_second).ceil();
        let slice = (outlook.per_second * SLICE.as_secs_f64()).max(SMALLEST_SLICE_UNITS).max(per_request);
        outlook.available.max(slice) as usize
    }
}
