//! The AWS SDK's clients, and what their errors mean.

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_bedrockruntime::Client;
use aws_sdk_bedrockruntime::config::{SharedCredentialsProvider, Token};
use aws_sdk_bedrockruntime::error::{DisplayErrorContext, ProvideErrorMetadata, SdkError};

use crate::checkpoint::UNIT;
use crate::config::{BedrockSettings, CopySettings};
use crate::guardrail::failure::Failure;

/// Why the guardrails could not be set up.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SetupError {
    #[error("no AWS region is set: add `region` to [bedrock], or set AWS_REGION")]
    NoRegion,
    #[error("the proxy's HTTP client cannot be set up: {0}")]
    HttpClient(String),
    #[error("`entities` names a kind that Bedrock does not know; the kinds are {known}")]
    UnknownEntity { known: String },
}

/// What the clients of all regions share, such as the credentials.
pub struct Sdk<'a> {
    pub region: String,
    shared: SdkConfig,
    settings: &'a BedrockSettings,
}

impl<'a> Sdk<'a> {
    pub async fn load(settings: &'a BedrockSettings) -> Result<Self, SetupError> {
        let mut loader = aws_config::defaults(BehaviorVersion::latest());
        if let Some(region) = &settings.region {
            loader = loader.region(Region::new(region.clone()));
        }
        if settings.api_key.is_some() {
            loader = loader.no_credentials();
        }
        let shared = loader.load().await;
        Ok(Self { region: shared.region().ok_or(SetupError::NoRegion)?.to_string(), shared, settings })
    }

    pub fn credentials(&self) -> Option<SharedCredentialsProvider> {
        self.shared.credentials_provider()
    }

    /// For a copy's region, or else for that of `[bedrock]`.
    pub(in crate::guardrail) fn client(&self, copy: Option<&CopySettings>) -> Client {
        let region = copy.map_or(&self.region, |copy| &copy.region);
        let mut config = aws_sdk_bedrockruntime::config::Builder::from(&self.shared)
            .region(Region::new(region.clone()))
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::builder().operation_timeout(self.settings.timeout).build());
        // Set here and not on the loader, so that STS and SSO keep their own endpoints.
        if let Some(endpoint) = copy.map_or(&self.settings.endpoint, |copy| &copy.endpoint) {
            config = config.endpoint_url(endpoint.to_string());
        }
        if let Some(key) = copy.and_then(|copy| copy.api_key.as_ref()).or(self.settings.api_key.as_ref()) {
            let token = Token::new(key.reveal(), None);
            config = config.bearer_token(token).auth_scheme_preference(["httpBearerAuth".into()]);
        }
        Client::from_conf(config.build())
    }
}

pub fn failure_of<E: ProvideErrorMetadata + std::error::Error + 'static>(error: &SdkError<E>) -> Failure {
    let Some(response) = error.raw_response() else { return failure_without_response(error) };
    let message = error.message().unwrap_or_default();
    // A size refusal comes as a 429 or a 400, and a rate refusal speaks of text units too.
    if let Some((size, cap)) = message.split_once("exceeds the maximum allowed") {
        let digits = cap.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty());
        let cap: Option<usize> = digits.and_then(|digits| digits.parse().ok());
        return Failure::TooLarge { cap: if size.contains("characters") { cap.map(|cap| cap / UNIT) } else { cap } };
    }
    match response.status().as_u16() {
        200..300 => Failure::Unintelligible,
        429 => Failure::Throttled,
        400 if error.code() == Some("ServiceQuotaExceededException") => Failure::Throttled,
        401 | 403 => Failure::Denied,
        404 => Failure::UnknownGuardrail,
        400 if message.contains("guardrail identifier") => Failure::UnknownGuardrail,
        400 if message.to_lowercase().contains("grounding source") => Failure::GroundingPolicy,
        status @ 500.. => Failure::Unavailable(status),
        status => Failure::Rejected(status),
    }
}

fn failure_without_response<E: std::error::Error + 'static>(error: &SdkError<E>) -> Failure {
    // The SDK has no type for missing credentials; its text names the missing identity.
    let names_identity =
        || ["credential", "identity"].iter().any(|word| DisplayErrorContext(error).to_string().contains(word));
    match error {
        SdkError::TimeoutError(_) => Failure::Timeout,
        // This timeout is that of connecting, so nothing was sent.
        SdkError::DispatchFailure(cause) if cause.is_timeout() || cause.is_io() => Failure::Unreachable,
        _ if names_identity() => Failure::NoCredentials,
        _ => Failure::Unreachable,
    }
}
