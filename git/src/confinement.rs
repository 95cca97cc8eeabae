//! What holds back a remote that a commit has named, and not the settings.

use serde::{Deserialize, Serialize};

/// The bounds of a [`Cache`](crate::Cache) whose remote is not fully trusted. The default allows no download.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Confinement {
    /// Each `host:port` that may have a loopback, link-local or private address. ssh goes to these alone.
    pub named_hosts: Vec<String>,
    /// Whether the remote's own server may be offered the user's `.netrc`, credential helper and ssh keys.
    pub uses_own_logins: bool,
    /// The most bytes that a listing of refs may have.
    pub largest_listing: u64,
    /// The most bytes that one fetch may bring.
    pub largest_pack: u64,
}
