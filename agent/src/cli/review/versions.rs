//! The images and the chart versions that a pull request changes.

use std::collections::{BTreeMap, BTreeSet};

use croft_manifests::{Object, masked};
use serde_json::Value;

use super::comparison::Comparison;
use crate::model::text::pinned_at;
use crate::source::Snapshot;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Move {
    pub subject: String,
    /// Absent for what is new.
    pub old: Option<String>,
    pub new: String,
}

fn moves(old: &BTreeMap<String, String>, new: BTreeMap<String, String>) -> Vec<Move> {
    let moved = new.into_iter().filter(|(subject, new)| old.get(subject) != Some(new));
    moved.map(|(subject, new)| Move { old: old.get(&subject).cloned(), subject, new }).collect()
}

pub(super) fn images(comparison: &Comparison) -> Vec<Move> {
    let of = |key: String, object: Option<&Object>| {
        let mut found = BTreeMap::new();
        object.into_iter().for_each(|object| collect_images(&masked(object), &key, &mut found));
        found
    };
    let moved = comparison.changed.iter().map(|(key, pair)| (key.to_string(), pair));
    moved.flat_map(|(key, pair)| moves(&of(key.clone(), pair.old.as_ref()), of(key, Some(&pair.new)))).collect()
}

fn collect_images(value: &Value, object: &str, found: &mut BTreeMap<String, String>) {
    for (key, field) in value.as_object().into_iter().flatten() {
        let containers = field.as_array().filter(|_| matches!(key.as_str(), "containers" | "initContainers"));
        let image = |it: &Value| Some((format!("{object} {}", it["name"].as_str()?), it["image"].as_str()?.to_owned()));
        found.extend(containers.into_iter().flatten().filter_map(image));
        collect_images(field, object, found);
    }
}

/// An app's chart goes by its app, one that is fetched by its URL, and one in the repository by its objects' label.
pub(super) fn charts(base: &Snapshot, merged: &Snapshot, comparison: &Comparison) -> Vec<Move> {
    let of_apps = |side: &Snapshot| {
        side.apps.iter().filter_map(|app| Some((app.name.to_string(), app.version.clone()?))).collect()
    };
    let of_pins = |side: &Snapshot| {
        let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
        side.pins.iter().for_each(|pin| _ = versions.entry(pin.url.clone()).or_default().insert(pinned_at(pin)));
        versions.into_iter().map(|(url, all)| (url, Vec::from_iter(all).join(", "))).collect()
    };
    let label = |object: &Object| {
        let manifest = masked(object);
        let label = manifest["metadata"]["labels"]["helm.sh/chart"].as_str().filter(|_| object.from_chart())?;
        let is_version = |at: &usize| {
            label[at + 1..]
                .trim_start_matches('v')
                .split_once('.')
                .is_some_and(|(major, _)| major.parse::<u64>().is_ok())
        };
        let at = label.match_indices('-').map(|(at, _)| at).find(is_version)?;
        Some((label[..at].to_owned(), label[at + 1..].to_owned()))
    };
    let pairs = || comparison.changed.values().filter(|pair| pair.old.is_some());
    let of_labels = moves(
        &pairs().filter_map(|pair| label(pair.old.as_ref()?)).collect(),
        pairs().filter_map(|pair| label(&pair.new)).collect(),
    );
    let mut all = Vec::<Move>::new();
    for kind in [moves(&of_apps(base), of_apps(merged)), moves(&of_pins(base), of_pins(merged)), of_labels] {
        let is_new = |next: &Move| all.iter().all(|told| (&told.old, &told.new) != (&next.old, &next.new));
        all.extend(Vec::from_iter(kind.into_iter().filter(is_new)));
    }
    all
}
