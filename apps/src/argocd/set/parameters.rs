//! What a generator gives for one Application.

use croft_manifests::app::Twin;
use serde_json::{Map, Value};

use crate::argocd::template::{Failure, Style, printed};
use crate::argocd::text::entries;
use crate::reader::{Fields, Refused};

/// A map. In the plain style it is flat, and its values are strings.
pub(super) type Parameters = Twin<Value>;

/// `at` is where the template is written.
pub(super) fn filled(
    at: &Fields,
    template: Twin<Value>,
    parameters: &Parameters,
    style: Style,
) -> Result<Twin<Value>, Refused> {
    let filled = template.zip(parameters.clone()).try_map(|(template, parameters)| style.fill(&template, &parameters));
    filled.map_err(|failure| {
        let hidden = || Failure { steps: Vec::new(), cause: "it fails on a secret value".to_owned() };
        let Failure { steps, cause } = failure.unwrap_or_else(hidden);
        let at = steps.iter().rev().fold(at.clone(), |at, step| at.at(step));
        at.refuse("", &format!("cannot be filled in: {cause}"), "correct the template, or its parameters")
    })
}

/// Each scalar as text, under the keys and indexes that lead to it, joined by dots.
pub(super) fn flattened(document: &Value) -> Map<String, Value> {
    fn add(flat: &mut Map<String, Value>, name: &str, value: &Value) {
        let below = |key: &str| if name.is_empty() { key.to_owned() } else { format!("{name}.{key}") };
        match value {
            Value::Object(fields) => fields.iter().for_each(|(key, value)| add(flat, &below(key), value)),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, item)| add(flat, &below(&index.to_string()), item));
            }
            scalar => drop(flat.insert(name.to_owned(), printed(scalar).into())),
        }
    }
    let mut flat = Map::new();
    add(&mut flat, "", document);
    flat
}

/// A document as the parameters of a style.
pub(super) fn of_document(document: Value, style: Style) -> Value {
    if style == Style::Plain { flattened(&document).into() } else { document }
}

/// Adds a generator's `values`, which may use its other parameters.
pub(super) fn with_values(generator: &Fields, parameters: Parameters, style: Style) -> Result<Parameters, Refused> {
    if entries(generator, "values").is_empty() {
        return Ok(parameters);
    }
    let at = generator.at("values");
    let values = filled(&at, at.content(), &parameters, style)?;
    Ok(parameters
        .zip(values)
        .map(|(parameters, values)| replaced(parameters, of_document(Value::from_iter([("values", values)]), style))))
}

/// Each key of `later` takes the place of the same in `earlier`, as a whole.
pub(super) fn replaced(mut earlier: Value, later: Value) -> Value {
    if let (Some(earlier), Value::Object(later)) = (earlier.as_object_mut(), later) {
        earlier.extend(later);
    }
    earlier
}
