//! `turnstop git-hook`: what git's own hooks run.

use std::env;
use std::io::Write;
use std::process::ExitCode;

use clap::Args;

use super::check::{self, UNDECIDED};
use super::checker::Run;
use super::project::Project;
use super::{ConfigArgument, commits, print, read_input};
use crate::checkpoint::{Checks, Decision};
use crate::git::{Git, Update, raw};
use crate::install::GitHook;
use crate::report::{Format, Report};

#[derive(Args)]
pub struct Arguments {
    hook: GitHook,
    /// What git passes to the hook
    #[arg(allow_hyphen_values = true)]
    rest: Vec<String>,
    #[command(flatten)]
    config: ConfigArgument,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let (mut project, settings) = (Project::here()?, arguments.config.load()?);
    let mut run = Run { time: Some(settings.limits.deadline), only: Checks::ALL, settings };
    if arguments.hook == GitHook::PreReceive {
        // Git starts this hook inside the git folder, and hosts give it a few seconds.
        project.root.clone_from(&project.working_folder);
        (run.only, run.settings.client.server) = (Checks::LOCAL, None);
    }
    let git = Git::new(&project.root);
    let results = match (arguments.hook, updates(arguments, &git)?) {
        (_, Some(updates)) => {
            updates.iter().map(|update| commits::check_update(&project, update, &run)).collect::<Result<_, _>>()?
        }
        (GitHook::PreCommit, None) if is_run_on_all_files(&git)? => {
            vec![check::check_paths(&project, &[".".into()], &run)?]
        }
        _ => vec![commits::check_staged(&project, &run)?],
    };

    // On a developer's machine an outage must not stop the work.
    let if_undecided = if arguments.hook == GitHook::PreReceive { UNDECIDED } else { 0 };
    let (mut whole, mut code) = (Report::default(), 0);
    for (report, checker) in results {
        code = if code == 1 { 1 } else { check::exit_code(&report, &checker, if_undecided).max(code) };
        whole.append(report);
    }
    let (verdict, is_let_through) = (&whole.verdict, code == 0 && whole.verdict.decision() == Decision::Undecided);
    if verdict.findings.len() + verdict.waived.len() + verdict.unchecked.len() > 0 {
        print(|out| {
            whole.write(Format::Text, out)?;
            if is_let_through {
                writeln!(out, "turnstop lets this through although it could not check all of it.")
            } else {
                Ok(())
            }
        })?;
    }
    Ok(code.into())
}

/// The commits that the hook is asked about, unless it is asked about the index.
fn updates(arguments: &Arguments, git: &Git) -> anyhow::Result<Option<Vec<Update>>> {
    // The pre-commit framework keeps standard input to itself, and names one range in variables.
    let variable = |name: &str| env::var(format!("PRE_COMMIT_{name}")).ok();
    let remote = arguments.rest.first().cloned().or_else(|| variable("REMOTE_NAME"));
    let pushed = |tip: &str, old: Option<&str>| {
        let known = match arguments.hook {
            GitHook::PreReceive => Some("--all".to_owned()),
            _ => remote.as_ref().map(|remote| format!("--remotes={remote}")),
        };
        // After a forced push the old commit may be missing. A deleted ref, or a tag of a blob, has no commit.
        Some(Update {
            tip: git.commit(&raw::object(tip)?)?,
            base: old.and_then(raw::object).and_then(|old| git.commit(&old)),
            known: Vec::from_iter(known),
        })
    };
    if let Some((old, tip)) = variable("FROM_REF").zip(variable("TO_REF")) {
        return Ok(Some(vec![Update {
            known: Vec::from_iter(remote.map(|remote| format!("--remotes={remote}"))),
            ..git.range(&format!("{old}..{tip}"))?
        }]));
    }
    let update = |line: &str| match (arguments.hook, &line.split_whitespace().collect::<Vec<_>>()[..]) {
        (GitHook::PrePush, &[.., tip, _, old]) | (GitHook::PreReceive, &[old, tip, _]) => pushed(tip, Some(old)),
        _ => None,
    };
    Ok(match (arguments.hook, variable("LOCAL_BRANCH")) {
        (GitHook::PreCommit, _) => None,
        (GitHook::PrePush, Some(branch)) => Some(Vec::from_iter(pushed(&branch, None))),
        _ => Some(read_input(64 << 20)?.lines().filter_map(update).collect()),
    })
}

/// `pre-commit run --all-files` stages nothing, and a check of the index would pass without looking at anything.
fn is_run_on_all_files(git: &Git) -> anyhow::Result<bool> {
    Ok(env::var_os("PRE_COMMIT").is_some() && env::var_os("GIT_INDEX_FILE").is_none() && git.staged(false)?.is_empty())
}
