//! Which servers a client believes.

use std::sync::Arc;

use rustls::ClientConfig;

use crate::ca_file::{self, CaError};
use crate::verifier::{Roots, Verifier};

/// The certificates that vouch for servers. Each may be a CA, or a server's own.
#[derive(Clone, Debug)]
pub struct Trust(Arc<Verifier>);

impl Trust {
    /// The system's roots, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
    pub fn system() -> Self {
        Self(Arc::new(Verifier::GivenOrSystem(Roots::new(Vec::new()), Default::default())))
    }

    /// The system's roots, and the certificates of a `ca.crt`, which may be empty.
    pub fn system_and(ca: &[u8]) -> Result<Self, CaError> {
        if ca_file::is_blank(ca) {
            return Ok(Self::system());
        }
        Ok(Self(Arc::new(Verifier::GivenOrSystem(Roots::new(ca_file::read(ca)?), Default::default()))))
    }

    /// The certificates of a `ca.crt`, and no others.
    pub fn only(ca: &[u8]) -> Result<Self, CaError> {
        Ok(Self(Arc::new(Verifier::Given(Roots::new(ca_file::read(ca)?)))))
    }

    /// Checks nothing.
    pub fn anyone() -> Self {
        Self(Arc::new(Verifier::Anyone))
    }

    /// Reads the system's roots now, which blocks. Otherwise the first handshake that needs them does.
    pub fn preload(&self) {
        if let Verifier::GivenOrSystem(_, system) = &*self.0 {
            system.get_or_init(Roots::of_system);
        }
    }

    pub(crate) fn tls_config(&self) -> ClientConfig {
        ClientConfig::builder_with_provider(Verifier::provider())
            .with_safe_default_protocol_versions()
            .expect("ring has cipher suites for TLS 1.2 and 1.3")
            .dangerous()
            .with_custom_certificate_verifier(self.0.clone())
            .with_no_client_auth()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use croft_test_git::Certificate;
    use rustls::client::danger::ServerCertVerifier;
    use rustls::pki_types::UnixTime;

    use super::*;

    /// What is wrong with the server's certificate for `host`, so many days from now.
    fn fault(trust: &Trust, server: &Certificate, host: &'static str, days: i64) -> Option<String> {
        let time = Duration::from_secs(UnixTime::now().as_secs().saturating_add_signed(days * 86_400));
        let (shown, host) = (ca_file::read(server.pem.as_bytes()).unwrap(), host.try_into().unwrap());
        let error = trust.0.verify_server_cert(&shown[0], &[], &host, &[], UnixTime::since_unix_epoch(time)).err()?;
        crate::certificate_fault(&error)
    }

    fn only(pem: &str) -> Trust {
        Trust::only(pem.as_bytes()).unwrap()
    }

    #[test]
    fn a_servers_own_certificate_counts_only_for_its_name_and_its_dates() {
        for server in [
            Certificate::self_signed("DNS:a.example"),
            Certificate::from_private_ca("DNS:a.example"),
            Certificate::with_common_name("A.example"),
            Certificate::with_common_name("*.example"),
        ] {
            let trust = only(&server.pem);
            assert_eq!(fault(&trust, &server, "a.example", 0), None);
            for (host, days, expected) in [
                ("b.a.example", 0, "b.a.example"),
                ("127.0.0.1", 0, "127.0.0.1"),
                ("a.example", 3, "has expired"),
                ("a.example", -1, "not valid yet"),
            ] {
                let fault = fault(&trust, &server, host, days).unwrap();
                assert!(fault.contains(expected), "{fault}");
            }
        }
    }

    #[test]
    fn the_common_name_does_not_count_beside_other_names() {
        let server = Certificate::self_signed("DNS:a.example");
        assert!(fault(&only(&server.pem), &server, "server", 0).unwrap().contains("is not for server"));
    }

    #[test]
    fn a_certificate_of_version_1_is_named() {
        let pem = "-----BEGIN CERTIFICATE-----
            MIIBGzCBwgIUUvgGChQ+Plbd4N6XkMPzDgDclr0wCgYIKoZIzj0EAwIwDTELMAkG
            A1UEAwwCY2EwHhcNMjYxMjI1MTkxMzQ1WhcNMjcwMTI0MTkxMzQ1WjAUMRIwEAYD
            VQQDDAlsb2NhbGhvc3QwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAASDX7U6Hvg5
            GPftBCDlz05hIgk9uSKwdyjWVDrOPrzHUzVhIReKnBYsH7WXr3lHK7Y5iDF2u0Dg
            pa04knmG+TbiMAoGCCqGSM49BAMCA0gAMEUCIQCOAXFk2eH/a1LNvVkRjGPqchFC
            sjrnVLJ8PI4YgrxMiAIgQ8Xh4i99LIl6hYm/u4WVh/IZ1ty7m4Tdsr4+bRasSl4=
            -----END CERTIFICATE-----";
        let server = Certificate { pem: pem.into(), key: String::new(), ca: String::new() };
        assert!(fault(&only(pem), &server, "localhost", 0).unwrap().contains("version 1"));
    }

    #[test]
    fn a_certificate_that_only_looks_like_the_given_one_is_refused() {
        let makers = [Certificate::self_signed, Certificate::from_private_ca];
        for [given, other] in makers.map(|make| [make("DNS:a.example"), make("DNS:a.example")]) {
            for trust in [only(&given.pem), only(&given.ca), Trust::system_and(given.ca.as_bytes()).unwrap()] {
                assert!(fault(&trust, &other, "a.example", 0).is_some());
            }
            assert_eq!(fault(&Trust::anyone(), &other, "b.example", 3), None);
        }
    }
}
