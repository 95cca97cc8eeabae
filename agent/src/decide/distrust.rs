//! After the loss of the state or a change of source, what is outside git proves nothing.

use super::{Event, Plan, Situation, advance};
use crate::model::key::{Collection, JOB, Key};
use crate::model::problem::{Problem, Reason};
use crate::model::state::limits::DISTRUSTED;
use crate::model::state::{Distrust, HoldReason, SourceId, State, Token};

const RECOVERY: &str = "croft's state was lost or damaged, so this is a recovery. It has forgotten its history, pauses, \
    held deletions, which Jobs have run, and its objects of kinds that git no longer has. \
    `kubectl get KIND -l applyset.kubernetes.io/part-of` lists those, and what other instances own";

/// Takes note of a recovery or a new `source`, and of all that is outside git at that moment.
pub(super) fn update(state: &mut State, source: SourceId, plan: &Plan, situation: &Situation) -> Option<Problem> {
    let changed = state.source.as_ref().map(|stored| stored.differences(&source)).unwrap_or_default();
    state.source = Some(source);
    let is_recovery = std::mem::take(&mut state.recovering);
    if is_recovery || !changed.is_empty() {
        let settings = changed.into_iter().map(str::to_owned).collect();
        let reason = if is_recovery { HoldReason::Recovery } else { HoldReason::SourceChanged { settings } };
        let objects = state.deletions.distrust.take().map(|earlier| earlier.objects).unwrap_or_default();
        state.deletions.distrust = Some(Distrust { reason, unseen: state.collections.clone(), objects });
        advance(state, Event::SourceChanged);
        state.probation.commits.clear();
    }
    if let Some(Distrust { reason, unseen, objects }) = &mut state.deletions.distrust {
        let jobs = absent_jobs(plan).filter(|_| *reason == HoldReason::Recovery);
        let outside = plan.orphans.iter().map(|live| &live.key).chain(jobs);
        // What finds no room keeps its whole collection under distrust.
        let is_whole = objects.fill(outside.filter(|key| unseen.contains(&key.collection)).map(Token::of), DISTRUSTED);
        let has_unknown_jobs = |collection: &Collection| {
            plan.unknown.iter().any(|job| job.key.is(JOB) && job.key.collection == *collection)
        };
        let is_seen = |collection: &Collection| {
            is_whole && situation.observed.objects.is_listed(collection) && !has_unknown_jobs(collection)
        };
        unseen.retain(|collection| state.collections.contains(collection) && !is_seen(collection));
    }
    is_recovery.then(|| Problem::new(Reason::Recovery, RECOVERY))
}

/// The Jobs that git has and the cluster does not.
pub(super) fn absent_jobs(plan: &Plan) -> impl Iterator<Item = &Key> {
    plan.steps().filter(|step| step.live.is_none() && step.placed.is_run()).map(|step| &step.placed.key)
}

/// Whether `key`, which is an orphan or a Job that is absent, was so when the distrust began, or may have been.
pub(super) fn covers(distrust: &Distrust, key: &Key) -> bool {
    distrust.objects.contains(&Token::of(key)) || distrust.unseen.contains(&key.collection)
}
