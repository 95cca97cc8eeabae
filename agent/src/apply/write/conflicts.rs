//! Finds the fields of other writers for which the server refuses a valid manifest.
//!
//! No field names are known here. Dry runs find the fewest foreign fields without which the result is valid:
//! the other member of a union, a list item with a changed key, a default that no longer fits.

use serde_json::{Value, json};

use super::send::{Reply, Sender};
use super::{WriteError, body};
use crate::api::{ApiError, Request};
use crate::decide::Step;
use crate::desired::Placed;
use crate::model::fields::{Foreign, Merged, Ownership, Path, pointer};

/// How many fields the search may have to try one by one.
const MOST_CANDIDATES: usize = 64;
/// How far from the fields that the server names the search looks, in turn.
const DISTANCES: [usize; 4] = [0, 1, 2, usize::MAX];

pub(super) struct ConflictSearch<'a> {
    sender: Sender<'a>,
    placed: &'a Placed,
    /// The live object as an apply would leave it.
    merged: Merged,
}

impl<'a> ConflictSearch<'a> {
    pub fn new(sender: Sender<'a>, step: &'a Step, object: &Value) -> Self {
        let (placed, instance) = (&step.placed, &sender.cluster.instance);
        let entries = step.live.as_ref().map_or(&[][..], |live| &live.facts.managers);
        let mut ownership = Ownership::new(entries, &instance.manager, placed.object.api_version());
        ownership.keep(&Path::replicas());
        let merged = Merged::new(object, &body::build(step, instance, Some(object)), &ownership);
        Self { sender: sender.as_dry_run(), placed, merged }
    }

    /// The fields that must go, or `None` if removing fields does not help.
    pub async fn find(&self) -> Result<Option<Vec<Path>>, WriteError> {
        let merged = &self.merged;
        let refusal_without = async |without: &[Foreign]| match self.probe(without).await {
            Ok(_) => Ok(None),
            Err(error) => match error.api().filter(|error| !error.is_outage()).and_then(ApiError::status) {
                Some(status) => Ok(Some(status.clone())),
                None => Err(error),
            },
        };
        // List indexes in this answer are those of `merged`, which may differ from the server's own merge.
        let Some(refusal) = refusal_without(&[]).await? else { return Ok(None) };
        let distance =
            |part: &Foreign| refusal.details.causes.iter().map(|cause| part.distance(&cause.field)).min().unwrap_or(0);
        let mut candidates = Vec::new();
        let mut is_enough = false;
        for most in DISTANCES {
            let near: Vec<_> = merged.foreign.iter().filter(|part| distance(part) <= most).cloned().collect();
            if !is_enough && near.len() > candidates.len() && near.len() <= MOST_CANDIDATES {
                candidates = near;
                is_enough = refusal_without(&candidates).await?.is_none();
            }
        }
        if !is_enough {
            return Ok(None);
        }
        // Spare each that can stay; of a map that must go, see whether one field of it will do.
        let mut index = 0;
        while let Some(candidate) = candidates.get(index).cloned() {
            let mut fewer = candidates.clone();
            fewer.remove(index);
            if !fewer.is_empty() && refusal_without(&fewer).await?.is_none() {
                candidates = fewer;
                continue;
            }
            let parts = candidate.parts(&merged.object);
            for part in parts.iter().filter(|_| (2..=8).contains(&parts.len())) {
                if refusal_without(&[&fewer[..], std::slice::from_ref(part)].concat()).await?.is_none() {
                    candidates[index] = part.clone();
                    break;
                }
            }
            index += 1;
        }
        Ok(Some(candidates.into_iter().map(|candidate| candidate.path).collect()))
    }

    /// A dry run of the merged object, less some foreign parts.
    async fn probe(&self, without: &[Foreign]) -> Result<Reply, WriteError> {
        let Self { sender, placed, merged } = self;
        let mut object = merged.object.clone();
        pointer::remove_all(&mut object, without.iter().map(|part| part.pointer.as_str()));
        // `add` replaces. A top-level field that was taken out becomes null, which the server drops.
        let names = merged.object.as_object().into_iter().flat_map(|fields| fields.keys());
        let mut operations: Vec<_> =
            names.map(|name| json!({"op": "add", "path": pointer::join("", name), "value": object[name]})).collect();
        operations.push(json!({"op": "test", "path": "/metadata/name", "value": placed.key.name}));
        let request = Request::json_patch(&placed.path(), &operations).manager(&sender.cluster.instance.manager);
        sender.send("patch", &placed.resource, &placed.key, request).await
    }

    /// What an apply would give once `claimed` are gone, for a writer that may not store the claim.
    pub async fn dry_run_without(&self, claimed: &[Path]) -> Result<Reply, WriteError> {
        let part = |path: &Path| Some(Foreign { pointer: path.pointer_in(&self.merged.object)?, path: path.clone() });
        self.probe(&claimed.iter().filter_map(part).collect::<Vec<_>>()).await
    }
}
