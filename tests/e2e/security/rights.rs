//! Working with few rights.

use croft_tests::prelude::*;

fn config_maps_and_deployments_only() -> Tenant {
    Tenant::with_rights(&Rights::on(&["/configmaps", "apps/deployments", "/events", "coordination.k8s.io/leases"]))
}

#[test]
fn narrow_role_is_enough_and_no_request_is_forbidden() {
    let t = config_maps_and_deployments_only();
    let mut audit = t.audit();
    let version = |n: u8| [config_map("app", &n.to_string()), deployment("app", &format!("app:{n}")), canary()];
    t.deploy(&version(1));
    let agent = t.run(&version(2));
    t.wait_for_field("Deployment/app", IMAGE, "app:2");
    t.wait_for_repair();
    t.commit(&[canary()]);
    t.wait_until_gone("Deployment/app");
    t.wait_until_gone("ConfigMap/app");
    agent.stop().succeeded();

    let requests = audit.take();
    requests.forbidden().assert_none();
    requests.cluster_wide().assert_none();
}

#[test]
fn secret_without_rights_fails_alone_and_names_the_verb_and_the_resource() {
    let t = config_maps_and_deployments_only();
    let sync = t.deploy_fails(&[canary(), secret("token", "abc")]);
    assert_eq!(sync.problem_objects(), ["Secret/token"]);
    let message = sync.problem("Secret/token", &["secrets"])["message"].to_string();
    assert!(["get", "list", "create", "patch"].iter().any(|verb| message.contains(verb)), "{message}");
    assert!(t.exists("ConfigMap/canary"));

    // Nothing of that kind was ever written, so nothing of it is left to account for.
    t.deploy(&[canary()]);
}

#[test]
fn objects_beyond_the_namespace_are_refused_by_file_and_name() {
    let t = Tenant::new();
    let beyond = [
        custom_resource_definition("refused.croft.test", "Refused"),
        object("v1", "Namespace", "someone-else"),
        config_map("theirs", "1").in_namespace("someone-else"),
    ];
    let mut audit = t.audit();
    let sync = t.deploy_fails(&[&beyond[..], &[canary()]].concat());
    assert_eq!(sync.problem_objects().len(), 3);
    for object in &beyond {
        sync.problem(&id(object), &[&file_of(object), "allow"]);
    }
    assert!(t.exists("ConfigMap/canary"));
    audit.take().forbidden().assert_none();
}

#[test]
fn rules_review_that_is_incomplete_proves_no_denial() {
    let t = Tenant::new();
    let user = pod("user").with("/spec/volumes", json!([{"name": "old", "configMap": {"name": "old"}}]));
    let proxy = t.croft.behind_proxy();
    proxy.rule(|call| match call.path().ends_with("selfsubjectrulesreviews") {
        true => Action::EditReply(Box::new(|review| {
            review["status"] = json!({"incomplete": true, "resourceRules": [], "nonResourceRules": []});
        })),
        false => Action::Forward,
    });
    t.deploy(&[config_map("old", "1"), config_map("unused", "1"), canary()]);
    t.create(&user);
    t.commit(&[canary()]);
    t.croft.try_sync();
    // Only a read of the pods can tell these two apart.
    assert_eq!(t.names("ConfigMap"), ["canary", "old"]);
}

#[test]
fn missing_right_names_the_account_who_can_grant_it_and_a_rule_that_is_enough() {
    let t = Tenant::with_rights(&Rights::on(&["/configmaps"]));
    let limits =
        object("v1", "LimitRange", "limits").with("/spec/limits", json!([{"type": "Pod", "max": {"cpu": "1"}}]));
    let user = t.account.user();
    let problem = t.deploy_fails(&[limits, canary()]).problem("LimitRange/limits", &[&user, "cluster administrator"]);
    let diff = t.croft.exec(&["diff"]);
    assert!(!diff.mentions(&[&user]).output().contains("croft's account"));

    let rule: Value = serde_yaml::from_str(text(&problem["message"]).split_once("with the rule ").unwrap().1).unwrap();
    t.account.grant(&t, &Rights::Rules(json!([rule])));
    assert_eq!(t.croft.sync().json()["notes"], json!([]));
    t.deploy(&[canary()]);
    assert!(!t.exists("LimitRange/limits"));
}

#[test]
fn missing_right_on_the_state_advises_all_that_the_state_needs() {
    let t = Tenant::with_rights(&Rights::on(&["/secrets"]));
    let words = [&t.account.user(), "resources: [configmaps], verbs: [get, list, watch, create, patch]"];
    t.deploy_fails(&[secret("token", "abc")]).problem_with_reason("MissingRights", &words);
}
