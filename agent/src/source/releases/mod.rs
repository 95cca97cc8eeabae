//! Charts as releases: what the loader is told of their history, and the revisions that a snapshot stands for.

mod adoption;
mod helm;
mod host;
mod lookups;
mod predecessor;
mod records;

use std::sync::Arc;

pub use adoption::is_adopted;
use croft_manifests::Origin;
use croft_manifests::release::{Release, ReleaseId};
pub use helm::hide_from_helm;
pub use host::{ClusterHost, Rendered};
pub use records::Records;

use crate::model::problem::Problem;
use crate::model::state::Token;

/// The charts of one snapshot.
#[derive(Debug, Clone, Default)]
pub struct Releases {
    pub charts: Vec<ChartRevision>,
    /// Whether some chart can have no record, and so was rendered standalone.
    pub has_unrecorded: bool,
    /// The name and the namespace of each release that Helm has, and that is not to be taken over.
    pub foreign: Vec<(String, String)>,
    /// What a chart without a record does that only a record would get right.
    pub problems: Vec<Problem>,
}

/// The revision that one chart stands for. It is stored before any of its objects is written.
#[derive(Debug, Clone)]
pub struct ChartRevision {
    pub id: ReleaseId,
    pub token: Token,
    pub origin: Origin,
    pub release: Arc<Release>,
    /// Whether it continues a release that Helm still has.
    pub is_from_helm: bool,
    /// Whether it is an install that has looked at the cluster before its app's turn came.
    pub is_early: bool,
    /// If `sync.adopt` asks for it: the namespace where Helm would have its records.
    pub taken_from: Option<String>,
    /// The history that it was made from, and the record's epoch at that time.
    earlier: Vec<Arc<Release>>,
    epoch: u64,
}

fn token_of(release: &ReleaseId) -> Token {
    Token::of_parts([&release.name, &release.chart])
}
