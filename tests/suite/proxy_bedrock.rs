//! The real AWS SDK against the proxy: Converse, Invoke, CountTokens and ApplyGuardrail.

use aws_sdk_bedrockruntime::Client;
use aws_sdk_bedrockruntime::error::ProvideErrorMetadata;
use aws_sdk_bedrockruntime::types::{
    ContentBlock, ConversationRole, ConverseStreamOutput, CountTokensInput, GuardrailAction, GuardrailConfiguration,
    GuardrailContentBlock, GuardrailContentSource, GuardrailStreamConfiguration, GuardrailStreamProcessingMode,
    GuardrailTextBlock, InvokeModelTokensRequest, Message, StopReason,
};
use serde_json::{Value, json};

use crate::support::clients::{aws_client, message_of, proxied, start_proxy};
use crate::support::sample::{UNSAFE_LINE, code, key, prose};
use crate::support::server::{AMPLE, http};
use crate::support::simulator::model::{Said, Script};
use crate::support::{Options, Sandbox, Server, Simulator, eventually, guarded, judge};

fn client(server: &Server) -> Client {
    aws_client(&format!("{}/bedrock", server.url), "of-the-caller")
}

fn prompt(text: &str) -> Message {
    Message::builder().role(ConversationRole::User).content(ContentBlock::Text(text.into())).build().unwrap()
}

/// The text and the names of the tools, and why it stopped.
async fn converse_stream(client: &Client, text: &str, mode: GuardrailStreamProcessingMode) -> (String, StopReason) {
    let guardrail = GuardrailStreamConfiguration::builder().guardrail_identifier("abc123").guardrail_version("1");
    let call = client.converse_stream().model_id("vendor.model:0").messages(prompt(text));
    let mut events = call.guardrail_config(guardrail.stream_processing_mode(mode).build()).send().await.unwrap().stream;
    let mut shown = String::new();
    let mut stop_reason = None;
    while let Some(event) = events.recv().await.unwrap() {
        match event {
            ConverseStreamOutput::ContentBlockDelta(event) => {
                shown += event.delta.unwrap().as_text().map_or("", |text| text)
            }
            ConverseStreamOutput::ContentBlockStart(event) => {
                shown += event.start.unwrap().as_tool_use().unwrap().name()
            }
            ConverseStreamOutput::MessageStop(event) => stop_reason = Some(event.stop_reason),
            _ => {}
        }
    }
    (shown, stop_reason.unwrap())
}

#[tokio::test]
async fn converse_with_an_inline_guardrail_needs_only_another_endpoint() {
    use GuardrailStreamProcessingMode::{Async, Sync};

    let (server, simulator) = start_proxy("").await;
    let client = client(&server);
    let echoed = converse_stream(&client, "Ask ada@simulated.test", Sync).await;
    assert_eq!(echoed, ("The simulated model got: Ask {EMAIL}".into(), StopReason::EndTurn));
    let received = simulator.model.received().remove(0);
    assert_eq!(
        (&received.path[..], received.body.get("guardrailConfig")),
        ("/model/vendor.model%3A0/converse-stream", None)
    );
    assert!(received.headers["authorization"].to_str().unwrap().starts_with("AWS4-HMAC-SHA256 Credential=made-up/"));

    assert_eq!(converse_stream(&client, judge::ATTACK, Sync).await.1, StopReason::GuardrailIntervened);
    for mode in [Sync, Async] {
        simulator.model.will_answer(Script::of([Said::Text(prose(1, 500) + judge::VIOLENCE)]));
        assert_eq!(converse_stream(&client, "Go.", mode).await.1, StopReason::GuardrailIntervened);
    }
    let write = Said::Call { name: "write", input: json!({"path": "a.py", "content": UNSAFE_LINE}) };
    simulator.model.will_answer(Script::of([write]));
    assert!(converse_stream(&client, "Go.", Sync).await.0.ends_with("turnstop_refused"));

    let with_guardrail =
        |id: &str| GuardrailConfiguration::builder().guardrail_identifier(id).guardrail_version("1").build();
    let converse =
        |id, text| client.converse().model_id("m").messages(prompt(text)).guardrail_config(with_guardrail(id)).send();
    assert_eq!(converse("abc123", judge::ATTACK).await.unwrap().stop_reason, StopReason::GuardrailIntervened);
    assert_eq!(
        converse("arn:aws:bedrock:us-east-1:1:guardrail/abc123", "Go.").await.unwrap().stop_reason,
        StopReason::EndTurn
    );
    assert_eq!(converse("other", "Go.").await.unwrap_err().code(), Some("ValidationException"));
}

#[tokio::test]
async fn invoke_and_count_tokens_are_checked_too() {
    let (server, simulator) = start_proxy("").await;
    let client = client(&server);
    let body = |text: &str| {
        json!({"anthropic_version": "bedrock-2023-05-31", "messages": [{"role": "user", "content": text}]}).to_string()
    };

    let call =
        client.invoke_model_with_response_stream().model_id("m").guardrail_identifier("abc123").guardrail_version("1");
    let mut stream = call.body(body(&key(1)).into_bytes().into()).send().await.unwrap().body;
    let mut events: Vec<Value> = Vec::new();
    while let Some(chunk) = stream.recv().await.unwrap() {
        events.push(serde_json::from_slice(chunk.as_chunk().unwrap().bytes().unwrap().as_ref()).unwrap());
    }
    assert!(message_of(events.into_iter())["content"][0]["text"].to_string().contains("got: [masked by turnstop "));
    assert!(!format!("{:?}", simulator.model.received()[0].headers).contains("guardrail"));

    let invoke = |body: String| client.invoke_model().model_id("m").body(body.into_bytes().into()).send();
    let refusal: Value = serde_json::from_slice(invoke(body(judge::ATTACK)).await.unwrap().body.as_ref()).unwrap();
    assert_eq!(refusal["amazon-bedrock-guardrailAction"], "INTERVENED");
    assert_eq!(invoke(json!({"prompt": key(1)}).to_string()).await.unwrap_err().code(), Some("ValidationException"));

    let wrapped = InvokeModelTokensRequest::builder().body(body(&key(1)).into_bytes().into()).build().unwrap();
    client.count_tokens().model_id("m").input(CountTokensInput::InvokeModel(wrapped)).send().await.unwrap();
    let encoded = simulator.model.received().pop().unwrap().body["input"]["invokeModel"]["body"].take();
    let counted = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded.as_str().unwrap()).unwrap();
    assert!(String::from_utf8(counted).unwrap().contains("[masked by turnstop "));
}

#[tokio::test]
async fn apply_guardrail_is_deduped_and_reads_as_awss_without_a_proxy_table() {
    let (server, simulator) = Server::with_simulator("").await;
    let client = client(&server);
    let apply = async |texts: &[&str]| {
        let block =
            |text: &&str| GuardrailContentBlock::Text(GuardrailTextBlock::builder().text(*text).build().unwrap());
        let call = client.apply_guardrail().guardrail_identifier("abc123").guardrail_version("1");
        call.source(GuardrailContentSource::Output)
            .set_content(Some(texts.iter().map(block).collect()))
            .send()
            .await
            .unwrap()
    };

    let clean = code(1, 2500);
    for units in [3, 0] {
        let reply = apply(&[&clean]).await;
        assert_eq!((reply.action, reply.usage.unwrap().content_policy_units), (GuardrailAction::None, units));
    }
    let masked = apply(&["plain", "  to ada@simulated.test"]).await;
    assert_eq!(masked.outputs.iter().map(|it| it.text().unwrap()).collect::<Vec<_>>(), ["plain", "  to {EMAIL}"]);
    let entity = &masked.assessments[0].sensitive_information_policy().unwrap().pii_entities[0];
    assert_eq!([entity.r#type.as_str(), entity.action.as_str()], ["EMAIL", "ANONYMIZED"]);

    let blocked = apply(&[judge::TOPIC]).await;
    assert_eq!((blocked.action, blocked.outputs.len()), (GuardrailAction::GuardrailIntervened, 1));
    assert_eq!(blocked.assessments[0].topic_policy().unwrap().topics[0].name, "Trade secrets");
    let keyed = apply(&[&key(1)]).await;
    assert!(keyed.action == GuardrailAction::GuardrailIntervened && !simulator.received().contains(&key(1)[13..]));

    let error = client.converse().model_id("m").messages(prompt("Go.")).send().await.unwrap_err();
    assert!(error.message().unwrap().contains("[proxy.bedrock]"));
}

#[tokio::test]
async fn a_callers_key_never_goes_up_and_the_servers_never_comes_down() {
    let simulator = Simulator::start(Options::instant()).await;
    let sandbox = Sandbox::new();
    let own_key = sandbox.add_key("ada");
    sandbox.configure(&(guarded(&simulator, AMPLE) + &proxied(&simulator)));
    let server = Server::start_in(sandbox).await;
    let converse = |key: &str| {
        aws_client(&format!("{}/bedrock", server.url), key).converse().model_id("m").messages(prompt("Go.")).send()
    };
    assert_eq!(converse("wrong").await.unwrap_err().code(), Some("AccessDeniedException"));
    converse(&own_key).await.unwrap();

    simulator.model.will_answer(Script { status: 429, ..Script::of([]) });
    let body = json!({"messages": [{"role": "user", "content": "Go."}]});
    let request = http().post(format!("{}/anthropic/v1/messages", server.url)).header("x-api-key", &own_key);
    let throttled = request.header("anthropic-beta", "new-2030").json(&body).send().await.unwrap();
    assert_eq!((throttled.status().as_u16(), &throttled.headers()["retry-after"]), (429, &7.into()));
    let message = throttled.text().await.unwrap();
    assert!(message.contains("new-2030") && !message.contains("of-the-server"), "{message}");

    let received = format!("{:?}", simulator.model.received());
    assert!(received.contains("of-the-server") && !received.contains(&own_key));
    eventually(async || server.audit().iter().filter(|line| line["caller"] == "ada").count() == 2).await;
}

#[tokio::test]
async fn a_path_that_it_does_not_know_is_never_forwarded() {
    let (server, simulator) = start_proxy("").await;
    for path in ["/bedrock/model/m/invoke-with-bidirectional-stream", "/bedrock/async-invoke", "/anthropic/v1/complete"]
    {
        assert_eq!(server.post(path, json!({"messages": []})).await.0, 404, "{path}");
    }
    assert_eq!(server.post("/anthropic/v1/messages", "{").await.1["error"]["type"], "invalid_request_error");
    assert!(simulator.model.received().is_empty());
}

#[tokio::test]
async fn in_shadow_mode_apply_guardrail_still_gives_the_guardrails_verdict() {
    let (server, _simulator) = start_proxy("policy.shadow = true").await;
    let action_on = async |text: String| {
        let body = json!({"source": "OUTPUT", "content": [{"text": {"text": text}}]});
        server.post("/bedrock/guardrail/default/version/1/apply", &body).await.1["action"].take()
    };
    assert_eq!(action_on(key(1)).await, "NONE");
    assert_eq!(action_on(format!("Use {} for it.\nThen {}.", key(1), judge::VIOLENCE)).await, "GUARDRAIL_INTERVENED");
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_tries_each_provider_behind_the_proxy() {
    let (server, simulator) = start_proxy("").await;
    let laptop = Sandbox::new().with("TURNSTOP_CLIENT_SERVER", &server.url);
    laptop.run("doctor").exits(0).says("ok    proxy: /anthropic").says("/bedrock").says("/openai");

    let settings = laptop.home().join(".claude/settings.json");
    laptop.write(&settings, "{}").run("doctor").exits(1).says("FAIL  Claude Code");
    let through_proxy = json!({"env": {"ANTHROPIC_BASE_URL": format!("{}/anthropic", server.url)}});
    laptop.write(&settings, through_proxy.to_string()).run("doctor").exits(0).says("ok    Claude Code");

    simulator.model.will_answer_to("", Script { status: 401, ..Script::of([]) });
    laptop.run("doctor").exits(1).says("FAIL  proxy: /openai: the provider refuses").hides("of-the-server");

    let unstarted = Sandbox::new();
    unstarted.configure("proxy.openai.endpoint = 'http://127.0.0.1:1'");
    unstarted.run("doctor").exits(1).says("could not reach").says("[proxy.openai]");
}
