//! `dependsOn`, `wait`, `healthChecks`, `timeout` and `force`, and that one app's failure is no other's.

use croft_tests::prelude::*;

use super::flux_tree::*;

fn after(dependency: &str) -> Value {
    json!({"dependsOn": [{"name": dependency}]})
}

#[test]
fn a_dependant_waits_until_its_dependency_is_healthy_and_no_other_app_does() {
    let t = tenant_with(&Rights::Admin);
    let infra = app(&t, "infra", json!({"wait": true}), &[workload("db")]);
    let shop = app(&t, "shop", after("infra"), &[config_map("shop", "1")]);
    t.commit_files(&[infra, shop, app(&t, "free", json!({}), &[config_map("free", "1")])].concat());
    let sync = t.croft.start(&["sync", "--wait"]);
    let pods = t.wait_for_pods("db");
    t.wait_for_object("ConfigMap/free");
    wait_until("the wait is stored", || t.exists(STATE) && t.stored_status().to_string().contains("must wait for"));
    assert!(!t.exists("ConfigMap/shop"));
    t.make_ready(&pods[0]);
    sync.wait().succeeded();
    assert!(t.exists("ConfigMap/shop"));
    t.assert_settled();
}

#[test]
fn an_app_that_runs_out_of_its_own_time_stops_its_dependant_while_another_prunes() {
    let t = tenant_with(&Rights::Admin);
    let commit = |infra: Value, version: &str| {
        let objects = |app: &str| [config_map(app, "1"), config_map(&format!("{app}-{version}"), "1")];
        let infra = app(&t, "infra", json!({"wait": true, "timeout": "1s"}), &[config_map("infra", "1"), infra]);
        t.commit_files(
            &[infra, app(&t, "shop", after("infra"), &objects("shop")), app(&t, "free", json!({}), &objects("free"))]
                .concat(),
        );
    };
    commit(service_account("db"), "old");
    t.croft.sync();
    commit(workload("db"), "new");
    let sync = t.croft.exec(&["sync", "--wait"]).exited(1);
    sync.mentions(&["within its app's timeout (1s)", &format!("Kustomization/{}/infra failed", t.name)]);
    let exists = ["free-old", "free-new", "shop-old", "shop-new"].map(|name| t.exists(&format!("ConfigMap/{name}")));
    assert_eq!(exists, [false, true, true, false]);
}

#[test]
fn a_health_check_waits_for_an_object_that_someone_else_makes() {
    let t = tenant_with(&Rights::Admin);
    let checks =
        json!({"healthChecks": [{"apiVersion": "v1", "kind": "Secret", "name": "issued", "namespace": t.name}]});
    let infra = app(&t, "infra", checks, &[config_map("infra", "1")]);
    t.commit_files(&[infra, app(&t, "shop", after("infra"), &[config_map("shop", "1")])].concat());
    let sync = t.croft.start(&["sync"]);
    wait_until("the wait is stored", || t.exists(STATE) && t.stored_status().to_string().contains("it does not exist"));
    assert!(!t.exists("ConfigMap/shop"));
    t.create(&secret("issued", "x"));
    sync.wait().succeeded();
    assert!(t.exists("ConfigMap/shop"));
}

#[test]
fn a_missing_dependency_is_named_at_its_file_and_force_replaces_an_immutable_object() {
    let t = tenant_with(&Rights::Admin);
    let forced =
        |value| app(&t, "forced", json!({"force": true}), &[config_map("fixed", value).with("/immutable", true)]);
    t.commit_files(&forced("1"));
    t.croft.sync();
    let uid = t.uid("ConfigMap/fixed");
    t.commit_files(&[forced("2"), app(&t, "shop", after("infro"), &[config_map("shop", "1")])].concat());
    let missing = format!("depends on Kustomization/{}/infro", t.name);
    t.croft.sync_fails().mentions(&[&missing, "cluster/Kustomization-shop.yaml"]);
    assert!(t.uid("ConfigMap/fixed") != uid && !t.exists("ConfigMap/shop"));
}

#[test]
fn a_health_check_counts_for_its_app_although_nothing_depends_on_that() {
    let t = tenant_with(&Rights::Admin);
    let check = |api_version, kind, name| json!({"apiVersion": api_version, "kind": kind, "name": name});
    let root = kustomization(&t, "flux-system", json!({"path": "./cluster"}));
    let commit = |checks: Value| {
        let infra = app(&t, "infra", json!({"healthChecks": checks, "timeout": "1s"}), &[config_map("infra", "1")]);
        t.commit_files(&[infra, folder("cluster", std::slice::from_ref(&root))].concat());
    };
    commit(json!([check("helm.toolkit.fluxcd.io/v2", "HelmRelease", "absent")]));
    t.croft.sync_fails().mentions(&["healthChecks name HelmRelease/", "cluster/Kustomization-infra.yaml"]);

    let of_root = check("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system");
    commit(json!([check("v1", "Secret", "issued"), of_root]));
    t.croft.exec(&["sync", "--wait"]).exited(1).mentions(&["Secret/issued of its healthChecks", "within 1s"]);
    let health = || {
        let status = t.croft.status().json();
        [status["health"].clone(), status["apps"][0]["health"].clone()]
    };
    assert_eq!(health(), ["Unhealthy", "Unhealthy"]);

    t.create(&secret("issued", "x"));
    let mut audit = t.audit();
    t.croft.exec(&["sync", "--wait"]).succeeded();
    assert_eq!(audit.take().filter(|request| request.uri.contains("/issued")).lines(), ["get secrets/issued"]);
    assert_eq!(health(), ["Healthy", "Healthy"]);
}

#[test]
fn a_new_release_looks_up_what_its_parent_and_its_dependencies_have_made() {
    let t = tenant_with(&Rights::Admin);
    let copy = |name, from: &str| {
        let found = format!("(lookup `v1` `ConfigMap` .Release.Namespace `{from}`)");
        config_map(name, &format!("{{{{ dig `data` `key` `missing` {found} }}}}"))
    };
    let (first, first_chart) = release(&t, "first", json!({}), &[copy("first", "given"), workload("db")]);
    let (second, second_chart) = release(&t, "second", after("first"), &[copy("second", "first")]);
    let (third, third_chart) = release(&t, "third", after("second"), &[copy("third", "second")]);
    let parent = app(&t, "parent", json!({}), &[config_map("given", "found"), first, second, third]);
    let files = [parent, first_chart, second_chart, third_chart].concat();
    t.commit_files(&files);
    let sync = t.croft.start(&["sync", "--wait"]);
    t.make_ready(&t.wait_for_pods("db")[0]);
    sync.wait().succeeded();
    let values = ["first", "second", "third"].map(|name| t.field(&format!("ConfigMap/{name}"), "/data/key"));
    assert_eq!(values, ["found"; 3]);
    t.assert_settled();

    let (fourth, fourth_chart) = release(&t, "fourth", json!({}), &[copy("fourth", "later")]);
    let _agent = t.croft.run();
    let added = [folder("parent", &[config_map("later", "found"), fourth]), fourth_chart].concat();
    t.commit_files(&[files, added].concat());
    t.wait_for_object("ConfigMap/fourth");
    assert_eq!(t.field("ConfigMap/fourth", "/data/key"), "found");
}

#[test]
fn an_app_waits_for_a_kind_that_its_dependency_brings_and_a_cycle_stops_only_its_own_apps() {
    let t = tenant_with(&Rights::Admin);
    let (kind, group) = (unique_kind(), "order.test");
    t.account.grant(&t, &Rights::on(&["order.test/*"]));
    let operator = app(&t, "operator", json!({"wait": true}), &[workload("operator")]);
    let shop = app(&t, "shop", after("operator"), &[object(&format!("{group}/v1"), &kind, "shop")]);
    t.commit_files(&[operator.clone(), shop.clone()].concat());
    let sync = t.croft.start(&["sync", "--wait"]);
    let pods = t.wait_for_pods("operator");
    wait_until("the wait is stored", || t.exists(STATE) && t.stored_status().to_string().contains("must wait for"));
    assert!(!t.stored_status().to_string().contains("UnknownKind"));
    t.create(&custom_resource_definition(group, &kind));
    t.path(&kind);
    t.make_ready(&pods[0]);
    sync.wait().succeeded().mentions(&[&format!("{kind}/shop")]);

    let outer = app(&t, "outer", json!({"wait": true}), &[kustomization(&t, "inner", after("outer"))]);
    let free = app(&t, "free", json!({}), &[config_map("free", "1")]);
    t.commit_files(&[operator, shop, outer, folder("inner", &[config_map("inner", "1")]), free].concat());
    t.croft.sync_fails().mentions(&["wait for each other", "outer/Kustomization-inner.yaml"]);
    assert!(t.exists("ConfigMap/free") && !t.exists("ConfigMap/inner"));
}

#[test]
fn an_agent_repairs_an_app_that_is_stopped_and_goes_on_when_its_dependency_recovers() {
    let t = tenant_with(&Rights::Admin);
    let commit = |infra: Value, version| {
        let ignore = json!([{"paths": ["/data/tuned"], "target": {"name": "shop"}}]);
        let objects = [config_map("shop", version).with("/data/tuned", version), config_map("steady", "1")];
        let infra = app(&t, "infra", json!({"wait": true, "timeout": "1s"}), &[config_map("infra", "1"), infra]);
        t.commit_files(&[infra, app(&t, "shop", after("infra").with("/ignore", ignore), &objects)].concat())
    };
    commit(service_account("db"), "1");
    t.croft.sync();
    t.edit_field("ConfigMap/shop", "/data/tuned", "by-hand");
    let revision = commit(workload("db"), "2");
    let _agent = t.croft.run();
    rollouts::wait_for_entry(&t, &["infra failed", "which stops 1 object"]);
    t.edit_field("ConfigMap/steady", "/data/key", "by-hand");
    t.wait_for_field("ConfigMap/steady", "/data/key", "1");
    assert_eq!(t.field("ConfigMap/shop", "/data/key"), "1");

    t.make_ready(&t.wait_for_pods("db")[0]);
    rollouts::wait_until_live(&t, &revision);
    assert_eq!(t.field("ConfigMap/shop", "/data"), json!({"key": "2", "tuned": "by-hand"}));
}
