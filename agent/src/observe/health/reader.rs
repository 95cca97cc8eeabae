//! Reading the health that is not known, and asking pods for causes, no more often than is useful.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{FIRST_DIAGNOSIS, Health, Reading, Rules, Tracker, diagnose, with_pods};
use crate::api::{AccessError, Cluster, Request};
use crate::desired::{Desired, Placed};
use crate::model::backoff::{Backoff, MINUTE};
use crate::model::key::{Collection, Key};
use crate::observe::Observed;
use crate::observe::watches::Watches;

const DIAGNOSED_AT_ONCE: usize = 5;
/// Before the next of those that were due, when more were than that.
const BETWEEN_DIAGNOSES: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(in crate::observe) struct HealthReader {
    /// When to try again after a failed read.
    rereads: Backoff,
    diagnoses: Backoff,
    diagnosed_at: Option<Instant>,
}

impl HealthReader {
    /// For an object that has just come to `health`.
    pub fn expect_a_cause(&mut self, health: &Health) {
        match health {
            Health::Healthy => {}
            Health::Failed(_) => self.diagnoses = Backoff::default(),
            Health::Progressing(_) => self.diagnoses = Backoff { failures: 0, due: Instant::now() + FIRST_DIAGNOSIS },
        }
    }

    /// Reads the objects whose health is not known. Gives their readings, and the keys of those that are gone.
    pub async fn read(
        &mut self,
        cluster: &Cluster,
        observed: &mut Observed,
        desired: &Desired,
    ) -> (Vec<Reading>, Vec<Key>) {
        let mut unknown = BTreeMap::<_, Vec<&Placed>>::new();
        let Observed { objects, health, .. } = &*observed;
        for placed in desired.objects.iter().filter(|placed| health.rules.judge(&placed.key.collection)) {
            let key = &placed.key;
            if objects.is_listed(&key.collection) && health.needs_reading(key, objects.labelled(key).map(AsRef::as_ref))
            {
                unknown.entry(&key.collection).or_default().push(placed);
            }
        }
        let (mut readings, mut gone, mut has_failed) = (Vec::new(), Vec::new(), false);
        if unknown.is_empty() || !self.rereads.is_due() {
            return (readings, gone);
        }
        for (collection, objects) in unknown {
            let Ok(listed) = list(cluster, collection, &objects, &health.rules).await else {
                has_failed = true;
                continue;
            };
            let present: HashSet<_> = listed.iter().map(|reading| &reading.key).collect();
            gone.extend(objects.iter().map(|placed| &placed.key).filter(|key| !present.contains(key)).cloned());
            readings.extend(listed);
        }
        if has_failed {
            self.rereads.fail(MINUTE);
        } else {
            self.rereads = Backoff::default();
        }
        observed.failed_health_reads = self.rereads.failures;
        (readings, gone)
    }

    /// Watches the collections that have an object whose health can change, and no others.
    pub fn follow(observed: &Observed, watches: &mut Watches) {
        let watched = observed.health.watched();
        watches.stop_health_if(|collection| !watched.contains_key(collection));
        for (collection, version) in watched {
            if let Some(resource) = observed.resources.get(collection) {
                watches.follow_health(collection, resource, version, &observed.health.rules);
            }
        }
    }

    pub async fn diagnose(&mut self, cluster: &Cluster, observed: &mut Observed, timeout: Duration) {
        let (tracker, now) = (&mut observed.health, Instant::now());
        let mut first: Vec<_> = tracker.first_diagnoses().filter(|(due, _)| *due <= now).collect();
        first.sort();
        let mut keys: BTreeSet<_> = first.into_iter().take(DIAGNOSED_AT_ONCE).map(|(_, key)| key.clone()).collect();
        // The verdict on what has run out of time must not go out without its cause.
        let is_unexplained = |end| end <= now && self.diagnosed_at.is_none_or(|diagnosed| diagnosed < end);
        let is_a_round = self.diagnoses.is_due() || tracker.deadlines(timeout).any(is_unexplained);
        keys.extend(if is_a_round { tracker.most_in_need(DIAGNOSED_AT_ONCE) } else { Vec::new() });
        for key in &keys {
            let (pods, was_healthy) = (with_pods(cluster, key.namespace()).await, tracker.was_healthy(key));
            let mut diagnosis = None;
            if let Some(resource) = observed.resources.get(&key.collection).filter(|_| pods.is_some() || was_healthy)
                && let Ok(Some(object)) = cluster.get::<Value>(resource, key).await
            {
                diagnosis = Some(diagnose(pods, &object, was_healthy).await);
            }
            tracker.set_diagnosis(key, diagnosis);
        }
        if is_a_round && !keys.is_empty() {
            let is_pending = keys.iter().any(|key| matches!(tracker.health(key), Some(Health::Progressing(_))));
            self.diagnosed_at = Some(now);
            self.diagnoses.failures += 1;
            self.diagnoses.fail(if is_pending { (timeout / 4).clamp(MINUTE / 60, MINUTE / 2) } else { 5 * MINUTE });
        }
    }

    /// When something may be learned that no watch would report.
    pub fn due_times(&self, tracker: &Tracker, timeout: Duration) -> Vec<Instant> {
        let mut times: Vec<_> = tracker.deadlines(timeout).chain(tracker.timers(timeout)).collect();
        times.extend(tracker.has_unexplained().then_some(self.diagnoses.due));
        let (now, first) = (Instant::now(), tracker.first_diagnoses().map(|(due, _)| due).min());
        // What has been overdue for long is not being looked at, as in a pass that cannot get that far.
        times.extend(first.filter(|due| now < *due + MINUTE).map(|due| due.max(now + BETWEEN_DIAGNOSES)));
        times.extend((self.rereads.failures > 0).then_some(self.rereads.due));
        times
    }
}

async fn list(
    cluster: &Cluster,
    collection: &Collection,
    objects: &[&Placed],
    rules: &Rules,
) -> Result<Vec<Reading>, AccessError> {
    let Some(Placed { resource, .. }) = objects.first() else { return Ok(Vec::new()) };
    let selector = cluster.instance.selector();
    // A list, even of one object, gives a version that is new enough to watch from.
    let narrow = |all: Request| if let [only] = objects { all.named(&only.key.name) } else { all.labelled(&selector) };
    let read = |mut object| Some(Reading::of_item(collection, resource, &mut object, rules));
    let (readings, version) = cluster.list(resource, collection.namespace(), narrow, read).await?;
    Ok(readings.into_iter().map(|reading| reading.listed_at(&version)).collect())
}
