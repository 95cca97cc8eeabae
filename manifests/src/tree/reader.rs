//! Reading a tree by paths, within the limits and without leaving it.

use super::{Entry, Repo, Tree};
use crate::diagnostic::{Diagnostic, Source};
use crate::yaml;

pub struct TreeReader<'a>(Repo<'a>);

impl<'a> TreeReader<'a> {
    pub fn new(tree: &'a dyn Tree) -> Self {
        Self(Repo::new(tree))
    }

    /// The file or folder at a path from the root, under its own path. Links are followed.
    pub fn find(&self, path: &str) -> Result<Option<Entry>, Diagnostic> {
        self.0.find("", path, &Source::file(path), "the path")
    }

    /// A folder's entries, sorted by name.
    pub fn list(&self, folder: &Entry) -> Result<Vec<Entry>, Diagnostic> {
        Ok(self.0.list(folder)?.to_vec())
    }

    /// A file's text. Absent if the path leads to nothing, or to a folder.
    pub fn text(&self, path: &str) -> Result<Option<String>, Diagnostic> {
        let Some(file) = self.find(path)?.filter(|entry| !entry.is_folder()) else { return Ok(None) };
        Ok(Some(yaml::decode(&self.0.read(&file)?, &Source::file(&file.path))?.into_owned()))
    }
}
