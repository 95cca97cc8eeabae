//! `dependsOn`, `wait`, `healthChecks`, `timeout` and `force`, and that one app's failure is no other's.

use croft_tests::prelude::*;

use super::flux_tree::*;

fn after(dependency: &str) -> Value {
    json!({"dependsOn": [{"name": dependency}]})
}

#[test]
fn a_dependant_waits_until_its_dependency_is_healthy_and_no_other_app_does() {
    let t = tenant_with(&Rights::Admin);
    let infra = app(&t, "infra", json!({"wait": true}), &[deployment("db", "db:1")]);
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
    commit(deployment("db", "db:1"), "new");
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
