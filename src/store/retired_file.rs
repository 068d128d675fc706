//! The file of retired secrets. Its key is kept apart, so that the file alone does not let anyone test a guess.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Keyring;
use crate::config::{ConfigError, Document, HashKey, RuleSettings, user_folder};
use crate::files;
use crate::scan::{Retired, RetiredSecret};

const VERSION: u32 = 1;

pub struct RetiredFile<'a> {
    path: Option<PathBuf>,
    settings: &'a RuleSettings,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    version: u32,
    /// Tells a wrong key from an empty list, under which every retired secret would pass.
    key_check: String,
    #[serde(default)]
    secrets: Vec<RetiredSecret>,
}

impl<'a> RetiredFile<'a> {
    pub fn of(settings: &'a RuleSettings) -> Self {
        Self { path: settings.retired.clone().or_else(|| Some(user_folder()?.join("retired.toml"))), settings }
    }

    pub fn path(&self) -> Result<&Path, ConfigError> {
        self.path.as_deref().ok_or_else(|| ConfigError::new("[rules]", "there is no home folder, so set `retired`"))
    }

    /// Only the default file may be missing: one that the settings name is relied on.
    pub fn load(&self) -> Result<Option<Retired>, ConfigError> {
        let load = |path| {
            let (document, key) = (Document::read(path)?, self.key(path)?);
            Ok(Retired::new(key, read(&document, &key)?))
        };
        self.path.as_deref().filter(|path| self.settings.retired.is_some() || path.exists()).map(load).transpose()
    }

    /// Returns whether it is new.
    pub fn add(&self, secret: &str) -> Result<bool, ConfigError> {
        let path = self.path()?;
        let fault = |error: std::io::Error| ConfigError::new(path.display(), error);
        let _lock: File = files::lock_beside(path).map_err(fault)?;
        if !path.exists() && self.settings.retired_key.is_none() && !key_path(path).exists() {
            let key: [u8; 32] = Keyring::random()?.into();
            files::create_private(&key_path(path))
                .and_then(|mut file| writeln!(file, "{}", blake3::Hash::from(key)))
                .map_err(fault)?;
        }
        let key = self.key(path)?;
        let mut secrets = if path.exists() { read(&Document::read(path)?, &key)? } else { Vec::new() };
        let too_short = || {
            ConfigError::new(
                "standard input",
                format!("a secret to retire has at least {} characters", Retired::SHORTEST),
            )
        };
        let digest = Retired::new(key, []).digest(secret).ok_or_else(too_short)?;
        let is_new = !secrets.contains(&digest);
        if is_new {
            secrets.push(digest);
            let contents = toml::to_string(&Contents { version: VERSION, key_check: key_check(&key), secrets });
            files::replace(path, contents.map_err(|error| ConfigError::new(path.display(), error))?.as_bytes())
                .map_err(fault)?;
        }
        Ok(is_new)
    }

    fn key(&self, path: &Path) -> Result<[u8; 32], ConfigError> {
        let beside = key_path(path);
        let fault = |cause: &dyn std::fmt::Display| {
            ConfigError::new(
                beside.display(),
                format_args!("{cause}; the key can also be given as TURNSTOP_RULES_RETIRED_KEY"),
            )
        };
        let from_file = || {
            HashKey::try_from(fs::read_to_string(&beside).map_err(|error| fault(&error))?)
                .map_err(|error| fault(&error))
        };
        self.settings.retired_key.map_or_else(from_file, Ok).map(|key| key.0)
    }
}

fn read(document: &Document, key: &[u8; 32]) -> Result<Vec<RetiredSecret>, ConfigError> {
    document.require_version(VERSION)?;
    let contents: Contents = document.deserialize()?;
    let is_own_key = contents.key_check == key_check(key);
    is_own_key
        .then_some(contents.secrets)
        .ok_or_else(|| document.fault("key_check", "this file was made with another key"))
}

fn key_path(path: &Path) -> PathBuf {
    path.with_extension("key")
}

fn key_check(key: &[u8; 32]) -> String {
    blake3::keyed_hash(key, b"turnstop key check").to_hex()[..8].to_owned()
}
