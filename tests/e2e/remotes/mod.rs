//! Charts, bases and submodules from other servers.

mod bases;
mod charts;
mod pins;

use croft_test_git::FileServer;
use croft_tests::prelude::*;

/// A ConfigMap with the chart's version and its value `greeting`, and a generated password.
pub const SETTINGS: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: '{{ .Release.Name }}'}
data: {version: '{{ .Chart.Version }}', greeting: '{{ .Values.greeting }}'}
---
apiVersion: v1
kind: Secret
metadata: {name: '{{ .Release.Name }}'}
stringData: {password: '{{ randAlphaNum 20 }}'}
";

/// One whose croft finds helm and kustomize, and may fetch from `urls`.
pub fn tenant(urls: &[&str]) -> Tenant {
    let t = Tenant::new();
    t.croft.give(&["helm", "kustomize"]);
    t.croft.set("remotes", urls.iter().map(|url| json!({"url": url})).collect::<Value>());
    t
}

/// Publishes a chart of `SETTINGS` and these objects.
pub fn publish(server: &FileServer, name: &str, version: &str, objects: &[Value]) {
    let more = documents(objects);
    server.add_chart(name, version, &[("templates/settings.yaml", SETTINGS), ("templates/more.yaml", &more)]);
}

/// An item of `helmCharts`, released under the chart's name.
pub fn chart(repository: &str, name: &str, version: &str) -> Value {
    let values = json!({"greeting": format!("hello {name}")});
    json!({"name": name, "repo": repository, "version": version, "releaseName": name, "valuesInline": values})
}

/// Commits a kustomization of these charts and of the tenant's own objects.
pub fn commit(t: &Tenant, charts: &[Value], own: &[Value]) -> String {
    let kustomization = json!({"resources": ["own.yaml"], "helmCharts": charts});
    let own = documents(&[own, &[canary()]].concat());
    t.commit_files(&[("kustomization.yaml", format!("{kustomization:#}")), ("own.yaml", own)])
}

#[track_caller]
pub fn version(t: &Tenant, release: &str) -> Value {
    t.field(&format!("ConfigMap/{release}"), "/data/version")
}

/// The versions of the pins that `status` shows.
pub fn pinned(status: &Value) -> Vec<&str> {
    items(&status["pins"]).iter().map(|pin| text(&pin["version"])).collect()
}
