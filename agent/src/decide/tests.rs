use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use croft_config::{DriftMode, MaxDeletions, Settings};
use croft_manifests::{Object, Source};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::holds::{Failing, Review, weigh_failures};
use super::*;
use crate::api::Resource;
use crate::desired::Resolver;
use crate::model::key::{CLAIM, CONFIG_MAP, Collection, Kind};
use crate::model::marks;
use crate::model::problem::Reason;
use crate::model::state::{HoldReason, Ledger, Token};
use crate::observe::Found;

/// What an object in the cluster is, before a plan.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Was {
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
}

const ALL: [Was; 15] = {
    use Was::*;
    [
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
    ]
};

/// One name: its value in git, if it is there, and what the cluster has, from which value.
type Slot = (Kind, Option<u8>, Was, u8);

struct World {
    settings: Settings,
    instance: Instance,
    desired: Desired,
    store: Store,
    was: BTreeMap<Key, Was>,
}

fn key((kind, ..): &Slot, index: usize) -> Key {
    Collection::new(*kind, Some("team")).key(&format!("object-{index}"))
}

fn object(key: &Key, value: u8) -> Object {
    let manifest =
        json!({"apiVersion": "v1", "kind": key.collection.kind, "metadata": {"name": key.name}, "data": {"a": value}});
    Object::from_value(manifest, Source::file("objects.yaml")).unwrap()
}

impl World {
    fn new(slots: &[Slot], settings: Settings, unlisted: Option<Kind>) -> Self {
        let (instance, desired, store, was) =
            (Instance::new("croft", "team"), Desired::default(), Store::default(), BTreeMap::new());
        let mut world = Self { settings, instance, desired, store, was };
        let in_git = slots.iter().enumerate().filter_map(|(index, slot)| Some(object(&key(slot, index), slot.1?)));
        world.desired = world.resolve(&in_git.collect::<Vec<_>>());
        for kind in [CONFIG_MAP, CLAIM].into_iter().filter(|kind| Some(*kind) != unlisted) {
            world.store.set_listing(Collection::new(kind, Some("team")), Vec::new());
        }
        for (index, slot) in slots.iter().enumerate().filter(|(_, slot)| Some(slot.0) != unlisted) {
            let (key, (.., was, value)) = (key(slot, index), *slot);
            let live = (was != Was::Absent).then(|| world.live(&world.resolve(&[object(&key, value)]).objects[0], was));
            world.store.record(&key, live);
            world.was.insert(key, was);
        }
        world
    }

    fn resolve(&self, objects: &[Object]) -> Desired {
        let scope = self.settings.scope("team").unwrap();
        let resolver =
            Resolver { settings: &self.settings, scope: &scope, instance: &self.instance, digest_key: "key" };
        resolver.resolve(objects, |_| Ok(Arc::new(Resource::built_in("v1", "things"))))
    }

    /// The metadata that an apply of `desired` leaves, and then `was`.
    fn live(&self, placed: &Placed, was: Was) -> Live {
        let mut meta = placed.marked(placed.manifest(), &self.instance)["metadata"].take();
        let marks = json!({"f:annotations": {format!("f:{}", marks::DIGEST): {}}});
        meta["managedFields"] = json!([{"manager": "croft", "operation": "Apply", "fieldsV1": {"f:data": {"f:a": {}}, "f:metadata": marks}}]);
        if was == Was::HandEdited {
            meta["managedFields"][0]["fieldsV1"].as_object_mut().unwrap().remove("f:data");
        }
        if matches!(was, Was::Unmarked | Was::Helm) {
            meta = json!({"name": placed.key.name});
        }
        match was {
            Was::LabelStripped => meta["labels"] = json!({}),
            Was::Copied => meta["annotations"][marks::IDENTITY] = json!("team/ConfigMap/original"),
            Was::Helm | Was::TakenByHelm => meta["annotations"]["meta.helm.sh/release-name"] = json!("shop"),
            Was::OtherApplySet => meta["labels"][marks::PART_OF] = json!("applyset-other-v1"),
            Was::MarkedToStay => meta["annotations"][marks::PRUNE] = json!("false"),
            Was::MarkedToGo => meta["annotations"][marks::PRUNE] = json!("true"),
            Was::Child => meta["ownerReferences"] = json!([{"kind": "Operator", "name": "o", "controller": true}]),
            Was::Paused => meta["annotations"][marks::PAUSE] = json!("true"),
            Was::OwnRelease => ["name", "instance"]
                .iter()
                .for_each(|label| meta["labels"][format!("app.kubernetes.io/{label}")] = json!("croft")),
            Was::Terminating => meta["deletionTimestamp"] = json!("2020-01-01T00:00:00Z"),
            Was::Absent | Was::Applied | Was::HandEdited | Was::Unmarked => {}
        }
        meta["uid"] = Value::from(placed.key.to_string());
        Live::new(&placed.key.collection, serde_json::from_str(&meta.to_string()).unwrap(), &self.instance)
    }

    fn plan(&self) -> Plan {
        Plan::new(&Situation {
            revision: "commit",
            desired: &self.desired,
            store: &self.store,
            state: &State::default(),
            settings: &self.settings,
            instance: &self.instance,
            flux_mark: None,
            autoscalers: &Autoscalers::default(),
            own: &HashSet::new(),
            suspects: &HashMap::new(),
            now: Timestamp::now(),
        })
    }

    fn carry_out(&mut self, plan: &Plan) {
        for step in &plan.steps {
            self.store.record(&step.placed.key, Some(self.live(&step.placed, Was::Applied)));
        }
        plan.doomed.iter().chain(&plan.releases).for_each(|live| self.store.record(&live.key, None));
    }
}

fn worlds() -> impl Strategy<Value = (Vec<Slot>, DriftMode, bool, Option<Kind>)> {
    let kind = || prop::sample::select(vec![CONFIG_MAP, CLAIM]);
    let slot = (kind(), prop::option::of(0..2u8), prop::sample::select(ALL.to_vec()), 0..2u8);
    let mode = prop::sample::select(vec![DriftMode::Correct, DriftMode::Tolerate, DriftMode::Strict]);
    (prop::collection::vec(slot, 0..12), mode, any::<bool>(), prop::option::weighted(0.2, kind()))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn only_proven_members_are_deleted_and_a_second_plan_is_empty((slots, drift, force, unlisted) in worlds()) {
        let mut settings = Settings::default();
        (settings.sync.drift, settings.sync.force) = (drift, force);
        let mut world = World::new(&slots, settings, unlisted);
        let plan = world.plan();

        let may_go = |(key, was): &(&Key, &Was)| {
            let is_deletable = **was == Was::MarkedToGo || (key.is(CONFIG_MAP) && matches!(was, Was::Applied | Was::HandEdited));
            is_deletable && !world.desired.mentioned.contains(key)
        };
        let expected: Vec<_> = world.was.iter().filter(may_go).map(|(key, _)| key).collect();
        prop_assert_eq!(plan.doomed.iter().map(|live| &live.key).collect::<Vec<_>>(), expected);
        for step in &plan.steps {
            let key = &step.placed.key;
            prop_assert!(!matches!(world.store.find(key), Found::Unknown));
            prop_assert!(!matches!(world.was[key], Was::Paused | Was::Terminating));
            prop_assert!(force || !matches!(world.was[key], Was::Helm | Was::OtherApplySet));
        }

        world.carry_out(&plan);
        let again = world.plan();
        prop_assert!(again.steps.is_empty() && again.doomed.is_empty() && again.releases.is_empty(), "{again:?}");
    }
}

fn orphan(kind: Kind, was: Was, prune: bool) -> Plan {
    let mut settings = Settings::default();
    settings.sync.prune = prune;
    let plan = World::new(&[(kind, None, was, 0)], settings, None).plan();
    assert!(plan.doomed.is_empty());
    plan
}

#[test]
fn what_is_marked_to_stay_or_has_another_owner_is_released() {
    for was in [Was::MarkedToStay, Was::TakenByHelm, Was::Child] {
        assert_eq!(orphan(CONFIG_MAP, was, true).releases.len(), 1, "{was:?}");
    }
}

#[test]
fn each_guard_that_keeps_an_orphan_says_why() {
    let cases = [
        (CLAIM, Was::Applied, true, "holds data"),
        (CONFIG_MAP, Was::OwnRelease, true, "croft itself"),
        (CONFIG_MAP, Was::Paused, true, "paused"),
        (CONFIG_MAP, Was::Applied, false, "sync.prune"),
    ];
    for (kind, was, prune, words) in cases {
        let plan = orphan(kind, was, prune);
        assert!(plan.releases.is_empty() && plan.notes[0].message.contains(words), "{plan:?}");
    }
}

#[test]
fn a_deletion_that_hangs_becomes_a_problem() {
    assert_eq!(orphan(CONFIG_MAP, Was::Terminating, true).problems[0].reason, Reason::Terminating);
}

fn keys(count: usize) -> Vec<Key> {
    (0..count).map(|index| key(&(CONFIG_MAP, None, Was::Applied, 0), index)).collect()
}

fn review(ledger: &mut Ledger, doomed: &[Key], members: usize, approved: &[String]) {
    let (candidates, pending, allowed) = (doomed.iter().collect(), doomed.iter().collect(), &HashSet::new());
    let (limit, nonce) = (MaxDeletions::Share(50), &Timestamp::now().to_string());
    Review {
        commit: "c",
        nonce,
        candidates,
        pending,
        returned: None,
        members,
        limit,
        is_empty: false,
        approved,
        allowed,
    }
    .decide(ledger);
}

#[test]
fn a_share_holds_only_more_than_itself_and_more_than_ten() {
    for (doomed, members, held) in [(10, 10, 0), (11, 22, 0), (11, 21, 11)] {
        let mut ledger = Ledger::default();
        review(&mut ledger, &keys(doomed), members, &[]);
        assert_eq!(ledger.held(), held, "{doomed} of {members}");
    }
}

#[test]
fn a_hold_outlasts_additions_and_its_approval_covers_no_later_deletion() {
    let mut ledger = Ledger::default();
    review(&mut ledger, &keys(20), 30, &[]);
    review(&mut ledger, &keys(20), 1000, &[]);
    assert_eq!(ledger.held(), 20);
    let approved = [ledger.holds[0].id.clone()];
    review(&mut ledger, &keys(40), 45, &[]);
    review(&mut ledger, &keys(40), 45, &approved);
    assert_eq!((ledger.cleared.len(), ledger.held()), (20, 20));
}

#[test]
fn an_old_approval_does_not_cover_the_same_set_held_again() {
    let mut ledger = Ledger::default();
    review(&mut ledger, &keys(20), 30, &[]);
    let approved = [ledger.holds[0].id.clone()];
    review(&mut ledger, &[], 30, &approved);
    review(&mut ledger, &keys(20), 30, &approved);
    review(&mut ledger, &keys(20), 30, &approved);
    assert_eq!((ledger.cleared.len(), ledger.held()), (0, 20));
}

#[test]
fn only_a_new_failure_holds_deletions_and_only_while_it_lasts() {
    let (keys, mut ledger) = (keys(2), Ledger::default());
    let failing = [Failing { key: &keys[0], token: Token::of(&keys[0]) }];
    weigh_failures(&mut ledger, &[&keys[1]], &failing, &[], "c", "n");
    assert!(matches!(&ledger.holds[0].reason, HoldReason::Failure { names, .. } if names.ends_with("object-0")));
    weigh_failures(&mut ledger, &[&keys[1]], &[], &[&keys[0]], "c", "n");
    assert_eq!(ledger.held(), 1, "the blocker was not tried");
    weigh_failures(&mut ledger, &[&keys[1]], &[], &[], "c", "n");
    ledger.standing.insert(failing[0].token);
    weigh_failures(&mut ledger, &[&keys[1]], &failing, &[], "c", "n");
    assert_eq!(ledger.held(), 0);
}
