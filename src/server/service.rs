//! What the server holds: the store for its whole life, and the settings in force, which a reload replaces at once.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::RwLock;
use tokio_rustls::TlsAcceptor;

use super::audit::Audit;
use super::load::Load;
use super::reload::Files;
use crate::auth::{Authenticator, tls};
use crate::checkpoint::Checks;
use crate::config::{ConfigError, Settings};
use crate::engine::{Engine, Inspector, Parts, SetupError};
use crate::pool;
use crate::proxy::Upstreams;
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
    #[error("these settings would {0}; restart the server if that is meant")]
    Weakened(String),
    #[error(
        "{0} has lost its end, as if a write was cut short; if that is meant, send SIGHUP, or restart the server to empty it"
    )]
    Cut(PathBuf),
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
    pub(super) store: Arc<Store>,
    pub(super) load: Load,
    pub(super) audit: Audit,
    pub(super) files_at_start: Files,
    state: RwLock<Arc<State>>,
}

/// A request keeps the state that it began with.
#[derive(Clone)]
pub struct State {
    pub settings: Settings,
    pub engine: Engine,
    pub auth: Arc<Authenticator>,
    pub tls: Option<TlsAcceptor>,
    pub upstreams: Upstreams,
    /// The store's count of retired secrets when the engine got them.
    retired_count: Option<usize>,
}

impl Service {
    pub async fn start(source: SettingsSource) -> Result<Self, StartError> {
        let settings = source.load()?;
        let files_at_start = Files::named_by(settings.clone(), None);
        let load = Load::new(settings.limits.request_bytes.get());
        let store = Arc::new(Store::open(&settings).await?);
        let state = State::build(settings, source.only, &store, None).await?;
        Ok(Self { source, store, load, audit: Audit::start(), files_at_start, state: RwLock::new(state.into()) })
    }

    pub fn state(&self) -> Arc<State> {
        self.state.read().clone()
    }

    /// Builds all of the new state before any of it is used, so that a fault leaves the old one in force.
    pub(super) async fn prepare_reload(&self) -> Result<State, StartError> {
        let earlier = self.state();
        let mut settings = self.source.load()?;
        if let Some(loss) = lost_protection(&earlier.settings, &settings) {
            return Err(StartError::Weakened(loss));
        }
        keep_fixed(&earlier.settings, &mut settings);
        State::build(settings, self.source.only, &self.store, Some(&earlier)).await
    }

    pub(super) fn install(&self, state: State) {
        *self.state.write() = state.into();
    }

    /// Takes on the store's new retired secrets. This reads no file, so it works while a reload is refused.
    pub(super) fn follow_retired_secrets(&self) {
        let state = self.state();
        let retired_count = self.store.retired_count();
        if retired_count == state.retired_count {
            return;
        }
        let earlier = state.engine.inspector();
        let inspector =
            Inspector::with_shared_retired(earlier.scanner(), earlier.policy().clone(), &self.store, Vec::new());
        if let Ok(inspector) = inspector.with_cache() {
            self.install(State {
                engine: state.engine.with_inspector(inspector),
                retired_count,
                ..State::clone(&state)
            });
        }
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
        store: &Arc<Store>,
        earlier: Option<&Self>,
    ) -> Result<Self, StartError> {
        let auth = Authenticator::load(&settings, earlier.map(|earlier| &*earlier.auth))?;
        if auth.is_open() && earlier.is_some_and(|earlier| !earlier.auth.is_open()) {
            return Err(StartError::Weakened("let everybody in".into()));
        }
        if auth.is_open() && !settings.server.listen.ip().is_loopback() && !settings.server.allow_anonymous {
            return Err(StartError::Open(settings.server.listen));
        }
        let tls = settings.tls.as_ref().map(tls::acceptor).transpose()?;

        let mut parts = pool::run_in_place(usize::MAX, || Parts::load(&settings, Vec::new())).whole()?;
        if let Some(earlier) = earlier {
            parts = parts.with_retired_of(earlier.engine.inspector().scanner());
        }
        let retired_count = store.retired_count();
        let inspector = parts.into_inspector(settings.policy().narrowed(only), store).with_cache()?;
        let engine = match earlier {
            Some(earlier) => earlier.engine.succeed(inspector, &earlier.settings, &settings, store),
            None => Engine::new(inspector, &settings, store),
        };
        engine.connect().await?;
        let upstreams = Upstreams::connect(&settings).await?;
        Ok(Self { settings, engine, auth: auth.into(), tls, upstreams, retired_count })
    }
}

/// What no reload may take away, since a file that was written in part would look just like that.
fn lost_protection(old: &Settings, new: &Settings) -> Option<String> {
    if let Some(name) = old.guardrails.keys().find(|name| !new.guardrails.contains_key(*name)) {
        return Some(format!("switch off the guardrail `{name}`"));
    }
    (old.tls.is_some() && new.tls.is_none()).then(|| "switch off TLS".into())
}

/// Puts back the settings that only a restart changes.
fn keep_fixed(old: &Settings, new: &mut Settings) {
    let is_same = new.server.listen == old.server.listen
        && new.store == old.store
        && new.cache.megabytes == old.cache.megabytes
        && new.limits.request_bytes == old.limits.request_bytes;
    if !is_same {
        tracing::warn!(
            "`server.listen`, [store], `cache.megabytes` and `limits.request_bytes` change only with a restart"
        );
    }
    new.server.listen = old.server.listen;
    new.store.clone_from(&old.store);
    new.cache.megabytes = old.cache.megabytes;
    new.limits.request_bytes = old.limits.request_bytes;
}
