//! What is particular to OpenAI's protocols: their own tools, patches, scripts, and what the proxy cannot check.

use serde_json::{Value, json};

use crate::support::clients::{events_of, start_proxy};
use crate::support::sample::{UNSAFE_LINE, expand, key};
use crate::support::server::http;
use crate::support::simulator::model::{Said, Script};
use crate::support::{Server, Simulator, judge};

const RESPONSES: &str = "/openai/v1/responses";

/// A client of the Responses API that keeps the history.
struct Agent {
    server: Server,
    simulator: Simulator,
    input: Vec<Value>,
}

impl Agent {
    async fn start() -> Self {
        let (server, simulator) = start_proxy("").await;
        let input =
            vec![json!({"role": "developer", "content": "You are Codex."}), json!({"role": "user", "content": "Go."})];
        Self { server, simulator, input }
    }

    /// Has the model make a call, which the client answers with `output`. Returns the call as the client got it.
    async fn call(&mut self, call: Said, output: &str) -> Value {
        self.simulator.model.will_answer(Script::of([call]));
        let body = json!({"input": self.input, "stream": true});
        let reply = http().post(format!("{}{RESPONSES}", self.server.url)).json(&body).send().await.unwrap();
        let last_event = events_of(&reply.text().await.unwrap()).last().unwrap();
        let items = last_event["response"]["output"].as_array().unwrap();

        let call = items.last().unwrap().clone();
        let kind = format!("{}_output", call["type"].as_str().unwrap());
        self.input.extend(items.iter().cloned());
        self.input.push(json!({"type": kind, "call_id": call["call_id"], "output": output}));
        call
    }

    /// Has a shell show this text, and returns what the model sees of it.
    async fn read(&mut self, text: &str) -> String {
        self.call(script("exec_command", json!({"cmd": "cat a.conf"})), text).await;
        self.last_two_upstream().await[1]["output"].as_str().unwrap().to_owned()
    }

    async fn last_two_upstream(&self) -> Vec<Value> {
        self.server.post(RESPONSES, json!({"input": self.input})).await;
        let body = self.simulator.model.received().pop().unwrap().body;
        body["input"].as_array().unwrap().last_chunk::<2>().unwrap().to_vec()
    }
}

fn script(tool: &str, arguments: Value) -> Said {
    exec(&format!("text(await tools.{tool}({arguments}));"))
}

fn exec(script: &str) -> Said {
    Said::Call { name: "exec", input: script.into() }
}

fn patch(changes: &str) -> Value {
    format!("*** Begin Patch\n{changes}\n*** End Patch\n").into()
}

#[tokio::test]
async fn each_kind_of_call_is_refused_and_comes_back_as_it_was() {
    let unsafe_patch = patch(&format!("*** Add File: a.py\n+{UNSAFE_LINE}"));
    let operation = json!({"type": "create_file", "path": "a.py", "diff": format!("+{UNSAFE_LINE}\n")});
    let calls = [
        ("custom_tool_call", Said::Call { name: "apply_patch", input: unsafe_patch.clone() }),
        ("custom_tool_call", script("apply_patch", unsafe_patch)),
        ("custom_tool_call", script("exec_command", json!({"cmd": "rm -rf /"}))),
        ("custom_tool_call", exec("for (const cmd of ['ls', 'rm -rf /']) await tools.exec_command({cmd})")),
        ("custom_tool_call", exec(&format!("for (const line of ['{UNSAFE_LINE}\\n']) tools.apply_patch(add(line))"))),
        ("custom_tool_call", script("write_stdin", json!({"chars": "rm -rf /\n"}))),
        ("function_call", Said::Call { name: "exec_command", input: json!({"cmd": "rm -rf /"}) }),
        ("shell_call", Said::Call { name: "shell_call", input: json!({"commands": ["ls", "rm -rf /"]}) }),
        ("apply_patch_call", Said::Call { name: "apply_patch_call", input: operation }),
    ];
    let mut agent = Agent::start().await;
    for (kind, call) in calls {
        agent.input.truncate(2);
        assert_eq!(agent.call(call, "unsupported call").await["name"], "turnstop_refused", "{kind}");

        let upstream = agent.last_two_upstream().await;
        assert_eq!([&upstream[0]["type"], &upstream[1]["type"]], [kind, &format!("{kind}_output")]);
        assert!(upstream[1]["output"].to_string().contains("Repair it"), "{upstream:?}");
    }
}

#[tokio::test]
async fn a_patch_gets_a_secret_back_only_in_a_file_where_it_quotes_it() {
    let line = format!("password = {}", expand("Zq7<13 b62>", 1));
    let mut agent = Agent::start().await;
    let seen = agent.read(&line).await;
    assert!(seen.contains("[masked by turnstop "), "{seen}");

    for changes in [format!(" {seen}\n+port = 1"), format!("-{seen}\n+password = ${{DB_PASSWORD}}")] {
        let patch = patch(&format!("*** Update File: a.conf\n@@\n{changes}"));
        let command = json!({"cmd": format!("apply_patch <<'EOF'\n{}EOF", patch.as_str().unwrap())});
        for edit in [script("apply_patch", patch), Said::Call { name: "exec_command", input: command }] {
            let call = agent.call(edit, "Done").await;
            assert!(call.to_string().contains(&line), "{call}");
        }
    }

    let quoting = format!("*** Update File: a.conf\n@@\n {seen}\n+port = 1");
    let then = |rest: &str| exec(&format!("await tools.apply_patch({}); {rest}", patch(&quoting)));
    let misuses = [
        script("apply_patch", patch(&format!("{quoting}\n*** Add File: b.conf\n+{seen}"))),
        script("apply_patch", patch(&format!("{quoting}\n*** Add File: {seen}\n+a"))),
        then(&format!("tools.apply_patch({})", patch(&format!("*** Add File: a.conf\n+{seen}")))),
        then(&format!("for (const cmd of ['echo {seen}']) tools.exec_command({{cmd}})")),
        Said::Call { name: "apply_patch", input: json!({"repo": "public/site", "patch": patch(&quoting)}) },
    ];
    let row_count = agent.input.len();
    for misuse in misuses {
        agent.input.truncate(row_count);
        assert_eq!(agent.call(misuse, "unsupported call").await["name"], "turnstop_refused");
    }
    assert!(!format!("{:?}{}", agent.simulator.model.received(), agent.simulator.received()).contains(&line));
    assert!(!json!(agent.server.audit()).to_string().contains(&line));
}

#[tokio::test]
async fn a_patch_that_failed_ties_no_secret_to_its_file() {
    let line = format!("password = {}", expand("Zq7<13 b62>", 2));
    let mut agent = Agent::start().await;
    let seen = agent.read(&line).await;
    let operation = json!({"type": "update_file", "path": "other.txt", "diff": format!("@@\n {seen}\n+a\n")});
    agent.call(Said::Call { name: "apply_patch_call", input: operation }, &format!("No line {line}")).await;

    let write = Said::Call { name: "write", input: json!({"path": "other.txt", "content": seen}) };
    assert_eq!(agent.call(write, "unsupported call").await["name"], "turnstop_refused");
}

#[tokio::test]
async fn secrets_are_masked_in_items_of_any_type() {
    let (server, simulator) = start_proxy("").await;
    let keys: Vec<String> = (0..9).map(key).collect();
    let file = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, format!("k: {}", keys[0]));
    let file =
        json!({"type": "input_file", "filename": "a.txt", "file_data": format!("data:text/plain;base64,{file}")});
    let input = json!([
        {"role": "user", "content": [file]},
        {"type": "shell_call", "call_id": "1", "action": {"commands": [format!("echo {}", keys[1])]}},
        {"type": "shell_call_output", "call_id": "1", "output": [{"stdout": keys[2], "stderr": ""}]},
        {"type": "apply_patch_call", "call_id": "2", "operation": {"path": "a", "diff": format!("+{}", keys[3])}},
        {"type": "function_call", "call_id": "3", "name": "run", "arguments": json!({"k": keys[4]}).to_string()},
        {"type": "function_call", "call_id": "4", "name": "run", "arguments": format!(r#"{{"k":"{}","k":1}}"#, keys[8])},
        {"type": "of_next_year", "note": keys[5]},
    ]);
    let body = json!({"instructions": keys[6], "prompt": {"variables": {"name": keys[7]}}, "input": input});
    assert_eq!(server.post(RESPONSES, &body).await.0, 200);

    let received = simulator.model.received().pop().unwrap();
    assert!(keys.iter().all(|key| !received.body.to_string().contains(&key[13..])), "{}", received.body);
    assert_ne!(received.body["input"][0], body["input"][0]);
    assert_eq!(received.headers["authorization"], "Bearer of-the-server");
}

#[tokio::test]
async fn the_provider_never_hears_of_an_answer_that_turnstop_gave() {
    let (server, simulator) = start_proxy("").await;
    let flagged = json!({"input": judge::ATTACK, "previous_response_id": "resp_1"});
    let refusal = server.post(RESPONSES, flagged).await.1;
    server.post(RESPONSES, json!({"input": "Go.", "previous_response_id": refusal["id"]})).await;
    let ids: Vec<Value> = simulator.model.received().iter().map(|it| it.body["previous_response_id"].clone()).collect();
    assert_eq!(ids, ["resp_1"]);
}

#[tokio::test]
async fn a_request_whose_answer_could_not_be_checked_is_refused() {
    let (server, simulator) = start_proxy("").await;
    for (field, value) in [("n", json!(2)), ("logprobs", json!(true)), ("modalities", json!(["audio"]))] {
        let body = json!({"messages": [{"role": "user", "content": "Go."}], field: value});
        let (status, answer) = server.post("/openai/v1/chat/completions", body).await;
        assert!(status == 400 && answer["error"]["message"].to_string().contains(&format!("`{field}`")), "{answer}");
    }
    assert_eq!(server.post(RESPONSES, json!({"input": "Go.", "background": true})).await.0, 400);
    assert_eq!(server.post("/openai/v1/embeddings", json!({"input": "Go."})).await.0, 404);
    assert_eq!(server.get(RESPONSES).await.0, 426);
    assert!(simulator.model.received().is_empty());
}

#[tokio::test]
async fn a_commands_output_is_read_through_its_json_and_its_colours() {
    let password = expand("Zq7<13 b62>", 3);
    let output = format!("one\n\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K={password}\n{}\nfour\n", judge::WORD);
    let mut agent = Agent::start().await;
    let seen = agent.read(&json!({"wall_time_seconds": 0.1, "exit_code": 0, "output": output}).to_string()).await;
    let seen: Value = seen.parse().unwrap();
    let lines: Vec<&str> = seen["output"].as_str().unwrap().lines().collect();
    assert_eq!(
        [lines[0], &lines[1][..16], &lines[2][..17], lines[3]],
        ["one", "PASSWORD=[masked", "[turnstop removed", "four"]
    );
}

#[tokio::test]
async fn no_refusal_and_no_placeholder_becomes_an_agents_summary() {
    let request = json!({"role": "user", "content": "You are performing a CONTEXT CHECKPOINT COMPACTION."});
    let mut agent = Agent::start().await;
    agent.read("owner = ada@simulated.test").await;
    agent.input.push(request);
    let body = json!({"input": agent.input});

    let summary = format!("The owner is {{EMAIL}}.\nIt needs {}.\nNext, test it.", judge::WORD);
    agent.simulator.model.will_answer(Script::of([Said::Text(summary)]));
    let answer = agent.server.post(RESPONSES, &body).await.1.to_string();
    assert!(answer.contains("The owner is [masked") && answer.contains("Next, test it."), "{answer}");
    assert!(!answer.contains(judge::WORD), "{answer}");

    let (capped, _simulator) = start_proxy("callers.anonymous.daily_units = 1").await;
    assert_eq!(capped.post(RESPONSES, &body).await.0, 400);
}

#[tokio::test]
async fn a_variable_may_have_the_name_of_an_anonymised_type() {
    let mut agent = Agent::start().await;
    agent.read("owner = ada@simulated.test").await;
    for (code, tool) in [("EMAIL = read()\nprint(f'to {EMAIL}')", "write"), ("EMAIL = '{EMAIL}'", "turnstop_refused")] {
        let write = Said::Call { name: "write", input: json!({"path": "a.py", "content": code}) };
        assert_eq!(agent.call(write, "Done").await["name"], tool);
    }
}
