//! A repository's files as they are on disk, for following a call into a file that a change does not hold.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::Project;
use super::reader::read_file;
use crate::git::Git;
use crate::scan::Files;

/// No file is read that is larger.
const LARGEST_FILE: usize = 1 << 20;

pub struct WorkingTree {
    root: PathBuf,
    is_repository: bool,
    /// Those that a command was given, which may lie outside any repository.
    given: Vec<String>,
    known_to_git: OnceLock<Vec<String>>,
}

impl WorkingTree {
    pub fn new(project: &Project, given: Vec<String>) -> Self {
        let is_repository = project.root.join(".git").exists();
        Self { root: project.root.clone(), is_repository, given, known_to_git: OnceLock::new() }
    }
}

impl Files for WorkingTree {
    fn paths(&self) -> Vec<String> {
        let list = || {
            let arguments = ["-c", "core.quotePath=false", "ls-files", "--cached", "--others", "--exclude-standard"];
            self.is_repository.then(|| Git::new(&self.root).lines(&arguments).ok()).flatten().unwrap_or_default()
        };
        [&self.known_to_git.get_or_init(list)[..], &self.given].concat()
    }

    fn read(&self, path: &str) -> Option<Cow<'_, str>> {
        let path = self.root.join(path);
        let metadata = path.symlink_metadata().ok().filter(|metadata| metadata.is_file())?;
        read_file(&path, metadata.len(), LARGEST_FILE).ok().map(Cow::Owned)
    }
}
