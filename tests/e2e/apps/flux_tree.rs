//! Repositories of Flux Kustomizations, each with a folder of its own name.

use croft_tests::prelude::*;

pub type Files = Vec<(String, String)>;

/// One whose croft syncs `cluster/` as Flux would.
pub fn tenant_with(rights: &Rights) -> Tenant {
    let t = Tenant::with_rights(rights);
    t.croft.give(&["helm", "kustomize"]);
    t.croft.set("render.expand", json!(["flux"])).set("git.path", "cluster");
    t
}

pub fn kustomization(t: &Tenant, name: &str, spec: Value) -> Value {
    let source = json!({"kind": "GitRepository", "name": "flux-system"});
    let base = object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name).with("/metadata/namespace", &*t.name);
    let base = base.with("/spec", json!({"path": format!("./{name}"), "prune": true, "sourceRef": source}));
    spec.as_object()
        .unwrap()
        .iter()
        .fold(base, |all, (field, value)| all.with(&format!("/spec/{field}"), value.clone()))
}

pub fn folder(name: &str, objects: &[Value]) -> Files {
    objects.iter().map(|object| (format!("{name}/{}.yaml", id(object).replace('/', "-")), object.to_string())).collect()
}

/// Its instruction in `cluster/`, and its folder.
pub fn app(t: &Tenant, name: &str, spec: Value, objects: &[Value]) -> Files {
    [folder("cluster", &[kustomization(t, name, spec)]), folder(name, objects)].concat()
}

/// A HelmRelease of the chart in the folder of its own name, and that chart.
pub fn release(t: &Tenant, name: &str, spec: Value, templates: &[Value]) -> (Value, Files) {
    let source = json!({"kind": "GitRepository", "name": "flux-system"});
    let spec = spec.with("/chart/spec", json!({"chart": format!("./{name}"), "sourceRef": source}));
    let release = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name).with("/metadata/namespace", &*t.name);
    let description = (format!("{name}/Chart.yaml"), format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
    let template = (format!("{name}/templates/all.yaml"), documents(templates));
    (release.with("/spec", spec), vec![description, template])
}

/// A Deployment that is not healthy until its pod is made ready.
pub fn workload(name: &str) -> Value {
    deployment(name, "app:1").with("/spec/replicas", 1)
}
