//! The file of retired secrets. Its key is kept apart, so that the file alone does not let anyone test a guess.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::{ConfigError, Document, RuleSettings, Secret, user_folder};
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
    pub fn load(&self) -> Result<Retired, ConfigError> {
        Ok(self.open()?.map(|(key, secrets)| Retired::new(key, secrets)).unwrap_or_default())
    }

    pub fn open(&self) -> Result<Option<([u8; 32], Vec<RetiredSecret>)>, ConfigError> {
        let Some(path) = self.path.as_deref().filter(|path| self.settings.retired.is_some() || path.exists()) else {
            return Ok(None);
        };
        let key = Document::read(path).and_then(|document| Ok((document, self.key(path)?)));
        key.and_then(|(document, key)| Ok(Some((key, read(&document, &key)?))))
    }

    /// Returns what is stored of the secret, and whether it is new.
    pub fn add(&self, secret: &str) -> Result<(RetiredSecret, bool), ConfigError> {
        let path = self.path()?;
        let fault = |error: std::io::Error| ConfigError::new(path.display(), error);
        let _lock: File = files::lock_beside(path).map_err(fault)?;
        if !path.exists() && self.settings.retired_key.is_none() && !key_path(path).exists() {
            let mut key = [0; 32];
            getrandom::fill(&mut key).map_err(|error| ConfigError::new("random key", error))?;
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
            secrets.push(digest.clone());
            let contents = toml::to_string(&Contents { version: VERSION, key_check: key_check(&key), secrets });
            files::replace(path, contents.map_err(|error| ConfigError::new(path.display(), error))?.as_bytes())
                .map_err(fault)?;
        }
        Ok((digest, is_new))
    }

    fn key(&self, path: &Path) -> Result<[u8; 32], ConfigError> {
        let beside = key_path(path);
        let (place, text) = match self.settings.retired_key.as_ref().map(Secret::reveal) {
            Some(text) => ("`rules.retired_key`".to_owned(), Ok(text.to_owned())),
            None => (beside.display().to_string(), fs::read_to_string(&beside)),
        };
        let text = text.map_err(|error| {
            ConfigError::new(&place, format!("{error}; the key can also be given as TURNSTOP_RULES_RETIRED_KEY"))
        })?;
        blake3::Hash::from_hex(text.trim())
            .map(Into::into)
            .map_err(|_| ConfigError::new(place, "expected 64 hex digits"))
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
