//! What a review comes to. The worker writes it as one line of JSON.

use croft_forge::State;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// It changes nothing for this instance.
    Unaffected,
    Accepted {
        summary: String,
        comment: String,
    },
    Refused {
        summary: String,
        comment: String,
    },
    /// It is not reviewed as it is, for this reason.
    Unfit(String),
    /// It could not be reviewed for now, for this reason.
    Postponed(String),
}

impl Outcome {
    pub(super) fn status(&self) -> (State, String) {
        match self {
            Self::Unaffected => (State::Success, "Changes nothing here".into()),
            Self::Accepted { summary, .. } => (State::Success, summary.clone()),
            Self::Refused { summary, .. } => (State::Failure, summary.clone()),
            Self::Unfit(why) => (State::Failure, format!("Not reviewed: {why}")),
            Self::Postponed(why) => (State::Pending, format!("Not reviewed yet: {why}")),
        }
    }

    /// The text of the comment, and whether it is worth a new one. Else it only replaces an earlier verdict.
    pub(super) fn comment(&self, instance: &str) -> Option<(String, bool)> {
        let short = |verdict: &str, more: &str| Some((format!("### {verdict} for `{instance}`\n\n{more}"), false));
        match self {
            Self::Accepted { comment, .. } | Self::Refused { comment, .. } => Some((comment.clone(), true)),
            Self::Unaffected => short("No changes", "This pull request no longer changes anything here."),
            Self::Unfit(_) => short("Not reviewed", "The status of the last commit says why."),
            Self::Postponed(_) => None,
        }
    }
}
