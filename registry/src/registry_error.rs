//! Why a request to a registry failed, in the words of image automation.

use croft_http::Refusal;

/// Why a repository could not be read. Never holds a credential, nor any text of the registry's but a host name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    #[error("{0}; check the host, and `images.caSecretName` or `images.insecureHosts` if it is about TLS")]
    Unreachable(String),
    #[error(
        "the registry wants a login; name a pull Secret for it in the workload or its ServiceAccount, or a \
         `credentialHelper` in `remotes`"
    )]
    NoLogin,
    #[error("the registry refused every login for it; check the pull Secrets, or the credential helper's rights")]
    Refused,
    #[error("the registry answered with HTTP 403; check the login's rights, and which addresses the registry admits")]
    Forbidden,
    #[error("the registry has no such repository; check the image's name and the pull Secrets")]
    NotFound,
    #[error("the registry is limiting requests; it is left alone for as long as it asks")]
    Throttled,
    #[error("the registry answered with HTTP {0}; the next scan tries again")]
    Status(u16),
    #[error("the registry {0}")]
    Malformed(&'static str),
    #[error("the private CA is not a PEM certificate; check `ca.crt` in `images.caSecretName`")]
    BadCa,
    #[error(
        "the registry redirects to {0}, which wants a login, and none follows a redirect; name the image by that host"
    )]
    LoginElsewhere(String),
    #[error(
        "the registry is limiting pulls, so tags are looked up again later; add a pull Secret, or narrow the policy"
    )]
    PullsThrottled,
    #[error(
        "the registry's pull allowance is low, and the rest is left for the nodes; add a pull Secret, or use a \
         `semver:` policy, which needs no pulls"
    )]
    AllowanceLow,
    #[error("more tags need their build time looked up than one scan may ask for")]
    Unfinished,
    #[error("{0}, which `remotes` does not name")]
    NotPublic(Refusal),
    #[error("{0}")]
    Helper(String),
}
