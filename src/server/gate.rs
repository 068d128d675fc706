//! What every request passes before its body is read, on every route but health.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;
use tonic::Status;

use super::Service;
use super::connections::ClientName;
use super::refusal::Refusal;
use super::session::Session;
use crate::config::is_loopback;

pub async fn admit(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let session = match open_session(service, &head).await {
        Ok(session) => Arc::new(session),
        Err(refusal)
            if header(&head, CONTENT_TYPE.as_str()).is_some_and(|kind| kind.starts_with("application/grpc")) =>
        {
            return Status::from(refusal).into_http();
        }
        Err(refusal) => return refusal.into_response(),
    };
    head.extensions.insert(session.clone());
    let counted =
        body.into_data_stream().map_err(|error| Status::from_error(error.into_inner())).and_then(move |bytes| {
            std::future::ready(session.share.grow(bytes.len()).map(|()| bytes).map_err(Status::from))
        });
    next.run(Request::from_parts(head, Body::from_stream(counted))).await
}

async fn open_session(service: Arc<Service>, head: &Parts) -> Result<Session, Refusal> {
    let state = service.state();
    // A page can post to loopback, and by giving its own name that address it can read the answer too.
    let host = head.uri.authority().cloned().or_else(|| header(head, HOST.as_str())?.parse::<Authority>().ok());
    let is_rebound = state.auth.is_open()
        && !state.settings.server.allow_anonymous
        && host.is_some_and(|host| !is_loopback(host.host()));
    if head.headers.contains_key(ORIGIN) || is_rebound {
        return Err(Refusal::Browser);
    }
    let bearer = header(head, AUTHORIZATION.as_str())
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let credential = bearer.map(|(_, token)| token.trim()).or_else(|| header(head, "x-api-key"));
    let identity = state.auth.identify(credential, head.extensions.get::<ClientName>().map(|name| &*name.0)).await?;
    Session::new(service, state, identity, header(head, "x-turnstop-team"), header(head, "grpc-timeout"))
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}
