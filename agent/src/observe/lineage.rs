//! Who owns an object, directly or through others.

use std::collections::{HashMap, HashSet};

use crate::api::{AccessError, Cluster, Discovery, Request, Resource};
use crate::model::key::{Collection, Key, group_of};
use crate::model::live::{OwnerReference, Partial};

/// An object that has owners.
#[derive(Clone)]
pub(super) struct Owned {
    pub key: Key,
    pub owners: Vec<OwnerReference>,
}

/// The objects whose deletion takes one object along.
#[derive(Default)]
pub(super) struct Ancestry {
    pub uids: HashSet<String>,
    /// Why there may be more of them.
    pub unread: Vec<AccessError>,
}

/// The owner references of one namespace, or of the cluster's own objects. Each kind is listed once, when it is needed.
pub(super) struct Lineage {
    cluster: Cluster,
    namespace: Option<String>,
    discovery: Discovery,
    /// By UID.
    listed: HashMap<Collection, Result<HashMap<String, Owned>, AccessError>>,
}

impl Lineage {
    pub fn new(cluster: &Cluster, namespace: Option<&str>) -> Self {
        let (discovery, namespace) = (Discovery::new(cluster.api.clone()), namespace.map(str::to_owned));
        Self { cluster: cluster.clone(), namespace, discovery, listed: HashMap::new() }
    }

    /// The objects of a built-in kind that have an owner, by name.
    pub async fn owned<K: k8s_openapi::Resource>(&mut self) -> Result<Vec<Owned>, AccessError> {
        let collection = Collection::new((K::GROUP, K::KIND), self.namespace.as_deref());
        if !self.listed.contains_key(&collection) {
            let resource = Resource { namespaced: self.namespace.is_some(), ..Resource::of::<K>() };
            self.listed.insert(collection.clone(), self.list(&collection, &resource).await);
        }
        let mut owned = Vec::from_iter(self.listed[&collection].as_ref().map_err(Clone::clone)?.values().cloned());
        owned.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(owned)
    }

    /// `owners`, and all that owns them.
    pub async fn ancestry(&mut self, owners: &[OwnerReference]) -> Ancestry {
        let (mut ancestry, mut waiting) = (Ancestry::default(), owners.to_vec());
        while let Some(owner) = waiting.pop() {
            if !ancestry.uids.insert(owner.uid.clone()) {
                continue;
            }
            let collection = Collection::new((group_of(&owner.api_version), &owner.kind), self.namespace.as_deref());
            if !self.listed.contains_key(&collection) {
                let listed = self.discover_and_list(&collection, &owner.api_version).await;
                self.listed.insert(collection.clone(), listed);
            }
            match &self.listed[&collection] {
                Ok(objects) => waiting.extend(objects.get(&owner.uid).into_iter().flat_map(|it| it.owners.clone())),
                Err(error) => ancestry.unread.push(error.clone()),
            }
        }
        ancestry
    }

    async fn discover_and_list(
        &mut self,
        collection: &Collection,
        api_version: &str,
    ) -> Result<HashMap<String, Owned>, AccessError> {
        self.discovery.learn([api_version]).await;
        match self.discovery.find_any(collection).await? {
            // Nothing in a namespace can own what is outside of it.
            Some(resource) if resource.namespaced == self.namespace.is_some() => self.list(collection, &resource).await,
            _ => Ok(HashMap::new()),
        }
    }

    async fn list(&self, collection: &Collection, resource: &Resource) -> Result<HashMap<String, Owned>, AccessError> {
        let owned = |Partial { metadata }| {
            let (key, owners) = (collection.key(&metadata.name), metadata.owner_references);
            (!owners.is_empty()).then_some((metadata.uid, Owned { key, owners }))
        };
        let (objects, _) = self.cluster.list(resource, collection.namespace(), Request::metadata_only, owned).await?;
        Ok(objects.into_iter().collect())
    }
}
