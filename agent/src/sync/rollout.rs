//! Applying a plan's steps, wave by wave.

use super::Engine;
use super::pass::Pass;
use super::revision::lacks_kinds;
use super::verdicts::Gate;
use crate::decide::Step;
use crate::desired::{Desired, Refusal};
use crate::model::key::{DEFINITION, JOB};
use crate::model::problem::{Problem, Reason};
use crate::model::state::Token;

/// How many times `croft sync` looks for the kind of a CRD that it has just applied.
const LOOKS_FOR_A_NEW_KIND: u32 = 5;

impl Engine {
    /// Makes the plan's refusals wait for their next look, and forgets failures that have ended.
    pub(super) fn record_refusals(&mut self, pass: &Pass) {
        let plan = &pass.plan;
        for (placed, problem) in &plan.refused {
            if self.failures.is_due(&placed.key)
                || self.failures.get(&placed.key).is_some_and(|known| known.problem != *problem)
            {
                self.failures.fail(&placed.key, problem.clone(), Some(placed.manifest_token()));
            }
        }
        let unknown = plan.unknown.iter().filter(|placed| self.store.is_listed(&placed.key.collection));
        let desired = plan
            .steps
            .iter()
            .map(|step| &step.placed)
            .chain(unknown)
            .chain(plan.refused.iter().map(|(placed, _)| placed));
        let leaving = plan.doomed.iter().chain(&plan.releases).map(|live| &live.key);
        self.failures.retain(&desired.map(|placed| &placed.key).chain(leaving).collect());
    }

    /// Says whether every wave was reached, so that pruning may follow.
    pub(super) async fn roll_out(&mut self, pass: &mut Pass<'_>) -> bool {
        let (desired, commit) = (pass.target.desired.clone(), pass.target.revision.commit.id.clone());
        let is_held = |step: &Step| {
            step.live.is_none() && step.placed.key.is(JOB) && self.state.deletions.holds(step.placed.token())
        };
        let mut steps: Vec<_> = pass.plan.steps.iter().filter(|step| !is_held(step)).cloned().collect();
        let waves = desired.waves();
        let content = Token::of_parts(desired.collections.values().map(Token::to_string)).to_string();
        let is_complete =
            self.state.rollout.completed.as_ref() == Some(&commit) && self.state.rollout.completed_content == content;
        let is_gated = waves.len() > 1 && !self.is_dry_run() && !is_complete;
        let mut is_through = true;
        for wave in waves.into_iter().filter(|_| is_gated) {
            let now: Vec<_> =
                steps.extract_if(.., |step| step.placed.options.wave <= wave || step.cause.is_repair()).collect();
            self.apply_steps(pass, &now).await;
            if steps.is_empty() && pass.plan.doomed.is_empty() {
                break;
            }
            let behind =
                if steps.is_empty() { "pruning".to_owned() } else { format!("{} objects of later waves", steps.len()) };
            match self.gate(pass, wave).await {
                Gate::Open => continue,
                Gate::Waiting(on) => {
                    pass.outcome
                        .notes
                        .push(Problem::new(Reason::Waiting, format!("{behind} must wait for {wave}: {on}")));
                    (pass.outcome.is_unfinished, pass.outcome.is_worth_waiting) = (true, true);
                }
                Gate::Failed(on) => {
                    let message = format!("{wave} failed ({on}), which stops {behind}. Push a fix");
                    pass.outcome.problems.push(Problem::new(Reason::Stopped, message));
                }
            }
            (is_through, steps) = (false, Vec::new());
            break;
        }
        self.apply_steps(pass, &steps).await;
        let expects_a_kind =
            lacks_kinds(&desired) && desired.refused.iter().any(|refusal| awaits_its_definition(refusal, &desired));
        if expects_a_kind && !self.is_dry_run() && self.revisions.rediscovery.failures < LOOKS_FOR_A_NEW_KIND {
            pass.outcome.is_worth_waiting = true;
        }
        is_through &= !pass.outcome.is_unfinished;
        if is_through {
            (self.state.rollout.completed, self.state.rollout.completed_content) = (Some(commit), content);
        }
        is_through
    }
}

/// Whether an object's kind is unknown only because its CRD is in the same commit.
pub(super) fn awaits_its_definition(refusal: &Refusal, desired: &Desired) -> bool {
    let (group, kind) = refusal.key.collection.group_kind();
    let mut definitions =
        desired.objects.iter().filter(|placed| placed.key.is(DEFINITION) && placed.key.name.ends_with(group));
    refusal.problem.reason == Reason::UnknownKind
        && definitions.any(|placed| placed.manifest()["spec"]["names"]["kind"] == kind)
}
