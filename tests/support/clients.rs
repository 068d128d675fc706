//! Clients of the proxy: the AWS SDK, and a reader of Anthropic's answers that is strict about their order.

use aws_sdk_bedrockruntime::config::retry::RetryConfig;
use aws_sdk_bedrockruntime::config::{BehaviorVersion, Credentials, Region};
use serde_json::{Value, json};

use super::server::{AMPLE, http};
use super::{Options, Server, Simulator, guarded};

/// Settings that put the proxy in front of the simulator's model.
pub fn proxied(simulator: &Simulator) -> String {
    let endpoint = simulator.url();
    let keyed = format!("{{ endpoint = '{endpoint}', api_key = 'of-the-server' }}");
    format!("proxy.bedrock.endpoint = '{endpoint}'\nproxy.anthropic = {keyed}\nproxy.openai = {keyed}\n")
}

pub async fn start_proxy(more_settings: &str) -> (Server, Simulator) {
    let simulator = Simulator::start(Options::instant()).await;
    (Server::start(&(guarded(&simulator, AMPLE) + &proxied(&simulator) + more_settings)).await, simulator)
}

/// `key` stands as the id of its access key.
pub fn aws_client(endpoint: &str, key: &str) -> aws_sdk_bedrockruntime::Client {
    let config = aws_sdk_bedrockruntime::Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new("us-east-1"))
        .credentials_provider(Credentials::new(key, "made-up", None, None, "test"))
        .retry_config(RetryConfig::disabled())
        .endpoint_url(endpoint);
    aws_sdk_bedrockruntime::Client::from_conf(config.build())
}

/// An answer of the Messages API, put together from its events if it was streamed.
pub async fn ask_anthropic(server: &Server, messages: &Value, is_streamed: bool) -> Value {
    let body = json!({"model": "any", "messages": messages, "stream": is_streamed});
    let reply = http().post(format!("{}/anthropic/v1/messages", server.url)).json(&body).send().await.unwrap();
    if !is_streamed || !reply.status().is_success() {
        return reply.json().await.unwrap();
    }
    message_of(events_of(&reply.text().await.unwrap()))
}

/// The JSON in some server-sent events.
pub fn events_of(stream: &str) -> impl Iterator<Item = Value> {
    let data = stream.lines().filter_map(|line| line.strip_prefix("data: "));
    data.filter(|data| *data != "[DONE]").map(|data| serde_json::from_str(data).unwrap())
}

pub fn message_of(events: impl Iterator<Item = Value>) -> Value {
    let mut message = Value::Null;
    let mut blocks: Vec<Value> = Vec::new();
    let mut open: Option<String> = None;
    for event in events {
        let kind = event["type"].as_str().unwrap();
        if kind.starts_with("content_block") {
            assert_eq!(open.is_none(), kind == "content_block_start", "{event}");
            assert_eq!(event["index"], blocks.len() - usize::from(open.is_some()));
        }
        match kind {
            "message_start" => message = event["message"].clone(),
            "content_block_start" => {
                blocks.push(event["content_block"].clone());
                open = Some(String::new());
            }
            "content_block_delta" => {
                let delta = event["delta"]["text"].as_str().or(event["delta"]["partial_json"].as_str());
                open.as_mut().unwrap().push_str(delta.unwrap());
            }
            "content_block_stop" => {
                let block = blocks.last_mut().unwrap();
                let text = open.take().unwrap();
                if block["type"] == "text" {
                    block["text"] = text.into()
                } else {
                    block["input"] = text.parse().unwrap()
                }
            }
            "message_delta" => message["stop_reason"] = event["delta"]["stop_reason"].clone(),
            "error" => message["error"] = event["error"].clone(),
            _ => assert!(open.is_none(), "{event}"),
        }
    }
    if let Some(unfinished) = open {
        blocks.last_mut().unwrap()["text"] = unfinished.into();
    }
    message["content"] = blocks.into();
    message
}
