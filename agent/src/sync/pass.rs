//! One pass, from the head of the branch to the stored status.

use std::collections::HashSet;

use croft_config::DriftMode;
use jiff::Timestamp;
use tokio::time::Instant;

use super::memory::Freshness;
use super::revision::Target;
use super::{Engine, Halt, Outcome, Progress, Role};
use crate::decide::Plan;
use crate::model::backoff::{Backoff, MINUTE};
use crate::model::key::{Collection, Key};
use crate::model::problem::{Problem, Reason};
use crate::model::state::{Phase, State, Token};
use crate::source::Head;

/// What a pass works with, and what it has to report so far.
pub(super) struct Pass<'a> {
    pub target: Target,
    pub plan: Plan,
    /// Whether `sync.onError: stop` has turned the commit down.
    pub is_stopped: bool,
    pub outcome: &'a mut Outcome,
    pub progress: &'a dyn Fn(Progress),
}

impl Engine {
    /// Brings the cluster as close to `head` as it can get without waiting. Dropping it is as safe as a crash.
    pub async fn pass(&mut self, head: &Head, progress: &dyn Fn(Progress)) -> Outcome {
        self.take_news();
        self.next_pass = None;
        let mut outcome = Outcome::default();
        let mut result = self.reconcile(head, &mut outcome, progress).await;
        if let Err(Halt::Failed(problem)) = &result {
            outcome.problems.push(problem.clone());
        }
        outcome.settle_phase(self.state.rollout.rolled_back.is_some(), self.is_dry_run());
        outcome.problems.extend(self.asides.problems.iter().cloned());
        outcome.notes.extend(self.asides.notes.iter().cloned());
        // `croft sync` tells its caller, and so writes nothing for a commit that it did not begin on.
        let has_begun = outcome.revision.is_some() && !self.is_dry_run() && self.state.source.is_some();
        let reports = self.role == Role::Agent || has_begun;
        if reports && self.freshness == Freshness::Current && !matches!(result, Err(Halt::Restart)) {
            self.record_status(&outcome, head);
            let written = self.write_state().await;
            if let Err(Halt::Failed(problem)) = &written {
                outcome.problems.push(problem.clone());
                outcome.phase = Phase::Failed;
            }
            result = written.and(result);
        }
        self.watch_state();
        match result {
            Ok(()) => self.halts = Backoff::default(),
            Err(Halt::Restart) if self.halts.failures < 3 => {
                self.halts.failures += 1;
                (outcome.is_worth_waiting, outcome.phase) = (true, Phase::Applying);
                self.pass_again_at(Instant::now());
            }
            Err(halt) => {
                if matches!(halt, Halt::Restart) {
                    let error = crate::api::StateError::Contended(self.cluster.instance.state().to_string());
                    outcome.problems.push(Problem::new(Reason::BadState, error.to_string()));
                    outcome.phase = Phase::Failed;
                }
                outcome.is_worth_waiting = false;
                self.next_pass = Some(self.halts.fail(MINUTE / 2));
            }
        }
        outcome
    }

    async fn reconcile(&mut self, head: &Head, outcome: &mut Outcome, progress: &dyn Fn(Progress)) -> Result<(), Halt> {
        let is_full = self.begin_full_pass();
        self.read_state().await?;
        self.check_compat(outcome)?;
        let pause = self.controls.pause_at(Timestamp::now()).filter(|_| self.role != Role::Preview).cloned();
        outcome.is_paused = pause.is_some();
        let Some(target) = self.choose(head, outcome).await? else { return Ok(()) };
        let desired = target.desired.clone();
        outcome.objects = desired.objects.len() + desired.refused.len();
        outcome.revision = Some(target.revision.clone());
        outcome.notes.extend(target.revision.notes.iter().chain(&desired.notes).cloned());
        self.list_collections(&desired).await;
        outcome.notes.extend(self.check_rights().await);
        if self.state.source.is_none() {
            self.check_first_install(&desired).await?;
        }
        if is_full {
            self.audit(&desired).await;
        }
        let planned_at = Instant::now();
        let plan = self.plan(&target).await?;
        let mut pass = Pass { target, plan, is_stopped: false, outcome, progress };
        let result = match pause {
            Some(pause) => {
                self.report_pause(&mut pass, &pause);
                Ok(())
            }
            None if self.is_dry_run() => self.rehearse(&mut pass).await,
            None => self.carry_out(&mut pass).await,
        };
        self.report(&mut pass, planned_at);
        self.set_aside_if_stopped(&pass);
        result
    }

    async fn carry_out(&mut self, pass: &mut Pass<'_>) -> Result<(), Halt> {
        self.record_refusals(pass);
        if !self.passes_dry_run(pass).await {
            return Ok(());
        }
        self.put_in_force(&pass.target.revision);
        // Nothing is written to a collection that cannot be listed. In a recovery, it may have members all the same.
        let may_have_members = |collection: &&Collection| self.store.is_listed(collection) || self.state.recovering;
        self.state.collections.extend(pass.target.desired.collections.keys().filter(may_have_members).cloned());
        self.note_changes(pass);
        self.decide_holds(pass).await;
        // A crash after any later write must find the new kinds and the holds in the state.
        if !self.is_dry_run() && !self.is_stored(|stored| self.state.has_intent_of(stored)) {
            self.write_state().await?;
        }
        let is_through = self.roll_out(pass).await;
        self.prune(pass, is_through).await;
        self.remember(pass);
        self.judge_health(pass, is_through).await;
        Ok(())
    }

    /// Goes through a pass with dry runs, and leaves the state as it was.
    async fn rehearse(&mut self, pass: &mut Pass<'_>) -> Result<(), Halt> {
        let before = self.state.clone();
        let result = self.carry_out(pass).await;
        self.state = before;
        if self.state.status.revision_id() != Some(&pass.target.revision.commit.id) {
            pass.outcome.head.get_or_insert_with(|| pass.target.revision.commit.clone());
        }
        if self.role == Role::Agent {
            let note = |written: &super::Written| {
                let message = format!("would be {}, were sync.dryRun off", written.change.action);
                Problem {
                    source: written.change.source.clone(),
                    ..Problem::new(Reason::DryRun, message).about(&written.change.object)
                }
            };
            let mut notes: Vec<_> = pass.outcome.written.iter().map(note).collect();
            notes.sort();
            pass.outcome.notes.extend(notes);
        }
        result
    }

    /// Brings the state's memory of single objects up to date, and retires collections that have emptied.
    fn remember(&mut self, pass: &Pass) {
        let desired = &pass.target.desired;
        let State { jobs, failed_jobs, baselines, settled, rollout, collections, .. } = &mut self.state;
        let has_baselines = !baselines.is_empty();
        let is_planned: HashSet<&Key> = pass.plan.steps.iter().map(|step| &step.placed.key).collect();
        for placed in &desired.objects {
            let tolerates = placed.options.drift == DriftMode::Tolerate;
            if has_baselines && !tolerates {
                baselines.set(placed.token(), None);
            }
            let is_current =
                || self.store.labelled(&placed.key).is_some_and(|live| live.facts.digest == Some(placed.digest));
            if tolerates && is_current() {
                baselines.set(placed.token(), Some(placed.manifest_token()));
            }
            if placed.options.expires && !is_planned.contains(&placed.key) && is_current() {
                jobs.set(placed.token(), Some(placed.manifest_token()));
            }
        }
        // A mistake that is then reverted must not make Jobs run again, or end what is tolerated.
        let may_be_undone = pass.outcome.held > 0 || desired.objects.is_empty() || rollout.rolled_back.is_some();
        let remembers_any =
            !(jobs.is_empty() && baselines.is_empty() && settled.is_empty() && rollout.unproven.is_empty());
        if remembers_any && !may_be_undone {
            let in_git: HashSet<_> = desired.mentioned.iter().map(Token::of).collect();
            [jobs, baselines, settled].into_iter().for_each(|map| map.retain(|object| in_git.contains(object)));
            [failed_jobs, &mut rollout.unproven]
                .into_iter()
                .for_each(|set| set.retain(|object| in_git.contains(object)));
        }
        let in_doubt: HashSet<_> = self.doubts.iter().map(|key| &key.collection).collect();
        let is_empty = |collection| {
            self.store.is_listed(collection) && !self.store.has_members(collection) && !in_doubt.contains(collection)
        };
        let over: Vec<_> =
            collections.iter().filter(|c| !desired.collections.contains_key(*c) && is_empty(*c)).cloned().collect();
        collections.retain(|collection| !over.contains(collection));
        self.state.retired.extend(over);
    }
}
