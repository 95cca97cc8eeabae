//! Changes a value in a YAML or JSON file and leaves every other byte as it is.
//!
//! ```
//! use croft_manifests::edit::File;
//!
//! let file = File::parse("web.yaml", b"image: 'web:1.0'  # keep\r\n")?;
//! let edit = file.maps().find_map(|map| map.get("image")?.replace("1.0", "1.1"));
//! assert_eq!(file.apply(&edit).unwrap(), b"image: 'web:1.1'  # keep\r\n");
//! # Ok::<(), croft_manifests::Diagnostic>(())
//! ```

mod change;
mod graft;
mod node;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

use croft_syntax::yaml::outline::{Outline, Shape};
pub use node::Node;

use crate::diagnostic::{Diagnostic, DiagnosticKind, Source};
use crate::tree::{Repo, Tree};
use crate::yaml;

/// A file's text, and where each of its values is written.
pub struct File {
    path: String,
    encoding: Encoding,
    text: String,
    outline: Outline,
}

/// One change to the [`File`] that made it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    range: Range<usize>,
    text: String,
}

impl Edit {
    fn insert(at: usize, text: String) -> Edit {
        Edit { range: at..at, text }
    }
}

enum Encoding {
    Utf8 { marked: bool },
    Utf16(fn(u16) -> [u8; 2]),
}

/// The text of a file in any encoding that a manifest may have.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Diagnostic> {
    yaml::decode(bytes, &Source::file(""))
}

impl File {
    /// Reads `path` as seen from the folder `base`, following links.
    pub fn open(tree: &dyn Tree, base: &str, path: &str) -> Result<File, Diagnostic> {
        let repo = Repo::new(tree);
        let entry = repo.resolve(base, path).map_err(|lookup| match lookup.at(Source::file(path), "the file") {
            error if error.kind == DiagnosticKind::Submodule => Diagnostic {
                message: format!("this is a submodule, so {path} belongs to another repository and is not edited"),
                remedy: "set the value in a file of this repository, such as a kustomization".into(),
                ..error
            },
            error => error,
        })?;
        File::parse(&entry.path, &repo.read(&entry)?)
    }

    /// Reads a file's content. A document that is not valid YAML has no nodes, and so cannot be edited.
    pub fn parse(path: &str, bytes: &[u8]) -> Result<File, Diagnostic> {
        let text = yaml::decode(bytes, &Source::file(path))?.into_owned();
        let encoding = match bytes {
            [0xFF, 0xFE, ..] => Encoding::Utf16(u16::to_le_bytes),
            [0xFE, 0xFF, ..] => Encoding::Utf16(u16::to_be_bytes),
            _ => Encoding::Utf8 { marked: text.len() < bytes.len() },
        };
        Ok(File { path: path.to_owned(), encoding, outline: Outline::of(&text), text })
    }

    /// From the tree's root, with links resolved.
    pub fn path(&self) -> &str {
        &self.path
    }

    fn line_end(&self) -> &'static str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }

    /// Every map at any depth, once each, however many aliases point to it.
    pub fn maps(&self) -> impl Iterator<Item = Node<'_>> {
        let nodes = (0..self.outline.parts.len()).map(|id| Node { file: self, id });
        nodes.filter(|node| matches!(node.part().shape, Shape::Map { .. }))
    }

    /// The file's bytes after the edits, in its own encoding. An edit given twice is made once.
    /// `None` if two different edits touch the same text.
    pub fn apply<'e>(&self, edits: impl IntoIterator<Item = &'e Edit>) -> Option<Vec<u8>> {
        let mut distinct: Vec<&Edit> = Vec::new();
        for edit in edits {
            if !distinct.contains(&edit) {
                distinct.push(edit);
            }
        }
        distinct.sort_by_key(|edit| edit.range.start);
        let (mut text, mut done) = (String::with_capacity(self.text.len()), 0);
        for edit in distinct {
            text.extend([self.text.get(done..edit.range.start)?, &edit.text]);
            done = edit.range.end;
        }
        text.push_str(self.text.get(done..)?);
        Some(match self.encoding {
            Encoding::Utf8 { marked: false } => text.into_bytes(),
            Encoding::Utf8 { marked: true } => format!("\u{feff}{text}").into_bytes(),
            Encoding::Utf16(bytes) => [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(bytes).collect(),
        })
    }
}
