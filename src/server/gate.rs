//! What every request passes before its body is read, on every route but health.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;
use http_body_util::BodyExt;
use tonic::Status;

use super::connections::Connection;
use super::refusal::Refusal;
use super::session::{OnBehalfOf, Session};
use super::{Service, body, grpc};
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
    let kind = if head.uri.path() == grpc::STREAM_PATH { body::Kind::Stream } else { body::Kind::Upload };
    let response = next.run(Request::from_parts(head, body::counted(body, kind, session.clone()))).await;
    body::paced(response, session)
}

/// For gRPC's health service, whose calls may stay open. Each connection gets only a few.
pub async fn admit_without_identity(request: Request, next: Next) -> Response {
    let calls = request.extensions().get::<Connection>().map(|connection| connection.slot.open_calls.clone());
    let Some(Ok(permit)) = calls.map(|calls| calls.try_acquire_owned()) else {
        return Status::from(Refusal::Overloaded).into_http();
    };
    next.run(request).await.map(|body| {
        Body::new(body.map_frame(move |frame| {
            let _held = &permit;
            frame
        }))
    })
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
    let connection = head.extensions.get::<Connection>();
    let identity = state.auth.identify(credential, connection.and_then(|it| it.client_name.as_deref())).await?;
    if let Some(connection) = connection {
        connection.slot.note_request(&identity.caller.name);
    }
    let named = OnBehalfOf { team: header(head, "x-turnstop-team"), user: header(head, "x-turnstop-user") };
    Session::new(service, state, identity, named, header(head, "grpc-timeout"))
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}
