//! The drift modes, ignored fields and paused objects.

use std::process::Command;

use croft_tests::prelude::*;

const WEB: &str = "Deployment/web";
const PULL_POLICY: &str = "/spec/template/spec/containers/0/imagePullPolicy";
const RESTARTED: &str = "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt";
const PAUSE: &str = "croft.sync/pause";

#[test]
fn hand_set_pull_policy_survives_while_the_image_is_restored() {
    let t = Tenant::new();
    t.deploy(&[deployment("web", "app:1")]);
    t.edit_field(WEB, PULL_POLICY, "Always");
    t.assert_settled();
    t.edit_field(WEB, IMAGE, "app:by-hand");
    t.croft.sync().mentions(&["image", "kubectl-edit"]);
    assert_eq!((t.field(WEB, IMAGE), t.field(WEB, PULL_POLICY)), (json!("app:1"), json!("Always")));

    t.deploy(&[deployment("web", "app:2")]);
    assert_eq!(t.field(WEB, PULL_POLICY), "Always");
}

#[test]
fn removed_field_atomic_field_cleared_managers_and_deletion_are_all_repaired() {
    let t = Tenant::new();
    let arguments = format!("{CONTAINER}/args");
    t.deploy(&[deployment("web", "app:1").labelled("tier", "front").with(&arguments, json!(["a"])), canary()]);

    t.edit_field(WEB, "/metadata/labels/tier", json!(null));
    t.croft.sync();
    assert_eq!(t.field(WEB, "/metadata/labels/tier"), "front");

    t.edit_field(WEB, &arguments, json!(["a", "b"]));
    t.croft.sync();
    assert_eq!(t.field(WEB, &arguments), json!(["a"]));

    t.edit_field("ConfigMap/canary", "/metadata/managedFields", json!([{}]));
    t.edit_field("ConfigMap/canary", "/data/key", "by hand");
    t.croft.sync();
    assert_eq!(t.field("ConfigMap/canary", "/data/key"), "from git");

    t.delete(WEB);
    t.croft.sync();
    assert!(t.exists(WEB));
    t.assert_settled();
}

#[test]
fn rollout_undo_is_a_hand_edit() {
    for (mode, image) in [("correct", "app:2"), ("tolerate", "app:1")] {
        let t = Tenant::new();
        t.croft.set("sync.drift", mode);
        for revision in ["1", "2"] {
            t.deploy(&[deployment("web", &format!("app:{revision}"))]);
            t.wait_for_field(WEB, "/metadata/annotations/deployment.kubernetes.io~1revision", revision);
        }
        t.kubectl(&["rollout", "undo", "deployment/web"], "");
        assert_eq!(t.field(WEB, IMAGE), "app:1");
        t.croft.sync();
        assert_eq!(t.field(WEB, IMAGE), image, "{mode}");
    }
}

#[test]
fn tolerated_edit_stays_and_is_reported_until_a_commit_changes_its_object() {
    let t = Tenant::new();
    t.croft.set("sync.drift", "tolerate");
    t.deploy(&[deployment("web", "app:1"), config_map("deleted", "1")]);
    t.edit_field(WEB, IMAGE, "app:by-hand");
    t.delete("ConfigMap/deleted");
    t.croft.sync().reported(WEB, &["image"]);
    assert!(t.exists("ConfigMap/deleted"));
    t.assert_settled();

    t.croft.clear_cache();
    t.deploy(&[deployment("web", "app:1"), config_map("deleted", "2")]).reported(WEB, &["image"]);
    assert_eq!(t.field(WEB, IMAGE), "app:by-hand");

    t.deploy(&[deployment("web", "app:1").labelled("changed", "yes"), config_map("deleted", "2")]);
    assert_eq!(t.field(WEB, IMAGE), "app:1");
}

#[test]
fn commit_that_reverts_an_object_is_applied_under_tolerate() {
    let t = Tenant::new();
    t.croft.set("sync.drift", "tolerate");
    for image in ["app:1", "app:2", "app:1"] {
        t.deploy(&[deployment("web", image)]);
        assert_eq!(t.field(WEB, IMAGE), image);
        t.edit_field(WEB, IMAGE, "app:by-hand");
    }
}

#[test]
fn strict_removes_what_people_added_and_spares_controllers_and_a_restart() {
    let t = Tenant::new();
    t.croft.set("sync.drift", "strict");
    t.deploy(&[deployment("web", "app:1")]);
    let uid = t.uid(WEB);
    t.edit_field(WEB, &format!("{CONTAINER}/env"), json!([{"name": "DEBUG", "value": "1"}]));
    t.kubectl(&["label", "deployment/web", "by=hand"], "");
    t.kubectl(&["rollout", "restart", "deployment/web"], "");
    t.edit_as("some-operator", WEB, json!({}).annotated("operator", "was here"));

    t.croft.sync();
    assert!(t.field(WEB, &format!("{CONTAINER}/env")).is_null() && t.field(WEB, "/metadata/labels/by").is_null());
    assert_eq!(t.field(WEB, "/metadata/annotations/operator"), "was here");
    assert!(t.field(WEB, RESTARTED).is_string());
    assert_eq!(t.uid(WEB), uid);
    t.assert_settled();
}

#[test]
fn mode_of_one_object_beats_that_of_the_instance_in_the_agent_and_across_restarts() {
    let t = Tenant::new();
    t.croft.set("sync.drift", "tolerate");
    let with_mode = |object: Value, mode| object.annotated("croft.sync/drift", mode);
    let objects = [config_map("tolerated", "1"), with_mode(config_map("strict", "1"), "strict")];
    let agent = t.run(&[&objects[..], &[with_mode(canary(), "correct")]].concat());
    t.edit_field("ConfigMap/tolerated", "/data/key", "by hand");
    t.edit_field("ConfigMap/strict", "/data/added", "by hand");
    t.edit_field("ConfigMap/canary", "/data/added", "by hand");
    t.wait_for_field("ConfigMap/strict", "/data", json!({"key": "1"}));
    t.wait_for_repair();
    agent.kill();

    let _agent = t.croft.run();
    t.wait_for_repair();
    assert_eq!(t.field("ConfigMap/tolerated", "/data/key"), "by hand");
    assert_eq!(t.field("ConfigMap/canary", "/data/added"), "by hand");
}

#[test]
fn misspelt_mode_is_the_error_of_its_object() {
    let t = Tenant::new();
    let sync = t.deploy_fails(&[config_map("a", "1").annotated("croft.sync/drift", "tolerant"), canary()]);
    sync.problem("ConfigMap/a", &["croft.sync/drift", "tolerate"]);
    assert!(t.exists("ConfigMap/canary"));
}

#[test]
fn ignored_field_is_set_at_creation_and_then_left_alone() {
    let t = Tenant::new();
    let ignored = json!([{"kind": "ConfigMap", "name": "a", "paths": ["/data/key"]},
                         {"kind": "Deployment", "paths": [IMAGE]}]);
    t.croft.set("sync.ignoreFields", ignored);
    let objects = |value: &str| {
        let web = deployment("web", &format!("app:{value}")).labelled("version", value);
        [config_map("a", value).with("/data/other", value), config_map("b", value), web]
    };
    t.deploy(&objects("1"));
    t.deploy(&objects("2"));
    assert_eq!(t.field("ConfigMap/a", "/data"), json!({"key": "1", "other": "2"}));
    assert_eq!(t.field("ConfigMap/b", "/data/key"), "2");
    assert_eq!((t.field(WEB, IMAGE), t.field(WEB, "/metadata/labels/version")), (json!("app:1"), json!("2")));

    t.edit_field("ConfigMap/a", "/data/key", "by hand");
    t.edit_field(WEB, IMAGE, "app:by-hand");
    t.assert_settled();
    t.deploy(&objects("3"));
    assert_eq!(t.field("ConfigMap/a", "/data"), json!({"key": "by hand", "other": "3"}));
    assert_eq!(t.field(WEB, IMAGE), "app:by-hand");
}

#[test]
fn field_that_becomes_ignored_later_keeps_its_value() {
    let t = Tenant::new();
    t.deploy(&[config_map("a", "1")]);
    t.croft.set("sync.ignoreFields", json!([{"kind": "ConfigMap", "paths": ["/data/key"]}]));
    t.deploy(&[config_map("a", "2").with("/data/other", "2")]);
    assert_eq!(t.field("ConfigMap/a", "/data"), json!({"key": "1", "other": "2"}));

    t.croft.set("sync.ignoreFields", json!(null)).sync();
    assert_eq!(t.field("ConfigMap/a", "/data/key"), "2");
}

#[test]
fn paused_object_is_not_repaired_changed_or_deleted() {
    let t = Tenant::new();
    t.deploy(&[config_map("edited", "1"), config_map("changed", "1"), config_map("removed", "1")]);
    t.edit("ConfigMap/edited", json!({"data": {"key": "by hand"}}).annotated(PAUSE, "true"));
    t.edit("ConfigMap/changed", json!({}).annotated(PAUSE, "2999-01-01T00:00:00Z"));
    t.edit("ConfigMap/removed", json!({}).annotated(PAUSE, "true"));
    t.commit(&[config_map("edited", "1"), config_map("changed", "2")]);
    let mut audit = t.audit();
    t.croft.try_sync().reported("ConfigMap/changed", &["pause"]);
    audit.take().object_writes().assert_none();

    for name in t.names("ConfigMap") {
        t.edit(&format!("ConfigMap/{name}"), json!({}).annotated(PAUSE, "2001-01-01T00:00:00+02:00"));
    }
    t.croft.sync();
    assert_eq!(t.names("ConfigMap"), ["changed", "edited"]);
    assert_eq!(t.field("ConfigMap/edited", "/data/key"), "1");
    assert_eq!(t.field("ConfigMap/changed", "/data/key"), "2");
}

#[test]
fn agent_repairs_an_object_when_its_pause_expires_or_is_removed() {
    let t = Tenant::new();
    let _agent = t.run(&[config_map("timed", "1"), config_map("open", "1"), canary()]);
    let mut date = Command::new("date");
    date.args(["--utc", "--date=3 seconds", "+%FT%TZ"]);
    let soon = Outcome::of(date, "").succeeded().stdout;
    t.edit("ConfigMap/open", json!({"data": {"key": "by hand"}}).annotated(PAUSE, "true"));
    t.edit("ConfigMap/timed", json!({"data": {"key": "by hand"}}).annotated(PAUSE, soon.trim()));
    t.wait_for_field("ConfigMap/timed", "/data/key", "1");

    assert_eq!(t.field("ConfigMap/open", "/data/key"), "by hand");
    t.edit_field("ConfigMap/open", "/metadata/annotations/croft.sync~1pause", json!(null));
    t.wait_for_field("ConfigMap/open", "/data/key", "1");
}

#[test]
fn strict_spares_ignored_fields_and_the_annotations_that_steer_croft() {
    let t = Tenant::new();
    t.croft.set("sync.drift", "strict").set("sync.ignoreFields", json!([{"paths": ["/data/key", "/data/free"]}]));
    t.deploy(&[config_map("a", "1"), canary()]);
    let by_hand = json!({"data": {"key": "by hand", "free": "by hand", "added": "by hand"}});
    t.edit("ConfigMap/a", by_hand.annotated("croft.sync/prune", "false"));
    t.croft.sync();
    assert_eq!(t.field("ConfigMap/a", "/data"), json!({"key": "by hand", "free": "by hand"}));
    t.deploy(&[canary()]);
    assert!(t.exists("ConfigMap/a"));
}

#[test]
fn pause_with_an_unreadable_time_still_keeps_hands_off_and_is_reported() {
    let t = Tenant::new();
    t.deploy(&[canary()]);
    t.edit("ConfigMap/canary", json!({"data": {"key": "by hand"}}).annotated(PAUSE, "tomorrow"));
    t.croft.try_sync().reported("ConfigMap/canary", &["pause"]);
    assert_eq!(t.field("ConfigMap/canary", "/data/key"), "by hand");
}
