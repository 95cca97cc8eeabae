//! What an app's policy makes of its objects.

use croft_config::DriftMode;
use croft_manifests::app::{AppName, IgnoredFields, Selector};

use super::world::{Spec, World, app};
use crate::decide::tests::manifest::{Manifest, config, job, workload};
use crate::decide::{Replacement, Ruling};
use crate::desired::{Leavers, Life, Wave};
use crate::model::key::CLAIM;
use crate::model::marks::{ARGO_HOOK, DRIFT, PRUNE, RECREATE};
use crate::model::problem::Reason;

#[test]
fn force_replaces_what_recreate_would_but_never_data() {
    let cases = [
        (config("a"), true, Replacement::Allowed),
        (config("a"), false, Replacement::NotAskedFor),
        (config("a").with("kustomize.toolkit.fluxcd.io/force", "Enabled"), false, Replacement::Allowed),
        (config("a").with("argocd.argoproj.io/sync-options", "Force=true,Replace=true"), false, Replacement::Allowed),
        (config("a").with(RECREATE, "false"), true, Replacement::NotAskedFor),
        (config("a").with(PRUNE, "false"), true, Replacement::MarkedToStay),
        (Manifest::new(CLAIM, "a").with(PRUNE, "true"), true, Replacement::IsStorage),
    ];
    for (manifest, force, expected) in cases {
        let shop = |version| [app("shop", &[manifest.v(version)]).with(|policy| policy.force = force)];
        let mut world = World::new(&[], &shop(1));
        world.pass();
        world.push(&[], &shop(2));
        assert_eq!(world.plan().steps().next().unwrap().replacement, expected, "{manifest:?}");
    }
}

#[test]
fn no_tools_force_replaces_anything_while_pruning_is_off() {
    let own = config("b").with(RECREATE, "true");
    let shop = |version| [app("shop", &[config("a").v(version), own.v(version)]).with(|policy| policy.force = true)];
    let mut world = World::new(&[], &shop(1));
    world.pass();
    world.scene.setup.settings.sync.prune = false;
    world.push(&[], &shop(2));
    let replacements = Vec::from_iter(world.plan().steps().map(|step| step.replacement));
    assert_eq!(replacements, [Replacement::NotAskedFor, Replacement::Allowed]);
}

fn application(name: &str, objects: &[Manifest]) -> Spec {
    let mut spec = app(name, objects);
    spec.app.name = AppName::new("Application", "argocd", name);
    spec
}

#[test]
fn an_applications_hook_runs_again_with_each_change_of_that_app_alone() {
    let hook = job("smoke").with(ARGO_HOOK, "PostSync");
    let digest = |app: fn(&str, &[Manifest]) -> Spec, own, other| {
        let apps = [app("shop", &[config("a").v(own), hook.clone()]), app("other", &[config("b").v(other)])];
        World::new(&[], &apps).scene.commit.desired.objects.last().unwrap().digest
    };
    assert_ne!(digest(application, 1, 1), digest(application, 2, 1));
    assert_eq!(digest(application, 1, 1), digest(application, 1, 2));
    assert_eq!(digest(app, 1, 1), digest(app, 2, 1));
}

#[test]
fn a_hook_goes_by_its_policy_where_its_app_does_not_prune_but_not_where_croft_does_not() {
    let hook = job("a").with("helm.sh/hook", "pre-install").with("helm.sh/hook-delete-policy", "hook-succeeded");
    let mut world = World::new(&[], &[application("shop", std::slice::from_ref(&hook))]);
    world.scene.state.hooks.applies_all = true;
    world.pass();
    let desired = &mut world.scene.commit.desired;
    let life = desired.objects[0].options.hook.unwrap().life;
    assert_eq!(life, Life::Run { goes_on_success: true, goes_on_failure: false });
    desired.apps.0.iter_mut().for_each(|(app, course)| course.leavers = Leavers::Kept(app.clone()));
    let live = world.scene.observed.objects.labelled(&hook.key).unwrap().clone();
    world.scene.dependents.insert(hook.key.clone(), crate::model::evidence::Evidence::Known(None));
    assert_eq!(world.scene.ruling(&live), Ruling::Delete);
    world.scene.setup.settings.sync.prune = false;
    assert!(matches!(world.scene.ruling(&live), Ruling::Keep(_)));
}

#[test]
fn an_app_tolerates_drift_unless_the_object_says_otherwise() {
    let shop = app("shop", &[config("a"), config("b").with(DRIFT, "correct")]).with(|it| it.tolerates_drift = true);
    let objects = World::new(&[config("c")], &[shop]).scene.commit.desired.objects;
    let modes = Vec::from_iter(objects.iter().map(|placed| placed.options.drift));
    assert_eq!(modes, [DriftMode::Tolerate, DriftMode::Correct, DriftMode::Correct]);
}

#[test]
fn an_ignored_field_gets_gits_value_with_a_change_unless_the_rule_says_otherwise() {
    let selector = Selector { kind: Some("Deploy.*".into()), ..Selector::default() };
    let rule = |at: &str, also_on_change| IgnoredFields {
        selector: selector.clone(),
        pointers: vec![at.into()],
        also_on_change,
    };
    let ignored = [rule("/data/a", false), rule("/data/b", true), rule("/data/b", false)];
    let shop =
        |version| [app("shop", &[config("a"), workload("web").v(version)]).with(|it| it.ignored = ignored.to_vec())];
    let mut world = World::new(&[], &shop(1));
    let left_alone =
        |world: &World| Vec::from_iter(world.plan().steps().map(|step| Vec::from_iter(step.left_alone()).join(" ")));
    assert_eq!(left_alone(&world), ["", "/data/b /data/a"]);
    world.pass();
    world.push(&[], &shop(2));
    assert_eq!(left_alone(&world), ["/data/b"]);
}

#[test]
fn an_account_out_of_scope_or_an_unreadable_selector_refuses_the_objects() {
    let shop = app("shop", &[config("a")]);
    let selector = Selector { name: Some("(".into()), ..Selector::default() };
    let cases = [
        (shop.clone().with(|it| it.service_account = Some(("flux".into(), "admin".into()))), Reason::OutOfScope),
        (
            shop.with(|it| it.ignored = vec![IgnoredFields { selector, ..IgnoredFields::default() }]),
            Reason::BadAnnotation,
        ),
    ];
    for (shop, reason) in cases {
        let desired = World::new(&[], &[shop]).scene.commit.desired;
        assert_eq!((desired.objects.len(), desired.refused[0].problem.reason), (0, reason));
    }
}

#[test]
fn a_helm_hook_in_a_plain_file_is_an_object_under_flux_and_a_hook_under_argo_cd() {
    let hook = config("a").with("helm.sh/hook", "post-upgrade").with("helm.sh/hook-weight", "3");
    for (kind, wave) in [("Kustomization", Wave::Sync(0)), ("Application", Wave::PostSync(3))] {
        let mut shop = app("shop", std::slice::from_ref(&hook));
        shop.app.name = AppName::new(kind, "tools", "shop");
        assert_eq!(World::new(&[], &[shop]).scene.commit.desired.objects[0].options.wave, wave);
    }
}
