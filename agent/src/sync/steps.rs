//! Applying steps, and taking in what became of each.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::pass::Pass;
use super::{Engine, Progress, Written};
use crate::api::ApiError;
use crate::apply::{Applied, WriteError, Writer};
use crate::decide::{self, Cause, Step};
use crate::desired::tier;
use crate::model::key::{AUTOSCALER, Collection, Key};
use crate::model::problem::Action;

/// After this many outages in a row, the rest of a collection would only wait out its deadlines.
const OUTAGES_IN_A_ROW: usize = 8;

/// The outages in a row of each collection.
#[derive(Default)]
struct Outages(RefCell<HashMap<Collection, usize>>);

impl Outages {
    /// Applies `step`, unless its collection is down.
    async fn apply(&self, writer: &Writer<'_>, step: &Step) -> Result<Applied, WriteError> {
        let collection = &step.placed.key.collection;
        if self.0.borrow().get(collection).is_some_and(|count| *count >= OUTAGES_IN_A_ROW) {
            return Err(WriteError::NotTried);
        }
        let result = writer.apply(step).await;
        let mut outages = self.0.borrow_mut();
        if result.as_ref().err().and_then(WriteError::api).is_some_and(ApiError::is_outage) {
            *outages.entry(collection.clone()).or_default() += 1;
        } else {
            outages.remove(collection);
        }
        result
    }
}

impl Engine {
    /// Applies those of `steps` that are due, tier by tier. What failed before comes last, so that nothing waits for it.
    pub(super) async fn apply_steps(&mut self, pass: &mut Pass<'_>, steps: &[Step]) {
        let mut due = Vec::new();
        for step in steps.iter().filter(|step| self.failures.is_due(&step.placed.key)).collect::<Vec<_>>() {
            match self.failures.repair_waits(&step.placed.key).filter(|_| step.cause.is_repair()) {
                Some(time) => self.pass_again_at(time),
                None => due.push(step),
            }
        }
        let rank = |step: &Step| {
            let failed = self.failures.get(&step.placed.key);
            let failed_before =
                failed.is_some_and(|failure| failure.change.is_none_or(|token| token == step.placed.manifest_token()));
            (failed_before, step.placed.options.wave, tier(&step.placed.key.collection))
        };
        let mut ranked: Vec<_> = due.into_iter().map(|step| (rank(step), step)).collect();
        // So that what fails for good cannot always be in the way of what would now succeed.
        if ranked.iter().any(|((failed_before, ..), _)| *failed_before) {
            fastrand::shuffle(&mut ranked);
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        (pass.progress)(Progress::Planned(ranked.len()));
        let cluster = self.cluster.clone();
        let writer = self.writer(&cluster, self.reads_health(&pass.target.desired));
        let outages = Outages::default();
        for group in ranked.chunk_by(|(a, _), (b, _)| a == b) {
            // Until its answer is in, any of these may or may not have been written.
            self.doubts.extend(group.iter().filter(|_| !writer.dry_run).map(|(_, step)| step.placed.key.clone()));
            let results = stream::iter(group).map(async |(_, step)| (*step, outages.apply(&writer, step).await));
            let mut results = std::pin::pin!(results.buffer_unordered(self.concurrency()));
            while let Some((step, result)) = results.next().await {
                match result {
                    Ok(applied) => self.take_applied(pass, step, applied),
                    Err(error) if writer.dry_run && awaits_another(step, &error, steps) => {
                        let mut written =
                            Written::new(&step.placed.key, step.placed.object.api_version(), "", Action::Created);
                        (written.after, written.secret) = (Some(step.placed.manifest()), step.placed.is_secret());
                        self.announce(pass, written);
                    }
                    Err(error) => {
                        (pass.progress)(Progress::Done(None));
                        if !self.is_worth_a_new_look(pass, &step.placed.key, &error) {
                            self.fail_step(step, &error);
                        }
                    }
                }
            }
        }
    }

    /// Notes what a failed write leaves in doubt. Says whether it only lost a race, so that the next pass can follow at once.
    pub(super) fn is_worth_a_new_look(&mut self, pass: &mut Pass, key: &Key, error: &WriteError) -> bool {
        let is_plain_refusal = match error {
            WriteError::Access(_) => error.api().is_none_or(|error| !error.is_outage()),
            WriteError::Immutable { .. } | WriteError::NotTried => true,
            WriteError::Stale | WriteError::Replacing | WriteError::MarksDropped => false,
        };
        if is_plain_refusal {
            self.doubts.remove(key);
        } else {
            self.doubts.insert(key.clone());
        }
        let lost_a_race = matches!(error, WriteError::Stale | WriteError::Replacing) && self.failures.race(key);
        if lost_a_race {
            (pass.outcome.is_unfinished, pass.outcome.is_worth_waiting) = (true, true);
            self.pass_again_at(Instant::now());
        }
        lost_a_race
    }

    pub(super) fn fail_step(&mut self, step: &Step, error: &WriteError) {
        let placed = &step.placed;
        let problem = error.problem(placed.is_secret()).about(&placed.key).at(placed.object.source());
        self.failures.fail(&placed.key, problem, (!step.cause.is_repair()).then(|| placed.manifest_token()));
    }

    fn take_applied(&mut self, pass: &mut Pass, step: &Step, applied: Applied) {
        let (placed, key) = (&step.placed, &step.placed.key);
        let Applied { action, mut remarks, live, before, after } = applied;
        match &step.cause {
            Cause::Drift(drift) => remarks.insert(0, drift.to_string()),
            Cause::Deleted => remarks.insert(0, "deleted by someone else".into()),
            Cause::Marks => remarks.insert(0, "croft's marks removed".into()),
            Cause::Adopt if live.facts.flux_mark.is_some() && !self.setup.is_flux_v1() => remarks.push(
                "it has Flux v1's mark, but compat is off, so croft's defaults hold and it prunes. For Flux's, set `compat: flux-v1`".into(),
            ),
            Cause::New | Cause::Commit | Cause::Adopt => {}
        }
        let mut written = Written::new(key, placed.object.api_version(), &live.uid, action);
        written.change.source = Some(placed.object.source().to_string());
        written.change.detail = (!remarks.is_empty()).then(|| remarks.join("; "));
        written.secret = placed.is_secret();
        self.failures.succeed(key);
        if self.is_dry_run() {
            (written.before, written.after) = (before, after);
            return self.announce(pass, written);
        }
        // A fight is reported once, and not each of its repairs.
        let is_quiet = step.cause.is_repair() && self.failures.is_fight(key);
        match remarks.first().filter(|_| step.cause.is_repair()) {
            Some(drift) => self.failures.repaired(key, drift),
            None => self.failures.end_fight(key),
        }
        if step.cause != Cause::Marks {
            self.state
                .settled
                .set(placed.token(), decide::settled_token(placed, &live, &self.cluster.instance, step.autoscaled));
        }
        if placed.options.expires {
            self.state.jobs.set(placed.token(), Some(placed.manifest_token()));
        }
        if key.is(AUTOSCALER) {
            self.autoscalers.targets.clear();
        }
        self.tracker.take_reply(key, after.filter(|_| placed.has_health()), !step.cause.is_repair());
        self.suspects.remove(key);
        self.doubts.remove(key);
        self.store.inherited.retain(|inherited| inherited.key != *key);
        self.store.record(key, Some(live));
        if is_quiet { (pass.progress)(Progress::Done(None)) } else { self.announce(pass, written) }
    }

    pub(super) fn announce(&self, pass: &mut Pass, written: Written) {
        (pass.progress)(Progress::Done(Some(&written.change)));
        pass.outcome.written.push(written);
    }
}

/// Whether a dry run failed only for want of something that `steps` create before it: a namespace, an account, a role.
pub(super) fn awaits_another(step: &Step, error: &WriteError, steps: &[Step]) -> bool {
    let Some(status) = error.api().and_then(ApiError::status) else { return false };
    let words: HashSet<_> = status.message.split([' ', '"']).collect();
    let is_missed = |other: &Step| {
        let key = &other.placed.key;
        other.live.is_none() && tier(&key.collection) < tier(&step.placed.key.collection) && words.contains(&*key.name)
    };
    matches!(status.code, 403 | 404) && words.contains("found") && steps.iter().any(is_missed)
}
