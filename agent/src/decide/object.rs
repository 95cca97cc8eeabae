//! What to do about one object that git asks for.

use std::sync::Arc;

use croft_config::DriftMode;

use super::drift::{self, Drift};
use super::{Cause, Plan, Situation, Step};
use crate::desired::Placed;
use crate::model::key::JOB;
use crate::model::live::{Live, Membership};
use crate::model::marks;
use crate::model::problem::Reason;
use crate::observe::Found;

pub(super) fn decide(plan: &mut Plan, placed: &Arc<Placed>, situation: &Situation) {
    let key = &placed.key;
    let mut autoscaled = situation.desired.autoscaled.contains(key) || situation.autoscalers.targets.contains(key);
    let (live, cause) = match situation.store.find(key) {
        Found::Present(live) => (Some(live), present(plan, placed, live, situation, &mut autoscaled)),
        _ if placed.has_run(situation.state) => return,
        Found::Unknown => return plan.unknown.push(placed.clone()),
        Found::Absent if situation.store.vanished(key) == Some(placed.digest) => (None, Some(Cause::Deleted)),
        Found::Absent => (None, Some(Cause::New)),
    };
    if autoscaled && placed.object.json().contains("\"replicas\"") && !placed.manifest()["spec"]["replicas"].is_null() {
        let message = "an autoscaler scales it, so `replicas` in git counts only at creation. Remove `replicas` from the manifest";
        plan.notes.push(placed.problem(Reason::Autoscaled, message));
    }
    let Some(cause) = cause else { return };
    if key.is(JOB) && situation.state.rollout.rolled_back.is_some() && !matches!(cause, Cause::Drift(_) | Cause::Marks)
    {
        return plan.notes.push(placed.problem(Reason::Skipped, "a rollback runs no Job again"));
    }
    let is_own = live.is_some_and(|live| situation.is_own(live));
    plan.steps.push(Step { placed: placed.clone(), live: live.cloned(), cause, autoscaled, is_own });
}

fn present(
    plan: &mut Plan,
    placed: &Arc<Placed>,
    live: &Live,
    situation: &Situation,
    autoscaled: &mut bool,
) -> Option<Cause> {
    if let Some(end) = plan.pause_of(live, situation.now) {
        let waiting = if live.facts.digest == Some(placed.digest) { "" } else { ", and a change from git waits" };
        plan.notes.push(placed.problem(Reason::Paused, format!("paused: croft leaves it alone until {end}{waiting}")));
        return None;
    }
    if live.facts.terminating_since.is_some() {
        if placed.has_run(situation.state) {
            return None;
        }
        let message =
            format!("is being deleted, and will be created again once it is gone{}", super::guards::finalizers(live));
        plan.refused.push((placed.clone(), placed.problem(Reason::Terminating, message)));
        return None;
    }
    if live.facts.is_a_state {
        let message = "is the state of another croft, and is never taken. Rename the object";
        plan.refused.push((placed.clone(), placed.problem(Reason::Reserved, message)));
        return None;
    }
    let is_ours = matches!(live.facts.membership, Membership::Member | Membership::Stripped);
    if !is_ours
        && !placed.options.force
        && let Some(owner) = situation.owner_of(placed, live)
    {
        let message =
            format!("belongs to {owner}. Remove it there, or take it with the annotation {}: \"true\"", marks::FORCE);
        plan.refused.push((placed.clone(), placed.problem(Reason::OwnedByOther, message)));
        return None;
    }
    let suspect = situation.suspects.get(&placed.key);
    if suspect.is_none() && live.is_verified(placed.fingerprint) {
        return None;
    }
    let comparison = drift::Comparison::new(placed, live, situation.instance);
    let knows_autoscalers = situation.autoscalers.listed.contains(&placed.key.collection.namespace);
    if !*autoscaled && !knows_autoscalers && comparison.is_scaled_by_others() {
        plan.scaled_by_others.push(placed.key.clone());
        *autoscaled = comparison.is_scaled_by_controller();
    }
    if !is_ours {
        return Some(Cause::Adopt);
    }
    // The key of such a digest was lost with the state, so another digest says nothing of a commit.
    let has_lost_key = situation.state.recovering && placed.is_secret();
    if !has_lost_key && !situation.was_last_applied(placed, live) {
        return Some(Cause::Commit);
    }
    let settled = || situation.state.settled.get(placed.token());
    let drift = comparison.drift(*autoscaled, settled).or_else(|| suspect.cloned());
    let drift = drift.or_else(|| Drift::of_unignored(placed, live));
    let has_marks = live.is_member() && live.facts.digest == Some(placed.digest);
    match (drift, placed.options.drift) {
        (None, _) if has_marks => {
            if !*autoscaled {
                live.set_verified(placed.fingerprint);
            }
            None
        }
        (None, _) if has_lost_key => Some(Cause::Drift(Drift::of_marks())),
        (drift, DriftMode::Tolerate) => {
            let note = |drift| format!("{drift}; tolerated until a commit changes this object");
            plan.notes.extend(drift.map(|drift| placed.problem(Reason::Drifted, note(drift))));
            (!live.is_member() || has_lost_key).then_some(Cause::Marks)
        }
        (drift, _) => Some(Cause::Drift(drift.unwrap_or_else(Drift::of_marks))),
    }
}

impl Situation<'_> {
    pub(super) fn is_own(&self, live: &Live) -> bool {
        live.facts.is_our_release || self.own.contains(&live.key)
    }

    /// Whether croft's last apply to `live` was of this manifest. The digest says so only while nobody else wrote it:
    /// `kubectl rollout undo` brings an old one back.
    fn was_last_applied(&self, placed: &Placed, live: &Live) -> bool {
        let is_current = live.facts.digest == Some(placed.digest);
        if live.facts.managers.iter().any(|entry| entry.name == self.instance.manager && entry.mentions(marks::DIGEST))
        {
            return is_current;
        }
        match self.state.baselines.get(placed.token()) {
            Some(baseline) => baseline == placed.manifest_token(),
            // Outside of `tolerate`, both answers lead to an apply.
            None if is_current || live.facts.digest.is_none() => is_current,
            None => self.state.rollout.completed.as_deref() == Some(self.revision),
        }
    }

    fn owner_of(&self, placed: &Placed, live: &Live) -> Option<String> {
        let (key, facts) = (&live.key, &live.facts);
        let controller = || {
            let controller =
                facts.controller.as_ref().filter(|_| placed.manifest()["metadata"]["ownerReferences"].is_null());
            controller.map(|controller| format!("its controller, {controller}"))
        };
        let other_flux = || {
            let is_ours =
                self.flux_mark?.matches(facts.flux_mark.as_ref()?, key.namespace(), &key.collection.kind, &key.name);
            (!is_ours).then(|| "a Flux v1 with another git.url, git.branch or git.path".to_owned())
        };
        facts.owner.as_ref().map(|owner| owner.name.clone()).or_else(controller).or_else(other_flux)
    }
}
