//! What Flux v1 has marked and git does not have, where a sync would not find it: a sync reads only the kinds that git has.

use std::collections::{BTreeMap, BTreeSet};

use super::{Findings, InGit};
use crate::api::{AccessError, Cluster, Discovery, capabilities};
use crate::model::key::{Collection, Key, group_of};
use crate::model::live::{Live, Partial};
use crate::model::marks::FLUX_MARK;
use crate::model::problem::{Problem, Reason};
use crate::model::setup::Setup;

pub(super) async fn find(
    cluster: &Cluster,
    discovery: &mut Discovery,
    setup: &Setup,
    in_git: &InGit<'_>,
    found: &mut Findings,
) -> Result<(), String> {
    let Some(mark) = setup.settings.flux_mark() else { return Ok(()) };
    let used: BTreeSet<_> = in_git.keys().map(|key| &key.collection).collect();
    let named = setup.scope.namespaces().into_iter().flatten().map(String::as_str);
    let namespaces: BTreeSet<_> = named.chain(used.iter().filter_map(|collection| collection.namespace())).collect();
    let served = capabilities(&cluster.api).await?.api_versions;
    // Endpoints get a copy of their Service's labels.
    let kinds: BTreeSet<_> = (served.iter().filter_map(|name| name.rsplit_once('/')))
        .filter(|(_, kind)| kind.starts_with(char::is_uppercase) && !matches!(*kind, "Endpoints" | "Event"))
        .map(|(version, kind)| (group_of(version), kind))
        .collect();
    for collection in kinds.iter().flat_map(|kind| namespaces.iter().map(|name| Collection::new(*kind, Some(name)))) {
        let marked = match marked(cluster, discovery, &collection).await {
            Ok(marked) => marked,
            Err(AccessError::Denied(_)) => continue,
            Err(error) => {
                found
                    .notes
                    .push(Problem::new(Reason::Warning, format!("was not searched: {error}")).about(&collection));
                continue;
            }
        };
        for (key, label) in marked.iter().filter(|(key, _)| !in_git.contains_key(key)) {
            let message = match mark.matches(label, key.namespace(), &key.collection.kind, &key.name) {
                true if used.contains(&collection) => continue,
                true => {
                    "Flux applied it, and git no longer has any object of its kind there, so croft will not look for it"
                }
                false => {
                    "is not in git, and has the mark of another Flux or of an earlier URL, branch or path, so croft will leave it"
                }
            };
            found.notes.push(Problem::new(Reason::LeftBehind, message).about(key));
        }
    }
    Ok(())
}

/// The objects that have Flux's mark and no controller, each with the mark.
async fn marked(
    cluster: &Cluster,
    discovery: &mut Discovery,
    collection: &Collection,
) -> Result<BTreeMap<Key, String>, AccessError> {
    let mut marked = BTreeMap::new();
    let Some(resource) = discovery.find_any(collection).await?.filter(|resource| resource.namespaced) else {
        return Ok(marked);
    };
    let keep = |found: Partial| {
        let Live { key, facts, .. } = Live::new(collection, found.metadata, &cluster.instance);
        Some((key, facts.flux_mark.clone().filter(|_| facts.controller.is_none())?))
    };
    for label in FLUX_MARK {
        let narrow = |all: crate::api::Request| all.labelled(label).metadata_only();
        marked.extend(cluster.list(&resource, collection.namespace(), narrow, keep).await?.0);
    }
    Ok(marked)
}
