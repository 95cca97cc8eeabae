//! The files of an app's source.

use std::ops::ControlFlow;
use std::rc::Rc;

use croft_manifests::app::Twin;
use croft_manifests::{Diagnostic, Entry, EntryKind, Tree, TreeError, TreeReader};
use croft_syntax::yaml;
use serde_json::Value;

use super::{Fields, Refused};

/// A tree that a [`Context`](super::Context) gave. Cheap to clone.
///
/// Paths are from its root, and may have `./` and `..`. Links are followed, but not out of the tree. A failure is recorded
/// at `at`.
#[derive(Clone)]
pub struct Files<'a> {
    pub(crate) tree: Rc<dyn Tree + 'a>,
    /// The URL. Absent for this commit.
    pub(crate) remote: Option<Rc<str>>,
    pub(crate) revision: Rc<str>,
}

impl<'a> Files<'a> {
    /// The commit or the digest. Empty for a folder on disk.
    pub fn revision(&self) -> &str {
        &self.revision
    }

    pub fn is_this_commit(&self) -> bool {
        self.remote.is_none()
    }

    /// What the path leads to, under its own path. Absent if there is nothing.
    pub fn find(&self, at: &Fields, path: &str) -> Result<Option<Entry>, Refused> {
        TreeReader::new(&*self.tree).find(path).map_err(|error| failed(at, &error))
    }

    /// What is directly in a folder that [`Self::find`] gave, sorted by name. Links are not followed.
    pub fn list(&self, at: &Fields, folder: &Entry) -> Result<Vec<Entry>, Refused> {
        TreeReader::new(&*self.tree).list(folder).map_err(|error| failed(at, &error))
    }

    /// Absent if there is no such file.
    pub fn text(&self, at: &Fields, path: &str) -> Result<Option<String>, Refused> {
        TreeReader::new(&*self.tree).text(path).map_err(|error| failed(at, &error))
    }

    /// The same tree without the entries that `is_hidden` picks, by their path and whether they are folders.
    pub fn without(&self, is_hidden: impl Fn(&str, bool) -> bool + 'a) -> Self {
        Self { tree: Rc::new(Filtered { tree: self.tree.clone(), is_hidden }), ..self.clone() }
    }
}

fn failed(at: &Fields, error: &Diagnostic) -> Refused {
    at.refuse("", &format!("cannot be read: {}: {}", error.source, error.message), &error.remedy)
}

struct Filtered<'a, F> {
    tree: Rc<dyn Tree + 'a>,
    is_hidden: F,
}

impl<F: Fn(&str, bool) -> bool> Tree for Filtered<'_, F> {
    fn root(&self) -> Entry {
        self.tree.root()
    }

    fn list(&self, folder: &Entry) -> Result<Vec<Entry>, TreeError> {
        let mut entries = self.tree.list(folder)?;
        entries.retain(|entry| !(self.is_hidden)(&entry.path, entry.kind == EntryKind::Folder));
        Ok(entries)
    }

    fn size(&self, file: &Entry) -> Result<u64, TreeError> {
        self.tree.size(file)
    }

    fn read(&self, file: &Entry) -> Result<Vec<u8>, TreeError> {
        self.tree.read(file)
    }
}

/// The first document of a text, or `null`. If the text is secret, so is each scalar. The error quotes no value.
pub fn parse_yaml(text: &Twin<String>) -> Result<Twin<Value>, String> {
    let mut first = Ok(Value::Null);
    yaml::read(text.real().trim_start_matches('\u{feff}'), &mut |item| {
        first = match item {
            yaml::Item::DuplicateKey(_) => return ControlFlow::Continue(()),
            yaml::Item::Document(node) => Ok(node.to_value()),
            yaml::Item::Error(error) if text.is_secret() => Err(format!("line {} is not valid YAML", error.line)),
            yaml::Item::Error(error) => Err(format!("line {}: {}", error.line, error.message)),
        };
        ControlFlow::Break(())
    });
    first.map(if text.is_secret() { Twin::secret_value } else { Twin::plain })
}
