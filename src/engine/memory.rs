//! Remembers which texts the scanners found nothing in. A gateway sends the same history with every turn, and hashing
//! it is several times faster than scanning it.

use crate::checkpoint::{Check, Checks};
use crate::config::ConfigError;
use crate::scan::{Scan, Scanner, Subject};
use crate::store::{Keyring, Passes, UnixTime};

const BYTES: usize = 8 << 20;

pub struct CleanTexts {
    keyring: Keyring,
    known: Passes,
}

impl CleanTexts {
    pub fn new() -> Result<Self, ConfigError> {
        Ok(Self { keyring: Keyring::random()?, known: Passes::within(BYTES) })
    }

    /// The scanner must be the same on every call.
    pub fn scan<'r>(&self, scanner: &'r Scanner, subject: Subject<'_>) -> Scan<'r> {
        let is_on = |check| u8::from(Checks::contains(subject.checks, check));
        let how = [subject.language as u8, subject.role as u8, is_on(Check::Unsafe), is_on(Check::Commands)];
        let (key, now) = (self.keyring.key_of_parts(&[subject.text.as_bytes(), &how]), UnixTime::now());
        if self.known.get(key, now).is_some() {
            return Scan::default();
        }
        let scan = scanner.scan(subject);
        if scan.detections.is_empty() && scan.unfinished.is_empty() {
            self.known.insert(key, UnixTime::NEVER);
        }
        scan
    }
}
