//! How waves, `dependsOn` and parents order apps, and that one app's trouble is no other's.

mod options;
mod random;
mod world;

use croft_manifests::app::{ObjectRef, Readiness, Unknown};
use world::{Spec, World, app};

use super::manifest::{config, job, workload};
use crate::decide::{self, Through};
use crate::model::marks::ARGO_HOOK;
use crate::model::problem::Class;
use crate::observe::health::Health;

fn waiting(spec: Spec) -> Spec {
    spec.with(|policy| policy.readiness = Readiness::All)
}

fn checking(spec: Spec, api_version: &str, kind: &str, namespace: &str, name: &str) -> Spec {
    let (api_version, namespace) = (Some(api_version.into()), Some(namespace.into()));
    let listed = ObjectRef { api_version, kind: kind.into(), namespace, name: name.into() };
    spec.with(|policy| policy.readiness = Readiness::Listed(vec![listed]))
}

#[test]
fn a_wave_waits_only_for_its_own_app() {
    let slow = app("slow", &[workload("db").in_wave(-1), config("a")]);
    let mut world = World::new(&[], &[slow, app("quick", &[config("b").in_wave(3), config("c").in_wave(7)])]);
    let outcome = world.pass();
    assert_eq!(outcome.written(), "b db | c");
    assert_eq!(outcome.says(), ["slow: 1 object of a later wave must wait for wave -1: team/Deployment/db"]);
    world.end("db", true);
    let outcome = world.pass();
    assert_eq!((&*outcome.written(), outcome.through), ("a", Through::All));
}

#[test]
fn a_hundred_independent_apps_share_their_rounds() {
    let spec = |n: i64| {
        app(&format!("app{n}"), &[config(&format!("a{n}")).in_wave(n), config(&format!("b{n}")).in_wave(n + 1)])
    };
    let outcome = World::new(&[], &Vec::from_iter((0..100).map(spec))).pass();
    assert_eq!(Vec::from_iter(outcome.rounds.iter().map(Vec::len)), [100, 100]);
}

#[test]
fn a_dependant_waits_for_what_makes_its_dependency_ready() {
    let infra = || app("infra", &[workload("db"), workload("cache")]);
    let cases = [
        (infra(), ["cache db | web", "", ""]),
        (checking(infra(), "apps/v1", "Deployment", "team", "db"), ["cache db", "web", ""]),
        (waiting(infra()), ["cache db", "", "web"]),
    ];
    for (infra, expected) in cases {
        let mut world = World::new(&[], &[app("shop", &[config("web")]).after("infra"), infra]);
        let written = ["", "db", "cache"].map(|healthy| {
            world.end(healthy, true);
            world.pass().written()
        });
        assert_eq!(written, expected);
    }
}

#[test]
fn waiting_and_health_checks_reach_the_apps_that_an_app_yields() {
    let release = || waiting(app("release", &[workload("db")])).under("infra");
    let listed = checking(app("infra", &[]), "kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux", "release");
    for (infra, first) in [(waiting(app("infra", &[])), "db"), (listed, "db"), (app("infra", &[]), "db | web")] {
        let mut world = World::new(&[], &[infra, release(), app("shop", &[config("web")]).after("infra")]);
        assert_eq!(world.pass().written(), first);
        world.end("db", true);
        assert_eq!(world.pass().through, Through::All);
    }
}

#[test]
fn a_health_check_may_name_an_object_that_croft_does_not_apply() {
    let infra = checking(app("infra", &[config("a")]), "apps/v1", "StatefulSet", "team", "db");
    let mut world = World::new(&[], &[infra, app("shop", &[config("web")]).after("infra")]);
    world.foreign = Health::Progressing("it does not exist".into());
    let expected = "shop: 1 object must wait for infra: team/StatefulSet/db of its healthChecks: it does not exist";
    assert_eq!(world.pass().says(), [expected]);
    world.foreign = Health::Healthy;
    assert_eq!(world.pass().written(), "web");
}

#[test]
fn a_failure_stops_the_apps_that_depend_on_it_and_the_others_finish_and_prune() {
    let apps = |version: u32| {
        let objects = |app: &str| [config(app).v(version), config(&format!("{app}{version}"))];
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| app(name, &objects(name)));
        [a, b.after("a"), c.after("b"), d]
    };
    let mut world = World::new(&[], &apps(1));
    assert_eq!(world.pass().written(), "a a1 d d1 | b b1 | c c1");
    world.push(&[], &apps(2));
    world.denied.push("a".into());
    let outcome = world.pass();
    assert_eq!(outcome.written(), "a a2 d d2");
    let stop = |app| format!("{app}: a failed (team/ConfigMap/a), which stops 2 objects. Push a fix");
    assert_eq!(outcome.says(), [stop("b"), stop("c")]);
    assert_eq!(outcome.through, Through::Only([config("a1").key, config("d1").key].into()));
}

#[test]
fn what_a_removed_app_leaves_waits_for_the_app_that_yielded_it() {
    let infra = |version| waiting(app("infra", &[workload("db").v(version)]));
    let (parent, child) =
        (app("parent", &[config("a")]).after("infra"), app("child", &[config("old")]).under("parent"));
    let mut world = World::new(
        &[],
        &[infra(1), parent.clone(), child.with(|it| it.removal = croft_manifests::app::Removal::Delete)],
    );
    world.pass();
    world.end("db", true);
    assert_eq!(world.pass().written(), "a | old");
    world.push(&[], &[infra(2), parent]);
    assert_eq!(world.pass().through, Through::none());
    world.end("db", true);
    assert_eq!(world.pass().through, Through::All);
}

#[test]
fn an_app_follows_what_its_parent_yields_beside_it_but_not_that_objects_failure() {
    let child = app("child", &[job("migrate").with(ARGO_HOOK, "PreSync")]).under("parent");
    let mut world = World::new(&[config("root")], &[app("parent", &[config("secret"), workload("slow")]), child]);
    world.scene.state.hooks.applies_all = true;
    world.denied.push("slow".into());
    assert_eq!(world.pass().written(), "root | secret slow | migrate");
}

#[test]
fn the_wave_of_an_instruction_orders_its_app_among_the_objects_of_its_parent() {
    let [first, second] =
        [("first", "-1"), ("second", "1")].map(|(it, wave)| waiting(app(it, &[workload(it)])).in_wave(wave));
    let mut world = World::new(&[config("between"), config("last").in_wave(2)], &[second, first]);
    let written = ["", "first", "second"].map(|healthy| {
        world.end(healthy, true);
        world.pass().written()
    });
    assert_eq!(written, ["first", "between | second", "last"]);
}

#[test]
fn a_missing_dependency_or_an_unreadable_wave_is_a_problem_of_that_app_alone() {
    let others = [app("free", &[config("b")]), app("next", &[config("c")]).after("shop")];
    let shop = || app("shop", &[config("a")]);
    for (shop, problem) in
        [(shop().after("infro"), "shop: depends on infro, which"), (shop().in_wave("x"), "shop: the annotation")]
    {
        let outcome = World::new(&[], &[&[shop], &others[..]].concat()).pass();
        let [own, next] = &outcome.says()[..] else { panic!("{outcome:?}") };
        assert!(own.starts_with(problem) && next.starts_with("next: shop failed"), "{outcome:?}");
        assert_eq!((&*outcome.written(), outcome.said[0].source.as_deref()), ("b", Some("apps.yaml")));
    }
}

#[test]
fn apps_that_wait_for_each_other_are_named() {
    let child = app("child", &[config("a")]).under("parent").after("parent");
    let outcome = World::new(&[], &[waiting(app("parent", &[])), child, app("free", &[config("b")])]).pass();
    assert_eq!(outcome.written(), "b");
    assert!(
        outcome.says()[0].starts_with("child: can never be ready, as these wait for each other: parent, child"),
        "{outcome:?}"
    );
}

#[test]
fn a_dependency_that_stands_still_holds_changes_as_its_tool_would() {
    let (infra, shop) = (app("infra", &[config("a")]), |version| app("shop", &[config("b").v(version)]).after("infra"));
    let suspended = infra.clone().with(|policy| policy.is_suspended = true);
    let mut unknown = infra.clone();
    unknown.app.unknown = Some(Unknown { errors: Vec::new(), is_outage: true });
    let cases = [
        (unknown, true, Some(Class::Interruption)),
        (suspended.clone().with_source("shop"), true, Some(Class::Delay)),
        (suspended.clone(), false, Some(Class::Delay)),
        (suspended, true, None),
    ];
    for (still, was_applied, class) in cases {
        let mut world = World::new(&[], &[infra.clone(), shop(1)]);
        if was_applied {
            world.pass();
            world.push(&[], &[still.clone(), shop(1)]);
            assert_eq!(world.pass().through, Through::All, "with no change, nothing is held");
        }
        world.push(&[], &[still, shop(2)]);
        let outcome = world.pass();
        assert_eq!((outcome.said.first().map(|stop| stop.class), outcome.rounds.is_empty()), (class, class.is_some()));
    }
}

#[test]
fn a_failure_hook_is_due_once_and_only_for_the_app_that_failed() {
    let spec = |name: &str| app(name, &[config(name), job(&format!("{name}-failed")).with(ARGO_HOOK, "SyncFail")]);
    let mut world = World::new(&[], &[spec("a"), spec("b")]);
    world.scene.state.hooks.applies_all = true;
    for failing in ["a", "b"] {
        world.denied = vec!["a".into(), failing.into()];
        world.push(
            &[],
            &[
                spec("a"),
                Spec {
                    objects: spec("b").objects.iter().map(|it| it.v(failing.as_bytes()[0].into())).collect(),
                    ..spec("b")
                },
            ],
        );
        world.pass();
        let (mut plan, mut state) = (world.plan(), world.scene.state.clone());
        plan.direction = decide::Direction::Forward;
        let due = world.decide(|situation| decide::due_failure_hooks(&plan, situation, &state));
        assert_eq!(Vec::from_iter(due.iter().map(|hook| hook.key.name.to_string())), [format!("{failing}-failed")]);
        world.decide(|situation| decide::record_failure_hooks(&mut state, situation, &due));
        world.scene.state = state;
    }
}
