//! Gets a command its verdicts: from a server if one is named, and else from the engine in this process.
//!
//! A check that is local all the way starts no runtime, no TLS and no AWS client.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::sync::OnceCell;

use super::project::{Project, ReadFile};
use crate::api::{Client, ClientError};
use crate::checkpoint::{Check, Checks, Decision, Request, Unchecked, Verdict};
use crate::config::{HttpUrl, Settings};
use crate::engine::{ALREADY_REFUSED, Engine, Inspector};
use crate::guardrail::Terms;
use crate::store::Store;

/// What a command was asked to do, before a version of the repository's policy is chosen.
pub struct Run {
    pub settings: Settings,
    pub only: Checks,
    /// How long to wait for a server and for quota. Without it, for as long as the work advances.
    pub time: Option<Duration>,
}

impl Run {
    pub fn checker(&self, project: &Project, read: impl ReadFile) -> anyhow::Result<Checker> {
        let (policy, rules) = project.policy(&self.settings, read)?;
        let (runtime, store) = (LazyRuntime::default(), OnceCell::new());
        // A shared store holds retired secrets, so it is needed before the first local check.
        if self.settings.store.is_some() && self.settings.client.server.is_none() {
            runtime.block_on(store.get_or_try_init(|| Store::open(&self.settings)))??;
        }
        let valkey = store.get().and_then(|store| store.valkey.as_deref());
        let inspector = Inspector::load(&self.settings, policy, rules, valkey)?.into();
        Ok(Checker {
            settings: self.settings.clone(),
            inspector,
            store,
            engine: OnceCell::new(),
            client: OnceCell::new(),
            runtime,
        })
    }
}

pub struct Checker {
    pub settings: Settings,
    pub inspector: Arc<Inspector>,
    store: OnceCell<Store>,
    engine: OnceCell<Engine>,
    /// A server that could not be reached is not tried again in the same run.
    client: OnceCell<Result<Client, String>>,
    runtime: LazyRuntime,
}

impl Checker {
    pub fn is_remote(&self) -> bool {
        self.settings.client.server.is_some()
    }

    /// Whether anything beyond the local checks may be asked.
    pub fn has_guardrail(&self) -> bool {
        self.is_remote() || !self.settings.guardrails.is_empty()
    }

    pub fn check(&self, request: &Request, time: Duration) -> anyhow::Result<Verdict> {
        self.decide(request, time).map(|verdict| self.inspector.policy().enforce(verdict))
    }

    fn decide(&self, request: &Request, time: Duration) -> anyhow::Result<Verdict> {
        if let Some(server) = &self.settings.client.server {
            return self.runtime.block_on(self.ask(server, request, time));
        }
        let inspection = self.inspector.inspect(request);
        if !inspection.needs_guardrail() || inspection.verdict.decision() == Decision::Block {
            return Ok(inspection.without_guardrail(ALREADY_REFUSED));
        }
        self.runtime.block_on(async {
            let store = self.store.get_or_try_init(|| Store::open(&self.settings)).await?;
            let engine =
                self.engine.get_or_try_init(|| Engine::start(self.inspector.clone(), &self.settings, store)).await?;
            Ok(engine.consult(request, inspection, &Terms::within(time)).await)
        })?
    }

    async fn ask(&self, server: &HttpUrl, request: &Request, time: Duration) -> Verdict {
        let describe = |error: ClientError| format!("the server at {server} {error}, so only the local checks ran");
        let answer = match self
            .client
            .get_or_init(async || Client::connect(server, &self.settings.client).await.map_err(describe))
            .await
        {
            Ok(client) => client.check(request.clone(), time).await.map_err(describe),
            Err(reason) => Err(reason.clone()),
        };
        answer.map_or_else(|reason| self.fall_back(request, reason), |verdict| self.add_own_findings(request, verdict))
    }

    /// Nobody here knows what else the server's policy asks for, so a clean result is undecided.
    fn fall_back(&self, request: &Request, reason: String) -> Verdict {
        let mut verdict = self.inspector.inspect(request).verdict;
        verdict.leave_unchecked(Unchecked::new(Check::Guardrail, reason, 0..request.blocks.len()));
        verdict
    }

    /// This machine's own rules and retired secrets add to a server's verdict. Nothing here takes from it.
    fn add_own_findings(&self, request: &Request, mut verdict: Verdict) -> Verdict {
        let own: Vec<&str> = self.inspector.scanner().own_rule_ids().collect();
        if !own.is_empty() {
            let mut local = self.inspector.inspect(request).verdict.findings;
            local.retain(|it| {
                own.contains(&it.rule_id.as_str())
                    && !verdict.findings.iter().chain(&verdict.waived).any(|known| known.fingerprint == it.fingerprint)
            });
            // The server could not mask a secret that it does not know.
            let shares_line = |it: &&mut crate::checkpoint::Finding| {
                local.iter().any(|own| (own.block, own.span.start_line) == (it.block, it.span.start_line))
            };
            verdict
                .findings
                .iter_mut()
                .chain(&mut verdict.waived)
                .filter(shares_line)
                .for_each(|it| it.excerpt.clear());
            verdict.findings.extend(local);
            verdict.sort();
        }
        verdict
    }
}

impl Drop for Checker {
    fn drop(&mut self) {
        if let Some(store) = self.store.get() {
            let _ = self.runtime.block_on(store.close());
        }
    }
}

#[derive(Default)]
struct LazyRuntime(OnceLock<std::io::Result<Runtime>>);

impl LazyRuntime {
    fn block_on<T>(&self, work: impl Future<Output = T>) -> anyhow::Result<T> {
        let start = || tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        match self.0.get_or_init(start) {
            Ok(runtime) => Ok(runtime.block_on(work)),
            Err(error) => anyhow::bail!("cannot start a runtime: {error}"),
        }
    }
}

impl Drop for LazyRuntime {
    /// A name lookup that hangs must not hold up the exit.
    fn drop(&mut self) {
        self.0.take().into_iter().flatten().for_each(Runtime::shutdown_background);
    }
}
