//! What the targets share.

use std::collections::BTreeMap;

use croft_manifests::{Diagnostic, Entry, EntryKind, Loaded, Loader, Options, Overlay, Tree, TreeError};

pub const FILE: &str = "input.yaml";

/// A tree that has only this file.
pub fn tree_with(path: &str, bytes: &[u8]) -> impl Tree + use<> {
    Overlay::new(&Empty, BTreeMap::from([(path.to_owned(), bytes.to_vec())]))
}

/// Loads a tree that has only this manifest.
pub fn load(bytes: &[u8]) -> Result<Loaded, Vec<Diagnostic>> {
    Loader::default().load(&tree_with(FILE, bytes), &Options::default())
}

struct Empty;

impl Tree for Empty {
    fn root(&self) -> Entry {
        Entry { path: String::new(), kind: EntryKind::Folder, id: None }
    }

    fn list(&self, _: &Entry) -> Result<Vec<Entry>, TreeError> {
        Ok(Vec::new())
    }

    fn size(&self, file: &Entry) -> Result<u64, TreeError> {
        self.read(file).map(|bytes| bytes.len() as u64)
    }

    fn read(&self, _: &Entry) -> Result<Vec<u8>, TreeError> {
        Err(TreeError("the tree is empty".to_owned()))
    }
}
