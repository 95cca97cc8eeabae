//! What the state remembers of health after a rollout: the commits on probation, and what has broken since.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Token, TokenMap, Tokens};

/// An object that was healthy, and is not now.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Breakage {
    /// Its displayed name, for when it has left git.
    pub object: String,
    pub token: Token,
    pub since: Timestamp,
}

/// A commit that has become healthy, and still answers for what it changed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probation {
    pub commit: String,
    pub until: Timestamp,
    /// What it changed, and no later commit has changed again.
    pub objects: Tokens,
    /// What a later commit changed again before `until`. It is judged anew after a rollback to this one.
    pub cut_short: Tokens,
    /// What the rollout had as `healthy` before it.
    pub before: Option<String>,
    /// The revision that each chart had then.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub revisions: BTreeMap<Token, u32>,
    pub has_failed: bool,
}

impl Probation {
    /// How many objects it remembers.
    pub fn size(&self) -> usize {
        self.objects.len() + self.cut_short.len()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProbationLedger {
    /// What has changed since the last healthy commit, while the rollout does not record that for a rollback.
    pub changed: Tokens,
    /// Oldest first. One that is over stays until the next begins, as its end is not worth a write.
    pub commits: Vec<Probation>,
}

impl ProbationLedger {
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.commits.is_empty()
    }

    /// When the last probation ends, or ended.
    pub fn end(&self) -> Option<Timestamp> {
        self.commits.iter().filter(|probation| !probation.has_failed).map(|probation| probation.until).max()
    }
}

/// A workload whose pods were not restarted when a ConfigMap or a Secret that they use changed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StaleConfig {
    pub workload: Token,
    /// The workload's, at the time.
    pub generation: i64,
    pub config: Token,
    /// Stands for the manifest that the pods started with.
    pub manifest: Token,
}

/// Which ConfigMaps and Secrets the workloads' pods have started with.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConfigLedger {
    /// For each pair of a workload that restarts on a change and a config that it uses: a keyed token of the data.
    pub started_with: TokenMap,
    /// Counts the passes that have restarted a workload, so that each sets another mark.
    pub restarts: u64,
    pub stale: Vec<StaleConfig>,
}

impl ConfigLedger {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
