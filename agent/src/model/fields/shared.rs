//! The few atomic fields that controllers add entries to, and the record of whose each entry is.
//!
//! `managedFields` gives such a field whole to its last writer, so it cannot tell that.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Path;

/// A map, or a list of named items. No field that grants a right or opens a network path may become one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SharedField {
    Selector,
    PullSecrets,
}

/// A map's key or an item's name, with its value.
pub type Entry<'a> = (&'a str, &'a Value);

impl SharedField {
    /// A ServiceAccount's `secrets` needs no place here: the server merges that list by name.
    pub fn of(group_kind: (&str, &str)) -> Option<Self> {
        match group_kind {
            ("", "Service") => Some(Self::Selector),
            ("", "ServiceAccount") => Some(Self::PullSecrets),
            _ => None,
        }
    }

    pub fn pointer(self) -> &'static str {
        match self {
            Self::Selector => "/spec/selector",
            Self::PullSecrets => "/imagePullSecrets",
        }
    }

    pub fn path(self) -> Path {
        Path::of_fields(&Vec::from_iter(self.pointer().split('/').skip(1)))
    }

    /// How one entry is named in a message.
    pub fn label(self, name: &str) -> String {
        match self {
            Self::Selector => format!("{}.{name}", self.path()),
            Self::PullSecrets => format!("{}[name={name}]", self.path()),
        }
    }

    pub fn is_set(self, object: &Value) -> bool {
        object.pointer(self.pointer()).is_some_and(|value| !value.is_null())
    }

    /// `None` for a value of the wrong type, which is for the server to refuse.
    pub fn entries(self, object: &Value) -> Option<Vec<Entry<'_>>> {
        match (self, object.pointer(self.pointer())) {
            (_, None | Some(Value::Null)) => Some(Vec::new()),
            (Self::Selector, Some(Value::Object(map))) => Some(map.iter().map(|(k, v)| (k.as_str(), v)).collect()),
            (Self::PullSecrets, Some(Value::Array(items))) => {
                Some(items.iter().map(|item| (item["name"].as_str().unwrap_or_default(), item)).collect())
            }
            _ => None,
        }
    }

    pub fn value_of(self, entries: &[Entry]) -> Value {
        let entries = entries.iter().map(|(name, value)| (*name, (*value).clone()));
        match self {
            Self::Selector => entries.collect(),
            Self::PullSecrets => entries.map(|(_, item)| item).collect(),
        }
    }

    /// Sets the field, or with `None` removes it.
    pub fn set(self, object: &mut Value, value: Option<Value>) {
        let (parent, name) = match self {
            Self::Selector => (object.get_mut("spec"), "selector"),
            Self::PullSecrets => (Some(object), "imagePullSecrets"),
        };
        if let Some(Value::Object(fields)) = parent {
            fields.remove(name);
            fields.extend(value.map(|value| (name.to_owned(), value)));
        }
    }
}

/// The entries of croft's last apply, by name. It is stored on the object.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shares {
    pub git: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub others: BTreeSet<String>,
    /// What those of `others` were that have a value beside their name.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
}

impl Shares {
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn text(&self) -> String {
        json!(self).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_stable() {
        for text in
            [r#"{"git":[]}"#, r#"{"git":["app"],"others":["hash"]}"#, r#"{"git":[],"others":["a"],"values":{"a":"1"}}"#]
        {
            assert_eq!(Shares::parse(text).map(|shares| shares.text()).as_deref(), Some(text));
        }
        assert_eq!(Shares::parse("{}"), None);
    }
}
