//! What to check, with which guardrail, and which findings to lift.

use std::path::PathBuf;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet};
use jiff::civil::Date;
use serde::{Deserialize, Deserializer, de};

use super::{ConfigError, Document, Settings};
use crate::checkpoint::{Block, Boundary, Check, Checks, Decision, Finding, Role, Verdict};
use crate::paths;

/// The routes and exceptions in force.
#[derive(Clone, Default)]
pub struct Policy {
    routes: Vec<Route>,
    exceptions: Vec<Exception>,
    has_guardrails: bool,
    has_default_guardrail: bool,
    /// Narrows every route.
    excluded: Checks,
    on_undecided: Option<OnUndecided>,
    /// Decide and record, but let all through.
    pub shadow: bool,
}

/// What the policy asks for one block.
#[derive(Debug, PartialEq, Eq)]
pub struct Routing<'a> {
    pub checks: Checks,
    /// Set when `checks` holds the guardrail.
    pub guardrail: Option<&'a str>,
}

impl Routing<'_> {
    #[must_use]
    pub fn narrowed(self, only: Checks) -> Self {
        let checks = self.checks & only;
        Self { checks, guardrail: self.guardrail.filter(|_| checks.contains(Check::Guardrail)) }
    }
}

impl Policy {
    pub const DEFAULT_GUARDRAIL: &str = "default";

    pub(super) fn of(settings: &Settings) -> Self {
        Self {
            routes: settings.routes.clone(),
            exceptions: settings.exceptions.clone(),
            has_guardrails: !settings.guardrails.is_empty(),
            has_default_guardrail: settings.guardrails.contains_key(Self::DEFAULT_GUARDRAIL),
            excluded: Checks::NONE,
            on_undecided: settings.policy.on_undecided,
            shadow: settings.policy.shadow,
        }
    }

    #[must_use]
    pub fn narrowed(self, only: Checks) -> Self {
        Self { excluded: self.excluded | (Checks::ALL - only), ..self }
    }

    /// Adds a repository's file after the operator's policy, and returns the rule files that it names.
    pub fn add_repository(&mut self, document: &Document) -> Result<Vec<PathBuf>, ConfigError> {
        const REFUSAL: &str = "a repository's file holds policy only; if you trust this file, pass it with --config";
        let allowed = ["routes", "exceptions", "rules", "rules.files", "policy", "policy.on_undecided"];
        let keys = document.table().iter().flat_map(|(section, value)| match value.as_table() {
            Some(table) if !table.is_empty() => table.keys().map(|key| format!("{section}.{key}")).collect(),
            _ => vec![section.clone()],
        });
        if let Some(key) = keys.into_iter().find(|key| !allowed.contains(&key.as_str())) {
            return Err(document.fault(&key, REFUSAL));
        }
        let own = Settings::from_document(document)?;
        self.routes.extend(own.routes);
        self.exceptions.extend(own.exceptions);
        self.on_undecided = self.on_undecided.or(own.policy.on_undecided);
        Ok(own.rules.files)
    }

    /// The first route that fits decides. What it leaves unsaid comes from the role.
    pub fn route(&self, boundary: Boundary, block: &Block) -> Routing<'_> {
        self.route_at(boundary, block.role, block.path.as_deref())
    }

    fn route_at(&self, boundary: Boundary, role: Role, path: Option<&str>) -> Routing<'_> {
        let route = self.routes.iter().find(|route| route.fits(boundary, role, path));
        let named = route.and_then(|route| route.guardrail.as_deref());
        let is_guarded = named.is_some() || boundary != Boundary::Tool && !path.is_some_and(paths::is_lockfile);
        let usual = if is_guarded { Checks::ALL } else { Checks::LOCAL };
        let checks = route.and_then(|route| route.checks).unwrap_or(usual) & self.offers(role);

        let guardrail = named.or(self.has_default_guardrail.then_some(Self::DEFAULT_GUARDRAIL));
        Routing { checks, guardrail }.narrowed(if guardrail.is_some() { Checks::ALL } else { Checks::LOCAL })
    }

    /// The checks that some route could give to a block of this role.
    pub fn offers(&self, role: Role) -> Checks {
        let available = if self.has_guardrails { Checks::ALL } else { Checks::LOCAL };
        (applicable(role) & available) - self.excluded
    }

    /// The same at one boundary. Before a tool, the guardrail is asked only where a route says so.
    pub fn offers_at(&self, boundary: Boundary, block: &Block) -> Checks {
        let usual = if boundary == Boundary::Tool { Checks::LOCAL } else { Checks::ALL };
        (self.offers(block.role) & usual) | self.route(boundary, block).checks
    }

    pub fn has_guardrails(&self) -> bool {
        self.has_guardrails
    }

    /// Whether a block's earlier version was held to all that the block is. If a file comes from where a route or an
    /// exception spared it, what it holds has never passed.
    pub fn judged_previous_alike(&self, boundary: Boundary, block: &Block) -> bool {
        let Some(old_path) = block.previous_path.as_deref() else { return true };
        let new_path = block.path.as_deref().unwrap_or_default();
        let mut excepted = self.exceptions.iter().filter_map(|exception| exception.paths.as_ref());
        self.route_at(boundary, block.role, Some(old_path)) == self.route(boundary, block)
            && !excepted.any(|paths| paths.hold(old_path) && !paths.hold(new_path))
    }

    /// What a command or a hook does about a decision. It stays undecided only if the policy does not say.
    pub fn settle(&self, decision: Decision) -> Decision {
        match (decision, self.on_undecided) {
            _ if self.shadow => Decision::Allow,
            (Decision::Undecided, Some(OnUndecided::Allow)) => Decision::Allow,
            (Decision::Undecided, Some(OnUndecided::Block)) => Decision::Block,
            _ => decision,
        }
    }

    /// The verdict that the caller gets.
    pub fn enforce(&self, verdict: Verdict) -> Verdict {
        if self.shadow { verdict.in_shadow() } else { verdict }
    }

    /// The reason of an exception that lifts this finding today.
    pub fn exception_for(&self, finding: &Finding) -> Option<&str> {
        self.exceptions.iter().find(|exception| exception.lifts(finding)).map(|exception| exception.reason.as_str())
    }
}

fn applicable(role: Role) -> Checks {
    match role {
        Role::Command => Checks::ALL,
        Role::Code | Role::Reply => Checks::ALL - Check::Commands.into(),
        Role::Prompt | Role::Context => Checks::from(Check::Secrets) | Check::Guardrail.into(),
    }
}

/// What a command does with an undecided verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnUndecided {
    Allow,
    Block,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PolicySection {
    pub on_undecided: Option<OnUndecided>,
    shadow: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Route {
    boundaries: Option<Vec<Boundary>>,
    roles: Option<Vec<Role>>,
    paths: Option<Paths>,
    checks: Option<Checks>,
    pub guardrail: Option<String>,
}

impl Route {
    fn fits(&self, boundary: Boundary, role: Role, path: Option<&str>) -> bool {
        self.boundaries.as_ref().is_none_or(|boundaries| boundaries.contains(&boundary))
            && self.roles.as_ref().is_none_or(|roles| roles.contains(&role))
            && self.paths.as_ref().is_none_or(|paths| path.is_some_and(|path| paths.hold(path)))
    }
}

/// Lifts the findings that fit all that it names.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exception {
    rule: Option<String>,
    #[serde(alias = "path")]
    paths: Option<Paths>,
    fingerprint: Option<String>,
    reason: String,
    /// The last day on which it holds, in UTC.
    #[serde(default, deserialize_with = "date")]
    expires: Option<Date>,
}

impl Exception {
    pub(super) fn first_fault(exceptions: &[Self]) -> Option<(String, &'static str)> {
        exceptions.iter().enumerate().find_map(|(index, exception)| {
            if exception.rule.is_none() && exception.paths.is_none() && exception.fingerprint.is_none() {
                Some((format!("exceptions.{index}"), "name a `rule`, `paths` or a `fingerprint`"))
            } else {
                exception.reason.trim().is_empty().then(|| (format!("exceptions.{index}.reason"), "give a reason"))
            }
        })
    }

    fn lifts(&self, finding: &Finding) -> bool {
        let today = || jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date();
        self.rule.as_ref().is_none_or(|rule| *rule == finding.rule_id)
            && self.fingerprint.as_ref().is_none_or(|fingerprint| *fingerprint == finding.fingerprint)
            && self.paths.as_ref().is_none_or(|paths| paths.hold(&finding.path))
            && self.expires.is_none_or(|last_day| today() <= last_day)
    }
}

/// Takes TOML's own date as well as one in quotes.
fn date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    text.parse().map(Some).map_err(|_| de::Error::custom("expected a date such as 2030-12-31"))
}

/// Globs as in `.gitignore`: one without a slash fits at any depth, and a folder's fits all below it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "OneOrMany")]
struct Paths(Arc<GlobSet>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a glob or a list of globs")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl TryFrom<OneOrMany> for Paths {
    type Error = globset::Error;

    fn try_from(globs: OneOrMany) -> Result<Self, Self::Error> {
        let globs = match globs {
            OneOrMany::One(glob) => vec![glob],
            OneOrMany::Many(globs) => globs,
        };
        let mut set = GlobSet::builder();
        for glob in &globs {
            let glob = glob.trim_end_matches('/');
            let rooted = glob.trim_start_matches("./").trim_start_matches('/');
            let depth = if glob.contains('/') { "" } else { "**/" };
            for below in ["", "/**"] {
                set.add(GlobBuilder::new(&format!("{depth}{rooted}{below}")).literal_separator(true).build()?);
            }
        }
        Ok(Self(Arc::new(set.build()?)))
    }
}

impl Paths {
    /// A path that climbs with `..` fits nothing, or `docs/../src/a.py` would get the route of the docs.
    fn hold(&self, path: &str) -> bool {
        let path = path.replace('\\', "/");
        !path.split('/').any(|part| part == "..") && self.0.is_match(path.trim_start_matches("./"))
    }
}
