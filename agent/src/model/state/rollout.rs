//! The stored form of the rollout. Only `decide::Rollout` gives it meaning, and only that changes it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CommitInfo, Token, Tokens};

/// A head that is turned down, for its health or by a person, and the commit in force in its place.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RolledBack {
    pub commit: CommitInfo,
    pub to: String,
    pub cause: String,
    /// A person asked for it. Who and why is in the request, which may have been withdrawn since.
    #[serde(rename = "byHand", skip_serializing_if = "std::ops::Not::not")]
    pub by_hand: bool,
}

/// The newest commit that has been in force.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Furthest {
    pub id: String,
    pub time: Option<Timestamp>,
    /// Those that are known, nearest first.
    pub ancestors: Vec<String>,
    /// The last commit that had got through all of its waves when this one was left.
    pub completed: Option<String>,
}

/// What a commit that was rolled back rendered.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RejectedRender {
    pub commit: String,
    pub render: Token,
    pub cause: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutRecord {
    /// The last commit that got through all of its waves.
    pub completed: Option<String>,
    /// Stands for what that commit asked for, which settings can change too.
    pub completed_content: String,
    /// The last commit after which all that had changed was healthy.
    pub healthy: Option<String>,
    /// What has changed since then, of the kinds that have a health.
    pub unproven: Tokens,
    pub rolled_back: Option<RolledBack>,
    /// Absent while that is the commit in force.
    pub furthest: Option<Furthest>,
    /// Whether git has yet to tell how the commit in force stands to `furthest`.
    pub uncompared: bool,
    /// Whether the commit in force is a merge whose other side git has yet to list.
    pub ancestors_unread: bool,
    /// Newest last.
    pub rejected: Vec<RejectedRender>,
    /// The commits of the lines of history that croft has left for another. Newest last.
    pub abandoned: Vec<String>,
}
