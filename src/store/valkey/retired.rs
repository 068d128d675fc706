//! Shared retired secrets. The set only grows, and each replica writes back what it knows, so it outlives the store.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::Valkey;
use crate::scan::{Retired, RetiredSecret};

const KEY: &str = "turnstop:1:retired";

/// Digests, as JSON.
#[derive(Default)]
pub struct RetiredSet(Mutex<BTreeSet<String>>);

impl Valkey {
    pub fn retired(&self) -> Retired {
        let known = self.retired.0.lock();
        Retired::new(
            self.keyring.scoped(&[b"retired"]).into(),
            known.iter().filter_map(|json| serde_json::from_str::<RetiredSecret>(json).ok()),
        )
    }

    /// Changes whenever [`Self::retired`] does.
    pub fn retired_count(&self) -> usize {
        self.retired.0.lock().len()
    }

    /// `None` if the store did not take it.
    pub async fn retire(&self, secret: &str) -> Option<()> {
        let digest = serde_json::to_string(&self.retired().digest(secret)?).ok()?;
        self.retired.0.lock().insert(digest);
        self.exchange_retired(true).await
    }

    pub(super) async fn exchange_retired(&self, all: bool) -> Option<()> {
        if all || self.ask::<(usize,)>(redis::pipe().scard(KEY)).await?.0 != self.retired_count() {
            let mut commands = redis::pipe();
            self.retired.0.lock().iter().for_each(|digest| _ = commands.sadd(KEY, digest).ignore());
            let (shared,): (Vec<String>,) = self.ask(commands.smembers(KEY)).await?;
            self.retired.0.lock().extend(shared);
        }
        Some(())
    }
}
