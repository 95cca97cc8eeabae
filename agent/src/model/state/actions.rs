//! Who used which control, when and why.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::limits::{ACTION_BYTES, ACTIONS};
use crate::model::text::short_id;

/// The names are those of the Events, and part of the JSON output.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ActionKind {
    Paused,
    Resumed,
    Frozen,
    Unfrozen,
    RollbackRequested,
    RollbackEnded,
    HoldApproved,
    RevisionApproved,
    AppApproved,
    Refreshed,
    /// One that a later version stored.
    #[default]
    #[serde(other)]
    Other,
}

impl ActionKind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Paused => "paused",
            Self::Resumed => "resumed",
            Self::Frozen => "frozen",
            Self::Unfrozen => "freeze ended",
            Self::RollbackRequested => "rollback",
            Self::RollbackEnded => "rollback ended",
            Self::HoldApproved => "deletions approved",
            Self::RevisionApproved => "approved",
            Self::AppApproved => "app approved",
            Self::Refreshed => "refreshed",
            Self::Other => "changed",
        }
    }

    /// Whether the agent is to fetch at once.
    pub fn asks_for_a_fetch(self) -> bool {
        matches!(self, Self::Refreshed | Self::RevisionApproved)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Action {
    /// Counts up. Clocks cannot order what people do on different machines.
    pub number: u64,
    pub kind: ActionKind,
    pub at: Option<Timestamp>,
    pub by: String,
    pub reason: String,
    /// The one that is gone back to, or approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// The caller may not create Events, so the agent is to.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_event: bool,
}

impl Action {
    /// Puts it at the front of `actions`. Of refreshes only the last is kept, so that a pipeline's crowd nothing out.
    pub fn add_to(self, actions: &mut Vec<Self>) {
        actions.retain(|earlier| earlier.kind != ActionKind::Refreshed || self.kind != ActionKind::Refreshed);
        actions.insert(0, self);
        actions.truncate(ACTIONS);
        while actions.len() > 1 && serde_json::to_vec(actions).is_ok_and(|json| json.len() > ACTION_BYTES) {
            actions.pop();
        }
    }

    /// All but its kind and its time.
    pub fn details(&self) -> String {
        let to = if self.kind == ActionKind::RollbackRequested { "to " } else { "" };
        let commit = self.commit.as_ref().map(|id| format!("{to}{} ", short_id(id))).unwrap_or_default();
        let until = self.until.map(|until| format!(" until {until:.0}")).unwrap_or_default();
        let colon = if self.reason.is_empty() { "" } else { ": " };
        format!("{commit}by {}{until}{colon}{}", self.by, self.reason)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.words(), self.details())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::state::Token;
    use crate::model::state::limits::APP_APPROVALS;
    use crate::model::state::limits::{REASON_CHARS, STATE_BYTES, USER_CHARS};
    use crate::model::state::*;

    #[test]
    fn refreshes_crowd_out_no_other_action() {
        let mut actions = Vec::new();
        for (kind, number) in [ActionKind::Frozen].into_iter().chain([ActionKind::Refreshed; 50]).zip(1..) {
            Action { number, kind, ..Action::default() }.add_to(&mut actions);
        }
        assert_eq!(Vec::from_iter(actions.iter().map(|action| action.number)), [51, 1]);
    }

    #[test]
    fn the_longest_controls_fit_beside_a_full_state() {
        let (by, reason, id, time) =
            ("🦀".repeat(USER_CHARS), "🦀".repeat(REASON_CHARS), "a".repeat(81), Some(Timestamp::MAX));
        let pause = InstancePause { by: by.clone(), reason: reason.clone(), since: time, until: time };
        let (number, seen) = (u64::MAX, vec![id.clone(); 2]);
        let mut controls = Controls {
            approved_apps: vec![Token::of_parts(["app"]); APP_APPROVALS],
            pause: Some(pause.clone()),
            freeze: Some(pause),
            rollback: Some(RollbackRequest {
                number,
                by: by.clone(),
                reason: reason.clone(),
                since: time,
                to: id.clone(),
                seen,
            }),
            approval: Some(Approval { by: by.clone(), at: time, holds: vec!["a".repeat(16); limits::HOLDS] }),
            approved_revision: Some(RevisionApproval { number, commit: id }),
            actions: Vec::new(),
        };
        for _ in 0..100 {
            Action { by: by.clone(), reason: reason.clone(), ..Action::default() }.add_to(&mut controls.actions);
        }
        let room = ACTION_BYTES - serde_json::to_vec(&controls.actions).unwrap().len();
        controls.actions[0].reason += &"a".repeat(room);
        let bytes: usize = controls.changes_since(&Controls::default()).values().flatten().map(String::len).sum();
        assert!(STATE_BYTES + bytes + 100 <= 1 << 20, "{bytes}");
    }
}
