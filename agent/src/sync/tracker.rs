//! The last known health of each object.

use std::collections::HashMap;
use std::mem::discriminant;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use crate::api::Resource;
use crate::model::backoff::Backoff;
use crate::model::key::{Collection, JOB, Key};
use crate::model::live::{Live, is_older};
use crate::observe::health::{self, Health};

const FIRST_EXPLANATION: Duration = Duration::from_secs(3);

/// One look at a whole object, reduced to what is kept of it.
pub(super) struct Sighting {
    pub key: Key,
    pub health: Health,
    pub is_gone: bool,
    uid: String,
    version: String,
    generation: i64,
}

impl Sighting {
    /// Of an object in a list: nothing happened to it up to `version` that this does not show.
    pub fn listed_at(self, version: &str) -> Self {
        Self { version: version.to_owned(), ..self }
    }

    pub fn new(collection: &Collection, resource: &Resource, mut object: Value) -> Self {
        if let Some(fields) = object.as_object_mut() {
            // The items of a list have neither.
            fields.insert("apiVersion".into(), resource.api_version.as_str().into());
            fields.insert("kind".into(), (*collection.kind).into());
        }
        Self::of(collection, object)
    }

    fn of(collection: &Collection, mut object: Value) -> Self {
        if collection.group_kind() == JOB {
            // How a Job ended still counts while its TTL removes it.
            object.pointer_mut("/metadata/deletionTimestamp").map(Value::take);
        }
        let text = |name| object["metadata"][name].as_str().unwrap_or_default().to_owned();
        Self {
            key: collection.key(&text("name")),
            health: health::assess(&object),
            is_gone: false,
            uid: text("uid"),
            version: text("resourceVersion"),
            generation: object["metadata"]["generation"].as_i64().unwrap_or_default(),
        }
    }
}

struct Verdict {
    seen: Sighting,
    /// Since when it has been expected to become healthy.
    since: Instant,
    /// What its pods say.
    cause: Option<String>,
    /// Whether a change may have been missed.
    in_doubt: bool,
}

#[derive(Default)]
pub(super) struct Tracker {
    verdicts: HashMap<Key, Verdict>,
    /// When to ask pods for causes again.
    pub explanations: Backoff,
    pub explained_at: Option<Instant>,
    /// When to try again after a failed read.
    pub rereads: Backoff,
}

impl Tracker {
    pub fn is_news(&self, seen: &Sighting) -> bool {
        self.verdicts.get(&seen.key).is_none_or(|known| !is_older(&seen.version, &known.seen.version))
    }

    /// Says whether the object went from one of healthy, progressing, failed and gone to another.
    pub fn take(&mut self, seen: Sighting) -> bool {
        let known = self.verdicts.remove(&seen.key).filter(|known| known.seen.uid == seen.uid);
        let has_changed =
            known.as_ref().is_none_or(|known| discriminant(&known.seen.health) != discriminant(&seen.health));
        if seen.is_gone {
            return true;
        }
        let (since, cause) = match known.filter(|known| known.seen.health != Health::Healthy) {
            Some(known) => (known.since, known.cause),
            None => (Instant::now(), None),
        };
        if has_changed && seen.health != Health::Healthy {
            self.explanations = Backoff::default();
            // Most rollouts are over before their pods have anything to say.
            if matches!(seen.health, Health::Progressing(_)) {
                self.explanations.due += FIRST_EXPLANATION;
            }
        }
        self.verdicts.insert(seen.key.clone(), Verdict { seen, since, cause, in_doubt: false });
        has_changed
    }

    /// Takes the answer to an apply. A new manifest gets the whole timeout anew.
    pub fn take_reply(&mut self, key: &Key, reply: Option<Value>, is_new_manifest: bool) {
        if is_new_manifest || reply.is_none() {
            self.verdicts.remove(key);
        }
        if let Some(object) = reply {
            self.take(Sighting::of(&key.collection, object));
        }
    }

    /// For a watch that has ended: what it was following must be read again.
    pub fn doubt(&mut self, collection: &Collection) {
        let following = self.verdicts.values_mut().filter(|verdict| verdict.seen.key.collection == *collection);
        following.for_each(|verdict| verdict.in_doubt |= verdict.seen.health != Health::Healthy);
    }

    pub fn retain(&mut self, keep: impl Fn(&Key) -> bool) {
        self.verdicts.retain(|key, _| keep(key));
    }

    pub fn forget(&mut self, key: &Key) {
        self.verdicts.remove(key);
    }

    /// Whether the object must be read to know its health. `live` is absent for one that seems to be gone.
    pub fn needs_reading(&self, key: &Key, live: Option<&Live>) -> bool {
        let Some(Verdict { seen, in_doubt, .. }) = self.verdicts.get(key) else { return live.is_some() };
        let has_changed = |live: &Live| live.uid != seen.uid || live.generation > seen.generation;
        *in_doubt || (seen.health == Health::Healthy && live.is_some_and(has_changed))
    }

    /// The health as it is reported: with its cause, and failed once `timeout` has passed.
    pub fn health(&self, key: &Key, timeout: Duration) -> Option<Health> {
        let verdict = self.verdicts.get(key)?;
        let explained = |what: &str| health::with_cause(what, verdict.cause.as_deref());
        Some(match &verdict.seen.health {
            Health::Healthy => Health::Healthy,
            Health::Failed(what) => Health::Failed(explained(what)),
            Health::Progressing(what) if verdict.since.elapsed() < timeout => Health::Progressing(explained(what)),
            Health::Progressing(what) => {
                Health::Failed(explained(&format!("not healthy within health.timeout ({timeout:?}): {what}")))
            }
        })
    }

    fn unsettled_verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.values().filter(|verdict| verdict.seen.health != Health::Healthy)
    }

    pub fn is_progressing(&self) -> bool {
        self.verdicts.values().any(|verdict| matches!(verdict.seen.health, Health::Progressing(_)))
    }

    /// Each collection with an object that is not healthy, and the version from which a watch would miss nothing.
    pub fn unsettled(&self) -> HashMap<Collection, String> {
        let mut starts = HashMap::<_, String>::new();
        for Verdict { seen, .. } in self.unsettled_verdicts().filter(|verdict| !verdict.in_doubt) {
            let start = starts.entry(seen.key.collection.clone()).or_insert_with(|| seen.version.clone());
            if is_older(&seen.version, start) {
                start.clone_from(&seen.version);
            }
        }
        starts
    }

    /// The next moment at which something that is progressing counts as failed.
    pub fn next_timeout(&self, timeout: Duration) -> Option<Instant> {
        self.unsettled_verdicts().map(|verdict| verdict.since + timeout).filter(|end| *end > Instant::now()).min()
    }

    /// Whether something has run out of time since causes were last asked for. Its verdict must not go out without one.
    pub fn has_unexplained_timeout(&self, timeout: Duration) -> bool {
        let mut ends = self.unsettled_verdicts().map(|verdict| verdict.since + timeout);
        ends.any(|end| end <= Instant::now() && self.explained_at.is_none_or(|explained| explained < end))
    }

    /// The objects whose causes are most worth asking for: the failed, then those that have waited longest.
    pub fn most_in_need(&self, most: usize) -> Vec<Key> {
        let mut verdicts: Vec<_> = self.unsettled_verdicts().collect();
        verdicts.sort_by_key(|verdict| (!matches!(verdict.seen.health, Health::Failed(_)), verdict.since));
        verdicts.into_iter().take(most).map(|verdict| verdict.seen.key.clone()).collect()
    }

    pub fn explain(&mut self, key: &Key, cause: Option<String>) {
        if let Some(verdict) = self.verdicts.get_mut(key) {
            verdict.cause = cause;
        }
    }
}
