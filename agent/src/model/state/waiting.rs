//! Why a commit waits, and what else the agent stores of the controls.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What keeps a commit that loads from being put in force.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaitCause {
    Freeze,
    /// `sync.windows`.
    Window,
    /// `git.require`.
    Requirement,
    /// A person has rolled back, and nobody has pushed since.
    Rollback,
    /// One that a later version stored.
    #[serde(other)]
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    /// The first, if there are several.
    pub cause: WaitCause,
    /// When all of them are over, if that is known.
    pub until: Option<Timestamp>,
}

/// The last fetch that somebody asked for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Refreshed {
    /// Of the action.
    pub number: u64,
    /// The head that it found. Absent if it failed.
    pub commit: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlStatus {
    /// Why the head waits, if it does.
    pub wait: Option<Wait>,
    /// What `sync.windows` alone would make of a new commit.
    pub closed_window: Option<Wait>,
    /// `git.commit` is set.
    pub pinned: bool,
    /// The number of the last action that has been logged.
    pub told: u64,
    pub refreshed: Refreshed,
}
