//! Why the guardrail gave no verdict.

use std::time::Duration;

use crate::metrics::METRICS;
use crate::store::Shortfall;

/// Why text was not judged, with what the operator should do. Bedrock's own words are left out: they may quote the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error(
        "the Bedrock quota cannot take this text before the deadline; retry later, or raise the quota and [budget]"
    )]
    Busy { retry_after: Duration },
    #[error("Bedrock did not finish before the deadline; the evaluation goes on, so retry, or allow more time")]
    Deadline,
    #[error(
        "this text does not fit in what is left of the {0}'s daily cap on text units; that starts again at midnight \
        UTC, or an operator can raise `daily_units`"
    )]
    DailyCap(&'static str),
    #[error("Bedrock kept throttling; lower [budget] to what other users of the account's quota leave")]
    Throttled,
    #[error("Bedrock refused even the smallest batch as too large; raise the account's quota on input size")]
    TooLarge { cap: Option<usize> },
    #[error("no AWS credentials were found; provide them as for any AWS SDK, or set a Bedrock API key")]
    NoCredentials,
    #[error(
        "Bedrock denied access; check that the credentials are valid and allow bedrock:ApplyGuardrail (for `checks`, \
        bedrock:InvokeGuardrailChecks), with an API key also bedrock:CallWithBearerToken, and for a guardrail under \
        your own KMS key kms:Decrypt"
    )]
    Denied,
    #[error("Bedrock does not know the guardrail; check its id and version in [guardrails], and the region")]
    UnknownGuardrail,
    #[error(
        "the guardrail has a contextual grounding policy, so Bedrock rejects text that comes without a source and a \
        query; publish a version without that policy, and name it in [guardrails]"
    )]
    GroundingPolicy,
    #[error("Bedrock rejected the call with HTTP {0}; check the guardrail's table in [guardrails], and the endpoint")]
    Rejected(u16),
    #[error("Bedrock is unavailable (HTTP {0}); retry later, and check the AWS Health Dashboard if it lasts")]
    Unavailable(u16),
    #[error("Bedrock timed out; retry later, or raise `timeout_ms` in [bedrock]")]
    Timeout,
    #[error("Bedrock is unreachable; check the network, and the region and endpoint in [bedrock]")]
    Unreachable,
    #[error("Bedrock's reply held no known verdict; check the endpoint in [bedrock], or upgrade turnstop")]
    Unintelligible,
    #[error(
        "Bedrock's coverage of the text was partial; check that the guardrail has filters for both input and output"
    )]
    PartialCoverage,
    #[error(
        "Bedrock's reply shows no units and no coverage, so nothing was checked; check that the guardrail has filters \
        for both input and output"
    )]
    NothingChecked,
}

impl Failure {
    pub(super) fn of_shortfall(shortfall: Shortfall) -> Self {
        match shortfall {
            Shortfall::Spent(account) => {
                METRICS.capped.get_or_create(&[("account", account.kind())]).inc();
                Self::DailyCap(account.kind())
            }
            Shortfall::Held => Self::Busy { retry_after: Duration::from_secs(1) },
        }
    }

    /// When asking again will get further, if the cause is only a busy quota.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Busy { retry_after } => Some(*retry_after),
            Self::Deadline => Some(Duration::from_secs(1)),
            _ => None,
        }
    }

    /// For metrics.
    pub(super) fn label(&self) -> &'static str {
        match self {
            Self::Throttled => "throttled",
            Self::TooLarge { .. } => "too_large",
            Self::NoCredentials | Self::Denied | Self::UnknownGuardrail | Self::GroundingPolicy | Self::Rejected(_) => {
                "misconfigured"
            }
            Self::Unintelligible | Self::PartialCoverage | Self::NothingChecked => "incomplete",
            _ => "unavailable",
        }
    }

    /// How many attempts a call gets while it fails like this, beside one for each further copy.
    pub(super) fn attempts(&self) -> u32 {
        match self {
            Self::Throttled => 8,
            Self::Unavailable(_) | Self::Unreachable => 3,
            Self::Timeout => 2,
            _ => 1,
        }
    }
}
