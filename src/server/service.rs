//! What every route does with a request, whatever its protocol.

use std::time::Duration;

use http::HeaderMap;
use tokio::time::Instant;

use super::refusal::Refusal;
use crate::checkpoint::{Caller, Request, Verdict};
use crate::config::{Limits, Settings};
use crate::engine::Engine;
use crate::guardrail::Terms;

/// The answer leaves this much before the caller's deadline, so that it is an UNDECIDED with a reason and not an error.
const WAY_BACK: Duration = Duration::from_millis(100);

pub struct Service {
    pub(super) engine: Engine,
    pub(super) limits: Limits,
}

impl Service {
    pub fn new(engine: Engine, settings: &Settings) -> Self {
        Self { engine, limits: settings.limits }
    }

    pub(super) fn terms(&self, headers: &HeaderMap) -> Terms {
        let asked = headers.get("grpc-timeout").and_then(|timeout| parse_timeout(timeout.to_str().ok()?));
        let time = asked.map_or(self.limits.deadline, |asked| asked - WAY_BACK.min(asked / 5));
        Terms { caller: Caller::anonymous(), deadline: Instant::now() + time }
    }

    pub(super) async fn check(&self, request: Request, terms: &Terms) -> Result<Verdict, Refusal> {
        let limit = self.limits.request_blocks.get();
        if request.blocks.len() > limit {
            return Err(Refusal::TooLarge { what: "blocks", limit });
        }
        Ok(self.engine.inspector().policy().enforce(self.engine.check(&request, terms).await))
    }
}

/// gRPC's form: up to eight digits and a unit.
fn parse_timeout(text: &str) -> Option<Duration> {
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?).filter(|_| text.len() <= 9)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    Some((unit * count.parse().ok()?).min(Duration::from_secs(3600)))
}
