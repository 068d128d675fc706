//! Each kind of change, judged by the version of the repository's policy from before it.

use std::path::PathBuf;

use super::{Checker, Run, markers};
use crate::change::{Change, ChangedFile, Project, Revision, Version};
use crate::checkpoint::{Block, Boundary, Decision};
use crate::git::{Blobs, Git, GitError, Object, Update, raw};
use crate::report::Report;

/// A report, and what the policy makes of it.
pub struct Judged {
    pub report: Report,
    /// Undecided only if the policy does not say what to do then.
    pub decision: Decision,
}

/// One ref of a push.
pub struct Pushed {
    pub name: String,
    /// Ids, which are zeros for a ref that is new or deleted.
    pub old: String,
    pub new: String,
}

impl Run {
    /// Files as they are, and standard input if it is given, by the working tree's policy.
    pub fn check_paths(&self, project: &Project, paths: &[PathBuf], input: Option<Block>) -> anyhow::Result<Judged> {
        let mut change = Change::of_paths(project, paths, self.settings.limits.file_bytes.get())?;
        let given = change.files.iter().map(ChangedFile::block_path).collect();
        let checker = self.checker(project, |path| project.read(path), Revision::Disk { given })?;
        if let Some(block) = input {
            change.files.push(ChangedFile::new(block.path.clone().unwrap_or_default(), Version::Piped(block.into())));
        }
        checker.judge(&change, &Blobs::new(&Git::new(&project.root)))
    }

    /// The index, by the policy of HEAD.
    pub fn check_staged(&self, project: &Project) -> anyhow::Result<Judged> {
        let git = Git::new(&project.root);
        let git_folder = project.git_folder();
        anyhow::ensure!(git_folder.is_some() || git.path("index").is_ok(), "--staged needs a git repository");

        let blobs = Blobs::new(&git);
        // Each waits for a git process of its own, and a commit waits for both.
        let (ours, checker) = std::thread::scope(|scope| {
            let ours = scope.spawn(|| git.staged(None));
            let checker = self.checker(project, |path| blobs.file(Some("HEAD"), path), Revision::Index);
            (ours.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), checker)
        });
        let ours = ours?;
        let checker = checker?;
        let is_merging = git_folder.as_ref().is_some_and(|folder| folder.join("MERGE_HEAD").exists());
        let theirs = is_merging.then(|| git.staged(Some("MERGE_HEAD"))).transpose()?;

        let reader = checker.reader(&blobs);
        let change = Change::staged(ours, theirs, reader);
        let mut checked = checker.check_files(&change, Boundary::Commit, reader)?;
        if let Some(folder) = git_folder {
            markers::revoke_those_of_agents(&mut checked, &folder, reader);
        }
        Ok(checker.settle(checked.report))
    }

    /// New commits, by the policy of their base.
    pub fn check_update(&self, project: &Project, update: &Update) -> anyhow::Result<Judged> {
        let git = Git::new(&project.root);
        let blobs = Blobs::new(&git);
        let commits = git.new_commits(update)?;
        let revision = Revision::Commit(update.tip.clone());
        let checker = self.checker(project, |path| blobs.file(commits.base.as_deref(), path), revision)?;
        checker.judge(&Change::of_commits(&git, &commits.ids, &update.tip, checker.reader(&blobs))?, &blobs)
    }

    /// `known` are arguments of `git rev-list` for what the other side has. A deleted ref brings nothing.
    pub fn check_pushed(&self, project: &Project, pushed: &Pushed, known: &[String]) -> anyhow::Result<Option<Judged>> {
        let git = Git::new(&project.root);
        let Some(new) = raw::object(&pushed.new) else { return Ok(None) };
        let judged = match git.object(&new)?.ok_or(GitError::UnknownCommit(new))? {
            Object::Commit(tip) => {
                // After a forced push the old commit may be missing.
                let base = raw::object(&pushed.old).map(|old| git.commit(&old)).transpose()?.flatten();
                self.check_update(project, &Update { tip, base, known: known.to_vec() })?
            }
            other => {
                let blobs = Blobs::new(&git);
                let checker = self.checker(project, |path| blobs.file(Some("HEAD"), path), Revision::Index)?;
                checker.judge(&Change::of_object(&git, &pushed.name, &other)?, &blobs)?
            }
        };
        Ok(Some(judged))
    }
}

impl Checker {
    fn judge(&self, change: &Change, blobs: &Blobs) -> anyhow::Result<Judged> {
        Ok(self.settle(self.check_change(change, Boundary::Commit, self.reader(blobs))?))
    }

    fn settle(&self, report: Report) -> Judged {
        Judged { decision: self.policy().settle(report.verdict.decision()), report }
    }
}
