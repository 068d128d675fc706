//! Who is calling: the holder of a key, of a token that an issuer signed, or of a client certificate.

mod keys;
mod oidc;
pub mod tls;

use std::sync::Arc;

use foldhash::HashMap;

pub use self::keys::{Grant, KeyFile, StoredKey};
use self::oidc::Issuer;
use crate::checkpoint::Caller;
use crate::config::{ConfigError, OidcSettings, Settings};

/// For a caller whose usual header holds its own key for a model's provider.
pub const KEY_HEADER: &str = "x-turnstop-key";

/// Whether a header's value has a turnstop key anywhere in it.
pub fn holds_key(value: &[u8]) -> bool {
    memchr::memmem::find(value, keys::PREFIX.as_bytes()).is_some()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub caller: Caller,
    /// It may see everybody's usage.
    pub is_admin: bool,
    /// It may name the user and the team behind a call.
    pub is_gateway: bool,
}

/// Why a caller is not let in. It does not say whether a key ever existed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error("credentials are needed: send a key or an OIDC token, as a bearer token or as x-api-key")]
    Missing,
    #[error("the key is wrong, revoked or expired")]
    Key,
    #[error("the token was refused: {0}")]
    Token(&'static str),
}

pub struct Authenticator {
    /// By the hash of the key.
    keys: Option<HashMap<blake3::Hash, StoredKey>>,
    issuers: Vec<Arc<Issuer>>,
    takes_certificates: bool,
}

impl Authenticator {
    /// Issuers whose settings are as in `earlier` keep the keys that they have fetched.
    pub fn load(settings: &Settings, earlier: Option<&Self>) -> Result<Self, ConfigError> {
        let issuer = |settings: &OidcSettings| {
            let known = earlier.and_then(|earlier| earlier.issuers.iter().find(|issuer| issuer.settings == *settings));
            known.cloned().unwrap_or_else(|| Issuer::new(settings.clone()).into())
        };
        Ok(Self {
            keys: KeyFile::of(&settings.auth).by_hash()?,
            issuers: settings.auth.oidc.iter().map(issuer).collect(),
            takes_certificates: settings.tls.as_ref().is_some_and(|tls| tls.client_ca.is_some()),
        })
    }

    /// Whether nobody has to say who they are. A file whose keys are all revoked lets nobody in.
    pub fn is_open(&self) -> bool {
        self.keys.is_none() && self.issuers.is_empty() && !self.takes_certificates
    }

    /// `certified` is the name in a client certificate that the connection has verified.
    pub async fn identify(&self, credential: Option<&str>, certified: Option<&str>) -> Result<Identity, Denial> {
        match (credential, certified) {
            _ if self.is_open() => Ok(Identity { caller: Caller::anonymous(), is_admin: true, is_gateway: true }),
            (Some(token), _) if token.contains('.') => oidc::identify(&self.issuers, token).await,
            (Some(key), _) => self
                .keys
                .as_ref()
                .and_then(|keys| keys.get(&blake3::hash(key.as_bytes()))?.identity())
                .ok_or(Denial::Key),
            (None, Some(name)) if self.takes_certificates => {
                Ok(Identity { caller: Caller::named(&format!("cert:{name}")), is_admin: false, is_gateway: false })
            }
            (None, _) => Err(Denial::Missing),
        }
    }
}
