//! The objects that really exist, and the reports that the two watches have yet to deliver.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::decide::tests::manifest::{self, Manifest};
use crate::model::key::{JOB, Key};
use crate::model::live::Live;
use crate::model::marks::Instance;
use crate::observe::health::{Reading, has_health};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Progressing,
    Healthy,
    Failed,
}

#[derive(Debug, Clone)]
pub struct Resident {
    pub manifest: Manifest,
    pub status: Status,
    pub object: Value,
}

impl Resident {
    pub fn uid(&self) -> &str {
        self.object["metadata"]["uid"].as_str().unwrap()
    }

    pub fn live(&self, instance: &Instance) -> Live {
        manifest::live(&self.manifest.key, &self.object["metadata"], instance)
    }

    pub fn reading(&self) -> Reading {
        let (key, mut object) = (&self.manifest.key, self.object.clone());
        let condition = match (self.status, key.is(JOB)) {
            (Status::Healthy, true) => json!({"type": "Complete", "status": "True"}),
            (Status::Failed, true) => json!({"type": "Failed", "status": "True"}),
            (Status::Healthy, false) => json!({"type": "Progressing", "reason": "NewReplicaSetAvailable"}),
            (Status::Failed, false) => json!({"type": "Progressing", "reason": "ProgressDeadlineExceeded"}),
            (Status::Progressing, _) => json!({"type": "Progressing", "reason": "ReplicaSetUpdated"}),
        };
        object["status"] = json!({
            "observedGeneration": object["metadata"]["generation"],
            "updatedReplicas": 1,
            "availableReplicas": 1,
            "conditions": [condition],
        });
        Reading::of(&key.collection, &mut object, &Default::default())
    }
}

#[derive(Debug, Clone)]
pub struct WatchEvent {
    pub resident: Resident,
    pub is_gone: bool,
}

#[derive(Default)]
pub struct Cluster {
    pub objects: BTreeMap<Key, Resident>,
    /// The ConfigMaps that a pod uses.
    pub in_use: BTreeSet<Key>,
    pub member_events: Vec<WatchEvent>,
    pub health_events: Vec<WatchEvent>,
    version: u64,
}

impl Cluster {
    /// A Job is replaced, and so runs. Any other object is updated.
    pub fn apply(&mut self, manifest: &Manifest, mut object: Value) {
        let key = &manifest.key;
        if key.is(JOB) {
            self.delete(key);
        }
        let uid = self.objects.get(key).map_or_else(|| format!("uid-{}", self.version), |old| old.uid().to_owned());
        (object["metadata"]["uid"], object["metadata"]["generation"]) = (json!(uid), json!(self.version));
        let status = if has_health(&key.collection) { Status::Progressing } else { Status::Healthy };
        self.store(Resident { manifest: manifest.clone(), status, object }, false);
    }

    pub fn edit(&mut self, key: &Key, edit: impl FnOnce(&mut Resident)) {
        let mut resident = self.objects.remove(key).unwrap();
        edit(&mut resident);
        self.store(resident, false);
    }

    pub fn delete(&mut self, key: &Key) {
        if let Some(resident) = self.objects.remove(key) {
            self.store(resident, true);
        }
    }

    fn store(&mut self, mut resident: Resident, is_gone: bool) {
        self.version += 1;
        resident.object["metadata"]["resourceVersion"] = json!(self.version.to_string());
        if !is_gone {
            self.objects.insert(resident.manifest.key.clone(), resident.clone());
        }
        let event = WatchEvent { resident, is_gone };
        self.health_events.push(event.clone());
        self.member_events.push(event);
    }

    pub fn keys_where(&self, is_wanted: impl Fn(&Resident) -> bool) -> Vec<Key> {
        self.objects.iter().filter(|(_, resident)| is_wanted(resident)).map(|(key, _)| key.clone()).collect()
    }
}
