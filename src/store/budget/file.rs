//! The buckets that a user's commands share when there is no store: for each, the time at which it is full again.
//!
//! The file is only a help against throttles. If it cannot be used, a command goes on with its own buckets.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{Seek, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

/// A holder needs microseconds, unless it has been suspended.
const LOCK_ATTEMPTS: usize = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(1);
/// A later time comes from a jump of the clock.
const LONGEST_REFILL: Duration = Duration::from_secs(120);

/// No other process can use the file until this is dropped.
pub struct LockedFile {
    file: File,
    full_at: BTreeMap<String, SystemTime>,
}

impl LockedFile {
    pub async fn open(path: &Path) -> Option<Self> {
        fs::create_dir_all(path.parent()?).ok()?;
        let file = crate::files::private().read(true).create(true).truncate(false).open(path).ok()?;
        for _ in 0..LOCK_ATTEMPTS {
            match file.try_lock() {
                Ok(()) => {
                    let full_at = serde_json::from_reader(std::io::BufReader::new(&file)).unwrap_or_default();
                    return Some(Self { file, full_at });
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_PAUSE).await,
                Err(TryLockError::Error(_)) => break,
            }
        }
        None
    }

    /// `None` for a bucket that nobody has used.
    pub fn until_full(&self, bucket: &str) -> Option<Duration> {
        let time = self.full_at.get(bucket)?.duration_since(SystemTime::now()).unwrap_or_default();
        Some(time.min(LONGEST_REFILL))
    }

    pub fn set_until_full(&mut self, bucket: &str, time: Duration) {
        self.full_at.insert(bucket.to_owned(), SystemTime::now() + time);
    }

    pub fn save(mut self) -> std::io::Result<()> {
        let contents = serde_json::to_vec(&self.full_at)?;
        self.file.rewind()?;
        self.file.write_all(&contents)?;
        self.file.set_len(contents.len() as u64)
    }
}
