//! Checks what git is about to record or to take in: the index, or new commits.

use std::path::Path;

use super::bulk::{Bulk, Item, Loaded};
use super::checker::{Checker, Run};
use super::project::Project;
use crate::agent::{Snapshot, TurnFile};
use crate::checkpoint::{Block, Boundary, Check, Finding};
use crate::engine::has_marker;
use crate::git::{Blobs, Change, Git, Kind, Update};
use crate::report::Report;
use crate::text;

/// Sizes are not known before reading, and only group the work.
const USUAL_SIZE: u64 = 16 << 10;
const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/";

pub struct Committed<'a> {
    pub blobs: &'a Blobs,
    pub change: &'a Change,
}

impl Item for Committed<'_> {
    fn path(&self) -> String {
        self.change.path.to_string_lossy().into_owned()
    }

    fn size(&self) -> u64 {
        USUAL_SIZE
    }

    fn load(&self, limit: usize) -> Loaded {
        let text = match (self.change.kind, &self.change.new) {
            (Kind::File, Some(id)) => read_blob(self.blobs, id, limit),
            (Kind::Submodule, _) => Err(Loaded::Skipped("submodule")),
            _ => Err(Loaded::NOT_A_FILE),
        };
        match text {
            Ok(text) if text.starts_with(LFS_POINTER) && text.len() < 200 => Loaded::Skipped("Git LFS pointer"),
            Ok(text) => Loaded::Text(Block {
                previous: versions(self.blobs, &self.change.old, limit),
                ..Block::file(self.path(), text)
            }),
            Err(other) => other,
        }
    }
}

pub fn read_blob(blobs: &Blobs, name: &str, limit: usize) -> Result<String, Loaded> {
    let blob = blobs.read(name, limit).map_err(|error| Loaded::Unreadable(error.to_string()))?;
    let blob = blob.ok_or_else(|| Loaded::Unreadable("git does not have its content".into()))?;
    Loaded::decode(&blob.bytes, blob.size, limit)
}

/// Several earlier versions, as a merge has, count as one that holds them all.
pub fn versions(blobs: &Blobs, ids: &[String], limit: usize) -> Option<String> {
    ids.iter().filter_map(|id| read_blob(blobs, id, limit).ok()).reduce(|all, version| all + "\n" + &version)
}

pub fn items<'a>(blobs: &'a Blobs, changes: &'a [Change]) -> Vec<Committed<'a>> {
    changes.iter().filter(|change| change.new.is_some()).map(|change| Committed { blobs, change }).collect()
}

/// Judges the index by the policy of HEAD.
pub fn check_staged(project: &Project, run: &Run) -> anyhow::Result<(Report, Checker)> {
    let (git, git_folder) = (Git::new(&project.root), project.git_folder());
    anyhow::ensure!(git_folder.is_some() || git.path("index").is_ok(), "--staged needs a git repository");
    let blobs = Blobs::new(&git);
    let is_merging = git_folder.as_ref().is_some_and(|folder| folder.join("MERGE_HEAD").exists());
    let (changes, checker) = std::thread::scope(|scope| {
        let changes = scope.spawn(|| git.staged(is_merging));
        let checker = run.checker(project, |path| blobs.file(Some("HEAD"), path));
        (changes.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), checker)
    });
    let (changes, checker) = (changes?, checker?);
    let mut report = Bulk::new(&checker, Boundary::Commit, run.only, run.time).check(&items(&blobs, &changes))?;

    let is_marked = |finding: &Finding| finding.waived_by.as_deref().is_some_and(has_marker);
    if let Some(folder) = git_folder.filter(|_| report.verdict.waived.iter().any(is_marked)) {
        let turns: Vec<Snapshot> = TurnFile::open_in(&folder).filter_map(|file| file.snapshot()).collect();
        let is_by_agent = |finding: &mut Finding| {
            is_marked(finding) && turns.iter().any(|turn| has_added_marker(turn, finding, &changes, &blobs, &checker))
        };
        let revived: Vec<Finding> = report.verdict.waived.extract_if(.., is_by_agent).collect();
        report.verdict.findings.extend(revived.into_iter().map(|finding| Finding {
            waived_by: None,
            message: format!("{} (a marker that the agent's own turn added does not count)", finding.message),
            ..finding
        }));
        report.verdict.sort();
    }
    Ok((report, checker))
}

/// Whether a marker at a finding was not there when a turn that is still under way began.
fn has_added_marker(turn: &Snapshot, finding: &Finding, changes: &[Change], blobs: &Blobs, checker: &Checker) -> bool {
    let (path, limit) = (Path::new(&finding.path), checker.settings.limits.file_bytes.get());
    let staged = changes
        .iter()
        .find(|change| change.path == path)
        .and_then(|change| read_blob(blobs, change.new.as_ref()?, limit).ok());
    let staged = staged.unwrap_or_default();
    let before = match turn.text(path) {
        Some(copy) => Snapshot::reveal(copy, checker.inspector.scanner(), path, &staged),
        None => text::decode(&blobs.file(turn.head.as_deref(), &finding.path).ok().flatten().unwrap_or_default())
            .into_owned(),
    };
    let mut near = staged
        .lines()
        .take(finding.span.end_line)
        .skip(finding.span.start_line.saturating_sub(2))
        .filter(|line| has_marker(line));
    let count = |text: &str, line: &str| text.lines().filter(|other| other.trim() == line.trim()).count();
    near.any(|line| count(&staged, line) > count(&before, line))
}

/// Judges where some commits lead by all checks, and each of them for secrets, by the policy of their base.
pub fn check_update(project: &Project, update: &Update, run: &Run) -> anyhow::Result<(Report, Checker)> {
    let git = Git::new(&project.root);
    let (blobs, (commits, base)) = (Blobs::new(&git), git.new_commits(update)?);
    let checker = run.checker(project, |path| blobs.file(base.as_deref(), path))?;
    let history = git.history(&commits)?;
    let outcome = git.outcome(&history, &update.tip)?;
    let mut report = Bulk::new(&checker, Boundary::Commit, run.only, run.time).check(&items(&blobs, &outcome))?;
    if run.only.contains(Check::Secrets) {
        let steps = items(&blobs, &history.steps);
        let commits = steps.iter().map(|step| step.change.commit.clone()).collect();
        add_history(
            &mut report,
            Bulk::new(&checker, Boundary::Commit, Check::Secrets.into(), run.time).check_numbered(&steps)?,
            commits,
        );
    }
    Ok((report, checker))
}

/// A secret that is still there gets the commit that brought it. One that was removed again is added, with its commit.
pub fn add_history(report: &mut Report, (mut past, items): (Report, Vec<usize>), commits: Vec<Option<String>>) {
    let verdict = &mut report.verdict;
    let mut places: foldhash::HashMap<String, Option<usize>> =
        verdict.waived.iter().map(|finding| (finding.fingerprint.clone(), None)).collect();
    places
        .extend(verdict.findings.iter().enumerate().map(|(place, finding)| (finding.fingerprint.clone(), Some(place))));
    for finding in std::mem::take(&mut past.verdict.findings) {
        let commit = commits[items[finding.block]].clone();
        match places.insert(finding.fingerprint.clone(), None) {
            // A weaker value in the same place does not stand for this one.
            Some(Some(place)) if verdict.findings[place].action >= finding.action => {
                verdict.findings[place].commit = commit
            }
            Some(None) => {}
            _ => {
                let fix = format!("{} It is in the history, so also rewrite that commit.", finding.fix);
                past.verdict.findings.push(Finding { commit, fix, ..finding });
            }
        }
    }
    let block_of =
        |block: usize| report.paths.iter().position(|path| *path == past.paths[block]).unwrap_or(report.paths.len());
    past.verdict.waived.clear();
    past.verdict.skipped.clear();
    report.verdict.absorb(past.verdict, block_of);
    report.verdict.sort();
}
