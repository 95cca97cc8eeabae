//! Making the writes that were decided, and taking in what became of each.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::write::{Applied, Removed, WriteError};
use super::{ChangeSet, Progress, Reach, Retries, ServerWarnings, Writer, Written};
use crate::api::{Account, ApiError};
use crate::decide::{self, Cause, Plan, Step};
use crate::desired::tier;
use crate::model::change::Action;
use crate::model::key::{Collection, Key, SECRET};
use crate::model::live::Live;
use crate::model::problem::Problem;
use crate::model::setup::Setup;
use crate::model::state::{AppLedger, TokenMap};
use crate::model::text::some_of;
use crate::observe::Observer;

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

/// Why a member goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    LeftGit,
    SpentHook,
}

impl Removal {
    fn in_words(self) -> &'static str {
        match self {
            Self::LeftGit => "was removed from git",
            Self::SpentHook => "is a hook that has done its work",
        }
    }
}

/// Whatever waits for its next try is left out.
pub struct Executor<'a> {
    pub writer: Writer<'a>,
    pub setup: &'a Setup,
    /// For the account of an object that git no longer has.
    pub apps: &'a AppLedger,
    pub reach: &'a Reach,
    pub observer: &'a mut Observer,
    pub retries: &'a mut Retries,
    pub warnings: &'a mut ServerWarnings,
    pub changes: &'a mut ChangeSet,
    pub progress: &'a dyn Fn(Progress),
}

impl Executor<'_> {
    /// Applies `steps`, tier by tier. `settled` takes note of the fields that the server drops.
    pub async fn apply(&mut self, steps: &[&Step], settled: &mut TokenMap) {
        let (ranked, writer, outages) = (self.ranked(steps), self.writer, Outages::default());
        (self.progress)(Progress::Planned(ranked.len()));
        if matches!(self.reach, Reach::Nothing) {
            return self.estimate(ranked.iter().map(|(_, step)| *step).collect()).await;
        }
        for group in ranked.chunk_by(|(a, _), (b, _)| a == b) {
            // A restart before its config is there would be for nothing.
            let store = &self.observer.observed().objects;
            let is_ready = |step: &Step| writer.dry_run || step.awaited().all(|config| store.is_current(config));
            let group: Vec<_> = group.iter().filter(|(_, step)| is_ready(step)).collect();
            // Until its answer is in, any of these may or may not have been written.
            group
                .iter()
                .filter(|_| !writer.dry_run)
                .for_each(|(_, step)| self.observer.set_confirmed(&step.placed.key, false));
            let results = stream::iter(group).map(async |(_, step)| (*step, outages.apply(&writer, step).await));
            let mut results = std::pin::pin!(results.buffer_unordered(self.setup.concurrency()));
            while let Some((step, result)) = results.next().await {
                let placed = &step.placed;
                match result {
                    Ok(applied) => self.take_applied(step, applied, settled),
                    Err(error) if writer.dry_run && awaits_another(step, &error, steps) => {
                        let action = if step.live.is_some() { Action::Updated } else { Action::Created };
                        let written = Written::new(&placed.key, placed.object.api_version(), None, action);
                        self.announce(Written { after: Some(placed.manifest()), ..written });
                    }
                    Err(error) if self.is_lost_race(&placed.key, &error) || self.may_get_its_rights(step, &error) => {}
                    Err(error) => self.fail(step, &error),
                }
            }
        }
    }

    async fn estimate(&mut self, steps: Vec<&Step>) {
        let writer = self.writer;
        let results = stream::iter(steps).map(async |step| (step, writer.estimate(step).await));
        for (step, result) in results.buffered(self.setup.concurrency()).collect::<Vec<_>>().await {
            match result {
                Ok(written) => self.announce(written),
                Err(error) => self.fail(step, &error),
            }
        }
    }

    /// The steps that are due, in order. What failed before comes last, so that nothing waits for it.
    fn ranked<'s>(&self, steps: &[&'s Step]) -> Vec<(impl Ord + Copy + use<>, &'s Step)> {
        let is_due = |step: &&Step| {
            let key = &step.placed.key;
            self.reach.covers(key)
                && self.retries.is_due(key)
                && (!step.cause.is_repair() || self.retries.fights.may_repair(key))
        };
        // One app's waves say nothing of another's, so the first of each go together.
        let mut waves = HashMap::<_, BTreeSet<_>>::new();
        steps.iter().for_each(|step| _ = waves.entry(step.placed.object.app()).or_default().insert(step.wave()));
        let rank = |step @ Step { placed, .. }: &Step| {
            let failed = self.retries.failures().get(&placed.key);
            let failed_before =
                failed.is_some_and(|failure| failure.change.is_none_or(|token| token == placed.manifest_token()));
            let earlier = waves.get(&placed.object.app()).map_or(0, |waves| waves.range(..step.wave()).count());
            (failed_before, earlier, tier(&placed.key.collection))
        };
        let mut ranked: Vec<_> = steps.iter().copied().filter(is_due).map(|step| (rank(step), step)).collect();
        // So that what fails for good cannot always be in the way of what would now succeed.
        if ranked.iter().any(|((failed_before, ..), _)| *failed_before) {
            fastrand::shuffle(&mut ranked);
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked
    }

    /// Has the server check all the changes of `plan`, and records which would fail.
    pub async fn dry_run(&mut self, plan: &Plan) {
        let writer = Writer { dry_run: true, detail: super::Detail::Metadata, ..self.writer };
        let changes: Vec<_> = plan.possible_changes().collect();
        let due: Vec<_> = changes.iter().filter(|step| self.retries.is_due(&step.placed.key)).collect();
        let results = stream::iter(due).map(async |step| (step, writer.apply(step).await));
        for (step, result) in results.buffer_unordered(self.setup.concurrency()).collect::<Vec<_>>().await {
            match result {
                Err(error) if !awaits_another(step, &error, &changes) => self.fail(step, &error),
                _ => self.retries.succeed(&step.placed.key),
            }
        }
    }

    /// Deletes `objects`, or with [`Action::Released`] removes croft's marks from them.
    pub async fn remove(&mut self, objects: &[&Arc<Live>], action: Action, why: Removal) {
        let (writer, resources) = (self.writer, &self.observer.observed().resources);
        let due = objects.iter().filter(|live| self.reach.covers(&live.key) && self.retries.is_due(&live.key));
        let mut due: Vec<_> =
            due.filter_map(|live| Some((live, resources.get(&live.key.collection)?.clone()))).collect();
        let apps = self.apps;
        let account = |live: &Live| apps.get(live.facts.app.as_ref()?)?.account.as_ref().map(Account::new);
        due.retain(|(live, _)| {
            let refusal = account(live).and_then(|account| account.check(&self.setup.scope).err());
            refusal.map(|problem| self.fail_to_remove(&live.key, action, why, problem)).is_none()
        });
        (self.progress)(Progress::Planned(due.len()));
        let may_ask = !matches!(self.reach, Reach::Nothing);
        let results = stream::iter(&due).map(async |(live, resource)| {
            let account = account(live);
            let left = match action {
                _ if !may_ask => Ok(None),
                Action::Released => writer.release(resource, live, account.as_ref()).await.map(Some),
                _ => writer.delete(resource, live, account.as_ref()).await.map(|removed| match removed {
                    Removed::Gone => None,
                    Removed::Terminating(live) => Some(*live),
                }),
            };
            (live, resource, left)
        });
        let mut results = std::pin::pin!(results.buffer_unordered(self.setup.concurrency()));
        while let Some((live, resource, left)) = results.next().await {
            let key = &live.key;
            match left {
                Ok(left) => {
                    self.retries.succeed(key);
                    if !writer.dry_run {
                        self.changes.terminating.extend(
                            left.as_ref()
                                .filter(|_| action == Action::Deleted && why == Removal::LeftGit)
                                .map(decide::terminating),
                        );
                        self.observer.record_removed(live, left);
                    }
                    let mut written = Written::new(key, &resource.api_version, Some(&live.uid), action);
                    written.change.detail = (why == Removal::SpentHook).then(|| "by its hook's delete policy".into());
                    self.announce(written);
                }
                Err(error) if self.is_lost_race(key, &error) => {}
                Err(error) => self.fail_to_remove(key, action, why, error.problem(key.is(SECRET))),
            }
        }
    }

    fn fail_to_remove(&mut self, key: &Key, action: Action, why: Removal, cause: Problem) {
        let message = format!("{}, but could not be {action}: {}", why.in_words(), cause.message);
        self.retries.fail(key, Problem { message, ..cause }.about(key), None);
    }

    /// The server takes a moment to heed a role or a binding that this pass has written.
    fn may_get_its_rights(&mut self, Step { placed, .. }: &Step, error: &WriteError) -> bool {
        let Some(account) = placed.options.account.as_deref().filter(|_| error.is_denial()) else { return false };
        let is_early = self.changes.written.iter().any(|written| written.change.object.grants_rights())
            && self.retries.race(&placed.key);
        if is_early {
            self.writer.cluster.forget_rights_of(account);
            self.changes.lost_a_race = true;
        }
        is_early
    }

    /// Notes what a failed write leaves unknown. Says whether it only lost a race, so that the next pass can follow at once.
    fn is_lost_race(&mut self, key: &Key, error: &WriteError) -> bool {
        (self.progress)(Progress::Done(None));
        let is_plain_refusal = match error {
            WriteError::NoRoom(_) => true,
            WriteError::Access(_) => error.api().is_none_or(|error| !error.is_outage()),
            WriteError::Immutable { .. } | WriteError::TakesData(_) | WriteError::AtWork | WriteError::NotTried => true,
            WriteError::Stale | WriteError::Replacing | WriteError::MarksDropped => false,
        };
        self.observer.set_confirmed(key, is_plain_refusal);
        let is_lost_race = matches!(error, WriteError::Stale | WriteError::Replacing) && self.retries.race(key);
        self.changes.lost_a_race |= is_lost_race;
        is_lost_race
    }

    fn fail(&mut self, step @ Step { placed, cause, .. }: &Step, error: &WriteError) {
        let change = (!cause.is_repair()).then(|| placed.manifest_token());
        self.retries.fail(&placed.key, placed.locate(error.problem(self.reach.hides_errors(step))), change);
    }

    fn take_applied(&mut self, step: &Step, applied: Applied, settled: &mut TokenMap) {
        let (placed, key, is_repair) = (&step.placed, &step.placed.key, step.cause.is_repair());
        let Applied { action, mut remarks, drift: found, warnings, live, before, after } = applied;
        self.warnings.record(step, &warnings);
        // A controller only added its own entries. The write changed no value, and took note of them.
        let is_bookkeeping = remarks.is_empty() && found.as_ref().is_some_and(|drift| drift.fields.is_empty());
        match &step.cause {
            Cause::Drift(drift) => remarks.insert(0, found.as_ref().unwrap_or(drift).to_string()),
            Cause::Deleted => remarks.insert(0, "deleted by someone else".into()),
            Cause::Marks => remarks.insert(0, "croft's label or annotations were removed".into()),
            Cause::Moved => remarks.insert(0, match placed.object.app() {
                Some(app) => format!("now belongs to {app}"),
                None => "now belongs to no app".into(),
            }),
            Cause::Adopt if live.facts.flux_mark.is_some() && !self.setup.is_flux_v1() => remarks.push(
                "Flux v1 applied it, but compat is off, so croft deletes what is removed from git. For Flux's defaults, set `compat: flux-v1`".into(),
            ),
            Cause::New | Cause::Commit | Cause::Adopt => {}
        }
        remarks.extend(
            step.restart.as_ref().map(|restart| {
                format!("restarted for {}", some_of(restart.configs.iter().map(|config| &config.key), 3))
            }),
        );
        let mut written = Written::new(key, placed.object.api_version(), Some(&live.uid), action);
        written.change.source = Some(placed.object.source().to_string());
        written.change.detail = (!remarks.is_empty()).then(|| remarks.join("; "));
        self.retries.succeed(key);
        if self.writer.dry_run && is_bookkeeping {
            return (self.progress)(Progress::Done(None));
        }
        if self.writer.dry_run {
            return self.announce(Written { before, after, ..written });
        }
        // A fight is reported once, and not each of its repairs.
        let is_quiet = is_bookkeeping || is_repair && self.retries.fights.is_fight(key);
        match remarks.first().filter(|_| is_repair) {
            Some(_) if is_bookkeeping => {}
            Some(drift) => self.retries.fights.repaired(key, drift),
            None => self.retries.fights.end(key),
        }
        if !matches!(step.cause, Cause::Marks | Cause::Moved) {
            settled.set(
                placed.token(),
                decide::settled_token(placed, &live, &self.writer.cluster.instance, step.autoscaled),
            );
        }
        self.observer.record_applied(live, after, !is_repair);
        if is_quiet { (self.progress)(Progress::Done(None)) } else { self.announce(written) }
    }

    fn announce(&mut self, written: Written) {
        (self.progress)(Progress::Done(Some(&written.change)));
        self.changes.written.push(written);
    }
}

/// Whether a dry run failed only for want of something that `steps` create before it: a namespace, an account, a role.
fn awaits_another(step: &Step, error: &WriteError, steps: &[&Step]) -> bool {
    if error.is_denial() && step.placed.options.account.is_some() {
        let may_grant = |other: &&Step| {
            other.placed.key.grants_rights() && other.placed.options.account != step.placed.options.account
        };
        return steps.iter().any(may_grant);
    }
    let Some(status) = error.api().and_then(ApiError::status) else { return false };
    let words: HashSet<_> = status.message.split([' ', '"']).collect();
    let is_missed = |other: &&Step| {
        let key = &other.placed.key;
        other.live.is_none() && tier(&key.collection) < tier(&step.placed.key.collection) && words.contains(&*key.name)
    };
    matches!(status.code, 403 | 404) && words.contains("found") && steps.iter().any(is_missed)
}
