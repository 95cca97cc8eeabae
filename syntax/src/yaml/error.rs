//! What is wrong with a text, and where.

/// Quotes no value, since any of them may be a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    /// Counted from 1; 0 for the whole text.
    pub line: u32,
    /// Counted from 1, in characters.
    pub column: Option<u32>,
    pub kind: ErrorKind,
    pub message: String,
    /// Empty for [`ErrorKind::Limit`]: only the caller knows how to get by with less.
    pub remedy: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The bytes are not text.
    Encoding,
    /// The text is not YAML. The message is the parser's, and does not say that.
    Grammar,
    /// Something in the text cannot be read, or would be read in more than one way.
    Content,
    Limit,
}

impl Error {
    pub(super) fn new(line: u32, kind: ErrorKind, message: impl Into<String>, remedy: &'static str) -> Self {
        Self { line, column: None, kind, message: message.into(), remedy }
    }

    pub(super) fn limit(line: u32, message: String) -> Self {
        Self::new(line, ErrorKind::Limit, message, "")
    }
}

/// A key that replaces the same key earlier in its map.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DuplicateKey {
    pub key: String,
    pub line: u32,
    pub column: u32,
    pub first_line: u32,
}
