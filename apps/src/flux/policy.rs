//! What Kustomizations and HelmReleases say alike about how their objects are kept.

use croft_manifests::app::{AppName, AppPolicy, IgnoredFields, Removal, Selector};
use croft_syntax::pointer;

use crate::reader::Fields;

pub(super) fn read_shared(spec: &Fields, app: &AppName, policy: &mut AppPolicy) {
    spec.accept(&["interval"]);
    policy.is_suspended = spec.flag("suspend") == Some(true);
    policy.timeout = spec.duration("timeout");
    policy.service_account = spec.text("serviceAccountName").map(|name| (app.namespace().to_owned(), name.to_owned()));
    for dependency in spec.maps("dependsOn") {
        if dependency.has("readyExpr") {
            dependency.refuse("readyExpr", "is not supported", "remove it, to wait until the dependency is ready");
        }
        let namespace = dependency.text("namespace").unwrap_or(app.namespace());
        policy.depends_on.extend(dependency.required("name").map(|name| AppName::new(app.kind(), namespace, name)));
    }
    if spec.has("kubeConfig") {
        spec.refuse("kubeConfig", "names another cluster, which is not supported", "install croft in that cluster");
    }
    if spec.has("healthCheckExprs") {
        spec.warn("healthCheckExprs", "is not used", "copy its rules into the setting `health.rules`");
    }
}

/// The marks on the instruction itself, with which Flux would leave it, and so its objects, as it is.
pub(super) fn follow_marks(instruction: &Fields, policy: &mut AppPolicy) {
    let is_marked = |name: &str, value: &str| {
        let name = format!("kustomize.toolkit.fluxcd.io/{name}");
        let mark = |marks| instruction.peek("metadata").and_then(|metadata| metadata[marks][&name].as_str());
        ["labels", "annotations"].into_iter().filter_map(mark).any(|found| found.eq_ignore_ascii_case(value))
    };
    policy.is_suspended |= is_marked("reconcile", "disabled") || is_marked("ssa", "ignore");
    // Flux deletes nothing for an instruction that is removed while it is suspended.
    if policy.is_suspended || is_marked("prune", "disabled") {
        policy.removal = Removal::Release;
    }
}

/// A list of `{paths, target}`.
pub(super) fn ignored_fields(map: &Fields, also_on_change: bool) -> Vec<IgnoredFields> {
    let read = |rule: &Fields| {
        let pointers: Vec<_> = rule.texts("paths").into_iter().map(str::to_owned).collect();
        if !rule.has("paths") || !pointers.iter().all(|path| path.is_empty() || pointer::is_to_a_part(path)) {
            rule.refuse("paths", "is not a list of JSON pointers", "write them as in [/spec/replicas]");
        }
        let target = rule.map("target");
        let text = |key| target.text(key).map(str::to_owned);
        let selector = Selector {
            group: text("group"),
            version: text("version"),
            kind: text("kind"),
            namespace: text("namespace"),
            name: text("name"),
            labels: text("labelSelector"),
            annotations: text("annotationSelector"),
        };
        IgnoredFields { selector, pointers, also_on_change }
    };
    map.maps("ignore").iter().map(read).collect()
}
