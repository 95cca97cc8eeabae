//! What a pass found and did.

use std::sync::Arc;

use serde_json::Value;

use crate::model::key::Key;
use crate::model::problem::{Action, Change, Problem, Reason};
use crate::model::state::{CommitInfo, OverallHealth, Phase};
use crate::report::events::Subject;
use crate::report::forge::CommitState;
use crate::source::Snapshot;

/// One write, or in a dry run one that would be made.
#[derive(Debug, Clone)]
pub struct Written {
    pub change: Change,
    pub subject: Subject,
    /// In a preview: the live object, and what the server would make of it. They have secret values if `secret` is set.
    pub before: Option<Value>,
    pub after: Option<Value>,
    pub secret: bool,
}

impl Written {
    pub(super) fn new(key: &Key, api_version: &str, uid: &str, action: Action) -> Self {
        let subject = Subject {
            api_version: api_version.to_owned(),
            kind: key.collection.kind.to_string(),
            namespace: key.namespace().map(str::to_owned),
            name: key.name.to_string(),
            uid: Some(uid.to_owned()),
        };
        let change = Change { object: key.to_string(), source: None, action, detail: None };
        Self { change, subject, before: None, after: None, secret: key.is(crate::model::key::SECRET) }
    }
}

/// Told as it happens, so that nothing is lost with a pass that is dropped.
pub enum Progress<'a> {
    /// This many more writes are ahead.
    Planned(usize),
    /// One of them has ended, with a change or without.
    Done(Option<&'a Change>),
}

#[derive(Default)]
pub struct Outcome {
    /// The commit in force.
    pub revision: Option<Arc<Snapshot>>,
    /// The head of the branch, if that is not the commit in force.
    pub head: Option<CommitInfo>,
    pub written: Vec<Written>,
    pub problems: Vec<Problem>,
    pub notes: Vec<Problem>,
    pub phase: Phase,
    pub health: OverallHealth,
    /// How many objects the commit has.
    pub objects: usize,
    /// How many deletions are held.
    pub held: usize,
    /// Whether some of the commit is still to be applied, with nothing in its way but time.
    pub is_unfinished: bool,
    /// Whether a pass in a moment could get further.
    pub is_worth_waiting: bool,
    pub is_paused: bool,
    /// Whether the settings do not fit the state, so that nothing was tried.
    pub has_bad_settings: bool,
}

impl Outcome {
    /// The newest commit that is known, in force or not.
    pub fn commit(&self) -> Option<&CommitInfo> {
        self.head.as_ref().or(self.revision.as_ref().map(|revision| &revision.commit))
    }

    pub fn is_in_sync(&self) -> bool {
        self.problems.is_empty() && self.phase == Phase::Synced
    }

    pub fn count(&self, reason: Reason) -> usize {
        self.problems.iter().chain(&self.notes).filter(|problem| problem.reason == reason).count()
    }

    /// What a forge should show on [`commit`](Self::commit), unless this pass says nothing about it.
    pub fn commit_state(&self) -> Option<CommitState> {
        let is_about_the_agent =
            |problem: &&Problem| matches!(problem.reason, Reason::BadSettings | Reason::Fight | Reason::FetchFailed);
        let mut problems = self.problems.iter().filter(|problem| !is_about_the_agent(problem));
        let passes =
            |problem: &&Problem| matches!(problem.reason, Reason::Unavailable | Reason::Paused | Reason::Waiting);
        if let Some(problem) = problems.clone().find(|problem| !passes(problem)) {
            return Some(CommitState::failure(problem));
        }
        if problems.next().is_some() || self.revision.is_none() || self.head.is_some() || self.phase == Phase::DryRun {
            return None;
        }
        let is_done = !self.is_unfinished && self.phase != Phase::Applying && self.health != OverallHealth::Progressing;
        Some(if is_done { CommitState::Success } else { CommitState::Pending })
    }

    pub(super) fn settle_phase(&mut self, is_rolled_back: bool, is_dry_run: bool) {
        let failed = self.problems.iter().any(|problem| !matches!(problem.reason, Reason::Held | Reason::Unhealthy));
        self.phase = match () {
            () if self.is_paused => Phase::Paused,
            () if is_rolled_back => Phase::RolledBack,
            () if failed || self.revision.is_none() => Phase::Failed,
            () if self.held > 0 => Phase::Held,
            () if self.is_unfinished => Phase::Applying,
            () if is_dry_run && !self.written.is_empty() => Phase::DryRun,
            () => Phase::Synced,
        };
    }
}
