//! What the marks of other tools mean here.

use croft_config::{DriftMode, Settings};

use super::manifest::{config, workload};
use super::scene::{Scene, Was};
use crate::decide::{Cause, Replacement, Ruling};
use crate::model::marks::{PRUNE, RECREATE};

const ARGO: &str = "argocd.argoproj.io/sync-options";
const SSA: &str = "kustomize.toolkit.fluxcd.io/ssa";

#[test]
fn a_mark_against_deletion_stops_pruning_and_replacement_unless_crofts_own_says_otherwise() {
    let cases = [
        ("kustomize.toolkit.fluxcd.io/prune", "disabled", true),
        ("kustomize.toolkit.fluxcd.io/prune", "Disabled", true),
        ("kustomize.toolkit.fluxcd.io/prune", "enabled", false),
        (ARGO, "Prune=false", true),
        (ARGO, "ServerSideApply=true, Delete=false", true),
        (ARGO, "Prune=confirm", true),
        (ARGO, "Delete=confirm", true),
        (ARGO, "PruneLast=true,Validate=false", false),
        ("helm.sh/resource-policy", "keep", true),
        ("kapp.k14s.io/delete-strategy", "orphan", true),
        ("cli-utils.sigs.k8s.io/on-remove", "keep", true),
        ("client.lifecycle.config.k8s.io/deletion", "detach", true),
    ];
    for (mark, value, protects) in cases {
        let marked = config("a").with(mark, value);
        for (manifest, protects) in [(marked.with(PRUNE, "true"), false), (marked, protects)] {
            let mut scene = Scene::new(&[], Settings::default());
            scene.put(&manifest, Was::Applied);
            let expected = if protects { Ruling::Release } else { Ruling::Delete };
            assert_eq!(scene.ruling(&scene.plan().orphans[0]), expected, "{manifest:?}");

            let mut scene = Scene::new(&[manifest.with(RECREATE, "true")], Settings::default());
            scene.put(&config("a"), Was::Applied);
            let expected = if protects { Replacement::MarkedToStay } else { Replacement::Allowed };
            assert_eq!(scene.plan().steps().next().unwrap().replacement, expected, "{manifest:?}");
        }
    }
}

#[test]
fn what_is_only_to_be_created_is_not_written_once_it_exists() {
    let manifest = workload("a").with(SSA, "IfNotPresent");
    let cases = [
        (Was::Absent, Some(Cause::New)),
        (Was::LabelStripped, Some(Cause::Marks)),
        (Was::Applied, None),
        (Was::HandEdited, None),
        (Was::Unmarked, None),
        (Was::Helm, None),
    ];
    for (was, cause) in cases {
        let mut scene = Scene::new(&[manifest.v(2)], Settings::default());
        scene.put(&manifest, was);
        let plan = scene.plan();
        assert_eq!((plan.steps().next().map(|step| step.cause.clone()), plan.refused.len()), (cause, 0), "{was:?}");
    }
}

#[test]
fn marks_in_git_keep_an_object_from_being_applied_or_repaired() {
    for (mark, value) in [("kustomize.toolkit.fluxcd.io/reconcile", "disabled"), (SSA, "Ignore")] {
        let desired = Scene::new(&[config("a").with(mark, value)], Settings::default()).commit.desired;
        assert!(desired.objects.is_empty() && desired.notes[0].message.contains(mark));
    }
    let scene =
        Scene::new(&[config("a").with("helm.toolkit.fluxcd.io/driftDetection", "disabled")], Settings::default());
    assert_eq!(scene.commit.desired.objects[0].options.drift, DriftMode::Tolerate);
}
