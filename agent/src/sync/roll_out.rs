//! The order of a pass's writes: the intent, each wave, the deletions; and then the verdict on health.

use std::time::Duration;

use tokio::time::Instant;

use super::pass::Pass;
use super::{Halt, Role, Syncer, health, health_checks, hooks, waves};
use crate::decide::{self, Plan, Step};
use crate::model::evidence::Evidence;
use crate::model::key::JOB;
use crate::model::problem::{Class, Problem, Reason};
use crate::model::state::{OverallHealth, SourceId};

/// How often `croft sync` tries to read a status. The agent never gives up.
const READS_BEFORE_GIVING_UP: u32 = 5;
/// When a record that was refused is tried again, if nothing else calls for a pass.
const RECORD_RETRY: Duration = Duration::from_secs(30);

impl Pass<'_> {
    pub async fn carry_out(&mut self, plan: &Plan) -> Result<(), Halt> {
        let (snapshot, state) = (&self.target.snapshot, &mut self.syncer.keeper.state);
        decide::record_pins(state, snapshot.id(), &snapshot.pins, self.target.is_head)?;
        self.decide(|situation, state| decide::record_apps(state, situation))?;
        self.record_releases(plan).await?;
        self.begin(plan);
        let is_asking_git = self.read_trailers(plan).await;
        if !self.is_dry_run() && self.must_store_intent(plan) {
            self.syncer.keeper.write().await?;
        }
        let through = waves::apply(self, plan).await;
        self.record_configs(plan);
        self.prune(plan, &through).await;
        self.report_holds(plan, is_asking_git);
        self.report.is_unfinished |= is_asking_git;
        if self.changes.lost_a_race {
            self.go_on_soon();
            self.syncer.timer.at_once();
        }
        self.judge_health(plan, through.is_all()).await;
        if !self.is_dry_run() {
            self.apply_failure_hooks(plan).await?;
            self.delete_spent_hooks(plan).await?;
            self.review_releases(plan).await;
        }
        self.decide(|situation, state| decide::finish(state, plan, situation));
        Ok(())
    }

    fn record_configs(&mut self, plan: &Plan) {
        let written = std::mem::take(&mut self.changes.written);
        let keys = written.iter().map(|written| &written.change.object).collect();
        let notes = self.decide(|situation, state| {
            decide::record_configs(state, plan, situation, &keys);
            decide::stale_configs(state, situation)
        });
        self.findings.notes.extend(notes);
        self.changes.written = written;
    }

    async fn record_releases(&mut self, plan: &Plan) -> Result<(), Halt> {
        self.decide(|situation, state| decide::check_takeovers(plan, situation, state))?;
        if !self.is_dry_run() {
            let Syncer { keeper, releases, .. } = &mut *self.syncer;
            let recorded = releases.record(self.target, plan, &mut keeper.state).await?;
            self.changes.lost_a_race |= recorded.is_unplanned;
            for (app, problem) in recorded.failures {
                self.unrecorded.insert(app);
                self.findings.problems.push(problem);
                self.syncer.timer.at(Instant::now() + RECORD_RETRY);
            }
        }
        Ok(())
    }

    async fn review_releases(&mut self, plan: &Plan) {
        let moved_on = self.decide(|situation, state| decide::review_releases(state, situation));
        let ended = self.decide(|situation, state| decide::ended_releases(plan, situation, state));
        let Syncer { keeper, releases, .. } = &mut *self.syncer;
        releases.outdate(moved_on);
        self.findings.notes.extend(releases.end(ended, &mut keeper.state.releases).await);
    }

    /// The state says so first, so that they run at most once for a commit.
    async fn apply_failure_hooks(&mut self, plan: &Plan) -> Result<(), Halt> {
        let due = self.decide(|situation, state| decide::due_failure_hooks(plan, situation, state));
        if due.is_empty() {
            return Ok(());
        }
        let mut steps = Vec::new();
        for hook in &due {
            match hooks::last_run(&self.syncer.cluster, hook).await {
                Ok(live) => steps.push(self.decide(|situation, _| Step::for_failure_hook(hook, live, situation))),
                Err(problem) => self.findings.problems.push(problem),
            }
        }
        self.decide(|situation, state| decide::record_failure_hooks(state, situation, &due));
        self.syncer.keeper.write().await?;
        let (mut executor, settled) = self.executor();
        executor.apply(&Vec::from_iter(&steps), settled).await;
        Ok(())
    }

    fn begin(&mut self, plan: &Plan) {
        let (snapshot, rollout) = (&self.target.snapshot, self.target.rollout.clone());
        // A folder on disk stands in for the source that is stored.
        let stored = self.syncer.state().source.clone().filter(|_| snapshot.git.is_none());
        let default_namespace = self.syncer.setup.scope.default_namespace().to_owned();
        let source = SourceId { default_namespace, ..stored.unwrap_or_else(|| snapshot.source.clone()) };
        self.syncer.keeper.state.ended_requests = self.target.ended_requests;
        let approved = self.syncer.keeper.controls.approved().to_vec();
        let note = self.decide(|situation, state| decide::begin(state, rollout, source, plan, situation, &approved));
        self.report.notes.extend(note);
        if !self.is_dry_run() {
            self.syncer.keep_commits(Some(snapshot));
        }
    }

    /// A crash after any later write must find the new kinds and the holds in the state. The commit itself is worth a
    /// write of its own only if it touches a Job, or if another croft must learn of it before it sees the changes.
    fn must_store_intent(&self, plan: &Plan) -> bool {
        let keeper = &self.syncer.keeper;
        let Some(stored) = keeper.stored().filter(|stored| keeper.state.has_intent_of(stored)) else { return true };
        let mut are_runs =
            plan.steps().map(|step| step.placed.is_run()).chain(plan.prunable.iter().map(|live| live.key.is(JOB)));
        stored.status.revision_id() != keeper.state.status.revision_id()
            && are_runs.any(|is_run| is_run || self.syncer.may_have_company())
    }

    /// Lifts what a commit's trailer allows. Says whether git has yet to answer for the first time.
    async fn read_trailers(&mut self, plan: &Plan) -> bool {
        let Some(since) = decide::unread_trailers(&self.syncer.keeper.state.deletions) else { return false };
        let allowed =
            self.syncer.selector.archive.allowed_deletions(&self.syncer.setup, &self.target.snapshot, since).await;
        if let Evidence::Known(allowed) = &allowed {
            self.decide(|situation, state| decide::lift_by_trailers(&mut state.deletions, allowed, plan, situation));
        }
        self.await_git(&allowed, "deletions wait for git to tell whether a commit's trailer allows them");
        allowed.is_pending()
    }

    /// Reports that something waits for an answer that has not come, or whose last try failed.
    pub fn await_git<T>(&mut self, answer: &Evidence<T>, what_waits: &str) {
        if let Some(failure) = answer.failure() {
            let message = format!("{what_waits}: {}", failure.message);
            self.findings.problems.push(Problem::new(failure.reason, message).classed(Class::Delay));
        } else if answer.is_pending() {
            self.report.notes.push(Problem::new(Reason::Waiting, what_waits));
        }
    }

    pub fn go_on_soon(&mut self) {
        (self.report.is_unfinished, self.report.is_worth_waiting) = (true, true);
    }

    pub async fn read_health(&mut self) {
        if self.syncer.observer.read_health(&self.target.desired).await {
            self.syncer.timer.at_once();
        }
        self.decide(|situation, state| decide::record_jobs(&mut state.jobs, situation.desired, situation.observed));
    }

    /// Reports what is not healthy, and acts on it.
    async fn judge_health(&mut self, plan: &Plan, is_through: bool) {
        let has_waited = !is_through && self.has_an_order();
        if self.is_dry_run() {
            return;
        }
        if !(self.awaits_health() || has_waited) {
            // A later commit's waves may need the result of a Job that its TTL will have removed by then.
            if self.decide(|situation, state| decide::awaits_a_result(&state.jobs, situation)) {
                self.read_health().await;
            }
            return;
        }
        self.read_health().await;
        self.syncer.observer.diagnose().await;
        let mut verdict = health::judge(self, plan, is_through);
        self.findings.problems.append(&mut verdict.problems);
        self.findings.notes.append(&mut verdict.notes);
        health_checks::judge(self, plan).await;
        let is_rolling_out =
            OverallHealth::of(&self.findings.problems, &self.findings.notes, false) == OverallHealth::Progressing;
        self.report.is_worth_waiting |= self.awaits_health() && is_rolling_out;
        self.report.health =
            Some(OverallHealth::of(&self.findings.problems, &self.findings.notes, self.report.is_unfinished));
        if self.syncer.role != Role::Agent
            && self.syncer.observer.observed().failed_health_reads >= READS_BEFORE_GIVING_UP
        {
            let message = "the status of the objects could not be read, so their health is unknown. Run croft again";
            self.findings.problems.push(Problem::new(Reason::Unavailable, message));
            self.report.is_worth_waiting = false;
        }
        health::act(self, verdict).await;
    }
}
