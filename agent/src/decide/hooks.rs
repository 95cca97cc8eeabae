//! Which hooks are wanted now, which have done their work, and when a commit's failure hooks are due.

use std::sync::Arc;

use super::{Direction, Plan, Situation, order};
use crate::desired::{Hook, Life, Placed, Tool};
use crate::model::live::Live;
use crate::model::problem::Class;
use crate::model::state::{JobResult, State, Token};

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

/// Whether a run that goes with this hook has yet to succeed: under Helm one of its release up to its phase, under Argo CD any of its app.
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
    situation.desired.hook_runs_of(placed.object.app()).iter().any(|run| goes_with(run) && !has_succeeded(run))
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

/// The failure hooks of each app that has failed, unless they have been applied for this commit.
pub fn due_failure_hooks(plan: &Plan, situation: &Situation, state: &State) -> Vec<Arc<Placed>> {
    let Situation { snapshot, desired, failures, .. } = situation;
    let were_applied = |hook: &&Arc<Placed>| match hook.object.app() {
        None => state.hooks.failed_commit.as_deref() == Some(snapshot.id()),
        Some(app) => state.apps.get(app).is_none_or(|entry| entry.failed == Some(Token::of_parts([snapshot.id()]))),
    };
    let mut due: Vec<_> = desired.on_failure.iter().filter(|hook| !were_applied(hook)).cloned().collect();
    if due.is_empty() || !state.hooks.applies_all || plan.direction != Direction::Forward {
        return Vec::new();
    }
    let has_failed = |placed: &&Arc<Placed>| {
        failures.get(&placed.key).is_some_and(|it| it.change.is_some() && it.problem.class == Class::Failure)
            || (placed.options.is_hook_run() && placed.recorded_run(&state.jobs) == Some(JobResult::Failed))
    };
    let refused = desired.refused.iter().filter(|refusal| refusal.problem.class == Class::Failure);
    let mut failed = order::failed_apps(plan, situation, state);
    failed.extend(desired.objects.iter().filter(has_failed).map(|placed| placed.object.app()));
    failed.extend(refused.map(|refusal| refusal.app.as_ref()));
    due.retain(|hook| failed.contains(&hook.object.app()));
    due
}

pub fn record_failure_hooks(state: &mut State, situation: &Situation, hooks: &[Arc<Placed>]) {
    let commit = situation.snapshot.id();
    for hook in hooks {
        match hook.object.app() {
            None => state.hooks.failed_commit = Some(commit.to_owned()),
            Some(app) => {
                state.apps.0.get_mut(app).into_iter().for_each(|it| it.failed = Some(Token::of_parts([commit])))
            }
        }
    }
}
