//! The server's side of TLS.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, ServerConnection};

use crate::config::{ConfigError, TlsSettings};

pub fn acceptor(settings: &TlsSettings) -> Result<TlsAcceptor, ConfigError> {
    let provider = Arc::new(tokio_rustls::rustls::crypto::aws_lc_rs::default_provider());
    let verifier = match &settings.client_ca {
        Some(path) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(path)?);
            // Probes and callers with a key bring no certificate. Every route but health still asks for an identity.
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .allow_unauthenticated()
                .build()
                .map_err(|error| fault(path, error))?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    // The parser's own message may quote the key.
    let key = PrivateKeyDer::from_pem_file(&settings.key)
        .map_err(|_| fault(&settings.key, "expected a readable private key in PEM"))?;
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let chain = certificates(&settings.certificate)?;
    let config = config.and_then(|config| config.with_client_cert_verifier(verifier).with_single_cert(chain, key));
    let mut config = config.map_err(|error| fault(&settings.certificate, error))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

/// The name in a verified client certificate: its first DNS name, or else its fingerprint.
pub fn client_name(connection: &ServerConnection) -> Option<String> {
    let certificate = connection.peer_certificates()?.first()?;
    let named = webpki::EndEntityCert::try_from(certificate)
        .ok()
        .and_then(|parsed| parsed.valid_dns_names().next().map(str::to_owned));
    Some(named.unwrap_or_else(|| blake3::hash(certificate).to_hex()[..16].to_owned()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
    let chain: Option<Vec<_>> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect).ok();
    chain.filter(|chain| !chain.is_empty()).ok_or_else(|| fault(path, "expected readable certificates in PEM"))
}

fn fault(path: &Path, cause: impl Display) -> ConfigError {
    ConfigError::new(path.display(), cause)
}
