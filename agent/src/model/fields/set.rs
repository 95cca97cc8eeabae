//! A set of field paths, in the `FieldsV1` form.

use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Path;

/// A tree of path elements: `f:name` for a field, `k:{..}` for a keyed list's item, `v:..` for a set's.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FieldSet {
    /// Whether the path up to here is itself in the set.
    pub(super) member: bool,
    pub(super) children: BTreeMap<String, FieldSet>,
}

pub(super) static EMPTY: FieldSet = FieldSet { member: false, children: BTreeMap::new() };

impl FieldSet {
    /// What cannot be read owns nothing, so it leads to an apply and never to a removal.
    pub fn parse(json: &str) -> Self {
        Self { member: false, ..serde_json::from_str(json).unwrap_or_default() }
    }

    pub fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    pub(super) fn is_leaf(&self) -> bool {
        self.member && self.children.is_empty()
    }

    pub(super) fn child(&self, element: &str) -> &Self {
        self.children.get(element).unwrap_or(&EMPTY)
    }

    pub(super) fn at(&self, path: &Path) -> &Self {
        path.0.iter().fold(self, |set, element| set.child(element))
    }

    /// Whether the set has `path`, something below it, or an atomic value above it.
    pub fn touches(&self, path: &Path) -> bool {
        let mut set = self;
        for element in &path.0 {
            if set.is_leaf() {
                return true;
            }
            set = set.child(element);
        }
        !set.is_empty()
    }

    pub fn insert(&mut self, path: &Path) {
        path.0.iter().fold(self, |set, element| set.children.entry(element.clone()).or_default()).member = true;
    }

    pub fn extend(&mut self, other: &Self) {
        self.member |= other.member;
        for (element, child) in &other.children {
            self.children.entry(element.clone()).or_default().extend(child);
        }
    }

    /// Removes `path` and all below it. Says whether there was anything.
    pub fn remove(&mut self, path: &Path) -> bool {
        self.remove_below(&path.0)
    }

    fn remove_below(&mut self, path: &[String]) -> bool {
        let Some((element, rest)) = path.split_first() else { return !std::mem::take(self).is_empty() };
        let Some(child) = self.children.get_mut(element) else { return false };
        let removed = child.remove_below(rest);
        if child.is_empty() {
            self.children.remove(element);
        }
        removed
    }

    /// Removes `path`, and the maps above it that then hold nothing of this set's. Gives what was removed.
    /// Left behind, such a map would stay as `{}`, which for a probe or a volume source is not valid.
    pub(super) fn take_with_empty_parents(&mut self, path: &Path) -> Self {
        let (mut taken, mut path) = (Self::default(), path.clone());
        while self.remove(&path) {
            taken.insert(&path);
            path.0.pop();
            if path.ends_in_item() || !self.at(&path).is_leaf() {
                break;
            }
        }
        taken
    }

    /// The members that have none below them, with each list item that `whole` picks standing for all below it.
    pub fn ends(&self, whole: impl Fn(&Path) -> bool) -> Vec<Path> {
        let mut found = Vec::new();
        self.collect_ends(&mut Path::default(), &whole, &mut found);
        found
    }

    fn collect_ends(&self, path: &mut Path, whole: &dyn Fn(&Path) -> bool, found: &mut Vec<Path>) {
        if self.is_leaf() || (self.member && path.ends_in_item() && whole(path)) {
            return found.push(path.clone());
        }
        for (element, child) in &self.children {
            path.0.push(element.clone());
            child.collect_ends(path, whole, found);
            path.0.pop();
        }
    }
}

impl<'de> Deserialize<'de> for FieldSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut children = BTreeMap::<String, Self>::deserialize(deserializer)?;
        let member = children.remove(".").is_some() || children.is_empty();
        Ok(Self { member, children })
    }
}

impl Serialize for FieldSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        if self.member && !self.children.is_empty() {
            map.serialize_entry(".", &EMPTY)?;
        }
        for (element, child) in &self.children {
            map.serialize_entry(element, child)?;
        }
        map.end()
    }
}
