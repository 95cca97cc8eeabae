//! Deleting an object in order to create it again.

use std::time::Duration;

use serde_json::Value;

use super::WriteError;
use super::remove::{self, Removed};
use super::send::{Reply, Sender};
use crate::api::{ApiError, Cause, Request, Status};
use crate::decide::Step;
use crate::desired::Placed;
use crate::model::fields::{Ownership, Path};
use crate::model::key::JOB;
use crate::model::live::Live;
use crate::model::marks::{Instance, PRUNE, RECREATE};

/// How often, a tenth of a second apart, a replacement checks whether the old object's finalizers are done.
const POLLS: usize = 20;

pub(super) fn has_finished(job: &Value) -> bool {
    let ends = |condition: &Value| {
        matches!(condition["type"].as_str(), Some("Complete" | "Failed")) && condition["status"] == "True"
    };
    job["status"]["conditions"].as_array().is_some_and(|conditions| conditions.iter().any(ends))
}

/// Whether the manifest could be created, were `live` not there.
pub(super) async fn validate_create(sender: Sender<'_>, placed: &Placed, live: &Value) -> Result<(), WriteError> {
    let body = placed.marked(placed.manifest(), &sender.cluster.instance);
    let path = placed.resource.path_in(placed.key.namespace());
    let request = Request::create(&path, &body).query("fieldValidation", "Strict").metadata_only();
    let Err(error) = sender.as_dry_run().send("create", &placed.resource, &placed.key, request).await else {
        return Ok(());
    };
    // An address or a port that the live object holds will be free. The name is checked last of all.
    let is_held_by_live = |cause: &Cause| {
        let pointer = format!("/{}", cause.field.replace(['.', '['], "/").replace(']', ""));
        let pointer = pointer.strip_suffix("IPs").map_or(pointer.clone(), |stem| format!("{stem}IP"));
        cause.message.contains("already allocated")
            && body.pointer(&pointer).is_some_and(|value| holds(&live["spec"], value))
    };
    match error.api().and_then(ApiError::status) {
        Some(status) if status.reason == "AlreadyExists" => Ok(()),
        Some(Status { details, .. }) if !details.causes.is_empty() && details.causes.iter().all(is_held_by_live) => {
            Ok(())
        }
        _ => Err(error),
    }
}

/// Whether a live object that cannot be changed into its valid manifest may be replaced. If not, the error has the remedy.
pub(super) fn check_allowed(
    step: &Step,
    instance: &Instance,
    current: &Reply,
    refusal: &Status,
) -> Result<(), WriteError> {
    let (placed, facts) = (&step.placed, &current.live.facts);
    let is_job = placed.key.is(JOB);
    let size = Path::of_fields(&["spec", "resources", "requests", "storage"]);
    let ownership = Ownership::new(&facts.managers, &instance.manager, placed.object.api_version());
    let remedy = if placed.options.prune == Some(false) || facts.prune == Some(false) {
        format!("Replacing it takes {RECREATE}: \"true\", and it is marked never to be deleted ({PRUNE})")
    } else if step.is_own {
        "croft runs on it, so it must be replaced by hand".to_owned()
    } else if placed.key.holds_data() && (step.cause.is_repair() || ownership.writers_of(&size).next().is_some()) {
        "It holds data and was changed by hand, so it is not replaced. Set the live value in git".to_owned()
    } else if placed.key.holds_data() && !(placed.options.recreate && placed.options.prune == Some(true)) {
        format!("Change it back; or, to replace it and lose its data, set both {RECREATE} and {PRUNE} to \"true\"")
    } else if placed.options.recreate || (is_job && has_finished(&current.parse()?)) {
        return Ok(());
    } else if is_job {
        format!("It runs again once it has finished; to end it now, set the annotation {RECREATE}: \"true\"")
    } else {
        format!("Change it back; or, to delete and create it, set the annotation {RECREATE}: \"true\"")
    };
    Err(WriteError::Immutable { status: Box::new(refusal.clone()), remedy })
}

/// Deletes the old object, once it is sure that the new one can be created. `object` is the whole of `live`.
pub(super) async fn delete_old(
    sender: Sender<'_>,
    placed: &Placed,
    live: &Live,
    object: &Value,
) -> Result<(), WriteError> {
    validate_create(sender, placed, object).await?;
    sender.require("patch", &placed.resource, &placed.key).await?;
    match remove::delete(sender, &placed.resource, live).await? {
        Removed::Terminating(_) if !sender.dry_run => wait_until_gone(sender, placed).await,
        Removed::Terminating(_) | Removed::Gone => Ok(()),
    }
}

async fn wait_until_gone(sender: Sender<'_>, placed: &Placed) -> Result<(), WriteError> {
    for _ in 0..POLLS {
        tokio::time::sleep(Duration::from_millis(100)).await;
        if sender.cluster.look_up(&placed.resource, &placed.key).await?.is_none() {
            return Ok(());
        }
    }
    Err(WriteError::Replacing)
}

fn holds(tree: &Value, value: &Value) -> bool {
    match tree {
        Value::Array(items) => items.iter().any(|item| holds(item, value)),
        Value::Object(fields) => fields.values().any(|field| holds(field, value)),
        leaf => leaf == value,
    }
}
