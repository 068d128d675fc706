//! One call of a hook.
//!
//! A hook must answer whatever happens. A part of its set-up that is faulty is left out, and the other checks still
//! run. That, like any error of its own, makes the verdict undecided, and the policy says what follows from that.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::Context;

use super::{Agent, Answer, Event, Payload};
use crate::change::{Project, ProjectPolicy, RepositoryFiles, Revision, Turn, TurnFile};
use crate::checker::{Checker, Network, Run};
use crate::checkpoint::{Action, Check, Checks, Decision, Reason, Unchecked, Verdict};
use crate::config::{Document, Policy, Settings};
use crate::engine::Parts;
use crate::git::{Blobs, Git};
use crate::report::agent::{gaps, list, skipped};
use crate::text;

pub(super) struct Hook {
    pub payload: Payload,
    pub project: Project,
    pub run: Run,
    /// Outside a repository there is none.
    pub turn_file: Option<TurnFile>,
    /// What the session's last hook left.
    pub turn: Option<Turn>,
    /// The repository's policy and rule files that judge this call.
    pub policy_files: BTreeMap<String, String>,
    policy: Policy,
    /// Why the settings or the repository's policy are not in force.
    faults: Vec<String>,
}

/// `read_input` gets the limit on its size, and returns the agent's JSON.
pub fn answer(
    agent: Agent,
    event: Event,
    settings_file: Option<&Path>,
    read_input: impl FnOnce(usize) -> anyhow::Result<String>,
) -> Answer {
    let mut faults = Vec::new();
    let settings = Settings::load(settings_file).unwrap_or_else(|error| {
        faults.push(format!("it used its defaults, since {error}"));
        Settings::in_place_of_faulty(settings_file)
    });
    let payload = read_input(settings.limits.file_bytes.get()).and_then(|input| parse(&input));
    let (payload, input_error) = match payload {
        Ok(payload) => (payload, None),
        Err(error) => (Payload::unreadable(), Some(error)),
    };

    let mut hook = Hook::new(agent, event, settings, payload, faults);
    let checked = catch_unwind(AssertUnwindSafe(|| {
        let rules = hook.load_policy(event);
        input_error.map_or_else(|| hook.check(event, rules), Err)
    }));
    let checked = checked.unwrap_or_else(|_| Err(anyhow::anyhow!(Reason::InternalError)));
    checked.unwrap_or_else(|error| hook.answer_error(event, &error))
}

fn parse(input: &str) -> anyhow::Result<Payload> {
    // The parser's message might quote a secret.
    serde_json::from_str(&text::mend_json(input)).ok().context("the agent sent something other than the expected JSON")
}

impl Hook {
    fn new(agent: Agent, event: Event, settings: Settings, payload: Payload, faults: Vec<String>) -> Self {
        let folder = payload.folder().map_or(Path::new("."), |folder| folder);
        let project = Project::around(std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()));
        let turn_file = project.git_folder().map(|folder| TurnFile::of(&folder, agent.name(), payload.session()));

        let policy = settings.policy();
        let mut run = Run { time: Some(settings.limits.deadline), ..Run::new(settings) };
        if event != Event::Stop {
            // Nobody waits on a network before a prompt or a tool.
            run.only = Checks::LOCAL;
            run.network = Network::None;
        }
        let turn = turn_file.as_ref().and_then(TurnFile::turn);
        Self { payload, project, run, turn_file, turn, policy_files: BTreeMap::new(), policy, faults }
    }

    /// Takes the repository's policy from the turn's start, so that an agent cannot loosen it. With no prompt hook, that
    /// is the commit at which the last turn ended. Returns the rule files that it names.
    fn load_policy(&mut self, event: Event) -> Vec<Document> {
        // A finished turn's policy also judges a stray tool call or stop, if a prompt hook will bring the next one's.
        let still_holds = |turn: &&Turn| turn.is_open || (event != Event::Prompt && !turn.is_unprompted);
        let turn = self.turn.as_ref().filter(still_holds);
        let turn_file = self.turn_file.as_ref().filter(|_| turn.is_none() && event != Event::Prompt);
        let start = turn_file.map(|file| file.snapshot().map_or(Some("HEAD".into()), |snapshot| snapshot.head));

        let blobs = Blobs::new(&Git::new(&self.project.root));
        let files = RefCell::new(BTreeMap::new());
        let read = |path: &str| {
            let bytes = match (turn, &start) {
                (Some(turn), _) => turn.policy_files.get(path).map(|text| text.clone().into_bytes()),
                (None, Some(commit)) => blobs.file(commit.as_deref(), path)?,
                (None, None) => self.project.read(path)?,
            };
            if let Some(bytes) = &bytes {
                files.borrow_mut().insert(path.to_owned(), text::decode(bytes).into_owned());
            }
            Ok(bytes)
        };
        let loaded = self.project.policy(&self.run.settings, read);
        self.policy_files = files.into_inner();

        match loaded {
            Ok(ProjectPolicy { policy, rules }) => {
                self.policy = policy;
                rules
            }
            Err(error) => {
                self.faults.push(format!("it ignored the repository's policy, since {error}"));
                Vec::new()
            }
        }
    }

    fn check(&mut self, event: Event, rules: Vec<Document>) -> anyhow::Result<Answer> {
        if let Some(fault) = self.run.drop_unusable_store() {
            self.faults.push(format!("it went without the store, since {fault}"));
        }
        let checker = Checker::new(
            self.run.clone(),
            self.policy.clone(),
            Parts::load(&self.run.settings, rules),
            RepositoryFiles::new(&self.project, Revision::WORKING_TREE),
        )?;
        match event {
            Event::Prompt => self.prompt(&checker),
            Event::Tool => self.tool(&checker),
            Event::Stop => self.stop(&checker),
        }
    }

    fn answer_error(&self, event: Event, error: &anyhow::Error) -> Answer {
        let mut verdict = Verdict::default();
        verdict.leave_unchecked(Unchecked::new(Check::Secrets, Reason::Other(format!("{error:#}")), []));
        let answer = self.judge(&mut verdict, "");
        if event == Event::Stop { self.limit_returns(answer, &verdict, None) } else { answer }
    }

    /// What an agent is told about a verdict. An outage lets the work go on, unless the policy says otherwise.
    pub fn judge(&self, verdict: &mut Verdict, refusal: &str) -> Answer {
        for fault in &self.faults {
            verdict.leave_unchecked(Unchecked::new(Check::Secrets, Reason::NotLoaded(fault.clone()), []));
        }
        let decision = verdict.decision();
        if self.policy.settle(decision) == Decision::Block {
            return Answer::Refuse(match decision {
                Decision::Block => format!("{refusal}{}", list(&verdict.findings, Action::Block)),
                _ => format!("turnstop could not check this, and its policy then refuses:{}", gaps(verdict)),
            });
        }

        let sections = [
            ("turnstop could not check all of this:", gaps(verdict)),
            ("turnstop warns:", list(&verdict.findings, Action::Warn)),
            ("turnstop skipped what holds no text:", skipped(verdict)),
        ];
        let sections = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
        sections.fold(Answer::Proceed, |answer, (heading, lines)| answer.with_note(&format!("{heading}{lines}")))
    }
}
