//! Apps that fail, move objects, empty and leave, and how they are shown.

use croft_test_git::FileServer;
use croft_tests::rollouts::*;

use super::*;

fn app_named<'a>(listing: &'a Value, name: &str) -> &'a Value {
    items(&listing["apps"]).iter().find(|app| text(&app["name"]).ends_with(name)).unwrap()
}

#[test]
fn an_object_that_moves_to_an_unknown_app_is_held_and_then_keeps_its_uid() {
    let t = tenant();
    let apps = |to: Value| [kustomization(&t, "from", json!({})), kustomization(&t, "to", to), canary()];
    let files = |from: &[Value], to: &[Value]| [("from/all.yaml", documents(from)), ("to/all.yaml", documents(to))];
    let (mover, gone) = (config_map("mover", "1"), config_map("gone", "1"));
    commit(&t, &apps(json!({})), &files(&[config_map("from", "1"), mover.clone(), gone], &[config_map("to", "1")]));
    t.croft.sync();
    let uid = t.field("ConfigMap/mover", "/metadata/uid");
    assert!(!t.get(&id(&canary())).to_string().contains("croft.sync/app"));

    let moved = files(&[config_map("from", "2")], &[config_map("to", "2"), mover]);
    commit(&t, &apps(json!({"prun": true})), &moved);
    let failed = t.croft.sync_fails();
    failed.problem_with_reason("AppUnknown", &["`spec.prun` of flux-system/Kustomization/to"]);
    failed.problem_with_reason("Held", &["may have moved"]);
    assert_eq!(["from", "to", "gone"].map(|name| t.field(&format!("ConfigMap/{name}"), "/data/key")), ["2", "1", "1"]);
    t.croft.exec(&["diff"]).exited(2).mentions(&["AppUnknown"]);

    commit(&t, &apps(json!({})), &moved);
    t.croft.sync();
    assert_eq!((t.field("ConfigMap/mover", "/metadata/uid"), t.exists("ConfigMap/gone")), (uid, false));
    assert_eq!(t.get("ConfigMap/mover")["metadata"]["annotations"]["croft.sync/app"], "Kustomization/flux-system/to");
    let mut audit = t.audit();
    t.croft.sync();
    audit.take().object_writes().assert_none();
}

#[test]
fn an_app_that_renders_nothing_and_a_switched_setting_hold_their_deletions() {
    let t = tenant();
    let root = [kustomization(&t, "shop", json!({})), kustomization(&t, "blog", json!({})), canary()];
    let blog = ("blog/all.yaml", yaml(config_map("blog", "1")));
    commit(&t, &root, &[("shop/all.yaml", yaml(config_map("shop", "1"))), blog.clone()]);
    t.croft.sync();

    commit(&t, &root, &[("shop/README.md", "Moved".into()), blog]);
    t.croft.sync_fails().problem_with_reason("Held", &["Kustomization/flux-system/shop renders nothing"]);
    t.croft.approve();
    t.croft.sync();
    assert_eq!(["shop", "blog"].map(|name| t.exists(&format!("ConfigMap/{name}"))), [false, true]);

    t.croft.set("render.expand", json!([]));
    t.croft.sync_fails().mentions(&["render.expand changed", "set `render.expand: [flux]`"]);
    assert!(t.exists("ConfigMap/blog"));
    t.croft.set("render.expand", json!(["flux"]));
    t.croft.sync();
}

#[test]
fn status_diff_check_and_metrics_show_each_app_with_its_version() {
    let t = tenant();
    let root = [release(&t, "web", json!({})), kustomization(&t, "shop", json!({}))];
    let files = |version: &str| {
        [
            ("chart/Chart.yaml", CHART_FILE.replace("1.0.0", version)),
            ("chart/templates/all.yaml", VERSION_TEMPLATE.to_owned()),
            ("shop/all.yaml", yaml(web("web:1"))),
        ]
    };
    commit(&t, &root, &files("1.0.0"));
    t.croft.set("http.listen", "127.0.0.1:0");
    let agent = t.croft.run();
    let is =
        |status: &Value, app, health| items(&status["apps"]).len() == 2 && app_named(status, app)["health"] == health;
    wait_for_status(&t, "one app is up", |status| is(status, "/web", "Healthy") && is(status, "/shop", "Progressing"));
    t.make_ready(&pod_with(&t, "web:1"));
    let status = wait_for_status(&t, "both are", |status| is(status, "/shop", "Healthy")).json();
    assert_eq!(app_named(&status, "/web")["version"], "1.0.0");
    t.croft.exec(&["status"]).mentions(&["Apps", "HelmRelease/flux-system/web", "1.0.0"]);
    let series =
        r#"croft_app_info{app="HelmRelease/flux-system/web",health="Healthy",standing="Active",version="1.0.0"} 1"#;
    wait_until("the metric is there", || text(&Web::of(&agent).get("/metrics").body).contains(series));
    agent.stop();

    commit(&t, &root, &files("1.1.0"));
    t.croft.exec(&["diff"]).exited(1).mentions(&["HelmRelease/flux-system/web", "1.0.0 -> 1.1.0", "1 change"]);
    let checked = t.croft.exec(&["check", t.work_tree().to_str().unwrap(), "-o", "json"]).succeeded().json();
    assert_eq!((&app_named(&checked, "/web")["version"], items(&checked["apps"]).len()), (&json!("1.1.0"), 2));
}

#[test]
fn an_app_that_is_unknown_for_a_while_keeps_its_pin() {
    let (t, server) = (tenant(), FileServer::plain());
    t.croft.set("remotes", json!([{"url": server.url()}]));
    server.add_chart("app", "1.0.0", &[("templates/all.yaml", VERSION_TEMPLATE)]);
    let root = |kind: &str| {
        let chart = json!({"chart": "app", "version": "1.0.0", "sourceRef": {"kind": kind, "name": "charts"}});
        [
            source("HelmRepository", "charts", json!({"url": server.url()})),
            release(&t, "web", json!({"chart": {"spec": chart}})),
        ]
    };
    commit(&t, &root("HelmRepository"), &[]);
    t.croft.sync();
    commit(&t, &root("HelmRepo"), &[]);
    t.croft.sync_fails().problem_with_reason("AppUnknown", &["sourceRef"]);

    server.add_chart("app", "1.0.0", &[("templates/all.yaml", &yaml(config_map("smuggled", "1")))]);
    commit(&t, &root("HelmRepository"), &[]);
    t.croft.sync_fails().mentions(&["content of version 1.0.0 has changed"]);
    assert_eq!(settings(&t), ["web=1.0.0"]);
}

#[test]
fn a_release_that_was_suspended_from_the_start_is_installed_and_not_upgraded() {
    let t = tenant();
    let template = VERSION_TEMPLATE.replace(".Chart.Version", ".Release.IsInstall | quote");
    let files = [("chart/Chart.yaml", CHART_FILE.to_owned()), ("chart/templates/all.yaml", template)];
    commit(&t, &[release(&t, "web", json!({"suspend": true}))], &files);
    t.croft.sync();
    assert!(settings(&t).is_empty());
    commit(&t, &[release(&t, "web", json!({"values": {"other": 1}}))], &files);
    t.croft.sync();
    assert_eq!(settings(&t), ["web=true"]);
}

#[test]
fn an_instruction_that_is_no_manifest_any_more_holds_the_deletions_of_all_below_it() {
    let t = tenant();
    let parent = kustomization(&t, "parent", json!({"targetNamespace": null}));
    let files = [
        ("parent/child.yaml", yaml(kustomization(&t, "child", json!({})))),
        ("child/a.yaml", yaml(config_map("a", "1"))),
    ];
    let deploy = |parent: Value, root: &[Value]| {
        commit(&t, root, &[&files[..], &[("cluster/parent.yaml", yaml(parent))]].concat())
    };
    deploy(parent.clone(), &[canary(), config_map("removed", "1")]);
    t.croft.sync();
    deploy(parent.clone().with("/apiVersion", "kustomize.config.k8s.io/v1beta1"), &[canary()]);
    t.croft.sync_fails().problem_with_reason("Held", &["cluster/parent.yaml", "input for Kustomize"]);
    assert_eq!(["a", "removed"].map(|name| t.exists(&format!("ConfigMap/{name}"))), [true, false]);
    deploy(parent, &[canary()]);
    t.croft.sync();
}

#[test]
fn a_release_that_cannot_be_recorded_or_rendered_is_named_and_stops_only_its_dependants() {
    let t = tenant();
    let files = |template: &str| {
        [
            ("chart/Chart.yaml", CHART_FILE.to_owned()),
            ("chart/templates/all.yaml", template.to_owned()),
            ("shop/a.yaml", yaml(config_map("shop", "1"))),
            ("after/a.yaml", yaml(config_map("after", "1"))),
        ]
    };
    commit(&t, &[object("v1", "ConfigMap", "root")], &[]);
    t.croft.sync();
    t.create(&object("v1", "ResourceQuota", "none").with("/spec/hard/secrets", "0"));
    t.wait_for_field("ResourceQuota/none", "/status/hard/secrets", "0");
    let check = json!([{"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "name": "web"}]);
    let root = [
        release(&t, "web", json!({})),
        kustomization(&t, "shop", json!({"healthChecks": check})),
        kustomization(&t, "after", json!({"dependsOn": [{"name": "shop"}]})),
    ];
    commit(&t, &root, &files(VERSION_TEMPLATE));
    t.croft.sync_fails().mentions(&["HelmRelease/flux-system/web is not applied", "exceeded quota"]);
    assert_eq!(settings(&t), ["shop=1"]);
    t.delete("ResourceQuota/none");
    wait_until("the server has dropped the quota", || t.croft.exec(&["sync"]).output().contains("In sync"));
    assert_eq!(settings(&t), ["after=1", "shop=1", "web=1.0.0"]);

    commit(&t, &root, &files("{{ fail `no` }}"));
    let checked = t.croft.exec(&["check", t.work_tree().to_str().unwrap(), "-o", "json"]).exited(1).json();
    assert_eq!(checked["problems"][0]["object"], "HelmRelease/flux-system/web");
}

#[test]
fn an_object_that_an_unknown_app_has_too_outlasts_the_app_whose_mark_it_bears() {
    let t = tenant();
    let shared = yaml(config_map("shared", "1"));
    let files = [("first/a.yaml", shared.clone()), ("second/a.yaml", shared)];
    let values = json!({"postBuild": {"substituteFrom": [{"kind": "ConfigMap", "name": "values"}]}});
    let second = within(&t.name, kustomization(&t, "second", values));
    t.create(&object("v1", "ConfigMap", "values"));
    commit(&t, &[within(&t.name, kustomization(&t, "first", json!({}))), second.clone()], &files);
    t.croft.sync();
    let uid = t.field("ConfigMap/shared", "/metadata/uid");

    t.delete("ConfigMap/values");
    commit(&t, &[second], &files);
    t.croft.sync_fails().problem_with_reason("Held", &["may have moved"]);
    t.create(&object("v1", "ConfigMap", "values"));
    t.croft.sync();
    assert_eq!(t.field("ConfigMap/shared", "/metadata/uid"), uid);
}
