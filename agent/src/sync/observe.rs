//! Reading as much of the cluster as a plan needs, and no more.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::news::Watch;
use super::revision::Target;
use super::{Engine, Halt, Role};
use crate::api::{AccessError, Cluster, Request, Resource};
use crate::decide::{self, Plan, Situation};
use crate::desired::{Desired, Placed};
use crate::model::backoff::MINUTE;
use crate::model::key::{Collection, Key};
use crate::model::live::{Live, Membership, Partial};
use crate::model::marks::FLUX_MARK;
use crate::model::problem::{Problem, Reason};
use crate::observe::Found;

/// Up to this many objects of a collection are looked up one by one; more, with a list.
const FEW: usize = 8;

impl Engine {
    /// Reads the state and its collections, which can be done while the commit is fetched. A pass reports what fails.
    pub async fn warm_up(&mut self) {
        if self.read_state().await.is_ok() {
            self.keep_commits();
            self.list_collections(&Desired::default()).await;
        }
    }

    fn in_scope(&self, desired: &Desired) -> BTreeSet<Collection> {
        let stored = self
            .state
            .collections
            .union(&self.state.retired)
            .filter(|collection| self.setup.scope.check(collection.namespace()).is_ok());
        stored.chain(desired.collections.keys()).cloned().collect()
    }

    /// Lists the members of each collection that git or the state has and no watch keeps current.
    pub(super) async fn list_collections(&mut self, desired: &Desired) {
        let mut doubts = HashMap::<_, usize>::new();
        self.doubts.iter().for_each(|key| *doubts.entry(key.collection.clone()).or_default() += 1);
        // A list settles that many doubts faster than a read for each.
        doubts
            .iter()
            .filter(|(_, count)| **count > FEW)
            .for_each(|(collection, _)| self.store.drop_listing(collection));
        let collections = self.in_scope(desired);
        self.forget_collections(|collection| !collections.contains(collection));
        let is_due = |collection: &&Collection| {
            let is_known = self.store.is_listed(collection)
                || (self.unserved.contains(*collection) && !desired.collections.contains_key(*collection));
            !is_known && self.unreadable.get(*collection).is_none_or(|(_, backoff)| backoff.is_due())
        };
        let mut lists = Vec::new();
        for collection in collections.iter().filter(is_due).collect::<Vec<_>>() {
            match self.discovery.find_any(collection).await {
                Ok(Some(resource)) if resource.namespaced == collection.namespace.is_some() => {
                    lists.push((collection, resource))
                }
                // A damaged state tells kinds and namespaces, but not which go together.
                Ok(Some(_)) if collection.namespace.is_some() => {
                    self.state.collections.remove(collection);
                    self.state.collections.insert(Collection { namespace: None, ..collection.clone() });
                }
                Ok(_) if desired.collections.contains_key(collection) => {
                    self.discovery.forget(&collection.group);
                    let message =
                        "the cluster no longer serves this kind. Have its CRD installed again, or remove it from git";
                    self.set_unreadable(collection, Problem::new(Reason::UnknownKind, message));
                }
                Ok(_) => {
                    self.unreadable.remove(collection);
                    self.unserved.insert(collection.clone());
                }
                Err(error) => self.fail_collection(collection, &error.into()),
            }
        }
        let (cluster, selector) = (self.cluster.clone(), self.cluster.instance.selector());
        let listed = stream::iter(lists).map(async |(collection, resource)| {
            (collection, list(&cluster, collection, &resource, Some(&selector), |_| true).await, resource)
        });
        let mut listed = std::pin::pin!(listed.buffer_unordered(self.concurrency()));
        while let Some((collection, result, resource)) = listed.next().await {
            match result {
                Ok((objects, version)) => {
                    self.unreadable.remove(collection);
                    self.unserved.remove(collection);
                    self.doubts.retain(|key| key.collection != *collection);
                    self.store.set_listing(collection.clone(), objects);
                    if self.role == Role::Agent {
                        self.watch_members(collection, &resource, version);
                    }
                    self.resources.insert(collection.clone(), resource);
                }
                Err(error) => self.fail_collection(collection, &error),
            }
        }
        self.review_retired(desired);
    }

    /// A retired collection is tracked again if it has members. If it cannot be read, that is nobody's problem.
    fn review_retired(&mut self, desired: &Desired) {
        for collection in std::mem::take(&mut self.state.retired) {
            if self.store.has_members(&collection) {
                self.state.collections.insert(collection);
            } else if desired.collections.contains_key(&collection) || self.state.collections.contains(&collection) {
                continue;
            } else if self.store.is_listed(&collection) {
                self.state.retired.insert(collection);
            } else {
                self.forget_collections(|other| *other == collection);
            }
        }
    }

    fn fail_collection(&mut self, collection: &Collection, error: &AccessError) {
        if matches!(error, AccessError::Api(_)) {
            self.discovery.forget(&collection.group);
        }
        self.set_unreadable(collection, error.problem(false));
    }

    fn set_unreadable(&mut self, collection: &Collection, problem: Problem) {
        self.unserved.remove(collection);
        let mut backoff = self.unreadable.get(collection).map(|(_, backoff)| *backoff).unwrap_or_default();
        backoff.fail(MINUTE / 2);
        self.unreadable.insert(collection.clone(), (problem, backoff));
    }

    pub(super) fn forget_collections(&mut self, is_over: impl Fn(&Collection) -> bool) {
        self.unreadable.retain(|collection, _| !is_over(collection));
        self.unserved.retain(|collection| !is_over(collection));
        for (collection, _) in self.resources.extract_if(|collection, _| is_over(collection)) {
            self.store.drop_listing(&collection);
            self.store.inherited.retain(|live| live.key.collection != collection);
            self.searched_for_flux.remove(&collection);
            self.news.stop(&Watch::Members(collection));
        }
    }

    /// Reads what the lists do not show, and plans.
    pub(super) async fn plan(&mut self, target: &Target) -> Result<Plan, Halt> {
        let desired = &*target.desired;
        self.store.begin_pass(|key| desired.mentioned.contains(key));
        self.resolve_doubts().await;
        self.look_before_creating(desired).await;
        self.find_inherited(desired).await?;
        let mut deletable = decide::orphans(desired, &self.store);
        let replaceable = desired.objects.iter().filter(|placed| placed.options.recreate);
        deletable.extend(replaceable.filter_map(|placed| self.store.labelled(&placed.key).cloned()));
        let own = crate::observe::own_among(&self.cluster, &deletable, &self.setup.settings)
            .await
            .map_err(|error| error.problem(false))?;
        self.autoscalers.listed.clear();
        let plan = self.plan_with(target, &own);
        let namespaces: HashSet<_> = plan.scaled_by_others.iter().map(|key| key.collection.namespace.clone()).collect();
        for namespace in &namespaces {
            match crate::observe::autoscaled(&self.cluster, namespace.as_deref()).await {
                Ok(targets) => {
                    self.autoscalers.targets.extend(targets);
                    self.autoscalers.listed.insert(namespace.clone());
                }
                Err(AccessError::Denied(_)) => {}
                Err(error) => return Err(error.problem(false).into()),
            }
        }
        Ok(if namespaces.is_empty() { plan } else { self.plan_with(target, &own) })
    }

    fn plan_with(&self, target: &Target, own: &HashSet<Key>) -> Plan {
        Plan::new(&Situation {
            revision: &target.revision.commit.id,
            desired: &target.desired,
            store: &self.store,
            state: &self.state,
            settings: &self.setup.settings,
            instance: &self.cluster.instance,
            flux_mark: self.setup.settings.flux_mark().as_ref(),
            autoscalers: &self.autoscalers,
            own,
            suspects: &self.suspects,
            now: Timestamp::now(),
        })
    }

    /// Only a read can tell what became of these. If it fails, their whole collection is in doubt.
    async fn resolve_doubts(&mut self) {
        for key in self.doubts.clone() {
            if let Some(resource) =
                self.resources.get(&key.collection).filter(|_| self.store.is_listed(&key.collection))
            {
                match self.cluster.look_up(resource, &key).await {
                    Ok(live) => self.store.record(&key, live),
                    Err(error) => {
                        self.store.drop_listing(&key.collection);
                        self.fail_collection(&key.collection, &error);
                    }
                }
            }
            self.doubts.remove(&key);
        }
    }

    /// An object without our label is in none of the lists, and may still exist.
    async fn look_before_creating(&mut self, desired: &Desired) {
        let mut unknown = BTreeMap::<_, Vec<&Arc<Placed>>>::new();
        for placed in &desired.objects {
            let key = &placed.key;
            if matches!(self.store.find(key), Found::Unknown)
                && self.store.is_listed(&key.collection)
                && self.failures.is_due(key)
                && !placed.has_run(&self.state)
            {
                unknown.entry(&key.collection).or_default().push(placed);
            }
        }
        let cluster = self.cluster.clone();
        let batches =
            unknown.values().flat_map(|objects| objects.chunks(if objects.len() > FEW { objects.len() } else { 1 }));
        let looks = stream::iter(batches).map(async |batch| (batch, look_up(&cluster, batch).await));
        for (batch, found) in looks.buffer_unordered(self.concurrency()).collect::<Vec<_>>().await {
            match found {
                Ok(found) => {
                    let mut found: HashMap<_, _> =
                        found.into_iter().map(|live| (live.key.name.clone(), live)).collect();
                    batch.iter().for_each(|placed| self.store.record(&placed.key, found.remove(&placed.key.name)));
                }
                Err(error) => {
                    for placed in batch {
                        let problem = error.problem(false).about(&placed.key).at(placed.object.source());
                        self.failures.fail(&placed.key, problem, Some(placed.manifest_token()));
                    }
                }
            }
        }
    }

    /// Finds what Flux v1 applied for this install, among the kinds in use, as long as any of it is left.
    async fn find_inherited(&mut self, desired: &Desired) -> Result<(), Halt> {
        let sync = &self.setup.settings.sync;
        let Some(mark) = self.setup.settings.flux_mark().filter(|_| sync.prune || sync.prune_dry) else {
            return Ok(());
        };
        let is_inherited = |live: &Live| {
            let Live { key, facts, .. } = live;
            facts.membership == Membership::Outsider
                && facts
                    .flux_mark
                    .as_ref()
                    .is_some_and(|value| mark.matches(value, key.namespace(), &key.collection.kind, &key.name))
        };
        let unfinished: HashSet<_> = self.store.inherited.iter().map(|live| live.key.collection.clone()).collect();
        for (collection, resource) in &self.resources {
            let is_new = desired.collections.contains_key(collection) && !self.searched_for_flux.contains(collection);
            if !self.store.is_listed(collection) || !(is_new || unfinished.contains(collection)) {
                continue;
            }
            let mut found = BTreeMap::new();
            for label in FLUX_MARK {
                let listed = list(&self.cluster, collection, resource, Some(label), is_inherited).await;
                found.extend(
                    listed
                        .map_err(|error| error.problem(false))?
                        .0
                        .into_iter()
                        .map(|live| (live.key.clone(), Arc::new(live))),
                );
            }
            self.store.inherited.retain(|live| live.key.collection != *collection);
            self.store.inherited.extend(found.into_values());
            self.searched_for_flux.insert(collection.clone());
        }
        Ok(())
    }
}

async fn list(
    cluster: &Cluster,
    collection: &Collection,
    resource: &Resource,
    selector: Option<&str>,
    keep: impl Fn(&Live) -> bool,
) -> Result<(Vec<Live>, String), AccessError> {
    let narrow = |all: Request| selector.into_iter().fold(all.metadata_only(), Request::labelled);
    let live = |object: Partial| Some(Live::new(collection, object.metadata, &cluster.instance)).filter(&keep);
    cluster.list(resource, collection.namespace(), narrow, live).await
}

/// Those of `batch`, all of one collection, that exist.
async fn look_up(cluster: &Cluster, batch: &[&Arc<Placed>]) -> Result<Vec<Live>, AccessError> {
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
