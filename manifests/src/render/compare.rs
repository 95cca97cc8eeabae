//! Where two renders of one object differ.

use serde_json::Value;

use crate::object::Object;

/// The counterpart of each of `objects` in `others`, which are a second render of the same input.
/// Names are no guide, since one may hold a hash or a random part.
pub(crate) fn counterparts<'a>(objects: &[Object], others: &'a [Object]) -> Vec<Option<&'a Object>> {
    let same_shape = objects.len() == others.len() && objects.iter().zip(others).all(|(a, b)| a.kind() == b.kind());
    if same_shape {
        return others.iter().map(Some).collect();
    }
    let by_name: std::collections::HashMap<_, _> = others.iter().map(|other| (other.to_string(), other)).collect();
    objects.iter().map(|object| by_name.get(&object.to_string()).copied()).collect()
}

/// JSON pointers to the values of `value` that are not the same in `other`, apart from the object's identity.
pub(crate) fn differences(value: &Value, other: Option<&Value>) -> Vec<String> {
    let mut found = Vec::new();
    collect(value, other, &mut String::new(), &mut found);
    found.retain(|path| !["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"].contains(&path.as_str()));
    found
}

fn collect(value: &Value, other: Option<&Value>, path: &mut String, found: &mut Vec<String>) {
    let mut descend = |token: &str, value, other| {
        let length = path.len();
        path.push('/');
        path.push_str(&croft_syntax::pointer::escape(token));
        collect(value, other, path, found);
        path.truncate(length);
    };
    match (value, other) {
        (Value::Object(map), _) => {
            map.iter().for_each(|(key, value)| descend(key, value, other.and_then(|other| other.get(key))));
        }
        (Value::Array(items), Some(Value::Array(others))) if items.len() == others.len() => {
            for (index, (item, other)) in items.iter().zip(others).enumerate() {
                descend(&index.to_string(), item, Some(other));
            }
        }
        _ if Some(value) != other => found.push(path.clone()),
        _ => {}
    }
}
