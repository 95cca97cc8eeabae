//! Whose objects `sync.adopt` takes, and when Helm has a member again.

use croft_config::{Adoption, Settings};
use serde_json::{Value, json};

use super::manifest::{self, config};
use super::scene::Scene;
use crate::model::problem::Reason;

/// With a ConfigMap whose live metadata is changed by `edit` from what croft would have left.
fn scene(settings: Settings, edit: impl FnOnce(&mut Value)) -> Scene {
    let mut scene = Scene::new(&[config("a")], settings);
    let (placed, instance) = (&scene.commit.desired.objects[0], scene.setup.instance());
    let mut metadata = manifest::applied(placed, &instance)["metadata"].take();
    edit(&mut metadata);
    scene.observed.objects.record(&placed.key, Some(manifest::live(&placed.key, &metadata, &instance)));
    scene
}

fn adopting(adoption: Adoption) -> Settings {
    let mut settings = Settings::default();
    settings.releases.adopt.push(adoption);
    settings
}

#[test]
fn a_member_is_helms_again_only_by_a_release_of_the_same_namespace() {
    for (namespace, is_refused) in [("team", true), ("elsewhere", false)] {
        let mut scene = scene(Settings::default(), |metadata| {
            metadata["annotations"]["meta.helm.sh/release-name"] = json!("shop");
            metadata["annotations"]["meta.helm.sh/release-namespace"] = json!(namespace);
        });
        scene.commit.snapshot.releases.foreign.push(("shop".into(), "team".into()));
        assert_eq!(!scene.plan().refused.is_empty(), is_refused, "{namespace}");
    }
}

#[test]
fn only_the_named_owner_of_the_named_tool_is_taken_from() {
    let flux = |group: &str| json!({format!("{group}.toolkit.fluxcd.io/name"): "shop", format!("{group}.toolkit.fluxcd.io/namespace"): "ops"});
    let argo = |app: &str| json!({"argocd.argoproj.io/tracking-id": format!("{app}:/ConfigMap:team/a")});
    let cases = [
        (flux("kustomize"), Adoption::Flux("shop".into()), true),
        (flux("kustomize"), Adoption::Flux("ops/shop".into()), true),
        (flux("kustomize"), Adoption::Flux("team/shop".into()), false),
        (flux("kustomize"), Adoption::ArgoCd("shop".into()), false),
        (flux("kustomize"), Adoption::HelmRelease("shop".into()), false),
        // No chart continues its release.
        (flux("helm"), Adoption::Flux("shop".into()), false),
        (argo("shop"), Adoption::ArgoCd("shop".into()), true),
        (argo("shop"), Adoption::ArgoCd("argocd/shop".into()), true),
        (argo("ops_shop"), Adoption::ArgoCd("ops/shop".into()), true),
        (argo("ops_shop"), Adoption::ArgoCd("team/shop".into()), false),
        (argo("shop-2"), Adoption::ArgoCd("shop".into()), false),
    ];
    for (marks, adoption, is_taken) in cases {
        let plan = scene(adopting(adoption.clone()), |it| *it = json!({"name": "a", "annotations": marks})).plan();
        assert_eq!(
            (plan.steps().count(), plan.refused.len()),
            (is_taken.into(), (!is_taken).into()),
            "{marks} {adoption:?}"
        );
    }
}

#[test]
fn a_tool_that_marks_an_object_again_is_reported() {
    let mark = |metadata: &mut Value| metadata["labels"]["kustomize.toolkit.fluxcd.io/name"] = json!("shop");
    let notes = scene(adopting(Adoption::Flux("shop".into())), mark).plan().notes;
    assert!(
        notes[0].reason == Reason::Warning
            && notes[0].message.contains("marked again by the Flux v2 Kustomization shop")
    );
}
