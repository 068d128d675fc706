//! One call to Bedrock, paid for before each attempt and settled after it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep};

use super::Failure;
use super::assessment::{Assessment, Hit};
use super::bedrock::Client;
use super::job::{Piece, units};
use super::lane::Lane;
use crate::checkpoint::{PerPolicy, Usage};
use crate::metrics::METRICS;
use crate::store::{Budget, Ledger, Tally};

const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

pub struct Calls {
    pub budget: Budget,
    client: Client,
    ledger: Arc<Ledger>,
    /// When a failure was last logged. An outage would otherwise fill the log.
    logged: Mutex<Option<Instant>>,
    connections: Arc<Semaphore>,
    connection_count: usize,
}

/// The right to one attempt: a connection, and the units that were paid.
pub struct Ticket {
    _connection: Option<OwnedSemaphorePermit>,
    units: usize,
    charged: PerPolicy,
}

impl Calls {
    pub fn new(client: Client, budget: Budget, ledger: Arc<Ledger>, connections: usize) -> Self {
        let connection_count = connections.min(Semaphore::MAX_PERMITS);
        Self {
            budget,
            client,
            ledger,
            logged: Mutex::default(),
            connections: Arc::new(Semaphore::new(connection_count)),
            connection_count,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.connections.available_permits() < self.connection_count
    }

    /// Waits for a free connection.
    pub async fn connect(&self) -> Ticket {
        let connection = self.connections.clone().acquire_owned().await.ok();
        Ticket { _connection: connection, units: 0, charged: PerPolicy::default() }
    }

    /// Waits until the ticket covers `units`.
    pub async fn pay(&self, ticket: &mut Ticket, lane: &Lane, units: usize) {
        if units > ticket.units {
            let charge = lane.rates().times((units - ticket.units) as f64);
            self.budget.charge(charge, u32::from(ticket.units == 0)).await;
            ticket.charged += charge;
            ticket.units = units;
        }
    }

    /// Asks the guardrail about these pieces, and retries what is worth retrying while somebody is waiting.
    pub async fn apply(&self, lane: &Lane, pieces: &[Piece], mut prepaid: Option<Ticket>) -> Result<Vec<Hit>, Failure> {
        let deadline = pieces.iter().map(|piece| piece.order.deadline).max();
        let (mut attempts, mut backoff) = (0, FIRST_BACKOFF);
        loop {
            let outcome = self.attempt(lane, pieces, prepaid.take()).await;
            METRICS
                .bedrock_calls
                .get_or_create(&[("outcome", outcome.as_ref().map_or_else(Failure::label, |_| "ok"))])
                .inc();
            let failure = match outcome {
                Ok(hits) => return Ok(hits),
                Err(failure) => failure,
            };
            if failure == Failure::Throttled {
                self.budget.throttled();
            }
            attempts += 1;
            let pause = backoff.mul_f64(0.25 + 0.75 * fastrand::f64());
            if attempts >= failure.attempts() || Some(Instant::now() + pause) > deadline {
                self.log(lane, &failure);
                return Err(failure);
            }
            sleep(pause).await;
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
        }
    }

    fn log(&self, lane: &Lane, failure: &Failure) {
        let mut logged = self.logged.lock();
        if logged.is_none_or(|at| at.elapsed() >= Duration::from_secs(5)) {
            *logged = Some(Instant::now());
            tracing::warn!(guardrail = lane.name, "{failure}");
        }
    }

    async fn attempt(&self, lane: &Lane, pieces: &[Piece], prepaid: Option<Ticket>) -> Result<Vec<Hit>, Failure> {
        let mut ticket = match prepaid {
            Some(ticket) => ticket,
            None => self.connect().await,
        };
        self.pay(&mut ticket, lane, units(pieces)).await;
        let Assessment { hits, metered, billed } = self.client.apply(lane, pieces).await?;
        // A reply without usage is no reason for a refund.
        if metered.max() > 0.0 {
            self.budget.settle(ticket.charged, metered);
        }
        lane.learn_rates(units(pieces), metered);
        let total: usize = pieces.iter().map(Piece::weight).sum();
        for piece in pieces {
            let share = piece.weight() as f64 / total as f64;
            let usage = Usage { spent: metered.max() * share, saved: 0.0, billed: billed.times(share) };
            *piece.order.usage.lock() += usage;
            self.ledger.record(&piece.order.flow.caller, Tally { usage, ..Tally::default() });
        }
        METRICS.units_spent.inc_by(metered.max());
        billed.iter().for_each(|(policy, &units)| {
            _ = METRICS.units_billed.get_or_create(&[("policy", policy.name())]).inc_by(units)
        });
        hits
    }
}
