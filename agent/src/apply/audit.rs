//! The full pass, which compares content and so finds what `managedFields` cannot show, such as a reordered list.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Detail, Writer};
use crate::api::Cluster;
use crate::decide::{Cause, Replacement, Step};
use crate::desired::{Desired, Placed};
use crate::model::change::Drift;
use crate::model::fields::pointer;
use crate::model::key::Key;
use crate::model::marks::{SENSITIVE_FIELDS, SHARED};
use crate::observe::Store;

/// The members that an apply would change although their metadata says otherwise. It makes only dry runs.
pub async fn content_drift(cluster: &Cluster, desired: &Desired, store: &Store) -> HashMap<Key, Drift> {
    let mut found = HashMap::new();
    let selector = cluster.instance.selector();
    let writer = Writer { cluster, dry_run: true, detail: Detail::Preview, predecessors: &Default::default() };
    for collection in desired.collections.keys().filter(|collection| store.is_listed(collection)) {
        let in_git = desired.objects.iter().filter(|placed| placed.key.collection == *collection);
        let in_git: HashMap<&str, &Arc<Placed>> = in_git.map(|placed| (&*placed.key.name, placed)).collect();
        let Some(resource) = in_git.values().next().map(|placed| &placed.resource) else { continue };
        let differs = |live: Value| {
            let placed = *in_git.get(live["metadata"]["name"].as_str()?)?;
            let mut manifest = placed.manifest();
            pointer::remove_all(&mut manifest, ["/apiVersion", "/kind"]);
            (!pointer::contains(&live, &manifest)).then_some(placed)
        };
        let listed = cluster.list(resource, collection.namespace(), |all| all.labelled(&selector), differs).await;
        // Most of these only spell a value another way, as `0.1` for `100m`. A dry run tells.
        for placed in listed.map(|(differing, _)| differing).unwrap_or_default() {
            let Some(live) = store.labelled(&placed.key).filter(|live| placed.is_on(live)) else {
                continue;
            };
            // `replicas` is left out: `managedFields` shows who has it.
            let step = Step {
                placed: placed.clone(),
                live: Some(live.clone()),
                cause: Cause::Drift(Drift::default()),
                autoscaled: true,
                replacement: Replacement::NotAskedFor,
                succeeds: None,
                goes_back: false,
                restart: None,
            };
            let Ok(applied) = writer.apply(&step).await else { continue };
            let (Some(mut before), Some(mut after)) = (applied.before, applied.after) else { continue };
            for object in [&mut before, &mut after] {
                pointer::remove_all(
                    object,
                    ["/status", "/metadata/managedFields", "/metadata/generation", "/metadata/resourceVersion"],
                );
                // An object that lacks these marks gets them with its next write, and no write for them.
                for mark in [SHARED, SENSITIVE_FIELDS] {
                    pointer::remove(object, &pointer::join("/metadata/annotations", mark));
                }
            }
            let fields = pointer::differences(&before, &after);
            if !fields.is_empty() {
                found.insert(placed.key.clone(), Drift { fields, ..Drift::default() });
            }
        }
    }
    found
}
