//! rustls's checks of a server's certificate, and one more way to pass them: to be a trusted certificate itself.

use std::sync::{Arc, LazyLock, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::Decode;

use crate::failure::webpki_error;

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds without cmake and is small")]
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(ring::default_provider()));

#[derive(Debug)]
pub(crate) enum Verifier {
    Anyone,
    Given(Roots),
    /// The system's roots are read only when needed: that costs more than the rest of a poll of git.
    GivenOrSystem(Roots, OnceLock<Roots>),
}

#[derive(Debug)]
pub(crate) struct Roots {
    certificates: Vec<CertificateDer<'static>>,
    store: RootCertStore,
}

impl Roots {
    pub fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates.iter().cloned());
        Self { certificates, store }
    }

    pub fn of_system() -> Self {
        Self::new(rustls_native_certs::load_native_certs().certs)
    }

    fn verify(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let (certificate, is_listed) = (ParsedCertificate::try_from(shown)?, self.certificates.contains(shown));
        let algorithms = PROVIDER.signature_verification_algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&certificate, &self.store, intermediates, now, algorithms) {
            // Its dates have been checked by the time of these errors.
            Err(error) if is_listed && lacks_only_an_issuer(&error) => {}
            result => result?,
        }
        match verify_server_name(&certificate, host) {
            // A plain `openssl req -x509` writes no subjectAltName, and git then goes by the common name.
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }))
                if is_listed && presented.is_empty() && has_common_name(shown, host) =>
            {
                Ok(())
            }
            result => result,
        }
    }
}

/// `openssl req -x509` marks a server's certificate as a CA, which ends the search for an issuer before it begins.
fn lacks_only_an_issuer(error: &Error) -> bool {
    let Error::InvalidCertificate(error) = error else { return false };
    *error == CertificateError::UnknownIssuer || matches!(webpki_error(error), Some(webpki::Error::CaUsedAsEndEntity))
}

fn has_common_name(certificate: &[u8], host: &ServerName<'_>) -> bool {
    let Ok(certificate) = x509_cert::Certificate::from_der(certificate) else { return false };
    let Ok(Some(name)) = certificate.tbs_certificate().subject().common_name() else { return false };
    let (name, text) = (name.value(), host.to_str());
    let wildcard = || Some(format!("*.{}", text.split_once('.')?.1)).filter(|_| matches!(host, ServerName::DnsName(_)));
    name.eq_ignore_ascii_case(&text) || wildcard().is_some_and(|wildcard| name.eq_ignore_ascii_case(&wildcard))
}

impl Verifier {
    pub fn provider() -> Arc<CryptoProvider> {
        Arc::clone(&PROVIDER)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verify = |roots: &Roots| roots.verify(end_entity, intermediates, server_name, now);
        match self {
            Self::Anyone => {}
            Self::Given(given) => verify(given)?,
            Self::GivenOrSystem(given, system) => match verify(given) {
                Err(error) if lacks_only_an_issuer(&error) => verify(system.get_or_init(Roots::of_system))?,
                result => result?,
            },
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            // Its certificate may be one that rustls cannot read.
            Self::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => verify_tls12_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            Self::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => verify_tls13_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
