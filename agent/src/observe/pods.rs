//! What the pods of a namespace use, and which of them are not croft's.

use std::collections::HashSet;

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use crate::api::{AccessError, Cluster, Resource};
use crate::desired::Desired;
use crate::model::key::{CONFIG_MAP, Collection, Key, SECRET};

/// A pod or a ReplicaSet. Its spec stays untyped: `PodSpec` would drop a newer server's way to use a Secret.
#[derive(Deserialize)]
struct Workload {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

fn has_finished(phase: Option<&str>) -> bool {
    matches!(phase, Some("Succeeded" | "Failed"))
}

pub(super) fn own_pod() -> Option<String> {
    std::env::var("POD_NAME").ok()
}

/// Which of `candidates` a live pod or a scaled-up ReplicaSet uses, each with one such user.
pub async fn users_of(
    cluster: &Cluster,
    namespace: Option<&str>,
    candidates: &HashSet<&Key>,
) -> Result<Vec<(Key, String)>, AccessError> {
    let uses = |kind: &str, workload: Workload| {
        let mut used = Vec::new();
        references(&workload.spec, &mut |kind, name| used.push(Collection::new(kind, namespace).key(name)));
        let user = |key| (key, format!("{kind}/{}", workload.metadata.name.as_deref().unwrap_or_default()));
        let used: Vec<_> = used.into_iter().filter(|key| candidates.contains(key)).map(user).collect();
        (!used.is_empty()).then_some(used)
    };
    // ReplicaSets first: one that is scaled down between the two lists has its pods in the second.
    let scaled_up = |set: Workload| (set.spec["replicas"] != 0).then(|| uses("ReplicaSet", set)).flatten();
    let (by_sets, _) = cluster.list(&Resource::of::<ReplicaSet>(), namespace, |all| all, scaled_up).await?;
    let running = |pod: Workload| (!has_finished(pod.status["phase"].as_str())).then(|| uses("Pod", pod)).flatten();
    let (by_pods, _) = cluster.list(&Resource::of::<Pod>(), namespace, |all| all, running).await?;
    Ok(by_pods.into_iter().chain(by_sets).flatten().collect())
}

/// The running pods that are neither croft's nor of a workload that git names.
pub async fn foreign_pods(cluster: &Cluster, namespace: &str, desired: &Desired) -> Result<Vec<String>, AccessError> {
    let in_git = |group, kind: &str, name: &str| {
        desired.mentioned.contains(&Collection::new((group, kind), Some(namespace)).key(name))
    };
    let foreign = |Pod { metadata: meta, status, .. }| {
        let name = meta.name?;
        let label = |name: &str| Some(meta.labels.as_ref()?.get(name)?.as_str());
        let controller = meta.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
        let of_workload = controller.is_some_and(|owner| {
            let parent = owner.name.rsplit_once('-').map_or("", |(parent, _)| parent);
            match owner.kind.as_str() {
                "ReplicaSet" if in_git("apps", "Deployment", parent) => true,
                "Job" if in_git("batch", "CronJob", parent) => true,
                kind => ["apps", "batch", ""].into_iter().any(|group| in_git(group, kind, &owner.name)),
            }
        });
        // During an upgrade from Flux v1, its pods are of the same release.
        let of_release = [
            label("app.kubernetes.io/instance").filter(|_| label("app.kubernetes.io/name") == Some("croft")),
            label("release"),
        ];
        let is_ours = own_pod().as_ref() == Some(&name) || of_release.contains(&Some(&cluster.instance.name));
        let is_leftover =
            has_finished(status.and_then(|status| status.phase).as_deref()) || meta.deletion_timestamp.is_some();
        (!(is_ours || of_workload || is_leftover || in_git("", "Pod", &name)))
            .then(|| format!("{namespace}/Pod/{name}"))
    };
    Ok(cluster.list(&Resource::of::<Pod>(), Some(namespace), |all| all, foreign).await?.0)
}

/// Finds the ConfigMaps and Secrets that a pod spec names, by the API's naming conventions and wherever they stand.
fn references(value: &Value, found: &mut dyn FnMut((&str, &str), &str)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| references(item, found)),
        Value::Object(fields) => {
            for (field, child) in fields {
                let lower = field.to_ascii_lowercase();
                let kind =
                    [("configmap", CONFIG_MAP), ("secret", SECRET)].into_iter().find(|(word, _)| lower.contains(word));
                if let Some((_, kind)) = kind {
                    let entries = child.as_array().map_or(std::slice::from_ref(child), Vec::as_slice);
                    entries
                        .iter()
                        .filter_map(|entry| entry.as_str().or(entry["name"].as_str()))
                        .for_each(|name| found(kind, name));
                }
                references(child, found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn every_way_to_use_a_config_map_or_a_secret_is_found() {
        let spec = json!({
            "containers": [{
                "env": [{"name": "secret", "valueFrom": {"secretKeyRef": {"name": "a", "key": "k"}}}],
                "envFrom": [{"configMapRef": {"name": "b"}}],
            }],
            "imagePullSecrets": [{"name": "c"}],
            "volumes": [
                {"secret": {"secretName": "d"}},
                {"projected": {"sources": [{"configMap": {"name": "e"}}]}},
                {"csi": {"nodePublishSecretRef": {"name": "f"}}},
            ],
        });
        let mut found = Vec::new();
        super::references(&spec, &mut |(_, kind), name| found.push(format!("{kind}/{name}")));
        assert_eq!(found, ["Secret/a", "ConfigMap/b", "Secret/c", "Secret/d", "ConfigMap/e", "Secret/f"]);
    }
}
