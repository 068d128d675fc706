//! Reads changes through the `git` binary, which honours a hook's environment: its index, and its quarantined objects.
//!
//! Text always comes from blobs by id. Nothing here writes to the repository.

mod blobs;
mod history;
pub mod raw;
mod status;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use self::blobs::{Blob, Blobs};
pub use self::history::{History, Update};
pub use self::raw::{Change, Kind};
pub use self::status::Status;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run git: {0}")]
    Io(#[from] io::Error),
    #[error("git {command} failed: {message}")]
    Failed { command: String, message: String },
    #[error("git printed something unexpected")]
    Unexpected,
    #[error("git does not know the commit {0}")]
    UnknownCommit(String),
    #[error("`{0}` is no range; name both ends, as in `main..{0}`")]
    NoRange(String),
    #[error(
        "the clone is too shallow for this range; run `git fetch --unshallow`, or in CI set `fetch-depth: 0` (GitHub) or `GIT_DEPTH: 0` (GitLab)"
    )]
    Shallow,
}

#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
}

impl Git {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        // A replacement would show the check other text than the push carries.
        command.current_dir(&self.folder).args(["--no-optional-locks", "--no-replace-objects"]).args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, GitError> {
        self.run_with(arguments, "")
    }

    fn run_with(&self, arguments: &[&str], input: &str) -> Result<Vec<u8>, GitError> {
        let stdin = if input.is_empty() { Stdio::null() } else { Stdio::piped() };
        let mut child = self.command(arguments).stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let output = std::thread::scope(|scope| {
            // If git stops reading, its status says why.
            child.stdin.take().map(|mut stdin| scope.spawn(move || drop(stdin.write_all(input.as_bytes()))));
            child.wait_with_output()
        })?;
        let message = || String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default().to_owned();
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(GitError::Failed { command: arguments[0].into(), message: message() })
        }
    }

    pub fn lines(&self, arguments: &[&str]) -> Result<Vec<String>, GitError> {
        Ok(String::from_utf8_lossy(&self.run(arguments)?).lines().map(str::to_owned).collect())
    }

    /// The id of the commit that a name or a tag stands for.
    pub fn commit(&self, name: &str) -> Option<String> {
        self.lines(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")]).ok()?.pop()
    }

    /// A path inside the git folder, as settings such as `core.hooksPath` place it.
    pub fn path(&self, name: &str) -> Result<PathBuf, GitError> {
        Ok(self.folder.join(self.lines(&["rev-parse", "--git-path", name])?.pop().ok_or(GitError::Unexpected)?))
    }

    /// The files under this folder that git tracks although a pattern ignores them.
    pub fn tracked_but_ignored(&self) -> Result<Vec<PathBuf>, GitError> {
        let listing = self.run(&["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"])?;
        let names = listing.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| self.folder.join(raw::path(name))).collect())
    }

    /// What the next commit brings. During a merge, what the other parent already has is not new.
    pub fn staged(&self, is_merging: bool) -> Result<Vec<Change>, GitError> {
        let diff = |against: &[&str]| {
            let options = [
                "diff",
                "--cached",
                "--raw",
                "-z",
                "--no-abbrev",
                "--find-renames",
                "--no-relative",
                "--ignore-submodules=none",
            ];
            raw::changes(&self.run(&[&options, against].concat())?).ok_or(GitError::Unexpected)
        };
        let mut changes = diff(&[])?;
        if is_merging {
            let mut theirs: foldhash::HashMap<_, _> =
                diff(&["MERGE_HEAD"])?.into_iter().map(|change| (change.path, change.old)).collect();
            changes.retain_mut(|change| theirs.remove(&change.path).map(|old| change.add_old(old)).is_some());
        }
        changes.retain(|change| change.new.is_some());
        Ok(changes)
    }
}
