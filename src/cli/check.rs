//! `turnstop check`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::bulk::Bulk;
use super::checker::Checker;
use super::project::Project;
use super::{ConfigArgument, print, read_input, walk};
use crate::checkpoint::{Block, Boundary, Check, Checks, Decision, Role};
use crate::config::{HttpUrl, OnUndecided};
use crate::report::Format;

#[derive(Args)]
pub struct Arguments {
    /// Files and folders, or - for standard input
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// Run only these checks. Secrets are masked whatever this says
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    only: Vec<Check>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Ask this server, instead of checking in this process
    #[arg(long, value_name = "URL", env = "TURNSTOP_SERVER")]
    server: Option<HttpUrl>,
    #[command(flatten)]
    config: ConfigArgument,
    /// The path that standard input has, for its language and its route
    #[arg(long, value_name = "PATH", help_heading = "Standard input")]
    stdin_path: Option<PathBuf>,
    /// Its language, such as python, if no path or shebang tells
    #[arg(long, value_name = "NAME", help_heading = "Standard input")]
    language: Option<String>,
    /// What it is
    #[arg(long, value_enum, default_value_t, help_heading = "Standard input")]
    role: Role,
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

    let inspector = project.inspector(&settings, |path| project.read(path))?;
    let checker = Checker::new(settings, inspector);
    let bulk = Bulk::new(&checker, Boundary::Commit, only, None);
    let (dashes, paths): (Vec<_>, Vec<_>) = arguments.paths.into_iter().partition(|path| path.as_os_str() == "-");
    let mut report = bulk.check(&walk::files(&project, &paths)?)?;
    if !dashes.is_empty() {
        // Commands have a check of their own, which no other role gets.
        let role = if only == Check::Commands.into() { Role::Command } else { arguments.role };
        let input = Block::new(role, read_input(checker.settings.limits.file_bytes.get())?);
        let path = arguments.stdin_path.map(|path| project.block_path(&path));
        report.append(bulk.check(&[Block { path, language: arguments.language, ..input }])?);
    }

    let code = match (report.verdict.decision(), checker.inspector.policy().on_undecided) {
        (Decision::Allow, _) | (Decision::Undecided, Some(OnUndecided::Allow)) => 0,
        (Decision::Block, _) | (Decision::Undecided, Some(OnUndecided::Block)) => 1,
        (Decision::Undecided, None) => 3,
    };
    if project.root != project.working_folder {
        report.map_paths(|path| project.shown_path(path));
    }
    print(|out| report.write(arguments.format, out))?;
    Ok(code.into())
}
