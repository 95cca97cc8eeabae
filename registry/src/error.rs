//! Why a download failed.

use crate::RegistryError;

/// Never holds a credential, nor any text of the registry's but a host name or a digest.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {remedy}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub remedy: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// The registry is down, slow or limiting requests. A later try may succeed.
    Unavailable,
    /// There is no login that the registry accepts.
    Denied,
    /// The registry has no such repository, tag or blob.
    Missing,
    /// The request or the answer is malformed, past a limit, at a guarded address, or not what its digest says.
    Refused,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { kind, message: message.into(), remedy: remedy.into() }
    }
}

impl From<RegistryError> for Error {
    fn from(error: RegistryError) -> Self {
        use ErrorKind::{Denied, Missing, Refused, Unavailable};
        use RegistryError as Cause;
        match error {
            Cause::Unreachable(cause) => Self::new(
                Unavailable,
                format!("the registry cannot be reached: {cause}"),
                "check the host, and `ca.crt` in the remote's Secret or `images.insecureHosts` if it is about TLS",
            ),
            Cause::Throttled | Cause::PullsThrottled | Cause::AllowanceLow | Cause::Unfinished => {
                Self::new(Unavailable, "the registry is limiting requests", "wait, or give the remote a login")
            }
            Cause::Status(status) => {
                Self::new(Unavailable, format!("the registry answered with HTTP {status}"), "check the registry")
            }
            Cause::NoLogin => Self::new(
                Denied,
                "the registry wants a login, or has no such repository",
                "check the name, or give its entry in `remotes` a `secretName` or a `credentialHelper`",
            ),
            Cause::Refused => Self::new(Denied, "the registry refused the login", "check the login and its rights"),
            Cause::Forbidden => Self::new(
                Denied,
                "the registry answered with HTTP 403",
                "check the login's rights, and which addresses the registry admits",
            ),
            Cause::LoginElsewhere(host) => Self::new(
                Denied,
                format!("the registry redirects to {host}, which wants a login, and none follows a redirect"),
                "name the repository by that host",
            ),
            Cause::Helper(cause) => Self::new(Denied, cause, "check the credential helper"),
            Cause::NotFound => Self::new(Missing, "the registry has no such repository", "check the name"),
            Cause::BadCa => Self::new(Denied, "`ca.crt` holds no certificate", "check the remote's Secret"),
            Cause::NotPublic(refusal) => {
                Self::new(Refused, refusal.to_string(), "add that host to `remotes` if croft should contact it")
            }
            Cause::Malformed(what) => {
                let (what, remedy) = what.split_once("; ").unwrap_or((what, "check the registry"));
                Self::new(Refused, format!("the registry {what}"), remedy)
            }
        }
    }
}
