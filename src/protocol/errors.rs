//! Errors in the shape that each vendor's clients read.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Anthropic,
    Aws,
    OpenAi,
}

impl Vendor {
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::Aws, Self::OpenAi];

    /// Whose protocol a path of the server belongs to.
    pub fn of_path(path: &str) -> Option<Self> {
        let route = path.split('/').nth(1)?;
        Self::ALL.into_iter().find(|vendor| vendor.route() == route)
    }

    /// The first segment of its paths, and the name of its table under `[proxy]`.
    pub fn route(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Aws => "bedrock",
            Self::OpenAi => "openai",
        }
    }

    pub fn error(self, status: StatusCode, message: &str) -> Response {
        let header = (self == Self::Aws).then_some([("x-amzn-errortype", self.error_type(status))]);
        (status, header, Json(self.error_body(status, message))).into_response()
    }

    /// The data of the frame with which a stream fails.
    pub(super) fn unavailable(self, message: &str) -> Value {
        self.error_body(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    fn error_body(self, status: StatusCode, message: &str) -> Value {
        let kind = self.error_type(status);
        match self {
            Self::Anthropic => json!({"type": "error", "error": {"type": kind, "message": message}}),
            Self::Aws => json!({ "message": message }),
            Self::OpenAi => json!({"error": {"message": message, "type": kind, "param": null, "code": null}}),
        }
    }

    fn error_type(self, status: StatusCode) -> &'static str {
        let [anthropic, aws, openai] = match status.as_u16() {
            401 => ["authentication_error", "AccessDeniedException", "authentication_error"],
            403 => ["permission_error", "AccessDeniedException", "permission_error"],
            404 => ["not_found_error", "ResourceNotFoundException", "invalid_request_error"],
            413 => ["request_too_large", "ValidationException", "invalid_request_error"],
            429 => ["rate_limit_error", "ThrottlingException", "rate_limit_error"],
            500.. => ["api_error", "ServiceUnavailableException", "server_error"],
            _ => ["invalid_request_error", "ValidationException", "invalid_request_error"],
        };
        match self {
            Self::Anthropic => anthropic,
            Self::Aws => aws,
            Self::OpenAi => openai,
        }
    }
}
