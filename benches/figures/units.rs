//! Bedrock units and throttles, as the simulator counts them.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::Instant;
use turnstop::api::proto::CheckStreamRequest;
use turnstop::checkpoint::{Block, Role};

use crate::inputs::fetched;
use crate::load::{Answer, DEADLINE, ask, ask_code, fill, paced, quota, throttled};
use crate::page::{Table, percent, time};
use crate::support::sample::{code, prose};
use crate::support::server::http;
use crate::support::simulator::Totals;
use crate::support::{Outcome, Sandbox, Server};

const CALLERS: f64 = 15.0;
const INCIDENT_QUOTA: [u32; 3] = [200, 200, 100];
const SECONDS: u64 = 20;

pub async fn measure() -> Table {
    let mut table = Table::of_targets();
    incident(&mut table).await;
    small_quota(&mut table).await;
    streamed(&mut table).await;
    litellm(&mut table);
    table
}

async fn incident(table: &mut Table) {
    let (simulator, settings) = quota(INCIDENT_QUOTA).await;
    let (server, context) = (Server::start(&settings).await, code(0, 20_000));
    let client = server.client().await;
    let turn = async |nth| {
        ask(client, vec![Block::new(Role::Context, &context), Block::new(Role::Code, code(nth + 1, 5000))]).await
    };
    let answers = paced(CALLERS, SECONDS as f64, turn).await;
    let (own, inline) = (simulator.totals(), inline().await);
    let distinct = (0..answers.len() as u64).map(|nth| code(nth + 1, 5000).len()).sum::<usize>() + context.len();
    let (ratio, decided) =
        (own.units as f64 * 1000.0 / distinct as f64, answers.iter().filter(|it| it.is_decided()).count());
    table.target(
        "The incident: calls throttled",
        format!("{} of {}; {decided} of {} requests decided", own.throttled, own.calls, answers.len()),
        format!("inline: {} of {}", inline.throttled, inline.calls),
        "none; all decided",
        own.throttled == 0 && decided == answers.len(),
    );
    let inline_ratio = inline.units as f64 * 1000.0 / inline.characters as f64;
    let (own, beside) = (format!("{ratio:.2}"), format!("inline: {inline_ratio:.0}"));
    table.target("The incident: units per 1,000 distinct characters", own, beside, "1.10", ratio <= 1.1);
}

/// The same callers' new text, 50 characters a call. The context is left out, which flatters it.
async fn inline() -> Totals {
    let (simulator, client, text) = (quota(INCIDENT_QUOTA).await.0, http(), code(1, 50));
    let url = format!("{}/guardrail/abc123/version/1/apply", simulator.url());
    let body = json!({"source": "OUTPUT", "content": [{"text": {"text": text[..50]}}]});
    paced(CALLERS * 100.0, 5.0, async |_| client.post(&url).bearer_auth("made-up").json(&body).send().await.map(drop))
        .await;
    simulator.totals()
}

async fn small_quota(table: &mut Table) {
    let (simulator, settings) = quota([25; 3]).await;
    let server = Server::start(&settings).await;
    let (client, start) = (server.client().await, Instant::now());
    let caller = async |number: u64| {
        let mut answers = Vec::<Answer>::new();
        while start.elapsed() < Duration::from_secs(SECONDS + 2) {
            let size = if number == 0 { 30_000 } else { 300 };
            answers.push(ask_code(client, code(number * 10_000 + answers.len() as u64, size)).await);
        }
        answers
    };
    let large = futures_util::future::join_all((0..30).map(caller)).await.swap_remove(0);
    let filled = fill(&simulator.calls(), start + Duration::from_secs(2), SECONDS, 25.0);
    let (refused, slowest) = (throttled(simulator.totals()), large.iter().map(|it| it.seconds).fold(0.0, f64::max));
    table.target("Small quota: share that carries text", percent(filled), String::new(), "85%", filled >= 0.85);
    table.target("Small quota: calls throttled", percent(refused), String::new(), "1%", refused <= 0.01);
    let is_served = large.iter().all(Answer::is_decided) && slowest < DEADLINE.as_secs_f64();
    table.target("Small quota: the large caller's longest wait", time(slowest), String::new(), "10 s", is_served);
}

async fn streamed(table: &mut Table) {
    let answer = format!("{}```python\n{}```\n{}", prose(1, 1500), code(1, 2500), prose(2, 900));
    let (server, whole) = Server::with_simulator("").await;
    server.check([Block::new(Role::Reply, &answer)]).await;

    let (server, pieces) = Server::with_simulator("").await;
    let deltas: Vec<String> = answer.as_bytes().chunks(20).map(|it| String::from_utf8_lossy(it).into()).collect();
    let deltas = stream::iter(deltas).then(async |delta| {
        tokio::time::sleep(Duration::from_millis(20)).await;
        CheckStreamRequest { delta, local_prose: false }
    });
    server.client().await.check_stream(deltas).await.unwrap().count().await;
    let (whole, pieces) = (whole.totals().units, pieces.totals().units);
    let measure = "Units for a 5,000-character answer through `CheckStream`";
    table.target(measure, pieces.to_string(), format!("`Check`: {whole}"), "2 more", pieces <= whole + 2);
}

fn litellm(table: &mut Table) {
    let binary = std::path::Path::new(crate::support::sandbox::BINARY);
    let mut script = Sandbox::new().command(fetched("peers/bin/python").to_str().unwrap());
    script.current_dir(env!("CARGO_MANIFEST_DIR")).args(["scripts/litellm_units.py", "--binary"]).arg(binary);
    let results =
        Outcome::of(script.arg("--simulator").arg(binary.with_file_name("examples/simulator")), b"").exits(0).json();
    let cells = |it: &Value| {
        let ratio = it["ratio_of_units"].as_f64().unwrap();
        (
            format!("{}, {ratio:.1} times fewer", it["turnstop"]["units"]),
            format!("built-in: {}", it["built_in"]["units"]),
            ratio,
        )
    };
    let (own, beside, ratio) = cells(&results["rewritten_answers"]);
    table.target("Units through LiteLLM, a fifth of each answer rewritten", own, beside, "3 times", ratio >= 3.0);
    let (own, beside, _) = cells(&results["new_answers"]);
    table.row(&["Units through LiteLLM, wholly new answers", &own, &beside, "", ""]);
}
