//! A token kept under the key `token` of a Secret, for the webhook and for commit statuses.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use crate::api::{Api, Request, escape};

#[derive(Clone)]
pub(crate) struct Token {
    value: String,
    ca: Vec<u8>,
}

impl Token {
    /// Drops the line end that `echo` adds, and the byte order mark of some editors.
    pub(crate) fn new(value: &str) -> Self {
        Self { value: value.trim_start_matches('\u{feff}').trim().to_owned(), ca: Vec::new() }
    }

    pub(crate) fn expose(&self) -> &str {
        &self.value
    }

    /// The same Secret's `ca.crt`, or nothing.
    pub(crate) fn ca(&self) -> &[u8] {
        &self.ca
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(***)")
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum TokenError {
    #[error("the Secret {0} does not exist; create it in the release namespace, with the key `token`")]
    NoSecret(String),
    #[error("the Secret {0} has no UTF-8 text under the key `token`; add it")]
    NoToken(String),
    #[error("cannot read the Secret {secret}: {cause}")]
    Unreadable { secret: String, cause: String },
}

#[derive(Deserialize)]
struct Secret {
    #[serde(default)]
    data: BTreeMap<String, String>,
}

pub(crate) async fn read(api: &Api, namespace: &str, name: &str) -> Result<Token, TokenError> {
    let request = Request::get(&format!("/api/v1/namespaces/{}/secrets/{}", escape(namespace), escape(name)));
    let secret: Secret = (api.find(&request).await)
        .map_err(|error| TokenError::Unreadable { secret: name.into(), cause: error.to_string() })?
        .ok_or_else(|| TokenError::NoSecret(name.into()))?;
    let bytes = |key| STANDARD.decode(secret.data.get(key)?).ok();
    let token = bytes("token").and_then(|bytes| String::from_utf8(bytes).ok()).map(|text| Token::new(&text));
    // With an empty key, anyone could sign.
    let token = token.filter(|token| !token.value.is_empty()).ok_or_else(|| TokenError::NoToken(name.into()))?;
    Ok(Token { ca: bytes("ca.crt").unwrap_or_default(), ..token })
}
