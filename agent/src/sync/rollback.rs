//! Which commit was last healthy, and going back to it.

use tokio::time::Instant;

use super::Engine;
use super::pass::Pass;
use crate::model::problem::{Problem, Reason};
use crate::model::state::{OverallHealth, RolledBack, Token};
use crate::model::text::short_id;

impl Engine {
    /// Records what this commit changes, before it does: what was already unhealthy is no reason to roll back.
    pub(super) fn note_changes(&mut self, pass: &Pass) {
        if self.setup.settings.health.rollback {
            let changes = pass.plan.steps.iter().filter(|step| !step.cause.is_repair() && step.placed.has_health());
            self.state.rollout.unproven.extend(changes.map(|step| step.placed.token()));
        }
    }

    /// For a commit whose changed objects are all healthy, as far as they were applied.
    pub(super) fn note_healthy(&mut self, pass: &Pass) {
        let (desired, standing) = (&pass.target.desired, &self.state.deletions.standing);
        let refused = desired.refused.iter().map(|refusal| Token::of_manifest(&refusal.key, refusal.digest));
        let mut failed = self.failures.iter().filter_map(|(_, failure)| failure.change).chain(refused);
        // With rollback off, nothing records what has changed, so all must be healthy.
        let is_known = self.setup.settings.health.rollback || pass.outcome.health == OverallHealth::Healthy;
        if is_known && pass.plan.unknown.is_empty() && failed.all(|failure| standing.contains(&failure)) {
            self.state.rollout.healthy = Some(pass.target.revision.commit.id.clone());
            self.state.rollout.unproven.clear();
            self.keep_commits();
        }
    }

    pub(super) async fn roll_back(&mut self, pass: &mut Pass<'_>, cause: String) {
        let commit = pass.target.revision.commit.clone();
        let why_not = match self.state.rollout.healthy.clone().filter(|healthy| *healthy != commit.id) {
            None => "no earlier commit of this source was seen healthy".to_owned(),
            Some(to) => match self.earlier(&to).await {
                Err(why) => format!("the last healthy commit, {}, cannot be read: {why}", short_id(&to)),
                Ok(_) => {
                    self.state.rollout.rolled_back = Some(RolledBack { commit, to, cause });
                    pass.outcome.is_worth_waiting = true;
                    return self.pass_again_at(Instant::now());
                }
            },
        };
        pass.plan
            .problems
            .push(Problem::new(Reason::RollbackFailed, format!("cannot roll back: {why_not}. Push a fix")));
    }
}
