//! The file of callers' keys. It holds their hashes only, and a key is too random to be found from one.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Identity;
use crate::checkpoint::Caller;
use crate::config::{AuthSettings, ConfigError, Document, user_folder};
use crate::files;
use crate::store::Day;

const VERSION: u32 = 1;
/// The built-in rules know it, so that a key which gets into code is found.
pub(super) const PREFIX: &str = "turnstop_";

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredKey {
    pub name: String,
    pub team: Option<String>,
    #[serde(default)]
    pub admin: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gateway: bool,
    pub created: Date,
    /// The last day on which it holds, in UTC.
    pub expires: Option<Date>,
    #[serde(default)]
    pub revoked: bool,
    hash: String,
}

/// What a new key is for.
pub struct Grant {
    pub name: String,
    pub team: Option<String>,
    pub admin: bool,
    pub gateway: bool,
    pub expires: Option<Date>,
}

impl StoredKey {
    /// A new key, and what to store of it.
    pub fn generate(grant: Grant) -> Result<(String, Self), getrandom::Error> {
        let Grant { name, team, admin, gateway, expires } = grant;
        let mut random = [0; 32];
        getrandom::fill(&mut random)?;
        let key = format!("{PREFIX}{}", blake3::Hash::from(random));
        let hash = blake3::hash(key.as_bytes()).to_string();
        Ok((key, Self { name, team, admin, gateway, created: Day::today().date(), expires, revoked: false, hash }))
    }

    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|last_day| last_day < Day::today().date())
    }

    /// Tells a caller's keys apart while one replaces another.
    pub fn id(&self) -> &str {
        self.hash.get(..8).unwrap_or_default()
    }

    pub(super) fn identity(&self) -> Option<Identity> {
        if self.revoked || self.has_expired() {
            return None;
        }
        let caller = Caller { team: self.team.as_deref().map(Into::into), ..Caller::named(&self.name) };
        Some(Identity { caller, is_admin: self.admin, is_gateway: self.gateway })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    version: u32,
    #[serde(default)]
    keys: Vec<StoredKey>,
}

pub struct KeyFile {
    pub path: Option<PathBuf>,
    /// The settings name it, so it is relied on.
    must_exist: bool,
}

impl KeyFile {
    pub fn of(settings: &AuthSettings) -> Self {
        Self {
            path: settings.keys.clone().or_else(|| Some(user_folder()?.join("keys.toml"))),
            must_exist: settings.keys.is_some(),
        }
    }

    /// `None` if there is no such file.
    pub fn list(&self) -> Result<Option<Vec<StoredKey>>, ConfigError> {
        self.path.as_deref().filter(|path| self.must_exist || path.exists()).map(read).transpose()
    }

    pub(super) fn by_hash(&self) -> Result<Option<HashMap<blake3::Hash, StoredKey>>, ConfigError> {
        Ok(self.list()?.map(|keys| keys.into_iter().filter_map(|key| Some((key.hash.parse().ok()?, key))).collect()))
    }

    /// Changes the keys under a lock, and returns what `change` does.
    pub fn update<T>(&self, change: impl FnOnce(&mut Vec<StoredKey>) -> T) -> Result<T, ConfigError> {
        let path =
            self.path.as_deref().ok_or_else(|| ConfigError::new("[auth]", "there is no home folder, so set `keys`"))?;
        let fault = |error: &dyn std::fmt::Display| ConfigError::new(path.display(), error);
        let _lock = files::lock_beside(path).map_err(|error| fault(&error))?;
        let mut keys = if path.exists() { read(path)? } else { Vec::new() };
        let outcome = change(&mut keys);
        // A file without keys would shut everybody out.
        if !keys.is_empty() {
            let text = toml::to_string(&Contents { version: VERSION, keys }).map_err(|error| fault(&error))?;
            files::replace(path, text.as_bytes()).map_err(|error| fault(&error))?;
        }
        Ok(outcome)
    }
}

fn read(path: &Path) -> Result<Vec<StoredKey>, ConfigError> {
    let document = Document::read(path)?;
    document.require_version(VERSION)?;
    Ok(document.deserialize::<Contents>()?.keys)
}
