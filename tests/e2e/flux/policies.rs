//! How a Kustomization's objects are kept.

use super::*;
use crate::apps::flux_tree::workload;

#[test]
fn prune_suspend_force_and_the_marks_decide_what_is_changed_and_deleted() {
    let t = tenant();
    let fixed = |name, value| config_map(name, value).with("/immutable", true);
    let mark =
        |object: Value, name: &str, value| object.labelled(&format!("kustomize.toolkit.fluxcd.io/{name}"), value);
    let files = |value, is_whole: bool| {
        let leaving = |objects: &[Value]| if is_whole { documents(objects) } else { String::new() };
        let marked =
            [mark(fixed("marked", value), "force", "enabled"), mark(config_map("once", value), "ssa", "IfNotPresent")];
        let pruned = [config_map("pruned", value), mark(config_map("spared", value), "prune", "disabled")];
        [
            ("pruning/all.yaml", format!("{}\n---\n{}", documents(&marked), leaving(&pruned))),
            (
                "keeping/all.yaml",
                format!("{}\n---\n{}", yaml(fixed("forced", value)), leaving(&[config_map("kept", value)])),
            ),
            ("resting/all.yaml", yaml(config_map("resting", value))),
            ("orphaning/all.yaml", yaml(config_map("orphan", value))),
            ("leaving/all.yaml", yaml(config_map("leaving", value))),
        ]
    };
    let app = |name, fields| kustomization(&t, name, fields);
    let staying = [app("pruning", json!({})), app("keeping", json!({"prune": false, "force": true}))];
    let others =
        [app("resting", json!({})), app("orphaning", json!({"deletionPolicy": "Orphan"})), app("leaving", json!({}))];
    commit(&t, &[&staying[..], &others].concat(), &files("1", true));
    t.croft.sync();

    commit(&t, &[&staying[..], &[app("resting", json!({"suspend": true}))]].concat(), &files("2", false));
    t.croft.sync_fails().mentions(&["3 deletions are held", "Kustomization/flux-system/resting"]);
    assert_eq!(t.field("ConfigMap/resting", "/data/key"), "1");

    commit(&t, &[&staying[..], &[app("resting", json!({}))]].concat(), &files("2", false));
    t.croft.sync();
    assert_eq!(settings(&t), ["forced=2", "kept=1", "marked=2", "once=1", "orphan=1", "resting=2", "spared=1"]);
}

#[test]
fn an_app_waits_for_the_health_that_its_dependency_names() {
    let t = tenant();
    let check = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "checked", "namespace": t.name}]);
    let after = |name: &str| kustomization(&t, &format!("after-{name}"), json!({"dependsOn": [{"name": name}]}));
    let root = [
        kustomization(&t, "waiting", json!({"wait": true})),
        kustomization(&t, "checking", json!({"healthChecks": check})),
        kustomization(&t, "hasty", json!({})),
        kustomization(&t, "late", json!({"path": "./hasty", "namePrefix": "x-", "wait": true, "timeout": "1s"})),
        after("waiting"),
        after("checking"),
        after("hasty"),
    ];
    let files = [
        ("waiting/a.yaml", yaml(workload("awaited"))),
        ("checking/a.yaml", documents(&[workload("checked"), workload("other")])),
        ("hasty/a.yaml", yaml(workload("never"))),
        ("after-waiting/a.yaml", yaml(config_map("after-waiting", "1"))),
        ("after-checking/a.yaml", yaml(config_map("after-checking", "1"))),
        ("after-hasty/a.yaml", yaml(config_map("after-hasty", "1"))),
    ];
    commit(&t, &root, &files);
    let _agent = t.croft.run();
    rollouts::wait_for_status(&t, "the timeout is over", |status| {
        let is_late = |problem: &Value| ["x-never", "1s"].iter().all(|word| problem.to_string().contains(word));
        status["problems"].as_array().is_some_and(|problems| problems.iter().any(is_late))
    });
    assert_eq!(settings(&t), ["after-hasty=1"]);

    t.wait_for_pods("checked").iter().for_each(|pod| t.make_ready(pod));
    wait_until("the check has passed", || settings(&t) == ["after-checking=1", "after-hasty=1"]);
    t.wait_for_pods("awaited").iter().for_each(|pod| t.make_ready(pod));
    t.wait_for_object("ConfigMap/after-waiting");
}

#[test]
fn both_kinds_write_with_their_service_accounts_rights() {
    let t = tenant();
    let limited = Account::new(&t, "limited");
    limited.grant(&t, &Rights::on(&["/configmaps"]));
    let fields = json!({"serviceAccountName": "limited"});
    let root =
        [kustomization(&t, "shop", fields.clone()), release(&t, "chart", fields)].map(|app| within(&t.name, app));
    let files = [
        ("shop/all.yaml", documents(&[config_map("allowed", "1"), service("denied")])),
        ("chart/Chart.yaml", CHART_FILE.to_owned()),
        ("chart/templates/all.yaml", format!("{VERSION_TEMPLATE}---\n{}", yaml(service("denied-too")))),
    ];
    commit(&t, &root, &files);
    t.croft.sync_fails().mentions(&["Service/denied", "Service/denied-too", "limited"]);
    assert_eq!(settings(&t), ["allowed=1", "chart=1.0.0"]);
    assert!(t.names("Service").is_empty());
}
