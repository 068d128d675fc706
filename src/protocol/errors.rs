//! Errors in the shape that each vendor's clients read.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::json;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Anthropic,
    Aws,
}

impl Vendor {
    /// Whose protocol a path of the server belongs to.
    pub fn of_path(path: &str) -> Option<Self> {
        match path.split('/').nth(1) {
            Some("anthropic") => Some(Self::Anthropic),
            Some("bedrock") => Some(Self::Aws),
            _ => None,
        }
    }

    pub fn error(self, status: StatusCode, message: &str) -> Response {
        let [anthropic_type, aws_type] = match status.as_u16() {
            401 => ["authentication_error", "AccessDeniedException"],
            403 => ["permission_error", "AccessDeniedException"],
            404 => ["not_found_error", "ResourceNotFoundException"],
            413 => ["request_too_large", "ValidationException"],
            429 => ["rate_limit_error", "ThrottlingException"],
            500.. => ["api_error", "ServiceUnavailableException"],
            _ => ["invalid_request_error", "ValidationException"],
        };
        match self {
            Self::Anthropic => {
                let error = json!({"type": "error", "error": {"type": anthropic_type, "message": message}});
                (status, Json(error)).into_response()
            }
            Self::Aws => {
                (status, [("x-amzn-errortype", aws_type)], Json(json!({ "message": message }))).into_response()
            }
        }
    }
}
