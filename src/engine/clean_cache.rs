//! Remembers which texts the scanners found nothing in. A gateway sends the same history with every turn, and hashing
//! it is several times faster than scanning it.

use crate::checkpoint::Check;
use crate::config::ConfigError;
use crate::scan::{Scan, Subject, Work};
use crate::store::{Key, Keyring, Passes, UnixTime};

const BYTES: usize = 8 << 20;

pub struct CleanCache {
    keyring: Keyring,
    known: Passes,
}

impl CleanCache {
    pub fn new() -> Result<Self, ConfigError> {
        Ok(Self { keyring: Keyring::random()?, known: Passes::within(BYTES) })
    }

    /// `scan` must use the same rules on every call.
    pub fn scan<'r>(&self, subject: Subject<'_>, work: &Work<'_>, scan: impl FnOnce() -> Scan<'r>) -> Scan<'r> {
        let key = self.key(subject);
        if self.known.get(key, UnixTime::now()).is_some() {
            return Scan::default();
        }

        let scan = scan();
        // A text that borrows work must do so every time, or a request would finish only when others came before it.
        if scan.detections.is_empty()
            && scan.unfinished.is_empty()
            && !scan.depends_on_other_files
            && !work.has_borrowed()
        {
            self.known.insert(key, UnixTime::NEVER);
        }
        scan
    }

    /// Covers all that a scan is given. Naming each field makes a new one a compile error here.
    fn key(&self, subject: Subject<'_>) -> Key {
        let Subject { text, path, language, role, checks } = subject;
        let kind = [language as u8, role as u8, path.is_some().into()];
        let checks = Check::ALL.map(|check| checks.contains(check).into());
        self.keyring.key_of_parts(&[text.as_bytes(), path.unwrap_or_default().as_bytes(), &kind, &checks])
    }
}
