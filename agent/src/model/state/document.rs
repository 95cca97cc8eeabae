//! The state as a ConfigMap, which is also the parent of the ApplySet.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Controls, State};
use crate::model::key::Collection;
use crate::model::live::Meta;
use crate::model::marks::Instance;

/// Its value is the instance's name.
pub const STATE_LABEL: &str = "croft.sync/state";

const FORMAT: u32 = 1;
const FORMAT_KEY: &str = "format";
const STATE_KEY: &str = "state.json";
const KINDS: &str = "applyset.kubernetes.io/contains-group-kinds";
const NAMESPACES: &str = "applyset.kubernetes.io/additional-namespaces";

/// What a ConfigMap of the state's name turns out to hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Whole(Box<State>),
    Damaged,
    /// A later croft wrote it, in this format.
    Newer(u32),
    /// Somebody's own ConfigMap.
    Foreign,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Document {
    pub metadata: Meta,
    data: BTreeMap<String, String>,
}

impl Document {
    pub fn content(&self) -> Content {
        let format = self.data.get(FORMAT_KEY).and_then(|format| format.trim().parse().ok());
        let state = self.data.get(STATE_KEY).and_then(|json| serde_json::from_str::<State>(json).ok());
        match (format, state.filter(|state| !state.digest_key.is_empty())) {
            (Some(FORMAT), Some(state)) => Content::Whole(Box::new(state)),
            _ if self.metadata.label(STATE_LABEL).is_none()
                && !self.data.is_empty()
                && !self.data.contains_key(STATE_KEY) =>
            {
                Content::Foreign
            }
            (Some(format), _) if format > FORMAT => Content::Newer(format),
            _ => Content::Damaged,
        }
    }

    pub fn controls(&self) -> Controls {
        Controls::of(&self.data)
    }

    /// The kinds and namespaces of the ApplySet annotations, which can outlast the data.
    pub fn announced(&self, release_namespace: &str) -> BTreeSet<Collection> {
        let list = |name| self.metadata.annotation(name).unwrap_or_default().split(',').filter(|word| !word.is_empty());
        let pairs = list(KINDS).flat_map(|kind| list(NAMESPACES).chain([release_namespace]).map(move |ns| (kind, ns)));
        pairs.map(|(kind, namespace)| Collection::of_qualified(kind, Some(namespace))).collect()
    }

    /// The agent's part of the ConfigMap: a whole object to create, and a merge patch that leaves the controls alone.
    pub fn render(state: &State, instance: &Instance) -> Value {
        let joined = |words: BTreeSet<String>| Vec::from_iter(words).join(",");
        let namespaces = state.collections.iter().filter_map(Collection::namespace);
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": instance.state().name,
                "labels": { STATE_LABEL: instance.name, "applyset.kubernetes.io/id": instance.id },
                "annotations": {
                    "applyset.kubernetes.io/tooling": concat!("croft/v", env!("CARGO_PKG_VERSION")),
                    KINDS: joined(state.collections.iter().map(Collection::qualified_kind).collect()),
                    NAMESPACES: joined(namespaces.filter(|name| *name != instance.namespace).map(str::to_owned).collect()),
                },
            },
            "data": { FORMAT_KEY: FORMAT.to_string(), STATE_KEY: state.to_json() },
        })
    }
}
