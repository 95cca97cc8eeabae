//! Keeps `values.schema.json` from leading Helm to other files and to the network.

use serde_json::Value;

/// The schema without its references to anything outside itself, if it has any. All its other rules still count.
pub(super) fn without_outside_references(schema: &[u8]) -> Option<Vec<u8>> {
    let text = schema.strip_prefix("\u{feff}".as_bytes()).unwrap_or(schema);
    // What cannot be read here must not reach Helm, whose reader may be more lenient.
    let Ok(mut schema) = serde_json::from_slice(text) else { return Some(b"{}".to_vec()) };
    remove_references(&mut schema).then(|| schema.to_string().into_bytes())
}

fn remove_references(schema: &mut Value) -> bool {
    match schema {
        Value::Array(items) => items.iter_mut().map(remove_references).fold(false, |any, found| any | found),
        Value::Object(rules) => {
            let count = rules.len();
            rules.retain(|key, value| !value.as_str().is_some_and(|target| leads_out(key, target)));
            let mut found = rules.len() < count;
            for (key, inner) in std::mem::take(rules) {
                let mut inner = inner;
                let is_loosened = remove_references(&mut inner);
                found |= is_loosened;
                // Under these, a rule that now accepts everything would refuse good values.
                if !(is_loosened && matches!(key.as_str(), "not" | "if" | "oneOf")) {
                    rules.insert(key, inner);
                }
            }
            found
        }
        _ => false,
    }
}

fn leads_out(key: &str, target: &str) -> bool {
    match key {
        "$ref" | "$dynamicRef" | "$recursiveRef" => !target.starts_with('#'),
        "$schema" => {
            !["http", "https"].iter().any(|scheme| target.starts_with(&format!("{scheme}://json-schema.org/")))
        }
        _ => false,
    }
}
