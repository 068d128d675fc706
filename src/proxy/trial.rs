//! Tries the providers behind the proxy. Each gets an empty request, which it refuses before a model costs anything.
//! How it refuses shows whether the address and the credentials are right.

use std::time::Duration;

use futures_util::future::join_all;
use http::{HeaderMap, StatusCode};

use super::upstream::{self, Upstream, UpstreamRequest, Upstreams};
use crate::api::proto::ProviderTrial;
use crate::protocol::Vendor;

const TIME: Duration = Duration::from_secs(15);
/// IAM's words for a caller whom it knows. A role that may call only certain models draws them.
const KNOWN_TO_IAM: &str = "is not authorized to perform";

pub async fn try_each(upstreams: &Upstreams) -> Vec<ProviderTrial> {
    let trial = async |vendor: Vendor| {
        let outcome = tokio::time::timeout(TIME, try_one(vendor, upstreams.of(vendor)?)).await;
        let outcome = outcome.unwrap_or_else(|_| Err(format!("the provider was silent for {} s", TIME.as_secs())));
        let works = outcome.is_ok();
        let (Ok(message) | Err(message)) = outcome;
        Some(ProviderTrial { name: vendor.route().into(), works, message })
    };
    join_all(Vendor::ALL.map(trial)).await.into_iter().flatten().collect()
}

async fn try_one(vendor: Vendor, upstream: &Upstream) -> Result<String, String> {
    let path = match vendor {
        Vendor::Anthropic => "/v1/messages",
        Vendor::Aws => "/model/turnstop-doctor/converse",
        Vendor::OpenAi => "/v1/chat/completions",
    };
    let table = format!("[proxy.{}]", vendor.route());
    let request = UpstreamRequest { path: path.into(), headers: HeaderMap::new(), body: "{}".into() };
    let mut reply = upstream.send(request).await.map_err(|fault| format!("{fault}; look at {table}"))?;

    let status = reply.status();
    let body = upstream::read_body(&mut reply).await.unwrap_or_default();
    let is_denied = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    let is_understood = matches!(status.as_u16(), 200 | 400 | 422 | 429) && body.trim_ascii_start().starts_with(b"{");
    if status.is_server_error() {
        Err(format!("the provider fails with {status}"))
    } else if !is_denied && !is_understood {
        Err(format!("the provider answers {path} with {status}, as its API would not; look at `endpoint` in {table}"))
    } else if upstream.takes_callers_keys() {
        Ok("the provider answers, and each caller brings a key for it".into())
    } else if is_denied && !String::from_utf8_lossy(&body).contains(KNOWN_TO_IAM) {
        let table = if vendor == Vendor::Aws { "[bedrock]" } else { &table };
        Err(format!("the provider refuses the server's credentials with {status}; look at {table}"))
    } else {
        Ok("the provider answers, and knows the server's credentials".into())
    }
}
