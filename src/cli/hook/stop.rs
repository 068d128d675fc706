//! At the end of a turn: checks all that it changed, and sends the agent back to fix it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Context;
use foldhash::HashSet;

use super::Hook;
use crate::agent::{Answer, Snapshot, Turn, TurnChange, TurnChanges, TurnFile};
use crate::checkpoint::{Action, Block, Boundary, Check};
use crate::cli::bulk::{Bulk, Item, Loaded};
use crate::cli::checker::Checker;
use crate::cli::commits::{self, Committed};
use crate::cli::walk;
use crate::git::{Blobs, Git, Status};
use crate::report::{self, Report};

/// An agent that cannot fix a finding must not loop.
const MOST_RETURNS: u32 = 3;
/// How many deleted files are compared with each new one, to find renames.
const MOST_RENAME_SOURCES: usize = 200;
const REFUSAL: &str = "turnstop found problems in what this turn changed. Fix them before you finish; an allow marker that you add does not count.";

impl Hook {
    pub(super) fn stop(&self) -> anyhow::Result<Answer> {
        let file = self
            .turn_file
            .as_ref()
            .context("this folder is not in a git repository, so it cannot tell what the turn changed")?;
        if self.payload.was_interrupted() {
            return Ok(Answer::Proceed);
        }
        let (git, turn) = (Git::new(&self.project.root), file.turn());
        let (status, checker) = std::thread::scope(|scope| {
            let status = scope.spawn(|| git.status());
            let checker = self.checker_of_turn(turn.as_ref());
            (status.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), checker)
        });
        let (status, checker) = (status?, checker?);
        let snapshot = file.snapshot().unwrap_or_else(|| Snapshot::of_head(status.head.clone()));
        let report = self.check_turn(file, &git, &status, &snapshot, &checker)?;

        let is_new = turn.is_none();
        let turn = turn.unwrap_or_default();
        let answer = match self.judge(&report, &checker, REFUSAL) {
            Answer::Refuse(reason) if turn.returns < MOST_RETURNS => {
                let turn = Turn { is_open: true, returns: turn.returns + 1, policy_files: turn.policy_files.clone() };
                let counted = if is_new { file.restart(&turn, &snapshot) } else { file.save(&turn) };
                // If the returns cannot be counted, one is all that is safe.
                if counted.is_ok() || !self.payload.is_retry() {
                    return Ok(Answer::Refuse(reason));
                }
                give_up(&report)
            }
            Answer::Refuse(_) => give_up(&report),
            answer => answer,
        };
        let closed = self.restart(file, &checker, &status, Turn { is_open: false, returns: 0, ..turn });
        self.notes
            .borrow_mut()
            .extend(closed.err().map(|error| format!("It could not note the end of the turn: {error}.")));
        Ok(answer)
    }

    fn check_turn(
        &self,
        file: &TurnFile,
        git: &Git,
        status: &Status,
        snapshot: &Snapshot,
        checker: &Checker,
    ) -> anyhow::Result<Report> {
        let TurnChanges { files, history } = TurnChanges::since(snapshot, git, &self.project.root, status)?;
        let (of_others, blobs) = (self.claimed_by_others(file), Blobs::new(git));
        let (present, deleted): (Vec<_>, Vec<_>) = files
            .iter()
            .filter(|change| !of_others.contains(&change.path))
            .partition(|change| change.metadata.is_some());
        let mut before = Before {
            snapshot,
            blobs: &blobs,
            checker,
            has_head_moved: snapshot.head != status.head,
            deleted: Vec::new(),
        };
        before.deleted = deleted
            .iter()
            .take(MOST_RENAME_SOURCES)
            .filter_map(|change| before.text(&change.path, &change.inherited))
            .collect();

        let bulk = |only| Bulk::new(checker, Boundary::Turn, only, self.run.time);
        let written: Vec<_> =
            present.into_iter().map(|change| Written { root: &self.project.root, change, before: &before }).collect();
        let mut report = bulk(self.run.only).check(&written)?;
        let steps: Vec<_> =
            commits::items(&blobs, &history.steps).into_iter().map(|step| Step { step, before: &before }).collect();
        let ids = steps.iter().map(|step| step.step.change.commit.clone()).collect();
        commits::add_history(&mut report, bulk(Check::Secrets.into()).check_numbered(&steps)?, ids);
        Ok(report)
    }

    /// Files that another agent in this worktree is writing and this one is not. Their own turn's end will judge them.
    fn claimed_by_others(&self, own: &TurnFile) -> BTreeSet<PathBuf> {
        let open =
            self.project.git_folder().into_iter().flat_map(|folder| TurnFile::open_in(&folder).collect::<Vec<_>>());
        &open
            .filter(|other| other != own && other.has_claimed_during(own))
            .flat_map(|other| other.claims())
            .collect::<BTreeSet<_>>()
            - &own.claims()
    }
}

fn give_up(report: &Report) -> Answer {
    let findings = report::agent::list(&report.verdict.findings, Action::Block);
    Answer::Tell(format!(
        "turnstop sent the agent back {MOST_RETURNS} times and gave up. This is NOT fixed:{findings}{}",
        report.gaps()
    ))
}

/// The tree as it was before the turn.
struct Before<'a> {
    snapshot: &'a Snapshot,
    blobs: &'a Blobs,
    checker: &'a Checker,
    has_head_moved: bool,
    deleted: Vec<String>,
}

impl Before<'_> {
    /// The file at the turn's start, and any other version that the turn did not write.
    fn text(&self, path: &Path, inherited: &[String]) -> Option<String> {
        let limit = self.checker.settings.limits.file_bytes.get();
        let read = |name: &String| commits::read_blob(self.blobs, name, limit).ok();
        let copy = self.snapshot.text(path).map(str::to_owned);
        if !self.has_head_moved {
            return copy.or_else(|| commits::versions(self.blobs, inherited, limit));
        }
        let in_head = self.snapshot.head.as_ref().and_then(|head| read(&format!("{head}:{}", path.display())));
        let others: Vec<String> =
            inherited.iter().filter_map(read).filter(|version| Some(version) != in_head.as_ref()).collect();
        copy.or(in_head).into_iter().chain(others).reduce(|all, version| all + "\n" + &version)
    }

    /// The same, or for a new file the deleted one that has most of its lines.
    fn of(&self, path: &Path, inherited: &[String], text: &str) -> Option<String> {
        let renamed = || {
            let lines: HashSet<&str> = text.lines().collect();
            let shared = |old: &String| old.lines().filter(|line| lines.contains(line)).count();
            self.deleted
                .iter()
                .filter(|old| shared(old) * 2 >= old.lines().count())
                .max_by_key(|old| shared(old))
                .cloned()
        };
        self.text(path, inherited)
            .or_else(renamed)
            .map(|old| Snapshot::reveal(&old, self.checker.inspector.scanner(), path, text))
    }
}

/// A file of the working tree.
struct Written<'a> {
    root: &'a Path,
    change: &'a TurnChange,
    before: &'a Before<'a>,
}

impl Item for Written<'_> {
    fn path(&self) -> String {
        self.change.path.to_string_lossy().into_owned()
    }

    fn size(&self) -> u64 {
        self.change.metadata.as_ref().map_or(0, |metadata| metadata.len())
    }

    fn load(&self, limit: usize) -> Loaded {
        let TurnChange { path, inherited, metadata } = self.change;
        let text = match metadata {
            Some(metadata) if metadata.is_file() => walk::read(&self.root.join(path), self.size(), limit),
            Some(metadata) if metadata.is_dir() => {
                Err(Loaded::Unreadable("a repository inside this one has changes, which were not looked at".into()))
            }
            _ => Err(Loaded::NOT_A_FILE),
        };
        text.map_or_else(
            |other| other,
            |text| {
                Loaded::Text(Block {
                    previous: self.before.of(path, inherited, &text),
                    ..Block::file(self.path(), text)
                })
            },
        )
    }
}

/// A file of a commit that the turn made. What the person had left uncommitted in it is not the turn's.
struct Step<'a> {
    step: Committed<'a>,
    before: &'a Before<'a>,
}

impl Item for Step<'_> {
    fn path(&self) -> String {
        self.step.path()
    }

    fn size(&self) -> u64 {
        self.step.size()
    }

    fn load(&self, limit: usize) -> Loaded {
        match self.step.load(limit) {
            Loaded::Text(block) => Loaded::Text(Block {
                previous: self.before.of(&self.step.change.path, &self.step.change.old, &block.text),
                ..block
            }),
            other => other,
        }
    }
}
