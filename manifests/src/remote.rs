//! What a tree may ask of other servers. This crate only asks: whoever implements [`Remotes`] does the fetching.

use std::sync::Arc;

use crate::remote_source::{ArtifactRequest, FetchedArtifact, GitReference, GitRequest, HelmRequest, unsupported};
use crate::tree::Tree;

/// Gives a load what its files name on other servers.
///
/// A load asks for all that it uses, each time, even if it renders nothing anew. So the answers are a complete record
/// of what it stands on. The same question gets the same answer throughout one load.
pub trait Remotes {
    fn chart(&self, request: &ChartRequest) -> Result<FetchedChart, RemoteError>;
    fn repository(&self, request: &RepositoryRequest) -> Result<FetchedRepository, RemoteError>;
    fn file(&self, url: &str) -> Result<FetchedFile, RemoteError>;

    /// An app's git source. Whoever wraps other remotes must pass this on, and the next two.
    fn git_source(&self, request: &GitRequest) -> Result<FetchedRepository, RemoteError> {
        use GitReference::{Any, Branch, Commit, Head, Name, Semver, Tag};
        let reference = match &request.reference {
            Head => None,
            Branch(name) | Tag(name) | Any(name) | Commit(name) => Some(name.clone()),
            Semver(_) | Name(_) => return Err(unsupported(&request.url, "by such a ref")),
        };
        self.repository(&RepositoryRequest { url: request.url.clone(), reference })
    }

    /// An app's chart.
    fn chart_source(&self, request: &HelmRequest) -> Result<FetchedChart, RemoteError> {
        if !request.cosign_keys.is_empty() {
            return Err(unsupported(&request.chart.repository, "with a check of its signature"));
        }
        self.chart(&request.chart)
    }

    /// An app's OCI artifact.
    fn artifact(&self, request: &ArtifactRequest) -> Result<FetchedArtifact, RemoteError> {
        Err(unsupported(&request.url, "as an artifact"))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ChartRequest {
    /// `https://`, `http://` or `oci://`, without the chart's name.
    pub repository: String,
    pub name: String,
    /// As written: a version, a range, `sha256:HEX` or `VERSION@sha256:HEX`. Empty for the newest release.
    pub version: String,
}

#[derive(Clone)]
pub struct FetchedChart {
    pub version: String,
    /// `sha256:HEX`, which stands for `archive`.
    pub digest: String,
    /// A gzipped tar. Its digest has been checked, its entries have not.
    pub archive: Arc<[u8]>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RepositoryRequest {
    /// As git takes it. One that begins with `./` or `../` is relative to the URL of the tree that is loaded.
    pub url: String,
    /// A branch, a tag or a full commit id. The default branch if absent.
    pub reference: Option<String>,
}

#[derive(Clone)]
pub struct FetchedRepository {
    /// The request's, made absolute and without a login.
    pub url: String,
    pub commit: String,
    pub tree: Arc<dyn Tree + Send + Sync>,
}

#[derive(Clone)]
pub struct FetchedFile {
    /// `sha256:HEX` of `bytes`.
    pub digest: String,
    pub bytes: Arc<[u8]>,
}

/// Why something was not fetched. The texts name the remote, and hold no secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {remedy}")]
pub struct RemoteError {
    pub kind: RemoteErrorKind,
    pub message: String,
    pub remedy: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RemoteErrorKind {
    /// The settings do not allow it, so nothing was contacted.
    NotAllowed,
    /// The server is down, or refused the login. This says nothing about the commit.
    Unavailable,
    /// The server has no such chart, version, ref or file, or not yet.
    Missing,
    /// The request or the answer is malformed, past a limit, or not what was pinned.
    Refused,
}
