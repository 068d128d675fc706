//! The verdict cache, bounded in bytes.

use super::passes::Passes;
use super::{Entry, Flag, Key, UnixTime};
use crate::config::CacheSettings;

/// What moka spends on an entry, beside its flags.
const ENTRY_OVERHEAD: usize = 300;

pub struct Cache {
    passes: Passes,
    /// Verdicts with findings: few, and of any size.
    flagged: moka::sync::Cache<Key, Entry>,
}

impl Cache {
    pub fn new(settings: &CacheSettings) -> Self {
        let bytes = settings.megabytes.get().saturating_mul(1 << 20);
        let weigh = |_: &Key, entry: &Entry| {
            let flags: usize = entry.flags.iter().map(|flag| size_of::<Flag>() + flag.label.name.len()).sum();
            (ENTRY_OVERHEAD + flags).try_into().unwrap_or(u32::MAX)
        };
        let flagged = moka::sync::Cache::builder().max_capacity(bytes as u64 / 8).weigher(weigh);
        Self { passes: Passes::within(bytes / 8 * 7), flagged: flagged.time_to_live(settings.lifetime).build() }
    }

    /// The verdicts on whole texts, in order.
    pub async fn verdicts(&self, keys: &[Key]) -> Vec<Option<Entry>> {
        let now = UnixTime::now();
        let flagged = |key| self.flagged.get(key).filter(|entry| entry.expires > now);
        keys.iter().map(|key| flagged(key).or_else(|| self.passes.get(*key, now).map(Entry::passed))).collect()
    }

    /// When the pass of a window expires, if this process knows of one.
    pub fn pass(&self, key: Key, now: UnixTime) -> Option<UnixTime> {
        self.passes.get(key, now)
    }

    pub async fn put(&self, entries: Vec<(Key, Entry)>) {
        for (key, entry) in entries {
            if entry.flags.is_empty() {
                self.passes.insert(key, entry.expires);
            } else {
                self.flagged.insert(key, entry);
            }
        }
    }
}
