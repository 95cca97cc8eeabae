//! Which fields of a claim or a volume cannot change. The server blames the whole `spec`.

use serde::Deserialize;
use serde_json::Value;

use crate::api::Cause;
use crate::desired::Placed;
use crate::model::fields::{Ownership, Path, pointer};
use crate::model::key::{CLAIM, VOLUME};
use crate::model::live::Meta;

const ONCE_BOUND: [&str; 2] = ["resources", "volumeAttributesClassName"];
const FREE_IN_A_VOLUME: [&str; 7] = [
    "accessModes",
    "capacity",
    "claimRef",
    "mountOptions",
    "persistentVolumeReclaimPolicy",
    "storageClassName",
    "volumeAttributesClassName",
];

/// A cause for each such field that git changes or drops, with its live value. `manager` is croft's.
pub(super) fn changed(placed: &Placed, live: &Value, manager: &str) -> Vec<Cause> {
    let is_claim = placed.key.is(CLAIM);
    if !is_claim && !placed.key.is(VOLUME) {
        return Vec::new();
    }
    let entries = Meta::deserialize(&live["metadata"]).unwrap_or_default().managed_fields;
    let (manifest, ownership) = (placed.manifest(), Ownership::new(&entries, manager, placed.object.api_version()));
    let (wanted, present) = (&manifest["spec"], &live["spec"]);
    let differs = |name: &&str| match (&wanted[name], &present[name]) {
        (Value::Null, _) => ownership.ours().touches(&Path::of_fields(&["spec", name])),
        (Value::Array(wanted), Value::Array(present)) => wanted != present,
        (wanted, present) => !pointer::contains(present, wanted),
    };
    let mut names =
        Vec::from_iter([wanted, present].into_iter().filter_map(Value::as_object).flat_map(|spec| spec.keys()));
    names.sort();
    names.dedup();
    let may_change: &[&str] = if is_claim { &ONCE_BOUND } else { &FREE_IN_A_VOLUME };
    let (free, fixed): (Vec<_>, Vec<_>) =
        names.into_iter().map(String::as_str).filter(differs).partition(|name| may_change.contains(name));
    let cause = |name: &str, message| Cause { field: format!("spec.{name}"), message, ..Cause::default() };
    // A size may only be spelt in another way, so it is blamed last.
    if fixed.is_empty() && is_claim && live["status"]["phase"] != "Bound" {
        return free.into_iter().map(|name| cause(name, "not before the claim is bound".to_owned())).collect();
    }
    let live_value = |name: &str| match &present[name] {
        Value::Null => "it is unset in the cluster".to_owned(),
        value => format!("it is {value} in the cluster"),
    };
    fixed.into_iter().map(|name| cause(name, live_value(name))).collect()
}
