//! A values file as a tree that knows where each value was written.

use std::collections::BTreeMap;
use std::sync::Arc;

use croft_syntax::yaml::{self, Data, DuplicateKey, Error, ErrorKind, Limits};

use super::{MAX_DEPTH, Node, Origin, Value};
use crate::ConfigError;

/// The size of the file bounds all that aliases do not add.
const LIMITS: Limits = Limits {
    depth: MAX_DEPTH,
    values: usize::MAX,
    alias_bytes: 8 << 20,
    // A key and its value become one node.
    value_bytes: size_of::<Node>() / 2,
    duplicate_keys: usize::MAX,
};

/// Reads the one document of `text`, which must be a map or empty.
pub(crate) fn parse(text: &str, path: &str, notes: &mut Vec<String>) -> Result<BTreeMap<String, Node>, ConfigError> {
    let path = Arc::from(path);
    let (documents, mut duplicates) = yaml::read_verbatim(text, LIMITS).map_err(|error| refusal(error, &path))?;
    duplicates.sort_by_key(|duplicate| (duplicate.line, duplicate.column));
    notes.extend(duplicates.into_iter().map(|DuplicateKey { key, line, .. }| {
        format!("{}: `{key}` is written twice; as in Helm, only this one counts", origin(&path, line))
    }));
    let mut document = None;
    for node in documents.iter().map(|document| convert(document, &path)) {
        let (hint, Node { value, origin }) = (node.paste_hint(), node);
        match value {
            Value::Map(entries) if document.is_none() => document = Some(entries),
            Value::Map(_) => {
                return Err(ConfigError::syntax(&origin, "a second document; give each its own file and --config"));
            }
            _ => {
                return Err(ConfigError::syntax(
                    &origin,
                    format!("settings must be a map of `key: value` lines{hint}"),
                ));
            }
        }
    }
    Ok(document.unwrap_or_default())
}

fn convert(node: &yaml::Node<'_>, path: &Arc<str>) -> Node {
    let value = match &node.data {
        Data::Null => Value::Null,
        Data::Text(text) => Value::Scalar { text: text.to_string(), quoted: true },
        Data::Plain(text) => Value::Scalar { text: text.to_string(), quoted: false },
        Data::Bool(_) | Data::Int(_) | Data::Float(_) => {
            Value::Scalar { text: node.to_value().to_string(), quoted: false }
        }
        Data::List(items) => Value::List(items.iter().map(|item| convert(item, path)).collect()),
        Data::Map(fields) => {
            Value::Map(fields.iter().map(|(key, node)| (key.to_string(), convert(node, path))).collect())
        }
    };
    Node { value, origin: origin(path, node.line) }
}

fn origin(path: &Arc<str>, line: u32) -> Origin {
    Origin::File { path: path.clone(), line: line as usize }
}

fn refusal(Error { line, kind, message, remedy, .. }: Error, path: &Arc<str>) -> ConfigError {
    let cause = match kind {
        ErrorKind::Grammar => format!("not valid YAML: {message}; {remedy}"),
        ErrorKind::Content | ErrorKind::Encoding => format!("{message}; {remedy}"),
        ErrorKind::Limit => format!("{message}; use fewer"),
    };
    ConfigError::syntax(&origin(path, line), cause)
}
