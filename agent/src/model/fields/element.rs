//! Paths of `FieldsV1` elements, and which list item an element names.

use std::fmt;

use serde_json::{Map, Value};

use super::FieldSet;

/// The way from an object's top to one field.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub(super) Vec<String>);

impl Path {
    pub fn of_fields(names: &[&str]) -> Self {
        Self(names.iter().map(|name| field(name)).collect())
    }

    pub fn replicas() -> Self {
        Self::of_fields(&["spec", "replicas"])
    }

    pub fn join_field(&self, name: &str) -> Self {
        self.join(field(name))
    }

    pub(super) fn join(&self, element: String) -> Self {
        Self(self.0.iter().cloned().chain([element]).collect())
    }

    pub fn last_field(&self) -> Option<&str> {
        self.0.last()?.strip_prefix("f:")
    }

    pub(super) fn ends_in_item(&self) -> bool {
        self.0.last().is_some_and(|element| element.starts_with("k:"))
    }

    /// The JSON pointer of this field in `object`, if it is there.
    pub fn pointer_in(&self, object: &Value) -> Option<String> {
        self.locate(object).filter(|pointer| object.pointer(pointer).is_some())
    }

    /// Whether this field, set or not, is at or below `pointer` of `object`.
    pub fn is_within(&self, pointer: &str, object: &Value) -> bool {
        let depth = pointer.matches('/').count();
        self.0.get(..depth).and_then(|outer| Self(outer.to_vec()).locate(object)).is_some_and(|own| own == pointer)
    }

    /// Only list items need to be in `object`.
    fn locate(&self, mut object: &Value) -> Option<String> {
        let mut pointer = String::new();
        for element in &self.0 {
            let token = if let Some(name) = element.strip_prefix("f:") {
                object = &object[name];
                super::pointer::escape(name)
            } else {
                let (selector, items) = (Selector::parse(element)?, object.as_array()?);
                let index = items.iter().position(|item| selector.fit(item) > Fit::No)?;
                object = &items[index];
                index.to_string()
            };
            pointer = format!("{pointer}/{token}");
        }
        Some(pointer)
    }
}

/// As `spec.containers[name=app].image`.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, element) in self.0.iter().enumerate() {
            match (element.strip_prefix("f:"), Selector::parse(element)) {
                (Some(name), _) => write!(f, "{}{name}", if position == 0 { "" } else { "." })?,
                (None, Some(Selector::Keys(keys))) => {
                    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                    let keys: Vec<_> = keys.iter().map(|(name, value)| format!("{name}={}", plain(value))).collect();
                    write!(f, "[{}]", keys.join(","))?;
                }
                (None, _) => write!(f, "[{}]", element.get(2..).unwrap_or_default())?,
            }
        }
        Ok(())
    }
}

pub(super) fn field(name: &str) -> String {
    ["f:", name].concat()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    No,
    /// The item leaves out a key that the server fills in, such as a port's `protocol`.
    ByDefault,
    Exactly,
}

enum Selector {
    Keys(Map<String, Value>),
    Value(Value),
}

impl Selector {
    fn parse(element: &str) -> Option<Self> {
        match element.split_at_checked(2)? {
            ("k:", json) => serde_json::from_str(json).ok().map(Self::Keys),
            ("v:", json) => serde_json::from_str(json).ok().map(Self::Value),
            _ => None,
        }
    }

    fn fit(&self, item: &Value) -> Fit {
        match self {
            Self::Value(value) if value == item => Fit::Exactly,
            Self::Value(_) => Fit::No,
            Self::Keys(keys) => {
                let fit = |(name, value): (&String, &Value)| match item.get(name) {
                    None => Fit::ByDefault,
                    Some(given) if given == value => Fit::Exactly,
                    Some(_) => Fit::No,
                };
                keys.iter().map(fit).min().unwrap_or(Fit::No)
            }
        }
    }
}

/// For each item, the element of `list` that names it. No element names two items.
pub(super) fn match_items<'a>(items: &[Value], list: &'a FieldSet) -> Vec<Option<&'a str>> {
    let mut free: Vec<_> = list.children.keys().filter_map(|key| Some((key.as_str(), Selector::parse(key)?))).collect();
    let mut matched = vec![None; items.len()];
    for wanted in [Fit::Exactly, Fit::ByDefault] {
        for (item, slot) in items.iter().zip(&mut matched).filter(|(_, slot)| slot.is_none()) {
            if let Some(index) = free.iter().position(|(_, selector)| selector.fit(item) == wanted) {
                *slot = Some(free.swap_remove(index).0);
            }
        }
    }
    matched
}

/// An element for an item that nobody owns, made with the keys that its neighbours in `list` have.
pub(super) fn name_item(item: &Value, list: &FieldSet) -> Option<String> {
    Some(match Selector::parse(list.children.keys().next()?)? {
        Selector::Value(_) => format!("v:{item}"),
        Selector::Keys(keys) => {
            let own = keys.keys().filter_map(|name| Some((name.clone(), item.get(name)?.clone())));
            format!("k:{}", Value::Object(own.collect()))
        }
    })
}
