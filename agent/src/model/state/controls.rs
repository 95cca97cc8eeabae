//! The keys of the state that `pause`, `resume` and `approve` write. The agent only reads them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A pause of the whole instance.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct InstancePause {
    pub by: String,
    pub reason: String,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl InstancePause {
    pub const KEY: &str = "pause";

    pub fn message(&self) -> String {
        let end = self.until.map_or_else(|| "`croft resume`".to_owned(), |until| format!("{until:.0}"));
        format!("paused by {} until {end}: {}", self.by, self.reason)
    }
}

/// Consent to some holds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approval {
    pub by: String,
    pub at: Option<Timestamp>,
    /// The ids of the holds.
    pub holds: Vec<String>,
}

impl Approval {
    pub const KEY: &str = "approval";
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Controls {
    pub pause: Option<InstancePause>,
    pub approval: Option<Approval>,
}

impl Controls {
    /// The pause, unless it has expired.
    pub fn pause_at(&self, now: Timestamp) -> Option<&InstancePause> {
        self.pause.as_ref().filter(|pause| pause.until.is_none_or(|until| now < until))
    }

    pub fn approved(&self) -> &[String] {
        self.approval.as_ref().map_or(&[], |approval| &approval.holds)
    }
}
