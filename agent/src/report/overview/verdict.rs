//! When `croft status --wait` may stop.

use std::fmt;
use std::str::FromStr;

use super::Overview;
use crate::model::problem::{Problem, Reason};
use crate::model::state::{OverallHealth, Phase};
use crate::model::text::short_id;

/// A commit id, or at least its first seven digits.
#[derive(Debug, Clone)]
pub struct Revision(String);

impl FromStr for Revision {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_id = (7..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id
            .then(|| Self(text.to_ascii_lowercase()))
            .ok_or("give a commit id of at least 7 digits, as from `git rev-parse HEAD`")
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(short_id(&self.0))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Live,
    /// For what.
    Waiting(String),
    /// It takes another commit, or a person.
    Failed(String),
}

/// Whether croft gets past this by trying again, or a person is expected to lift it.
fn may_pass(problem: &Problem) -> bool {
    use Reason::*;
    matches!(
        problem.reason,
        FetchFailed | Unavailable | Terminating | InUse | Waiting | Progressing | Paused | Held | Recovery | AgentLost
    )
}

/// What goes wrong beside the sync says nothing about a commit.
fn concerns_the_commit(problem: &&Problem) -> bool {
    use Reason::*;
    !matches!(problem.reason, CommitStatusFailed | ImagePolicy | ImageScanFailed | PushFailed | BadSettings)
}

impl Overview {
    /// Whether `wanted` or a later commit is live and healthy. Without `wanted`, the newest commit that croft knows.
    pub fn verdict(&self, wanted: Option<&Revision>) -> Verdict {
        let is_wanted = |id: &String| wanted.is_none_or(|wanted| id.starts_with(&wanted.0));
        if let Some(head) = self.head.as_ref().filter(|head| is_wanted(&head.id)) {
            let id = short_id(&head.id);
            return match self.rejection() {
                Some(problem) if problem.reason == Reason::RolledBack => Verdict::Failed(problem.to_string()),
                Some(problem) => Verdict::Failed(format!("{id} was rejected: {problem}")),
                None if self.phase == Phase::Paused => Verdict::Waiting(format!("{id} waits for the pause to end")),
                None if self.phase == Phase::DryRun => {
                    Verdict::Failed(format!("{id} is not applied, as sync.dryRun is on"))
                }
                None => Verdict::Waiting(format!("{id} is not applied yet")),
            };
        }
        if !self.revision.iter().chain(&self.ancestors).any(is_wanted) {
            let commit = wanted.map_or_else(|| "a commit".to_owned(), ToString::to_string);
            return Verdict::Waiting(format!("croft has not applied {commit} yet"));
        }
        // A later head that was turned down, or cannot be fetched, leaves this commit live.
        let about_head = |problem: &&Problem| {
            use Reason::*;
            wanted.is_some() && matches!(problem.reason, CommitRejected | BadSignature | RolledBack | FetchFailed)
        };
        let mut problems = self.problems.iter().filter(concerns_the_commit).filter(|problem| !about_head(problem));
        if let Some(problem) = problems.clone().find(|problem| !may_pass(problem)) {
            return Verdict::Failed(problem.to_string());
        }
        let unsettled = self.notes.iter().find(|note| matches!(note.reason, Reason::Progressing | Reason::Waiting));
        match problems.next() {
            None if self.health == OverallHealth::Healthy && self.phase != Phase::Applying => Verdict::Live,
            first => Verdict::Waiting(
                first.or(unsettled).map_or_else(|| "health is not known yet".into(), ToString::to_string),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Installed;
    use crate::api::lease::Presence;
    use crate::model::marks::Instance;
    use crate::model::state::{CommitInfo, State};

    /// `bbbbbbb` is in force and healthy, after `aaaaaaa`.
    fn verdict(wanted: &str, head: Option<&str>, phase: Phase, reasons: &[Reason]) -> Verdict {
        let commit = |id: &str| CommitInfo { id: id.into(), ..CommitInfo::default() };
        let mut state = State::default();
        let status = &mut state.status;
        (status.revision, status.head, status.ancestors) =
            (Some(commit("bbbbbbb1")), head.map(commit), vec!["aaaaaaa1".into()]);
        (status.phase, status.health) = (phase, OverallHealth::Healthy);
        status.problems = reasons.iter().map(|reason| Problem::new(*reason, "cause")).collect();
        let installed = Installed { instance: Instance::new("croft", "team"), state, controls: Default::default() };
        Overview::stored(installed, Presence::Unknown, jiff::Timestamp::UNIX_EPOCH)
            .verdict(Some(&wanted.parse().unwrap()))
    }

    #[test]
    fn the_commit_or_a_descendant_counts_and_no_other() {
        assert_eq!(verdict("BBBBBBB", None, Phase::Synced, &[]), Verdict::Live);
        assert_eq!(verdict("aaaaaaa", None, Phase::Synced, &[]), Verdict::Live);
        assert!(matches!(verdict("ccccccc", None, Phase::Synced, &[]), Verdict::Waiting(_)));
    }

    #[test]
    fn an_earlier_commits_failure_does_not_end_the_wait_for_its_fix() {
        assert!(matches!(verdict("ccccccc", None, Phase::Failed, &[Reason::Invalid]), Verdict::Waiting(_)));
        assert!(matches!(
            verdict("ddddddd", Some("ccccccc"), Phase::RolledBack, &[Reason::RolledBack]),
            Verdict::Waiting(_)
        ));
    }

    #[test]
    fn a_rejected_head_fails_its_own_pipeline_only() {
        let after = |wanted| verdict(wanted, Some("ccccccc"), Phase::Failed, &[Reason::CommitRejected]);
        assert_eq!(after("ccccccc"), Verdict::Failed("ccccccc was rejected: cause".into()));
        assert_eq!(after("bbbbbbb"), Verdict::Live);
    }

    #[test]
    fn a_passing_fault_is_waited_out_and_a_final_one_is_not() {
        assert!(matches!(verdict("bbbbbbb", None, Phase::Failed, &[Reason::Unavailable]), Verdict::Waiting(_)));
        assert!(matches!(
            verdict("bbbbbbb", None, Phase::Failed, &[Reason::Unavailable, Reason::Invalid]),
            Verdict::Failed(_)
        ));
    }
}
