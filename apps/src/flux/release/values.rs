//! `values` and `valuesFrom`.

use croft_manifests::app::Twin;
use serde_json::{Value, json};

use crate::flux::references;
use crate::reader::{Context, Fields, Refused, parse_yaml};
use crate::values::{SetError, Typing, merged, with_set};

/// Flux's manual says that a `targetPath` wins over `values`. In its code `values` wins, and that is what runs.
pub(super) fn read(spec: &Fields, context: &dyn Context<'_>) -> Twin<Value> {
    let inline = spec.map("values").value("").filter(|values| values.real().is_object());
    let inline = inline.unwrap_or_else(|| Twin::plain(Value::Null));
    let mut values = Twin::plain(json!({}));
    for reference in spec.maps("valuesFrom") {
        if let Ok(Some(more)) = add(&reference, &values, &inline, context) {
            values = more;
        }
    }
    merged(values, inline)
}

/// The values with those of one reference. Absent if it is optional and missing.
fn add(
    reference: &Fields,
    values: &Twin<Value>,
    inline: &Twin<Value>,
    context: &dyn Context<'_>,
) -> Result<Option<Twin<Value>>, Refused> {
    let key = reference.text("valuesKey").unwrap_or("values.yaml");
    let (path, is_literal) = (reference.text("targetPath"), reference.flag("literal") == Some(true));
    let Some(data) = references::data(reference, context)? else { return Ok(None) };
    let named = format!("names the key {key} of {}/{}", reference.shown("kind"), reference.shown("name"));
    let refuse = |cause: &str, remedy| reference.refuse("", &format!("{named}, {cause}"), remedy);
    let text = match data.get(key) {
        Some(text) => text,
        None if reference.flag("optional") == Some(true) => return Ok(None),
        None => return Err(refuse("which it does not have", "add the key, or correct `valuesKey`")),
    };
    let Some(path) = path else {
        let file = parse_yaml(text).map_err(|cause| refuse(&format!("where {cause}"), "correct it"))?;
        if !file.real().is_object() && !file.real().is_null() {
            return Err(refuse("which is not a map of values", "set `targetPath` to say where a single value goes"));
        }
        return Ok(Some(merged(values.clone(), file)));
    };
    let is_quoted = ['"', '\''].iter().any(|quote| text.real().starts_with(*quote) && text.real().ends_with(*quote));
    let (text, typing) = match (is_literal, is_quoted) {
        (true, _) => (text.clone(), Typing::Literal),
        (false, true) => (text.as_ref().map(|text| text.trim_matches(['"', '\'']).to_owned()), Typing::Text),
        (false, false) => (text.clone(), Typing::Guessed),
    };
    with_set(merged(values.clone(), inline.clone()), path, &text, typing).map(Some).map_err(|error| {
        let remedy = match error {
            SetError::Comma | SetError::OpenList => "set `literal: true`",
            SetError::BadPath | SetError::Clash => "correct `targetPath`",
        };
        refuse(&format!("which cannot be set: {error}"), remedy)
    })
}
