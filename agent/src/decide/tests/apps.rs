//! What becomes of the objects of apps that stand still, or leave.

use croft_config::Settings;
use croft_manifests::app::{App, AppName, Removal, Unknown};
use proptest::prelude::*;

use super::manifest::config;
use super::scene::Scene;
use crate::decide::{Direction, app_courses, record_apps};
use crate::desired::Leavers;
use crate::model::problem::{Problem, Reason};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Is {
    /// It prunes, and takes its objects with it.
    Usual,
    NotPruning,
    Orphaning,
    Suspended,
    Broken,
}

fn name(depth: usize) -> AppName {
    AppName::new("Kustomization", "ops", &depth.to_string())
}

/// Commits a line of apps, each of which yields the next. The last one has an object. Gives each one's leavers.
fn commit(scene: &mut Scene, line: &[Is], depth: usize) -> Vec<Leavers> {
    let object = scene.commit.snapshot.objects[0].clone();
    let shown = line.iter().position(|is| *is == Is::Broken).map_or(line.len(), |broken| broken + 1);
    let app = |(depth, is): (usize, &Is)| {
        let mut app = App::new(name(depth), object.clone());
        app.parent = depth.checked_sub(1).map(name);
        (app.policy.prune, app.policy.is_suspended) = (*is != Is::NotPruning, *is == Is::Suspended);
        app.policy.removal =
            if matches!(is, Is::NotPruning | Is::Orphaning) { Removal::Release } else { Removal::Delete };
        app.unknown = (*is == Is::Broken).then(|| Unknown { errors: Vec::new(), is_outage: false });
        app
    };
    scene.commit.snapshot.apps = line[..shown].iter().enumerate().map(app).collect();
    scene.commit.snapshot.objects[0] = object.in_app(shown.checked_sub(1).map(name));
    scene.commit.desired.apps = scene.decide(|at| app_courses(at, &scene.state, Some(&[]), Direction::Forward));
    let mut state = scene.state.clone();
    scene.decide(|situation| record_apps(&mut state, situation)).unwrap();
    scene.state = state;
    (0..depth).map(|depth| scene.commit.desired.apps.0[&name(depth)].leavers.clone()).collect()
}

fn after(before: &[Is], now: &[Is]) -> Vec<Leavers> {
    let mut scene = Scene::new(&[config("a")], Settings::default());
    commit(&mut scene, before, 0);
    commit(&mut scene, now, before.len())
}

#[test]
fn a_removed_app_takes_its_objects_only_if_every_tool_on_the_way_would() {
    use Is::*;
    use Leavers::*;
    assert_eq!(after(&[Usual, Usual], &[]), [Pruned, Pruned]);
    assert_eq!(after(&[Usual, Orphaning], &[]), [Pruned, Released]);
    assert_eq!(after(&[Orphaning, Usual], &[]), [Released, Released]);
    assert_eq!(after(&[Suspended], &[]), [Released]);
    assert_eq!(after(&[Usual, Usual], &[Usual]), [Pruned, Pruned]);
    assert_eq!(after(&[Usual, Usual], &[NotPruning]), [Kept(name(0)), Kept(name(0))]);
    assert_eq!(after(&[Usual, Usual], &[Suspended]), [Wait, Wait]);
}

#[test]
fn an_app_that_was_unreadable_before_its_removal_goes_by_the_policy_that_was_last_read() {
    for (known, expected) in [(Is::Usual, Leavers::Pruned), (Is::Orphaning, Leavers::Released)] {
        let mut scene = Scene::new(&[config("a")], Settings::default());
        commit(&mut scene, &[known], 1);
        commit(&mut scene, &[Is::Broken], 1);
        assert_eq!(commit(&mut scene, &[], 1), [expected]);
    }
}

#[test]
fn a_manual_app_with_nothing_to_change_counts_as_approved_only_if_every_kind_was_listed() {
    let mut scene = Scene::new(&[config("a")], Settings::default());
    let mut app = App::new(name(0), scene.commit.snapshot.objects[0].clone());
    (app.policy.is_manual, app.policy.prune) = (true, true);
    scene.commit.snapshot.apps = vec![app];
    let approved = |scene: &Scene| {
        scene.decide(|at| app_courses(at, &scene.state, Some(&[]), Direction::Forward)).0[&name(0)].render.is_some()
    };
    assert!(approved(&scene));
    scene.observed.unreadable.insert(config("a").key.collection, Problem::new(Reason::Unavailable, "down"));
    assert!(!approved(&scene));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nothing_at_or_below_an_unknown_app_is_let_go(
        before in prop::collection::vec(prop::sample::select(&[Is::Usual, Is::NotPruning, Is::Orphaning, Is::Suspended][..]), 1..5),
        broken in any::<prop::sample::Index>(),
    ) {
        let (mut now, broken) = (before.clone(), broken.index(before.len()));
        now[broken] = Is::Broken;
        prop_assert!(after(&before, &now)[broken..].iter().all(|leavers| *leavers == Leavers::Wait));
    }
}
