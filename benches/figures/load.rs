//! Callers that send at a fixed pace, whether or not they have been answered.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep_until};
use turnstop::api::{Client, ClientError};
use turnstop::checkpoint::{Block, Boundary, Decision, Request, Role};

use crate::support::simulator::{Call, Totals};
use crate::support::{Options, Simulator, guarded};

/// A server's own deadline, for requests that bring none.
pub const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Answer {
    pub sent: Instant,
    pub seconds: f64,
    /// `None` if the request was lost.
    pub decision: Option<Decision>,
}

impl Answer {
    pub fn is_decided(&self) -> bool {
        matches!(self.decision, Some(Decision::Allow | Decision::Block))
    }
}

pub async fn ask(client: &Client, blocks: Vec<Block>) -> Answer {
    let sent = Instant::now();
    let verdict: Result<_, ClientError> = client.check(Request::new(Boundary::Turn, blocks), DEADLINE).await;
    Answer { sent, seconds: sent.elapsed().as_secs_f64(), decision: verdict.ok().map(|verdict| verdict.decision()) }
}

pub async fn ask_code(client: &Client, text: String) -> Answer {
    ask(client, vec![Block::new(Role::Code, text)]).await
}

pub async fn paced<T>(per_second: f64, seconds: f64, send: impl AsyncFn(u64) -> T) -> Vec<T> {
    let start = Instant::now();
    let at_its_time = async |nth: u64| {
        sleep_until(start + Duration::from_secs_f64(nth as f64 / per_second)).await;
        nth
    };
    stream::iter(0..(per_second * seconds) as u64)
        .then(at_its_time)
        .map(|nth| send(nth))
        .buffer_unordered(usize::MAX)
        .collect()
        .await
}

/// A simulator with this quota and a realistic latency, and settings whose budget is the same.
pub async fn quota(figures: [u32; 3]) -> (Simulator, String) {
    let [units, burst, requests] = figures.map(f64::from);
    let simulator = Simulator::start(Options::realistic().with_quota(units, burst, requests)).await;
    let settings = guarded(&simulator, figures);
    (simulator, settings)
}

/// The part of the quota that carried text between two moments.
pub fn fill(calls: &[Call], from: Instant, seconds: u64, units_per_second: f64) -> f64 {
    let during = from.into_std()..from.into_std() + Duration::from_secs(seconds);
    let calls: Vec<Call> = calls.iter().filter(|call| during.contains(&call.at)).cloned().collect();
    Totals::of(&calls).characters as f64 / 1000.0 / (units_per_second * seconds as f64)
}

pub fn throttled(totals: Totals) -> f64 {
    totals.throttled as f64 / totals.calls as f64
}
