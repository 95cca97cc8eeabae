//! A chart's values, put together from several places, some of which are secret.

mod set;
#[cfg(test)]
mod tests;

use croft_manifests::app::Twin;
use serde_json::Value;
pub(crate) use set::{SetError, Typing, set};

/// As a later values file goes over an earlier one: maps are merged, and all else is replaced. A null in a map stays.
pub(crate) fn merged(earlier: Twin<Value>, later: Twin<Value>) -> Twin<Value> {
    earlier.zip(later).map(|(mut values, later)| {
        if !later.is_null() {
            merge(&mut values, later);
        }
        values
    })
}

fn merge(values: &mut Value, later: Value) {
    match (values, later) {
        (Value::Object(fields), Value::Object(later)) => {
            later.into_iter().for_each(|(key, value)| merge(fields.entry(key).or_insert(Value::Null), value));
        }
        (slot, later) => *slot = later,
    }
}

/// The values after [`set`]. What comes of a secret text is secret, and keeps its shape in the harmless values.
pub(crate) fn with_set(
    values: Twin<Value>,
    path: &str,
    text: &Twin<String>,
    typing: Typing,
) -> Result<Twin<Value>, SetError> {
    let mut real = values.real().clone();
    let pointers = set(&mut real, path, text.real(), typing)?;
    if !values.is_secret() && !text.is_secret() {
        return Ok(Twin::plain(real));
    }
    let mut harmless = values.harmless().clone();
    set(&mut harmless, path, text.real(), typing)?;
    Ok(concealed(real, harmless, if text.is_secret() { &pointers } else { &[] }))
}

/// A twin whose harmless half still has real values at `pointers`, with stand-ins there.
pub(crate) fn concealed(real: Value, harmless: Value, pointers: &[String]) -> Twin<Value> {
    Twin::secret(real, Twin::secret_at(harmless, pointers).harmless().clone())
}
