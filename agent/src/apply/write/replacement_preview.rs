//! The two sides of a replacement's diff. No dry run shows the new object while the old one has its name.

use serde_json::{Value, json};

use super::send::Sender;
use crate::api::Request;
use crate::desired::Placed;
use crate::model::fields::{Merged, Ownership, Path, pointer};
use crate::model::live::Live;

/// The old object without what the cluster filled in, and the new one. `object` is the whole of `live`.
pub(super) async fn sides(
    sender: Sender<'_>,
    placed: &Placed,
    live: &Live,
    mut object: Value,
    body: Value,
) -> (Value, Value) {
    let ownership = Ownership::new(&live.facts.managers, &sender.cluster.instance.manager, placed.object.api_version());
    let is_ours = |path: &Path| ownership.ours().touches(path);
    let mut filled_in =
        Vec::from_iter(Merged::new(&object, &body, &ownership).foreign.into_iter().map(|part| part.path));
    filled_in.retain(|path| !is_ours(path) && ownership.writers_of(path).next().is_none());
    for map in ["annotations", "labels"] {
        let names = object["metadata"][map].as_object().into_iter().flat_map(|entries| entries.keys());
        let paths = names.map(|name| Path::of_fields(&["metadata", map, name]));
        filled_in.extend(paths.filter(|path| {
            let is_a_controllers = !is_ours(path) && ownership.writers_of(path).all(|writer| writer.is_controller());
            is_a_controllers && path.pointer_in(&body).is_none()
        }));
    }
    let pointers = Vec::from_iter(filled_in.iter().filter_map(|path| path.pointer_in(&object)));
    pointer::remove_all(&mut object, pointers.iter().map(String::as_str));
    let mut new = with_defaults(sender, placed, &body).await.unwrap_or(body);
    if let Some(metadata) = new.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.insert("name".to_owned(), json!(placed.key.name));
        metadata.extend(placed.key.namespace().map(|namespace| ("namespace".to_owned(), json!(namespace))));
    }
    (object, new)
}

/// `body` as the server would store it under another name. Defaults inside an atomic list can be told in no other way.
async fn with_defaults(sender: Sender<'_>, placed: &Placed, body: &Value) -> Option<Value> {
    let mut twin = body.clone();
    let metadata = twin.get_mut("metadata")?.as_object_mut()?;
    let name = metadata.remove("name")?;
    metadata.insert("generateName".to_owned(), name);
    let request = Request::create(&placed.resource.path_in(placed.key.namespace()), &twin);
    let mut stored =
        sender.as_dry_run().send("create", &placed.resource, &placed.key, request).await.ok()?.parse().ok()?;
    pointer::remove(&mut stored, "/metadata/generateName");
    Some(stored)
}
