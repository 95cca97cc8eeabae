//! What proves to a registry who is asking.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::HeaderValue;

/// A credential, in a form that `Debug` does not show.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Login {
    /// The header for a user and password.
    Password(HeaderValue),
    /// What a token service takes in place of a password.
    IdentityToken(HeaderValue),
    /// The header for a token that the registry takes as it is.
    AccessToken(HeaderValue),
}

/// Where one repository's logins come from. It is asked only when the registry wants one.
pub trait LoginSource {
    /// In the order in which to try them.
    fn logins(&self) -> Vec<Login>;
    /// Fresh ones in the place of those that expire. Asked when all the others have been refused.
    fn renewed(&self) -> Vec<Login>;
}

/// Each gives `None` for what no header can hold.
impl Login {
    /// From `USER:PASSWORD`.
    pub(crate) fn password(pair: &[u8]) -> Option<Self> {
        secret_header(&format!("Basic {}", STANDARD.encode(pair))).map(Self::Password)
    }

    pub(crate) fn identity_token(token: &str) -> Option<Self> {
        secret_header(token).map(Self::IdentityToken)
    }

    pub(crate) fn access_token(token: &str) -> Option<Self> {
        secret_header(&format!("Bearer {token}")).map(Self::AccessToken)
    }
}

pub(crate) fn secret_header(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
