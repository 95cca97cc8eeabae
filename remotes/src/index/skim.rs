//! Blanks the fields of an index's entries that croft does not need, by indentation alone.
//!
//! They are nine tenths of an index, and skipping a line costs far less than parsing it. Whatever is not in the block
//! style that Helm writes is passed on as it is. Lines keep their numbers.

use std::io::{self, BufRead, Read};

/// A longer line is handled in pieces, and judged by the first.
const PIECE: u64 = 4096;
/// Of more blanked lines in a row, not even the line breaks are passed on.
const MOST_BLANKS: usize = 10_000;
const NEEDED: [&[u8]; 3] = [b"version", b"digest", b"urls"];

pub(super) struct Skimmer<R> {
    reader: R,
    is_in_entries: bool,
    /// The column of the charts' names, of the dashes of this chart's entries, and of this entry's keys.
    name_column: Option<usize>,
    dash_column: Option<usize>,
    key_column: Option<usize>,
    /// Within a field that is not needed.
    is_skipping: bool,
    /// Within a long line: whether it is kept.
    keeps_rest: Option<bool>,
    blanks: usize,
}

/// Gives text in pieces of a bounded size.
pub(super) trait Pieces {
    /// Replaces `piece` with the next, which may be empty. False at the end.
    fn next_piece(&mut self, piece: &mut Vec<u8>) -> io::Result<bool>;
}

impl<R: BufRead> Pieces for Skimmer<R> {
    fn next_piece(&mut self, piece: &mut Vec<u8>) -> io::Result<bool> {
        piece.clear();
        if self.reader.by_ref().take(PIECE).read_until(b'\n', piece)? == 0 {
            return Ok(false);
        }
        let ends_line = piece.last() == Some(&b'\n');
        let kept = match self.keeps_rest {
            Some(keeps) => (!keeps).then_some(0),
            None => self.cut_at(piece),
        };
        self.keeps_rest = (!ends_line).then_some(kept.is_none());
        self.blanks = if kept == Some(0) { self.blanks + usize::from(ends_line) } else { 0 };
        if let Some(length) = kept {
            piece.truncate(length);
            piece.extend((ends_line && self.blanks <= MOST_BLANKS).then_some(b'\n'));
        }
        Ok(true)
    }
}

impl<R> Skimmer<R> {
    pub fn new(reader: R) -> Self {
        let (name_column, dash_column, key_column, keeps_rest) = Default::default();
        Self {
            reader,
            is_in_entries: false,
            name_column,
            dash_column,
            key_column,
            is_skipping: false,
            keeps_rest,
            blanks: 0,
        }
    }

    /// How much of the line stays, unless all does.
    fn cut_at(&mut self, line: &[u8]) -> Option<usize> {
        let column = spaces(line);
        let text = &line[column..];
        if matches!(text, [] | [b'\n' | b'\r' | b'#' | b'\t', ..]) {
            return (self.is_skipping || column == 0 && text.starts_with(b"#")).then_some(0);
        }
        let has_dash = matches!(text, [b'-', b' ' | b'\r' | b'\n', ..]);
        match self.key_column {
            Some(keys) if column > keys || column == keys && has_dash => return self.is_skipping.then_some(0),
            Some(keys) if column == keys => {
                self.is_skipping = is_needless(text);
                return self.is_skipping.then_some(0);
            }
            _ => (self.key_column, self.is_skipping) = (None, false),
        }
        if column == 0 {
            (self.is_in_entries, self.name_column) = (text.trim_ascii_end() == b"entries:", None);
        } else if self.is_in_entries && *self.name_column.get_or_insert(column) == column && !has_dash {
            self.dash_column = None;
        } else if self.is_in_entries && *self.dash_column.get_or_insert(column) == column && has_dash {
            let keys = column + 1 + spaces(&text[1..]);
            self.key_column = key_of(&line[keys..]).map(|_| keys);
            self.is_skipping = is_needless(&line[keys..]);
            return self.is_skipping.then_some(column + 1);
        }
        None
    }
}

fn spaces(text: &[u8]) -> usize {
    text.iter().position(|byte| *byte != b' ').unwrap_or(text.len())
}

/// A plain key, and what follows it.
fn key_of(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (key, rest) = text.split_at(text.iter().position(|byte| !byte.is_ascii_alphanumeric())?);
    matches!(rest, [b':', b' ' | b'\r' | b'\n', ..]).then(|| (key, rest[1..].trim_ascii()))
}

/// A needed field may be an alias of another one's text, as in `appVersion: &v 1.0.0`.
fn is_needless(text: &[u8]) -> bool {
    key_of(text)
        .is_some_and(|(key, value)| !(NEEDED.contains(&key) || value.starts_with(b"&") && value.contains(&b' ')))
}
