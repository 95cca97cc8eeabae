//! The marks with which other tools protect an object, or claim it.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use croft_tests::prelude::*;
use sha2::{Digest, Sha256};

const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
const RECONCILE: &str = "kustomize.toolkit.fluxcd.io/reconcile";
const SSA: &str = "kustomize.toolkit.fluxcd.io/ssa";
const ARGO: &str = "argocd.argoproj.io/sync-options";

#[test]
fn object_that_another_tool_would_not_delete_is_released() {
    let t = Tenant::new();
    let marked = [
        config_map("argo-confirm", "1").annotated(ARGO, "Prune=confirm"),
        config_map("argo-delete", "1").annotated(ARGO, "Validate=false, Delete=false"),
        config_map("argo-prune", "1").annotated(ARGO, "Prune=false"),
        config_map("flux", "1").annotated(FLUX_PRUNE, "disabled"),
        config_map("flux-label", "1").labelled(FLUX_PRUNE, "disabled"),
    ];
    t.deploy(&[&marked[..], &[config_map("other", "1").annotated(ARGO, "PruneLast=true"), canary()]].concat());
    t.deploy(&[canary()]);
    assert_eq!(t.names("ConfigMap"), ["argo-confirm", "argo-delete", "argo-prune", "canary", "flux", "flux-label"]);
    assert!(marked.iter().all(|object| t.field(&id(object), PART_OF).is_null()));
}

#[test]
fn object_that_flux_would_not_reconcile_is_neither_applied_nor_pruned() {
    let t = Tenant::new();
    t.deploy(&[config_map("live", "1"), config_map("in-git", "1"), canary()]);
    t.edit("ConfigMap/live", json!({}).annotated(RECONCILE, "disabled"));
    let sync = t.deploy(&[config_map("live", "2"), config_map("in-git", "2").labelled(SSA, "Ignore"), canary()]);
    assert_eq!(["live", "in-git"].map(|name| t.field(&format!("ConfigMap/{name}"), "/data/key")), ["1", "1"]);
    sync.reported("ConfigMap/in-git", &[SSA]);
    t.deploy(&[config_map("in-git", "3"), canary()]).reported("ConfigMap/live", &["paused"]);
    assert!(t.exists("ConfigMap/live") && t.field("ConfigMap/in-git", "/data/key") == "3");
}

#[test]
fn object_that_flux_would_only_create_is_never_overwritten_and_closes_no_wave() {
    let t = Tenant::new();
    t.create(&deployment("found", "theirs:1"));
    let once = |object: Value| object.annotated(SSA, "IfNotPresent").annotated("croft.sync/wave", "-1");
    let objects =
        |value| [once(config_map("seed", value)), once(deployment("found", "app:1")), config_map("later", value)];
    t.deploy(&objects("1"));
    t.edit_field("ConfigMap/seed", "/data/key", "rotated");
    let sync = t.deploy(&objects("2"));
    assert_eq!([t.field("ConfigMap/seed", "/data/key"), t.field("Deployment/found", IMAGE)], ["rotated", "theirs:1"]);
    assert_eq!(t.field("ConfigMap/later", "/data/key"), "2");
    sync.reported("ConfigMap/seed", &[SSA]);
}

#[test]
fn what_flux_v1_left_behind_is_listed_before_pruning_is_turned_on() {
    let t = Tenant::new();
    t.croft.set("compat", "flux-v1").set("git.branch", "main").set("allowedNamespaces", json!([t.name]));
    let digest = |text: String| URL_SAFE_NO_PAD.encode(Sha256::digest(text));
    let mark = format!("sha256.{}", digest(format!("{}{}:configmap/left", digest(t.git_url() + "main"), t.name)));
    let left = id(&t.create(&config_map("left", "1").labelled("fluxcd.io/sync-gc-mark", &mark)));
    t.deploy(&[canary()]).reported(&left, &["sync.prune is off"]);
    t.croft.set("sync.prune", true).sync();
    assert!(!t.exists(&left));
}

#[test]
fn mark_in_git_protects_an_object_that_it_was_never_applied_to() {
    let t = Tenant::new();
    let plain = ["failed", "ignored", "misspelt", "once", "skipped", "withdrawn"].map(|name| config_map(name, "1"));
    t.deploy(&[&plain[..], &[canary()]].concat());
    let [failed, ignored, misspelt, once, skipped, withdrawn] = plain;
    let keep = |object: Value| object.annotated("croft.sync/prune", "false");
    let mut marked = vec![
        keep(failed).with("/data/not valid", "1"),
        keep(ignored).annotated("fluxcd.io/ignore", "true"),
        misspelt.annotated("croft.sync/prune", "no"),
        once.annotated(SSA, "IfNotPresent").annotated(FLUX_PRUNE, "disabled"),
        skipped.annotated(RECONCILE, "disabled").labelled("helm.sh/resource-policy", "keep"),
        canary(),
        keep(withdrawn.clone()).annotated(SSA, "IfNotPresent"),
    ];
    t.deploy_fails(&marked);
    marked[6] = withdrawn.annotated(SSA, "IfNotPresent");
    t.deploy_fails(&marked);
    t.deploy(&[canary()]);
    assert_eq!(t.names("ConfigMap"), ["canary", "failed", "ignored", "misspelt", "once", "skipped"]);
    assert_eq!(t.field("ConfigMap/once", PART_OF), Value::Null);
    t.assert_settled();
}
