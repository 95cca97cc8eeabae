//! What the cluster's garbage collector would delete along with an object, of all that must not go.

use std::collections::{HashMap, HashSet};

use croft_manifests::kinds::is_built_in;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{
    ConfigMap, Namespace, PersistentVolume, PersistentVolumeClaim, Secret, ServiceAccount,
};
use serde::Deserialize;
use serde_json::Value;

use super::lineage::{Lineage, Owned};
use super::users::all_uses;
use crate::api::{AccessError, Cluster, Resource};
use crate::desired::Desired;
use crate::model::key::{Key, STATEFUL_SET};
use crate::model::live::{Live, Meta};

#[derive(Deserialize)]
struct Item {
    metadata: Meta,
    #[serde(default)]
    spec: Value,
}

/// What the objects of one namespace own, or those that have none.
pub struct Belongings {
    cluster: Cluster,
    namespace: Option<String>,
    lineage: Lineage,
    /// For the UID of each owner of data, one thing that it owns, in words.
    data: HashMap<String, String>,
    /// The right for want of which `data` may lack some.
    denial: Option<AccessError>,
    knows_policies: bool,
}

/// For the UID of each owner that was asked about: what it owns that something else uses, and that user.
pub type Needed = HashMap<String, Result<(Key, String), AccessError>>;

impl Belongings {
    /// It covers at least `owners`, which are all in `namespace`.
    pub async fn read(cluster: &Cluster, namespace: Option<&str>, owners: &[&Key]) -> Result<Self, AccessError> {
        let (lineage, name) = (Lineage::new(cluster, namespace), namespace.map(str::to_owned));
        let mut this = Self {
            cluster: cluster.clone(),
            namespace: name,
            lineage,
            data: HashMap::new(),
            denial: None,
            knows_policies: false,
        };
        let lists = match namespace {
            Some(_) => vec![this.lineage.owned::<PersistentVolumeClaim>().await],
            None => vec![this.lineage.owned::<Namespace>().await, this.lineage.owned::<PersistentVolume>().await],
        };
        for list in lists {
            for Owned { key, mut owners } in list.or_else(|error| this.note(error).map(|()| Vec::new()))? {
                // A pod owns only its ephemeral volumes, which are meant to go with it.
                owners.retain(|owner| owner.kind != "Pod");
                let ancestry = this.lineage.ancestry(&owners).await;
                ancestry.unread.into_iter().try_for_each(|error| this.note(error))?;
                this.add(ancestry.uids, &format!("{}/{} and its data", key.collection.kind, key.name));
            }
        }
        if !this.covers(owners) {
            this.read_retention_policies().await?;
            this.knows_policies = true;
        }
        Ok(this)
    }

    /// Whether all has been read that it takes to answer for `owners`.
    pub fn covers(&self, owners: &[&Key]) -> bool {
        // A set's policy also tells of claims that cannot be listed, or that its controller has yet to mark.
        let needs_policies = self.denial.is_some() || owners.iter().any(|key| key.is(STATEFUL_SET) || is_custom(key));
        self.knows_policies || self.namespace.is_none() || !needs_policies
    }

    async fn read_retention_policies(&mut self) -> Result<(), AccessError> {
        let deleting = |Item { metadata, spec }| {
            let deletes = spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
            (deletes && !spec["volumeClaimTemplates"][0].is_null()).then_some(metadata)
        };
        let resource = Resource::of::<StatefulSet>();
        let sets = match self.cluster.list(&resource, self.namespace.as_deref(), |all| all, deleting).await {
            Err(AccessError::Denied(_)) => Vec::new(),
            listed => listed?.0,
        };
        for set in sets {
            let ancestry = self.lineage.ancestry(&set.owner_references).await;
            ancestry.unread.into_iter().try_for_each(|error| self.note(error))?;
            let data = format!("the volume claims of StatefulSet/{}, which has `whenDeleted: Delete`", set.name);
            self.add(ancestry.uids.into_iter().chain([set.uid]), &data);
        }
        Ok(())
    }

    fn add(&mut self, owners: impl IntoIterator<Item = String>, data: &str) {
        owners.into_iter().for_each(|uid| _ = self.data.entry(uid).or_insert_with(|| data.to_owned()));
    }

    /// Passes on any error but a missing right.
    fn note(&mut self, error: AccessError) -> Result<(), AccessError> {
        let AccessError::Denied(_) = error else { return Err(error) };
        self.denial.get_or_insert(error);
        Ok(())
    }

    /// One thing with data that `owner` owns, in words. The error is the right that it takes to tell.
    ///
    /// Only an operator's resource is in doubt for that, or an account with a narrow role could delete nothing.
    pub fn data_of(&self, owner: &Live) -> Result<Option<&str>, &AccessError> {
        match (self.data.get(&owner.uid), &self.denial) {
            (None, Some(denial)) if is_custom(&owner.key) => Err(denial),
            (data, _) => Ok(data.map(String::as_str)),
        }
    }

    /// Which of `owners` own a ConfigMap, a Secret or an account that is used by something that would stay.
    /// `outdated` are the objects that a dry run has changed or deleted.
    pub async fn needed(
        &mut self,
        owners: &[&Live],
        desired: &Desired,
        outdated: &HashSet<&Key>,
    ) -> Result<Needed, AccessError> {
        let (mut needed, mut going) = (Needed::new(), HashMap::<_, Vec<_>>::new());
        for Owned { key, owners: direct } in self.owned_config().await? {
            let ancestry = self.lineage.ancestry(&direct).await;
            let failure = ancestry.unread.iter().find(|error| matches!(error, AccessError::Api(_)));
            for owner in owners {
                if ancestry.uids.contains(&owner.uid) {
                    going.entry(key.clone()).or_default().push(&owner.uid);
                } else if let Some(failure) = failure.filter(|_| is_custom(&owner.key)) {
                    needed.insert(owner.uid.clone(), Err(failure.clone()));
                }
            }
        }
        let candidates = going.keys().collect();
        for found in all_uses(&self.cluster, self.namespace.as_deref(), &candidates, desired, outdated).await? {
            let mut takers = self.lineage.ancestry(&found.owners).await.uids;
            takers.insert(found.uid);
            for owner in going.get(&found.used).into_iter().flatten().filter(|owner| !takers.contains(**owner)) {
                needed.entry((*owner).clone()).or_insert_with(|| Ok((found.used.clone(), found.user.clone())));
            }
        }
        Ok(needed)
    }

    async fn owned_config(&mut self) -> Result<Vec<Owned>, AccessError> {
        let (lineage, mut all) = (&mut self.lineage, Vec::new());
        if self.namespace.is_none() {
            return Ok(all);
        }
        for list in [
            lineage.owned::<ConfigMap>().await,
            lineage.owned::<Secret>().await,
            lineage.owned::<ServiceAccount>().await,
        ] {
            match list {
                Err(AccessError::Denied(_)) => {}
                list => all.extend(list?),
            }
        }
        Ok(all)
    }
}

fn is_custom(key: &Key) -> bool {
    !is_built_in(&key.collection.group)
}
