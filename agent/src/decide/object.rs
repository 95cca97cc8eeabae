//! What to do about one object that git asks for.

use std::sync::Arc;

use croft_config::DriftMode;

use super::plan::Draft;
use super::{Cause, Direction, Replacement, Situation, Step, adoption, deletion, drift, hooks, other_owner, restarts};
use crate::desired::Placed;
use crate::model::live::{Live, Membership};
use crate::model::marks;
use crate::model::problem::{Problem, Reason};
use crate::model::text::some_of;
use crate::observe::Found;

pub(super) fn decide(draft: &mut Draft, placed: &Arc<Placed>) {
    let (key, situation) = (&placed.key, draft.situation);
    if hooks::is_idle(placed, situation, draft.state, draft.plan.direction) {
        return;
    }
    let store = &situation.observed.objects;
    let mut autoscaled =
        situation.desired.autoscaled.contains(key) || situation.observed.autoscalers.targets.contains(key);
    let (live, cause) = match store.find(key) {
        Found::Present(live) => (Some(live), present(draft, placed, live, &mut autoscaled)),
        _ if placed.last_run(&draft.state.jobs).is_some() => return,
        Found::Unknown => return draft.plan.unknown.push(placed.clone()),
        Found::Absent if placed.object.has_lost_values() => {
            return draft.plan.refused.push((placed.clone(), lost_values(placed)));
        }
        Found::Absent if store.vanished(key) == Some(placed.digest) => (None, Some(Cause::Deleted)),
        Found::Absent => (None, Some(Cause::New)),
    };
    if autoscaled && placed.object.json().contains("\"replicas\"") && !placed.manifest()["spec"]["replicas"].is_null() {
        let message = "an autoscaler scales it, so `replicas` in git counts only at creation. Remove `replicas` from the manifest";
        draft.plan.notes.push(placed.problem(Reason::Autoscaled, message));
    }
    let may_restart = live.is_some_and(|live| cause.is_some() || is_left_as_it_is(draft, placed, live));
    let restart = may_restart.then(|| restarts::needed(placed, cause.as_ref(), situation, draft.state)).flatten();
    let cause = if restart.as_ref().is_some_and(|restart| restart.is_all) { Some(Cause::Commit) } else { cause };
    let Some(cause) = cause else { return };
    let runs_a_job = placed.is_run() && !cause.is_hand_edit();
    if runs_a_job && draft.plan.direction == Direction::Back {
        let message = "going back to an older commit runs no Job, so the cluster keeps what the newer one left";
        draft.plan.skipped_jobs.insert(key.clone());
        return draft.plan.notes.push(placed.problem(Reason::Skipped, message));
    }
    if !can_be_remembered(draft, placed) {
        let message = "is not applied, as croft's state has no room to remember it. Give the objects that are refused to a second instance of croft";
        return draft.plan.refused.push((placed.clone(), placed.problem(Reason::BadState, message)));
    }
    let replacement = Replacement::of(placed, live.map(AsRef::as_ref), &cause, situation);
    let waits = runs_a_job && draft.plan.direction == Direction::Unknown;
    let goes_back = draft.plan.direction == Direction::Back;
    let list = if waits { &mut draft.plan.waiting_jobs } else { &mut draft.steps };
    let succeeds = live
        .filter(|_| cause == Cause::Adopt)
        .and_then(|live| adoption::predecessor(placed, live, situation, draft.state));
    list.push(Step {
        placed: placed.clone(),
        live: live.cloned(),
        cause,
        autoscaled,
        replacement,
        succeeds,
        goes_back,
        restart: restart.map(Box::new),
    });
}

/// For an object that gets no write: whether that is only because it needs none.
fn is_left_as_it_is(draft: &Draft, placed: &Placed, live: &Live) -> bool {
    live.is_member()
        && live.pause_at(draft.situation.now).is_none()
        && live.facts.terminating_since.is_none()
        && placed.options.create_only.is_none()
        && draft.plan.refused.last().is_none_or(|(refused, _)| refused.key != placed.key)
}

fn lost_values(secret: &Placed) -> Problem {
    let message = format!(
        "is gone, and croft does not know the values that the chart generated for {}. Restore the Secret from a backup, \
         or set those values in the chart's values. To have new ones generated, which nothing that used the old ones \
         will know, create an empty Secret of this name",
        some_of(secret.volatile(), 10)
    );
    secret.problem(Reason::ValueLost, message)
}

/// An object in a collection that is not stored could never be pruned, and a Job that is not would run for ever.
fn can_be_remembered(draft: &mut Draft, placed: &Placed) -> bool {
    let (collection, state) = (&placed.key.collection, draft.state);
    (state.collections.contains(collection) || draft.plan.new_collections.contains(collection))
        && (!placed.options.is_remembered() || state.jobs.knows(placed.token()) || draft.room.take_job())
}

fn present(draft: &mut Draft, placed: &Arc<Placed>, live: &Live, autoscaled: &mut bool) -> Option<Cause> {
    let (plan, situation, state) = (&mut draft.plan, draft.situation, draft.state);
    if let Some(pause) = live.pause_at(situation.now) {
        let waiting = if placed.is_on(live) { "" } else { ", and a change from git waits" };
        plan.notes
            .push(placed.problem(Reason::Paused, format!("paused: croft leaves it alone until {pause}{waiting}")));
        plan.paused.extend((!placed.is_on(live)).then(|| placed.clone()));
        plan.expire_at(pause.end());
        return None;
    }
    if live.facts.terminating_since.is_some() && placed.last_run(&state.jobs).is_some() {
        return None;
    }
    let is_ours = matches!(live.facts.membership, Membership::Member | Membership::Stripped);
    if let Some(mark) = placed.options.create_only.filter(|_| live.facts.terminating_since.is_none()) {
        let message = format!("is not updated from git, as {mark} says only to create it");
        plan.notes.extend((!placed.is_on(live)).then(|| placed.problem(Reason::Skipped, message)));
        let has_moved = live.is_member() && placed.is_on(live) && live.facts.app.as_ref() != placed.object.app();
        return (live.facts.membership == Membership::Stripped)
            .then_some(Cause::Marks)
            .or(has_moved.then_some(Cause::Moved));
    }
    let may_take = (is_ours && !adoption::is_helms_again(live, situation))
        || adoption::is_asked_for(placed, live, situation, state);
    plan.notes.extend(adoption::claimed_again(placed, live, situation));
    if let Some((reason, message)) = refusal(placed, live, may_take, situation) {
        plan.refused.push((placed.clone(), placed.problem(reason, message)));
        return None;
    }
    let content_drift = situation.observed.content_drift.get(&placed.key);
    if content_drift.is_none() && live.is_verified(placed.fingerprint) {
        return None;
    }
    let comparison = drift::Comparison::new(placed, live, situation.instance);
    let knows_autoscalers = situation.observed.autoscalers.listed.contains(&placed.key.collection.namespace);
    if !*autoscaled && !knows_autoscalers && comparison.is_scaled_by_others() {
        plan.scaled_by_others.push(placed.key.clone());
        *autoscaled = comparison.is_scaled_by_controller();
    }
    if !is_ours {
        return Some(Cause::Adopt);
    }
    // The key of such a digest was lost with the state, so another digest says nothing of a commit.
    let has_lost_key = state.recovering && placed.is_secret();
    if !has_lost_key && !was_last_applied(draft, placed, live) {
        return Some(Cause::Commit);
    }
    if live.is_member() && live.facts.app.as_ref() != placed.object.app() {
        return Some(Cause::Moved);
    }
    let is_edited = !comparison.edited.is_empty();
    if is_edited {
        let fields = some_of(&comparison.edited, 10);
        let message = format!(
            "{fields} was written by someone else. It holds a generated value, so croft leaves it until the chart next changes"
        );
        draft.plan.notes.push(placed.problem(Reason::Drifted, message));
    }
    let drift = comparison.drift(*autoscaled, || state.settled.get(placed.token())).or_else(|| content_drift.cloned());
    match (drift.or_else(|| drift::of_unignored(placed, live)), placed.options.drift) {
        (None, _) if live.is_member() && placed.is_on(live) => {
            if !*autoscaled && !is_edited {
                live.set_verified(placed.fingerprint);
            }
            None
        }
        (None, _) if has_lost_key => Some(Cause::Drift(drift::of_marks())),
        (drift, DriftMode::Tolerate) => {
            let note = |drift| format!("{drift}; tolerated until a commit changes this object");
            draft.plan.notes.extend(drift.map(|drift| placed.problem(Reason::Drifted, note(drift))));
            (!live.is_member() || has_lost_key).then_some(Cause::Marks)
        }
        (drift, _) => Some(Cause::Drift(drift.unwrap_or_else(drift::of_marks))),
    }
}

/// Why the live object must not be written to.
fn refusal(placed: &Placed, live: &Live, may_take: bool, situation: &Situation) -> Option<(Reason, String)> {
    if live.facts.terminating_since.is_some() {
        let message =
            format!("is being deleted, and will be created again once it is gone{}", deletion::finalizers(live));
        return Some((Reason::Terminating, message));
    }
    if live.facts.is_a_state {
        return Some((Reason::Reserved, "is the state of another croft, and is never taken. Rename the object".into()));
    }
    let message =
        (!may_take && !placed.options.force).then(|| other_owner::claim(placed, live, situation)).flatten()?;
    Some((Reason::OwnedByOther, message))
}

/// Whether croft's last apply to `live` was of this manifest. The digest says so only while nobody else wrote it:
/// `kubectl rollout undo` brings an old one back.
fn was_last_applied(Draft { situation, state, .. }: &Draft, placed: &Placed, live: &Live) -> bool {
    let is_current = placed.is_on(live);
    if live.facts.managers.iter().any(|entry| entry.name == situation.instance.manager && entry.mentions(marks::DIGEST))
    {
        return is_current;
    }
    match state.baselines.get(placed.token()) {
        Some(baseline) => baseline == placed.manifest_token(),
        // Outside of `tolerate`, both answers lead to an apply.
        None if is_current || live.facts.digest.is_none() => is_current,
        None => state.rollout.completed.as_deref() == Some(situation.snapshot.id()),
    }
}
