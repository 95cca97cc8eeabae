//! Whether a new render is an earlier one again, but for what is new in each render.

use std::collections::HashSet;

use serde_json::Value;

use super::fields::{self, is_permutation};
use super::identity;
use crate::diagnostic::Diagnostic;
use crate::object::{Object, Role};
use crate::render::compare;
use crate::render::helm::hooks::{self, Event};

pub(super) struct Renders<'a> {
    pub new: &'a [Object],
    /// `new` once more, with other times, salts and random names.
    pub varied: &'a [Object],
    pub namespace: &'a str,
    /// Whether the chart goes through a map in no order.
    pub is_unordered: bool,
}

impl Renders<'_> {
    /// For each new object, its version in `old`; or nothing, if any differs. Tests and `crds/` are not compared.
    pub fn versions_in<'o>(&self, old: &'o [Object]) -> Option<Vec<Option<&'o Object>>> {
        let counts = |object: &Object| {
            *object.role() != Role::Definition
                && (!hooks::is_hook(object) || Event::ALL.iter().any(|event| event.is_on(object)))
        };
        let mut unpaired: Vec<_> = old.iter().filter(|object| counts(object)).collect();
        let mut versions = Vec::new();
        for (object, varied) in self.new.iter().zip(compare::counterparts(self.new, self.varied)) {
            let varied = varied?;
            let is_named_alike = |old: &Object| match varied.name() == object.name() {
                true => identity(old, self.namespace) == identity(object, self.namespace),
                false => old.kind() == object.kind() && old.name().len() == object.name().len(),
            };
            let position = unpaired.iter().position(|old| is_named_alike(old) && self.is_same(object, varied, old));
            versions.push(if counts(object) { Some(unpaired.remove(position?)) } else { None });
        }
        unpaired.is_empty().then_some(versions)
    }

    /// The new objects, each with the texts that its version in `old` has for what is new in each render. It is for an
    /// `old` that was edited after its render, and so may differ elsewhere.
    pub fn with_varying_texts_of(&self, old: &[Object]) -> Result<Vec<Object>, Diagnostic> {
        let keep = |(object, varied): (&Object, Option<&Object>)| {
            let old = old.iter().find(|old| identity(old, self.namespace) == identity(object, self.namespace));
            let Some((old, varied)) = old.map(fields::folded).zip(varied.map(Object::value)) else {
                return Ok(object.clone());
            };
            let mut value = object.value();
            for at in compare::differences(&value, Some(&varied)) {
                if let (Some(Value::String(new)), Some(Value::String(varied)), Some(Value::String(old))) =
                    (value.pointer_mut(&at), varied.pointer(&at), old.pointer(&at))
                    && new.len() == old.len()
                    && self.is_same_text(new, varied, old)
                {
                    new.clone_from(old);
                }
            }
            object.with_value(value)
        };
        self.new.iter().zip(compare::counterparts(self.new, self.varied)).map(keep).collect()
    }

    fn is_same(&self, new: &Object, varied: &Object, old: &Object) -> bool {
        let (value, varied, old) = (new.value(), varied.value(), fields::folded(old));
        if value["apiVersion"] != old["apiVersion"] {
            return false;
        }
        let differing =
            compare::differences(&value, Some(&old)).into_iter().chain(compare::differences(&old, Some(&value)));
        differing.into_iter().all(|at| match [&value, &varied, &old].map(|version| version.pointer(&at)) {
            [Some(Value::String(new)), Some(Value::String(varied)), Some(Value::String(old))] => {
                self.is_same_text(new, varied, old)
            }
            [Some(new), varied, Some(_)] => Some(new) != varied,
            _ => false,
        }) || (self.is_unordered && is_permutation(&value.to_string(), &old.to_string()))
    }

    /// The lines that stay the same from render to render must be the old ones.
    fn is_same_text(&self, new: &str, varied: &str, old: &str) -> bool {
        let layers = fields::layers(new).zip(fields::layers(varied)).zip(fields::layers(old));
        let ((new, varied), old) = layers.last().unwrap_or_default();
        let steady: HashSet<_> = varied.lines().collect();
        let is_line_same = |(line, old): (&str, &str)| line == old || !steady.contains(line);
        (new != varied && new.lines().count() == old.lines().count() && new.lines().zip(old.lines()).all(is_line_same))
            || (self.is_unordered && is_permutation(&new, &old))
    }
}
