//! A token kept under the key `token` of a Secret, for the webhook and for commit statuses.

use std::fmt;

use croft_github::Tokens;
use reqwest::Url;

use super::{Api, SecretData, github_app, secret};

#[derive(Clone)]
pub(crate) struct AuthToken {
    value: String,
    ca: Vec<u8>,
}

impl AuthToken {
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

impl fmt::Debug for AuthToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AuthToken(***)")
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum TokenError {
    #[error("the Secret {0} does not exist; create it, with the key `token`")]
    NoSecret(String),
    #[error("the Secret {0} has no UTF-8 text under the key `token`; add it")]
    NoToken(String),
    #[error("cannot read the Secret {secret}: {cause}")]
    Unreadable { secret: String, cause: String },
    #[error("cannot use the Secret {secret}: {cause}")]
    App { secret: String, cause: String },
}

pub(crate) async fn read(api: &Api, namespace: &str, name: &str) -> Result<AuthToken, TokenError> {
    token_in(&data_of(api, namespace, name).await?, name)
}

/// The same, or else a token of the Secret's GitHub App, for the API at `github`.
pub(crate) async fn read_or_mint(
    api: &Api,
    (namespace, name): (&str, &str),
    tokens: &Tokens,
    github: &Url,
) -> Result<AuthToken, TokenError> {
    let data = data_of(api, namespace, name).await?;
    let stored = token_in(&data, name);
    if stored.is_ok() || !croft_github::has_app(&data) {
        return stored;
    }
    let (ca, tokens, github) = (ca_in(&data), tokens.clone(), github.clone());
    let minted = github_app::off_thread(move || tokens.for_api(&data, &github)).await;
    Ok(AuthToken { value: minted.map_err(|cause| TokenError::App { secret: name.into(), cause })?, ca })
}

async fn data_of(api: &Api, namespace: &str, name: &str) -> Result<SecretData, TokenError> {
    let contents = (secret::read_unchecked(api, &secret::key(namespace, name)).await)
        .map_err(|error| TokenError::Unreadable { secret: name.into(), cause: error.to_string() })?;
    contents.data.ok_or_else(|| TokenError::NoSecret(format!("{namespace}/{name}")))
}

fn token_in(data: &SecretData, name: &str) -> Result<AuthToken, TokenError> {
    let token = data.get("token").and_then(|bytes| str::from_utf8(bytes).ok()).map(AuthToken::new);
    // With an empty key, anyone could sign.
    let token = token.filter(|token| !token.value.is_empty()).ok_or_else(|| TokenError::NoToken(name.into()))?;
    Ok(AuthToken { ca: ca_in(data), ..token })
}

fn ca_in(data: &SecretData) -> Vec<u8> {
    data.get("ca.crt").cloned().unwrap_or_default()
}
