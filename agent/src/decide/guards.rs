//! The reasons not to delete a member that left git. Each guard is one rule; the first that objects decides.

use std::sync::Arc;

use jiff::SignedDuration;

use super::{Plan, Situation};
use crate::model::live::Live;
use crate::model::marks;
use crate::model::problem::{Problem, Reason};

/// How long a deletion may wait on a finalizer before that counts as a problem.
const PATIENCE: SignedDuration = SignedDuration::from_secs(30);

enum Verdict {
    /// It stays a member, and is reported.
    Keep(Reason, String),
    /// It stays, and is no longer croft's.
    Release,
}

type Guard = fn(&Live, &Situation) -> Option<Verdict>;

const GUARDS: [Guard; 6] =
    [marked_to_stay, taken_by_another_tool, child_of_a_controller, the_agent_needs_it, holds_data, pruning_is_off];

pub(super) fn decide(plan: &mut Plan, live: Arc<Live>, situation: &Situation) {
    let about = |reason, message: String| Problem::new(reason, message).about(&live.key);
    if let Some(since) = live.facts.terminating_since {
        let problem = terminating(&live);
        match since.checked_add(PATIENCE) {
            Ok(end) if situation.now < end => {
                plan.expire_at(end);
                plan.notes.push(problem);
            }
            _ => plan.problems.push(problem),
        }
    } else if let Some(end) = plan.pause_of(&live, situation.now) {
        plan.notes.push(about(Reason::Paused, format!("left git, but is paused until {end}")));
    } else {
        match GUARDS.iter().find_map(|guard| guard(&live, situation)) {
            Some(Verdict::Keep(reason, why)) => plan.notes.push(about(reason, format!("left git, but stays: {why}"))),
            Some(Verdict::Release) if live.is_member() => plan.releases.push(live),
            Some(Verdict::Release) => {}
            None => plan.doomed.push(live),
        }
    }
}

/// The report on an orphan that is being deleted.
pub fn terminating(live: &Live) -> Problem {
    Problem::new(Reason::Terminating, format!("left git and is being deleted{}", finalizers(live))).about(&live.key)
}

pub(super) fn finalizers(live: &Live) -> String {
    match live.facts.finalizers.as_slice() {
        [] => String::new(),
        names => format!("; it waits on the finalizer {}. Check the controller behind that", names.join(", ")),
    }
}

fn marked_to_stay(live: &Live, _: &Situation) -> Option<Verdict> {
    (live.facts.prune == Some(false)).then_some(Verdict::Release)
}

fn taken_by_another_tool(live: &Live, _: &Situation) -> Option<Verdict> {
    live.facts.owner.is_some().then_some(Verdict::Release)
}

fn child_of_a_controller(live: &Live, _: &Situation) -> Option<Verdict> {
    // Flux spared all that has an owner.
    (live.facts.controller.is_some() || (live.facts.has_owners && !live.is_member())).then_some(Verdict::Release)
}

fn the_agent_needs_it(live: &Live, situation: &Situation) -> Option<Verdict> {
    let why = || "croft itself runs on it. Delete it by hand if that is meant".to_owned();
    situation.is_own(live).then(|| Verdict::Keep(Reason::Kept, why()))
}

fn holds_data(live: &Live, _: &Situation) -> Option<Verdict> {
    let why = || {
        format!(
            "it holds data. To delete it, annotate it with {}: \"true\"; with \"false\", croft lets go of it",
            marks::PRUNE
        )
    };
    (live.key.holds_data() && live.facts.prune != Some(true)).then(|| Verdict::Keep(Reason::Kept, why()))
}

fn pruning_is_off(_: &Live, situation: &Situation) -> Option<Verdict> {
    let sync = &situation.settings.sync;
    let why =
        if sync.prune_dry { "it would be deleted, were syncGarbageCollection.dry off" } else { "sync.prune is off" };
    (!sync.prune).then(|| Verdict::Keep(Reason::Kept, why.to_owned()))
}
