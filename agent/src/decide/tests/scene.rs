//! One moment: a commit, and live objects that others have treated in all sorts of ways.

use std::collections::BTreeMap;

use croft_config::Settings;
use jiff::Timestamp;
use serde_json::json;

use super::manifest::{self, KINDS, Manifest, Rendered, collection};
use crate::decide::{Dependents, Grounds, Plan, Rollout, Ruling, Situation, Users, deletion};
use crate::desired::Placed;
use crate::model::evidence::Evidence;
use crate::model::key::Key;
use crate::model::live::Live;
use crate::model::marks;
use crate::model::setup::Setup;
use crate::model::state::State;
use crate::observe::Observed;
use crate::source::Handovers;

/// What an object in the cluster is, before a plan.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Was {
    Absent,
    Applied,
    HandEdited,
    LabelStripped,
    Copied,
    Unmarked,
    Helm,
    OtherApplySet,
    TakenByHelm,
    MarkedToStay,
    MarkedToGo,
    Child,
    Paused,
    OwnRelease,
    Terminating,
    Resized,
}

/// When all that `Was::Terminating` was deleted, and the pause of all that `Was::Paused` ends.
pub const DELETED_AT: &str = "2020-01-01T00:00:00Z";
pub const PAUSED_UNTIL: &str = "2030-01-01T00:00:00Z";

pub struct Scene {
    pub setup: Setup,
    pub commit: Rendered,
    pub observed: Observed,
    pub state: State,
    pub now: Timestamp,
    pub is_through: bool,
    pub handovers: Evidence<Handovers>,
    pub users: Users,
    pub dependents: Dependents,
}

impl Scene {
    /// Every collection is listed and empty, and all evidence allows a deletion.
    pub fn new(in_git: &[Manifest], settings: Settings) -> Self {
        let (setup, mut observed) = (manifest::setup(settings), Observed::default());
        KINDS.into_iter().for_each(|kind| observed.objects.set_listing(collection(kind), Vec::new()));
        Self {
            commit: Rendered::new("commit", in_git, &setup),
            setup,
            observed,
            state: State::default(),
            now: "2025-01-01T00:00:00Z".parse().unwrap(),
            is_through: true,
            handovers: Evidence::Known(Handovers::default()),
            users: Users::new(),
            dependents: Dependents::new(),
        }
    }

    pub fn put(&mut self, manifest: &Manifest, was: Was) {
        let placed = &Rendered::new("earlier", [manifest], &self.setup).desired.objects[0];
        self.observed.objects.record(&manifest.key, (was != Was::Absent).then(|| self.live(placed, was)));
        self.users.insert(manifest.key.clone(), Evidence::Known(None));
        self.dependents.insert(manifest.key.clone(), Evidence::Known(None));
    }

    /// The metadata that an apply of `placed` leaves, and then `was`.
    pub fn live(&self, placed: &Placed, was: Was) -> Live {
        let instance = self.setup.instance();
        let mut meta = manifest::applied(placed, &instance)["metadata"].take();
        if matches!(was, Was::Unmarked | Was::Helm) {
            meta = json!({"name": placed.key.name});
        }
        match was {
            Was::HandEdited => drop(meta["managedFields"][0]["fieldsV1"].as_object_mut().unwrap().remove("f:data")),
            Was::LabelStripped => meta["labels"] = json!({}),
            Was::Copied => meta["annotations"][marks::IDENTITY] = json!("team/ConfigMap/original"),
            Was::Helm | Was::TakenByHelm => meta["annotations"]["meta.helm.sh/release-name"] = json!("shop"),
            Was::OtherApplySet => meta["labels"][marks::PART_OF] = json!("applyset-other-v1"),
            Was::MarkedToStay => meta["annotations"][marks::PRUNE] = json!("false"),
            Was::MarkedToGo => meta["annotations"][marks::PRUNE] = json!("true"),
            Was::Child => meta["ownerReferences"] = json!([{"kind": "Operator", "name": "o", "controller": true}]),
            Was::Paused => meta["annotations"][marks::PAUSE] = json!(PAUSED_UNTIL),
            Was::OwnRelease => ["name", "instance"]
                .iter()
                .for_each(|label| meta["labels"][format!("app.kubernetes.io/{label}")] = json!("croft")),
            Was::Terminating => meta["deletionTimestamp"] = json!(DELETED_AT),
            Was::Resized => meta["managedFields"].as_array_mut().unwrap().push(json!({
                "manager": "kubectl-edit",
                "operation": "Update",
                "fieldsV1": {"f:spec": {"f:resources": {"f:requests": {"f:storage": {}}}}},
            })),
            Was::Absent | Was::Applied | Was::Unmarked => {}
        }
        meta["uid"] = json!(placed.key.to_string());
        manifest::live(&placed.key, &meta, &instance)
    }

    pub fn decide<T>(&self, decision: impl FnOnce(&Situation) -> T) -> T {
        decision(&Situation {
            snapshot: &self.commit.snapshot,
            desired: &self.commit.desired,
            observed: &self.observed,
            failures: &BTreeMap::new(),
            settings: &self.setup.settings,
            instance: &self.setup.instance(),
            now: self.now,
        })
    }

    pub fn plan(&self) -> Plan {
        self.decide(|situation| Plan::new(situation, &self.state, &Rollout::of(&self.state)))
    }

    pub fn ruling(&self, live: &Live) -> Ruling {
        let Self { state, is_through, handovers, users, dependents, .. } = self;
        self.decide(|situation| {
            deletion(
                live,
                &Grounds {
                    situation,
                    ledger: &state.deletions,
                    is_through: *is_through,
                    handovers,
                    users,
                    dependents,
                    awaits_account: None,
                },
            )
        })
    }

    /// The orphans of `plan` that get `ruling`.
    pub fn ruled(&self, plan: &Plan, ruling: &Ruling) -> Vec<Key> {
        plan.orphans.iter().filter(|live| self.ruling(live) == *ruling).map(|live| live.key.clone()).collect()
    }
}
