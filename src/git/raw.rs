//! Parses the output of `--raw -z`, in which no path is quoted and no content can pass for a header.

use std::path::PathBuf;

use crate::paths;

/// What one commit, or the index, does to one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub renamed_from: Option<PathBuf>,
    pub kind: Kind,
    /// Blob ids. A new file has no old one, a merge may have several, and a deleted file has no new one.
    pub old: Vec<String>,
    pub new: Option<String>,
    pub commit: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Link,
    Submodule,
}

impl Kind {
    pub(super) fn of_mode(mode: &str) -> Self {
        match mode {
            "120000" => Self::Link,
            "160000" => Self::Submodule,
            _ => Self::File,
        }
    }
}

impl Change {
    pub fn add_old(&mut self, ids: impl IntoIterator<Item = String>) {
        for id in ids {
            if !self.old.contains(&id) {
                self.old.push(id);
            }
        }
    }
}

/// `None` if the output is not in that form.
pub fn changes(output: &[u8]) -> Option<Vec<Change>> {
    let (mut changes, mut commit) = (Vec::new(), None);
    let mut fields = output.split(|&byte| byte == 0).filter(|field| !field.is_empty());
    while let Some(field) = fields.next() {
        let header = str::from_utf8(field).ok()?;
        // There is a colon for each parent, and then a mode and an id for each and for the result.
        let parents = header.len() - header.trim_start_matches(':').len();
        if parents == 0 {
            commit = Some(header.trim().to_owned());
            continue;
        }
        let words: Vec<&str> = header[parents..].split(' ').collect();
        let (modes, rest) = words.split_at_checked(parents + 1)?;
        let (ids, [status]) = rest.split_at_checked(parents + 1)? else { return None };
        let renamed_from =
            if parents == 1 && status.starts_with(['R', 'C']) { Some(path(fields.next()?)) } else { None };
        let (kind, new) = (Kind::of_mode(modes[parents]), object(ids[parents]));
        let mut change =
            Change { path: path(fields.next()?), renamed_from, kind, old: Vec::new(), new, commit: commit.clone() };
        change.add_old(
            (0..parents)
                .filter(|&parent| Kind::of_mode(modes[parent]) == Kind::File)
                .filter_map(|parent| object(ids[parent])),
        );
        // What only warned in a test, or was not looked for in a document, is new where it now stands.
        if change.renamed_from.as_ref().is_some_and(|from| !paths::are_judged_alike(from, &change.path)) {
            (change.renamed_from, change.old) = (None, Vec::new());
        }
        changes.push(change);
    }
    Some(changes)
}

/// An id of zeros, of any length, stands for no object.
pub fn object(id: &str) -> Option<String> {
    id.bytes().any(|digit| digit != b'0').then(|| id.to_owned())
}

pub(super) fn path(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}
