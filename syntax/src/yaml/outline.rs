//! For editing in place: parser events to a flat list of values with their byte ranges. An alias is its anchor's value.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScanError};

use super::{limits, split};

/// How often one document is parsed again after [`disguise`].
const MAX_REPAIRS: usize = 100;

#[derive(Default)]
pub struct Outline {
    pub parts: Vec<Part>,
}

pub struct Part {
    pub shape: Shape,
    /// A scalar's text with its quotes; a list or map's start; a whole document for its top value.
    pub range: Range<usize>,
    /// The document's top value.
    pub top: usize,
    /// Whether it is written in brackets, or inside them.
    pub flow: bool,
}

pub enum Shape {
    Scalar {
        value: String,
        plain: bool,
    },
    List(Vec<usize>),
    /// Keys and values in turn, with merges expanded. Of two equal keys the later wins.
    Map {
        entries: Vec<usize>,
        last_key: Option<usize>,
    },
}

impl Outline {
    pub fn of(text: &str) -> Outline {
        let mut outline = Outline::default();
        for chunk in split::chunks(text).flatten() {
            let offset = chunk.text.as_ptr().addr() - text.as_ptr().addr();
            let first = outline.parts.len();
            let mut document = chunk.text.to_owned();
            for _ in 0..MAX_REPAIRS {
                let Err(error) = outline.read(&document, offset) else { break };
                outline.parts.truncate(first);
                if error.and_then(|error| disguise(&mut document, &error)).is_none() {
                    break;
                }
            }
        }
        outline
    }

    fn read(&mut self, text: &str, offset: usize) -> Result<(), Option<ScanError>> {
        let top = self.parts.len();
        let mut parser = Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false });
        let (mut open, mut anchors, mut merged) = (Vec::<usize>::new(), HashMap::new(), 0);
        while let Some(next) = parser.next_event() {
            let (event, span) = next?;
            let range = span.byte_range().map(|range| offset + range.start..offset + range.end).ok_or(None)?;
            let (anchor, start) = (event.anchor_id(), range.start);
            let shape = match event {
                Event::Scalar { value, style, .. } => Shape::Scalar { value: value.into(), plain: style.is_plain() },
                Event::SequenceStart { .. } => Shape::List(Vec::new()),
                Event::MappingStart { .. } => Shape::Map { entries: Vec::new(), last_key: None },
                Event::Alias { anchor_id, .. } => {
                    self.attach(open.last(), *anchors.get(&anchor_id).ok_or(None)?, start, &mut merged)?;
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let id = open.pop().ok_or(None)?;
                    self.attach(open.last(), id, self.parts[id].range.start, &mut merged)?;
                    continue;
                }
                _ => continue,
            };
            let (id, is_scalar) = (self.parts.len(), matches!(shape, Shape::Scalar { .. }));
            let bracket = !is_scalar && !range.is_empty() && text[start - offset..].starts_with(['[', '{']);
            let flow = bracket || open.last().is_some_and(|parent| self.parts[*parent].flow);
            let range = if id == top && !is_scalar { start..offset + text.len() } else { range };
            self.parts.push(Part { shape, range, top, flow });
            anchors.extend(anchor.map(|anchor| (anchor, id)));
            if is_scalar {
                self.attach(open.last(), id, start, &mut merged)?;
            } else {
                open.push(id);
            }
        }
        Ok(())
    }

    /// Adds a finished value to the list or map around it. `merged` counts what merge keys have copied.
    fn attach(
        &mut self,
        parent: Option<&usize>,
        id: usize,
        at: usize,
        merged: &mut usize,
    ) -> Result<(), Option<ScanError>> {
        let Some(&parent) = parent else { return Ok(()) };
        let mut copied = self.merged_by(parent, id);
        *merged += copied.as_ref().map_or(0, Vec::len);
        if *merged > limits::DOCUMENT_VALUES {
            return Err(None);
        }
        match (&mut self.parts[parent].shape, &mut copied) {
            (Shape::Map { entries, .. }, Some(copied)) => {
                entries.pop();
                entries.append(copied);
            }
            (Shape::Map { entries, last_key }, None) => {
                if entries.len() % 2 == 0 {
                    *last_key = Some(at);
                }
                entries.push(id);
            }
            (Shape::List(items), _) => items.push(id),
            (Shape::Scalar { .. }, _) => {}
        }
        Ok(())
    }

    /// The entries that `value` brings in, if it follows a merge key in the map `parent`.
    fn merged_by(&self, parent: usize, value: usize) -> Option<Vec<usize>> {
        let entries = |id: usize| match &self.parts[id].shape {
            Shape::Map { entries, .. } => entries.as_slice(),
            _ => &[],
        };
        let key = entries(parent).last().filter(|_| entries(parent).len() % 2 == 1)?;
        if !matches!(&self.parts[*key].shape, Shape::Scalar { value, plain: true } if value == "<<") {
            return None;
        }
        let maps = if let Shape::List(maps) = &self.parts[value].shape { maps.as_slice() } else { &[value] };
        // The first map of a list wins, so it goes last.
        Some(maps.iter().rev().flat_map(|map| entries(*map)).copied().take(limits::DOCUMENT_VALUES + 1).collect())
    }
}

/// Hides a spelling that kubectl takes and the parser does not, without moving any byte.
fn disguise(text: &mut String, error: &ScanError) -> Option<()> {
    let at = error.marker().byte_offset()?;
    let rest = text.get(at..)?;
    let (start, replacement) = match error.kind() {
        ErrorKind::CommentNotSeparated => (at, " ".repeat(rest.find(['\r', '\n']).unwrap_or(rest.len()))),
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => (at, "_".to_owned()),
        ErrorKind::UnknownQuotedScalarEscape => (at + rest.find("\\'")? + 1, "\\".to_owned()),
        _ => return None,
    };
    text.replace_range(start..start + replacement.len(), &replacement);
    Some(())
}
