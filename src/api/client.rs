//! A client of a turnstop server, in the domain's types.

use std::error::Error;
use std::time::Duration;

use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Status};

use super::InvalidField;
use super::proto::checkpoint_service_client::CheckpointServiceClient;
use crate::checkpoint::{Request, Verdict};
use crate::config::{ClientSettings, HttpUrl};

/// The server answers just before the deadline. This is for one that does not answer at all.
const PATIENCE_PAST_DEADLINE: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("is unreachable ({0})")]
    Unreachable(String),
    #[error("refused the request ({0})")]
    Refused(String),
    #[error("gave an answer that this version does not understand ({0})")]
    Unintelligible(#[from] InvalidField),
}

#[derive(Clone)]
pub struct Client {
    service: CheckpointServiceClient<Channel>,
}

impl Client {
    pub async fn connect(server: &HttpUrl, settings: &ClientSettings) -> Result<Self, ClientError> {
        let mut endpoint = Endpoint::from(server.0.clone()).connect_timeout(settings.connect_timeout);
        if server.0.scheme_str() == Some("https") {
            endpoint =
                endpoint.tls_config(ClientTlsConfig::new().with_native_roots()).map_err(|error| unreachable(&error))?;
        }
        let channel = endpoint.connect().await.map_err(|error| unreachable(&error))?;
        Ok(Self { service: CheckpointServiceClient::new(channel).max_decoding_message_size(usize::MAX) })
    }

    pub async fn check(&self, request: Request, deadline: Duration) -> Result<Verdict, ClientError> {
        let mut call = tonic::Request::new(request.into());
        call.set_timeout(deadline);
        let answer = tokio::time::timeout(deadline + PATIENCE_PAST_DEADLINE, self.service.clone().check(call)).await;
        Ok(answer.map_err(|late| unreachable(&late))??.into_inner().try_into()?)
    }
}

impl From<Status> for ClientError {
    fn from(status: Status) -> Self {
        match status.code() {
            Code::Unavailable | Code::Unknown | Code::Cancelled | Code::DeadlineExceeded => {
                unreachable(status.source().unwrap_or(&status))
            }
            _ => Self::Refused(status.message().to_owned()),
        }
    }
}

/// Only the innermost cause says anything.
fn unreachable(error: &(dyn Error + 'static)) -> ClientError {
    let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    ClientError::Unreachable(
        cause.downcast_ref::<Status>().map_or_else(|| cause.to_string(), |status| status.message().to_owned()),
    )
}
