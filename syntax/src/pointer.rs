//! JSON pointers, as RFC 6901 has them. `serde_json` looks one up.

use serde_json::Value;

pub fn escape(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

pub fn unescape(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

/// The pointer to the field `name` of what `pointer` leads to.
pub fn join(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", escape(name))
}

/// The names and list indexes on the way, unescaped.
pub fn steps(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(unescape)
}

/// Whether `text` is a pointer to a part of a document, and not to the whole.
pub fn is_to_a_part(text: &str) -> bool {
    text.starts_with('/') && text.split('~').skip(1).all(|tail| tail.starts_with(['0', '1']))
}

/// What `live` has where `pointer` leads in `manifest`. Named list items are found by name, as others may be injected.
pub fn counterpart<'a>(mut manifest: &Value, mut live: &'a Value, pointer: &str) -> Option<&'a Value> {
    for step in steps(pointer) {
        if let Value::Array(items) = manifest {
            let index: usize = step.parse().ok()?;
            manifest = items.get(index)?;
            live = match manifest.get("name") {
                Some(name) => live.as_array()?.iter().find(|item| item.get("name") == Some(name))?,
                None => live.get(index)?,
            };
        } else {
            (manifest, live) = (manifest.get(&step)?, live.get(&step)?);
        }
    }
    Some(live)
}

pub fn remove(value: &mut Value, pointer: &str) {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return };
    match value.pointer_mut(parent) {
        Some(Value::Object(fields)) => drop(fields.remove(&unescape(last))),
        Some(Value::Array(items)) => {
            if let Some(index) = last.parse().ok().filter(|index| *index < items.len()) {
                items.remove(index);
            }
        }
        _ => {}
    }
}

/// Removes several, with every index meaning what it did before the first removal.
pub fn remove_all<'a>(value: &mut Value, pointers: impl IntoIterator<Item = &'a str>) {
    let mut pointers: Vec<_> = pointers.into_iter().collect();
    pointers.sort_by_cached_key(|pointer| pointer.split('/').map(|token| (token.len(), token)).collect::<Vec<_>>());
    pointers.dedup();
    pointers.into_iter().rev().for_each(|pointer| remove(value, pointer));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn indexes_keep_their_meaning_while_several_items_go() {
        let mut value = json!({"a": (0..12).collect::<Vec<_>>(), "b/c": 1});
        remove_all(&mut value, ["/a/2", "/a/10", "/b~1c"]);
        assert_eq!(value, json!({"a": [0, 1, 3, 4, 5, 6, 7, 8, 9, 11]}));
    }

    #[test]
    fn any_name_survives_in_a_pointer() {
        for name in ["a/b", "~1", "~/", ""] {
            let pointer = join("/top", name);
            assert!(is_to_a_part(&pointer));
            assert_eq!(steps(&pointer).collect::<Vec<_>>(), ["top", name]);
        }
        assert!(!["", "a", "/a~", "/a~2"].into_iter().any(is_to_a_part));
    }
}
