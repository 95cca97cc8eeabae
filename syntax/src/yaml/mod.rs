//! Reads and writes YAML with kubectl's and Helm's answers: YAML 1.1 as Go reads it.

mod compose;
mod decode;
mod error;
mod json;
pub mod limits;
mod node;
pub mod outline;
pub mod pasted;
mod repair;
mod scalar;
mod split;
mod write;

use std::ops::ControlFlow;

use compose::{Composer, Dialect};
pub use decode::decode;
pub use error::{DuplicateKey, Error, ErrorKind};
pub use limits::Limits;
pub use node::{Data, Node};
pub use scalar::{boolean, resolve_plain};
pub use write::{to_string, to_string_without_block_scalars};

/// What reading a file gives, piece by piece.
pub enum Item<'a> {
    /// Never an empty one.
    Document(Node<'a>),
    DuplicateKey(DuplicateKey),
    Error(Error),
}

/// Shows `visit` each document of `text` in turn, as kubectl reads it: a stream of JSON values will do too.
/// A broken document does not hide the others.
pub fn read(text: &str, visit: &mut dyn FnMut(Item<'_>) -> ControlFlow<()>) {
    if json::is_stream(text) {
        return json::read(text, visit);
    }
    let mut alias_budget = limits::ALIAS_BYTES;
    for chunk in split::chunks(text) {
        let flow = match chunk {
            Ok(chunk) => repair::read_chunk(&chunk, &mut alias_budget, visit),
            Err(line) => visit(Item::Error(Error::new(
                line,
                ErrorKind::Content,
                "there is text after the document separator",
                "put `---` on a line of its own",
            ))),
        };
        if flow.is_break() {
            return;
        }
    }
}

/// The documents of `text` that are not empty, for a caller that knows each value's type.
///
/// Keys keep their spelling, and so do unquoted values, as [`Data::Plain`]: the tag `1.10` is not the number 1.1.
/// A value in a map has the line of its key.
pub fn read_verbatim(text: &str, limits: Limits) -> Result<(Vec<Node<'_>>, Vec<DuplicateKey>), Error> {
    let mut composer = Composer::new(text, Dialect::Verbatim, limits, 0, limits.alias_bytes);
    let documents = composer.documents().map_err(|failure| composer.explain(failure))?;
    Ok((documents, composer.duplicate_keys))
}
