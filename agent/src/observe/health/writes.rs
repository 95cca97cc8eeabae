//! What `managedFields` tells of the order in which an object was written. Its times are whole seconds.

use jiff::Timestamp;
use serde_json::Value;

use super::fields::Fields;

fn last_write(object: &Value, is_meant: impl Fn(&Value) -> bool) -> Option<Timestamp> {
    let entries = object.items("/metadata/managedFields").iter().filter(|entry| is_meant(entry));
    entries.filter_map(|entry| entry.text("/time").parse().ok()).max()
}

fn has_status(entry: &Value) -> bool {
    entry.pointer("/fieldsV1/f:status").is_some()
}

pub(super) fn last_apply(object: &Value) -> Option<Timestamp> {
    last_write(object, |entry| {
        entry.text("/operation") == "Apply" && entry.text("/subresource").is_empty() && !has_status(entry)
    })
}

/// Whether the status names no generation, and was last written before the last apply.
pub(super) fn is_status_older_than_apply(object: &Value) -> bool {
    let names_one = |part: &Value| !part["observedGeneration"].is_null();
    let is_dated = names_one(&object["status"]) || object.items("/status/conditions").iter().any(names_one);
    let times = last_write(object, has_status).zip(last_apply(object));
    !is_dated && times.is_some_and(|(reported, applied)| reported < applied)
}

/// Whether someone has changed what its pods run since the last apply, as `kubectl set image` or `kubectl edit` does.
pub(super) fn has_edited_pods(object: &Value) -> bool {
    let is_an_edit = |entry: &Value| {
        entry.text("/operation") == "Update" && entry.pointer("/fieldsV1/f:spec/f:template/f:spec").is_some()
    };
    last_write(object, is_an_edit).zip(last_apply(object)).is_some_and(|(edited, applied)| edited >= applied)
}
