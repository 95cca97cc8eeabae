//! Setting each app's course for a pass.

use std::sync::Arc;

use super::pass::Pass;
use super::selector::Target;
use super::{Role, Syncer};
use crate::decide::{self, Situation};
use crate::desired::{Courses, Desired};
use crate::model::problem::Reason;

/// Keeps what is wanted for as long as the commit and the apps' courses stay the same.
#[derive(Default)]
pub(super) struct Steering {
    /// All that the commit asks for, and what is left of it.
    last: Option<(Arc<Desired>, Arc<Desired>)>,
}

impl Steering {
    fn steer(&mut self, whole: &Arc<Desired>, courses: Courses) -> Arc<Desired> {
        let known = self.last.take().filter(|(from, steered)| Arc::ptr_eq(from, whole) && steered.apps == courses);
        self.last.insert(known.unwrap_or_else(|| (whole.clone(), Arc::new(whole.with_courses(courses))))).1.clone()
    }
}

/// `target` without the objects of the apps that stand still. Its collections must have been listed.
pub(super) fn steer(syncer: &mut Syncer, target: Target) -> Target {
    let Syncer { cluster, setup, role, keeper, observer, retries, steering, .. } = syncer;
    if target.snapshot.apps.is_empty() && keeper.state.apps.is_empty() {
        *steering = Steering::default();
        return target;
    }
    let situation = Situation {
        snapshot: &target.snapshot,
        desired: &target.desired,
        observed: observer.observed(),
        failures: retries.failures(),
        settings: &setup.settings,
        instance: &cluster.instance,
        now: jiff::Timestamp::now(),
    };
    let approvals = (*role != Role::Preview).then_some(&keeper.controls.approved_apps[..]);
    let courses = decide::app_courses(&situation, &keeper.state, approvals, target.rollout.direction());
    Target { desired: steering.steer(&target.desired, courses), ..target }
}

/// Says why apps stand still, and notes how healthy each is. The pass's other findings must be in its report.
pub(super) fn report(pass: &mut Pass) {
    if pass.target.desired.apps.0.is_empty() {
        return;
    }
    let (problems, mut notes) = pass.decide(|situation, state| decide::app_findings(situation, state));
    let is_in_force = pass.is_in_force() || pass.is_dry_run();
    let report = &mut *pass.report;
    report.problems.splice(..0, problems.into_iter().map(|found| if is_in_force { found } else { found.of_head() }));
    report.notes.append(&mut notes);
    // `croft sync` without `--wait` leaves what an earlier look found, unless it has changed something.
    let has_looked = report.health.is_some();
    if pass.syncer.state().status.revision_id() == Some(pass.target.snapshot.id()) {
        let waiting = report.notes.iter().filter(|note| matches!(note.reason, Reason::Progressing | Reason::Waiting));
        let findings: Vec<_> = waiting.chain(&report.problems).collect();
        if has_looked || !report.written.is_empty() || !report.problems.is_empty() {
            decide::record_app_health(&mut pass.syncer.keeper.state.apps, &pass.target.desired, &findings, has_looked);
        }
    }
}
