//! What a set of commits brings: step by step, and in the end.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::HashSet;

use super::{Change, Git, GitError, Kind, raw};

/// Commits to judge: those that lead to `tip` and are not known yet.
#[derive(Clone, Debug)]
pub struct Update {
    pub tip: String,
    /// The commit whose policy judges them.
    pub base: Option<String>,
    /// Arguments of `git rev-list` for all else that is known.
    pub known: Vec<String>,
}

#[derive(Default)]
pub struct History {
    /// Every change of every commit, oldest first.
    pub steps: Vec<Change>,
}

impl Git {
    /// Reads `A..B`. An `A` of zeros, as CI gives for a new branch, stands for all of `B`'s history.
    pub fn range(&self, range: &str) -> Result<Update, GitError> {
        let (base, tip) = range
            .split_once("...")
            .or_else(|| range.split_once(".."))
            .ok_or_else(|| GitError::NoRange(range.into()))?;
        let resolve = |name: &str| {
            let unknown = || {
                if self.shallow_commits().is_ok_and(|cut| !cut.is_empty()) {
                    GitError::Shallow
                } else {
                    GitError::UnknownCommit(name.into())
                }
            };
            self.commit(if name.is_empty() { "HEAD" } else { name }).ok_or_else(unknown)
        };
        let is_zeros = base.len() >= 40 && raw::object(base).is_none();
        Ok(Update { tip: resolve(tip)?, base: (!is_zeros).then(|| resolve(base)).transpose()?, known: Vec::new() })
    }

    /// The new commits, oldest first, and the base: for a new branch, the newest known commit that they build on.
    pub fn new_commits(&self, update: &Update) -> Result<(Vec<String>, Option<String>), GitError> {
        let mut arguments = vec!["rev-list", "--topo-order", "--boundary", &update.tip, "--not"];
        arguments.extend(update.base.iter().chain(&update.known).map(String::as_str).chain(["--"]));
        let (edge, mut commits): (Vec<_>, Vec<_>) =
            self.lines(&arguments)?.into_iter().partition(|line| line.starts_with('-'));
        // Where a shallow clone is cut off, a commit seems to add every file.
        if self.shallow_commits()?.iter().any(|cut| commits.contains(cut)) {
            return Err(GitError::Shallow);
        }
        commits.reverse();
        Ok((commits, update.base.clone().or_else(|| Some(edge.first()?[1..].to_owned()))))
    }

    /// Of a merge, only the files that differ from all its parents count.
    pub fn history(&self, commits: &[String]) -> Result<History, GitError> {
        if commits.is_empty() {
            return Ok(History::default());
        }
        let options = ["diff-tree", "--stdin", "-r", "--root", "-c", "--raw", "-z", "--no-abbrev", "--find-renames"];
        Ok(History {
            steps: raw::changes(&self.run_with(&options, &(commits.join("\n") + "\n"))?).ok_or(GitError::Unexpected)?,
        })
    }

    /// The files of `tip` that the history touches, each against the versions that it had from elsewhere.
    pub fn outcome(&self, history: &History, tip: &str) -> Result<Vec<Change>, GitError> {
        let mut inherited = history.inherited();
        let listing =
            if inherited.is_empty() { Vec::new() } else { self.run(&["ls-tree", "-r", "-z", "--full-tree", tip])? };
        let change = |entry: &[u8]| {
            let (header, path) = entry.split_at(memchr::memchr(b'\t', entry)?);
            let (path, old) = inherited.remove_entry(&raw::path(&path[1..]))?;
            let words: Vec<&str> = str::from_utf8(header).ok()?.split(' ').collect();
            Some(Change {
                path,
                renamed_from: None,
                kind: Kind::of_mode(words.first()?),
                old,
                new: raw::object(words.last()?),
                commit: None,
            })
        };
        Ok(listing.split(|&byte| byte == 0).filter_map(change).collect())
    }

    /// The commits at which a shallow clone is cut off.
    pub fn shallow_commits(&self) -> Result<Vec<String>, GitError> {
        Ok(std::fs::read_to_string(self.path("shallow")?).unwrap_or_default().lines().map(str::to_owned).collect())
    }
}

impl History {
    /// For each touched path, its blobs that no commit of this history made: the first, and any that a merge brought.
    pub fn inherited(&self) -> BTreeMap<PathBuf, Vec<String>> {
        let (mut inherited, mut made) = (BTreeMap::<PathBuf, Vec<String>>::new(), HashSet::default());
        for step in &self.steps {
            let moved = step.renamed_from.as_ref().and_then(|from| inherited.get(from)).cloned().unwrap_or_default();
            let blobs = inherited.entry(step.path.clone()).or_default();
            for id in moved.iter().chain(step.old.iter().filter(|id| !made.contains(id))) {
                if !blobs.contains(id) {
                    blobs.push(id.clone());
                }
            }
            made.extend(&step.new);
        }
        inherited
    }
}
