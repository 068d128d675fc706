//! The providers that the proxy stands in front of. A provider's table turns its routes on.

use serde::Deserialize;

use super::values::{HttpUrl, Secret};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProxySettings {
    pub bedrock: Option<BedrockUpstream>,
    pub anthropic: Option<KeyedUpstream>,
    pub openai: Option<KeyedUpstream>,
}

/// The region and the credentials are those of `[bedrock]`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BedrockUpstream {
    pub endpoint: Option<HttpUrl>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyedUpstream {
    pub endpoint: Option<HttpUrl>,
    /// Without one, the caller's own passes through.
    pub api_key: Option<Secret>,
}
