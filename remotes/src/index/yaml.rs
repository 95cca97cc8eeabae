//! An index in YAML, read event by event.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use granit_parser::{Event, Parser};

use super::skim::Pieces;
use super::{Entry, Fault, Visitor};
use crate::limits;

/// What the parser keeps for an anchor, besides its name.
const ANCHOR_BYTES: usize = 100;

pub(super) fn parse(pieces: impl Pieces, visitor: Visitor) -> Result<(), Fault> {
    let (unparsed, fault) = (Cell::new(0), RefCell::new(None));
    let text = Text { pieces, piece: Vec::new(), at: 0, unparsed: &unparsed, fault: &fault };
    let options =
        granit_parser::options! { emit_comments: false, emit_unresolved_aliases: true, emit_anchor_events: true };
    let mut parser = Parser::new_from_iter_with_options(text, options);
    let mut next = || {
        let event = parser.next_event().ok_or_else(Fault::no_index)?;
        unparsed.set(0);
        event.map(|(event, _)| event).map_err(|error| Fault::Malformed(error.to_string()))
    };
    let result = Walker { next: &mut next, anchors: HashMap::new(), anchored_bytes: 0 }.index(visitor);
    // To the parser, a failed read looked like the end of the text.
    fault.take().map_or(result, Err)
}

/// Ends early if reading fails, or if the parser takes too much without giving an event.
struct Text<'a, P> {
    pieces: P,
    piece: Vec<u8>,
    at: usize,
    unparsed: &'a Cell<u64>,
    fault: &'a RefCell<Option<Fault>>,
}

impl<P: Pieces> Text<'_, P> {
    fn byte(&mut self) -> Option<u8> {
        while self.at == self.piece.len() {
            if self.fault.borrow().is_some() {
                return None;
            }
            self.at = 0;
            let fault = match self.pieces.next_piece(&mut self.piece) {
                Ok(false) => return None,
                Ok(true)
                    if self.unparsed.replace(self.unparsed.get() + self.piece.len() as u64) <= limits::INDEX_VALUE =>
                {
                    continue;
                }
                Ok(true) => Fault::long_value(),
                Err(error) => Fault::Read(error),
            };
            self.piece.clear();
            self.fault.replace(Some(fault));
        }
        self.at += 1;
        Some(self.piece[self.at - 1])
    }
}

impl<P: Pieces> Iterator for Text<'_, P> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        let first = self.byte()?;
        if first.is_ascii() {
            return Some(first.into());
        }
        let (mut bytes, length) = ([first; 4], (first.leading_ones() as usize).min(4));
        for byte in &mut bytes[1..length] {
            *byte = self.byte()?;
        }
        Some(
            str::from_utf8(&bytes[..length])
                .ok()
                .and_then(|text| text.chars().next())
                .unwrap_or(char::REPLACEMENT_CHARACTER),
        )
    }
}

enum Node {
    /// `None` for an alias of anything but a text.
    Text(Option<String>),
    Mapping,
    Sequence,
    End,
}

struct Walker<'a> {
    next: &'a mut dyn FnMut() -> Result<Event<'static>, Fault>,
    anchors: HashMap<usize, String>,
    anchored_bytes: usize,
}

impl Walker<'_> {
    fn index(&mut self, visitor: Visitor) -> Result<(), Fault> {
        let Node::Mapping = self.node()? else { return Err(Fault::no_index()) };
        let mut has_api_version = false;
        self.each_field(&mut |walker, key, value| match (key, value) {
            ("entries", Node::Mapping) => walker.each_field(&mut |walker, name, versions| match versions {
                Node::Sequence => walker.each_item(&mut |walker, node| walker.entry(name, node, visitor)),
                other => walker.skip(other),
            }),
            (key, value) => {
                has_api_version |= key == "apiVersion";
                walker.skip(value)
            }
        })?;
        has_api_version.then_some(()).ok_or_else(Fault::no_index)
    }

    fn entry(&mut self, name: &str, node: Node, visitor: Visitor) -> Result<(), Fault> {
        let Node::Mapping = node else { return self.skip(node) };
        let (mut version, mut digest, mut url) = (None, None, None);
        self.each_field(&mut |walker, key, value| {
            match (key, value) {
                ("version", Node::Text(text)) => version = text,
                ("digest", Node::Text(text)) => digest = text,
                ("urls", Node::Sequence) => walker.each_item(&mut |walker, item| {
                    match item {
                        Node::Text(text) => url = url.take().or(text),
                        other => walker.skip(other)?,
                    }
                    Ok(())
                })?,
                (_, other) => walker.skip(other)?,
            }
            Ok(())
        })?;
        Entry::new(name, version, digest, url).iter().for_each(visitor);
        Ok(())
    }

    /// `read` must take the value to its end.
    fn each_field(&mut self, read: &mut dyn FnMut(&mut Self, &str, Node) -> Result<(), Fault>) -> Result<(), Fault> {
        self.each_item(&mut |walker, key| {
            let key = match key {
                Node::Text(text) => text,
                other => walker.skip(other).map(|()| None)?,
            };
            let value = walker.node()?;
            read(walker, &key.unwrap_or_default(), value)
        })
    }

    fn each_item(&mut self, read: &mut dyn FnMut(&mut Self, Node) -> Result<(), Fault>) -> Result<(), Fault> {
        loop {
            match self.node()? {
                Node::End => return Ok(()),
                node => read(self, node)?,
            }
        }
    }

    fn skip(&mut self, node: Node) -> Result<(), Fault> {
        let mut depth = usize::from(matches!(node, Node::Mapping | Node::Sequence));
        while depth > 0 {
            match self.node()? {
                Node::Mapping | Node::Sequence => depth += 1,
                Node::End => depth -= 1,
                Node::Text(_) => {}
            }
        }
        Ok(())
    }

    fn node(&mut self) -> Result<Node, Fault> {
        while self.anchored_bytes <= limits::INDEX_ANCHORS {
            return Ok(match (self.next)()? {
                Event::Scalar { value, anchor_id, .. } => {
                    if anchor_id != 0 {
                        self.anchored_bytes += value.len();
                        self.anchors.insert(anchor_id, value.to_string());
                    }
                    Node::Text(Some(value.into_owned()))
                }
                Event::Alias { anchor_id, .. } => {
                    Node::Text(self.anchors.get(&anchor_id).filter(|text| text.len() <= limits::URL).cloned())
                }
                Event::UnresolvedAlias { .. } => Node::Text(None),
                Event::MappingStart { .. } => Node::Mapping,
                Event::SequenceStart { .. } => Node::Sequence,
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => Node::End,
                Event::Anchor { name, .. } => {
                    self.anchored_bytes += name.len() + ANCHOR_BYTES;
                    continue;
                }
                _ => continue,
            });
        }
        Err(Fault::Malformed(format!("its anchors take more than the limit of {} MiB", limits::INDEX_ANCHORS >> 20)))
    }
}
