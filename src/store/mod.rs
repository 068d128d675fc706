//! What outlives a request: verdicts, the budget, usage and retired secrets. It holds keyed hashes, never text.
//!
//! Each lives in this process. With a `[store]`, replicas also share each through Valkey, and fall back on their own
//! copy whenever that does not answer.

mod bucket;
mod budget;
mod cache;
mod entry;
mod key;
mod ledger;
mod pace;
mod passes;
mod retired_file;
mod valkey;

use std::sync::Arc;

use tokio::task::AbortHandle;

pub use self::budget::{Budget, Outlook};
pub use self::cache::Cache;
pub use self::entry::{Entry, Flag, Label, LabelKind, UnixTime};
pub use self::key::{Key, KeyMap, KeySet, Keyring};
pub use self::ledger::{Day, Ledger, Row, Tally};
pub use self::passes::Passes;
pub use self::retired_file::RetiredFile;
pub use self::valkey::Valkey;
use crate::config::{ConfigError, Settings};

pub struct Store {
    pub keyring: Keyring,
    pub cache: Arc<Cache>,
    pub ledger: Arc<Ledger>,
    pub valkey: Option<Arc<Valkey>>,
    heartbeat: Option<AbortHandle>,
}

impl Store {
    /// A store that does not answer is no fault: it is joined when it does.
    pub async fn open(settings: &Settings) -> Result<Self, ConfigError> {
        let valkey = settings.store.as_ref().map(Valkey::new).transpose()?.map(Arc::new);
        let keyring = valkey.as_ref().map_or_else(Keyring::random, |valkey| Ok(valkey.keyring))?;
        let (cache, ledger) = (Cache::new(&settings.cache, valkey.clone()).into(), Arc::new(Ledger::default()));
        let mut heartbeat = None;
        if let Some(valkey) = &valkey {
            valkey.beat(&ledger).await;
            heartbeat = Some(tokio::spawn(valkey.clone().keep_beating(ledger.clone())).abort_handle());
        }
        Ok(Self { keyring, cache, ledger, valkey, heartbeat })
    }

    pub fn budget(&self, settings: &Settings) -> Budget {
        Budget::new(&settings.budget, self.valkey.clone())
    }

    /// The rows of these days, of all replicas if the store answers. The second value says whether they are complete.
    pub async fn usage(&self, days: std::ops::RangeInclusive<Day>) -> (Vec<Row>, bool) {
        let others = match &self.valkey {
            Some(valkey) => valkey.usage_of_others(days.clone()).await,
            None => Some(Vec::new()),
        };
        let is_complete = others.is_some();
        (self.ledger.rows(days, others.unwrap_or_default()), is_complete)
    }

    /// Hands the last usage to the shared store.
    pub async fn close(&self) {
        self.heartbeat.iter().for_each(AbortHandle::abort);
        if let Some(valkey) = &self.valkey {
            valkey.leave(&self.ledger).await;
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.heartbeat.iter().for_each(AbortHandle::abort);
    }
}
