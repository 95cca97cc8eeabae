//! How far each chart's release has come. Its revisions hold secret values, and are kept in a Secret.

use std::collections::BTreeMap;

use croft_manifests::release::InputsMark;
use serde::{Deserialize, Serialize};

use super::Token;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReleaseLedger {
    /// Whether each chart of the commit in force has a record, or is Helm's. If not, it was rendered standalone.
    pub is_whole: bool,
    pub charts: BTreeMap<Token, ReleaseEntry>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReleaseEntry {
    /// The last revision in the record.
    pub newest: u32,
    /// The revision of the commit in force.
    pub in_force: u32,
    /// The revision of the last healthy commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub healthy: Option<u32>,
    /// Of the revision in force.
    pub inputs: Option<InputsMark>,
    pub stage: ReleaseStage,
    /// Whether its install is over, so that each later revision is an upgrade.
    pub is_installed: bool,
    /// Whether it was taken from Helm, whose records of it are now hidden.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_helm: bool,
}

/// Of the newest revision.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReleaseStage {
    /// Some of its hooks have yet to start, or none of its objects is there.
    #[default]
    Pending,
    /// A hook has failed, or its end was never seen.
    Failed,
    Deployed,
}

/// What is remembered of Argo CD's hooks.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HookLedger {
    /// Not while the commit in force is from a croft that applied only PreSync and PostSync Jobs.
    pub applies_all: bool,
    /// The last commit that the SyncFail hooks were applied for.
    pub failed_commit: Option<String>,
}
