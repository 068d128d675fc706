//! What holds for a stream through the proxy, in each protocol of server-sent events.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::clients::{events_of, start_proxy};
use crate::support::sample::{UNSAFE_LINE, key, prose};
use crate::support::server::http;
use crate::support::simulator::model::{Said, Script};
use crate::support::{Server, eventually, judge};

struct Route {
    path: &'static str,
    history: &'static str,
    /// The pointer of the text in an event.
    delta: &'static str,
}

const ROUTES: [Route; 3] = [
    Route { path: "/anthropic/v1/messages", history: "messages", delta: "/delta/text" },
    Route { path: "/openai/v1/chat/completions", history: "messages", delta: "/choices/0/delta/content" },
    Route { path: "/openai/v1/responses", history: "input", delta: "/delta" },
];

impl Route {
    /// Everything that the client gets.
    async fn stream(&self, server: &Server, prompt: &str) -> String {
        let body = json!({self.history: [{"role": "user", "content": prompt}], "stream": true});
        http().post(format!("{}{}", server.url, self.path)).json(&body).send().await.unwrap().text().await.unwrap()
    }

    fn text_in(&self, stream: &str) -> String {
        let events: Vec<Value> = events_of(stream).collect();
        events.iter().filter_map(|event| event.pointer(self.delta)?.as_str()).collect()
    }
}

#[tokio::test]
async fn for_any_cut_into_deltas_clean_text_arrives_unchanged_and_blocked_text_never() {
    let (server, simulator) = start_proxy("").await;
    let case = async |seed: u64| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let fence = |code: &str| format!("```python\nn = {seed}\n{code}\n```\n");
        let clean = [fence("é = '🙂'"), "a\rb\r\n".into(), prose(seed + 200, 700).replace('\n', " ")];
        let blocked = [fence(UNSAFE_LINE), key(seed) + "\n", judge::VIOLENCE.to_owned() + "\n"];
        let is_clean = seed.is_multiple_of(2);
        let middle = rng.choice(if is_clean { clean } else { blocked }).unwrap();
        let said = format!("{}{middle}{}", prose(seed, rng.usize(..900)), prose(seed + 100, rng.usize(..600)));

        let characters_per_delta = rng.usize(1..40);
        let pause = Duration::from_millis(characters_per_delta as u64);
        let prompt = format!("Case {seed}");
        let script = Script { characters_per_delta, pause, ..Script::of([Said::Text(said.clone())]) };
        simulator.model.will_answer_to(&prompt, script);

        let route = &ROUTES[seed as usize % ROUTES.len()];
        let stream = route.stream(&server, &prompt).await;
        let shown = route.text_in(&stream);
        assert_eq!(shown == said, is_clean, "{seed}: {shown}");
        for text in [UNSAFE_LINE, &key(seed)[13..25], judge::VIOLENCE] {
            assert!(!shown.contains(text) && !stream.contains(text), "{seed}: {stream}");
        }
    };
    join_all((0..60).map(case)).await;
}

#[tokio::test]
async fn a_stream_that_ends_early_releases_nothing_that_is_held() {
    let (server, simulator) = start_proxy("").await;
    for route in ROUTES {
        let call = Said::Call { name: "Write", input: json!({"file_path": "a.py", "content": "held = 1"}) };
        simulator.model.will_answer(Script { lost_frames: 3, ..Script::of([Said::Text("Writing.".into()), call]) });
        let stream = route.stream(&server, "Go.").await;
        assert!(stream.contains("ended early") && !stream.contains("held"), "{stream}");
    }
}

#[tokio::test]
async fn text_flows_before_the_end_and_a_client_that_hangs_up_ends_the_call() {
    for settings in ["", "policy.shadow = true"] {
        let (server, simulator) = start_proxy(settings).await;
        simulator
            .model
            .will_answer(Script { pause: Duration::from_millis(100), ..Script::of([Said::Text(prose(1, 100_000))]) });
        let body = json!({"messages": [{"role": "user", "content": "Go."}], "stream": true});
        let mut reply = http().post(format!("{}/anthropic/v1/messages", server.url)).json(&body).send().await.unwrap();
        while !String::from_utf8_lossy(&reply.chunk().await.unwrap().unwrap()).contains("\"text\":\"The") {}

        assert_eq!(simulator.model.open_streams(), 1);
        drop(reply);
        eventually(async || simulator.model.open_streams() == 0 && server.audit().len() == 1).await;
    }
}
