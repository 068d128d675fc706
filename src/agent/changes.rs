//! What a turn changed, by whatever tool, and what each file was before.
//!
//! HEAD may have moved. Commits that the turn made are its work; those that it only checked out or pulled are not.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::Snapshot;
use crate::git::{Git, GitError, History, Status};

pub struct TurnChange {
    pub path: PathBuf,
    /// Blobs of other versions that the turn did not write, beside the one at its start.
    pub inherited: Vec<String>,
    /// None if the turn deleted it.
    pub metadata: Option<fs::Metadata>,
}

pub struct TurnChanges {
    pub files: Vec<TurnChange>,
    /// The commits that the turn made.
    pub history: History,
}

impl TurnChanges {
    pub fn since(snapshot: &Snapshot, git: &Git, root: &Path, status: &Status) -> Result<Self, GitError> {
        let history = match &status.head {
            Some(head) if status.head != snapshot.head => {
                git.history(&own_commits(git, head, snapshot.head.as_deref())?)?
            }
            _ => History::default(),
        };
        let mut inherited: BTreeMap<PathBuf, Vec<String>> = history.inherited();
        for (path, in_head) in &status.dirty {
            inherited.entry(path.clone()).or_insert_with(|| in_head.iter().cloned().collect());
        }
        // A file that was untracked and is gone may have been renamed.
        for path in snapshot.paths().filter(|path| !root.join(path).exists()) {
            inherited.entry(path.to_owned()).or_default();
        }
        let files = inherited.into_iter().map(|(path, inherited)| TurnChange {
            metadata: fs::symlink_metadata(root.join(&path)).ok(),
            path,
            inherited,
        });
        Ok(Self {
            files: files.filter(|file| !snapshot.is_unchanged(&file.path, file.metadata.as_ref())).collect(),
            history,
        })
    }
}

/// The new commits, oldest first, less those that the reflog shows to have come from elsewhere.
fn own_commits(git: &Git, head: &str, start: Option<&str>) -> Result<Vec<String>, GitError> {
    let arguments: Vec<&str> =
        ["rev-list", "--topo-order", "--reverse", head, "--not"].into_iter().chain(start).chain(["--"]).collect();
    let mut commits = git.lines(&arguments)?;
    let reflog = git.lines(&[
        "log",
        "--walk-reflogs",
        "--no-show-signature",
        "--max-count=1000",
        "--format=%H %gs",
        "HEAD",
        "--",
    ])?;
    let moves = reflog.iter().filter_map(|entry| entry.split_once(' ')).take_while(|(id, _)| Some(*id) != start);
    let only_moves = |how: &str| {
        ["checkout:", "reset:", "clone:"].iter().any(|verb| how.starts_with(verb))
            || ["Fast-forward", "(start)", "(finish)"]
                .iter()
                .any(|mark| how.split(": ").take(2).any(|part| part.ends_with(mark)))
    };
    let made: BTreeSet<&str> =
        moves.filter(|(_, how)| how.starts_with("commit") || !only_moves(how)).map(|(id, _)| id).collect();
    commits.retain(|commit| reflog.is_empty() || made.contains(commit.as_str()));
    Ok(commits)
}
