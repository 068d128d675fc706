//! The shared store. Every use of it may give `None`, upon which the caller goes on with what this process has.
//!
//! One failure drops the connection, so that requests do not each wait for a store that hangs. The heartbeat connects
//! again. The names of the keys carry the version of their format:
//!
//! | Key | Holds |
//! |---|---|
//! | `t1` and 16 bytes | a verdict: its expiry, a tag that only a replica can make, and any flags |
//! | `turnstop:1:budget` | for each bucket, the time at which it is full again |
//! | `turnstop:1:replicas`, `turnstop:1:busy` | when each process last beat, and last spent |
//! | `turnstop:1:usage:DAY` | each process's totals for each caller |
//! | `turnstop:1:retired` | the digests of retired secrets |

mod budget;
mod heartbeat;
mod retired;
mod usage;
mod verdicts;

use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, FromRedisValue, Pipeline, TlsCertificates};

pub use self::budget::{Charge, SharedBudget};
use self::heartbeat::Peers;
use self::retired::RetiredSet;
use super::Keyring;
use crate::config::{ConfigError, StoreSettings};
use crate::metrics::METRICS;

pub struct Valkey {
    pub(super) keyring: Keyring,
    client: Client,
    timeout: Duration,
    connection: Mutex<Option<MultiplexedConnection>>,
    /// Tells this process from the others.
    process: String,
    peers: Mutex<Peers>,
    retired: RetiredSet,
}

impl Valkey {
    pub fn new(settings: &StoreSettings) -> Result<Self, ConfigError> {
        let url =
            settings.url.reveal().replacen("valkey", "redis", usize::from(settings.url.reveal().starts_with("valkey")));
        let client = match &settings.ca {
            Some(path) => {
                let root_cert = Some(std::fs::read(path).map_err(|error| ConfigError::new(path.display(), error))?);
                Client::build_with_tls(url, TlsCertificates { client_tls: None, root_cert })
            }
            None => Client::open(url),
        };
        Ok(Self {
            keyring: Keyring::from(settings.key),
            // The library's message may quote the URL, and with it the password.
            client: client.map_err(|_| {
                ConfigError::new("`store.url`", "expected redis://HOST:PORT, or rediss:// for TLS and with `ca`")
            })?,
            timeout: settings.timeout,
            connection: Mutex::default(),
            process: format!("{:016x}", getrandom::u64().unwrap_or_else(|_| fastrand::u64(..))),
            peers: Mutex::new(Peers::assuming(settings.replicas.get())),
            retired: RetiredSet::default(),
        })
    }

    pub fn is_up(&self) -> bool {
        self.connection.lock().is_some()
    }

    async fn connect(&self) -> redis::RedisResult<()> {
        // `ask` sets the limit on each answer.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(Some(self.timeout * 2)).set_response_timeout(None);
        let connection = self.client.get_multiplexed_async_connection_with_config(&config).await?;
        *self.connection.lock() = Some(connection);
        Ok(())
    }

    /// One round trip.
    async fn ask<T: FromRedisValue>(&self, commands: &Pipeline) -> Option<T> {
        let mut connection = self.connection.lock().clone()?;
        let fault = match tokio::time::timeout(self.timeout, commands.query_async(&mut connection)).await {
            Ok(Ok(answer)) => return Some(answer),
            Ok(Err(error)) => error.to_string(),
            Err(late) => late.to_string(),
        };
        self.connection.lock().take();
        self.report_down(&fault);
        None
    }

    fn report_down(&self, fault: &str) {
        METRICS.store_up.get_or_create(&[]).set(0);
        if self.peers.lock().note_health(false) {
            tracing::warn!(
                "the store does not answer ({fault}); going on with this replica's cache and share of the budget"
            );
        }
    }
}
