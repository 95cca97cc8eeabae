//! A signature in either of cosign's formats, and what it vouches for.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::key::Key;
use crate::digest;

const STATEMENT: &str = "application/vnd.in-toto+json";
/// What `cosign sign` states. Any other statement, such as the result of a scan, is no approval.
pub(super) const APPROVAL: &str = "https://sigstore.dev/cosign/sign/v1";

/// The bytes are in base64. This form is cached.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Signature {
    format: Format,
    payload: String,
    value: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Format {
    /// The payload is signed as it is.
    Simple,
    /// The payload is an in-toto statement in a DSSE envelope.
    Envelope,
}

impl Signature {
    pub fn simple(payload: &[u8], value: &str) -> Self {
        Self { format: Format::Simple, payload: STANDARD.encode(payload), value: value.to_owned() }
    }

    /// A Sigstore bundle has exactly one.
    pub fn in_bundle(bundle: &[u8]) -> Option<Self> {
        let envelope = &serde_json::from_slice::<Value>(bundle).ok()?["dsseEnvelope"];
        let (payload, value) = (envelope["payload"].as_str()?, envelope["signatures"][0]["sig"].as_str()?);
        Some(Self { format: Format::Envelope, payload: payload.to_owned(), value: value.to_owned() })
    }

    /// Whether one of `keys` has made it, for this very manifest.
    pub fn vouches_for(&self, manifest: &str, keys: &[Key]) -> bool {
        let (Ok(payload), Ok(value)) = (STANDARD.decode(&self.payload), STANDARD.decode(&self.value)) else {
            return false;
        };
        let claim: Value = serde_json::from_slice(&payload).unwrap_or_default();
        let (names_it, message) = match self.format {
            Format::Simple => (claim["critical"]["image"]["docker-manifest-digest"] == manifest, payload),
            Format::Envelope => {
                let is_it =
                    |subject: &Value| subject["digest"]["sha256"] == manifest.trim_start_matches(digest::PREFIX);
                let is_subject = claim["subject"].as_array().is_some_and(|subjects| subjects.iter().any(is_it));
                let head = format!("DSSEv1 {} {STATEMENT} {} ", STATEMENT.len(), payload.len());
                (is_subject && claim["predicateType"] == APPROVAL, [head.into_bytes(), payload].concat())
            }
        };
        names_it && keys.iter().any(|key| key.has_signed(&message, &value))
    }
}
