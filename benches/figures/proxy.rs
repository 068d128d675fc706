//! The proxy, with the AWS SDK as its client and the simulator's scripted model behind it.

use std::time::Duration;

use aws_sdk_bedrockruntime::Client;
use aws_sdk_bedrockruntime::types::{
    ContentBlock, ConversationRole, ConverseStreamOutput, GuardrailStreamConfiguration, Message,
};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::inputs::Untuned;
use crate::load::{paced, quota};
use crate::page::{Table, mebibytes, time};
use crate::support::clients::{aws_client, proxied, start_proxy};
use crate::support::sample::{code, prose};
use crate::support::server::http;
use crate::support::simulator::Totals;
use crate::support::simulator::model::{Said, Script};
use crate::support::{Server, Simulator, eventually};

const QUOTA: [u32; 3] = [200, 200, 100];
const STREAMS: u64 = 150;
const TURNS: u64 = 3;
const CHARACTERS_PER_SECOND: f64 = 200.0;
/// How often an inline guardrail evaluates a stream, in characters.
const INLINE_INTERVAL: usize = 50;

/// One streamed answer, as its client saw it.
struct Streamed {
    text: String,
    first_text: Duration,
    longest_gap: Duration,
}

pub async fn measure() -> Table {
    let mut table = Table::of_targets();
    incident(&mut table).await;
    flow(&mut table).await;
    own_time(&mut table).await;
    open_streams(&mut table).await;
    table
}

fn spoken(text: String) -> Script {
    let characters_per_delta = 20;
    let pause = Duration::from_secs_f64(characters_per_delta as f64 / CHARACTERS_PER_SECOND);
    Script { characters_per_delta, pause, ..Script::of([Said::Text(text)]) }
}

fn message(role: ConversationRole, text: &str) -> Message {
    Message::builder().role(role).content(ContentBlock::Text(text.into())).build().unwrap()
}

/// `None` if it fails.
async fn stream(client: &Client, messages: &[Message]) -> Option<Streamed> {
    let guardrail = GuardrailStreamConfiguration::builder().guardrail_identifier("abc123").guardrail_version("1");
    let call = client.converse_stream().model_id("m").set_messages(Some(messages.to_vec()));
    // The model starts to write when its headers are sent.
    let mut events = call.guardrail_config(guardrail.build()).send().await.ok()?.stream;
    let mut last = Instant::now();
    let mut streamed = Streamed { text: String::new(), first_text: Duration::ZERO, longest_gap: Duration::ZERO };
    while let Some(event) = events.recv().await.ok()? {
        let ConverseStreamOutput::ContentBlockDelta(event) = event else { continue };
        let gap = std::mem::replace(&mut last, Instant::now()).elapsed();
        if streamed.text.is_empty() {
            streamed.first_text = gap;
        }
        streamed.longest_gap = streamed.longest_gap.max(gap);
        streamed.text += event.delta?.as_text().ok()?;
    }
    Some(streamed)
}

/// As a model writes prose, with each paragraph on one line.
fn paragraphs(seed: u64, bytes: usize) -> String {
    prose(seed, bytes).replace(".\nT", ". T")
}

/// New prose around a file of which each turn rewrites a fifth.
fn revising_answer(developer: u64, turn: u64) -> String {
    let seed = |part: u64, turn: u64| developer * 1000 + part * 10 + turn;
    let file: String =
        (0..5).map(|part| code(seed(part, if (1..=turn).contains(&part) { part } else { 0 }), 400)).collect();
    format!("{}\n```python\n{file}```\n\n{}", paragraphs(seed(5, turn), 700), paragraphs(seed(6, turn), 300))
}

async fn incident(table: &mut Table) {
    let (simulator, settings) = quota(QUOTA).await;
    let server = Server::start(&(settings + &proxied(&simulator))).await;
    let client = aws_client(&format!("{}/bedrock", server.url), "made-up");
    let developer = async |number: u64| {
        sleep(Duration::from_millis(number * 30)).await;
        let mut messages = Vec::new();
        let mut failed = 0;
        let mut texts = Vec::new();
        for turn in 0..TURNS {
            let prompt = format!("Developer {number}, turn {turn}. {}", prose(number * 1000 + 70 + turn, 150));
            let answer = revising_answer(number, turn);
            simulator.model.will_answer_to(&prompt, spoken(answer.clone()));
            messages.push(message(ConversationRole::User, &prompt));
            failed += usize::from(stream(&client, &messages).await.is_none_or(|streamed| streamed.text != answer));
            messages.push(message(ConversationRole::Assistant, &answer));
            texts.extend([prompt, answer]);
        }
        (failed, texts)
    };
    let (failed, texts): (Vec<usize>, Vec<Vec<String>>) =
        join_all((0..STREAMS).map(developer)).await.into_iter().unzip();

    let failed: usize = failed.iter().sum();
    let lines: std::collections::HashSet<&str> = texts.iter().flatten().flat_map(|text| text.lines()).collect();
    let distinct: usize = lines.iter().map(|line| line.len() + 1).sum();
    let own = simulator.totals();
    let inline = inline().await;
    table.target(
        "150 streams: calls throttled",
        format!("{} of {}; {failed} of {} streams failed", own.throttled, own.calls, STREAMS * TURNS),
        format!("inline: {} of {}", inline.throttled, inline.calls),
        "none; none",
        own.throttled == 0 && failed == 0,
    );
    let ratio = own.units as f64 * 1000.0 / distinct as f64;
    table.target(
        "150 streams: units per 1,000 distinct characters",
        format!("{ratio:.2}"),
        String::new(),
        "1.3",
        ratio <= 1.3,
    );
}

/// The same answers at the same pace, for their first ten seconds. Their prompts and history are left out.
async fn inline() -> Totals {
    let (simulator, _) = quota(QUOTA).await;
    let client = http();
    let url = format!("{}/guardrail/abc123/version/1/apply", simulator.url());
    let answers: Vec<String> = (0..STREAMS).map(|developer| revising_answer(developer, 0)).collect();
    let evaluate = async |nth: u64| {
        let text = &answers[(nth % STREAMS) as usize][(nth / STREAMS) as usize * INLINE_INTERVAL..][..INLINE_INTERVAL];
        let body = json!({"source": "OUTPUT", "content": [{"text": {"text": text}}]});
        client.post(&url).bearer_auth("made-up").json(&body).send().await.map(drop)
    };
    paced(STREAMS as f64 * CHARACTERS_PER_SECOND / INLINE_INTERVAL as f64, 10.0, evaluate).await;
    simulator.totals()
}

async fn flow(table: &mut Table) {
    let (simulator, settings) = quota(QUOTA).await;
    let server = Server::start(&(settings + &proxied(&simulator))).await;
    let client = aws_client(&format!("{}/bedrock", server.url), "made-up");
    let one = async |seed: u64| {
        sleep(Duration::from_millis(seed * 130)).await;
        let text = if seed.is_multiple_of(2) { prose(seed, 3000) } else { paragraphs(seed, 3000) };
        simulator.model.will_answer_to(&seed.to_string(), spoken(text.clone()));
        let streamed = stream(&client, &[message(ConversationRole::User, &seed.to_string())]).await.unwrap();
        assert_eq!(streamed.text, text);
        streamed
    };
    let streams = join_all((0..20).map(one)).await;
    let first = streams.iter().map(|it| it.first_text).max().unwrap().as_secs_f64();
    let gap = streams.iter().map(|it| it.longest_gap).max().unwrap().as_secs_f64();
    table.target("Prose: the longest wait for the first text", time(first), String::new(), "1 s", first <= 1.0);
    table.target("Prose: the longest stall", time(gap), String::new(), "3 s", gap <= 3.0);
}

async fn own_time(table: &mut Table) {
    let (server, simulator) = start_proxy("").await;
    let untuned = Untuned::load();
    let mut messages = vec![json!({"role": "user", "content": "Read the files."})];
    for nth in 0..40 {
        let id = format!("call_{nth}");
        let call =
            json!({"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": format!("src/{nth}.py")}});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": untuned.text(5000, nth)});
        messages
            .extend([json!({"role": "assistant", "content": [call]}), json!({"role": "user", "content": [result]})]);
    }
    simulator.model.will_answer_to("", Script::of([Said::Text("Done.".into())]));
    let body = json!({ "messages": messages }).to_string();

    let client = http();
    let median = async |url: String| {
        let mut times = Vec::new();
        for _ in 0..300 {
            let start = Instant::now();
            let request = client.post(&url).header("content-type", "application/json").body(body.clone());
            let answer: Value = request.send().await.unwrap().json().await.unwrap();
            times.push(start.elapsed());
            assert_eq!(answer["content"][0]["text"], "Done.");
        }
        times.sort();
        times[times.len() / 2].as_secs_f64()
    };
    let direct = median(format!("{}/v1/messages", simulator.url())).await;
    let own = median(format!("{}/anthropic/v1/messages", server.url)).await - direct;
    let beside = format!("the call without it: {}", time(direct));
    table.target("Time added to a cached 200 KB conversation", time(own), beside, "3 ms", own < 0.003);
}

async fn open_streams(table: &mut Table) {
    let (server, simulator): (Server, Simulator) = start_proxy("").await;
    let client = aws_client(&format!("{}/bedrock", server.url), "made-up");
    let one = async |seed: u64| {
        let text = prose(seed, 3000);
        simulator.model.will_answer_to(&seed.to_string(), spoken(text.clone()));
        sleep(Duration::from_millis(seed * 3)).await;
        assert_eq!(stream(&client, &[message(ConversationRole::User, &seed.to_string())]).await.unwrap().text, text);
    };
    tokio::join!(join_all((0..1000).map(one)), eventually(async || simulator.model.open_streams() == 1000));
    let peak = server.memory("VmHWM");
    table.target("Memory with 1,000 open streams", mebibytes(peak), String::new(), "300 MiB", peak <= 300 << 20);
}
