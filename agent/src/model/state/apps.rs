//! What must be known of an app once its instruction is gone or unreadable, and what `status` shows of it.

use std::collections::BTreeMap;

use croft_manifests::app::AppName;
use serde::{Deserialize, Serialize};

use super::{OverallHealth, Token};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AppLedger(pub BTreeMap<AppName, AppEntry>);

/// Whether croft writes to an app's objects.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AppStanding {
    Active,
    Suspended,
    /// Its changes, or its parent's, wait for `croft approve --app`.
    Unapproved,
    /// Git no longer has it, and some of its objects may be left.
    Removed,
    /// It could not be read, fetched or rendered; or the app that yields it could not.
    #[default]
    #[serde(other)]
    Unknown,
}

impl AppStanding {
    /// Whether its objects stay as they are, whatever git says.
    pub fn stands_still(self) -> bool {
        !matches!(self, Self::Active | Self::Removed)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Suspended => "suspended",
            Self::Unapproved => "waiting for approval",
            Self::Removed => "removed",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AppEntry {
    pub standing: AppStanding,
    pub health: OverallHealth,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<AppName>,
    /// Of its chart, as it was last applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Whether its own tool would delete its objects along with its instruction.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cascades: bool,
    /// Whether it had, when it was last known, an object that bears another app's mark.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shares: bool,
    /// The namespace and the name of the account that writes its objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<(String, String)>,
    /// Stands for the instruction that its parent last let through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruction: Option<Token>,
    /// Stands for its inputs in the last commit whose deletions were decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Token>,
    /// For a manual app: the last two renders that were approved, newest last. A rollback may return to the other.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approved: Vec<Token>,
    /// What an approval must name to cover the changes that wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asks: Option<Token>,
    /// Stands for the last commit for which its SyncFail hooks were applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<Token>,
}

impl AppLedger {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, app: &AppName) -> Option<&AppEntry> {
        self.0.get(app)
    }

    /// Its parent, that one's parent, and so on. A state that was edited into a circle ends it all the same.
    pub fn ancestors<'a>(&'a self, app: &AppName) -> impl Iterator<Item = &'a AppName> {
        let parent = |app: &AppName| self.get(app)?.parent.as_ref();
        std::iter::successors(parent(app), move |app| parent(app)).take(self.0.len())
    }

    /// What a crash must not lose once one of the apps' objects has been written.
    pub(super) fn intent(&self) -> impl PartialEq {
        Vec::from_iter(self.0.iter().map(|(name, app)| (name, &app.parent, app.cascades, &app.account, &app.approved)))
    }

    /// The room that it takes in the state, with some to spare for longer words on standing and health.
    pub fn bytes(&self) -> usize {
        if self.is_empty() { 0 } else { serde_json::to_vec(self).map_or(0, |json| json.len() + 50 * self.0.len()) }
    }
}
