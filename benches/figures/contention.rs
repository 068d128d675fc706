//! What flagged text, caps, copies and other shapes of a file cost, as the simulator counts it.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};
use turnstop::checkpoint::{Block, Decision, Role};

use crate::inputs::Untuned;
use crate::load::{Answer, ask_code, fill, paced, quota, throttled};
use crate::page::{Table, percent, time};
use crate::support::sample::{code, flagged_every, numbered, with_line};
use crate::support::server::{checked, copy_at};
use crate::support::simulator::Totals;
use crate::support::{Fault, Options, Server, Simulator, judge};

const SMALL_QUOTA: [u32; 3] = [25; 3];
const SECONDS: u64 = 20;

pub async fn measure() -> Table {
    let mut table = Table::of_targets();
    shapes(&mut table).await;
    for bytes in [700, 1000, 2500, 5000] {
        one_in_twenty_flagged(&mut table, bytes).await;
    }
    many_flags(&mut table).await;
    cap(&mut table).await;
    two_copies(&mut table).await;
    failover(&mut table).await;
    checks(&mut table).await;
    table
}

async fn shapes(table: &mut Table) {
    let (server, simulator) = Server::with_simulator("").await;
    let file = Untuned::load().text(60_000, 1);
    server.check_code(&file).await;
    let paid = simulator.totals().units;

    let with_numbers = |text: &str| numbered(text, |number| format!("{number:6}\t"));
    let shapes = [
        ("indented anew", file.replace("    ", "\t")),
        ("read with line numbers", with_numbers(&file)),
        ("read through `grep -Hn`", numbered(&file, |number| format!("src/app.py:{number}:"))),
        ("read with numbers after an insert", with_numbers(&with_line(&file, 9, "added = 1"))),
    ];
    for (name, text) in shapes {
        simulator.take_calls();
        assert_eq!(server.check([Block::new(Role::Context, text)]).await.decision(), Decision::Allow);
        let units = simulator.totals().units;
        let measure = format!("Units for a paid 60 KB file, {name}");
        table.target(&measure, units.to_string(), format!("at first: {paid}"), "3", units <= 3);
    }
}

/// Requests arrive at random moments, with new text for 70% of the quota.
async fn one_in_twenty_flagged(table: &mut Table, bytes: usize) {
    let (_simulator, settings) = quota(SMALL_QUOTA).await;
    let server = Server::start(&settings).await;
    let client = server.client().await;
    let per_second = 0.7 * 25_000.0 / bytes as f64;
    let count = (per_second * 2.0 * SECONDS as f64) as u64;
    let mut rng = fastrand::Rng::with_seed(1);
    let start = Instant::now();
    let moments: Vec<Duration> = (0..count).map(|_| Duration::from_secs(2 * SECONDS).mul_f64(rng.f64())).collect();

    let request = async |nth: u64| {
        let is_flagged = nth.is_multiple_of(20);
        let text = code(nth, bytes - 50);
        sleep_until(start + moments[nth as usize]).await;
        let answer = ask_code(client, if is_flagged { with_line(&text, 5, judge::VIOLENCE) } else { text }).await;
        assert_eq!(answer.decision == Some(Decision::Block), is_flagged);
        (!is_flagged).then_some(answer)
    };
    let mut clean: Vec<Answer> = join_all((0..count).map(request)).await.into_iter().flatten().collect();
    clean.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let p95 = clean[clean.len() * 95 / 100].seconds;
    let undecided = clean.iter().filter(|answer| !answer.is_decided()).count();
    let measure = format!("One request in 20 flagged, {bytes} bytes each: clean ones' p95");
    table.target(
        &measure,
        format!("{}; {undecided} undecided", time(p95)),
        String::new(),
        "1 s; none",
        p95 < 1.0 && undecided == 0,
    );
}

async fn many_flags(table: &mut Table) {
    let (server, simulator) = Server::with_simulator("").await;
    let text = flagged_every(&code(1, 100_000), 40);
    assert_eq!(server.check_code(&text).await.decision(), Decision::Block);
    let ratio = simulator.totals().units as f64 * 1000.0 / text.len() as f64;
    table.target(
        "100 KB with a flag every 40 lines: cost against its size",
        format!("{ratio:.2}"),
        String::new(),
        "2",
        ratio <= 2.0,
    );
}

async fn cap(table: &mut Table) {
    let (simulator, settings) = quota([200, 1000, 100]).await;
    let server = Server::start(&(settings + "callers.anonymous.daily_units = 50")).await;
    let client = server.client().await;
    join_all((0..50).map(|seed| ask_code(client, flagged_every(&code(seed, 4000), 40 + seed as usize * 10)))).await;
    let units = simulator.totals().units;
    table.target(
        "Units that 50 requests at once, some flagged, spend of a cap of 50",
        units.to_string(),
        String::new(),
        "60",
        units <= 60,
    );
}

async fn two_regions() -> (Server, [Simulator; 2]) {
    let (first, settings) = quota(SMALL_QUOTA).await;
    let (second, _) = quota(SMALL_QUOTA).await;
    (Server::start(&(settings + &copy_at(&second))).await, [first, second])
}

/// Thirty callers send again as soon as they are answered. Returns the units of text a second, and all calls.
async fn saturate(server: &Server, simulators: &[Simulator]) -> (f64, Totals) {
    let client = server.client().await;
    let start = Instant::now();
    let caller = async |number: u64| {
        for nth in (0..).take_while(|_| start.elapsed() < Duration::from_secs(SECONDS + 2)) {
            assert!(ask_code(client, code(number * 10_000 + nth, 5000)).await.is_decided());
        }
    };
    join_all((0..30).map(caller)).await;
    let calls: Vec<_> = simulators.iter().flat_map(Simulator::calls).collect();
    (fill(&calls, start + Duration::from_secs(2), SECONDS, 1.0), Totals::of(&calls))
}

async fn two_copies(table: &mut Table) {
    let (server, simulators) = two_regions().await;
    let (rate, totals) = saturate(&server, &simulators).await;
    let own = format!("{rate:.1}; {} throttled", percent(throttled(totals)));
    table.target(
        "Two copies of 25: units of text a second",
        own,
        String::new(),
        "42; 1%",
        rate >= 42.0 && throttled(totals) <= 0.01,
    );
}

async fn failover(table: &mut Table) {
    for (name, fault) in [("answers 503", Fault::Status(503)), ("hangs", Fault::Delay(Duration::from_secs(60)))] {
        let (server, [first, _second]) = two_regions().await;
        let client = server.client().await;
        let failure = async {
            sleep(Duration::from_secs(4)).await;
            first.fail_always(Some(fault));
        };
        let (answers, ()) = tokio::join!(paced(10.0, SECONDS as f64, |nth| ask_code(client, code(nth, 1950))), failure);
        let lost = answers.iter().filter(|answer| !answer.is_decided()).count();
        let measure = format!("At 20 units a second the first copy {name}: requests lost");
        table.target(&measure, format!("{lost} of {}", answers.len()), String::new(), "none", lost == 0);
    }
}

async fn checks(table: &mut Table) {
    let simulator = Simulator::start(Options::realistic()).await;
    let server = Server::start(&checked(&simulator, "content = 0.6", SMALL_QUOTA)).await;
    let (rate, totals) = saturate(&server, &[simulator]).await;
    let own = format!("{rate:.0}; {} throttled", percent(throttled(totals)));
    table.row(&["InvokeGuardrailChecks at 25 requests a second: units of text a second", &own, "", "", ""]);
}
