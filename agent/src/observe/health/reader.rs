//! Reading the health that is not known, and asking pods for causes, no more often than is useful.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{Health, Reading, Tracker, diagnose, has_health, with_pods};
use crate::api::{AccessError, Cluster, Request};
use crate::desired::{Desired, Placed};
use crate::model::backoff::{Backoff, MINUTE};
use crate::model::key::{Collection, Key};
use crate::observe::Observed;
use crate::observe::watches::Watches;

/// Most rollouts are over before their pods have anything to say.
const FIRST_DIAGNOSIS: Duration = Duration::from_secs(3);
const DIAGNOSED_AT_ONCE: usize = 5;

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
        for placed in desired.objects.iter().filter(|placed| has_health(&placed.key.collection)) {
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
            let Ok(listed) = list(cluster, collection, &objects).await else {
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

    /// Watches the collections that have an object that is not healthy, and no others.
    pub fn follow(observed: &Observed, watches: &mut Watches) {
        let unsettled = observed.health.unsettled();
        watches.stop_health_if(|collection| !unsettled.contains_key(collection));
        for (collection, version) in unsettled {
            observed
                .resources
                .get(&collection)
                .inspect(|resource| watches.follow_health(&collection, resource, version));
        }
    }

    pub async fn diagnose(&mut self, cluster: &Cluster, observed: &mut Observed, timeout: Duration) {
        let (tracker, now) = (&mut observed.health, Instant::now());
        let in_need = tracker.most_in_need(DIAGNOSED_AT_ONCE);
        // The verdict on what has run out of time must not go out without its cause.
        let is_unexplained = |end| end <= now && self.diagnosed_at.is_none_or(|diagnosed| diagnosed < end);
        if in_need.is_empty() || !(self.diagnoses.is_due() || tracker.deadlines(timeout).any(is_unexplained)) {
            return;
        }
        self.diagnosed_at = Some(now);
        for (key, was_healthy) in &in_need {
            let pods = with_pods(cluster, key.namespace()).await;
            if let Some(resource) = observed.resources.get(&key.collection).filter(|_| pods.is_some() || *was_healthy)
                && let Ok(Some(object)) = cluster.get::<Value>(resource, key).await
            {
                tracker.set_diagnosis(key, diagnose(pods, &object, *was_healthy).await);
            }
        }
        let is_pending = in_need.iter().any(|(key, _)| matches!(tracker.health(key), Some(Health::Progressing(_))));
        self.diagnoses.failures += 1;
        self.diagnoses.fail(if is_pending { (timeout / 4).clamp(MINUTE / 60, MINUTE / 2) } else { 5 * MINUTE });
    }

    /// When something may be learned that no watch would report.
    pub fn due_times(&self, tracker: &Tracker, timeout: Duration) -> Vec<Instant> {
        let mut times: Vec<_> = tracker.deadlines(timeout).collect();
        times.extend((!times.is_empty()).then_some(self.diagnoses.due));
        times.extend((self.rereads.failures > 0).then_some(self.rereads.due));
        times
    }
}

async fn list(cluster: &Cluster, collection: &Collection, objects: &[&Placed]) -> Result<Vec<Reading>, AccessError> {
    let Some(Placed { resource, .. }) = objects.first() else { return Ok(Vec::new()) };
    let selector = cluster.instance.selector();
    // A list, even of one object, gives a version that is new enough to watch from.
    let narrow = |all: Request| if let [only] = objects { all.named(&only.key.name) } else { all.labelled(&selector) };
    let read = |mut object| Some(Reading::of_item(collection, resource, &mut object));
    let (readings, version) = cluster.list(resource, collection.namespace(), narrow, read).await?;
    Ok(readings.into_iter().map(|reading| reading.listed_at(&version)).collect())
}
