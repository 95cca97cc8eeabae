//! Texts of an instruction that go into objects, with their secrets known.

use croft_manifests::app::Twin;
use serde_json::{Map, Value};

use crate::reader::Fields;

/// Absent if it is empty.
pub(super) fn text(map: &Fields, key: &str) -> Option<Twin<String>> {
    map.text(key)?;
    Some(map.value(key)?.map(|text| text.as_str().unwrap_or_default().to_owned()))
}

/// The items of a list of strings, each as the place of a failure.
pub(super) fn items(map: &Fields, key: &str) -> Vec<(Fields, Twin<String>)> {
    let item = |index: usize| map.at(key).at(&index.to_string());
    (0..map.texts(key).len()).map(item).filter_map(|item| Some((item.clone(), text(&item, "")?))).collect()
}

/// The entries of a map of strings, empty ones included.
pub(super) fn entries(map: &Fields, key: &str) -> Vec<(String, Twin<String>)> {
    let map = map.map(key);
    let keys = map.peek("").and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys());
    keys.map(|key| (key.clone(), text(&map, key).unwrap_or_default())).collect()
}

/// Whether a field is as good as absent: empty, `false`, or a map of only such scalars, lists and maps.
pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => {
            fields.values().all(|part| is_blank(part) && part.as_object().is_none_or(Map::is_empty))
        }
        Value::Bool(true) | Value::Number(_) => false,
    }
}

/// Whether a field is not blank.
pub(super) fn is_set(map: &Fields, key: &str) -> bool {
    map.peek(key).is_some_and(|value| !is_blank(value))
}

/// A JSON merge patch: maps are merged, `null` removes, and all else replaces.
pub(super) fn merge_patch(target: &mut Value, patch: &Value) {
    let Value::Object(patch) = patch else { return *target = patch.clone() };
    let mut fields = if let Value::Object(fields) = target.take() { fields } else { Default::default() };
    for (key, value) in patch {
        if value.is_null() {
            fields.remove(key);
        } else {
            merge_patch(fields.entry(key).or_insert(Value::Null), value);
        }
    }
    *target = fields.into();
}
