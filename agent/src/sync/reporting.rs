//! Naming all that a pass did not do.

use std::collections::HashSet;

use jiff::Timestamp;
use tokio::time::Instant;

use super::Engine;
use super::pass::Pass;
use crate::decide::Cause;
use crate::model::backoff::MINUTE;
use crate::model::problem::{Problem, Reason};
use crate::model::state::InstancePause;
use crate::model::text::short_id;

impl Engine {
    pub(super) fn report_pause(&mut self, pass: &mut Pass, pause: &InstancePause) {
        let Pass { target, plan, outcome, .. } = pass;
        outcome.problems.push(Problem::new(Reason::Paused, pause.message()));
        plan.expires = plan.expires.into_iter().chain(pause.until).min();
        let commit = &target.revision.commit;
        if self.state.status.revision_id() != Some(&commit.id) {
            outcome.head.get_or_insert_with(|| commit.clone());
            outcome.notes.push(Problem::new(
                Reason::Waiting,
                format!("commit {} waits for the pause to end", short_id(&commit.id)),
            ));
        }
        for step in &plan.steps {
            outcome.notes.push(match &step.cause {
                Cause::Drift(drift) => {
                    step.placed.problem(Reason::Drifted, format!("{drift}; repaired when the pause ends"))
                }
                cause if cause.is_repair() => {
                    step.placed.problem(Reason::Drifted, "deleted or unmarked; repaired when the pause ends")
                }
                _ => step.placed.problem(Reason::Waiting, "differs from git; applied when the pause ends"),
            });
        }
        let waits = |key| Problem::new(Reason::Waiting, "left git; pruned when the pause ends").about(key);
        outcome.notes.extend(plan.doomed.iter().map(|live| waits(&live.key)));
        self.failures.retain(&HashSet::new());
        self.report_holds(outcome);
    }

    /// Names all that was not done, and sets the time of the next try.
    pub(super) fn report(&mut self, pass: &mut Pass, planned_at: Instant) {
        let Pass { target, plan, outcome, .. } = pass;
        let (mut problems, mut times) = (std::mem::take(&mut plan.problems), Vec::new());
        problems.extend(target.desired.refused.iter().map(|refusal| refusal.problem.clone()));
        for (_, failure) in self.failures.iter() {
            let list = if failure.problem.reason == Reason::InUse { &mut plan.notes } else { &mut problems };
            list.push(failure.problem.clone());
            times.push(failure.backoff.due);
        }
        for (collection, (problem, backoff)) in &self.unreadable {
            let objects = plan.unknown.iter().filter(|placed| placed.key.collection == *collection);
            let count = problems.len();
            problems.extend(objects.map(|placed| placed.problem(problem.reason, &problem.message)));
            if problems.len() == count {
                let message = format!("cannot be listed, so nothing of this kind is pruned: {}", problem.message);
                problems.push(Problem::new(problem.reason, message).about(collection));
            }
            times.push(backoff.due.max(Instant::now()));
        }
        for (key, problem, end) in self.failures.fights() {
            let placed = target.desired.objects.iter().find(|placed| placed.key == *key);
            problems.extend(placed.map(|placed| problem.at(placed.object.source())));
            times.push(end);
        }
        for collection in &self.state.collections {
            let why = match self.setup.scope.check(collection.namespace()) {
                Err(error) => format!("what croft applied there is left behind, as it is out of scope: {error}"),
                Ok(()) if self.unserved.contains(collection) => {
                    "the cluster no longer serves this kind, so its members are unknown".into()
                }
                Ok(()) => continue,
            };
            plan.notes.push(Problem::new(Reason::LeftBehind, why).about(collection));
        }
        problems.sort();
        plan.notes.sort();
        // Causes come before what follows from them, such as a hold.
        let at = outcome.problems.iter().position(|problem| matches!(problem.reason, Reason::Held | Reason::Stopped));
        let at = at.unwrap_or(outcome.problems.len());
        outcome.problems.splice(at..at, problems);
        outcome.notes.append(&mut plan.notes);
        let until =
            |time: Timestamp| std::time::Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
        let expiry = plan.expires.map(|time| Instant::now() + until(time).min(60 * MINUTE));
        // What was due and has not been tried waits for something else, such as a wave, which brings its own pass.
        times.into_iter().filter(|time| *time > planned_at).chain(expiry).for_each(|time| self.pass_again_at(time));
    }
}
