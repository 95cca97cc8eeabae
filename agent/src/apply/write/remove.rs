//! Deleting a member, or letting go of it.

use serde_json::json;

use super::{Sender, WriteError};
use crate::api::{ApiError, Request, Resource};
use crate::decide::Cascade;
use crate::model::live::Live;
use crate::model::marks;

/// How often a deletion is tried while only the object's status keeps changing.
const ATTEMPTS: usize = 8;

#[derive(Debug)]
pub enum Removed {
    Gone,
    Terminating(Box<Live>),
}

pub(super) async fn delete(
    sender: Sender<'_>,
    resource: &Resource,
    live: &Live,
    cascade: Cascade,
) -> Result<Removed, WriteError> {
    let mut version = live.version.clone();
    for _ in 0..ATTEMPTS {
        let options = json!({
            "preconditions": {"uid": live.uid, "resourceVersion": version},
            "propagationPolicy": if cascade == Cascade::Orphan { "Orphan" } else { "Background" },
            // With a body, the server reads no option from the query.
            "dryRun": if sender.dry_run { &["All"][..] } else { &[] },
        });
        let request = Request::delete(&resource.path_of(&live.key), &options).metadata_only();
        let error = match sender.send("delete", resource, &live.key, request).await {
            Ok(reply) if reply.live.facts.finalizers.is_empty() && !is_graceful(&reply.live) => {
                return Ok(Removed::Gone);
            }
            Ok(reply) => return Ok(Removed::Terminating(Box::new(reply.live))),
            Err(error) => error,
        };
        match error.api().and_then(ApiError::code) {
            Some(404) => return Ok(Removed::Gone),
            Some(409) => {}
            _ => return Err(error),
        }
        match sender.cluster.look_up(resource, &live.key).await? {
            None => return Ok(Removed::Gone),
            Some(now) if now.is_like(live) => version = now.version,
            Some(_) => break,
        }
    }
    Err(WriteError::Stale)
}

pub(super) async fn release(sender: Sender<'_>, resource: &Resource, live: &Live) -> Result<Live, WriteError> {
    let patch = json!({"metadata": {
        "uid": live.uid,
        "resourceVersion": live.version,
        "labels": {marks::PART_OF: null},
        "annotations": {
            marks::DIGEST: null, marks::IDENTITY: null, marks::APP: null, marks::LEFT_ALONE: null, marks::SHARED: null,
        },
    }});
    Ok(sender.patch(resource, &live.key, &patch).await?.live)
}

/// Whether it stays for a while without a finalizer, as a running pod or a namespace does.
fn is_graceful(live: &Live) -> bool {
    live.key.is(crate::model::key::NAMESPACE)
        || live.facts.terminating_since.is_some_and(|end| end > jiff::Timestamp::now())
}
