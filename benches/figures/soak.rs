//! Three replicas on one Valkey: overload, a flood from one caller, and faults under load.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::{Instant, sleep};
use turnstop::api::Client;
use turnstop::checkpoint::Decision;

use crate::load::{Answer, ask_code, fill, paced, quota, throttled};
use crate::page::{Table, mebibytes, percent, time};
use crate::server::waits;
use crate::support::sample::{code, with_line};
use crate::support::{Fault, Sandbox, Server, Simulator, Valkey, eventually, judge};

const QUOTA: [u32; 3] = [100; 3];
const FAULT: Duration = Duration::from_secs(8);
/// Longer than the 10 seconds allowed for recovery, so that a miss shows.
const CALM: Duration = Duration::from_secs(13);

pub async fn measure() -> Table {
    let mut table = Table::of_targets();
    overload(&mut table).await;
    flood(&mut table).await;
    faults(&mut table).await;
    table
}

struct Cluster {
    simulator: Simulator,
    settings: String,
    valkey: Valkey,
    replicas: Vec<Server>,
}

impl Cluster {
    async fn start() -> Self {
        let ((simulator, settings), valkey) = (quota(QUOTA).await, Valkey::start().await.unwrap());
        let settings = settings + &valkey.settings().replace("replicas = 1", "replicas = 3");
        let replicas = join_all((0..3).map(|_| Server::start(&settings))).await;
        Self { simulator, settings, valkey, replicas }
    }

    async fn clients(&self) -> Vec<Client> {
        join_all(self.replicas.iter().map(|replica| replica.connect(""))).await
    }

    async fn is_on_store(&self) -> bool {
        let pages = join_all(self.replicas.iter().map(|replica| replica.get("/metrics"))).await;
        pages.iter().all(|(_, page)| page.replace("{}", "").contains("turnstop_store_up 1"))
    }

    /// As a load balancer does, it sends nothing new to a replica that it has seen go.
    async fn replace(&mut self, signal: &str, pause: Duration, pool: &RefCell<Vec<Client>>) {
        let mut old = self.replicas.remove(0);
        pool.borrow_mut().remove(0);
        old.signal(signal);
        eventually(async || old.process.try_wait().unwrap().is_some()).await;
        sleep(pause).await;
        let new = Server::start(&self.settings).await;
        let client = new.connect("").await;
        pool.borrow_mut().push(client);
        self.replicas.push(new);
    }

    async fn suffer(&mut self, fault: usize, pool: &RefCell<Vec<Client>>) {
        match fault {
            0 => {
                self.valkey.kill();
                sleep(FAULT).await;
                self.valkey.restart_empty().await;
            }
            1 => {
                self.valkey.signal("STOP");
                sleep(FAULT).await;
                self.valkey.signal("CONT");
            }
            2 => self.replace("KILL", FAULT, pool).await,
            3 => {
                for _ in 0..3 {
                    self.replace("TERM", Duration::from_secs(1), pool).await;
                }
            }
            4 => {
                self.simulator.fail_always(Some(Fault::Status(503)));
                sleep(Duration::from_secs(30)).await;
                self.simulator.fail_always(None);
            }
            _ => {
                self.simulator.share_quota(0.5);
                sleep(FAULT * 2).await;
                self.simulator.share_quota(0.0);
            }
        }
    }
}

async fn overload(table: &mut Table) {
    let cluster = Cluster::start().await;
    let (clients, start) = (cluster.clients().await, Instant::now());
    ask_code(&clients[0], code(1 << 40, 5000)).await;
    let paid = cluster.simulator.totals().units;
    join_all(clients[1..].iter().map(|client| ask_code(client, code(1 << 40, 5000)))).await;
    let again = cluster.simulator.totals().units - paid;
    table.target("Units for text paid for through another replica", again.to_string(), String::new(), "0", again == 0);

    paced(100.0, 23.0, async |nth| ask_code(&clients[nth as usize % 3], code(nth, 3000)).await).await;
    let filled = fill(&cluster.simulator.calls(), start + Duration::from_secs(3), 20, QUOTA[0].into());
    let refused = throttled(cluster.simulator.totals());
    table.target(
        "Offered three times the quota: share that carries text",
        percent(filled),
        String::new(),
        "85%",
        filled >= 0.85,
    );
    table.target(
        "Offered three times the quota: calls throttled",
        percent(refused),
        String::new(),
        "1%",
        refused <= 0.01,
    );
}

/// Two callers share 50 units a second, so a hundred times one share is 2,500.
async fn flood(table: &mut Table) {
    let ((_simulator, settings), sandbox) = (quota([50; 3]).await, Sandbox::new());
    let keys = ["quiet", "flood"].map(|name| format!("key = '{}'", sandbox.add_key(name)));
    sandbox.configure(&(settings + "cache.megabytes = 16"));
    let server = Server::start_in(sandbox).await;
    let (quiet, loud) = (server.connect(&keys[0]).await, server.connect(&keys[1]).await);
    let modest = async |seed| paced(5.0, 20.0, async |nth| ask_code(&quiet, code(seed + nth, 2000)).await).await;
    let alone = waits(&modest(1 << 40).await).p99();
    let (beside, _) =
        tokio::join!(modest(1 << 41), paced(250.0, 20.0, async |nth| ask_code(&loud, code(nth, 10_000)).await));
    let (p99, memory) = (waits(&beside).p99(), server.memory("VmHWM"));
    let is_met = beside.iter().all(Answer::is_decided) && p99 <= 2.0 * alone;
    table.target("A caller's p99 beside a flood", time(p99), format!("alone: {}", time(alone)), "twice", is_met);
    table.target(
        "Memory in the flood, with a 16 MiB cache",
        mebibytes(memory),
        String::new(),
        "166 MiB",
        memory < 166 << 20,
    );
}

async fn faults(table: &mut Table) {
    let names = [
        "Valkey killed, then empty",
        "Valkey frozen",
        "A replica killed",
        "A rolling restart",
        "Bedrock fails for 30 s",
        "Half the quota taken",
    ];
    let mut cluster = Cluster::start().await;
    let (pool, simulator) = (RefCell::new(cluster.clients().await), cluster.simulator.clone());
    for (fault, name) in names.into_iter().enumerate() {
        let is_over = Cell::new(false);
        let script = async {
            sleep(Duration::from_secs(1)).await;
            cluster.suffer(fault, &pool).await;
            let end = Instant::now();
            eventually(async || cluster.is_on_store().await).await;
            let rejoined = end.elapsed();
            tokio::time::sleep_until(end + CALM).await;
            is_over.set(true);
            (end, rejoined)
        };
        let ((end, rejoined), answers) = tokio::join!(script, steady_load(&pool, (fault as u64) << 32, &is_over));

        let calls = simulator.take_calls();
        let texts = calls.iter().filter(|call| call.was_clean).flat_map(|call| &call.texts);
        let passed: HashSet<&str> = texts.flat_map(|text| text.lines()).collect();
        let count = |is: &dyn Fn(&str, Option<Decision>) -> bool| {
            answers.iter().filter(|(text, it)| is(text, it.decision)).count()
        };
        let wrong = count(&|text, it| it == Some(Decision::Allow) && !text.lines().all(|line| passed.contains(line)));
        let (lost, undecided) = (count(&|_, it| it.is_none()), count(&|_, it| it == Some(Decision::Undecided)));
        let failures =
            answers.iter().filter(|(_, it)| !it.is_decided()).map(|(_, it)| it.sent.saturating_duration_since(end));
        let recovery = failures.chain([rejoined]).max().unwrap().as_secs_f64();
        table.target(
            name,
            format!("{wrong} false ALLOW; well after {recovery:.1} s"),
            format!("of {}: {lost} lost, {undecided} undecided", answers.len()),
            if fault == 2 { "0; 10 s" } else { "0; 10 s; none lost" },
            wrong == 0 && recovery <= 10.0 && (lost == 0 || fault == 2),
        );
    }
}

/// Twenty requests of 3,000 characters a second, one in fifty of them with a line that the guardrail flags.
async fn steady_load(pool: &RefCell<Vec<Client>>, mut seed: u64, is_over: &Cell<bool>) -> Vec<(String, Answer)> {
    let (mut pending, mut answers) = (FuturesUnordered::new(), Vec::new());
    let mut clock = tokio::time::interval(Duration::from_millis(50));
    loop {
        tokio::select! {
            _ = clock.tick(), if !is_over.get() => {
                seed += 1;
                let client = pool.borrow()[seed as usize % pool.borrow().len()].clone();
                let text = with_line(&code(seed, 3000), 20, if seed.is_multiple_of(50) { judge::VIOLENCE } else { "pass" });
                pending.push(async move { (text.clone(), ask_code(&client, text).await) });
            }
            Some(answer) = pending.next() => answers.push(answer),
            else => return answers,
        }
    }
}
