//! What still runs, or can still start, a pod that needs a ConfigMap, a Secret or a ServiceAccount.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::pods::has_finished;
use crate::api::{AccessError, Cluster, Resource};
use crate::desired::Desired;
use crate::model::key::{ACCOUNT, CONFIG_MAP, Collection, JOB, Key, SECRET, group_of};
use crate::model::live::Meta;

/// Owners come before what they own: if one is scaled down or deleted between two lists, its pods are in the later.
const STARTERS: [(&str, &str, &str); 9] = [
    ("batch/v1", "CronJob", "cronjobs"),
    ("apps/v1", "Deployment", "deployments"),
    ("apps/v1", "StatefulSet", "statefulsets"),
    ("apps/v1", "DaemonSet", "daemonsets"),
    ("v1", "ReplicationController", "replicationcontrollers"),
    ("v1", "ServiceAccount", "serviceaccounts"),
    ("batch/v1", "Job", "jobs"),
    ("apps/v1", "ReplicaSet", "replicasets"),
    ("v1", "Pod", "pods"),
];

/// Its spec stays untyped: `PodSpec` would drop a newer server's way to use a Secret.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Starter {
    metadata: Meta,
    spec: Value,
    status: Value,
    /// A ServiceAccount's, which each of its new pods gets.
    image_pull_secrets: Value,
}

impl Starter {
    fn is_active(&self, kind: &str) -> bool {
        let ends = |condition: &Value| {
            matches!(condition["type"].as_str(), Some("Complete" | "Failed")) && condition["status"] == "True"
        };
        match kind {
            "Pod" => !has_finished(self.status["phase"].as_str()),
            "Job" => !self.status["conditions"].as_array().is_some_and(|conditions| conditions.iter().any(ends)),
            // An earlier revision of a Deployment is only history.
            "ReplicaSet" | "ReplicationController" => {
                self.spec["replicas"] != 0 || self.metadata.controller().is_none()
            }
            _ => true,
        }
    }
}

#[derive(Default)]
pub struct Usage {
    /// One user of each object that has any.
    pub users: HashMap<Key, String>,
    /// Whether croft may not list pods or ReplicaSets, so that earlier revisions may still run.
    pub is_blind: bool,
}

/// Which of `candidates` are in use. `outdated` are the objects that a dry run has changed or deleted, and so has not.
pub async fn users_of(
    cluster: &Cluster,
    namespace: Option<&str>,
    candidates: &HashSet<&Key>,
    desired: &Desired,
    outdated: &HashSet<&Key>,
) -> Result<Usage, AccessError> {
    let uses = |user: &Key, spec: &Value| {
        let mut used = Vec::new();
        references(spec, &mut |kind, name| used.push(Collection::new(kind, namespace).key(name)));
        let name = format!("{}/{}", user.collection.kind, user.name);
        Vec::from_iter(used.into_iter().filter(|key| candidates.contains(key)).map(|key| (key, name.clone())))
    };
    let mut usage = Usage::default();
    // Git shows the workloads of any kind, also those that croft may not list. A Job or a Pod there may be long over.
    for placed in desired.objects.iter().filter(|placed| placed.key.namespace() == namespace) {
        if !placed.key.is(JOB) && !placed.key.is(("", "Pod")) && placed.object.json().contains("\"containers\":") {
            usage.users.extend(uses(&placed.key, &placed.manifest()["spec"]));
        }
    }
    for (api_version, kind, plural) in STARTERS {
        if usage.users.len() == candidates.len() {
            break;
        }
        let collection = Collection::new((group_of(api_version), kind), namespace);
        let used = |starter: Starter| {
            let key = Some(collection.key(&starter.metadata.name)).filter(|key| !outdated.contains(key))?;
            let spec =
                starter.is_active(kind).then(|| json!([starter.spec, {"secrets": starter.image_pull_secrets}]))?;
            Some(uses(&key, &spec)).filter(|used| !used.is_empty())
        };
        match cluster.list(&Resource::built_in(api_version, plural), namespace, |all| all, used).await {
            Ok((used, _)) => {
                used.into_iter().flatten().for_each(|(key, user)| _ = usage.users.entry(key).or_insert(user))
            }
            Err(AccessError::Denied(_)) => usage.is_blind |= matches!(kind, "Pod" | "ReplicaSet"),
            Err(error) => return Err(error),
        }
    }
    Ok(usage)
}

/// Finds the ConfigMaps, Secrets and account that a pod spec names, by the API's naming conventions and wherever they stand.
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
                if let Some(name) = child.as_str().filter(|_| field == "serviceAccountName") {
                    found(ACCOUNT, name);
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
