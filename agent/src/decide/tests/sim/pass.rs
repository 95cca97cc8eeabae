//! One pass of the agent, in the order of `sync/pass.rs`, `roll_out.rs` and `prune.rs`. Each retry is due at once.

use croft_config::OnError;
use jiff::Timestamp;
use tokio::time::Instant;

use super::oracle::{self, Truth};
use super::repository::number;
use super::selector::{Target, render_of, select};
use super::{Fault, Memory, Question, Sim, Status};
use crate::decide::tests::manifest::applied;
use crate::decide::{
    self, Answers, Dependents, Event, Failure, Gate, Grounds, Passage, Plan, Ruling, Situation, Step, Users, Walk,
    advance,
};
use crate::model::evidence::Evidence;
use crate::model::key::JOB;
use crate::model::live::Live;
use crate::model::problem::{Problem, Reason};
use crate::model::state::{State, Token};
use crate::observe::health::has_health;

/// What a pass did, by the objects' names, and what it said.
#[derive(Debug, Default)]
pub struct Outcome {
    pub applied: Vec<String>,
    pub deleted: Vec<String>,
    pub released: Vec<String>,
    /// The one that was not open.
    pub gate: Option<Gate>,
    /// Notes too.
    pub problems: Vec<Problem>,
}

impl Outcome {
    pub fn writes(&self) -> usize {
        self.applied.len() + self.deleted.len() + self.released.len()
    }

    pub fn says(&self, reason: Reason) -> bool {
        self.problems.iter().any(|problem| problem.reason == reason)
    }
}

enum Halt {
    Crash,
    /// By `sync.onError: stop`.
    Stopped(Problem),
}

impl Sim {
    pub fn pass(&mut self) -> Outcome {
        self.pass_killed_after(usize::MAX)
    }

    /// The agent is killed once it has stored its intent and made that many writes.
    pub fn pass_killed_after(&mut self, writes: usize) -> Outcome {
        let (mut outcome, mut obstacles) = (Outcome::default(), Vec::new());
        self.seconds += 1;
        self.catch_up();
        while let Some(target) = select(self, &obstacles, &mut outcome) {
            self.list(&target.commit.desired);
            let has_a_last_good = self.in_force().is_some_and(|in_force| in_force != target.number);
            match (SimPass { sim: self, target: &target, outcome: &mut outcome, writes, lost_a_race: false }).run() {
                Err(Halt::Crash) => {
                    self.oracle.crashed(&outcome.applied);
                    self.restart();
                    return outcome;
                }
                Err(Halt::Stopped(stop)) if target.is_head && has_a_last_good => obstacles.push(stop),
                Err(Halt::Stopped(stop)) => {
                    outcome.problems.push(stop);
                    break;
                }
                Ok(()) => break,
            }
        }
        self.store();
        outcome
    }

    fn store(&mut self) {
        self.stored = Some(oracle::checked_json(&self.memory.state));
    }
}

struct SimPass<'a> {
    sim: &'a mut Sim,
    target: &'a Target,
    outcome: &'a mut Outcome,
    writes: usize,
    lost_a_race: bool,
}

impl SimPass<'_> {
    fn run(mut self) -> Result<(), Halt> {
        let Target { commit, rollout, .. } = self.target;
        let Memory { state, observed, .. } = &mut self.sim.memory;
        if state.source.is_none() {
            state.recovering |= observed.objects.members().next().is_some();
            if !state.recovering && !observed.unreadable.is_empty() {
                return Ok(());
            }
        }
        decide::record_jobs(&mut state.jobs, &commit.desired, observed);
        self.sim.look_up(&commit.desired);
        let plan = &self.decide(|situation, state| Plan::new(situation, state, rollout));
        self.outcome.problems.extend(plan.notes.iter().cloned());
        let pending = self.decide(|situation, _| plan.pending(situation));
        self.sim.memory.failures.retain(|key, _| pending.contains(key));
        self.stop_on_error(plan)?;

        self.begin(plan)?;
        let is_through = self.apply_waves(plan)?;
        self.prune(plan, is_through)?;
        self.judge_health(plan, is_through);
        self.decide(|situation, state| decide::finish(state, plan, situation));
        self.judge(|oracle, truth| oracle.pass_ended(truth));
        Ok(())
    }

    fn decide<T>(&mut self, decision: impl FnOnce(&Situation, &mut State) -> T) -> T {
        let Sim { memory: Memory { state, observed, failures, .. }, setup, instance, seconds, .. } = &mut *self.sim;
        let (snapshot, desired) = (&self.target.commit.snapshot, &self.target.commit.desired);
        let now = Timestamp::from_second(*seconds).unwrap();
        decision(&Situation { snapshot, desired, observed, failures, settings: &setup.settings, instance, now }, state)
    }

    fn judge(&mut self, judgement: impl FnOnce(&mut oracle::Oracle, &Truth)) {
        let Sim { oracle, repository, cluster, faults, setup, .. } = &mut *self.sim;
        let (number, is_head, settings) = (self.target.number, self.target.is_head, &setup.settings);
        judgement(oracle, &Truth { repository, cluster, faults, settings, number, is_head });
    }

    fn stop_on_error(&mut self, plan: &Plan) -> Result<(), Halt> {
        let has_changes = plan.changes().next().is_some() || !plan.prunable.is_empty();
        if self.sim.setup.settings.sync.on_error != OnError::Stop || !has_changes {
            return Ok(());
        }
        plan.changes().for_each(|step| _ = self.is_accepted(step));
        let Some(stop) = self.decide(|situation, _| decide::stop_on_error(plan, situation)) else { return Ok(()) };
        self.sim.oracle.tally.stops += 1;
        if self.sim.in_force().is_none_or(|in_force| in_force == self.target.number) {
            plan.steps().filter(|step| step.cause.is_repair()).try_for_each(|step| self.apply(step))?;
        }
        Err(Halt::Stopped(stop))
    }

    fn begin(&mut self, plan: &Plan) -> Result<(), Halt> {
        let Target { number: commit, commit: rendered, rollout, .. } = self.target;
        let (source, approved) = (rendered.snapshot.source.clone(), self.sim.approved.clone());
        let note =
            self.decide(|situation, state| decide::begin(state, rollout.clone(), source, plan, situation, &approved));
        self.outcome.problems.extend(note);
        if let Some(since) = decide::unread_trailers(&self.sim.memory.state.deletions).map(number)
            && let Evidence::Known(allowed) =
                self.sim.ask(Question::Trailers, |git| git.allowed_deletions(*commit, since))
        {
            self.decide(|situation, state| decide::lift_by_trailers(&mut state.deletions, &allowed, plan, situation));
        }
        let was_last_completed = self.sim.memory.state.rollout.completed.as_deref().map(number) == Some(*commit);
        self.judge(|oracle, truth| oracle.began(truth, was_last_completed));
        let (state, stored) = (&self.sim.memory.state, self.sim.stored_state());
        let mut written = plan.steps().map(|step| &step.placed.key).chain(plan.prunable.iter().map(|live| &live.key));
        let is_new_commit = state.status.revision != stored.status.revision;
        if !state.has_intent_of(&stored) || (is_new_commit && written.any(|key| key.is(JOB))) {
            self.sim.store();
        }
        self.survive()
    }

    fn survive(&self) -> Result<(), Halt> {
        if self.outcome.writes() < self.writes { Ok(()) } else { Err(Halt::Crash) }
    }

    fn apply_waves(&mut self, plan: &Plan) -> Result<bool, Halt> {
        let mut walk = Walk::new(plan);
        while let Some(steps) = walk.next_round() {
            let mut due = decide::unheld(steps, &self.sim.memory.state.deletions);
            due.sort_by_key(|step| (step.wave(), crate::desired::tier(&step.placed.key.collection)));
            due.into_iter().try_for_each(|step| self.apply(step))?;
            if walk.needs_health() {
                self.sim.read_health(&self.target.commit.desired);
                self.decide(|situation, state| walk.check(situation, state, &Answers::new()));
            }
        }
        let Passage { through, mut gates, causes, .. } = walk.finish(&[]);
        self.sim.oracle.tally.closed_gates += gates.len();
        self.outcome.gate = gates.pop();
        self.outcome.problems.extend(causes);
        Ok(through.is_all() && !self.lost_a_race)
    }

    /// The server's answer to an apply, or to its dry run.
    fn is_accepted(&mut self, Step { placed, cause, replacement, .. }: &Step) -> bool {
        let (key, failures) = (&placed.key, &mut self.sim.memory.failures);
        let old_job = self.sim.cluster.objects.get(key).filter(|_| key.is(JOB));
        let problem = if self.sim.faults.contains(&Fault::Apply(key.clone())) {
            placed.problem(Reason::Invalid, "denied")
        } else if let Some(Err(remedy)) = old_job.map(|job| replacement.check(job.status != Status::Progressing)) {
            placed.problem(Reason::Immutable, remedy)
        } else {
            failures.remove(key);
            return true;
        };
        failures
            .insert(key.clone(), Failure { problem, change: (!cause.is_repair()).then(|| placed.manifest_token()) });
        false
    }

    /// Each write has the UID as a precondition.
    fn loses_a_race(&mut self, live: &Live) -> bool {
        let is_lost = self.sim.cluster.objects.get(&live.key).is_none_or(|resident| resident.uid() != live.uid);
        self.sim.memory.observed.unconfirmed.extend(is_lost.then(|| live.key.clone()));
        self.lost_a_race |= is_lost;
        is_lost
    }

    fn apply(&mut self, step: &Step) -> Result<(), Halt> {
        if step.live.as_ref().is_some_and(|live| self.loses_a_race(live)) || !self.is_accepted(step) {
            return Ok(());
        }
        let key = &step.placed.key;
        self.judge(|oracle, truth| oracle.applying(truth, key));
        let Sim { cluster, repository, instance, memory: Memory { observed, followed, .. }, .. } = &mut *self.sim;
        cluster.apply(&repository.commits[self.target.number].objects[key], applied(&step.placed, instance));
        let reading = has_health(&key.collection).then(|| cluster.objects[key].reading());
        // A watch begins at the reply's version, however late it is started.
        if reading.is_some() && followed.insert(key.collection.clone()) {
            cluster.health_events.retain(|event| event.resident.manifest.key.collection != key.collection);
        }
        observed.health.take_reply(key, reading, !step.cause.is_repair(), Instant::now());
        observed.objects.record(key, Some(cluster.objects[key].live(instance)));
        self.outcome.applied.push(key.name.to_string());
        self.survive()
    }

    fn prune(&mut self, plan: &Plan, is_through: bool) -> Result<(), Halt> {
        let handovers = &if is_through && self.decide(|situation, _| decide::needs_handovers(plan, situation)) {
            let since = self.sim.memory.state.rollout.completed.as_deref().map(number);
            self.sim.ask(Question::Handovers, |git| git.handovers(self.target.number, since))
        } else {
            Evidence::PENDING
        };
        self.decide(|situation, state| decide::review_after_applies(state, plan, situation, handovers, is_through));
        for live in &plan.orphans {
            let (key, sim) = (&live.key, &self.sim);
            let user = sim.ask(Question::Users, |_| sim.cluster.in_use.contains(key).then(|| "a pod".to_owned()));
            let users = &Users::from([(key.clone(), user)]);
            let dependents = &Dependents::from([(key.clone(), Evidence::Known(None))]);
            let ruling = self.decide(|situation, state| {
                decide::deletion(
                    live,
                    &Grounds {
                        situation,
                        ledger: &state.deletions,
                        is_through,
                        handovers,
                        users,
                        dependents,
                        awaits_account: None,
                    },
                )
            });
            match ruling {
                Ruling::Delete | Ruling::Release => self.remove(live, ruling == Ruling::Delete)?,
                Ruling::Postpone(problem) => {
                    self.sim.memory.failures.insert(key.clone(), Failure { problem, change: None });
                }
                Ruling::Keep(problem) | Ruling::Stuck(problem) => self.outcome.problems.push(problem),
                Ruling::Wait | Ruling::AskForUsers | Ruling::AskForDependents => {}
            }
        }
        Ok(())
    }

    /// What is released leaves the model too: it is no member any more.
    fn remove(&mut self, live: &Live, is_deleted: bool) -> Result<(), Halt> {
        let key = &live.key;
        if self.sim.cluster.objects.contains_key(key) {
            self.judge(|oracle, truth| oracle.removing(truth, key, is_deleted));
            self.sim.cluster.delete(key);
            if is_deleted { &mut self.outcome.deleted } else { &mut self.outcome.released }.push(key.name.to_string());
        }
        let Memory { state, observed, failures, .. } = &mut self.sim.memory;
        failures.remove(key);
        observed.objects.record_deleted(live);
        state.deletions.cleared.remove(&Token::of(key));
        state.deletions.allowed.remove(&Token::of(key));
        self.survive()
    }

    fn judge_health(&mut self, plan: &Plan, is_through: bool) {
        let Target { number: commit, commit: rendered, is_head, .. } = self.target;
        self.sim.read_health(&rendered.desired);
        let verdict = self.decide(|situation, state| decide::judge_health(plan, situation, state, is_through));
        self.outcome.problems.extend(verdict.problems.into_iter().chain(verdict.notes));
        if verdict.is_proven {
            self.decide(|situation, state| decide::prove(state, situation, *is_head));
        }
        let state = &mut self.sim.memory.state;
        let has_a_way_back = state.rollout.healthy.as_deref().is_some_and(|healthy| number(healthy) != *commit);
        if let Some(cause) = verdict.rollback_cause.filter(|_| has_a_way_back) {
            advance(state, Event::Failed { render: render_of(rendered), cause: &cause });
            self.judge(|oracle, truth| oracle.rolled_back(truth));
        }
    }
}
