//! Objects without croft's label, which none of its lists and watches show.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use croft_config::FluxMark;
use futures::{StreamExt, stream};

use super::Observed;
use super::lister::list;
use crate::api::{AccessError, Cluster};
use crate::desired::{Desired, Placed};
use crate::model::key::Collection;
use crate::model::live::{Live, Membership};
use crate::model::marks::FLUX_MARK;
use crate::model::problem::Problem;

/// Up to this many objects of a collection are looked up one by one; more, with a list.
pub(super) const FEW: usize = 8;

/// Finds out whether `objects` exist. Gives those for which that failed.
pub(super) async fn look_up<'a>(
    cluster: &Cluster,
    observed: &mut Observed,
    objects: Vec<&'a Placed>,
    concurrency: usize,
) -> Vec<(&'a Placed, Problem)> {
    let mut by_collection = BTreeMap::<_, Vec<_>>::new();
    objects.into_iter().for_each(|placed| by_collection.entry(&placed.key.collection).or_default().push(placed));
    let batches = by_collection.values().flat_map(|all| all.chunks(if all.len() > FEW { all.len() } else { 1 }));
    let looks = stream::iter(batches).map(async |batch| (batch, existing(cluster, batch).await));
    let mut failed = Vec::new();
    for (batch, found) in looks.buffer_unordered(concurrency).collect::<Vec<_>>().await {
        match found {
            Ok(found) => {
                let mut found: HashMap<_, _> = found.into_iter().map(|live| (live.key.name.clone(), live)).collect();
                batch.iter().for_each(|placed| observed.objects.record(&placed.key, found.remove(&placed.key.name)));
            }
            Err(error) => failed.extend(batch.iter().map(|placed| (*placed, placed.locate(error.problem(false))))),
        }
    }
    failed
}

/// Those of `batch`, all of one collection, that exist.
async fn existing(cluster: &Cluster, batch: &[&Placed]) -> Result<Vec<Live>, AccessError> {
    match batch {
        [] => Ok(Vec::new()),
        [only] => Ok(Vec::from_iter(cluster.look_up(&only.resource, &only.key).await?)),
        [first, ..] => {
            let names: HashSet<_> = batch.iter().map(|placed| &placed.key.name).collect();
            Ok(list(cluster, &first.key.collection, &first.resource, None, |live| names.contains(&live.key.name))
                .await?
                .0)
        }
    }
}

/// Finds what Flux v1 applied for this install, among the kinds in use, as long as any of it is left.
#[derive(Default)]
pub(super) struct FluxSearch {
    searched: HashSet<Collection>,
}

impl FluxSearch {
    pub async fn run(
        &mut self,
        cluster: &Cluster,
        observed: &mut Observed,
        desired: &Desired,
        mark: &FluxMark,
    ) -> Result<(), AccessError> {
        let is_inherited = |Live { key, facts, .. }: &Live| {
            let is_ours = |value: &String| mark.matches(value, key.namespace(), &key.collection.kind, &key.name);
            facts.membership == Membership::Outsider && facts.flux_mark.as_ref().is_some_and(is_ours)
        };
        let store = &mut observed.objects;
        let unfinished: HashSet<_> = store.inherited.iter().map(|live| live.key.collection.clone()).collect();
        for (collection, resource) in &observed.resources {
            let is_new = desired.collections.contains_key(collection) && !self.searched.contains(collection);
            if !store.is_listed(collection) || !(is_new || unfinished.contains(collection)) {
                continue;
            }
            let mut found = BTreeMap::new();
            for label in FLUX_MARK {
                let (listed, _) = list(cluster, collection, resource, Some(label), is_inherited).await?;
                found.extend(listed.into_iter().map(|live| (live.key.clone(), Arc::new(live))));
            }
            store.inherited.retain(|live| live.key.collection != *collection);
            store.inherited.extend(found.into_values());
            self.searched.insert(collection.clone());
        }
        Ok(())
    }

    pub fn forget(&mut self, is_over: impl Fn(&Collection) -> bool) {
        self.searched.retain(|collection| !is_over(collection));
    }
}
