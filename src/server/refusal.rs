//! Every way in which a request is turned away, and the one place that maps them to statuses.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use tonic::{Code, Status};

use crate::api::InvalidField;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Field(#[from] InvalidField),
    #[error("the body is not the expected JSON: {0}")]
    Json(String),
    #[error("the request is over the limit of {limit} {what}; split it, or raise `limits.request_{what}`")]
    TooLarge { what: &'static str, limit: usize },
}

impl Refusal {
    fn statuses(&self) -> (Code, StatusCode) {
        match self {
            Self::Field(_) | Self::Json(_) => (Code::InvalidArgument, StatusCode::BAD_REQUEST),
            Self::TooLarge { .. } => (Code::ResourceExhausted, StatusCode::PAYLOAD_TOO_LARGE),
        }
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.statuses().0, refusal.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (code, status) = self.statuses();
        (status, Json(serde_json::json!({ "code": code as i32, "message": self.to_string() }))).into_response()
    }
}
