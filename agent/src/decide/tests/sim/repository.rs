//! A git history, and its true answers to what a pass asks of git.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::decide::tests::manifest::Manifest;
use crate::model::key::Key;
use crate::model::state::limits::ANCESTORS;
use crate::source::{Handovers, Lineage, Relation, UnreadableSibling};

/// What is under the path of another instance.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SiblingPath {
    pub objects: BTreeSet<Key>,
    pub has_typo: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Commit {
    parent: Option<usize>,
    pub objects: BTreeMap<Key, Manifest>,
    pub sibling: SiblingPath,
    /// Whether it changes no file, not even the README.
    pub is_empty: bool,
    pub has_trailer: bool,
}

impl Commit {
    pub fn set(&mut self, manifest: &Manifest) {
        self.sibling.objects.remove(&manifest.key);
        self.objects.insert(manifest.key.clone(), manifest.clone());
    }

    pub fn give_away(&mut self, key: &Key) {
        self.sibling.objects.extend(self.objects.remove(key).map(|manifest| manifest.key));
    }
}

/// A commit's id is its number.
#[derive(Default)]
pub struct Repository {
    pub commits: Vec<Commit>,
    pub tip: usize,
    /// `git.commit`.
    pub pin: Option<usize>,
}

pub fn number(id: &str) -> usize {
    id.parse().unwrap()
}

impl Repository {
    pub fn head(&self) -> usize {
        self.pin.unwrap_or(self.tip)
    }

    /// With no edit, this changes only the README.
    pub fn push(&mut self, edit: impl FnOnce(&mut Commit)) -> usize {
        let on_tip =
            |tip: &Commit| Commit { parent: Some(self.tip), is_empty: false, has_trailer: false, ..tip.clone() };
        let mut commit = self.commits.get(self.tip).map(on_tip).unwrap_or_default();
        edit(&mut commit);
        self.commits.push(commit);
        (self.tip, self.pin) = (self.commits.len() - 1, None);
        self.tip
    }

    /// `commit` and its ancestors, nearest first.
    pub fn log(&self, commit: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(commit), |commit| self.commits[*commit].parent)
    }

    pub fn is_before(&self, older: usize, newer: usize) -> bool {
        older != newer && self.log(newer).any(|commit| commit == older)
    }

    pub fn parents(&self, commit: usize) -> Vec<String> {
        self.commits[commit].parent.iter().map(usize::to_string).collect()
    }

    pub fn lineage(&self, commit: usize, furthest: usize) -> Lineage {
        let relation = match (self.is_before(furthest, commit), self.is_before(commit, furthest)) {
            (true, _) => Relation::Descendant,
            (_, true) => Relation::Ancestor,
            _ => Relation::Unrelated,
        };
        Lineage { relation, ancestors: self.log(commit).skip(1).take(ANCESTORS).map(|id| id.to_string()).collect() }
    }

    /// If `since` is no ancestor, `tip` alone.
    fn since(&self, tip: usize, since: usize) -> impl Iterator<Item = &Commit> {
        let count = self.log(tip).position(|commit| commit == since).unwrap_or(1).max(1);
        self.log(tip).take(count).map(|commit| &self.commits[commit])
    }

    pub fn has_empty_commit(&self, tip: usize, since: usize) -> bool {
        self.since(tip, since).any(|commit| commit.is_empty)
    }

    pub fn allowed_deletions(&self, tip: usize, since: usize) -> HashSet<Key> {
        self.since(tip, since).flat_map(|commit| self.removed_under_trailer(commit)).cloned().collect()
    }

    pub fn removed_under_trailer<'a>(&'a self, commit: &'a Commit) -> impl Iterator<Item = &'a Key> {
        let parent = commit.parent.filter(|_| commit.has_trailer).map(|parent| &self.commits[parent]);
        parent.into_iter().flat_map(|parent| parent.objects.keys()).filter(|key| !commit.objects.contains_key(key))
    }

    pub fn handovers(&self, commit: usize, since: Option<usize>) -> Handovers {
        let path = &self.commits[commit].sibling;
        if !path.has_typo {
            return Handovers { claimed: HashSet::from_iter(path.objects.clone()).into(), unreadable: Vec::new() };
        }
        let is_changed = since.is_none_or(|since| self.commits[since].sibling != *path);
        let sibling = UnreadableSibling { name: "other".into(), cause: "a typo".into(), is_changed };
        Handovers { unreadable: vec![sibling], ..Handovers::default() }
    }
}
