//! Objects that are not croft's, but bear on what it may do: pods, autoscalers, and its own rights.

use std::collections::HashSet;
use std::sync::Arc;

use croft_config::Settings;
use serde::Deserialize;
use serde_json::Value;

use crate::api::{AccessError, Cluster, Resource};
use crate::desired::{Desired, scale_target};
use crate::model::key::{CONFIG_MAP, Collection, Key, SECRET};
use crate::model::live::{Live, Meta};

const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Deserialize)]
struct Workload {
    metadata: Meta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: WorkloadStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WorkloadStatus {
    phase: String,
}

impl Workload {
    fn has_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }
}

fn pods() -> Resource {
    Resource::built_in("v1", "pods")
}

fn own_pod() -> Option<String> {
    std::env::var("POD_NAME").ok()
}

impl Cluster {
    /// Which of `candidates` a live pod or a scaled-up ReplicaSet uses, each with one such user.
    pub async fn users_of(
        &self,
        namespace: Option<&str>,
        candidates: &HashSet<&Key>,
    ) -> Result<Vec<(Key, String)>, AccessError> {
        let uses = |kind: &str, workload: Workload| {
            let mut used = Vec::new();
            references(&workload.spec, &mut |kind, name| used.push(Collection::new(kind, namespace).key(name)));
            let user = |key| (key, format!("{kind}/{}", workload.metadata.name));
            let used: Vec<_> = used.into_iter().filter(|key| candidates.contains(key)).map(user).collect();
            (!used.is_empty()).then_some(used)
        };
        // ReplicaSets first: one that is scaled down between the two lists has its pods in the second.
        let scaled_up = |set: Workload| (set.spec["replicas"] != 0).then(|| uses("ReplicaSet", set)).flatten();
        let (by_sets, _) =
            self.list(&Resource::built_in("apps/v1", "replicasets"), namespace, |all| all, scaled_up).await?;
        let running = |pod: Workload| (!pod.has_finished()).then(|| uses("Pod", pod)).flatten();
        let (by_pods, _) = self.list(&pods(), namespace, |all| all, running).await?;
        Ok(by_pods.into_iter().chain(by_sets).flatten().collect())
    }

    /// The running pods that are neither croft's nor of a workload that git names.
    pub async fn foreign_pods(&self, namespace: &str, desired: &Desired) -> Result<Vec<String>, AccessError> {
        let in_git = |group, kind: &str, name: &str| {
            desired.mentioned.contains(&Collection::new((group, kind), Some(namespace)).key(name))
        };
        let foreign = |pod: Workload| {
            let meta = &pod.metadata;
            let of_workload = meta.controller().is_some_and(|owner| {
                let parent = owner.name.rsplit_once('-').map_or("", |(parent, _)| parent);
                match owner.kind.as_str() {
                    "ReplicaSet" if in_git("apps", "Deployment", parent) => true,
                    "Job" if in_git("batch", "CronJob", parent) => true,
                    kind => ["apps", "batch", ""].into_iter().any(|group| in_git(group, kind, &owner.name)),
                }
            });
            // During an upgrade from Flux v1, its pods are of the same release.
            let of_release =
                [meta.label("app.kubernetes.io/instance").filter(|_| meta.is_croft()), meta.label("release")];
            let is_ours = own_pod().as_ref() == Some(&meta.name) || of_release.contains(&Some(&self.instance.name));
            let is_leftover = pod.has_finished() || meta.deletion_timestamp.is_some();
            (!(is_ours || of_workload || is_leftover || in_git("", "Pod", &meta.name)))
                .then(|| format!("{namespace}/Pod/{}", meta.name))
        };
        Ok(self.list(&pods(), Some(namespace), |all| all, foreign).await?.0)
    }

    /// What the autoscalers of a namespace scale.
    pub async fn autoscaled(&self, namespace: Option<&str>) -> Result<Vec<Key>, AccessError> {
        let resource = Resource::built_in("autoscaling/v2", "horizontalpodautoscalers");
        Ok(self
            .list(&resource, namespace, |all| all, |autoscaler: Value| scale_target(&autoscaler, namespace))
            .await?
            .0)
    }

    /// Which of `objects` the agent runs on: its Deployment, account, rights and Secrets. What cannot be ruled out counts.
    pub async fn own_among(&self, objects: &[Arc<Live>], settings: &Settings) -> Result<HashSet<Key>, AccessError> {
        let here = |key: &Key| key.namespace() == Some(&self.instance.namespace);
        let of_access = |key: &Key| &*key.collection.group == RBAC || (here(key) && key.is(("", "ServiceAccount")));
        let keys = || objects.iter().map(|live| &live.key);
        let user = if keys().any(of_access) { self.rights.user().await? } else { String::new() };
        let mut own: HashSet<_> = [self.instance.state(), self.instance.lease()].into();
        let git_secret = Some(crate::source::identity::secret_name(settings));
        let secrets =
            [&git_secret, &settings.git.verify_secret_name, &settings.sops.secret_name, &settings.webhook.secret_name];
        own.extend(
            secrets.into_iter().flatten().map(|name| Collection::new(SECRET, Some(&self.instance.namespace)).key(name)),
        );
        let pod = own_pod();
        let deployment = pod.as_deref().and_then(|pod| pod.rsplitn(3, '-').nth(2)).unwrap_or(&self.instance.name);
        own.extend(
            keys()
                .filter(|key| here(key))
                .filter(|key| match key.collection.group_kind() {
                    ("apps", "Deployment") => *key.name == *deployment,
                    ("", "ServiceAccount") => user == account_user(&self.instance.namespace, &key.name),
                    _ => false,
                })
                .cloned(),
        );
        own.extend(
            keys().filter(|key| key.is(crate::model::key::NAMESPACE) && *key.name == *self.instance.namespace).cloned(),
        );
        let rbac = || keys().filter(|key| &*key.collection.group == RBAC);
        let mut places: HashSet<_> = rbac().map(Key::namespace).collect();
        if places.contains(&None) {
            // A RoleBinding may refer to a ClusterRole.
            places.insert(Some(&self.instance.namespace));
        }
        for namespace in places {
            match self.grants_to(&user, namespace).await {
                Ok(grants) => own.extend(grants),
                Err(AccessError::Denied(_)) => own.extend(rbac().filter(|key| key.namespace() == namespace).cloned()),
                Err(error) => return Err(error),
            }
        }
        Ok(own)
    }

    /// The bindings that name `user`, and their roles.
    async fn grants_to(&self, user: &str, namespace: Option<&str>) -> Result<Vec<Key>, AccessError> {
        let kind = if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" };
        let resource = Resource::built_in(&format!("{RBAC}/v1"), &format!("{}s", kind.to_lowercase()));
        let names_us = |subject: &Value| match (subject["kind"].as_str(), subject["name"].as_str().unwrap_or_default())
        {
            (Some("ServiceAccount"), name) => {
                user == account_user(subject["namespace"].as_str().or(namespace).unwrap_or_default(), name)
            }
            (Some("Group"), name) => {
                name.strip_prefix("system:serviceaccounts:").is_some_and(|ns| user.starts_with(&account_user(ns, "")))
            }
            (_, name) => name == user,
        };
        let grant = |binding: Value| {
            binding["subjects"].as_array()?.iter().find(|subject| names_us(subject))?;
            let role = binding["roleRef"]["kind"].as_str()?;
            Some([
                Collection::new((RBAC, kind), namespace).key(binding["metadata"]["name"].as_str()?),
                Collection::new((RBAC, role), namespace.filter(|_| role == "Role"))
                    .key(binding["roleRef"]["name"].as_str()?),
            ])
        };
        Ok(self.list(&resource, namespace, |all| all, grant).await?.0.into_iter().flatten().collect())
    }
}

fn account_user(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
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
