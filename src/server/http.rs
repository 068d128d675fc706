//! The same messages as proto3 JSON, and the probes.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use http::HeaderMap;
use serde::de::DeserializeOwned;

use super::Service;
use super::refusal::Refusal;
use crate::api::proto;
use crate::{cpu, text};

pub fn routes(service: Arc<Service>) -> Router {
    // Readiness does not depend on Bedrock: without it, the local checks still block.
    let probes = Router::new().route("/healthz", get("ok\n")).route("/readyz", get("ok\n"));
    Router::new().route("/v1/check", post(check)).with_state(service).merge(probes)
}

async fn check(
    State(service): State<Arc<Service>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<proto::CheckResponse>, Refusal> {
    let terms = service.terms(&headers);
    let request: proto::CheckRequest = read_json(&service, body).await?;
    Ok(Json(service.check(request.try_into()?, &terms).await?.into()))
}

pub async fn read_json<T: DeserializeOwned>(service: &Service, body: Body) -> Result<T, Refusal> {
    let limit = service.limits.request_bytes.get();
    let bytes = axum::body::to_bytes(body, limit).await.map_err(|_| Refusal::TooLarge { what: "bytes", limit })?;
    cpu::run(bytes.len(), || {
        let json = text::decode(&bytes);
        serde_json::from_str(&json).map_err(|plain| {
            // Keeping track of the path is slow, so it is done only on this second reading.
            let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(&json)).err();
            let field = traced
                .map(|error| error.path().to_string())
                .filter(|path| path.len() > 1)
                .map(|path| format!("`{path}`: "));
            let message = field.unwrap_or_default() + text::without_value(&plain.to_string());
            Refusal::Json(service.engine.inspector().scanner().masked(&message[..message.floor_char_boundary(1000)]))
        })
    })
}
