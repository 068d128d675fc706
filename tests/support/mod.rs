//! What the tests and the benchmarks share: the real binary, in a folder and an environment of its own.

#![allow(dead_code, unused_imports, clippy::unwrap_used, reason = "each user needs a part, and a failure is a panic")]

pub mod sample;
pub mod sandbox;
pub mod server;
pub mod simulator;

pub use sandbox::{Outcome, Sandbox};
pub use server::{Server, guarded};
pub use simulator::{Fault, Options, Simulator, judge};
use turnstop::checkpoint::Verdict;

/// The ids of a verdict's findings, in order.
pub fn rules_of(verdict: &Verdict) -> Vec<&str> {
    verdict.findings.iter().map(|finding| finding.rule_id.as_str()).collect()
}

/// Waits until something holds, for half a minute at most.
pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..1500 {
        if holds().await {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    panic!("it never came to hold");
}
