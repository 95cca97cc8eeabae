//! What an apply would make of a live object, and which parts of that are not from the manifest.

use serde_json::{Map, Value};

use super::element::{field, match_items, name_item};
use super::{FieldSet, Ownership, Path, pointer};

/// A part of the merged object that someone else added, or that the server defaulted.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Foreign {
    pub path: Path,
    /// Where it is in [`Merged::object`].
    pub pointer: String,
}

impl Foreign {
    /// How many steps up from `field`, as the server names it in an error, this part is found.
    pub fn distance(&self, field: &str) -> usize {
        let blamed: Vec<_> = field.split(['.', '[', ']']).filter(|step| !step.is_empty()).collect();
        let steps: Vec<_> = pointer::steps(&self.pointer).collect();
        let shared = steps.iter().zip(&blamed).take_while(|(a, b)| a == *b).count();
        if shared == steps.len() { 0 } else { blamed.len() - shared }
    }

    /// Its own fields, if it is a map.
    pub fn parts(&self, merged: &Value) -> Vec<Self> {
        let fields = merged.pointer(&self.pointer).and_then(Value::as_object).filter(|_| !self.path.ends_in_item());
        fields.into_iter().flat_map(Map::keys).map(|name| self.field(name)).collect()
    }

    fn field(&self, name: &str) -> Self {
        Self { path: self.path.join_field(name), pointer: pointer::join(&self.pointer, name) }
    }

    fn item(&self, element: &str, index: usize) -> Self {
        Self { path: self.path.join(element.to_owned()), pointer: format!("{}/{index}", self.pointer) }
    }
}

/// The result of an apply, worked out locally, without `metadata` and `status`.
pub struct Merged {
    pub object: Value,
    pub foreign: Vec<Foreign>,
}

impl Merged {
    pub fn new(live: &Value, manifest: &Value, ownership: &Ownership) -> Self {
        let body = |object: &Value| {
            let mut body = object.clone();
            pointer::remove_all(&mut body, ["/apiVersion", "/kind", "/metadata", "/status"]);
            body
        };
        let mut all = ownership.others();
        all.extend(ownership.ours());
        let mut merge = Merge { ours: ownership.ours(), all: &all, foreign: Vec::new() };
        let object = merge.values(&body(live), &body(manifest), &Foreign::default());
        Self { object, foreign: merge.foreign }
    }
}

struct Merge<'a> {
    ours: &'a FieldSet,
    all: &'a FieldSet,
    foreign: Vec<Foreign>,
}

impl Merge<'_> {
    fn values(&mut self, live: &Value, wanted: &Value, place: &Foreign) -> Value {
        let is_keyed = !self.all.at(&place.path).children.is_empty();
        match (live, wanted) {
            (Value::Object(live), Value::Object(wanted)) => Value::Object(self.maps(live, wanted, place)),
            (Value::Array(live), Value::Array(wanted)) if is_keyed => Value::Array(self.lists(live, wanted, place)),
            _ => wanted.clone(),
        }
    }

    fn maps(&mut self, live: &Map<String, Value>, wanted: &Map<String, Value>, place: &Foreign) -> Map<String, Value> {
        let mut merged = wanted.clone();
        for (name, value) in live {
            if let Some(wanted) = wanted.get(name) {
                merged.insert(name.clone(), self.values(value, wanted, &place.field(name)));
                continue;
            }
            let (ours, all) =
                (self.ours.at(&place.path).child(&field(name)), self.all.at(&place.path).child(&field(name)));
            if ours.is_empty() {
                self.foreign.push(place.field(name));
                merged.insert(name.clone(), value.clone());
            } else if ours != all {
                // Our part of it goes, and what others added to it stays.
                let nothing = if value.is_array() { Value::Array(vec![]) } else { Value::Object(Map::new()) };
                merged.insert(name.clone(), self.values(value, &nothing, &place.field(name)));
            }
        }
        merged
    }

    fn lists(&mut self, live: &[Value], wanted: &[Value], place: &Foreign) -> Vec<Value> {
        let (ours, list) = (self.ours.at(&place.path), self.all.at(&place.path));
        let wanted_elements = match_items(wanted, list);
        let mut merged = wanted.to_vec();
        for (item, element) in live.iter().zip(match_items(live, list)) {
            let Some(element) = element.map(str::to_owned).or_else(|| name_item(item, list)) else { continue };
            if let Some(index) = wanted_elements.iter().position(|wanted| *wanted == Some(&element)) {
                merged[index] = self.values(item, &wanted[index], &place.item(&element, index));
            } else if ours.child(&element).is_empty() {
                self.foreign.push(place.item(&element, merged.len()));
                merged.push(item.clone());
            }
        }
        merged
    }
}
