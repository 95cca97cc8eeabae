//! The order of a rollout: no wave opens before all earlier ones have been seen healthy.

use std::collections::HashSet;

use super::health::{self, ObjectHealth};
use super::{Plan, Rollout, Situation, Step};
use crate::desired::{Desired, Placed, Wave};
use crate::model::key::{JOB, Key};
use crate::model::problem::{Class, Problem, Reason};
use crate::model::state::{HoldReason, Ledger, State};
use crate::model::text::some_of;

/// Steps that are applied together.
#[derive(Debug)]
pub struct Batch {
    pub steps: Vec<Step>,
    /// What must be healthy before anything after them is done.
    pub barrier: Option<Barrier>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Barrier {
    /// This wave, and all before it.
    pub wave: Wave,
    /// How many objects wait behind it. With none, pruning does, or the end of the rollout.
    pub behind: usize,
    /// Whether ordinary objects must be healthy, and not only applied. As under Helm, a chart's hooks do not ask for that.
    pub awaits_workloads: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Gate {
    Open,
    /// Only time is in the way. It has a note that says for what.
    Waiting(Problem),
    Shut {
        /// Those that are a problem only because a wave waits for them.
        causes: Vec<Problem>,
        stop: Problem,
    },
}

/// Repairs wait for nothing. Nor does a commit that has been through its waves: what it writes only restores it.
pub(super) fn batches(mut steps: Vec<Step>, plan: &Plan, desired: &Desired, rollout: &Rollout) -> Vec<Batch> {
    let (mut batches, waves) = (Vec::new(), desired.waves());
    let is_gated = waves.len() > 1 && !rollout.has_completed(desired.content());
    let has_own_waves =
        waves.iter().filter(|wave| !matches!(wave, Wave::BeforeRelease(_) | Wave::AfterRelease(_))).count() > 1;
    let ends_with_a_run = desired
        .objects
        .iter()
        .any(|placed| placed.options.is_helm_run() && matches!(placed.options.wave, Wave::AfterRelease(_)));
    let mut waves = waves.into_iter().filter(|_| is_gated).peekable();
    while let Some(wave) = waves.next() {
        let awaits_workloads = has_own_waves && !matches!(waves.peek(), Some(Wave::AfterRelease(_)));
        let now = steps.extract_if(.., |step| step.wave() <= wave || step.cause.is_repair()).collect();
        // What cannot be applied yet counts too, or it would later be applied as a part of a completed commit.
        let behind = steps.len() + plan.stuck().filter(|placed| placed.options.wave > wave).count();
        let barrier = (behind > 0 || !plan.prunable.is_empty() || ends_with_a_run).then_some(Barrier {
            wave,
            behind,
            awaits_workloads,
        });
        batches.push(Batch { steps: now, barrier });
        if barrier.is_none() {
            return batches;
        }
    }
    batches.push(Batch { steps, barrier: None });
    batches
}

/// In a recovery, an absent Job waits for consent as a deletion does.
pub fn unheld<'a>(mut steps: Vec<&'a Step>, ledger: &Ledger) -> Vec<&'a Step> {
    steps.retain(|step| !is_held(&step.placed, step.live.is_none(), ledger));
    steps
}

fn is_held(placed: &Placed, is_absent: bool, ledger: &Ledger) -> bool {
    let is_queued = || {
        ledger.backlog.as_ref().is_some_and(|backlog| backlog.reason == HoldReason::Recovery)
            && ledger.stops(placed.token())
    };
    is_absent && placed.is_run() && (ledger.holds(placed.token()) || is_queued())
}

/// Under `sync.onError: stop`, after a dry run of the plan's changes: why none of them is applied, if so.
pub fn stop_on_error(plan: &Plan, situation: &Situation) -> Option<Problem> {
    let Situation { desired, observed, failures, .. } = situation;
    let class_of = |placed: &Placed| {
        let failure = failures.get(&placed.key).map(|failure| &failure.problem);
        failure.or(observed.unreadable.get(&placed.key.collection)).map(|problem| problem.class)
    };
    let refused =
        desired.refused.iter().filter(|refusal| !desired.defines_kind_of(refusal)).map(|refusal| refusal.problem.class);
    let classes: Vec<_> = refused
        .chain(plan.possible_changes().filter_map(|step| class_of(&step.placed)))
        .chain(plan.refused.iter().map(|(_, problem)| problem.class))
        .chain(plan.unknown.iter().map(|placed| class_of(placed).unwrap_or(Class::Interruption)))
        .collect();
    let message = format!(
        "nothing of this commit is applied: {} of its objects would fail, and sync.onError is stop",
        classes.len()
    );
    classes.into_iter().max().map(|class| Problem::new(Reason::Stopped, message).classed(class))
}

enum Obstacle {
    Time,
    /// It is a problem of its own, of this class.
    Problem(Class),
    ResultUnknown,
    /// A Job that going back leaves out.
    Skipped,
}

/// Whether everything up to `barrier` is applied and healthy.
pub fn gate(barrier: Barrier, plan: &Plan, situation: &Situation, state: &State) -> Gate {
    let Barrier { wave, behind, awaits_workloads } = barrier;
    let counts = |key: &Key| !(key.is(JOB) && plan.are_jobs_done);
    let last_wave = situation.desired.objects.last().map(|last| last.options.wave);
    let refused = situation.desired.refused.iter().filter(|refusal| refusal.wave <= wave && counts(&refusal.key));
    let mut blocking: Vec<_> = refused.map(|refusal| (&refusal.key, refusal.problem.class)).collect();
    let (mut waiting, mut causes) = (Vec::new(), Vec::new());
    let changed: HashSet<_> =
        plan.changes().map(|step| &step.placed).chain(plan.stuck()).map(|placed| &placed.key).collect();
    let earlier = situation.desired.objects.iter().take_while(|placed| placed.options.wave <= wave);
    for placed in earlier.filter(|placed| !(placed.is_run() && plan.are_jobs_done)) {
        let needs_health = awaits_workloads || !matches!(placed.options.wave, Wave::Sync(_));
        let unhealthy = || needs_health.then(|| unhealthy(placed, situation, state)).flatten();
        match unapplied(placed, changed.contains(&placed.key), plan, situation, state).or_else(unhealthy) {
            None => {}
            Some(Obstacle::Time) => waiting.push(&placed.key),
            Some(Obstacle::Problem(class)) => blocking.push((&placed.key, class)),
            // No wave depends on it, and a commit with a single wave would prune too.
            Some(Obstacle::ResultUnknown) if Some(placed.options.wave) == last_wave => {}
            Some(Obstacle::ResultUnknown) => {
                blocking.push((&placed.key, Class::Failure));
                causes.push(health::result_unknown(placed));
            }
            Some(Obstacle::Skipped) => {
                let message = "going back runs no Job, and no commit from this one on has been through its waves. \
                    Go back further, to a commit that was deployed in full, or push a new commit";
                blocking.push((&placed.key, Class::Failure));
                causes.push(placed.problem(Reason::ResultUnknown, message));
            }
        }
    }
    let behind = match behind {
        0 if plan.prunable.is_empty() => "the end of the rollout".to_owned(),
        0 => "the deletion of what was removed from git".to_owned(),
        1 => "1 object of a later wave".to_owned(),
        _ => format!("{behind} objects of later waves"),
    };
    let names = some_of(blocking.iter().map(|(key, _)| key), 3);
    let stop = match blocking.iter().map(|(_, class)| *class).max() {
        None if waiting.is_empty() => return Gate::Open,
        None => {
            return Gate::Waiting(Problem::new(
                Reason::Waiting,
                format!("{behind} must wait for {wave}: {}", some_of(waiting, 3)),
            ));
        }
        Some(Class::Failure) => {
            Problem::new(Reason::Stopped, format!("{wave} failed ({names}), which stops {behind}. Push a fix"))
        }
        Some(class) => {
            Problem::new(Reason::Stopped, format!("{wave} is held up ({names}), which stops {behind} until that ends"))
                .classed(class)
        }
    };
    Gate::Shut { causes, stop }
}

/// Whether it takes another commit, or a person, to get past one of the plan's barriers.
pub(super) fn has_failed(plan: &Plan, situation: &Situation, state: &State) -> bool {
    let mut gates = plan.batches.iter().filter_map(|batch| Some(gate(batch.barrier?, plan, situation, state)));
    matches!(gates.find(|gate| *gate != Gate::Open), Some(Gate::Shut { stop, .. }) if stop.class == Class::Failure)
}

fn unapplied(placed: &Placed, is_changed: bool, plan: &Plan, situation: &Situation, state: &State) -> Option<Obstacle> {
    let (key, observed) = (&placed.key, situation.observed);
    let failure =
        situation.failures.get(key).map(|failure| &failure.problem).or(observed.unreadable.get(&key.collection));
    if let Some(problem) = failure {
        return Some(Obstacle::Problem(problem.class));
    }
    if plan.skipped_jobs.contains(key) {
        return Some(Obstacle::Skipped);
    }
    if is_changed && !observed.objects.is_current(placed) {
        let needs_a_person =
            is_held(placed, true, &state.deletions) || plan.paused.iter().any(|paused| paused.key == *key);
        return Some(if needs_a_person { Obstacle::Problem(Class::Delay) } else { Obstacle::Time });
    }
    (observed.unconfirmed.contains(key) || !observed.objects.is_listed(&key.collection)).then_some(Obstacle::Time)
}

fn unhealthy(placed: &Placed, situation: &Situation, state: &State) -> Option<Obstacle> {
    match health::of(placed, situation, state) {
        ObjectHealth::Healthy => None,
        ObjectHealth::Failed(_) => Some(Obstacle::Problem(Class::Failure)),
        ObjectHealth::ResultUnknown => Some(Obstacle::ResultUnknown),
        ObjectHealth::Progressing(_) | ObjectHealth::Absent => Some(Obstacle::Time),
    }
}
