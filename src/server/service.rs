//! What the server holds: the store for its whole life, and the settings in force, which a reload replaces at once.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::RwLock;
use tokio_rustls::TlsAcceptor;

use super::audit::Audit;
use super::load::Load;
use crate::auth::{Authenticator, tls};
use crate::checkpoint::Checks;
use crate::config::{ConfigError, Settings};
use crate::engine::{Engine, Inspector, SetupError};
use crate::store::Store;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error(
        "{0} is beyond loopback, so callers must identify themselves: run `turnstop keys add NAME`, or configure [[auth.oidc]] or `tls.client_ca`"
    )]
    Open(SocketAddr),
    #[error("these settings would let everybody in; restart the server if that is meant")]
    Opened,
}

/// Where the settings come from, and what the command line lays over them.
pub struct SettingsSource {
    pub file: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
    pub only: Checks,
}

impl SettingsSource {
    pub(super) fn load(&self) -> Result<Settings, ConfigError> {
        let mut settings = Settings::load(self.file.as_deref())?;
        settings.server.listen = self.listen.unwrap_or(settings.server.listen);
        Ok(settings)
    }
}

pub struct Service {
    pub(super) source: SettingsSource,
    pub(super) store: Store,
    pub(super) load: Load,
    pub(super) audit: Audit,
    state: RwLock<Arc<State>>,
}

/// A request keeps the state that it began with.
pub struct State {
    pub settings: Settings,
    pub engine: Engine,
    pub auth: Authenticator,
    pub tls: Option<TlsAcceptor>,
}

impl Service {
    pub async fn start(source: SettingsSource) -> Result<Self, StartError> {
        let settings = source.load()?;
        let store = Store::open(&settings).await?;
        let state = State::build(settings, source.only, &store, None).await?;
        Ok(Self { source, store, load: Load::default(), audit: Audit::start(), state: RwLock::new(state.into()) })
    }

    pub fn state(&self) -> Arc<State> {
        self.state.read().clone()
    }

    /// Builds all of the new state before any of it is used, so that a fault leaves the old one in force.
    pub(super) async fn reload(&self) -> Result<(), StartError> {
        let (earlier, mut settings) = (self.state(), self.source.load()?);
        let fixed = |it: &Settings| (it.server.listen, it.store.clone(), it.cache.megabytes, it.limits.request_bytes);
        if fixed(&settings) != fixed(&earlier.settings) {
            tracing::warn!(
                "`server.listen`, [store], `cache.megabytes` and `limits.request_bytes` change only with a restart"
            );
            (settings.server.listen, settings.store, settings.cache.megabytes, settings.limits.request_bytes) =
                fixed(&earlier.settings);
        }
        let state = State::build(settings, self.source.only, &self.store, Some(&earlier)).await?;
        *self.state.write() = state.into();
        Ok(())
    }

    pub(super) async fn close(&self) {
        self.store.close().await;
        self.audit.flush();
    }
}

impl State {
    async fn build(
        settings: Settings,
        only: Checks,
        store: &Store,
        earlier: Option<&Self>,
    ) -> Result<Self, StartError> {
        let auth = Authenticator::load(&settings, earlier.map(|earlier| &earlier.auth))?;
        if auth.is_open() && earlier.is_some_and(|earlier| !earlier.auth.is_open()) {
            return Err(StartError::Opened);
        }
        if auth.is_open() && !settings.server.listen.ip().is_loopback() && !settings.server.allow_anonymous {
            return Err(StartError::Open(settings.server.listen));
        }
        let tls = settings.tls.as_ref().map(tls::acceptor).transpose()?;
        let load = || Inspector::load(&settings, settings.policy().narrowed(only), Vec::new(), store.valkey.as_deref());
        let inspector = Arc::new(crate::cpu::run(usize::MAX, load)?.remembering()?);
        let engine = match earlier {
            Some(earlier) => earlier.engine.succeed(inspector, &earlier.settings, &settings, store).await?,
            None => Engine::start(inspector, &settings, store).await?,
        };
        Ok(Self { settings, engine, auth, tls })
    }
}
