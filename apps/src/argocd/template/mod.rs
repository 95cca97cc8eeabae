//! An ApplicationSet's two styles of template.

mod go;

use serde_json::{Map, Value};

pub(super) use go::{MissingKey, printed};

/// What one template may write, in all its strings together.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 253;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// `{{path.basename}}` stands for the parameter of that whole name, and stays if there is none.
    Plain,
    Go(MissingKey),
}

/// Why a template fails, and where in it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Failure {
    /// The keys and indexes that lead to the string, the innermost first.
    pub steps: Vec<String>,
    pub cause: String,
}

impl Style {
    /// Fills in each string of a document, and each key.
    pub fn fill(self, template: &Value, parameters: &Value) -> Result<Value, Failure> {
        self.fill_within(template, &go::as_go_reads_it(parameters), &mut { MAX_OUTPUT_BYTES })
    }

    fn fill_within(self, template: &Value, parameters: &Value, room: &mut usize) -> Result<Value, Failure> {
        let within = |step: String| {
            |mut failure: Failure| {
                failure.steps.push(step);
                failure
            }
        };
        Ok(match template {
            Value::String(text) => self.fill_text(text, parameters, room)?.into(),
            Value::Array(items) => {
                let filled = items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| self.fill_within(item, parameters, room).map_err(within(index.to_string())));
                Value::Array(filled.collect::<Result<_, _>>()?)
            }
            Value::Object(fields) => {
                let mut filled = Map::new();
                // Argo CD loses a `null` here, so that it removes no value of a chart.
                for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                    let name = self.fill_text(key, parameters, room).map_err(within(key.clone()))?;
                    filled.insert(name, self.fill_within(value, parameters, room).map_err(within(key.clone()))?);
                }
                filled.into()
            }
            other => other.clone(),
        })
    }

    fn fill_text(self, text: &str, parameters: &Value, room: &mut usize) -> Result<String, Failure> {
        if !text.contains("{{") {
            return Ok(text.to_owned());
        }
        let filled = match self {
            Self::Plain => replace_names(text, parameters),
            Self::Go(missing_key) => go::render(text, parameters, missing_key),
        };
        let filled = filled.and_then(|text| {
            *room = room.checked_sub(text.len()).ok_or_else(too_long)?;
            Ok(text)
        });
        filled.map_err(|cause| Failure { steps: Vec::new(), cause })
    }
}

fn too_long() -> String {
    format!("it makes more than {} MiB", MAX_OUTPUT_BYTES >> 20)
}

fn replace_names(text: &str, parameters: &Value) -> Result<String, String> {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("{{") {
        let Some((tag, after)) = after.split_once("}}") else { break };
        match parameters.get(tag.trim()).and_then(Value::as_str) {
            Some(value) => out.extend([before, value]),
            None => out.extend([before, "{{", tag, "}}"]),
        }
        if out.len() > MAX_OUTPUT_BYTES {
            return Err(too_long());
        }
        rest = after;
    }
    Ok(out + rest)
}

/// A text as a name that DNS allows.
pub(super) fn normalized(text: &str) -> String {
    let allowed = |it: char| if it.is_ascii_alphanumeric() || it == '.' { it } else { '-' };
    let name: String = text.to_lowercase().chars().map(allowed).take(MAX_NAME_BYTES).collect();
    name.trim_matches(['-', '.']).to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_plain_style_replaces_known_names_once_in_strings_and_keys() {
        let parameters = json!({"a.b": "{{c}}", "c": "x", "path[0]": "apps"});
        let template = json!({"{{c}}": ["{{ a.b }}-{{path[0]}}", "{{ .Values.d }} {{", 1], "gone": null});
        let expected = json!({"x": ["{{c}}-apps", "{{ .Values.d }} {{", 1]});
        assert_eq!(Style::Plain.fill(&template, &parameters), Ok(expected));
    }

    #[test]
    fn a_failure_says_where_it_is() {
        let failure = Style::Go(MissingKey::Error).fill(&json!({"a": ["", "{{.b}}"]}), &json!({})).unwrap_err();
        assert_eq!((failure.steps, &*failure.cause), (vec!["1".into(), "a".into()], "there is no key `b`"));
    }
}
