//! `sync.onError: stop`.

use croft_config::OnError;
use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::pass::Pass;
use super::revision::SetAside;
use super::rollout::awaits_its_definition;
use super::steps::awaits_another;
use super::{Engine, Role};
use crate::apply::{Detail, Writer};
use crate::model::backoff::MINUTE;
use crate::model::problem::{Problem, Reason};

impl Engine {
    /// Under `sync.onError: stop`, whether all of a commit's changes pass a dry run. If not, only repairs are made.
    pub(super) async fn passes_dry_run(&mut self, pass: &mut Pass<'_>) -> bool {
        let Pass { plan, target, .. } = &*pass;
        let (repairs, changes): (Vec<_>, Vec<_>) = plan.steps.iter().cloned().partition(|step| step.cause.is_repair());
        if self.setup.settings.sync.on_error == OnError::Continue
            || self.is_dry_run()
            || (changes.is_empty() && plan.doomed.is_empty())
        {
            return true;
        }
        let cluster = self.cluster.clone();
        let writer = Writer { cluster: &cluster, dry_run: true, detail: Detail::Metadata };
        let due: Vec<_> = changes.iter().filter(|step| self.failures.is_due(&step.placed.key)).collect();
        let results =
            stream::iter(due).map(async |step| (step, writer.apply(step).await)).buffer_unordered(self.concurrency());
        for (step, result) in results.collect::<Vec<_>>().await {
            match result {
                Err(error) if !awaits_another(step, &error, &changes) => self.fail_step(step, &error),
                _ => self.failures.succeed(&step.placed.key),
            }
        }
        let refused =
            target.desired.refused.iter().filter(|refusal| !awaits_its_definition(refusal, &target.desired)).count();
        let failed = changes.iter().filter(|step| self.failures.get(&step.placed.key).is_some()).count();
        let count = refused + failed + plan.refused.len() + plan.unknown.len();
        if count == 0 {
            return true;
        }
        let message =
            format!("nothing of this commit is applied: {count} of its objects would fail, and sync.onError is stop");
        pass.outcome.problems.push(Problem::new(Reason::Stopped, message));
        if self.state.status.revision_id() != Some(&pass.target.revision.commit.id) {
            pass.outcome.head.get_or_insert_with(|| pass.target.revision.commit.clone());
        }
        pass.is_stopped = true;
        if self.role == Role::Agent {
            self.apply_steps(pass, &repairs).await;
        } else {
            pass.outcome.revision = None;
        }
        false
    }

    /// Until its next dry run, a stopped commit is treated as a broken one: repairs come from the last good commit.
    pub(super) fn set_aside_if_stopped(&mut self, pass: &Pass) {
        let revision = &pass.target.revision;
        let has_a_last_good = self.state.status.revision_id().is_some_and(|id| id != revision.commit.id);
        if pass.is_stopped && has_a_last_good && self.role == Role::Agent {
            let earlier =
                self.revisions.set_aside.take().filter(|earlier| earlier.revision.commit.id == revision.commit.id);
            let mut retry = earlier.and_then(|earlier| earlier.retry).unwrap_or_default();
            retry.fail(2 * MINUTE);
            let problems = pass
                .outcome
                .problems
                .iter()
                .filter(|problem| problem.object.is_some() || problem.reason == Reason::Stopped);
            self.revisions.set_aside = Some(SetAside {
                revision: revision.clone(),
                problems: problems.cloned().collect(),
                retry: Some(retry),
            });
            self.pass_again_at(Instant::now());
        }
    }
}
