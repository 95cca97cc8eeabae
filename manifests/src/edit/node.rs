//! Finding values in a [`File`].

use croft_syntax::yaml::outline::{Part, Shape};

use super::File;

/// A scalar, list or map in a [`File`].
#[derive(Clone, Copy)]
pub struct Node<'f> {
    pub(super) file: &'f File,
    pub(super) id: usize,
}

impl<'f> Node<'f> {
    pub(super) fn part(self) -> &'f Part {
        &self.file.outline.parts[self.id]
    }

    fn other(self, id: usize) -> Node<'f> {
        Node { id, ..self }
    }

    /// A scalar's text, whatever type it would resolve to.
    pub fn text(self) -> Option<&'f str> {
        if let Shape::Scalar { value, .. } = &self.part().shape { Some(value) } else { None }
    }

    /// A map's keys and values, merged ones included. Nothing for a list or a scalar.
    pub fn fields(self) -> impl DoubleEndedIterator<Item = (&'f str, Node<'f>)> {
        let entries = if let Shape::Map { entries, .. } = &self.part().shape { entries.as_slice() } else { &[] };
        let (pairs, _) = entries.as_chunks::<2>();
        pairs.iter().filter_map(move |[key, value]| Some((self.other(*key).text()?, self.other(*value))))
    }

    /// A list's items. Nothing for a map or a scalar.
    pub fn items(self) -> impl Iterator<Item = Node<'f>> {
        let items = if let Shape::List(items) = &self.part().shape { items.as_slice() } else { &[] };
        items.iter().map(move |id| self.other(*id))
    }

    /// The value of a map's key, as kubectl would resolve it.
    pub fn get(self, key: &str) -> Option<Node<'f>> {
        self.fields().rfind(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The value at a JSON pointer.
    pub fn pointer(self, pointer: &str) -> Option<Node<'f>> {
        croft_syntax::pointer::steps(pointer)
            .try_fold(self, |node, step| node.get(&step).or_else(|| node.items().nth(step.parse().ok()?)))
    }

    /// The top value of the document that this is in.
    pub fn document(self) -> Node<'f> {
        self.other(self.part().top)
    }
}
