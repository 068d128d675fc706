//! `turnstop check`

use std::fs::File;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;

use super::bulk::Bulk;
use super::checker::{Checker, Run};
use super::project::Project;
use super::{ConfigArgument, commits, print, read_input, walk};
use crate::checkpoint::{Block, Boundary, Check, Checks, Decision, Role};
use crate::config::{HttpUrl, OnUndecided};
use crate::git::Git;
use crate::report::{Format, Report, github};
use crate::scan::Language;

pub const UNDECIDED: u8 = 3;

#[derive(Args)]
pub struct Arguments {
    /// Files and folders, or - for standard input
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// Check what is staged, against HEAD
    #[arg(long, conflicts_with_all = ["paths", "range"])]
    staged: bool,
    /// Check what these commits bring, and each of them for secrets
    #[arg(long, value_name = "A..B", conflicts_with = "paths")]
    range: Option<String>,
    /// Run only these checks. Secrets are masked whatever this says
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    only: Vec<Check>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Ask this server, instead of checking in this process
    #[arg(long, value_name = "URL")]
    server: Option<HttpUrl>,
    #[command(flatten)]
    config: ConfigArgument,
    /// The path that standard input has, for its language and its route
    #[arg(long, value_name = "PATH", help_heading = "Standard input")]
    stdin_path: Option<PathBuf>,
    /// Its language, such as python, if no path or shebang tells
    #[arg(long, value_name = "NAME", help_heading = "Standard input", value_parser = known_language)]
    language: Option<String>,
    /// What it is
    #[arg(long, value_enum, default_value_t, help_heading = "Standard input")]
    role: Role,
}

fn known_language(label: &str) -> Result<String, &'static str> {
    Language::labelled(label).map(|_| label.to_owned()).ok_or("no language has this name or extension")
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let (project, mut settings) = (Project::here()?, arguments.config.load()?);
    settings.client.server = arguments.server.or(settings.client.server);
    let only = Checks::only(arguments.only);
    let has_guardrail = settings.client.server.is_some() || !settings.guardrails.is_empty();
    anyhow::ensure!(
        has_guardrail || only != Check::Guardrail.into(),
        "--only guardrail would check nothing: no guardrail or server is configured"
    );

    let run = Run { settings, only, time: None };
    let (dashes, paths): (Vec<_>, Vec<_>) = arguments.paths.into_iter().partition(|path| path.as_os_str() == "-");
    let (mut report, checker) = match arguments.range {
        Some(range) => commits::check_update(&project, &Git::new(&project.root).range(&range)?, &run)?,
        None if arguments.staged => commits::check_staged(&project, &run)?,
        None => check_paths(&project, &paths, &run)?,
    };
    if !dashes.is_empty() {
        // Commands have a check of their own, which no other role gets.
        let role = if only == Check::Commands.into() { Role::Command } else { arguments.role };
        let input = Block::new(role, read_input(run.settings.limits.file_bytes.get())?);
        let block = Block {
            path: arguments.stdin_path.map(|path| project.block_path(&path)),
            language: arguments.language,
            ..input
        };
        report.append(Bulk::new(&checker, Boundary::Commit, only, None).check(&[block])?);
    }

    let code = exit_code(&report, &checker, UNDECIDED);
    // CI systems want paths from the repository's root.
    if matches!(arguments.format, Format::Text | Format::Json) && project.root != project.working_folder {
        report.map_paths(|path| project.shown_path(path));
    }
    if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|_| arguments.format == Format::Github) {
        let summary = File::options().append(true).create(true).open(path);
        summary
            .and_then(|mut file| github::summarise(&report, &mut file))
            .context("cannot write the step's summary")?;
    }
    print(|out| report.write(arguments.format, out))?;
    Ok(code.into())
}

/// Judges files as they are, by the working tree's policy.
pub fn check_paths(project: &Project, paths: &[PathBuf], run: &Run) -> anyhow::Result<(Report, Checker)> {
    let checker = run.checker(project, |path| project.read(path))?;
    let report = Bulk::new(&checker, Boundary::Commit, run.only, run.time).check(&walk::files(project, paths)?)?;
    Ok((report, checker))
}

pub fn exit_code(report: &Report, checker: &Checker, if_undecided: u8) -> u8 {
    match (report.verdict.decision(), checker.inspector.policy().on_undecided) {
        _ if checker.inspector.policy().shadow => 0,
        (Decision::Allow, _) | (Decision::Undecided, Some(OnUndecided::Allow)) => 0,
        (Decision::Block, _) | (Decision::Undecided, Some(OnUndecided::Block)) => 1,
        (Decision::Undecided, None) => if_undecided,
    }
}
