//! What an app's source may ask of other servers, besides what a file may.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::remote::{ChartRequest, RemoteError, RemoteErrorKind};

/// The data of the Secret that an instruction names. It takes the place of the login in `remotes`, which must still
/// allow the URL.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Login(pub Arc<BTreeMap<String, Vec<u8>>>);

impl std::fmt::Debug for Login {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GitRequest {
    pub url: String,
    pub reference: GitReference,
    pub login: Option<Login>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum GitReference {
    /// The default branch.
    Head,
    Branch(String),
    Tag(String),
    /// A branch, a tag or a commit, whichever it turns out to be.
    Any(String),
    Commit(String),
    /// The highest tag in this range.
    Semver(String),
    /// Such as `refs/pull/1/head`.
    Name(String),
}

/// A chart in a repository.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HelmRequest {
    pub chart: ChartRequest,
    pub login: Option<Login>,
    /// The PEM public keys of which one must have signed it with cosign. Empty if it is not verified.
    pub cosign_keys: Vec<String>,
}

/// An artifact in an OCI registry: a tree of files, or a chart.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ArtifactRequest {
    /// `oci://host/path`
    pub url: String,
    pub reference: ArtifactReference,
    /// The media type of the layer to take. The first layer if absent.
    pub layer: Option<String>,
    pub login: Option<Login>,
    /// As in [`HelmRequest`].
    pub cosign_keys: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ArtifactReference {
    Tag(String),
    /// The highest tag in the range, of those that match the regular expression.
    Semver {
        range: String,
        filter: Option<String>,
    },
    /// `sha256:HEX`
    Digest(String),
}

#[derive(Clone)]
pub struct FetchedArtifact {
    /// The tag, or the digest if that was asked for.
    pub version: String,
    /// `sha256:HEX`, which stands for `archive`.
    pub digest: String,
    /// The layer, which should be a gzipped tar. Its digest has been checked, its entries have not.
    pub archive: Arc<[u8]>,
}

pub(crate) fn unsupported(url: &str, what: &str) -> RemoteError {
    RemoteError {
        kind: RemoteErrorKind::Refused,
        message: format!("{url} cannot be fetched {what}"),
        remedy: "name a branch, a tag or a version, and give the login in `remotes`".to_owned(),
    }
}
