//! Why a request failed, in words.

use std::error::Error;
use std::{io, iter};

use reqwest::StatusCode;
use rustls::{AlertDescription, CertificateError};

/// How each text of [`certificate_fault`] begins.
pub const CERTIFICATE_REFUSED: &str = "the certificate is refused: ";

/// The innermost error, which is the one that says what happened.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    known_fault(error).unwrap_or_else(|| chain(error).last().unwrap_or(error).to_string())
}

/// A failure of TLS or an HTTP status, for which the libraries have only their own terms.
pub fn known_fault(error: &(dyn Error + 'static)) -> Option<String> {
    let status = || chain(error).find_map(|error| error.downcast_ref::<reqwest::Error>()?.status());
    certificate_fault(error)
        .or_else(|| chain(error).find_map(tls_fault).map(str::to_owned))
        .or_else(|| status().map(answered))
}

fn answered(status: StatusCode) -> String {
    let from = if status.is_server_error() { ", from the server or a proxy" } else { "" };
    let name = status.canonical_reason().map(|name| format!(" {name}")).unwrap_or_default();
    format!("the answer was HTTP {}{name}{from}", status.as_u16())
}

fn tls_fault(error: &(dyn Error + 'static)) -> Option<&'static str> {
    use AlertDescription::{CertificateRequired, HandshakeFailure, InsufficientSecurity, ProtocolVersion};
    use rustls::Error::{AlertReceived, InvalidMessage, PeerIncompatible};
    // These two come as text alone.
    let is_cut = |text: String| text == "tls handshake eof" || text.contains("without sending TLS close_notify");
    Some(match error.downcast_ref() {
        Some(InvalidMessage(_)) => "the answer is not TLS, so the port may serve plain HTTP",
        Some(AlertReceived(CertificateRequired)) => "the server wants a client certificate, which croft cannot give",
        Some(AlertReceived(AlertDescription::UnrecognisedName)) => "the server has no certificate for that host name",
        Some(PeerIncompatible(_) | AlertReceived(HandshakeFailure | InsufficientSecurity | ProtocolVersion)) => {
            "the server refused the TLS handshake: it may lack TLS 1.2 or current ciphers, or want a client certificate"
        }
        Some(AlertReceived(_)) => "the server broke off the TLS connection",
        None if is_cut(error.to_string()) => "the TLS connection was closed before the answer was complete",
        _ => return None,
    })
}

/// What is wrong with the server's certificate, if that is why the request failed.
pub fn certificate_fault(error: &(dyn Error + 'static)) -> Option<String> {
    let fault = chain(error).find_map(|error| match error.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(fault)) => Some(fault),
        _ => None,
    })?;
    let words = match (fault, webpki_error(fault)) {
        (CertificateError::UnknownIssuer, _) => "it is signed by an unknown CA".to_owned(),
        (CertificateError::BadSignature, _) => "it is signed by another key than the trusted CA's".to_owned(),
        (CertificateError::ExpiredContext { .. }, _) => "it has expired, and must be renewed".to_owned(),
        (CertificateError::NotValidYetContext { .. }, _) => "it is not valid yet, or a clock is wrong".to_owned(),
        (CertificateError::NotValidForNameContext { expected, presented }, _) => match presented.is_empty() {
            true => format!("it has no subjectAltName, and must be issued again with one for {}", expected.to_str()),
            false => format!("it is not for {}, but for {}", expected.to_str(), names(presented)),
        },
        (_, Some(webpki::Error::CaUsedAsEndEntity)) => {
            "it is self-signed or marked as a CA, so ca.crt must hold this very certificate".to_owned()
        }
        (_, Some(webpki::Error::UnsupportedCertVersion)) => {
            "it is of X.509 version 1, and must be issued again with a subjectAltName".to_owned()
        }
        (CertificateError::InvalidPurposeContext { .. }, _) => "it is not issued for use by a server".to_owned(),
        _ => format!("it fails a check ({fault})"),
    };
    Some(format!("{CERTIFICATE_REFUSED}{words}"))
}

/// The first few, from `DnsName("a.example")` or `IpAddress(10.0.0.1)`.
fn names(presented: &[String]) -> String {
    let bare = |name: &String| {
        let inner = name.split_once('(').map_or(name.as_str(), |(_, inner)| inner);
        inner.chars().filter(|c| c.is_ascii_graphic() && !matches!(c, '"' | ')')).take(100).collect::<String>()
    };
    presented.iter().take(3).map(bare).collect::<Vec<_>>().join(", ")
}

/// An error for which rustls has no name of its own.
pub(crate) fn webpki_error(error: &CertificateError) -> Option<&webpki::Error> {
    match error {
        CertificateError::Other(other) => other.0.downcast_ref(),
        _ => None,
    }
}

/// `source` alone would skip the error that an `io::Error` wraps.
pub(crate) fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    })
}
