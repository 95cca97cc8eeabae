//! Which hooks are wanted now, which have done their work, and when a commit's failure hooks are due.

use std::sync::Arc;

use super::{Direction, Plan, Situation, waves};
use crate::desired::{Hook, Life, Placed, Tool};
use crate::model::live::Live;
use crate::model::problem::Class;
use crate::model::state::{JobResult, State};

/// Whether it is a hook that is not to be created or changed now.
pub fn is_idle(placed: &Placed, situation: &Situation, state: &State, direction: Direction) -> bool {
    placed.options.hook.is_some_and(|hook| {
        is_left_out(hook, situation, state)
            || (hook.life == Life::Temporary
                && (direction == Direction::Back || !has_runs_ahead(placed, situation, state)))
    })
}

/// Whether the commit is in force from a croft that skipped this hook.
pub(super) fn is_left_out(hook: Hook, situation: &Situation, state: &State) -> bool {
    hook.was_skipped && !state.hooks.applies_all && state.status.revision_id() == Some(situation.snapshot.id())
}

/// Whether a run that goes with this hook has yet to succeed: under Helm one of its release up to its phase, under Argo CD any.
fn has_runs_ahead(placed: &Placed, situation: &Situation, state: &State) -> bool {
    let goes_with = |run: &Placed| match (placed.options.hook.map(|hook| hook.tool), run.options.hook) {
        (Some(Tool::Helm(last)), Some(Hook { tool: Tool::Helm(phase), .. })) => {
            phase <= last && run.object.release_origin() == placed.object.release_origin()
        }
        (Some(Tool::Argo), Some(hook)) => hook.tool == Tool::Argo && !is_left_out(hook, situation, state),
        _ => false,
    };
    let has_succeeded = |run: &Placed| {
        run.recorded_run(&state.jobs) == Some(JobResult::Succeeded)
            && (run.last_run(&state.jobs).is_some() || situation.observed.objects.is_current(run))
    };
    situation.desired.objects.iter().any(|run| run.options.is_hook_run() && goes_with(run) && !has_succeeded(run))
}

/// The members that their delete policy is done with. The guards of any deletion still apply.
pub fn spent_hooks(plan: &Plan, situation: &Situation, state: &State) -> Vec<Arc<Live>> {
    let spent = |placed: &Arc<Placed>| {
        let hook = placed.options.hook?;
        let live = situation.observed.objects.labelled(&placed.key).filter(|live| live.is_member())?;
        let is_spent = match (hook.life, placed.recorded_run(&state.jobs).filter(|_| placed.is_on(live))) {
            (Life::Run { goes_on_failure, .. }, Some(JobResult::Failed)) => goes_on_failure,
            (Life::Run { goes_on_success: true, .. }, Some(JobResult::Succeeded)) => {
                !has_runs_ahead(placed, situation, state)
            }
            (Life::Temporary, _) => is_idle(placed, situation, state, plan.direction),
            _ => false,
        };
        is_spent.then(|| live.clone())
    };
    situation.desired.objects.iter().filter_map(spent).collect()
}

/// Whether the commit has failed, and its hooks for that have not been applied yet.
pub fn are_failure_hooks_due(plan: &Plan, situation: &Situation, state: &State) -> bool {
    let Situation { snapshot, desired, failures, .. } = situation;
    let has_failed = || {
        let changes = failures.values().filter(|failure| failure.change.is_some()).map(|failure| &failure.problem);
        let is_a_failed_hook =
            |run: &Arc<Placed>| run.options.is_hook_run() && run.recorded_run(&state.jobs) == Some(JobResult::Failed);
        changes
            .chain(desired.refused.iter().map(|refusal| &refusal.problem))
            .any(|problem| problem.class == Class::Failure)
            || desired.objects.iter().any(is_a_failed_hook)
            || waves::has_failed(plan, situation, state)
    };
    !desired.on_failure.is_empty()
        && state.hooks.applies_all
        && plan.direction == Direction::Forward
        && state.hooks.failed_commit.as_deref() != Some(snapshot.id())
        && has_failed()
}
