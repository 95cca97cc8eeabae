//! Letting go of all members, and then of the state.

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::write::WriteError;
use super::{Detail, Predecessors, Writer};
use crate::api::{AccessError, Cluster, Discovery, Need, Request, Resource, config_maps};
use crate::model::key::{Collection, Key};
use crate::model::live::{Live, Membership, Partial};
use crate::model::marks::JOURNAL_LABEL;
use crate::model::problem::Problem;

const AT_ONCE: usize = 16;
/// A controller that writes an object's status changes its version too.
const ATTEMPTS: usize = 8;

/// Removes croft's marks from each member in `collections`. Gives each one, or why it or its kind keeps them.
pub async fn release_all(
    cluster: &Cluster,
    collections: impl Iterator<Item = &Collection>,
) -> Vec<Result<Key, Problem>> {
    let (mut discovery, mut outcomes) = (Discovery::new(cluster.api.clone()), Vec::new());
    for collection in collections {
        match release_kind(cluster, &mut discovery, collection).await {
            Ok(mut released) => outcomes.append(&mut released),
            Err(error) => outcomes.push(Err(error.problem(false).about(collection))),
        }
    }
    outcomes
}

async fn release_kind(
    cluster: &Cluster,
    discovery: &mut Discovery,
    collection: &Collection,
) -> Result<Vec<Result<Key, Problem>>, AccessError> {
    let Some(resource) = discovery.find_any(collection).await? else { return Ok(Vec::new()) };
    let narrow = |request: Request| request.labelled(&cluster.instance.selector()).metadata_only();
    let member = |found: Partial| Some(Live::new(collection, found.metadata, &cluster.instance)).filter(is_ours);
    let (members, _) = cluster.list(&resource, collection.namespace(), narrow, member).await?;
    let release = async |live: Live| {
        let key = live.key.clone();
        release(cluster, &resource, live).await.map_err(|error| error.problem(true).about(&key)).map(|()| key)
    };
    Ok(stream::iter(members).map(release).buffered(AT_ONCE).collect().await)
}

/// A copy has the label too, but belongs to whoever made it.
fn is_ours(live: &Live) -> bool {
    matches!(live.facts.membership, Membership::Member | Membership::Stripped)
}

async fn release(cluster: &Cluster, resource: &Resource, mut live: Live) -> Result<(), WriteError> {
    let writer = Writer { cluster, dry_run: false, detail: Detail::Metadata, predecessors: &Predecessors::default() };
    for _ in 0..ATTEMPTS {
        match writer.release(resource, &live, None).await {
            Err(WriteError::Stale) => {}
            result => return result.map(drop),
        }
        match cluster.look_up(resource, &live.key).await?.filter(is_ours) {
            Some(now) => live = now,
            None => return Ok(()),
        }
    }
    Err(WriteError::Stale)
}

/// Deletes the record of notifications, and the state if it still has this version. Says whether that is gone.
pub async fn delete_state(cluster: &Cluster, version: &str) -> Result<bool, AccessError> {
    let key = cluster.instance.journal();
    let journal = cluster.get::<Partial>(&config_maps(), &key).await?;
    if let Some(Partial { metadata }) = journal.filter(|found| found.metadata.label(JOURNAL_LABEL).is_some())
        && !delete_config_map(cluster, &key, &metadata.resource_version).await?
    {
        return Ok(false);
    }
    delete_config_map(cluster, &cluster.instance.state(), version).await
}

async fn delete_config_map(cluster: &Cluster, key: &Key, version: &str) -> Result<bool, AccessError> {
    let resource = config_maps();
    let request = Request::delete(&resource.path_of(key), &json!({"preconditions": {"resourceVersion": version}}));
    let need = Need::new("delete", &resource, key.namespace()).named(&key.name);
    match cluster.checked(need, cluster.api.find::<Value>(&request.metadata_only())).await {
        Err(AccessError::Api(error)) if error.is_conflict() => Ok(false),
        result => result.map(|_| true),
    }
}
