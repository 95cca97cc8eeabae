//! Why there is no token.

use std::time::Duration;

/// Holds no key and no token. The caller says which Secret it is about.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {remedy}")]
#[non_exhaustive]
pub struct Error {
    pub message: String,
    pub remedy: String,
    /// How long GitHub asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { message: message.into(), remedy: remedy.into(), retry_after: None }
    }
}
