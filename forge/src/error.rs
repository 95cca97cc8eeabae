//! Why the forge was not asked, or did not do what it was asked.

use std::time::Duration;

use reqwest::StatusCode;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ForgeError {
    #[error("git.url does not name a host and owner/repository; use the forge's URL, or unset commitStatus")]
    NoRepository,
    #[error("commitStatus.apiUrl is not an http or https URL")]
    BadApiUrl,
    #[error("commitStatus.secretName is not set; name a Secret that has the key `token`")]
    NoSecretName,
    /// With the cause and the remedy.
    #[error("{0}")]
    NoToken(String),
    #[error("the token holds a line break or another character that cannot be sent; store it again")]
    BadToken,
    #[error("the forge cannot be reached: {0}; check commitStatus.apiUrl")]
    Unreachable(String),
    #[error("ca.crt in the Secret that commitStatus.secretName names {0}")]
    BadCa(croft_http::CaError),
    #[error("the forge is not trusted: {0}; check commitStatus.apiUrl, and ca.crt beside the token in its Secret")]
    Untrusted(String),
    #[error("the forge's answer {0}; check commitStatus.provider and commitStatus.apiUrl")]
    BadAnswer(&'static str),
    #[error("the forge answered {status}: {message}{}", hint(*status, right, retry_after.is_some()))]
    Refused {
        status: StatusCode,
        message: String,
        retry_after: Option<Duration>,
        /// What the token must be allowed to do.
        right: &'static str,
    },
}

impl ForgeError {
    /// Whether the forge has answered with one of these codes, and not for a rate limit.
    pub fn is_one_of(&self, codes: &[u16]) -> bool {
        matches!(self, Self::Refused { status, retry_after: None, .. } if codes.contains(&status.as_u16()))
    }

    /// How long the forge wants to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Refused { retry_after, .. } = self { *retry_after } else { None }
    }
}

fn hint(status: StatusCode, right: &str, is_rate_limit: bool) -> String {
    match status.as_u16() {
        401 | 403 if !is_rate_limit => format!("; give croft a token that may {right}"),
        300..=399 | 404 => "; check commitStatus.apiUrl, and that the token can see the repository".into(),
        _ => String::new(),
    }
}
