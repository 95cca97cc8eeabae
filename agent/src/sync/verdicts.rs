//! What health decides: whether the next wave may go, and whether a commit is rolled back.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;
use tokio::time::Instant;

use super::news::Watch;
use super::pass::Pass;
use super::tracker::Sighting;
use super::{Engine, Role};
use crate::api::{AccessError, Need, Request, Resource};
use crate::desired::{Desired, Placed, Wave};
use crate::model::backoff::{Backoff, MINUTE};
use crate::model::key::{Collection, JOB, Key};
use crate::model::problem::{Reason, some_of};
use crate::model::state::{OverallHealth, Token};
use crate::model::text::one_line;
use crate::observe::health::{self, Health};

/// For how many objects at a time pods are asked for a cause.
const EXPLAINED_AT_ONCE: usize = 5;
/// How often `croft sync` tries to read a status. The agent never gives up, since that would lead to a rollback.
const READS_BEFORE_FAILING: u32 = 5;

pub(super) enum Gate {
    Open,
    /// With the objects that it waits for.
    Waiting(String),
    Failed(String),
}

impl Engine {
    pub(super) fn reads_health(&self, desired: &Desired) -> bool {
        let has_waves = || {
            desired.objects.first().map(|first| first.options.wave)
                != desired.objects.last().map(|last| last.options.wave)
        };
        matches!(self.role, Role::Agent | Role::Once { wait: true }) || has_waves()
    }

    /// Takes what a watch or a read saw. If that changes something, says whether it must be acted on at once.
    pub(super) fn take_sighting(&mut self, seen: Sighting) -> Option<bool> {
        if !self.tracker.is_news(&seen) {
            return None;
        }
        let (token, has_failed) = (Token::of(&seen.key), matches!(seen.health, Health::Failed(_)));
        if seen.key.is(JOB) {
            match seen.health {
                // Deleted before it finished, so it has not run.
                Health::Progressing(_) if seen.is_gone => self.state.jobs.set(token, None),
                Health::Progressing(_) => {}
                _ => self.failures.hurry(&seen.key),
            }
            if has_failed && self.state.jobs.get(token).is_some() {
                self.state.failed_jobs.insert(token);
            } else {
                self.state.failed_jobs.remove(&token);
            }
        }
        let is_gone = seen.is_gone;
        if is_gone {
            self.doubt_presence(&seen.key);
        }
        self.tracker.take(seen).then(|| has_failed || is_gone || !self.tracker.is_progressing())
    }

    /// Only the agent has a watch that tells it of a deletion.
    fn doubt_presence(&mut self, key: &Key) {
        if self.role != Role::Agent && self.store.labelled(key).is_some() {
            self.doubts.insert(key.clone());
            self.pass_again_at(Instant::now());
        }
    }

    /// Reads the objects whose health is not known, and watches those that are not healthy.
    async fn read_health(&mut self, desired: &Desired) {
        self.tracker.retain(|key| desired.mentioned.contains(key));
        let mut unknown = BTreeMap::<_, Vec<&Placed>>::new();
        for placed in
            desired.objects.iter().filter(|placed| placed.has_health() && self.store.is_listed(&placed.key.collection))
        {
            if self.tracker.needs_reading(&placed.key, self.store.labelled(&placed.key).map(AsRef::as_ref)) {
                unknown.entry(&placed.key.collection).or_default().push(placed);
            }
        }
        if !unknown.is_empty() && self.tracker.rereads.is_due() {
            let mut has_failed = false;
            for (collection, objects) in &unknown {
                has_failed |= self.read_collection(collection, objects).await.is_err();
            }
            if has_failed {
                self.tracker.rereads.fail(MINUTE);
            } else {
                self.tracker.rereads = Backoff::default();
            }
        }
        if !self.tracker.rereads.is_due() {
            self.pass_again_at(self.tracker.rereads.due);
        }
        let unsettled = self.tracker.unsettled();
        for watch in self.news.watches() {
            if matches!(&watch, Watch::Health(collection) if !unsettled.contains_key(collection)) {
                self.news.stop(&watch);
            }
        }
        unsettled.into_iter().for_each(|(collection, version)| self.watch_health(collection, version));
    }

    async fn read_collection(&mut self, collection: &Collection, objects: &[&Placed]) -> Result<(), AccessError> {
        let Some(Placed { resource, .. }) = objects.first() else { return Ok(()) };
        let selector = self.cluster.instance.selector();
        // A list, even of one object, gives a version that is new enough to watch from.
        let narrow =
            |all: Request| if let [only] = objects { all.named(&only.key.name) } else { all.labelled(&selector) };
        let sight = |object| Some(Sighting::new(collection, resource, object));
        let (sightings, version) = self.cluster.list(resource, collection.namespace(), narrow, sight).await?;
        let present: HashSet<_> = sightings.iter().map(|seen| &seen.key).collect();
        for gone in objects.iter().filter(|placed| !present.contains(&placed.key)) {
            self.tracker.forget(&gone.key);
            self.doubt_presence(&gone.key);
        }
        for seen in sightings {
            self.take_sighting(seen.listed_at(&version));
        }
        Ok(())
    }

    /// `None` for an object that was not applied.
    fn health_of(&self, placed: &Placed) -> Option<Health> {
        if !placed.has_health() {
            return Some(Health::Healthy);
        }
        self.tracker.health(&placed.key, self.setup.settings.health.timeout).or_else(|| {
            match self.store.labelled(&placed.key) {
                _ if placed.has_run(&self.state) && self.state.failed_jobs.contains(&placed.token()) => {
                    Some(Health::Failed(
                        "the Job failed, and its TTL has removed it. Change its manifest to run it again".into(),
                    ))
                }
                Some(_) if !placed.has_run(&self.state) || !self.tracker.rereads.is_due() => {
                    let has_given_up =
                        self.tracker.rereads.failures >= READS_BEFORE_FAILING && self.role != Role::Agent;
                    Some(if has_given_up { Health::Failed } else { Health::Progressing }(
                        "its status could not be read".into(),
                    ))
                }
                _ => placed.has_run(&self.state).then_some(Health::Healthy),
            }
        })
    }

    /// Whether everything up to `wave` is applied and healthy.
    pub(super) async fn gate(&mut self, pass: &Pass<'_>, wave: Wave) -> Gate {
        let desired = &pass.target.desired;
        self.read_health(desired).await;
        let mut failed: Vec<_> =
            desired.refused.iter().filter(|refusal| refusal.wave <= wave).map(|refusal| &refusal.key).collect();
        let mut waiting = Vec::new();
        for placed in desired.objects.iter().take_while(|placed| placed.options.wave <= wave) {
            let key = &placed.key;
            let is_held = key.is(JOB) && self.state.deletions.holds(placed.token());
            match self.health_of(placed) {
                _ if self.failures.get(key).is_some() || self.unreadable.contains_key(&key.collection) || is_held => {
                    failed.push(key)
                }
                _ if self.doubts.contains(key) || !self.store.is_listed(&key.collection) => waiting.push(key),
                // A rollback leaves Jobs as the failed commit left them.
                _ if key.is(JOB) && self.state.rollout.rolled_back.is_some() => {}
                Some(Health::Failed(_)) => failed.push(key),
                Some(Health::Progressing(_)) => waiting.push(key),
                Some(Health::Healthy) | None => {}
            }
        }
        match (failed.is_empty(), waiting.is_empty()) {
            (true, true) => Gate::Open,
            (true, false) => Gate::Waiting(some_of(waiting, 3)),
            (false, _) => Gate::Failed(some_of(failed, 3)),
        }
    }

    /// A workload in `namespace` that may still have pods of an earlier commit.
    pub(super) async fn unfinished_workload(&mut self, pass: &Pass<'_>, namespace: Option<&str>) -> Option<Key> {
        let is_workload = |key: &Key| {
            key.namespace() == namespace && (matches!(&*key.collection.group, "apps" | "batch") || key.is(("", "Pod")))
        };
        self.read_health(&pass.target.desired).await;
        let is_unfinished = |placed: &Placed| {
            self.failures.get(&placed.key).is_some() || self.health_of(placed) != Some(Health::Healthy)
        };
        let desired = pass
            .target
            .desired
            .objects
            .iter()
            .filter(|placed| is_workload(&placed.key) && is_unfinished(placed))
            .map(|placed| &placed.key);
        let left = pass
            .plan
            .orphans
            .iter()
            .map(|live| &live.key)
            .filter(|key| is_workload(key) && self.store.labelled(key).is_some());
        desired.chain(left.filter(|_| !self.is_dry_run())).next().cloned()
    }

    /// Reports what is not healthy, and acts on it.
    pub(super) async fn judge_health(&mut self, pass: &mut Pass<'_>, is_through: bool) {
        let desired = pass.target.desired.clone();
        let waits = matches!(self.role, Role::Agent | Role::Once { wait: true });
        if self.is_dry_run() || !(waits || !is_through && self.reads_health(&desired)) {
            return;
        }
        self.read_health(&desired).await;
        self.explain().await;
        let (mut is_progressing, mut is_proven, mut own_failure) = (false, is_through, None);
        let mut problems = Vec::new();
        let rollout = &self.state.rollout;
        for placed in desired.objects.iter().filter(|placed| placed.has_health()) {
            match self.health_of(placed) {
                Some(Health::Healthy) => continue,
                Some(Health::Progressing(what)) => {
                    is_progressing = true;
                    pass.outcome.notes.push(placed.problem(Reason::Progressing, what));
                }
                Some(Health::Failed(what)) => {
                    if own_failure.is_none() && rollout.unproven.contains(&placed.token()) {
                        own_failure = Some(one_line(&format!("{}: {what}", placed.key), 600));
                    }
                    problems.push(placed.problem(Reason::Unhealthy, what));
                }
                None => {}
            }
            is_proven &= !rollout.unproven.contains(&placed.token());
        }
        pass.outcome.health = match () {
            () if !problems.is_empty() => OverallHealth::Unhealthy,
            () if is_progressing || pass.outcome.is_unfinished => OverallHealth::Progressing,
            () => OverallHealth::Healthy,
        };
        pass.outcome.is_worth_waiting |= waits && is_progressing && problems.is_empty();
        pass.plan.problems.append(&mut problems);
        self.tracker
            .next_timeout(self.setup.settings.health.timeout)
            .into_iter()
            .for_each(|time| self.pass_again_at(time));
        if is_proven {
            self.note_healthy(pass);
        }
        if let Some(cause) =
            own_failure.filter(|_| self.setup.settings.health.rollback && self.state.rollout.rolled_back.is_none())
        {
            self.roll_back(pass, cause).await;
        }
    }

    async fn explain(&mut self) {
        let keys = self.tracker.most_in_need(EXPLAINED_AT_ONCE);
        if keys.is_empty() {
            return;
        }
        let timeout = self.setup.settings.health.timeout;
        let is_pending = |key: &Key| matches!(self.tracker.health(key, timeout), Some(Health::Progressing(_)));
        let longest =
            if keys.iter().any(is_pending) { (timeout / 4).clamp(MINUTE / 60, MINUTE / 2) } else { 5 * MINUTE };
        if self.tracker.explanations.is_due() || self.tracker.has_unexplained_timeout(timeout) {
            self.tracker.explained_at = Some(Instant::now());
            for key in &keys {
                let pods = Need::new("list", &Resource::built_in("v1", "pods"), key.namespace());
                if let Some(resource) = self.resources.get(&key.collection)
                    && key.namespace().is_some()
                    && self.cluster.rights.allows(&pods).await.unwrap_or(false)
                    && let Ok(Some(object)) = self.cluster.get::<Value>(resource, key).await
                {
                    self.tracker.explain(key, health::explain(&self.cluster, &object).await);
                }
            }
            self.tracker.explanations.failures += 1;
            self.tracker.explanations.fail(longest);
        }
        self.pass_again_at(self.tracker.explanations.due);
    }
}
