//! The shared store. Every use of it may give `None`, upon which the caller goes on with what this process has.
//!
//! One failure drops the connection, so that requests do not each wait for a store that hangs. The heartbeat connects
//! again. No command needs two keys to be in one slot of a cluster. The keys' names carry their format's version:
//!
//! | Key | Holds |
//! |---|---|
//! | `t1` and 16 bytes | a verdict: its expiry, a tag that only a replica can make, and any flags |
//! | `turnstop:1:budget` | for each bucket of the main region, the time at which it is full again |
//! | `turnstop:1:budget:OPERATION:REGION` | the same for any other quota |
//! | `turnstop:1:cap:DAY:ACCOUNT` | what each process has spent of a daily cap |
//! | `turnstop:1:replicas`, `turnstop:1:busy` | when each process last beat, and last spent |
//! | `turnstop:1:usage:DAY` | each process's totals for each caller |
//! | `turnstop:1:usage:rows` | how many rows each process has written for each day |
//! | `turnstop:1:retired` | the digests of retired secrets |
//!
//! Only verdicts and the caps' figures, which the usage repeats, have an expiry. So under a `volatile-` eviction
//! policy only they are evicted.

mod budget;
mod connection;
mod heartbeat;
mod retired;
mod usage;
mod verdicts;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::{Cmd, FromRedisValue};

pub use self::budget::BucketCharge;
use self::connection::Connection;
pub(super) use self::connection::Connector;
use self::heartbeat::Peers;
pub use self::usage::Rows;
use self::usage::UsageState;
use super::Keyring;
use super::shared_retired::SharedRetired;
use crate::config::{ConfigError, StoreSettings};
use crate::metrics::METRICS;

/// Keys in one command, and commands in one round trip. ElastiCache Serverless takes 3,999 arguments at most, and a
/// larger trip would hold up the connection.
const PER_TRIP: usize = 2000;

pub struct Valkey {
    pub(super) keyring: Keyring,
    connector: Connector,
    timeout: Duration,
    connection: Mutex<Option<Connection>>,
    health: Mutex<Health>,
    /// Tells this process from the others.
    process: String,
    peers: Mutex<Peers>,
    retired: Arc<SharedRetired>,
    usage: Mutex<UsageState>,
}

#[derive(Clone, PartialEq, Eq)]
enum Health {
    Untried,
    Joined,
    Down(String),
}

impl Valkey {
    pub(super) fn new(settings: &StoreSettings, retired: Arc<SharedRetired>) -> Result<Self, ConfigError> {
        Ok(Self {
            keyring: Keyring::from(settings.key),
            connector: Connector::new(settings)?,
            timeout: settings.timeout,
            connection: Mutex::default(),
            health: Mutex::new(Health::Untried),
            process: format!("{:016x}", getrandom::u64().unwrap_or_else(|_| fastrand::u64(..))),
            peers: Mutex::new(Peers::assuming(settings.replicas.get())),
            retired,
            usage: Mutex::default(),
        })
    }

    pub fn is_up(&self) -> bool {
        self.connection.lock().is_some()
    }

    /// Why it cannot be used, if that is so.
    pub fn fault(&self) -> Option<String> {
        match &*self.health.lock() {
            Health::Down(fault) => Some(fault.clone()),
            Health::Untried | Health::Joined => None,
        }
    }

    async fn connect(&self) -> Option<()> {
        let connection = self.connector.connect().await.inspect_err(|error| self.report_down(error.to_string()));
        *self.connection.lock() = Some(connection.ok()?);
        Some(())
    }

    async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Option<T> {
        self.ask_all(vec![command.clone()]).await?.pop()
    }

    /// For commands whose answers say nothing.
    async fn tell(&self, commands: Vec<Cmd>) -> Option<()> {
        self.ask_all::<()>(commands).await.map(drop)
    }

    async fn ask_all<T: FromRedisValue>(&self, commands: Vec<Cmd>) -> Option<Vec<T>> {
        let mut answers = Vec::with_capacity(commands.len());
        let mut commands = commands.into_iter().peekable();
        while commands.peek().is_some() {
            let connection = self.connection.lock().clone()?;
            let trip = async {
                for value in connection.send(commands.by_ref().take(PER_TRIP).collect()).await? {
                    answers.push(T::from_redis_value(value)?);
                }
                redis::RedisResult::Ok(())
            };
            let fault = match tokio::time::timeout(self.timeout, trip).await {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => error.to_string(),
                Err(late) => late.to_string(),
            };
            self.report_down(fault);
            return None;
        }
        Some(answers)
    }

    fn report_joined(&self) {
        METRICS.store_up.get_or_create(&[]).set(1);
        if std::mem::replace(&mut *self.health.lock(), Health::Joined) != Health::Joined {
            tracing::info!("joined the store");
        }
    }

    fn report_down(&self, fault: String) {
        self.connection.lock().take();
        METRICS.store_up.get_or_create(&[]).set(0);
        let mut health = self.health.lock();
        if !matches!(*health, Health::Down(_)) {
            tracing::warn!(
                "the store does not answer ({fault}); going on with this replica's cache and share of the budget"
            );
        }
        *health = Health::Down(fault);
    }
}
