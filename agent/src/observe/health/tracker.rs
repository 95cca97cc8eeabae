//! The last known health of each object. It is told the time, and reads no clock.

use std::collections::HashMap;
use std::mem::discriminant;
use std::time::Duration;

use tokio::time::Instant;

use super::{Diagnosis, Health, JobRun, Reading, with_cause};
use crate::model::key::{Collection, Key};
use crate::model::live::{Live, is_older};
use crate::model::state::JobResult;

struct Entry {
    reading: Reading,
    /// Since when it has been expected to become healthy.
    since: Instant,
    /// The timeout that it has outlasted.
    timed_out: Option<Duration>,
    /// Whether it was healthy with the spec that it has now.
    was_healthy: bool,
    diagnosis: Diagnosis,
    /// Whether a change may have been missed.
    is_stale: bool,
}

#[derive(Default)]
pub struct Tracker {
    entries: HashMap<Key, Entry>,
    jobs: HashMap<Key, JobRun>,
}

impl Health {
    /// The one rule by which the agent and `status` judge what an object's own status says.
    pub fn judged(&self, diagnosis: &Diagnosis, timed_out: Option<Duration>) -> Self {
        let explained = |what: &str| with_cause(what, diagnosis.cause.as_deref());
        match (self, timed_out) {
            (Self::Healthy, _) => Self::Healthy,
            (Self::Progressing(what), Some(timeout)) => {
                Self::Failed(explained(&format!("not healthy within health.timeout ({timeout:?}): {what}")))
            }
            (Self::Progressing(what), None) if !diagnosis.has_broken => Self::Progressing(explained(what)),
            (Self::Progressing(what) | Self::Failed(what), _) => Self::Failed(explained(what)),
        }
    }
}

impl Tracker {
    /// Says whether the object went from one of healthy, progressing, failed and gone to another.
    pub fn take(&mut self, reading: Reading, now: Instant) -> bool {
        if self.entries.get(&reading.key).is_some_and(|known| is_older(&reading.version, &known.reading.version)) {
            return false;
        }
        let mut has_changed = false;
        if let Some((manifest, result)) = reading.job {
            let was_aborted = reading.is_gone && result == JobResult::Unfinished;
            let run = JobRun { manifest, uid: reading.uid.clone(), result, was_aborted };
            has_changed = self.jobs.insert(reading.key.clone(), run).is_none_or(|known| known.result != result);
        }
        let known = self.entries.remove(&reading.key).filter(|known| known.reading.uid == reading.uid);
        if reading.is_gone {
            return true;
        }
        has_changed |=
            known.as_ref().is_none_or(|known| discriminant(&known.reading.health) != discriminant(&reading.health));
        let was_healthy = reading.health == Health::Healthy
            || known.as_ref().is_some_and(|known| known.was_healthy && known.reading.generation == reading.generation);
        let (since, timed_out, diagnosis) = match known.filter(|known| known.reading.health != Health::Healthy) {
            Some(known) => (known.since, known.timed_out, known.diagnosis),
            None => (now, None, Diagnosis::default()),
        };
        self.entries
            .insert(reading.key.clone(), Entry { reading, since, timed_out, was_healthy, diagnosis, is_stale: false });
        has_changed
    }

    /// Takes the answer to an apply. A new manifest gets the whole timeout anew.
    pub fn take_reply(&mut self, key: &Key, reply: Option<Reading>, is_new_manifest: bool, now: Instant) -> bool {
        if is_new_manifest || reply.is_none() {
            self.entries.remove(key);
            self.jobs.remove(key);
        }
        reply.is_some_and(|reading| self.take(reading, now))
    }

    /// Notes what has run out of time.
    pub fn advance(&mut self, now: Instant, timeout: Duration) {
        for entry in self.entries.values_mut() {
            entry.timed_out = (now >= entry.since + timeout).then_some(timeout);
        }
    }

    /// For a watch that has ended: what it was following must be read again.
    pub fn mark_stale(&mut self, collection: &Collection) {
        let following = self.entries.values_mut().filter(|entry| entry.reading.key.collection == *collection);
        following.for_each(|entry| entry.is_stale |= !entry.reading.is_settled());
    }

    pub fn retain(&mut self, keep: impl Fn(&Key) -> bool) {
        self.entries.retain(|key, _| keep(key));
        self.jobs.retain(|key, _| keep(key));
    }

    pub fn forget(&mut self, key: &Key) {
        self.entries.remove(key);
    }

    /// Whether the object must be read to know its health. `live` is absent for one that seems to be gone.
    pub fn needs_reading(&self, key: &Key, live: Option<&Live>) -> bool {
        let Some(Entry { reading, is_stale, .. }) = self.entries.get(key) else {
            return live
                .is_some_and(|live| self.jobs.get(key).is_none_or(|run| !run.was_aborted || run.uid != live.uid));
        };
        let has_changed = |live: &Live| live.uid != reading.uid || live.generation > reading.generation;
        *is_stale || (reading.is_settled() && live.is_some_and(has_changed))
    }

    pub fn health(&self, key: &Key) -> Option<Health> {
        self.entries.get(key).map(|entry| entry.reading.health.judged(&entry.diagnosis, entry.timed_out))
    }

    pub fn job_runs(&self) -> &HashMap<Key, JobRun> {
        &self.jobs
    }

    fn unhealthy(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(|entry| entry.reading.health != Health::Healthy)
    }

    pub(in crate::observe) fn is_progressing(&self) -> bool {
        self.entries.values().any(|entry| matches!(entry.reading.health, Health::Progressing(_)))
    }

    /// Each collection with an object that must be watched, and the version from which a watch would miss nothing.
    pub(super) fn unsettled(&self) -> HashMap<Collection, String> {
        let mut starts = HashMap::<_, String>::new();
        for Entry { reading, .. } in
            self.entries.values().filter(|entry| !entry.is_stale && !entry.reading.is_settled())
        {
            let start = starts.entry(reading.key.collection.clone()).or_insert_with(|| reading.version.clone());
            if is_older(&reading.version, start) {
                start.clone_from(&reading.version);
            }
        }
        starts
    }

    /// When each object that is not healthy runs out of time.
    pub(super) fn deadlines(&self, timeout: Duration) -> impl Iterator<Item = Instant> {
        self.unhealthy().map(move |entry| entry.since + timeout)
    }

    /// The objects most worth a diagnosis: the failed, then those that have waited longest. With each, whether it was healthy.
    pub(super) fn most_in_need(&self, most: usize) -> Vec<(Key, bool)> {
        let mut entries: Vec<_> = self.unhealthy().collect();
        entries.sort_by_key(|entry| (!matches!(entry.reading.health, Health::Failed(_)), entry.since));
        entries.into_iter().take(most).map(|entry| (entry.reading.key.clone(), entry.was_healthy)).collect()
    }

    pub(super) fn set_diagnosis(&mut self, key: &Key, diagnosis: Diagnosis) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.diagnosis = diagnosis;
        }
    }
}
