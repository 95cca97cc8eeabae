//! The ways in which forges prove that they know the webhook's token.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use hyper::HeaderMap;
use sha2::Sha256;

/// Headers with the body's HMAC-SHA256 in hex, and what comes before that. GitHub's `x-hub-signature` has a SHA-1
/// instead; Bitbucket's is the one meant here.
const HEX_SIGNATURES: [(&str, &str); 5] = [
    ("x-hub-signature-256", "sha256="),
    ("x-hub-signature", "sha256="),
    ("x-gitea-signature", ""),
    ("x-forgejo-signature", ""),
    ("x-gogs-signature", ""),
];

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
        let hex = |(name, prefix)| header(name)?.strip_prefix(prefix).filter(|hex: &&str| !hex.is_empty());
        if let Some(signature) = HEX_SIGNATURES.into_iter().find_map(hex) {
            return Some(Self { mac: keyed(token)?, claimed: vec![from_hex(signature)?], covers_body: true });
        }
        // GitLab's signing tokens follow the Standard Webhooks specification.
        if let Some((key, signatures)) = token.strip_prefix(b"whsec_").zip(header("webhook-signature")) {
            let prefix = format!("{}.{}.", header("webhook-id")?, header("webhook-timestamp")?);
            let mac = keyed(&STANDARD.decode(key).ok()?)?.chain_update(prefix);
            let claimed = signatures.split(' ').filter_map(|one| STANDARD.decode(one.strip_prefix("v1,")?).ok());
            return Some(Self { mac, claimed: claimed.collect(), covers_body: true });
        }
        let sent = match headers.get("x-gitlab-token") {
            Some(sent) => sent.as_bytes().to_vec(),
            None => basic_password(header("authorization")?)?,
        };
        // These two send the token as it is. Comparing two digests takes the same time whatever was sent.
        let sent = keyed(token)?.chain_update(sent);
        let claimed = vec![sent.finalize().into_bytes().to_vec()];
        Some(Self { mac: keyed(token)?.chain_update(token), claimed, covers_body: false })
    }

    pub(super) fn update(&mut self, chunk: &[u8]) {
        if self.covers_body {
            self.mac.update(chunk);
        }
    }

    /// Whether some body could make it hold.
    pub(super) fn may_hold(&self) -> bool {
        self.covers_body || self.holds()
    }

    pub(super) fn holds(&self) -> bool {
        self.claimed.iter().any(|claimed| self.mac.clone().verify_slice(claimed).is_ok())
    }
}

/// Azure DevOps signs nothing, and can only log in.
fn basic_password(authorization: &str) -> Option<Vec<u8>> {
    let (_, login) = authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    STANDARD.decode(login.trim()).ok()?.splitn(2, |byte| *byte == b':').nth(1).map(<[u8]>::to_vec)
}

fn keyed(key: &[u8]) -> Option<Hmac<Sha256>> {
    Hmac::new_from_slice(key).ok()
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let byte = |pair: &[u8]| u8::try_from(digit(pair[0])? << 4 | digit(*pair.get(1)?)?).ok();
    text.as_bytes().chunks(2).map(byte).collect()
}
