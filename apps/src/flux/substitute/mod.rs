//! `postBuild`: variables in the objects that a Kustomization yields.

mod expression;
mod scalar;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use croft_syntax::pointer;
use expression::{ExpressionError, MAX_BYTES, Use};
use scalar::{Place, Style};
use serde_json::{Map, Value};

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// It has no `Debug`, as values may be secret.
#[derive(Default, Clone)]
pub(super) struct Variables(BTreeMap<String, Variable>);

#[derive(Clone)]
struct Variable {
    value: String,
    is_secret: bool,
}

/// What substitution did to an object, beside changing it.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Effects {
    /// JSON pointers of the values that a secret variable went into.
    pub secret_paths: Vec<String>,
    /// Variables without a value or a default, which became empty.
    pub undefined: BTreeSet<String>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Failure {
    pub pointer: String,
    pub cause: String,
    pub remedy: &'static str,
}

impl Variables {
    pub fn is_valid_name(name: &str) -> bool {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
    }

    /// A later value replaces an earlier one. As in Flux, line breaks are dropped.
    pub fn set(&mut self, name: &str, value: &str, is_secret: bool) {
        self.0.insert(name.to_owned(), Variable { value: value.replace('\n', ""), is_secret });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn substitute(&self, object: &mut Value) -> Result<Effects, Failure> {
        let mut walk = Walk { variables: self, effects: Effects::default(), bytes: 0 };
        if !["labels", "annotations"].iter().any(|marks| object["metadata"][marks][SWITCH] == "disabled") {
            walk.value(object, "", Place::Field)?;
        }
        Ok(walk.effects)
    }
}

struct Walk<'a> {
    variables: &'a Variables,
    effects: Effects,
    bytes: usize,
}

impl Walk<'_> {
    fn value(&mut self, value: &mut Value, at: &str, place: Place) -> Result<(), Failure> {
        match value {
            Value::String(text) => {
                if let Some((changed, is_secret)) = self.scalar(text, at, place)? {
                    *value = changed;
                    if is_secret {
                        self.effects.secret_paths.push(at.to_owned());
                    }
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(item, &format!("{at}/{index}"), Place::Item)?;
                }
            }
            Value::Object(fields) => *fields = self.fields(std::mem::take(fields), at)?,
            _ => {}
        }
        Ok(())
    }

    fn fields(&mut self, fields: Map<String, Value>, at: &str) -> Result<Map<String, Value>, Failure> {
        let mut out = Map::new();
        for (written, mut value) in fields {
            let shown = pointer::join(at, &written);
            let key = match self.scalar(&written, &shown, Place::Key)? {
                Some((Value::String(key), _)) => key,
                _ => written,
            };
            let here = pointer::join(at, &key);
            // A message names the key as git has it, since a secret may be in it now.
            self.value(&mut value, &here, Place::Field)
                .map_err(|failure| Failure { pointer: shown + &failure.pointer[here.len()..], ..failure })?;
            out.insert(key, value);
        }
        Ok(out)
    }

    /// The new value, and whether it holds a secret. `None` if there is nothing to substitute.
    fn scalar(&mut self, text: &str, at: &str, place: Place) -> Result<Option<(Value, bool)>, Failure> {
        if !text.contains("${") && !text.contains("$$") {
            return Ok(None);
        }
        let (variables, undefined, mut is_secret) = (self.variables, &mut self.effects.undefined, false);
        let style = Style::of(text, place);
        let expanded = expression::expand(&style.write(text), &mut |name, how| match variables.0.get(name) {
            Some(variable) => {
                is_secret |= variable.is_secret;
                &variable.value
            }
            None => {
                undefined.extend((how == Use::Bare).then(|| name.to_owned()));
                ""
            }
        });
        self.bytes += expanded.as_ref().map_or(0, String::len);
        let expanded = if self.bytes > MAX_BYTES { Err(ExpressionError::TooLarge) } else { expanded };
        let expanded = expanded.map_err(|error| Failure {
            pointer: at.to_owned(),
            cause: error.to_string(),
            remedy: "write `$${` for a `${` that is to stay, or annotate the object with \
                     `kustomize.toolkit.fluxcd.io/substitute: disabled`",
        })?;
        let value = style.read(expanded, place).ok_or_else(|| Failure {
            pointer: at.to_owned(),
            cause: "with its variables filled in, it is no longer YAML".to_owned(),
            remedy: "put quotes into the variable's value, around the text that has `: `, `#` or other YAML syntax",
        })?;
        Ok(Some((value, is_secret)))
    }
}
