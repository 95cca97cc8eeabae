//! What a plan writes and deletes, whatever others have done to the objects.

use std::collections::BTreeMap;

use croft_config::{DriftMode, Settings};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::manifest::{Manifest, collection};
use super::scene::{Scene, Was};
use crate::decide::{Plan, Ruling};
use crate::model::key::{CLAIM, CONFIG_MAP, Key, Kind};
use crate::observe::Found;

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

/// One name: its version in git, if it is there, and what the cluster has, from which version.
type Slot = (Kind, Option<u32>, Was, u32);

fn worlds() -> impl Strategy<Value = (Vec<Slot>, DriftMode, bool, Option<Kind>)> {
    let kind = || prop::sample::select(vec![CONFIG_MAP, CLAIM]);
    let slot = (kind(), prop::option::of(0..2u32), prop::sample::select(ALL.to_vec()), 0..2u32);
    let mode = prop::sample::select(vec![DriftMode::Correct, DriftMode::Tolerate, DriftMode::Strict]);
    (prop::collection::vec(slot, 0..12), mode, any::<bool>(), prop::option::weighted(0.2, kind()))
}

fn scene_of(slots: &[Slot], settings: Settings, unlisted: Option<Kind>) -> (Scene, BTreeMap<Key, Was>) {
    let named =
        || slots.iter().enumerate().map(|(index, slot)| (Manifest::new(slot.0, &format!("object-{index}")), *slot));
    let in_git: Vec<_> = named().filter_map(|(manifest, slot)| Some(manifest.v(slot.1?))).collect();
    let (mut scene, mut before) = (Scene::new(&in_git, settings), BTreeMap::new());
    unlisted.inspect(|kind| scene.observed.objects.drop_listing(&collection(*kind)));
    for (manifest, (.., was, version)) in named().filter(|(_, slot)| Some(slot.0) != unlisted) {
        scene.put(&manifest.v(version), was);
        before.insert(manifest.key, was);
    }
    (scene, before)
}

fn removed(scene: &Scene, plan: &Plan) -> Vec<Key> {
    [scene.ruled(plan, &Ruling::Delete), scene.ruled(plan, &Ruling::Release)].concat()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn only_proven_members_are_deleted_and_a_second_plan_is_empty((slots, drift, force, unlisted) in worlds()) {
        let mut settings = Settings::default();
        (settings.sync.drift, settings.sync.force) = (drift, force);
        let (mut scene, before) = scene_of(&slots, settings, unlisted);
        let plan = scene.plan();

        let may_go = |(key, was): &(&Key, &Was)| {
            let is_deletable = **was == Was::MarkedToGo || (key.is(CONFIG_MAP) && matches!(was, Was::Applied | Was::HandEdited));
            is_deletable && !scene.commit.desired.mentioned.contains(key)
        };
        let expected: Vec<_> = before.iter().filter(may_go).map(|(key, _)| key.clone()).collect();
        prop_assert_eq!(scene.ruled(&plan, &Ruling::Delete), expected);
        for step in plan.steps() {
            let key = &step.placed.key;
            prop_assert!(!matches!(scene.observed.objects.find(key), Found::Unknown));
            prop_assert!(!matches!(before[key], Was::Paused | Was::Terminating));
            prop_assert!(force || !matches!(before[key], Was::Helm | Was::OtherApplySet));
        }

        for step in plan.steps() {
            scene.observed.objects.record(&step.placed.key, Some(scene.live(&step.placed, Was::Applied)));
        }
        removed(&scene, &plan).iter().for_each(|key| scene.observed.objects.record(key, None));
        let again = scene.plan();
        prop_assert!(again.steps().next().is_none() && removed(&scene, &again).is_empty(), "{again:?}");
    }
}
