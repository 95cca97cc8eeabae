//! The Secrets that the settings name. A running agent keeps each until a watch says that it changed.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use k8s_openapi::ByteString;
use serde::Deserialize;
use tokio::sync::Notify;

use super::{AccessError, Cluster, Need, Resource};
use crate::model::key::{Collection, Key, SECRET};
use crate::model::live::Meta;

pub type SecretData = BTreeMap<String, Vec<u8>>;

#[derive(Deserialize)]
pub(crate) struct Secret {
    pub metadata: Meta,
    #[serde(default)]
    data: BTreeMap<String, ByteString>,
}

impl Secret {
    pub fn into_data(self) -> SecretData {
        self.data.into_iter().map(|(name, value)| (name, value.0)).collect()
    }
}

/// Reads Secrets of the release namespace. Clones share what they have read.
#[derive(Clone)]
pub struct Secrets {
    cluster: Cluster,
    following: Option<Arc<Following>>,
}

#[derive(Default)]
struct Following {
    known: Mutex<HashMap<String, Option<SecretData>>>,
    changed: Notify,
}

impl Following {
    fn known(&self) -> MutexGuard<'_, HashMap<String, Option<SecretData>>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Secrets {
    /// Reads anew each time.
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, following: None }
    }

    /// Reads once, and again after a change.
    pub fn following(cluster: Cluster) -> Self {
        Self { cluster, following: Some(Arc::default()) }
    }

    pub(crate) fn locate(cluster: &Cluster, name: &str) -> (Resource, Key) {
        (Resource::built_in("v1", "secrets"), Collection::new(SECRET, Some(&cluster.instance.namespace)).key(name))
    }

    pub async fn get(&self, name: &str) -> Result<Option<SecretData>, AccessError> {
        if let Some(known) = self.following.as_ref().and_then(|following| following.known().get(name).cloned()) {
            return Ok(known);
        }
        let (resource, key) = Self::locate(&self.cluster, name);
        let found: Option<Secret> = self.cluster.get(&resource, &key).await?;
        let version = found.as_ref().map(|secret| secret.metadata.resource_version.clone());
        let data = found.map(Secret::into_data);
        if let Some(following) = self.following.clone()
            && self.cluster.may_watch(&Need::new("watch", &resource, key.namespace()).named(name)).await?
            && following.known().insert(name.to_owned(), data.clone()).is_none()
        {
            let api = self.cluster.api.clone();
            tokio::spawn(async move {
                let changed = Notify::new();
                let on_version = |seen| {
                    if seen != version {
                        changed.notify_one();
                    }
                };
                tokio::select! {
                    // The next poll reads it again.
                    _ = api.watch_one(&resource, &key, on_version) => {}
                    () = changed.notified() => following.changed.notify_one(),
                }
                following.known().remove(&*key.name);
            });
        }
        Ok(data)
    }

    /// Returns when a Secret that was read has changed.
    pub async fn changed(&self) {
        match &self.following {
            Some(following) => following.changed.notified().await,
            None => std::future::pending().await,
        }
    }
}
