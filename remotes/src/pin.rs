//! What a request resolved to.

use serde::{Deserialize, Serialize};

use crate::chart::Wanted;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PinKind {
    Chart,
    Repository,
    File,
}

/// One remote's content, as a load has read it. This form is stored.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    pub kind: PinKind,
    /// As in git, not mirrored, and without a login. A chart's is `REPOSITORY/NAME`.
    pub url: String,
    /// The range, version, tag, branch or commit, as written. It may be empty.
    #[serde(default)]
    pub requested: String,
    /// A chart's version, or a repository's ref. A file has none.
    #[serde(default)]
    pub version: String,
    /// `sha256:HEX`, or a commit id. That of a chart in a registry is its manifest's.
    pub digest: String,
}

impl Pin {
    /// Whether a refresh may move it: it stands for a range, a tag, a branch or a file.
    pub fn floats(&self) -> bool {
        match self.kind {
            PinKind::Chart => Wanted::parse(&self.requested).is_ok_and(|wanted| wanted.floats()),
            PinKind::Repository | PinKind::File => !self.is_fixed(),
        }
    }

    /// Whether it was asked for by its commit or digest. A refresh sends no request for such a pin.
    pub fn is_fixed(&self) -> bool {
        match self.kind {
            PinKind::Chart => self.requested.contains(crate::digest::PREFIX),
            PinKind::Repository => crate::repository::is_commit_id(&self.requested),
            PinKind::File => false,
        }
    }
}
