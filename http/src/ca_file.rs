//! The certificates in a `ca.crt`, however it was saved.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";

/// Why a `ca.crt` cannot be used. The text follows the file's name, and quotes nothing of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CaError {
    #[error("holds a private key and no certificate; store the certificate in its place")]
    PrivateKey,
    #[error("holds no whole certificate; store the text from BEGIN CERTIFICATE to END CERTIFICATE")]
    NoCertificate,
}

pub(crate) fn is_blank(file: &[u8]) -> bool {
    ascii(file).trim().is_empty()
}

/// At least one certificate. As in a system's bundle, those that cannot be read are passed over.
pub(crate) fn read(file: &[u8]) -> Result<Vec<CertificateDer<'static>>, CaError> {
    let (text, mut found) = (ascii(file), certificates_in(file));
    if found.is_empty() {
        // PEM without its first and last lines, or a file that was encoded for a Secret and then encoded again.
        found = certificates_in(&from_base64(&text).unwrap_or_default());
    }
    match found.is_empty() {
        true if text.contains("PRIVATE KEY-----") => Err(CaError::PrivateKey),
        true => Err(CaError::NoCertificate),
        false => Ok(found),
    }
}

/// The whole file as DER, and each block of PEM. A PEM parser would need the line breaks, which YAML may have folded.
fn certificates_in(file: &[u8]) -> Vec<CertificateDer<'static>> {
    let text = ascii(file);
    let blocks = text.split(BEGIN).skip(1).filter_map(|block| from_base64(block.split_once("-----END")?.0));
    let candidates = blocks.chain([file.to_vec()]).map(CertificateDer::from);
    candidates.filter(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok()).collect()
}

/// PEM is ASCII, so this reads UTF-16 too, and drops byte order marks and no-break spaces.
fn ascii(file: &[u8]) -> String {
    file.iter().filter(|byte| (1..0x80).contains(*byte)).copied().map(char::from).collect()
}

fn from_base64(text: &str) -> Option<Vec<u8>> {
    // Single quotes in YAML or a shell leave `\n` as two characters.
    let text = text.replace("\\n", "").replace("\\r", "").replace(|c: char| c.is_whitespace() || c == '=', "");
    STANDARD_NO_PAD.decode(text).ok()
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;
    use croft_test_git::Certificate;
    use rustls::pki_types::pem::PemObject;

    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_certificate() {
        let Certificate { pem, key, .. } = Certificate::self_signed("DNS:a.example");
        let der = CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{pem}").encode_utf16().flat_map(unit).collect();
        let texts = [
            format!("\u{feff}{}", pem.trim().replace('\n', "\r\n")),
            format!("subject=Ü\n{key}{pem}trailing words"),
            format!("{BEGIN}\nAAAA\n-----END CERTIFICATE-----{pem}"),
            pem.replace('\n', "\n \u{a0}\t"),
            pem.replace('\n', " "),
            pem.replace('\n', "\r"),
            pem.replace('\n', "\\n"),
            STANDARD.encode(&pem),
            STANDARD.encode(&der),
        ];
        let binary = [der.to_vec(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
        for saved in texts.map(String::into_bytes).into_iter().chain(binary) {
            assert_eq!(read(&saved), Ok(vec![der.clone()]), "{}", String::from_utf8_lossy(&saved));
        }
        assert_eq!(read(pem.trim().repeat(2).as_bytes()), Ok(vec![der; 2]));
    }

    #[test]
    fn a_file_without_a_certificate_is_refused() {
        let Certificate { pem, key, .. } = Certificate::self_signed("DNS:a.example");
        assert_eq!(read(key.as_bytes()), Err(CaError::PrivateKey));
        for text in ["", "/etc/ssl/ca.crt", "404: Not Found", &pem[..200]] {
            assert_eq!(read(text.as_bytes()), Err(CaError::NoCertificate), "{text}");
        }
        assert!(is_blank(b"\xEF\xBB\xBF\r\n"));
    }
}
