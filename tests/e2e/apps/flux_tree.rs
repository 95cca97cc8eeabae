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
