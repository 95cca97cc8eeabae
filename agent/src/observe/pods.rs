//! Which pods of a namespace are not croft's.

use k8s_openapi::api::core::v1::Pod;

use crate::api::{AccessError, Cluster, Resource};
use crate::desired::Desired;
use crate::model::key::Collection;

pub(super) fn has_finished(phase: Option<&str>) -> bool {
    matches!(phase, Some("Succeeded" | "Failed"))
}

pub(super) fn own_pod() -> Option<String> {
    std::env::var("POD_NAME").ok()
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
