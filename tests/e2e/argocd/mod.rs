//! Repositories that were written for Argo CD.

mod example;
mod order;
mod policies;
mod sets;
mod sources;

use croft_tests::prelude::*;

/// The instructions' own namespace, which does not exist.
const HOME: &str = "argocd";
const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
const CHART_FILE: &str = "{apiVersion: v2, name: app, version: 1.0.0}";
/// A ConfigMap with the release's name, whose value is the chart's version and its value `key`.
const TEMPLATE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  key: {{ .Chart.Version }}/{{ .Values.key }}\n";

fn tenant() -> Tenant {
    let t = Tenant::new();
    t.croft.give(&["helm", "kustomize"]);
    t.croft.set("render.expand", json!(["argocd"])).set("git.path", "cluster");
    t
}

/// Makes the branch hold the root's objects, one to a file, and these other files.
fn commit(t: &Tenant, root: &[Value], files: &[(&str, String)]) -> String {
    let root = root.iter().map(|object| (format!("cluster/{}", file_of(object)), format!("{object:#}\n")));
    t.commit_files(&root.chain(files.iter().map(|(path, text)| (path.to_string(), text.clone()))).collect::<Vec<_>>())
}

fn yaml(object: Value) -> String {
    documents(&[object])
}

fn instruction(kind: &str, name: &str, spec: Value) -> Value {
    object("argoproj.io/v1alpha1", kind, name).with("/metadata/namespace", HOME).with("/spec", spec)
}

/// It keeps the tenant's namespace equal to the folder of its own name in this repository.
fn application(t: &Tenant, name: &str) -> Value {
    let spec = json!({
        "project": "default",
        "source": {"repoURL": t.git_url(), "targetRevision": "HEAD", "path": name},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": t.name},
        "syncPolicy": {"automated": {"prune": true, "selfHeal": true}},
    });
    instruction("Application", name, spec)
}

fn cascading(application: Value) -> Value {
    application.with("/metadata/finalizers", json!([FINALIZER]))
}

/// The value of each ConfigMap that `config_map` could have made, as `name=value`.
fn settings(t: &Tenant) -> Vec<String> {
    let value = |map: &Value| Some(format!("{}={}", text(&map["metadata"]["name"]), map["data"]["key"].as_str()?));
    t.list("ConfigMap").iter().filter_map(value).collect()
}
