//! Rewrites the few spellings that kubectl takes and a YAML 1.2 parser refuses or reads otherwise.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

use granit_parser::{ErrorKind, ScanError};

use super::compose::{Composer, Dialect, Failure};
use super::split::Chunk;
use super::{Item, Limits};

/// YAML 1.1 takes this for a line break.
const NEXT_LINE: char = '\u{85}';

/// Reads one chunk. Parsing it again is charged to `budget`, like an alias, so that the work stays linear.
pub(super) fn read_chunk(
    chunk: &Chunk<'_>,
    budget: &mut usize,
    visit: &mut dyn FnMut(Item<'_>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let mut text = Cow::Borrowed(chunk.text);
    if text.contains(NEXT_LINE) {
        text = text.replace(NEXT_LINE, "\n").into();
    }
    loop {
        let mut composer = Composer::new(&text, Dialect::Kubectl, Limits::MANIFESTS, chunk.lines_before, *budget);
        let (range, replacement) = match composer.document() {
            Ok(document) => {
                *budget = composer.alias_budget;
                composer.duplicate_keys.drain(..).try_for_each(|key| visit(Item::DuplicateKey(key)))?;
                drop(composer);
                return document.map_or(ControlFlow::Continue(()), |node| visit(Item::Document(node)));
            }
            Err(Failure::TrailingColon(range)) if range.end <= *budget => {
                (range.clone(), format!("'{}'", text[range].replace('\'', "''")))
            }
            Err(Failure::Scan(error)) => match repair(&text, &error).filter(|(range, _)| range.end <= *budget) {
                Some(repair) => repair,
                None => return visit(Item::Error(composer.explain(Failure::Scan(error)))),
            },
            Err(failure) => return visit(Item::Error(composer.explain(failure))),
        };
        drop(composer);
        *budget -= range.end;
        text.to_mut().replace_range(range, &replacement);
    }
}

fn repair(text: &str, error: &ScanError) -> Option<(Range<usize>, String)> {
    let at = error.marker().byte_offset()?;
    let rest = text.get(at..)?;
    match error.kind() {
        // `"a"#comment`
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => Some((at..at + 1, " #".to_owned())),
        // `[a, -]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => {
            Some((at..at + 1, "'-'".to_owned()))
        }
        // `"it\'s"`. The error is at the opening quote.
        ErrorKind::UnknownQuotedScalarEscape => {
            let mut characters = rest.strip_prefix('"')?.char_indices();
            while let Some((index, character)) = characters.next() {
                match character {
                    '"' => break,
                    '\\' if characters.next()?.1 == '\'' => {
                        return Some((at + 1 + index..at + 2 + index, String::new()));
                    }
                    _ => {}
                }
            }
            None
        }
        _ => None,
    }
}

/// How much of the text after a plain scalar still belongs to it for kubectl: a colon before `,`, `]` or `}`.
pub(super) fn trailing_colon(after: &str) -> Option<usize> {
    let rest = after.trim_start_matches([' ', '\t']).strip_prefix(':')?;
    rest.starts_with([',', ']', '}']).then_some(after.len() - rest.len())
}

/// YAML 1.1 takes U+2028 and U+2029 for line breaks. That changes nothing only in quotes, with no blank beside them.
pub(super) fn has_ambiguous_separator(written: &str, quoted: bool) -> bool {
    !written.is_ascii()
        && written.match_indices(['\u{2028}', '\u{2029}']).any(|(at, separator)| {
            let blank = |c: char| c.is_ascii_whitespace();
            !quoted || written[..at].ends_with(blank) || written[at + separator.len()..].starts_with(blank)
        })
}
