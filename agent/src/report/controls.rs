//! How the controls stand: after a pass, in the state, and for `croft status`.

use jiff::Timestamp;
use serde::Serialize;

use super::Report;
use super::events::{Event, Subject};
use crate::model::change;
use crate::model::problem::{Class, Problem, Reason};
use crate::model::state::{
    Action, ControlStatus, Controls, Freeze, HistoryEntry, Phase, Refreshed, State, Status, Wait, WaitCause,
};
use crate::model::text::{commit_of, short_id};
use crate::source::Head;

/// What a pass found of them.
#[derive(Default)]
pub struct ControlReport {
    /// Why the head waits, if it does.
    pub wait: Option<Wait>,
    pub closed_window: Option<Wait>,
    pub freeze: Option<Freeze>,
    pub is_pinned: bool,
    /// The snapshot that was rolled back, by a person or for its health.
    pub rolled_back: Option<String>,
    /// Those that have not been logged yet, oldest first.
    pub actions: Vec<Action>,
}

pub fn log_action(action: &Action) {
    let at = action.at.map(|at| format!("{at:.0}"));
    tracing::info!(control = ?action.kind, by = action.by, at, "{action}");
}

/// `state` is the state ConfigMap.
pub fn action_event(action: &Action, state: Subject) -> Event {
    Event { subject: state, reason: format!("{:?}", action.kind), message: action.to_string(), warning: false }
}

pub(super) fn record(status: &mut ControlStatus, report: &ControlReport, head: &Head) {
    (status.wait, status.closed_window, status.pinned) = (report.wait, report.closed_window, report.is_pinned);
    status.told = report.actions.last().map_or(status.told, |action| action.number);
    if head.refreshed > status.refreshed.number {
        let commit = head.tip().filter(|_| head.unreachable.is_none()).map(|tip| commit_of(tip).to_owned());
        status.refreshed = Refreshed { number: head.refreshed, commit };
    }
}

/// The history's first entry is the head's. Behind one that waits, the commit in force still moves on.
pub(super) fn record_behind_the_head(status: &mut Status, report: &Report) {
    let position = |history: &[HistoryEntry], id: &str| history.iter().position(|entry| entry.commit.id == id);
    if let Some(id) = &report.controls.rolled_back {
        let left = position(&status.history, id).filter(|index| *index > 0);
        return left.into_iter().for_each(|index| status.history[index].phase = Phase::RolledBack);
    }
    let is_seen = report.controls.wait.is_some() && report.standing().in_force.is_some();
    let Some(commit) = status.revision.as_ref().filter(|_| is_seen) else { return };
    let index = position(&status.history, &commit.id).unwrap_or_else(|| {
        let (at, index) = (Timestamp::from_second(Timestamp::now().as_second()).ok(), status.history.len().min(1));
        status.history.insert(index, HistoryEntry { commit: commit.clone(), at, ..Default::default() });
        index
    });
    let entry = &mut status.history[index];
    entry.phase = if report.phase == Phase::Waiting { Phase::Synced } else { report.phase };
    entry.health = status.health;
    entry.changes += report.written.iter().filter(|written| written.change.action != change::Action::Repaired).count();
}

/// Their part of `status -o json`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ControlsOverview {
    pub freeze: Option<Freeze>,
    /// One that a person has asked for.
    pub rollback: Option<Rollback>,
    pub waiting: Option<Wait>,
    pub closed_window: Option<Wait>,
    pub pinned: bool,
    /// Newest first.
    pub actions: Vec<Action>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Rollback {
    pub to: String,
    pub by: String,
    pub reason: String,
    pub since: Option<Timestamp>,
}

impl ControlsOverview {
    /// The controls may have changed since the last pass, so this also corrects the status in `state`.
    pub(super) fn of(controls: &Controls, state: &mut State, now: Timestamp) -> Self {
        let (request, freeze) = (controls.standing_rollback(state), controls.freeze_at(now));
        let by_hand = state.rollout.rolled_back.as_ref().filter(|rollback| rollback.by_hand);
        let status = &mut state.status;
        let is_over = |wait: &Wait| match wait.cause {
            _ if wait.until.is_some_and(|until| until <= now) => true,
            WaitCause::Freeze => freeze.is_none(),
            WaitCause::Rollback => request.is_none(),
            WaitCause::Window | WaitCause::Requirement | WaitCause::Other => false,
        };
        if status.controls.wait.take_if(|wait| is_over(wait)).is_some() {
            outdate(status, |problem| problem.class == Class::HeadWait, "the wait ended");
        }
        // Else a wait for the head would fail at once, for a verdict that is about to be taken back.
        let is_unseen = |number| number > status.controls.told;
        let is_approved = controls.approved_revision.as_ref().is_some_and(|approval| {
            is_unseen(approval.number) && status.head.as_ref().is_some_and(|head| approval.fits(&head.id))
        });
        let is_withdrawn = by_hand.is_some() && request.is_none();
        let has_unseen = controls.actions.first().is_some_and(|action| is_unseen(action.number));
        let unbegun = request.filter(|request| is_unseen(request.number));
        if is_approved || (is_withdrawn && has_unseen) {
            let since = if is_approved { "the approval" } else { "the rollback ended" };
            outdate(status, |problem| problem.reason == Reason::RolledBack, since);
        }
        if let Some(request) = unbegun {
            let message = format!("croft has not begun the rollback to {} yet", short_id(&request.to));
            status.problems.insert(0, Problem::new(Reason::Waiting, message).classed(Class::Interruption));
            status.problem_count += 1;
        }
        Self {
            freeze: freeze.cloned(),
            rollback: request.map(|request| Rollback {
                to: commit_of(&request.to).to_owned(),
                by: request.by.clone(),
                reason: request.reason.clone(),
                since: request.since,
            }),
            waiting: status.controls.wait,
            closed_window: status.controls.closed_window.filter(|wait| !is_over(wait)),
            pinned: status.controls.pinned,
            actions: controls.actions.clone(),
        }
    }
}

fn outdate(status: &mut Status, is_old: impl Fn(&Problem) -> bool, since: &str) {
    for problem in status.problems.iter_mut().filter(|problem| is_old(problem)) {
        *problem = Problem::new(Reason::Waiting, format!("croft has not run since {since}")).classed(Class::HeadDelay);
    }
}
