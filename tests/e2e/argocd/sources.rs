//! Where an Application's objects come from, and how its charts are rendered.

use croft_test_git::{Auth, FileServer, HttpServer, Repo};
use croft_tests::registry::Registry;

use super::*;

#[test]
fn one_application_joins_charts_values_and_folders_from_several_servers() {
    let (t, charts, registry, repo) = (tenant(), FileServer::plain(), Registry::start(), Repo::new());
    for version in ["1.0.0", "1.1.0", "2.0.0"] {
        charts.add_chart("app", version, &[("templates/a.yaml", TEMPLATE)]);
    }
    charts.require(Auth::Basic("reader", "MARKER"));
    registry.push_chart("charts", "app", "3.0.0", &[("templates/a.yaml", TEMPLATE)]);
    let publish = |value| repo.write("deploy/in/a.yaml", yaml(config_map("remote", value))).commit(value);
    repo.write("values.yaml", "key: theirs");
    repo.git(&["update-ref", "refs/tags/v1.2.0", &publish("tag")]);
    publish("branch");
    let (git, oci) = (HttpServer::plain(&repo), format!("{}/charts", registry.host()));
    t.croft.set("images.insecureHosts", json!([registry.host()]));
    let helm = |release, file| json!({"releaseName": release, "valueFiles": [file]});
    let sources = json!([
        {"repoURL": charts.url(), "chart": "app", "targetRevision": "1.*", "helm": helm("http", "$own/values.yaml")},
        {"repoURL": oci, "chart": "app", "targetRevision": "3.0.0", "helm": helm("oci", "$other/values.yaml")},
        {"repoURL": t.git_url(), "targetRevision": "main", "ref": "own"},
        {"repoURL": git.url(), "targetRevision": "1.x", "ref": "other", "path": "deploy", "directory": {"recurse": true}},
        {"repoURL": t.git_url(), "path": "base", "kustomize": {"namePrefix": "own-"}},
    ]);
    let login = object("v1", "Secret", "charts")
        .with("/metadata/namespace", HOME)
        .labelled("argocd.argoproj.io/secret-type", "repository")
        .with("/stringData", json!({"url": charts.url(), "username": "reader", "password": "MARKER"}));
    let root = [application(&t, "all").with("/spec/source", Value::Null).with("/spec/sources", sources), login];
    let files = [
        ("values.yaml", "key: ours".to_owned()),
        ("base/kustomization.yaml", "resources: [a.yaml]".to_owned()),
        ("base/a.yaml", yaml(config_map("base", "1"))),
    ];
    commit(&t, &root, &files);
    t.croft.sync_fails().mentions(&["`spec.sources[0].chart`", "`spec.sources[3].repoURL`", "remotes"]);
    assert_eq!((settings(&t), git.take_requests()), (Vec::new(), Vec::new()));

    t.croft.set("remotes", json!([{"url": charts.url()}, {"url": format!("oci://{oci}")}, {"url": git.url()}]));
    assert!(!t.croft.sync().output().contains("MARKER"));
    assert_eq!(settings(&t), ["http=1.1.0/ours", "oci=3.0.0/theirs", "own-base=1", "remote=tag"]);
    t.assert_settled();
}

#[test]
fn a_chart_is_always_an_install_with_no_lookup_and_keeps_its_generated_values() {
    let t = tenant();
    let template = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: chart
data:
  key: '{{ .Values.key }} {{ .Release.IsInstall }} {{ .Release.Revision }} {{ lookup "v1" "ConfigMap" .Release.Namespace "chart" | len }}'
---
apiVersion: v1
kind: Secret
metadata:
  name: generated
data:
  password: {{ randAlphaNum 20 | b64enc }}
"#;
    let passwords = ["one", "two"].map(|value| {
        let app =
            application(&t, "chart").with("/spec/source/helm/parameters", json!([{"name": "key", "value": value}]));
        commit(&t, &[app], &[("chart/Chart.yaml", CHART_FILE.into()), ("chart/templates/a.yaml", template.into())]);
        t.croft.sync();
        t.croft.clear_cache();
        assert_eq!(settings(&t), [format!("chart={value} true 1 0")]);
        t.field("Secret/generated", "/data/password")
    });
    assert!(passwords[0].is_string() && passwords[0] == passwords[1]);
}

#[test]
fn an_artifact_is_a_source_and_a_values_file_may_be_a_url() {
    let (t, server, registry) = (tenant(), FileServer::plain(), Registry::start());
    for tag in ["1.0.0", "1.1.0", "2.0.0"] {
        registry.push_artifact(&format!("shop:{tag}"), &[("deploy/a.yaml", &yaml(config_map("artifact", tag)))]);
    }
    registry.push_chart("charts", "app", "3.0.0", &[("templates/a.yaml", TEMPLATE)]);
    let (oci, values) = (format!("oci://{}", registry.host()), server.put("values.yaml", "key: served"));
    let sources = json!([
        {"repoURL": format!("{oci}/shop"), "targetRevision": "1.x", "path": "deploy"},
        {"repoURL": format!("{oci}/charts/app"), "targetRevision": "3.0.0", "path": ".", "helm": {"valueFiles": [values]}},
    ]);
    commit(&t, &[application(&t, "all").with("/spec/source", Value::Null).with("/spec/sources", sources)], &[]);
    t.croft.set("images.insecureHosts", json!([registry.host()])).set("remotes", json!([{"url": oci}]));
    t.croft.sync_fails().mentions(&["`spec.sources[1].helm.valueFiles[0]`", "remotes"]);
    assert_eq!((settings(&t), server.take_requests()), (Vec::new(), Vec::new()));

    t.croft.set("remotes", json!([{"url": oci}, {"url": server.url()}])).sync();
    assert_eq!(settings(&t), ["all=3.0.0/served", "artifact=1.1.0"]);
}
