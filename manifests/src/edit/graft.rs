//! Brings what a program added to a file it rewrote into the original, which keeps its comments and style.

use croft_syntax::yaml::outline::Shape;
use serde_json::{Value, json};

use super::{Edit, File, Node};
use crate::diagnostic::Source;
use crate::yaml;

const IDENTITY: [&str; 3] = ["/kind", "/metadata/name", "/metadata/namespace"];

impl File {
    /// This file with the objects, fields and named list items that `rewritten` adds, and the texts that it changes.
    /// `None` if that cannot be done by small edits.
    pub fn graft(&self, rewritten: &[u8]) -> Option<Vec<u8>> {
        let (mut edits, mut appended) = (Vec::new(), String::new());
        for (_, wanted) in yaml::documents(rewritten, &Source::file(&self.path)).ok()? {
            let same =
                |top: &Node, at| top.pointer(at).and_then(Node::text) == wanted.pointer(at).and_then(Value::as_str);
            match self.maps().find(|map| map.part().top == map.id && IDENTITY.iter().all(|at| same(map, at))) {
                Some(top) => top.grow(&wanted, &mut edits)?,
                None => appended += &format!("---\n{}", yaml::emit(&wanted)),
            }
        }
        if !appended.is_empty() {
            let start = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
            edits.push(Edit::insert(self.text.len(), format!("{start}{appended}").replace('\n', self.line_end())));
        }
        self.apply(&edits)
    }
}

impl<'f> Node<'f> {
    fn grow(self, wanted: &Value, edits: &mut Vec<Edit>) -> Option<()> {
        match (&self.part().shape, wanted) {
            (Shape::Scalar { value, .. }, Value::String(text)) if value != text => {
                edits.push(self.replace(value, text)?)
            }
            (Shape::Scalar { .. }, Value::Object(_) | Value::Array(_)) => return None,
            (Shape::Scalar { .. }, _) => {}
            (Shape::Map { last_key, .. }, Value::Object(fields)) => {
                let mut added = Vec::new();
                for (key, value) in fields {
                    match self.get(key) {
                        Some(node) => node.grow(value, edits)?,
                        None => added.push(self.block_after(self, (*last_key)?, &json!({key: value}))?),
                    }
                }
                // What is added deeper down at the same place must come first.
                edits.append(&mut added);
            }
            (Shape::List(_), Value::Array(items)) => {
                let (mut known, mut last) = (self.items().peekable(), None);
                let all_known = self.items().count() == items.len();
                for item in items {
                    let is_it =
                        |node: &Node| all_known || node.get("name").and_then(Node::text) == item["name"].as_str();
                    match (known.next_if(is_it), last) {
                        (Some(node), _) => node.grow(item, edits).map(|()| last = Some(node))?,
                        (None, Some(last)) => edits.push(self.block_after(last, self.first_dash()?, &json!([item]))?),
                        (None, None) => {
                            let dash = self.first_dash()?;
                            let line = self.new_line_at(dash);
                            edits.push(Edit::insert(dash, yaml::emit(&json!([item])).replace('\n', &line)));
                        }
                    }
                }
                return known.peek().is_none().then_some(());
            }
            _ => return None,
        }
        Some(())
    }

    /// Writes `value` in block style on the lines after `node`, in the column of `column`.
    fn block_after(self, node: Node<'f>, column: usize, value: &Value) -> Option<Edit> {
        let line = self.new_line_at(column);
        Some(Edit::insert(node.end_of_last_line()?, format!("\n{}", yaml::emit(value).trim_end()).replace('\n', &line)))
    }

    /// Known only for a block that ends in a scalar of one line.
    fn end_of_last_line(self) -> Option<usize> {
        let last = self.fields().next_back().map(|(_, value)| value).or(self.items().last());
        let (part, text) = (self.part(), &self.file.text);
        match last {
            _ if part.flow => None,
            // An alias points backwards, and its own place is not kept.
            Some(last) => (last.id > self.id).then(|| last.end_of_last_line())?,
            None if part.range.is_empty() || text.get(part.range.clone())?.contains('\n') => None,
            None => Some(text.get(part.range.end..)?.find(['\r', '\n']).map_or(text.len(), |end| part.range.end + end)),
        }
    }
}
