//! Fills the real `Store` and `Tracker` from the model cluster, as `Observer` does from a server.

use tokio::time::Instant;

use super::cluster::WatchEvent;
use super::{Fault, Memory, Sim, outage};
use crate::decide::tests::manifest::{KINDS, collection};
use crate::decide::{Failure, collections_to_list, record_jobs, review_collections};
use crate::desired::Desired;
use crate::model::key::Key;
use crate::observe::Found;
use crate::observe::health::{Health, has_health};

impl Sim {
    /// Takes in what the watches have reported.
    pub(super) fn catch_up(&mut self) {
        let Memory { observed, followed, .. } = &mut self.memory;
        if !self.faults.contains(&Fault::MemberWatchLags) {
            for WatchEvent { resident, is_gone } in self.cluster.member_events.drain(..) {
                let live = resident.live(&self.instance);
                if is_gone {
                    observed.objects.saw_gone(&live)
                } else {
                    observed.objects.saw(live)
                };
            }
        }
        if self.faults.contains(&Fault::Health) {
            followed.drain().for_each(|collection| observed.health.mark_stale(&collection));
        }
        self.cluster.health_events.retain(|event| followed.contains(&event.resident.manifest.key.collection));
        if !self.faults.contains(&Fault::HealthWatchLags) {
            for WatchEvent { resident, is_gone } in self.cluster.health_events.drain(..) {
                let mut reading = resident.reading();
                reading.is_gone = is_gone;
                observed.health.take(reading, Instant::now());
            }
        }
    }

    pub(super) fn list(&mut self, desired: &Desired) {
        let Memory { state, observed, .. } = &mut self.memory;
        let wanted = collections_to_list(state, desired, &self.setup.scope);
        observed.unreadable.clear();
        for (kind, collection) in KINDS.map(|kind| (kind, collection(kind))) {
            if !wanted.contains(&collection) {
                observed.objects.drop_listing(&collection);
            } else if self.faults.contains(&Fault::List(kind)) {
                observed.objects.drop_listing(&collection);
                observed.unreadable.insert(collection, outage());
            } else if !observed.objects.is_listed(&collection) {
                self.cluster.member_events.retain(|event| !event.resident.manifest.key.is(kind));
                let members = self.cluster.objects.values().filter(|resident| resident.manifest.key.is(kind));
                observed.objects.set_listing(collection, members.map(|member| member.live(&self.instance)).collect());
            }
        }
        review_collections(state, desired, observed);
    }

    pub(super) fn look_up(&mut self, desired: &Desired) {
        let Memory { state, observed, failures, .. } = &mut self.memory;
        let read = |key: &Key| self.cluster.objects.get(key).map(|resident| resident.live(&self.instance));
        observed.objects.begin_pass(|key| desired.mentioned.contains(key));
        observed.health.retain(|key| desired.mentioned.contains(key));
        for key in std::mem::take(&mut observed.unconfirmed) {
            if observed.objects.is_listed(&key.collection) {
                observed.objects.record(&key, read(&key));
            }
        }
        for placed in desired.objects.iter().filter(|placed| placed.last_run(&state.jobs).is_none()) {
            let (key, store) = (&placed.key, &mut observed.objects);
            if !matches!(store.find(key), Found::Unknown) || !store.is_listed(&key.collection) {
                continue;
            }
            if self.faults.contains(&Fault::LookUp(key.clone())) {
                failures.insert(key.clone(), Failure { problem: outage(), change: Some(placed.manifest_token()) });
            } else {
                store.record(key, read(key));
            }
        }
    }

    /// Reads the health that is not known, and watches the collections that have an object that is not healthy.
    pub(super) fn read_health(&mut self, desired: &Desired) {
        let Memory { state, observed, followed, .. } = &mut self.memory;
        let (store, tracker) = (&observed.objects, &mut observed.health);
        for key in desired.objects.iter().map(|placed| &placed.key) {
            let can_read = store.is_listed(&key.collection) && !self.faults.contains(&Fault::Health);
            let live = store.labelled(key).map(AsRef::as_ref);
            if has_health(&key.collection) && can_read && tracker.needs_reading(key, live) {
                match self.cluster.objects.get(key) {
                    Some(resident) => _ = tracker.take(resident.reading(), Instant::now()),
                    None => tracker.forget(key),
                }
            }
        }
        let is_unsettled = |key: &&Key| {
            tracker.health(key).is_some_and(|health| health != Health::Healthy) && !tracker.needs_reading(key, None)
        };
        let unsettled = desired.mentioned.iter().filter(is_unsettled).map(|key| key.collection.clone()).collect();
        // A new watch begins after what has just been read.
        let was_followed = std::mem::replace(followed, unsettled);
        self.cluster.health_events.retain(|event| was_followed.contains(&event.resident.manifest.key.collection));
        record_jobs(&mut state.jobs, desired, observed);
    }
}
