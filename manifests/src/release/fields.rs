//! The texts in an object, as they are written and as they decode.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use croft_syntax::pointer;
use serde_json::Value;

use crate::diagnostic::Diagnostic;
use crate::object::Object;

/// A Secret's value may itself be base64.
const MOST_ENCODINGS: usize = 2;

/// One string of an object, after some rounds of base64 are undone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Field {
    pub pointer: String,
    pub encodings: usize,
}

impl Field {
    /// What `other`, a version of `object`, has in its place.
    pub fn text_in(&self, object: &Value, other: &Value) -> Option<String> {
        let found =
            self.after_the_same_item(object, other).or_else(|| pointer::counterpart(object, other, &self.pointer));
        layers(&written(found?)?).nth(self.encodings)
    }

    /// In a list of arguments, a value follows its flag.
    fn after_the_same_item<'a>(&self, object: &Value, other: &'a Value) -> Option<&'a Value> {
        let (list, index) = self.pointer.rsplit_once('/')?;
        let flag = object.pointer(list)?.as_array()?.get(index.parse::<usize>().ok()?.checked_sub(1)?)?;
        let items = pointer::counterpart(object, other, list)?.as_array()?;
        let mut positions = items.iter().enumerate().filter(|(_, item)| *item == flag).map(|(at, _)| at);
        items.get(positions.next().filter(|_| positions.next().is_none())? + 1)
    }

    pub fn encode(&self, text: String) -> String {
        (0..self.encodings).fold(text, |text, _| STANDARD.encode(text))
    }

    /// Whether it is a name, a label or an annotation. Charts put random values there to make something new.
    pub fn is_metadata(&self) -> bool {
        let mut parts = self.pointer.split("/metadata/").skip(1);
        parts.any(|part| {
            matches!(part, "name" | "generateName") || part.starts_with("labels/") || part.starts_with("annotations/")
        })
    }
}

/// Each string of `value`, and each text that it decodes to.
pub(super) fn texts(value: &Value) -> Vec<(Field, String)> {
    let mut found = Vec::new();
    visit(value, String::new(), &mut |pointer, written| {
        let field = |encodings| Field { pointer: pointer.clone(), encodings };
        found.extend(layers(written).enumerate().map(|(encodings, text)| (field(encodings), text)));
    });
    found
}

fn visit(value: &Value, at: String, found: &mut dyn FnMut(String, &str)) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| visit(value, pointer::join(&at, name), found)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| visit(item, format!("{at}/{index}"), found))
        }
        Value::String(text) => found(at, text),
        _ => {}
    }
}

/// A string, or a number as one.
pub(super) fn written(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_i64().map(|number| number.to_string()))
}

pub(super) fn layers(written: &str) -> impl Iterator<Item = String> + use<> {
    let decode =
        |text: &String| String::from_utf8(STANDARD.decode(text.trim_end()).ok()?).ok().filter(|text| !text.is_empty());
    std::iter::successors(Some(written.to_owned()), decode).take(1 + MOST_ENCODINGS)
}

pub(super) fn is_secret(object: &Object) -> bool {
    (object.group(), object.kind()) == ("", "Secret")
}

/// A Secret with its `stringData` in `data`, as the server keeps it. Any other object as it is.
pub(crate) fn folded(object: &Object) -> Value {
    let mut value = object.value();
    let is_text =
        |fields: &Value| fields.as_object().is_some_and(|map| map.values().all(|v| v.is_string() || v.is_null()));
    let can_fold =
        is_secret(object) && is_text(&value["stringData"]) && (value["data"].is_null() || value["data"].is_object());
    if can_fold && let Some(Value::Object(plain)) = value.as_object_mut().and_then(|secret| secret.remove("stringData"))
    {
        for (name, text) in plain {
            value["data"][name] = STANDARD.encode(text.as_str().unwrap_or_default()).into();
        }
    }
    value
}

pub(super) fn fold_secrets(objects: &mut [Object]) -> Result<(), Diagnostic> {
    for secret in objects.iter_mut().filter(|object| is_secret(object)) {
        let plain = secret.value()["stringData"].take();
        *secret = secret.with_value(folded(secret))?;
        secret.provenance_mut().string_keys = plain.as_object().into_iter().flat_map(|it| it.keys().cloned()).collect();
    }
    Ok(())
}

/// A folded Secret with `keys` in `stringData` again, where a patch expects them.
pub(crate) fn unfolded(mut secret: Value, keys: &[String]) -> Value {
    for key in keys {
        let Some(data) = secret.get_mut("data").and_then(Value::as_object_mut) else { break };
        let decoded = data.get(key).and_then(Value::as_str).and_then(|text| STANDARD.decode(text).ok());
        let Some(text) = decoded.and_then(|bytes| String::from_utf8(bytes).ok()) else { continue };
        data.remove(key);
        if data.is_empty() {
            secret.as_object_mut().map(|fields| fields.remove("data"));
        }
        secret["stringData"][key] = text.into();
    }
    secret
}

/// The JSON pointers of the strings that are `text`.
pub(crate) fn places_of(value: &Value, text: &str) -> Vec<String> {
    let mut found = Vec::new();
    visit(value, String::new(), &mut |pointer, written| found.extend((written == text).then_some(pointer)));
    found
}

/// Whether two texts differ at most in their order.
pub(super) fn is_permutation(a: &str, b: &str) -> bool {
    let counts = |text: &str| {
        text.bytes().fold([0_usize; 256], |mut counts, byte| {
            counts[usize::from(byte)] += 1;
            counts
        })
    };
    counts(a) == counts(b)
}
