//! When the server refuses a valid manifest because of what else is on the live object.
//!
//! No field names are known here. Dry runs find the fewest foreign fields without which the result is valid:
//! the other member of a union, a list item with a changed key, a default that no longer fits.

use serde_json::{Value, json};

use super::{Applied, Reply, WriteError, Writer};
use crate::api::{ApiError, Request, Status};
use crate::decide::Step;
use crate::model::fields::{Foreign, Merged, Ownership, Path, pointer};

/// How many fields the search may have to try one by one.
const MOST_SUSPECTS: usize = 64;
/// How far from the fields that the server names the search looks, in turn.
const DISTANCES: [usize; 4] = [0, 1, 2, usize::MAX];

impl Writer<'_> {
    pub(super) async fn unstick(&self, step: &Step, refusal: &Status) -> Result<Applied, WriteError> {
        let refused = || WriteError::from(ApiError::Status(Box::new(refusal.clone())));
        let Some(live) = &step.live else { return Err(refused()) };
        let current = self.read(&step.placed.resource, live).await?;
        let object: Value = current.parse()?;
        match self.validate_alone(&step.placed, &object).await {
            Ok(()) => {}
            Err(error) if error.api().is_some_and(|error| error.is_outage() || error.code() == Some(422)) => {
                return Err(error);
            }
            Err(_) => return Err(refused()),
        }
        let causes = &refusal.details.causes;
        if !causes.iter().any(|cause| cause.message.contains("immutable"))
            && let Some(claimed) = self.find_obstacles(step, &object).await?
        {
            return self.update_with_care(step, current, &claimed).await;
        }
        if refusal.is_admission_denial() || causes.is_empty() {
            return Err(refused());
        }
        self.replace_if_allowed(step, current, refusal).await
    }

    fn merged(&self, step: &Step, object: &Value) -> Merged {
        let entries = step.live.as_ref().map_or(&[][..], |live| &live.facts.managers);
        let mut ownership = Ownership::new(entries, &self.cluster.instance.manager, step.placed.object.api_version());
        ownership.keep(&Path::replicas());
        Merged::new(object, &self.body(step, Some(object)), &ownership)
    }

    async fn find_obstacles(&self, step: &Step, object: &Value) -> Result<Option<Vec<Path>>, WriteError> {
        let merged = self.merged(step, object);
        let objection = async |without: &[Foreign]| match self.probe(step, &merged, without).await {
            Ok(_) => Ok(None),
            Err(error) => match error.api().filter(|error| !error.is_outage()).and_then(ApiError::status) {
                Some(status) => Ok(Some(status.clone())),
                None => Err(error),
            },
        };
        // List indexes in this answer are those of `merged`, which may differ from the server's own merge.
        let Some(refusal) = objection(&[]).await? else { return Ok(None) };
        let distance =
            |part: &Foreign| refusal.details.causes.iter().map(|cause| part.distance(&cause.field)).min().unwrap_or(0);
        let mut suspects = Vec::new();
        let mut is_enough = false;
        for most in DISTANCES {
            let near: Vec<_> = merged.foreign.iter().filter(|part| distance(part) <= most).cloned().collect();
            if !is_enough && near.len() > suspects.len() && near.len() <= MOST_SUSPECTS {
                suspects = near;
                is_enough = objection(&suspects).await?.is_none();
            }
        }
        if !is_enough {
            return Ok(None);
        }
        // Spare each that can stay; of a map that must go, see whether one field of it will do.
        let mut index = 0;
        while let Some(suspect) = suspects.get(index).cloned() {
            let mut fewer = suspects.clone();
            fewer.remove(index);
            if !fewer.is_empty() && objection(&fewer).await?.is_none() {
                suspects = fewer;
                continue;
            }
            let parts = suspect.parts(&merged.object);
            for part in parts.iter().filter(|_| (2..=8).contains(&parts.len())) {
                if objection(&[&fewer[..], std::slice::from_ref(part)].concat()).await?.is_none() {
                    suspects[index] = part.clone();
                    break;
                }
            }
            index += 1;
        }
        Ok(Some(suspects.into_iter().map(|suspect| suspect.path).collect()))
    }

    /// A dry run of the merged object, less some foreign parts.
    async fn probe(&self, step: &Step, merged: &Merged, without: &[Foreign]) -> Result<Reply, WriteError> {
        let placed = &step.placed;
        let mut object = merged.object.clone();
        pointer::remove_all(&mut object, without.iter().map(|part| part.pointer.as_str()));
        // `add` replaces. A top-level field that was taken out becomes null, which the server drops.
        let names = merged.object.as_object().into_iter().flat_map(|fields| fields.keys());
        let mut operations: Vec<_> = names
            .map(|name| json!({"op": "add", "path": format!("/{}", pointer::escape(name)), "value": object[name]}))
            .collect();
        operations.push(json!({"op": "test", "path": "/metadata/name", "value": placed.key.name}));
        let request = Request::json_patch(&placed.path(), &operations).manager(&self.cluster.instance.manager);
        let rehearsal = Writer { dry_run: true, ..*self };
        rehearsal.send("patch", &placed.resource, &placed.key, request).await
    }

    /// What an apply would give once `claimed` are gone, for a writer that may not store the claim.
    pub(super) async fn rehearse_without(
        &self,
        step: &Step,
        object: &Value,
        claimed: &[Path],
    ) -> Result<Applied, WriteError> {
        let merged = self.merged(step, object);
        let part = |path: &Path| Some(Foreign { pointer: path.pointer_in(&merged.object)?, path: path.clone() });
        let reply = self.probe(step, &merged, &claimed.iter().filter_map(part).collect::<Vec<_>>()).await?;
        self.applied(super::apply::action(step), reply, true)
    }
}
