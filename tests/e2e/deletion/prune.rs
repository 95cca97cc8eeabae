//! What left git is deleted, and nothing else.

use croft_tests::prelude::*;

#[test]
fn workload_that_changes_its_kind_leaves_only_the_last() {
    let t = Tenant::new();
    let kinds = [deployment("app", "app:1"), daemon_set("app", "app:1"), cron_job("app", "app:1")];
    for current in &kinds {
        t.deploy(std::slice::from_ref(current));
        assert_eq!(kinds.iter().filter(|kind| t.exists(&id(kind))).collect::<Vec<_>>(), [current]);
    }
    t.assert_settled();
    assert_eq!(t.field(STATE, "/metadata/annotations/applyset.kubernetes.io~1contains-group-kinds"), "CronJob.batch");
}

#[test]
fn what_left_git_while_croft_was_down_is_deleted_without_the_old_commits() {
    let t = Tenant::new();
    t.run(&[service("web"), secret("token", "abc"), canary()]).kill();
    t.commit(&[service("web"), canary()]);
    t.commit(&[canary()]);
    t.croft.clear_cache();
    let _agent = t.croft.run();
    t.wait_until_gone("Service/web");
    t.wait_until_gone("Secret/token");
}

#[test]
fn deletions_follow_all_applies_in_reverse_order_with_preconditions() {
    let t = Tenant::new();
    t.deploy(&[deployment("old", "app:1"), service("old"), canary()]);
    let uids = [t.uid("Deployment/old"), t.uid("Service/old")];
    t.wait_for_field("Deployment/old", "/status/observedGeneration", 1);
    let proxy = t.croft.behind_proxy();
    t.deploy(&[stateful_set("new", "app:1"), canary()]);

    let calls = proxy.take_calls();
    let mut writes: Vec<_> = calls.iter().filter(|call| call.is_write()).collect();
    writes.retain(|call| call.path().ends_with("/old") || call.path().ends_with("/new"));
    // A delete is repeated if a controller changed the object since it was listed.
    writes.dedup_by_key(|call| call.path());
    let paths: Vec<_> = writes.iter().map(|call| call.path()).collect();
    assert_eq!(paths, ["StatefulSet/new", "Deployment/old", "Service/old"].map(|object| t.path(object)));
    for (call, uid) in writes[1..].iter().zip(uids) {
        let options: Value = serde_json::from_str(&call.body).unwrap();
        assert_eq!(options["preconditions"]["uid"], uid);
        assert!(options["preconditions"]["resourceVersion"].is_string());
        assert_eq!(options["propagationPolicy"], "Background");
    }
}

#[test]
fn object_that_is_replaced_or_protected_just_before_its_deletion_survives() {
    let t = Tenant::new();
    t.deploy(&[config_map("replaced", "1"), config_map("protected", "1"), canary()]);
    let (proxy, namespace) = (t.croft.behind_proxy(), t.namespace.clone());
    proxy.rule(move |call| {
        if call.method == "DELETE" && call.path().ends_with("replaced") {
            namespace.delete("ConfigMap/replaced");
            namespace.create(&config_map("replaced", "someone else's"));
        } else if call.method == "DELETE" {
            namespace.edit("ConfigMap/protected", json!({}).annotated("croft.sync/prune", "false"));
        }
        Action::Forward
    });
    t.commit(&[canary()]);
    t.croft.try_sync();
    proxy.heal();
    t.croft.sync();
    assert_eq!(t.names("ConfigMap"), ["canary", "protected", "replaced"]);
    assert_eq!(t.field("ConfigMap/replaced", "/data/key"), "someone else's");
}

#[test]
fn copy_with_all_labels_and_annotations_of_a_member_survives() {
    let t = Tenant::new();
    t.deploy(&[config_map("original", "1"), canary()]);
    let original = t.get("ConfigMap/original");
    let mut copy = config_map("copy", "1");
    for marks in ["labels", "annotations"] {
        copy["metadata"][marks] = original["metadata"][marks].clone();
    }
    t.create(&copy);
    t.create(&config_map("foreign", "1"));
    t.deploy(&[config_map("original", "2"), canary()]);
    t.deploy(&[canary()]);
    assert_eq!(t.names("ConfigMap"), ["canary", "copy", "foreign"]);
}

#[test]
fn child_of_a_controller_is_no_member_although_it_inherits_the_marks() {
    let t = Tenant::new();
    t.deploy(&[config_map("parent", "1"), secret("other", "abc")]);
    let parent = t.get("ConfigMap/parent");
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "controller": true,
                       "uid": parent["metadata"]["uid"]});
    let child = secret("parent", "abc")
        .with("/metadata/labels", parent["metadata"]["labels"].clone())
        .with("/metadata/annotations", parent["metadata"]["annotations"].clone())
        .with("/metadata/ownerReferences", json!([owner]));
    t.create(&child);
    t.deploy(&[config_map("parent", "2")]);
    assert_eq!(t.names("Secret"), ["parent"]);
}

#[test]
fn object_that_moves_to_another_api_version_is_the_same_object() {
    let t = Tenant::new();
    let (mut definition, widget) = t.plan_custom_kind();
    let second = definition["spec"]["versions"][0].clone().with("/name", "v2").with("/storage", false);
    definition["spec"]["versions"].as_array_mut().unwrap().push(second);
    t.install(&definition);
    t.deploy(std::slice::from_ref(&widget));
    let uid = t.uid(&id(&widget));

    let moved = widget.clone().with("/apiVersion", text(&widget["apiVersion"]).replace("/v1", "/v2"));
    t.deploy(&[moved.with("/spec/size", 2)]);
    assert_eq!((t.uid(&id(&widget)), t.field(&id(&widget), "/spec/size")), (uid, json!(2)));
    t.assert_settled();
}

#[test]
fn load_that_fails_or_yields_nothing_deletes_nothing() {
    let t = Tenant::new();
    t.croft.set("git.path", "deploy");
    t.commit_files(&[("deploy/all.yaml", documents(&config_maps("map", 3)))]);
    t.croft.sync();
    let mut audit = t.audit();
    for (file, contents, word) in [
        ("moved/all.yaml", "", "deploy"),
        ("deploy/kustomization.yaml", "resources: [missing.yaml]\n", "kustomization"),
        ("deploy/all.yaml", "a: [\n", "all.yaml"),
        ("deploy/all.yaml", "# Nothing.\n", "approve"),
    ] {
        t.commit_files(&[(file, contents)]);
        t.croft.sync_fails().mentions(&[word]);
        audit.take().object_writes().assert_none();
    }
    t.croft.approve();
    t.croft.sync();
    assert!(t.names("ConfigMap").is_empty());
}

#[test]
fn old_workload_stays_until_its_successor_is_applied() {
    let t = Tenant::new();
    t.deploy(&[deployment("app", "app:1")]);
    let invalid = stateful_set("app", "app:1").with("/spec/replicas", -1);
    t.deploy_fails(std::slice::from_ref(&invalid)).reported("Deployment/app", &["StatefulSet/app"]);
    // The hold outlasts the pass and the commit that caused it.
    t.croft.sync_fails();
    t.deploy_fails(&[invalid, canary()]);
    assert!(t.exists("Deployment/app"));

    t.deploy(&[stateful_set("app", "app:1")]);
    assert!(!t.exists("Deployment/app"));
}

#[test]
fn newly_refused_object_holds_the_deletions_that_came_with_it() {
    let t = Tenant::new();
    t.deploy(&[config_map("moved", "1"), canary()]);
    t.deploy_fails(&[config_map("moved", "1").in_namespace("mistyped"), canary()]);
    assert!(t.exists("ConfigMap/moved"));
}

#[test]
fn standing_problem_or_skipped_object_holds_no_deletion() {
    let t = Tenant::new();
    let bad = service("bad").with("/spec/ports/0/port", 70000);
    t.deploy_fails(&[bad.clone(), config_map("old", "1"), canary()]);
    let sync = t.deploy_fails(&[bad, object("v1", "Namespace", &t.name), canary()]);
    assert_eq!(sync.problem_objects(), ["Service/bad"]);
    assert!(!t.exists("ConfigMap/old"));
}

#[test]
fn with_pruning_off_nothing_is_deleted_and_nothing_is_forgotten() {
    let t = Tenant::new();
    t.croft.set("sync.prune", false);
    t.deploy(&[service("old"), canary()]);
    t.deploy(&[canary()]);
    assert!(t.exists("Service/old"));
    t.croft.set("sync.prune", true).sync();
    assert!(!t.exists("Service/old"));
}

#[test]
fn apply_that_an_outage_fails_holds_the_deletions_until_it_passes() {
    let t = Tenant::new();
    t.deploy(&[service("old"), canary()]);
    let proxy = t.croft.behind_proxy();
    proxy.rule(
        |call| if call.is_write() && call.path().ends_with("/new") { Action::Refuse(500) } else { Action::Forward },
    );
    t.deploy_fails(&[service("new"), canary()]);
    assert!(t.exists("Service/old"));
    proxy.heal();
    t.croft.sync();
    assert_eq!(t.names("Service"), ["new"]);
}

#[test]
fn object_that_failed_before_and_fails_anew_with_another_manifest_holds_the_deletions() {
    let t = Tenant::new();
    let invalid = |image| stateful_set("app", image).with("/spec/replicas", -1);
    t.deploy_fails(&[deployment("app", "app:1"), invalid("app:1")]);
    t.deploy_fails(&[invalid("app:2")]);
    assert!(t.exists("Deployment/app"));
}
