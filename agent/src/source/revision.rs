//! A commit that loaded.

use croft_git::Commit;
use croft_manifests::{Diagnostic, Loaded, Object};
use jiff::Timestamp;

use crate::model::problem::{Problem, Reason};
use crate::model::setup::Setup;
use crate::model::state::{CommitInfo, SourceId};
use crate::model::text::one_line;

pub struct Snapshot {
    pub commit: CommitInfo,
    /// Absent for a folder on disk.
    pub git: Option<Commit>,
    /// The settings that it was loaded under, which may no longer be in force.
    pub source: SourceId,
    pub objects: Vec<Object>,
    /// Skipped files and warnings.
    pub notes: Vec<Problem>,
}

impl Snapshot {
    pub fn new(git: Option<Commit>, loaded: Loaded, setup: &Setup) -> Self {
        let warnings = loaded.warnings.iter().map(|warning| diagnosed(Reason::Warning, warning));
        let skipped = loaded
            .skipped
            .iter()
            .map(|skipped| Problem::new(Reason::Skipped, format!("skipped: {}", skipped.reason)).at(&skipped.path));
        let (commit, notes) = (git.as_ref().map(commit_info).unwrap_or_default(), warnings.chain(skipped).collect());
        Self { commit, git, source: source_id(setup), objects: loaded.objects, notes }
    }
}

pub fn commit_info(commit: &Commit) -> CommitInfo {
    let (subject, author) = (one_line(&commit.subject, 120), one_line(&commit.author, 80));
    CommitInfo { id: commit.id.clone(), subject, author, time: Timestamp::from_second(commit.time).ok() }
}

pub fn source_id(setup: &Setup) -> SourceId {
    let git = &setup.settings.git;
    SourceId {
        url: git.url.as_ref().map(ToString::to_string).unwrap_or_default(),
        url_fingerprint: git.url.as_ref().map(|url| url.fingerprint()).unwrap_or_default(),
        paths: git.paths.iter().cloned().collect(),
        default_namespace: setup.scope.default_namespace().to_owned(),
        flux_v1: setup.is_flux_v1(),
    }
}

pub(super) fn diagnosed(reason: Reason, diagnostic: &Diagnostic) -> Problem {
    Problem::new(reason, format!("{}; {}", diagnostic.message, diagnostic.remedy)).at(&diagnostic.source)
}
