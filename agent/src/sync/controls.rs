//! Gathering what the controls need to know before a commit is chosen, and reporting on them.

use std::sync::Arc;
use std::time::Duration;

use croft_config::{GitRef, Settings};
use jiff::{SignedDuration, Timestamp};

use super::promotion::Promotion;
use super::selector::{Selecting, Selector};
use crate::decide::{Admission, Orders, StandingRollback};
use crate::model::evidence::Evidence;
use crate::model::problem::{Class, Problem, Reason};
use crate::model::state::{Controls, EndedRequests, Freeze, RevisionApproval, State, Wait};
use crate::model::text::short_id;
use crate::report::ControlReport;
use crate::source::{Head, Snapshot};

/// A timer stands still while its machine sleeps, and the clock may be set.
const LONGEST_TRUST: SignedDuration = SignedDuration::from_mins(10);

/// The last [`Admission`], as the search for a window's end can be long.
#[derive(Default)]
pub(super) struct Calendar {
    pub admission: Admission,
    /// When it was worked out, and for which freeze.
    basis: Option<(Timestamp, Option<Freeze>)>,
}

impl Calendar {
    pub fn update(&mut self, controls: &Controls, settings: &Settings) {
        let now = Timestamp::now();
        let holds = |(then, freeze): &(Timestamp, Option<Freeze>)| {
            (SignedDuration::ZERO..LONGEST_TRUST).contains(&now.duration_since(*then)) && *freeze == controls.freeze
        };
        if !self.basis.as_ref().is_some_and(holds) || self.admission.changes_at.is_some_and(|time| time <= now) {
            self.admission = Admission::at(now, controls, &settings.windows);
            self.basis = Some((now, controls.freeze.clone()));
        }
    }

    /// How long it is until another look is due.
    pub fn time_left(&self) -> Option<Duration> {
        let left = self.admission.changes_at?.duration_since(Timestamp::now());
        Some(left.clamp(SignedDuration::ZERO, LONGEST_TRUST).unsigned_abs())
    }

    /// All but why the head waits, which the choice of a commit tells.
    pub fn report(&self, report: &mut ControlReport, controls: &Controls, state: &State, settings: &Settings) {
        let is_new = |number| number > state.status.controls.told;
        *report = ControlReport {
            wait: report.wait,
            closed_window: self.admission.closed_window,
            freeze: controls.freeze_at(Timestamp::now()).cloned(),
            is_pinned: matches!(settings.git.reference, GitRef::Commit(_)),
            rolled_back: state.rollout.rolled_back.as_ref().map(|rollback| rollback.commit.id.clone()),
            actions: controls.actions.iter().rev().filter(|action| is_new(action.number)).cloned().collect(),
        };
    }
}

/// The number of the last action that asks for a fetch and has not had it.
pub(super) fn fetch_asked_for(controls: &Controls, state: &State) -> Option<u64> {
    let asked = controls.actions.iter().find(|action| action.kind.asks_for_a_fetch())?.number;
    (asked > state.status.controls.refreshed.number).then_some(asked)
}

/// What git has told of the commits that the controls name.
#[derive(Default)]
pub(super) struct Answers {
    /// A commit before the head that is approved or meets `git.require`, and stands in for the head.
    pub earlier: Option<Arc<Snapshot>>,
    /// The number of the approval of that, or of the head.
    pub approval: Option<u64>,
    /// Why an approval cannot be acted on.
    problem: Option<Problem>,
    promotion: Promotion,
    /// Whether `earlier` is the commit that meets `git.require`.
    is_promoted: bool,
    is_pushed: bool,
    obstacle: Option<Problem>,
}

impl Answers {
    /// `newest` is the newest commit that loads.
    pub async fn gather(
        selector: &mut Selector,
        head: &Head,
        newest: Option<&Arc<Snapshot>>,
        with: &mut Selecting<'_>,
    ) -> Self {
        let promotion = Promotion::gather(&mut selector.archive, head, newest.map(Arc::as_ref), with).await;
        let (mut answers, controls) = (Self { promotion, ..Self::default() }, with.controls);
        match controls.open_approval(with.state).zip(newest) {
            Some((approval, newest)) => answers.find_approved(approval, selector, head, newest, with).await,
            None => selector.archive.forget_approved(),
        }
        if answers.approval.is_none() && with.wait.is_none() && answers.promotion.stand_in.is_some() {
            (answers.earlier, answers.is_promoted) = (answers.promotion.stand_in.clone(), true);
        }
        let Some(request) = controls.standing_rollback(with.state) else { return answers };
        // The newest commit that loads may be from before the request, and so may the newest that meets `git.require`.
        let is_old = answers.is_promoted && answers.promotion.later.iter().any(|id| request.seen.contains(id));
        let newest = answers.earlier.as_ref().filter(|_| answers.is_promoted).or(newest);
        if let Some(newest) = newest.filter(|_| head.rejected.is_none() && !is_old) {
            let is_pushed = selector.archive.is_pushed_since(with.setup, newest, &request.seen).await;
            answers.is_pushed = is_pushed == Evidence::Known(true);
        }
        if with.state.status.revision_id() != Some(&request.to) {
            // Only the first try holds repairs up.
            let is_needed = selector.failed_rollback != Some(request.number);
            let target = selector.earlier(&request.to, with.setup, with.state, is_needed).await;
            let unanswered = || Problem::new(Reason::FetchFailed, "git has not answered");
            answers.obstacle = target.known().is_none().then(|| target.failure().cloned().unwrap_or_else(unanswered));
            selector.failed_rollback = answers.obstacle.is_some().then_some(request.number);
        }
        answers
    }

    /// An approval lapses if a fetch that began after it finds no such commit among those that wait.
    async fn find_approved(
        &mut self,
        approval: &RevisionApproval,
        selector: &mut Selector,
        head: &Head,
        newest: &Arc<Snapshot>,
        with: &mut Selecting<'_>,
    ) {
        let in_force = with.state.status.revision_id();
        if approval.fits(newest.id()) {
            self.approval = Some(approval.number);
            return;
        }
        let found = match self.wait_of_tip(with).is_some() && in_force != Some(newest.id()) {
            true => selector.archive.approved(with.setup, newest, in_force, &approval.commit).await,
            false => Evidence::Known(None),
        };
        let refreshed = head.refreshed.max(with.state.status.controls.refreshed.number);
        let is_fresh = head.unreachable.is_none() && (!with.polls || refreshed >= approval.number);
        match found {
            Evidence::Known(Some(earlier)) => (self.earlier, self.approval) = (Some(earlier), Some(approval.number)),
            Evidence::Known(None) if is_fresh && !head.tip().is_some_and(|tip| approval.fits(tip)) => {
                with.state.ended_requests.approval = approval.number;
            }
            other => {
                self.problem = other.failure().map(|why| {
                    let message =
                        format!("the approved commit {} is not applied: {}", short_id(&approval.commit), why.message);
                    Problem::new(Reason::FetchFailed, message).classed(Class::Unrelated)
                });
            }
        }
    }

    pub fn orders<'a>(&'a self, with: &Selecting<'a>) -> Orders<'a> {
        let Self { is_pushed, obstacle, .. } = self;
        let (is_pushed, obstacle) = (*is_pushed, obstacle.as_ref());
        let is_paused = with.controls.pause_at(Timestamp::now()).is_some();
        let standing = |request| StandingRollback { request, is_pushed, obstacle, is_paused };
        let rollback = with.controls.standing_rollback(with.state).map(standing);
        let (wait, unmet) = (self.wait_of_tip(with).filter(|_| !self.is_promoted), self.promotion.words());
        Orders { controls: with.controls, wait, unmet, is_approved: self.approval.is_some(), rollback }
    }

    pub fn wait_of_tip(&self, with: &Selecting) -> Option<Wait> {
        with.wait.or(self.promotion.wait())
    }

    /// Whether `newest`, the newest commit that loads, comes after the one that stands in for it.
    pub fn passes_over(&self, newest: &Snapshot) -> bool {
        let is_later = || self.promotion.later.iter().any(|id| id == newest.commit.commit_id());
        self.earlier.is_some() && (!self.is_promoted || is_later() || self.promotion.later.is_empty())
    }

    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        self.problem.iter().chain(&self.promotion.problem).cloned()
    }

    /// The requests that are over once the head, or the commit that stands in for it, is put in force.
    pub fn ended_by_head(&self, ends_rollback: bool, with: &Selecting) -> EndedRequests {
        let (before, rollback) = (with.state.ended_requests, with.controls.rollback.as_ref().filter(|_| ends_rollback));
        EndedRequests {
            rollback: rollback.map_or(before.rollback, |request| request.number),
            approval: self.approval.unwrap_or(before.approval),
        }
    }
}
