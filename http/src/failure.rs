//! Why a request failed, in words.

use std::error::Error;
use std::{io, iter};

use rustls::CertificateError;

/// The innermost error, which is the one that says what happened.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    certificate_fault(error).unwrap_or_else(|| chain(error).last().unwrap_or(error).to_string())
}

/// What is wrong with the server's certificate, if that is why the request failed.
pub fn certificate_fault(error: &(dyn Error + 'static)) -> Option<String> {
    let fault = chain(error).find_map(|error| match error.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(fault)) => Some(fault),
        _ => None,
    })?;
    let words = match (fault, webpki_error(fault)) {
        (CertificateError::UnknownIssuer, _) => "it is signed by an unknown CA (UnknownIssuer)".to_owned(),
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
        _ => fault.to_string(),
    };
    Some(format!("invalid peer certificate: {words}"))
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
fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    })
}
