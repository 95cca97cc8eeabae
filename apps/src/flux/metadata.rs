//! `commonMetadata`, and maps of strings.

use std::rc::Rc;

use croft_manifests::app::Twin;
use serde_json::Value;

use crate::reader::{Fields, Rewrite};

/// It changes each object's own labels and annotations, and no selector or pod template.
pub(super) fn common_metadata(spec: &Fields) -> Option<Rewrite> {
    let common = Some(spec.map("commonMetadata")).filter(Fields::exists)?;
    let marks: Twin<Vec<_>> = ["labels", "annotations"]
        .into_iter()
        .flat_map(|part| {
            strings(&common.map(part)).into_iter().map(move |(key, text)| text.map(|text| (part, key.clone(), text)))
        })
        .collect();
    Some(Rc::new(move |object| {
        Ok(object.zip(marks.clone()).map(|(mut object, marks)| {
            for (part, key, text) in marks {
                // What is not a map is left for the check of the object to refuse.
                let map = object
                    .get_mut("metadata")
                    .filter(|metadata| metadata.is_object())
                    .map(|metadata| &mut metadata[part]);
                if let Some(map) = map.filter(|map| map.is_object() || map.is_null()) {
                    map[key] = Value::from(text);
                }
            }
            object
        }))
    }))
}

/// The fields of a map whose values must be strings, empty ones included.
pub(super) fn strings(map: &Fields) -> Vec<(String, Twin<String>)> {
    let keys = map.peek("").and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys());
    keys.filter_map(|key| Some((key.clone(), string(map, key)?))).collect()
}

/// A text that goes into an object.
pub(super) fn string(map: &Fields, key: &str) -> Option<Twin<String>> {
    let value = map.value(key)?;
    if !value.real().is_string() {
        map.refuse(key, "is not a string", "put it in quotes");
        return None;
    }
    Some(value.map(|text| text.as_str().unwrap_or_default().to_owned()))
}
