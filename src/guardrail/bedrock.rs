//! The Bedrock client: one attempt at `ApplyGuardrail`. Retries are the caller's, since they must pass the budget.

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region};
use aws_sdk_bedrockruntime::config::Token;
use aws_sdk_bedrockruntime::error::{DisplayErrorContext, ProvideErrorMetadata, SdkError};
use aws_sdk_bedrockruntime::operation::apply_guardrail::ApplyGuardrailError;
use aws_sdk_bedrockruntime::types::{GuardrailContentBlock, GuardrailContentSource, GuardrailTextBlock};

use super::assessment::Assessment;
use super::job::Piece;
use super::lane::{Lane, Source};
use super::{Failure, SetupError};
use crate::checkpoint::{PerPolicy, UNIT};
use crate::config::BedrockSettings;

pub enum Client {
    Bedrock {
        sdk: aws_sdk_bedrockruntime::Client,
        region: String,
    },
    /// Passes everything, at these units of each policy for a unit of text.
    DryRun(PerPolicy),
}

impl Client {
    pub async fn connect(settings: &BedrockSettings) -> Result<Self, SetupError> {
        let mut loader = aws_config::defaults(BehaviorVersion::latest());
        if let Some(region) = &settings.region {
            loader = loader.region(Region::new(region.clone()));
        }
        if settings.api_key.is_some() {
            loader = loader.no_credentials();
        }
        let shared = loader.load().await;
        let region = shared.region().ok_or(SetupError::NoRegion)?.to_string();
        let mut config = aws_sdk_bedrockruntime::config::Builder::from(&shared)
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::builder().operation_timeout(settings.timeout).build());
        // Set here and not on the loader, so that STS and SSO keep their own endpoints.
        if let Some(endpoint) = &settings.endpoint {
            config = config.endpoint_url(endpoint.to_string());
        }
        if let Some(key) = &settings.api_key {
            config =
                config.bearer_token(Token::new(key.reveal(), None)).auth_scheme_preference(["httpBearerAuth".into()]);
        }
        Ok(Self::Bedrock { sdk: aws_sdk_bedrockruntime::Client::from_conf(config.build()), region })
    }

    pub fn region(&self) -> &str {
        if let Self::Bedrock { region, .. } = self { region } else { "" }
    }

    pub async fn apply(&self, lane: &Lane, pieces: &[Piece]) -> Result<Assessment, Failure> {
        let texts = pieces.iter().map(Piece::text);
        let sdk = match self {
            Self::Bedrock { sdk, .. } => sdk,
            Self::DryRun(rates) => {
                let units = rates.times(texts.map(|text| text.chars().count()).sum::<usize>().div_ceil(UNIT) as f64);
                return Ok(Assessment { hits: Ok(Vec::new()), metered: units, billed: units });
            }
        };
        let block = |text| GuardrailTextBlock::builder().text(text).build().map(GuardrailContentBlock::Text);
        let content = texts.map(block).collect::<Result<_, _>>().map_err(|_| Failure::Unintelligible)?;
        let source = match lane.source {
            Source::Input => GuardrailContentSource::Input,
            Source::Output => GuardrailContentSource::Output,
        };
        let call =
            sdk.apply_guardrail().guardrail_identifier(&lane.guardrail.id).guardrail_version(&lane.guardrail.version);
        let reply = call.source(source).set_content(Some(content)).send().await;
        reply.map(|reply| Assessment::of(&reply)).map_err(|error| failure_of(&error))
    }
}

fn failure_of(error: &SdkError<ApplyGuardrailError>) -> Failure {
    let status = match (error, error.raw_response()) {
        (_, Some(response)) => response.status().as_u16(),
        (SdkError::TimeoutError(_), _) => return Failure::Timeout,
        (SdkError::DispatchFailure(cause), _) if cause.is_timeout() => return Failure::Timeout,
        (SdkError::DispatchFailure(cause), _) if cause.is_io() => return Failure::Unreachable,
        // The SDK has no type for this; its text names the missing identity.
        _ if ["credential", "identity"].iter().any(|word| DisplayErrorContext(error).to_string().contains(word)) => {
            return Failure::NoCredentials;
        }
        _ => return Failure::Unreachable,
    };
    let message = error.message().unwrap_or_default();
    // A size refusal comes as a 429 or a 400, and a rate refusal speaks of text units too.
    if let Some((_, cap)) = message.split_once("exceeds the maximum allowed") {
        let digits = cap.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty());
        return Failure::TooLarge { cap: digits.and_then(|digits| digits.parse().ok()) };
    }
    match status {
        200..300 => Failure::Unintelligible,
        429 => Failure::Throttled,
        400 if error.code() == Some("ServiceQuotaExceededException") => Failure::Throttled,
        401 | 403 => Failure::Denied,
        404 => Failure::UnknownGuardrail,
        400 if message.contains("guardrail identifier") => Failure::UnknownGuardrail,
        500.. => Failure::Unavailable(status),
        _ => Failure::Rejected(status),
    }
}
