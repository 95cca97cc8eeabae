//! Where a plain forced server-side apply does harm.

use croft_tests::prelude::*;

const WEB: &str = "Deployment/web";

fn autoscaler() -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    object("autoscaling/v2", "HorizontalPodAutoscaler", "web")
        .with("/spec", json!({"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 5}))
}

#[test]
fn replicas_removed_from_git_keep_their_count() {
    let t = Tenant::new();
    t.deploy(&[deployment("web", "app:1").with("/spec/replicas", 5)]);
    for image in ["app:1", "app:2"] {
        t.deploy(&[deployment("web", image).without("/spec/replicas")]);
        assert_eq!(t.field(WEB, "/spec/replicas"), 5);
    }
    t.deploy(&[deployment("web", "app:2")]);
    assert_eq!(t.field(WEB, "/spec/replicas"), 0);
}

#[test]
fn replicas_are_left_to_an_autoscaler_with_a_warning() {
    let t = Tenant::new();
    let scaler = autoscaler();
    let web = |image| deployment("web", image).with("/spec/replicas", 1);
    t.deploy(&[web("app:1"), scaler.clone()]);
    t.wait_for_field(WEB, "/spec/replicas", 3);

    t.croft.sync().reported(WEB, &["replicas"]);
    t.assert_settled();
    t.deploy(&[web("app:2"), scaler.clone()]);
    assert_eq!(t.field(WEB, "/spec/replicas"), 3);
    t.deploy(&[web("app:2").without("/spec/replicas"), scaler.clone()]);
    assert_eq!(t.field(WEB, "/spec/replicas"), 3);

    // The autoscaler would hide a dip by scaling up again, but it leaves a record when it does.
    let rescales = t.list("Event").into_iter().filter(|event| event["reason"] == "SuccessfulRescale");
    assert!(rescales.map(|event| event["count"].as_u64().unwrap_or(1)).sum::<u64>() <= 1);
    t.delete(&id(&scaler));
}

#[test]
fn scaling_by_hand_is_drift() {
    let t = Tenant::new();
    t.deploy(&[deployment("web", "app:1")]);
    t.kubectl(&["scale", "deployment/web", "--replicas=2"], "");
    t.croft.sync();
    assert_eq!(t.field(WEB, "/spec/replicas"), 0);
}

#[test]
fn key_removed_from_string_data_goes() {
    let t = Tenant::new();
    let with_key = |key: &str| object("v1", "Secret", "token").with(&format!("/stringData/{key}"), "abc");
    t.deploy(&[with_key("a")]);
    t.deploy(&[with_key("b")]);
    assert_eq!(t.field("Secret/token", "/data"), json!({"b": "YWJj"}));
    t.assert_settled();

    t.edit_field("Secret/token", "/data/b", "eHl6");
    t.croft.sync();
    assert_eq!(t.field("Secret/token", "/data/b"), "YWJj");
}

#[test]
fn field_of_a_client_side_apply_goes_when_it_leaves_git_and_others_stay() {
    let t = Tenant::new();
    let in_git = config_map("a", "1").with("/data/second", "2");
    t.apply_client_side(&in_git.clone().with("/data/never-in-git", "3"));
    t.deploy(std::slice::from_ref(&in_git));
    t.deploy(&[config_map("a", "1")]);
    assert_eq!(t.field("ConfigMap/a", "/data"), json!({"key": "1", "never-in-git": "3"}));

    t.apply_client_side(&config_map("a", "by hand").with("/data/never-in-git", "4"));
    t.croft.sync();
    assert_eq!(t.field("ConfigMap/a", "/data"), json!({"key": "1", "never-in-git": "4"}));
}

#[test]
fn list_item_of_a_client_side_apply_goes_when_it_leaves_git() {
    let t = Tenant::new();
    let env = format!("{CONTAINER}/env");
    let with = |names: &[&str]| {
        let variables: Value = names.iter().map(|name| json!({"name": name, "value": "1"})).collect();
        deployment("web", "app:1").with(&env, variables)
    };
    t.apply_client_side(&with(&["A", "B", "BY_HAND"]));
    t.deploy(&[with(&["A", "B"])]);
    t.deploy(&[with(&["A"])]);
    assert_eq!(t.field(WEB, &env), *with(&["A", "BY_HAND"]).pointer(&env).unwrap());
}

#[test]
fn empty_null_and_rewritten_values_are_not_drift() {
    let t = Tenant::new();
    let web = deployment("web", "app:1")
        .with("/metadata/labels", json!({}))
        .with("/spec/strategy", json!({}))
        .with("/spec/template/metadata/creationTimestamp", json!(null))
        .with("/spec/template/spec/hostNetwork", false)
        .with("/spec/template/spec/volumes", json!([]))
        .with(&format!("{CONTAINER}/env"), json!([{"name": "EMPTY", "value": ""}, {"name": "NULL", "value": null}]))
        .with(&format!("{CONTAINER}/resources"), json!({"requests": {"cpu": 0.1}, "limits": {}}));
    let dns = service("dns")
        .with("/spec/clusterIP", "")
        .with("/spec/ports", json!([{"name": "tcp", "port": 53}, {"name": "udp", "port": 53, "protocol": "UDP"}]));
    t.deploy(&[web, dns, config_map("empty", "").with("/binaryData", json!(null))]);
    t.assert_settled();
}

#[test]
fn autoscaler_that_is_not_in_git_keeps_the_replicas_through_a_repair_and_until_it_is_gone() {
    let t = Tenant::new();
    t.croft.set("sync.drift", "strict");
    t.deploy(&[deployment("web", "app:1").with("/spec/replicas", 1)]);
    t.create(&autoscaler());
    t.wait_for_field(WEB, "/spec/replicas", 3);
    t.edit_field(WEB, IMAGE, "app:by-hand");
    t.croft.sync();
    assert_eq!((t.field(WEB, IMAGE), t.field(WEB, "/spec/replicas")), (json!("app:1"), json!(3)));

    t.delete(&id(&autoscaler()));
    t.croft.sync();
    assert_eq!(t.field(WEB, "/spec/replicas"), 1);
}

#[test]
fn manifest_exported_from_the_cluster_with_all_its_marks_is_an_ordinary_one() {
    let t = Tenant::new();
    t.deploy(&[deployment("web", "app:1"), config_map("original", "1")]);
    let renamed = t.get("ConfigMap/original").with("/metadata/name", "renamed");
    let exported = [t.get(WEB), renamed];
    t.deploy(&exported);
    t.assert_settled();
    assert_eq!(t.names("ConfigMap"), ["renamed"]);

    t.deploy(&[exported[0].clone().with(IMAGE, "app:2")]);
    assert_eq!(t.field(WEB, IMAGE), "app:2");
    assert!(t.names("ConfigMap").is_empty());
}
