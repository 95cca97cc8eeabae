//! What croft stores in its ConfigMap. This is a released format: add fields with defaults, and rename none.

mod controls;
mod document;
mod holds;
mod status;
mod token;

use std::collections::BTreeSet;

pub use controls::{Approval, Controls, InstancePause};
pub use document::{Content, Document, STATE_LABEL};
pub use holds::{Distrust, Hold, HoldReason, Ledger};
use serde::{Deserialize, Serialize};
pub use status::{CommitInfo, HistoryEntry, ImagesStatus, OverallHealth, Phase, Status};
pub use token::{Token, TokenMap, Tokens};

use crate::model::key::Collection;

/// The settings that decide which objects a commit stands for. When they change, so may every object.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceId {
    /// Without credentials.
    pub url: String,
    /// Tells two URLs apart where `url` hides the difference.
    pub url_fingerprint: String,
    pub paths: BTreeSet<String>,
    pub default_namespace: String,
    pub flux_v1: bool,
}

impl SourceId {
    /// The settings in which `other` differs.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let keys = [
            ("git.url", self.url_fingerprint != other.url_fingerprint),
            ("git.path", self.paths != other.paths),
            ("defaultNamespace", self.default_namespace != other.default_namespace),
            ("compat", self.flux_v1 != other.flux_v1),
        ];
        keys.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key).collect()
    }
}

/// A commit that failed its health check, and the one in force in its place.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RolledBack {
    pub commit: CommitInfo,
    pub to: String,
    pub cause: String,
}

/// How far commits have got.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollout {
    /// The last commit that got through all of its waves.
    pub completed: Option<String>,
    /// Stands for what that commit asked for, which settings can change too.
    pub completed_content: String,
    /// The last commit after which all that had changed was healthy.
    pub healthy: Option<String>,
    /// What has changed since then, of the kinds that have a health.
    pub unproven: Tokens,
    pub rolled_back: Option<RolledBack>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct State {
    pub status: Status,
    /// Absent until croft has begun to apply.
    pub source: Option<SourceId>,
    /// The branch that was last followed. It only tells which other instances get the same commits.
    pub branch: Option<String>,
    /// Every collection that may hold a member.
    pub collections: BTreeSet<Collection>,
    /// Collections that the current commit emptied. They are still read until the next one, as a second agent that
    /// had not seen this commit yet may have put an object back.
    pub retired: BTreeSet<Collection>,
    /// Members were found without a state, and no pass has yet decided what must be held for that.
    pub recovering: bool,
    pub deletions: Ledger,
    pub rollout: Rollout,
    /// The manifest that each Job with a TTL last ran with.
    pub jobs: TokenMap,
    pub failed_jobs: Tokens,
    /// The manifest that each object under `tolerate` last got.
    pub baselines: TokenMap,
    /// For an object whose apply left croft without some fields: which, so that they do not count as drift.
    pub settled: TokenMap,
    /// The key of the digests on Secrets.
    pub digest_key: String,
}

impl State {
    /// Whether `other` promises the same. What differs here must be stored before the first write of a pass.
    pub fn has_intent_of(&self, other: &Self) -> bool {
        fn intent(state: &State) -> impl PartialEq {
            let Ledger { holds, distrust, .. } = &state.deletions;
            (&state.source, holds, distrust, &state.rollout.rolled_back, &state.digest_key)
        }
        intent(self) == intent(other)
            && self.collections.is_subset(&other.collections)
            && self.rollout.unproven.is_subset(&other.rollout.unproven)
    }
}
