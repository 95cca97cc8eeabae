//! YAML from a file of the tree, with what is wrong in it as diagnostics.

use std::borrow::Cow;
use std::ops::ControlFlow;

use croft_syntax::yaml::{self, DuplicateKey, Error, ErrorKind};
pub(crate) use croft_syntax::yaml::{Data, Node, to_string_without_block_scalars as emit};

use crate::diagnostic::{Diagnostic, DiagnosticKind, Source};
use crate::limits;

/// What reading a file gives, piece by piece.
pub(crate) enum Item<'a> {
    /// Never an empty one.
    Document(Node<'a>),
    Warning(Diagnostic),
    Error(Diagnostic),
}

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark, without that mark.
pub(crate) fn decode<'a>(bytes: &'a [u8], file: &Source) -> Result<Cow<'a, str>, Diagnostic> {
    yaml::decode(bytes).map_err(|error| diagnostic(error, file))
}

/// Shows `visit` each document of `text` in turn. A broken document does not hide the others.
pub(crate) fn read(text: &str, file: &Source, visit: &mut dyn FnMut(Item<'_>) -> ControlFlow<()>) {
    // The parser would count each CR towards YAML's limit on the length of a key.
    let is_from_windows = text.contains("\r\n") && !text.contains("\r\r");
    let text = if is_from_windows { Cow::Owned(text.replace("\r\n", "\n")) } else { Cow::Borrowed(text) };
    yaml::read(&text, &mut |item| {
        visit(match item {
            yaml::Item::Document(node) => Item::Document(node),
            yaml::Item::DuplicateKey(key) => Item::Warning(warning(&key, file)),
            yaml::Item::Error(error) => Item::Error(diagnostic(error, file)),
        })
    });
}

/// Shows `visit` each document of a file that is not a manifest, up to the first error.
pub(crate) fn try_each(
    bytes: &[u8],
    file: &Source,
    visit: &mut dyn FnMut(Node<'_>) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let mut result = Ok(());
    read(&decode(bytes, file)?, file, &mut |item| {
        match item {
            Item::Document(node) => result = visit(node),
            Item::Error(error) => result = Err(error),
            Item::Warning(_) => {}
        }
        if result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    result
}

/// All documents of a file that is not a manifest, each with its line, or the first error.
pub(crate) fn documents(bytes: &[u8], file: &Source) -> Result<Vec<(u32, serde_json::Value)>, Diagnostic> {
    let mut documents = Vec::new();
    try_each(bytes, file, &mut |node| {
        documents.push((node.line, node.to_value()));
        Ok(())
    })?;
    Ok(documents)
}

/// The first document, with its unquoted values as they are spelled. Absent if there is none, or an error.
pub(crate) fn verbatim(text: &str) -> Option<Node<'_>> {
    let (depth, values, alias_bytes) = (limits::DEPTH, limits::DOCUMENT_VALUES, limits::ALIAS_BYTES);
    let limits = yaml::Limits { depth, values, alias_bytes, value_bytes: 16, duplicate_keys: 0 };
    yaml::read_verbatim(text, limits).ok()?.0.into_iter().next()
}

fn diagnostic(Error { line, column, kind, message, remedy }: Error, file: &Source) -> Diagnostic {
    let (kind, message) = match kind {
        ErrorKind::Encoding => (DiagnosticKind::Encoding, message),
        ErrorKind::Grammar => (DiagnosticKind::Syntax, format!("invalid YAML: {message}")),
        ErrorKind::Content => (DiagnosticKind::Syntax, message),
        ErrorKind::Limit => return Diagnostic::limit(file.at(line), message),
    };
    Diagnostic { column, ..Diagnostic::new(file.at(line), kind, message, remedy) }
}

fn warning(key: &DuplicateKey, file: &Source) -> Diagnostic {
    let message = format!("this key replaces the same key on line {}", key.first_line);
    let warning = Diagnostic::new(file.at(key.line), DiagnosticKind::Syntax, message, "remove one of them");
    Diagnostic { column: Some(key.column), ..warning }
}
