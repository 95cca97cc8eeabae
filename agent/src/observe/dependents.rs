//! What the cluster's garbage collector would delete along with an object, of all that git cannot bring back.

use std::collections::HashMap;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Namespace, PersistentVolume, PersistentVolumeClaim};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{AccessError, Cluster, Request, Resource};
use crate::model::key::{Key, STATEFUL_SET};
use crate::model::live::Meta;

#[derive(Deserialize)]
struct Item {
    metadata: Meta,
    #[serde(default)]
    spec: Value,
}

/// For the UID of each owner of data, one thing that it owns, in words. It covers at least `owners`, which are all in
/// `namespace`. What croft may not list is left out.
pub async fn owned_data(
    cluster: &Cluster,
    namespace: Option<&str>,
    owners: &[&Key],
) -> Result<HashMap<String, String>, AccessError> {
    let holders = match namespace {
        Some(_) => vec![("PersistentVolumeClaim", Resource::of::<PersistentVolumeClaim>())],
        None => {
            vec![("Namespace", cluster_wide::<Namespace>()), ("PersistentVolume", cluster_wide::<PersistentVolume>())]
        }
    };
    let mut owned = HashMap::new();
    for (kind, resource) in holders {
        for Item { metadata, .. } in list(cluster, &resource, namespace, Request::metadata_only).await? {
            // A pod owns only its ephemeral volumes, which are meant to go with it.
            for owner in metadata.owner_references.iter().filter(|owner| owner.kind != "Pod") {
                owned.entry(owner.uid.clone()).or_insert_with(|| format!("{kind}/{} and its data", metadata.name));
            }
        }
    }
    // An operator's resource owns its claims through a StatefulSet. Every such resource has a dot in its group.
    if namespace.is_none() || !owners.iter().any(|key| key.is(STATEFUL_SET) || key.collection.group.contains('.')) {
        return Ok(owned);
    }
    for Item { metadata, spec } in list(cluster, &Resource::of::<StatefulSet>(), namespace, |all| all).await? {
        let deletes_claims = spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
            && !spec["volumeClaimTemplates"][0].is_null();
        let by_policy =
            || format!("the volume claims of StatefulSet/{}, which has `whenDeleted: Delete`", metadata.name);
        if let Some(data) = owned.get(&metadata.uid).cloned().or_else(|| deletes_claims.then(by_policy)) {
            let uids = metadata.owner_references.into_iter().map(|owner| owner.uid).chain([metadata.uid]);
            owned.extend(uids.map(|uid| (uid, data.clone())));
        }
    }
    Ok(owned)
}

fn cluster_wide<K: k8s_openapi::Resource>() -> Resource {
    Resource { namespaced: false, ..Resource::of::<K>() }
}

async fn list<T: DeserializeOwned>(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
    narrow: impl FnOnce(Request) -> Request,
) -> Result<Vec<T>, AccessError> {
    match cluster.list(resource, namespace, narrow, Some).await {
        Err(AccessError::Denied(_)) => Ok(Vec::new()),
        listed => Ok(listed?.0),
    }
}
