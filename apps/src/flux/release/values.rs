//! `values` and `valuesFrom`.

use croft_manifests::app::Twin;
use serde_json::{Value, json};

use crate::flux::references;
use crate::reader::{Context, Fields, Refused, parse_yaml};
use crate::values::{SetError, Typing, merged, set, with_set};

pub(super) fn read(spec: &Fields, context: &dyn Context<'_>) -> Twin<Value> {
    let inline = spec.map("values").value("").filter(|values| values.real().is_object());
    let mut layers =
        Layers { referenced: Twin::plain(json!({})), inline: inline.unwrap_or_else(|| Twin::plain(json!({}))) };
    for reference in spec.maps("valuesFrom") {
        let _ = add(&reference, &mut layers, context);
    }
    merged(layers.referenced, layers.inline)
}

/// `inline` goes over `referenced` in the end.
struct Layers {
    referenced: Twin<Value>,
    inline: Twin<Value>,
}

impl Layers {
    /// A `targetPath` wins over the inline values too.
    fn set(&mut self, path: &str, text: &Twin<String>, typing: Typing) -> Result<(), SetError> {
        let all = merged(self.referenced.clone(), self.inline.clone());
        let pointers = set(&mut all.real().clone(), path, text.real(), typing)?;
        self.referenced = with_set(all, path, text, typing)?;
        for at in pointers {
            // What is not a map replaces all that is below it.
            let ends = at.match_indices('/').map(|(end, _)| end).chain([at.len()]);
            let mut way = ends.map(|end| &at[..end]);
            let inline = self.inline.real();
            if let Some(first) =
                way.find(|part| inline.pointer(part).is_some_and(|value| !value.is_object() || *part == at))
            {
                self.inline = self.inline.clone().zip(self.referenced.clone()).map(|(mut inline, all)| {
                    if let (Some(slot), Some(value)) = (inline.pointer_mut(first), all.pointer(first)) {
                        *slot = value.clone();
                    }
                    inline
                });
            }
        }
        Ok(())
    }
}

fn add(reference: &Fields, layers: &mut Layers, context: &dyn Context<'_>) -> Result<(), Refused> {
    let key = reference.text("valuesKey").unwrap_or("values.yaml");
    let (path, is_literal) = (reference.text("targetPath"), reference.flag("literal") == Some(true));
    let Some(data) = references::data(reference, context)? else { return Ok(()) };
    let named = format!("names the key {key} of {}/{}", reference.shown("kind"), reference.shown("name"));
    let refuse = |cause: &str, remedy| reference.refuse("", &format!("{named}, {cause}"), remedy);
    let text = match data.get(key) {
        Some(text) => text,
        None if reference.flag("optional") == Some(true) => return Ok(()),
        None => return Err(refuse("which it does not have", "add the key, or correct `valuesKey`")),
    };
    let Some(path) = path else {
        // Not even its keys are known.
        if croft_manifests::holds_a_stand_in(text.real()) && !text.real().contains(':') {
            return Ok(());
        }
        let file = parse_yaml(text).map_err(|cause| refuse(&format!("where {cause}"), "correct it"))?;
        if !file.real().is_object() && !file.real().is_null() {
            return Err(refuse("which is not a map of values", "set `targetPath` to say where a single value goes"));
        }
        layers.referenced = merged(layers.referenced.clone(), file);
        return Ok(());
    };
    let is_quoted = ['"', '\''].iter().any(|quote| text.real().starts_with(*quote) && text.real().ends_with(*quote));
    let (text, typing) = match (is_literal, is_quoted) {
        (true, _) => (text.clone(), Typing::Literal),
        (false, true) => (text.as_ref().map(|text| text.trim_matches(['"', '\'']).to_owned()), Typing::Text),
        (false, false) => (text.clone(), Typing::Guessed),
    };
    layers.set(path, &text, typing).map_err(|error| {
        let remedy = match error {
            SetError::Comma | SetError::OpenList => "set `literal: true`",
            SetError::BadPath | SetError::Clash => "correct `targetPath`",
        };
        refuse(&format!("which cannot be set: {error}"), remedy)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_path_wins_over_inline_values_and_keeps_their_neighbours() {
        let inline = json!({ "top": 1, "db": { "user": "app", "password": "" }, "hosts": ["a", "b"] });
        let referenced = json!({ "db": { "user": "root", "port": 1 }, "ports": [1, 2] });
        let mut layers = Layers { referenced: Twin::plain(referenced), inline: Twin::plain(inline) };
        for path in ["top", "db.password", "hosts[1]", "ports[1]"] {
            layers.set(path, &Twin::secret_text("hunter2".to_owned()), Typing::Guessed).unwrap();
        }
        let all = merged(layers.referenced, layers.inline);
        let db = json!({ "user": "app", "password": "hunter2", "port": 1 });
        assert_eq!(
            *all.real(),
            json!({ "top": "hunter2", "db": db, "hosts": ["a", "hunter2"], "ports": [1, "hunter2"] })
        );
        assert!(!all.harmless().to_string().contains("hunter2"));
    }
}
