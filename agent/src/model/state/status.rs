//! The part of the state that is for people: what `croft status` shows.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::problem::Problem;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommitInfo {
    pub id: String,
    pub subject: String,
    pub author: String,
    pub time: Option<Timestamp>,
}

/// How the namespaces stand to the head of the branch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Synced,
    /// Some waves are still to come.
    Applying,
    Held,
    Paused,
    RolledBack,
    /// `sync.dryRun` keeps changes from being made.
    DryRun,
    #[default]
    #[serde(other)]
    Failed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OverallHealth {
    Healthy,
    Progressing,
    Unhealthy,
    /// Nobody has looked: `croft sync` without `--wait` does not.
    #[default]
    #[serde(other)]
    Unknown,
}

/// One commit, and what became of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HistoryEntry {
    pub commit: CommitInfo,
    pub at: Option<Timestamp>,
    pub phase: Phase,
    pub health: OverallHealth,
    /// How many objects were written for it.
    pub changes: usize,
}

/// How image automation stands.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ImagesStatus {
    pub last_success: Option<Timestamp>,
    pub problems: Vec<Problem>,
    pub notes: Vec<Problem>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The commit in force: the last good one.
    pub revision: Option<CommitInfo>,
    /// Recent ancestors of `revision`, nearest first.
    pub ancestors: Vec<String>,
    /// The head of the branch, if it is not in force: rejected, rolled back, or waiting behind a pause.
    pub head: Option<CommitInfo>,
    pub phase: Phase,
    pub health: OverallHealth,
    /// How many objects the commit has.
    pub objects: usize,
    /// The first of `problem_count`.
    pub problems: Vec<Problem>,
    pub problem_count: usize,
    /// Worth knowing, but no failure. The first of `note_count`.
    pub notes: Vec<Problem>,
    pub note_count: usize,
    /// Newest first.
    pub history: Vec<HistoryEntry>,
    pub images: ImagesStatus,
}

impl Status {
    pub const MOST_ANCESTORS: usize = 50;
    pub const MOST_HISTORY: usize = 10;

    pub fn revision_id(&self) -> Option<&str> {
        self.revision.as_ref().map(|commit| commit.id.as_str())
    }

    /// As many of `problems` as are stored, each cut to a bounded length.
    pub fn bounded(problems: &[Problem]) -> Vec<Problem> {
        let cut = |problem: &Problem| Problem {
            message: crate::model::text::one_line(&problem.message, 1000),
            ..problem.clone()
        };
        problems.iter().take(40).map(cut).collect()
    }
}
