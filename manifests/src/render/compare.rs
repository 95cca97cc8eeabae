//! Where two renders of one object differ.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use crate::object::Object;

/// The counterpart of each of `objects` in `others`, which are a second render of the same input.
///
/// Names alone are no guide, since one may hold a hash or a random part. Nor is the order, since a template may go
/// through a map's `keys`. So those that a name does not settle are paired in their order.
pub(crate) fn counterparts<'a>(objects: &[Object], others: &'a [Object]) -> Vec<Option<&'a Object>> {
    let same_shape = objects.len() == others.len() && objects.iter().zip(others).all(|(a, b)| a.kind() == b.kind());
    let (ours, theirs) = (by_name(objects), by_name(others));
    if !same_shape {
        return objects.iter().map(|object| theirs.get(&object.to_string())?.last().copied()).collect();
    }
    let namesake = |object: &Object| {
        let name = object.to_string();
        match (&ours.get(&name)?[..], &theirs.get(&name)?[..]) {
            ([_], [other]) => Some(*other),
            _ => None,
        }
    };
    let mut unsettled = HashMap::<_, VecDeque<_>>::new();
    for other in others.iter().filter(|other| namesake(other).is_none()) {
        unsettled.entry(other.kind().to_owned()).or_default().push_back(other);
    }
    objects.iter().map(|object| namesake(object).or_else(|| unsettled.get_mut(object.kind())?.pop_front())).collect()
}

fn by_name(objects: &[Object]) -> HashMap<String, Vec<&Object>> {
    let mut named = HashMap::<_, Vec<_>>::new();
    objects.iter().for_each(|object| named.entry(object.to_string()).or_default().push(object));
    named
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::diagnostic::Source;

    #[test]
    fn objects_are_paired_by_name_in_any_order_and_the_rest_in_theirs() {
        let service = |name| {
            let value = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}});
            Object::from_value(value, Source::file("a")).unwrap()
        };
        let first = ["a", "x-1", "b", "twice", "twice"].map(service);
        let second = ["b", "a", "x-2", "twice", "twice"].map(service);
        let position = |twin: Option<&Object>| second.iter().position(|other| std::ptr::eq(other, twin.unwrap()));
        assert!(counterparts(&first, &second).into_iter().map(position).eq([1, 2, 0, 3, 4].map(Some)));
    }
}
