//! A client of a turnstop server, in the domain's types.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::Stream;
use tokio::time::{Instant, timeout_at};
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Status, Streaming};

use super::proto::checkpoint_service_client::CheckpointServiceClient;
use super::{InvalidField, proto};
use crate::checkpoint::{Request, Verdict};
use crate::config::{ClientSettings, HttpUrl};

/// The server answers just before the deadline. This is for one that does not answer at all.
const PATIENCE_PAST_DEADLINE: Duration = Duration::from_millis(500);
/// A connection that the server retires can cut off a request, which is safe to send again.
const ATTEMPTS: u32 = 2;
/// For the calls that no hook waits for.
const SLOW_CALL_TIME: Duration = Duration::from_secs(30);

/// Each reads as the end of a sentence about the server.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("is unreachable ({0})")]
    Unreachable(String),
    #[error("refused the request ({0})")]
    Refused(String),
    #[error("gave an answer that this version does not understand ({0})")]
    Unintelligible(#[from] InvalidField),
    #[error("would get keys and code in clear text (use https, or set `client.allow_cleartext`)")]
    Cleartext,
    #[error("cannot be called ({0})")]
    Settings(String),
}

#[derive(Clone)]
pub struct Client {
    service: CheckpointServiceClient<Channel>,
    authorization: Option<AsciiMetadataValue>,
}

impl Client {
    pub async fn connect(server: &HttpUrl, settings: &ClientSettings) -> Result<Self, ClientError> {
        if !server.is_confidential() && !settings.allow_cleartext {
            return Err(ClientError::Cleartext);
        }
        let bearer =
            settings.key.as_ref().map(|key| format!("Bearer {}", key.reveal().trim()).parse::<AsciiMetadataValue>());
        let mut authorization =
            bearer.transpose().map_err(|_| ClientError::Settings("`client.key` holds odd characters".into()))?;
        authorization.iter_mut().for_each(|value| value.set_sensitive(true));

        let mut endpoint = Endpoint::from(server.0.clone()).connect_timeout(settings.connect_timeout);
        if server.has_tls() {
            endpoint = endpoint.tls_config(tls(settings)?).map_err(|error| unreachable(&error))?;
        }
        let channel = endpoint.connect().await.map_err(|error| unreachable(&error))?;
        Ok(Self { service: CheckpointServiceClient::new(channel).max_decoding_message_size(usize::MAX), authorization })
    }

    pub async fn check(&self, request: Request, time: Duration) -> Result<Verdict, ClientError> {
        let (deadline, message) = (Instant::now() + time, proto::CheckRequest::from(request));
        let mut attempts = 1..=ATTEMPTS;
        loop {
            let mut call = self.call(message.clone());
            call.set_timeout(deadline.saturating_duration_since(Instant::now()));
            let answer = timeout_at(deadline + PATIENCE_PAST_DEADLINE, self.service.clone().check(call)).await;
            match answer.map_err(|late| unreachable(&late))?.map_err(ClientError::from) {
                Err(ClientError::Unreachable(_)) if attempts.next() < Some(ATTEMPTS) && Instant::now() < deadline => {}
                answer => return Ok(answer?.into_inner().try_into()?),
            }
        }
    }

    pub async fn check_stream(
        &self,
        deltas: impl Stream<Item = proto::CheckStreamRequest> + Send + 'static,
    ) -> Result<Streaming<proto::CheckStreamResponse>, ClientError> {
        Ok(self.service.clone().check_stream(self.call(deltas)).await?.into_inner())
    }

    pub async fn usage(&self, days: u32) -> Result<proto::GetUsageResponse, ClientError> {
        let mut call = self.call(proto::GetUsageRequest { days });
        call.set_timeout(SLOW_CALL_TIME);
        Ok(self.service.clone().get_usage(call).await?.into_inner())
    }

    /// A server that does not know this call has no proxy.
    pub async fn try_proxy(&self) -> Result<Vec<proto::ProviderTrial>, ClientError> {
        let mut call = self.call(proto::TryProxyRequest {});
        call.set_timeout(SLOW_CALL_TIME);
        match self.service.clone().try_proxy(call).await {
            Err(status) if status.code() == Code::Unimplemented => Ok(Vec::new()),
            answer => Ok(answer?.into_inner().providers),
        }
    }

    fn call<T>(&self, message: T) -> tonic::Request<T> {
        let mut call = tonic::Request::new(message);
        self.authorization.clone().map(|value| call.metadata_mut().insert("authorization", value));
        call
    }
}

fn tls(settings: &ClientSettings) -> Result<ClientTlsConfig, ClientError> {
    let read = |path: &PathBuf| {
        std::fs::read(path).map_err(|error| ClientError::Settings(format!("{}: {error}", path.display())))
    };
    let config = match &settings.ca {
        Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(path)?)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    Ok(match settings.certificate.as_ref().zip(settings.certificate_key.as_ref()) {
        Some((certificate, key)) => config.identity(Identity::from_pem(read(certificate)?, read(key)?)),
        None => config,
    })
}

impl From<Status> for ClientError {
    fn from(status: Status) -> Self {
        // A status with a cause was made on this side, from a broken connection.
        let is_transport = status.source().is_some()
            || matches!(status.code(), Code::Unavailable | Code::Cancelled | Code::DeadlineExceeded);
        if is_transport { unreachable(&status) } else { Self::Refused(status.message().to_owned()) }
    }
}

/// Only the innermost cause says anything.
fn unreachable(error: &(dyn Error + 'static)) -> ClientError {
    let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    ClientError::Unreachable(
        cause.downcast_ref::<Status>().map_or_else(|| cause.to_string(), |status| status.message().to_owned()),
    )
}
