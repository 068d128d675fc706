//! Reloads when a file that the settings rest on changes, or on SIGHUP.
//!
//! It compares contents and not times, since Kubernetes swaps a mounted file by moving a link.

use std::fs;
use std::time::Duration;

use super::Service;
use crate::auth::KeyFile;
use crate::metrics::METRICS;
use crate::store::RetiredFile;

const INTERVAL: Duration = Duration::from_secs(1);

pub async fn watch(service: &Service) {
    #[cfg(unix)]
    let mut hangups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()).ok();
    let mut seen = digest(service);
    loop {
        let hangup = async {
            #[cfg(unix)]
            if let Some(hangups) = &mut hangups {
                hangups.recv().await;
                return;
            }
            std::future::pending().await
        };
        let was_asked = tokio::time::timeout(INTERVAL, hangup).await.is_ok();
        let now = digest(service);
        if std::mem::replace(&mut seen, now) != now || was_asked {
            let outcome = service.reload().await;
            METRICS.reload_failed.set(outcome.is_err().into());
            match outcome {
                Ok(()) => tracing::info!("reloaded the settings, rules and keys"),
                Err(error) => tracing::error!("the old settings stay in force, since {error}"),
            }
        }
    }
}

/// Covers the files that the settings on disk name, so that mending a file which a refused reload needed is noticed.
fn digest(service: &Service) -> blake3::Hash {
    let settings = service.source.load().unwrap_or_else(|_| service.state().settings.clone());
    let stored = [KeyFile::of(&settings.auth).path, RetiredFile::of(&settings.rules).path().ok().map(Into::into)];
    let mut hasher = blake3::Hasher::new();
    for path in
        settings.clone().paths_mut().map(|path| path.clone()).chain(settings.file).chain(stored.into_iter().flatten())
    {
        hasher.update(blake3::hash(&fs::read(path).unwrap_or_default()).as_bytes());
    }
    hasher.update(&service.store.valkey.as_ref().map_or(0, |valkey| valkey.retired_count()).to_le_bytes()).finalize()
}
