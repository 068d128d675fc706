//! Signs calls to Bedrock with the server's AWS credentials.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use tokio::sync::Mutex;

/// Credentials are fetched again this long before they expire.
const RENEWAL: Duration = Duration::from_secs(300);

pub struct Signer {
    region: String,
    provider: Option<SharedCredentialsProvider>,
    /// The SDK's own cache is inside its clients.
    current: Mutex<Option<Credentials>>,
}

impl Signer {
    pub fn new(region: String, provider: Option<SharedCredentialsProvider>) -> Self {
        Self { region, provider, current: Mutex::default() }
    }

    /// `None` if there are no credentials.
    pub async fn sign(&self, request: &mut http::Request<String>) -> Option<()> {
        let identity = self.credentials().await?.into();
        let parameters = SigningParams::builder().identity(&identity).region(&self.region).name("bedrock");
        let parameters = parameters.time(SystemTime::now()).settings(SigningSettings::default()).build().ok()?.into();

        // The client's headers stay unsigned, so that none of them can spoil the signature.
        let body = SignableBody::Bytes(request.body().as_bytes());
        let signable = SignableRequest::new("POST", request.uri().to_string(), std::iter::empty(), body).ok()?;
        let (instructions, _) = sign(signable, &parameters).ok()?.into_parts();
        instructions.apply_to_request_http1x(request);
        Some(())
    }

    /// What an error of AWS's may quote of them.
    pub async fn quotable(&self) -> Vec<String> {
        let current = self.current.lock().await;
        let quotable = current.iter().flat_map(|it| [Some(it.access_key_id()), it.session_token()]);
        quotable.flatten().map(str::to_owned).collect()
    }

    async fn credentials(&self) -> Option<Credentials> {
        let mut current = self.current.lock().await;
        let lasts = |credentials: &Credentials, time: Duration| {
            credentials.expiry().is_none_or(|end| end > SystemTime::now() + time)
        };
        if !current.as_ref().is_some_and(|credentials| lasts(credentials, RENEWAL))
            && let Ok(fresh) = self.provider.as_ref()?.provide_credentials().await
        {
            *current = Some(fresh);
        }
        current.clone().filter(|credentials| lasts(credentials, Duration::ZERO))
    }
}
