//! Making errors. Each is made with its cause alone; [`about`] adds which remote it concerns.

use std::fmt::Display;

use croft_manifests::{RemoteError, RemoteErrorKind};

pub(crate) type Result<T, E = RemoteError> = std::result::Result<T, E>;

pub(crate) fn not_allowed(message: impl Display, remedy: impl Display) -> RemoteError {
    error(RemoteErrorKind::NotAllowed, message, remedy)
}

pub(crate) fn unavailable(message: impl Display, remedy: impl Display) -> RemoteError {
    error(RemoteErrorKind::Unavailable, message, remedy)
}

pub(crate) fn missing(message: impl Display, remedy: impl Display) -> RemoteError {
    error(RemoteErrorKind::Missing, message, remedy)
}

pub(crate) fn refused(message: impl Display, remedy: impl Display) -> RemoteError {
    error(RemoteErrorKind::Refused, message, remedy)
}

fn error(kind: RemoteErrorKind, message: impl Display, remedy: impl Display) -> RemoteError {
    RemoteError { kind, message: message.to_string(), remedy: remedy.to_string() }
}

/// `what` is such as "the chart URL".
pub(crate) fn about(what: impl Display, error: RemoteError) -> RemoteError {
    RemoteError { message: format!("cannot fetch {what}: {}", error.message), ..error }
}

pub(crate) fn too_large(what: impl Display, limit: u64) -> RemoteError {
    refused(
        format!("{what} is larger than the limit of {} MiB", limit >> 20),
        "check the URL, or ask its publisher for a smaller one",
    )
}

/// A short, printable form of a text that someone else wrote.
pub(crate) fn excerpt(text: &str) -> String {
    text.chars().take(200).map(|c| if c.is_control() { '?' } else { c }).collect()
}
