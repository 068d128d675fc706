//! The local scanners: secrets, unsafe code and commands. All synchronous, with no I/O.
//!
//! One keyword pass reads the whole text. Everything dearer, a regex or a parser, runs only near what it found.

mod code;
mod commands;
mod detection;
mod keywords;
mod language;
mod literals;
mod mask;
mod parser;
mod plan;
pub mod rules;
mod secrets;
mod words;

use std::sync::OnceLock;

pub use self::detection::{Detection, Scan};
pub use self::language::Language;
pub use self::mask::{MASK, Masker, mask};
use self::plan::Plan;
use self::rules::Rules;
pub use self::secrets::{RETIRED, Retired, RetiredSecret};
use crate::checkpoint::{Check, Checks, Role};
use crate::extract;

/// Text to scan, and what is known of it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub text: &'a str,
    pub path: Option<&'a str>,
    pub language: Language,
    pub role: Role,
    /// Secrets are looked for whatever this says, since they must be masked.
    pub checks: Checks,
}

impl<'a> Subject<'a> {
    /// A file in which only secrets matter.
    pub fn secrets_of_file(path: &'a str, text: &'a str) -> Self {
        Self {
            path: Some(path),
            language: Language::detect(None, Some(path), text),
            role: Role::Code,
            ..Self::plain(text)
        }
    }

    /// Text in which only secrets matter.
    pub fn plain(text: &'a str) -> Self {
        Self { text, path: None, language: Language::Unlabelled, role: Role::Context, checks: Check::Secrets.into() }
    }
}

pub struct Scanner {
    rules: Rules,
    /// From the file and from the store, each under its own key.
    retired: Vec<Retired>,
    /// One for each language, made on first use.
    plans: [OnceLock<Plan>; Language::COUNT],
}

impl Scanner {
    pub fn new(rules: Rules, mut retired: Vec<Retired>) -> Self {
        retired.retain(|list| list.longest() > 0);
        Self { rules, retired, plans: Default::default() }
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// The bytes of the longest retired secret, or 0.
    pub fn longest_retired(&self) -> usize {
        self.retired.iter().map(Retired::longest).max().unwrap_or(0)
    }

    /// The rules that another turnstop, such as a server, may not have.
    pub fn own_rule_ids(&self) -> impl Iterator<Item = &str> {
        self.rules.own_ids.iter().map(String::as_str).chain((!self.retired.is_empty()).then_some(RETIRED.id))
    }

    pub fn scan(&self, subject: Subject<'_>) -> Scan<'_> {
        let wants_unsafe = subject.checks.contains(Check::Unsafe);
        let language = match subject.role {
            Role::Code => subject.language,
            Role::Command => Language::Shell,
            Role::Reply | Role::Prompt | Role::Context => Language::Unlabelled,
        };
        let is_code = wants_unsafe && subject.role == Role::Code;
        let source = literals::Source::new(subject.text, language);
        let plan = self.plan(if is_code { language } else { Language::Document });
        let (mut secrets, mut cues) = (secrets::Search::new(self, &source), code::Cues::default());
        plan.each_hit(subject.text, |wake, hit| match wake {
            plan::Wake::Secret(wake) => secrets.note(wake, hit),
            plan::Wake::Code(wake) => cues.note(wake, hit, &source, plan),
        });

        let mut scan = secrets.finish(subject.path.unwrap_or_default());
        match subject.role {
            Role::Code if extract::is_diff(subject.text) && wants_unsafe => {
                self.scan_code(subject.text, language, 0, &mut scan)
            }
            Role::Code if wants_unsafe => code::analyse(&self.rules, plan, &source, cues, &mut scan),
            Role::Reply if wants_unsafe => extract::fences(subject.text).iter().for_each(|fence| {
                let code = &subject.text[fence.code.clone()];
                self.scan_code(code, Language::detect(fence.label(), fence.path(), code), fence.code.start, &mut scan);
            }),
            Role::Command => commands::analyse(self, subject.text, subject.checks, &mut scan),
            _ => {}
        }
        scan.detections.sort_by_key(|detection| detection.bytes.start);
        scan
    }

    /// The text with every secret masked, for messages that quote something a user sent.
    pub fn masked(&self, text: &str) -> String {
        mask(text, &self.scan(Subject::plain(text)).secrets).into_owned()
    }

    /// Looks for unsafe code in text that stands at `offset` inside what is being scanned.
    fn scan_code<'r>(&'r self, text: &str, language: Language, offset: usize, scan: &mut Scan<'r>) {
        let hunk = extract::is_diff(text).then(|| extract::new_side(text));
        let (text, language) = match &hunk {
            Some((path, text)) if language == Language::Unlabelled => (&text[..], Language::detect(None, *path, text)),
            Some((_, text)) => (&text[..], language),
            None => (text, language),
        };
        let (source, plan) = (literals::Source::new(text, language), self.plan(language));
        let (mut cues, mut inner) = (code::Cues::default(), Scan::default());
        plan.each_hit(text, |wake, hit| {
            if let plan::Wake::Code(wake) = wake {
                cues.note(wake, hit, &source, plan);
            }
        });
        code::analyse(&self.rules, plan, &source, cues, &mut inner);
        scan.absorb(inner, |bytes| offset + bytes.start..offset + bytes.end);
    }

    fn plan(&self, language: Language) -> &Plan {
        self.plans[language as usize].get_or_init(|| Plan::new(&self.rules, language))
    }
}

impl Default for Scanner {
    fn default() -> Self {
        Self::new(Rules::built_in(), Vec::new())
    }
}
