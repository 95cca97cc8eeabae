//! What a request resolved to.

use serde::{Deserialize, Serialize};

use crate::chart::Wanted;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PinKind {
    Chart,
    Repository,
    File,
    /// One layer of something in an OCI registry.
    Artifact,
}

/// One remote's content, as a load has read it. This form is stored.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    pub kind: PinKind,
    /// As in git, not mirrored, and without a login. A chart's is `REPOSITORY/NAME`.
    pub url: String,
    /// The range, version, tag, branch or commit, as written. It may be empty. What is said to be a branch or a git
    /// tag has its full name, such as `refs/heads/main`.
    #[serde(default)]
    pub requested: String,
    #[serde(default, skip_serializing_if = "Terms::are_plain")]
    pub terms: Terms,
    /// A chart's version, a repository's ref, or an artifact's tag. A file has none.
    #[serde(default)]
    pub version: String,
    /// `sha256:HEX`, or a commit id. That of anything in a registry is its manifest's.
    pub digest: String,
}

/// What an app's source asks for besides a URL and a version. Requests that differ in it have different pins.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terms {
    /// Whether a repository or an artifact is asked for by a range of tags.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_range: bool,
    /// A regular expression that the tags in the range must match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    /// The media type of an artifact's layer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layer: Option<String>,
    /// Whether the source has a login of its own. Which one is left out, so that a new password moves no pin.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_login: bool,
    /// Whether it must have a cosign signature. The keys are left out likewise: each load checks with its own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_signed: bool,
}

impl Terms {
    /// Whether there is none.
    pub fn are_plain(&self) -> bool {
        *self == Self::default()
    }
}

impl Pin {
    /// Whether a refresh may move it: it stands for a range, a tag, a branch or a file.
    pub fn floats(&self) -> bool {
        match self.kind {
            PinKind::Chart => Wanted::parse(&self.requested).is_ok_and(|wanted| wanted.floats()),
            PinKind::Repository | PinKind::File | PinKind::Artifact => !self.is_fixed(),
        }
    }

    /// Whether it was asked for by its commit or digest. A refresh sends no request for such a pin.
    pub fn is_fixed(&self) -> bool {
        match self.kind {
            _ if self.terms.is_range => false,
            PinKind::Chart | PinKind::Artifact => self.requested.contains(crate::digest::PREFIX),
            PinKind::Repository => crate::repository::is_commit_id(&self.requested),
            PinKind::File => false,
        }
    }

    /// Whether both answer the same question.
    pub fn has_request_of(&self, other: &Self) -> bool {
        (self.kind, &self.url, &self.requested, &self.terms) == (other.kind, &other.url, &other.requested, &other.terms)
    }

    /// Whether a refresh needs what only a load can bring: see [`AppAccess`](crate::AppAccess).
    pub fn needs_app_access(&self) -> bool {
        (self.terms.has_login || self.terms.is_signed) && !self.is_fixed()
    }
}
