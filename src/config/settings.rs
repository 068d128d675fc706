//! The settings file as a whole, and where it is looked for.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

use serde::{Deserialize, Deserializer};

use super::policy::{Exception, PolicySection, Route};
use super::{
    BatchSettings, BedrockSettings, BudgetSettings, CacheSettings, ConfigError, Document, FILE_NAME, GuardrailSettings,
    Policy, environment,
};

/// Everything that an operator can set. The default is local checks, in memory.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub server: ServerSettings,
    pub client: ClientSettings,
    pub limits: Limits,
    pub bedrock: BedrockSettings,
    pub guardrails: BTreeMap<String, GuardrailSettings>,
    pub budget: BudgetSettings,
    pub batch: BatchSettings,
    pub cache: CacheSettings,
    pub rules: RuleSettings,
    pub(super) policy: PolicySection,
    pub(super) routes: Vec<Route>,
    pub(super) exceptions: Vec<Exception>,
    /// Where these were read from.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

impl Settings {
    /// Reads `file`, or else the user's or the machine's settings if there are any, and then the environment.
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        let usual = [user_folder(), Some(PathBuf::from("/etc/turnstop"))];
        let found = || usual.into_iter().flatten().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file());
        let path = file.map(Path::to_owned).or_else(found);
        let mut document = path.as_deref().map(Document::read).transpose()?.unwrap_or_default();
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        environment::overlay::<Self>(&mut document, variables);
        let mut settings = Self::from_document(&document)?;
        if let Some(folder) = path.as_deref().and_then(Path::parent) {
            settings.paths_mut().for_each(|path| *path = folder.join(&path));
        }
        Ok(Self { file: path, ..settings })
    }

    pub(super) fn from_document(document: &Document) -> Result<Self, ConfigError> {
        let settings: Self = document.deserialize()?;
        settings.fault().map_or(Ok(settings), |(key, message)| Err(document.fault(&key, message)))
    }

    pub fn policy(&self) -> Policy {
        Policy::of(self)
    }

    /// The first key that does not agree with the rest, and why.
    fn fault(&self) -> Option<(String, &'static str)> {
        let guardrail = self.guardrails.iter().find_map(|(name, guardrail)| {
            guardrail.fault().map(|(key, message)| (format!("guardrails.{name}.{key}"), message))
        });
        // Otherwise text would pass that the operator believes to be guarded.
        let unused = self.guardrails.keys().find(|name| {
            *name != Policy::DEFAULT_GUARDRAIL
                && !self.routes.iter().any(|route| route.guardrail.as_ref() == Some(name))
        });
        let unknown = self
            .routes
            .iter()
            .position(|route| route.guardrail.as_ref().is_some_and(|name| !self.guardrails.contains_key(name)));
        let window = (self.cache.window_lines.get() > 50).then(|| ("cache.window_lines".into(), "expected at most 50"));
        guardrail
            .or_else(|| {
                unknown.map(|index| (format!("routes.{index}.guardrail"), "no [guardrails] table has this name"))
            })
            .or_else(|| {
                unused.map(|name| (format!("guardrails.{name}"), "no route uses it; add one, or name it `default`"))
            })
            .or_else(|| Exception::first_fault(&self.exceptions))
            .or(window)
    }

    /// Paths are written relative to the file.
    fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.rules.files.iter_mut().chain(&mut self.rules.retired)
    }
}

impl FromStr for Settings {
    type Err = ConfigError;

    /// Reads the text of a settings file, without the environment.
    fn from_str(text: &str) -> Result<Self, ConfigError> {
        Self::from_document(&Document::parse(FILE_NAME.into(), text.into())?)
    }
}

/// The folder of this user's settings and retired secrets.
pub fn user_folder() -> Option<PathBuf> {
    let configured = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    configured.or_else(|| Some(env::home_dir()?.join(".config"))).map(|folder| folder.join("turnstop"))
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    pub listen: SocketAddr,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 7411).into() }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClientSettings {
    /// Without one, the command line embeds the engine.
    pub server: Option<HttpUrl>,
    /// Short, so that a commit made off the network is not held up.
    #[serde(rename = "connect_timeout_ms", deserialize_with = "milliseconds")]
    pub connect_timeout: Duration,
}

impl Default for ClientSettings {
    fn default() -> Self {
        Self { server: None, connect_timeout: Duration::from_millis(250) }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuleSettings {
    pub files: Vec<PathBuf>,
    /// The files stand in for the built-in rules, as when working on a copy of those.
    pub replace_built_in: bool,
    /// The file of retired secrets.
    pub retired: Option<PathBuf>,
    /// The key of their hashes, if it is not in a file beside them.
    pub retired_key: Option<Secret>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub request_bytes: NonZeroUsize,
    pub request_blocks: NonZeroUsize,
    pub file_bytes: NonZeroUsize,
    /// For a request that brings none.
    #[serde(rename = "deadline_ms", deserialize_with = "milliseconds")]
    pub deadline: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: positive(16 << 20),
            request_blocks: positive(10_000),
            file_bytes: positive(64 << 20),
            deadline: Duration::from_secs(10),
        }
    }
}

/// A credential, which debug output leaves out.
#[derive(Clone, PartialEq, Eq, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// An `http` or `https` address. It holds no credentials, so it may be shown.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct HttpUrl(pub http::Uri);

impl TryFrom<String> for HttpUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let uri = text.parse().ok().filter(|uri: &http::Uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let bare = uri.filter(|uri| uri.authority().is_some_and(|authority| !authority.as_str().contains('@')));
        bare.map(Self).ok_or("expected a URL that starts with http:// or https:// and holds no password")
    }
}

impl FromStr for HttpUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for HttpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.to_string().trim_end_matches('/'))
    }
}

/// A default that is known not to be zero.
pub(super) fn positive<T, N: TryFrom<T>>(value: T) -> N {
    N::try_from(value).unwrap_or_else(|_| unreachable!("defaults are positive"))
}

pub(super) fn milliseconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    NonZeroU32::deserialize(deserializer).map(|count| Duration::from_millis(count.get().into()))
}

pub(super) fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    NonZeroU32::deserialize(deserializer).map(|count| Duration::from_secs(count.get().into()))
}
