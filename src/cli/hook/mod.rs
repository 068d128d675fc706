//! `turnstop hook AGENT EVENT`: one logic for all agents.
//!
//! Agents disagree on what an exit code means, and one loops on a crash. So whatever happens, this prints the JSON that
//! the agent expects and exits 0.

mod stop;
mod tool;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::panic::catch_unwind;

use anyhow::Context;
use clap::{Args, Parser, ValueEnum};

use super::checker::{Checker, Run};
use super::project::{Project, ReadFile};
use super::{Cli, Command, ConfigArgument, read_input};
use crate::agent::{Agent, Answer, Event, Payload, Snapshot, Turn, TurnFile};
use crate::checkpoint::{Action, Block, Boundary, Check, Checks, Decision, Request, Role};
use crate::config::OnUndecided;
use crate::git::{Blobs, Git, Status};
use crate::report::{self, Report};
use crate::text;

#[derive(Args)]
pub struct Arguments {
    agent: Agent,
    event: Event,
    #[command(flatten)]
    config: ConfigArgument,
}

/// Takes the whole command line, since a fault in it must be answered like any other.
pub fn main(command_line: &[OsString]) {
    let word = |place: usize| command_line.get(place).and_then(|word| word.to_str()).unwrap_or_default();
    let (agent, event) = (Agent::from_str(word(2), false).ok(), Event::from_str(word(3), false).unwrap_or(Event::Tool));
    let run = || match Cli::try_parse_from(command_line) {
        Ok(Cli { command: Command::Hook(arguments) }) => answer(&arguments),
        _ => {
            anyhow::bail!("its hook was given arguments that this version does not know; run `turnstop install` again")
        }
    };
    let answer = catch_unwind(run).unwrap_or_else(|_| Err(anyhow::anyhow!("it met an internal error")));
    let answer = answer
        .unwrap_or_else(|error| Answer::Tell(text::printable(&format!("turnstop could not check this: {error:#}"))));
    // Some agents have no field for a message to the person, and keep standard error in their log.
    if let Answer::Tell(message) = &answer {
        let _ = writeln!(io::stderr(), "{message}");
    }
    let _ =
        writeln!(io::stdout(), "{}", agent.map_or_else(|| serde_json::json!({}), |agent| agent.encode(event, &answer)));
}

/// One call of a hook.
struct Hook {
    payload: Payload,
    project: Project,
    run: Run,
    /// Outside a repository there is none.
    turn_file: Option<TurnFile>,
    /// What went wrong without stopping the checks.
    notes: RefCell<Vec<String>>,
}

fn answer(arguments: &Arguments) -> anyhow::Result<Answer> {
    let mut notes = Vec::new();
    let settings = arguments
        .config
        .load()
        .inspect_err(|error| notes.push(format!("It used its defaults, since {error}")))
        .unwrap_or_default();
    let input = read_input(settings.limits.file_bytes.get())?;
    let payload: Payload = serde_json::from_str(&text::mend_json(&input))
        .ok()
        .context("the agent sent something other than the expected JSON")?;
    let project =
        payload.folder().map_or_else(Project::here, |folder| Ok(Project::around(std::path::absolute(folder)?)))?;
    let turn_file = project.git_folder().map(|folder| TurnFile::of(&folder, arguments.agent, payload.session()));
    let mut run = Run { time: Some(settings.limits.deadline), only: Checks::ALL, settings };
    if arguments.event != Event::Stop {
        // Nobody waits on a network before a prompt or a tool.
        (run.only, run.settings.client.server, run.settings.store) = (Checks::LOCAL, None, None);
    }
    let hook = Hook { payload, project, run, turn_file, notes: notes.into() };
    let answer = match arguments.event {
        Event::Prompt => hook.prompt()?,
        Event::Tool => hook.tool()?,
        Event::Stop => hook.stop()?,
    };
    let notes = text::printable(&hook.notes.into_inner().join(" "));
    Ok(match answer {
        Answer::Proceed if !notes.is_empty() => Answer::Tell(format!("turnstop: {notes}")),
        Answer::Tell(message) if !notes.is_empty() => Answer::Tell(format!("{message}\n{notes}")),
        answer => answer,
    })
}

impl Hook {
    /// A turn that no `stop` has judged keeps its start: it was broken off, or this prompt is the agent's own retry.
    fn prompt(&self) -> anyhow::Result<Answer> {
        let open = self.turn_file.as_ref().and_then(TurnFile::turn).filter(|turn| turn.is_open);
        let (checker, policy_files) = match &open {
            Some(turn) => (
                self.checker(|path| Ok(turn.policy_files.get(path).map(|text| text.clone().into_bytes())))?,
                BTreeMap::new(),
            ),
            None => self.checker_of_working_tree()?,
        };
        let block = Block {
            path: Some("prompt".into()),
            ..Block::new(Role::Prompt, self.payload.prompt.clone().unwrap_or_default())
        };
        let request = Request { only: Check::Secrets.into(), ..Request::new(Boundary::Tool, vec![block]) };
        let report = Report { verdict: checker.check(&request, self.run.settings.limits.deadline)?, paths: Vec::new() };

        if let Some(file) = &self.turn_file {
            let noted = match open {
                Some(turn) => file.save(&turn).map_err(Into::into),
                None => Git::new(&self.project.root).status().map_err(Into::into).and_then(|status| {
                    // A refused prompt starts no turn, and the person may go on editing.
                    self.restart(
                        file,
                        &checker,
                        &status,
                        Turn { is_open: report.verdict.decision() != Decision::Block, returns: 0, policy_files },
                    )
                }),
            };
            self.notes
                .borrow_mut()
                .extend(noted.err().map(|error| format!("It could not note the state of the working tree: {error}.")));
        }
        Ok(
            match self.judge(
                &report,
                &checker,
                "turnstop stopped this prompt, which holds a secret. Send it again without.",
            ) {
                Answer::Tell(_) => Answer::Proceed,
                answer => answer,
            },
        )
    }

    fn restart(&self, file: &TurnFile, checker: &Checker, status: &Status, turn: Turn) -> anyhow::Result<()> {
        Ok(file.restart(&turn, &Snapshot::take(&self.project.root, status, checker.inspector.scanner()))?)
    }

    /// Also returns the policy files that it read.
    fn checker_of_working_tree(&self) -> anyhow::Result<(Checker, BTreeMap<String, String>)> {
        let files = RefCell::new(BTreeMap::new());
        let read = |path: &str| {
            let bytes = self.project.read(path)?;
            files.borrow_mut().extend(bytes.as_ref().map(|bytes| (path.to_owned(), text::decode(bytes).into_owned())));
            Ok(bytes)
        };
        Ok((self.checker(read)?, files.into_inner()))
    }

    /// The policy is that of the turn's start, or without one that of HEAD, so that an agent cannot loosen it.
    fn checker_of_turn(&self, turn: Option<&Turn>) -> anyhow::Result<Checker> {
        let blobs = Blobs::new(&Git::new(&self.project.root));
        self.checker(|path| match turn {
            Some(turn) => Ok(turn.policy_files.get(path).map(|text| text.clone().into_bytes())),
            None if self.turn_file.is_some() => blobs.file(Some("HEAD"), path),
            None => self.project.read(path),
        })
    }

    /// A broken policy file in the repository does not turn the checks off.
    fn checker(&self, read: impl ReadFile) -> anyhow::Result<Checker> {
        self.run.checker(&self.project, read).or_else(|error| {
            self.notes.borrow_mut().push(format!("It ignored the repository's policy, since {error}."));
            self.run.checker(&self.project, |_| Ok(None))
        })
    }

    /// What an agent is told about a report. An outage lets the work go on, unless the policy says otherwise.
    fn judge(&self, report: &Report, checker: &Checker, refusal: &str) -> Answer {
        let [blocking, warnings] =
            [Action::Block, Action::Warn].map(|action| report::agent::list(&report.verdict.findings, action));
        match (report.verdict.decision(), checker.inspector.policy().on_undecided) {
            (Decision::Block, _) => Answer::Refuse(format!("{refusal}{blocking}")),
            (Decision::Undecided, Some(OnUndecided::Block)) => {
                Answer::Refuse(format!("turnstop could not check this, and its policy then refuses:{}", report.gaps()))
            }
            (Decision::Undecided, _) => {
                Answer::Tell(format!("turnstop could not check all of this:{}{warnings}", report.gaps()))
            }
            (Decision::Allow, _) if !warnings.is_empty() => Answer::Tell(format!("turnstop warns:{warnings}")),
            (Decision::Allow, _) => Answer::Proceed,
        }
    }
}
