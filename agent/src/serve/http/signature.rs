//! The ways in which forges prove that they know the webhook's token.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use hyper::HeaderMap;
use sha2::Sha256;

/// A check in progress. The body is hashed as it arrives, and never kept.
pub(super) struct Proof {
    mac: Hmac<Sha256>,
    /// Any of these may match: GitLab sends one for each key that it knows.
    claimed: Vec<Vec<u8>>,
    covers_body: bool,
}

impl Proof {
    /// Starts the check that the headers ask for, or returns `None` if they offer no proof.
    pub(super) fn offered(headers: &HeaderMap, token: &[u8]) -> Option<Self> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let github = header("x-hub-signature-256").and_then(|value| value.strip_prefix("sha256="));
        if let Some(signature) = github.or_else(|| header("x-gitea-signature")) {
            return Some(Self { mac: keyed(token)?, claimed: vec![from_hex(signature)?], covers_body: true });
        }
        // GitLab's signing tokens follow the Standard Webhooks specification.
        if let Some((key, signatures)) = token.strip_prefix(b"whsec_").zip(header("webhook-signature")) {
            let prefix = format!("{}.{}.", header("webhook-id")?, header("webhook-timestamp")?);
            let mac = keyed(&STANDARD.decode(key).ok()?)?.chain_update(prefix);
            let claimed = signatures.split(' ').filter_map(|one| STANDARD.decode(one.strip_prefix("v1,")?).ok());
            return Some(Self { mac, claimed: claimed.collect(), covers_body: true });
        }
        // GitLab's secret token comes as it is. Comparing two digests takes the same time whatever was sent.
        let sent = keyed(token)?.chain_update(headers.get("x-gitlab-token")?.as_bytes());
        let claimed = vec![sent.finalize().into_bytes().to_vec()];
        Some(Self { mac: keyed(token)?.chain_update(token), claimed, covers_body: false })
    }

    pub(super) fn update(&mut self, chunk: &[u8]) {
        if self.covers_body {
            self.mac.update(chunk);
        }
    }

    pub(super) fn holds(self) -> bool {
        self.claimed.iter().any(|claimed| self.mac.clone().verify_slice(claimed).is_ok())
    }
}

fn keyed(key: &[u8]) -> Option<Hmac<Sha256>> {
    Hmac::new_from_slice(key).ok()
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let byte = |pair: &[u8]| u8::try_from(digit(pair[0])? << 4 | digit(*pair.get(1)?)?).ok();
    text.as_bytes().chunks(2).map(byte).collect()
}
