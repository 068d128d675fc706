//! The working tree at the start of a turn: HEAD, and a copy of each file that differs from it.
//!
//! The copies hold no secret. Each is replaced by its hash, and is put back when the turn's text still has it.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::git::Status;
use crate::scan::{Scanner, Subject};
use crate::text;

/// Past this, as in a build folder that nobody ignored, files are only stamped.
const MOST_BYTES: u64 = 32 << 20;
const STAND_IN: &str = "[turnstop secret ";
const HASH_DIGITS: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub head: Option<String>,
    files: BTreeMap<String, Copy>,
}

#[derive(Serialize, Deserialize)]
struct Copy {
    /// None for a file that was deleted.
    stamp: Option<String>,
    text: Option<String>,
}

impl Snapshot {
    pub fn of_head(head: Option<String>) -> Self {
        Self { head, files: BTreeMap::new() }
    }

    pub fn take(root: &Path, status: &Status, scanner: &Scanner) -> Self {
        let mut room = MOST_BYTES;
        let copy = |path: &Path| {
            let metadata = fs::symlink_metadata(root.join(path)).ok();
            let size = metadata
                .as_ref()
                .filter(|metadata| metadata.is_file())
                .map(Metadata::len)
                .filter(|&size| size <= room / 2);
            let text = size.and_then(|_| text::decode_unless_binary(&fs::read(root.join(path)).ok()?));
            room -= size.filter(|_| text.is_some()).unwrap_or(0);
            (
                path.to_string_lossy().into_owned(),
                Copy { stamp: metadata.as_ref().map(stamp), text: text.map(|text| hide(scanner, path, &text)) },
            )
        };
        Self { head: status.head.clone(), files: status.dirty.keys().map(AsRef::as_ref).map(copy).collect() }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(Path::new)
    }

    pub fn is_unchanged(&self, path: &Path, now: Option<&Metadata>) -> bool {
        self.files.get(&*path.to_string_lossy()).is_some_and(|copy| copy.stamp == now.map(stamp))
    }

    /// The file as it was, if it differed from HEAD. Its secrets are still hidden.
    pub fn text(&self, path: &Path) -> Option<&str> {
        self.files.get(&*path.to_string_lossy())?.text.as_deref()
    }

    /// Puts those secrets back into a copy that `current` has too.
    pub fn reveal(copy: &str, scanner: &Scanner, path: &Path, current: &str) -> String {
        let mut parts = copy.split(STAND_IN);
        let mut revealed = parts.next().unwrap_or_default().to_owned();
        if revealed.len() < copy.len() {
            let secrets: foldhash::HashMap<String, &str> = secrets(scanner, path, current)
                .into_iter()
                .map(|bytes| (hash(&current[bytes.clone()]), &current[bytes]))
                .collect();
            for part in parts {
                match part.split_once(']').and_then(|(hash, rest)| Some((secrets.get(hash)?, rest))) {
                    Some((secret, rest)) => revealed.extend([secret, rest]),
                    None => revealed.extend([STAND_IN, part]),
                }
            }
        }
        revealed
    }
}

fn hide(scanner: &Scanner, path: &Path, text: &str) -> String {
    let (mut hidden, mut copied) = (String::with_capacity(text.len()), 0);
    for bytes in secrets(scanner, path, text) {
        hidden.extend([&text[copied..bytes.start], STAND_IN, &hash(&text[bytes.clone()]), "]"]);
        copied = bytes.end;
    }
    hidden + &text[copied..]
}

fn secrets(scanner: &Scanner, path: &Path, text: &str) -> Vec<std::ops::Range<usize>> {
    scanner.scan(Subject::secrets_of_file(&path.to_string_lossy(), text)).secrets
}

fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_hex()[..HASH_DIGITS].to_owned()
}

/// Changes whenever the file does. The time of the last change of status cannot be set back.
fn stamp(metadata: &Metadata) -> String {
    #[cfg(unix)]
    let changed =
        (std::os::unix::fs::MetadataExt::ctime(metadata), std::os::unix::fs::MetadataExt::ctime_nsec(metadata));
    #[cfg(not(unix))]
    let changed = metadata.modified().ok();
    format!("{} {changed:?}", metadata.len())
}
