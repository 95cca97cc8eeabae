//! The edits that can be made at a [`Node`].

use croft_syntax::yaml::outline::Shape;
use serde_json::{Value, json};

use super::{Edit, Node};
use crate::diagnostic::Source;
use crate::yaml;

const NULLS: [&str; 4] = ["~", "null", "Null", "NULL"];

impl Node<'_> {
    /// Replaces the last `old` in a scalar. `None` if it is not written there literally, or `new` would need escapes.
    ///
    /// A plain scalar gains quotes only if it would stop being text, as `1.10` would.
    pub fn replace(self, old: &str, new: &str) -> Option<Edit> {
        let (Shape::Scalar { value, plain }, range) = (&self.part().shape, &self.part().range) else { return None };
        let (before, after) = value.rsplit_once(old).filter(|_| !old.is_empty() && needs_no_escapes(new))?;
        let whole = format!("{before}{new}{after}");
        if *plain && !reads_as_text(&whole) {
            return Some(Edit { range: range.clone(), text: Value::from(whole).to_string() });
        }
        let start = range.start + self.file.text.get(range.clone())?.rfind(old)?;
        Some(Edit { range: start..start + old.len(), text: new.to_owned() })
    }

    /// Adds a text field to a map that has at least one.
    pub fn add_field(self, key: &str, value: &str) -> Option<Edit> {
        let Shape::Map { last_key: Some(at), .. } = self.part().shape else { return None };
        let text = match self.part().flow {
            true => format!("{}: {}, ", Value::from(key), Value::from(value)),
            false => format!("{}: {}{}", scalar(key), scalar(value), self.new_line_at(at)),
        };
        Some(Edit::insert(at, text))
    }

    /// Adds a map of text fields to the list under `key`, and the list too if a document's top map lacks it.
    pub fn add_item(self, key: &str, fields: &[(&str, &str)]) -> Option<Vec<Edit>> {
        let block = |line: &str| {
            let fields: Vec<_> =
                fields.iter().map(|(key, value)| format!("{}: {}", scalar(key), scalar(value))).collect();
            format!("- {}", fields.join(&format!("{line}  ")))
        };
        let Some(list) = self.get(key) else {
            let (part, text) = (self.part(), &self.file.text);
            if part.top != self.id || part.flow {
                return None;
            }
            let whole = text.get(..part.range.end)?;
            let end = whole.strip_suffix('\n').map_or(whole, |rest| rest.strip_suffix('\r').unwrap_or(rest)).len();
            let line = self.new_line_at(part.range.start);
            // Two edits, so that several items can share the first.
            return Some(vec![
                Edit::insert(end, format!("{line}{}:", scalar(key))),
                Edit::insert(end, format!("{line}{}", block(&line))),
            ]);
        };
        let (Shape::List(items), start) = (&list.part().shape, list.part().range.start) else { return None };
        if list.part().flow {
            let item: serde_json::Map<_, _> =
                fields.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
            let comma = if items.is_empty() { "" } else { ", " };
            return Some(vec![Edit::insert(start + 1, format!("{}{comma}", Value::from(item)))]);
        }
        let dash = list.first_dash()?;
        let line = self.new_line_at(dash);
        Some(vec![Edit::insert(dash, format!("{}{line}", block(&line)))])
    }

    /// Whether it is null or the empty text.
    pub fn is_blank(self) -> bool {
        matches!(&self.part().shape, Shape::Scalar { value, plain } if value.is_empty() || *plain && NULLS.contains(&&**value))
    }

    /// Sets the text at the end of the keys `path` below this map, and adds the keys that are missing.
    /// `None` if there is a value already, or `value` would need escapes.
    ///
    /// ```
    /// let file = croft_manifests::edit::File::parse("values.yaml", b"image:\n  tag: '' # keep\n")?;
    /// let edit = file.maps().find_map(|map| map.fill(&["image", "tag"], "1.1"));
    /// assert_eq!(file.apply(&edit).unwrap(), b"image:\n  tag: '1.1' # keep\n");
    /// # Ok::<(), croft_manifests::Diagnostic>(())
    /// ```
    pub fn fill(self, path: &[&str], value: &str) -> Option<Edit> {
        let (key, below) = path.split_first().filter(|_| needs_no_escapes(value))?;
        let Some(child) = self.get(key) else { return self.add_path(path, value) };
        if !child.is_blank() {
            return child.fill(below, value);
        }
        let (range, text) = (child.part().range.clone(), &self.file.text);
        let new = if below.is_empty() && !self.part().flow { scalar(value) } else { nested(below, value).to_string() };
        match text.get(range.clone())? {
            "\"\"" | "''" if below.is_empty() => Some(Edit::insert(range.start + 1, value.to_owned())),
            written if NULLS.contains(&written) => Some(Edit { range, text: new }),
            _ if matches!(child.part().shape, Shape::Scalar { plain: true, .. }) => {
                Some(Edit::insert(self.after_colon(child)?, format!(" {new}")))
            }
            _ => None,
        }
    }

    fn add_path(self, path: &[&str], value: &str) -> Option<Edit> {
        let Shape::Map { last_key, .. } = self.part().shape else { return None };
        let (first, below) = path.split_first()?;
        let in_brackets = format!("{}: {}", Value::from(*first), nested(below, value));
        match (last_key, self.part().flow) {
            (Some(at), false) => {
                let line = self.new_line_at(at);
                let deeper =
                    (1..).zip(below).map(|(depth, key)| format!("{line}{}{}:", "  ".repeat(depth), scalar(key)));
                let deeper: String = deeper.collect();
                Some(Edit::insert(at, format!("{}:{deeper} {}{line}", scalar(first), scalar(value))))
            }
            (Some(at), true) => Some(Edit::insert(at, format!("{in_brackets}, "))),
            (None, true) => Some(Edit::insert(self.part().range.start + 1, in_brackets)),
            (None, false) => None,
        }
    }

    /// Where the value `child` of this map would be, had it been written.
    fn after_colon(self, child: Node) -> Option<usize> {
        let Shape::Map { entries, .. } = &self.part().shape else { return None };
        let [key, _] = entries.as_chunks::<2>().0.iter().find(|[_, value]| *value == child.id)?;
        let text = &self.file.text;
        let rest = text.get(self.file.outline.parts[*key].range.end..)?.trim_start_matches(' ').strip_prefix(':')?;
        Some(text.len() - rest.len())
    }

    /// Where a block list's first item starts.
    pub(super) fn first_dash(self) -> Option<usize> {
        let first = self.items().next().filter(|first| first.id > self.id && !self.part().flow)?;
        Some(self.file.text.get(..first.part().range.start)?.trim_end().strip_suffix('-')?.len())
    }

    /// The file's own line end, and spaces up to the column of `at`.
    pub(super) fn new_line_at(self, at: usize) -> String {
        let text = &self.file.text;
        let column = text.get(..at).unwrap_or_default().chars().rev().take_while(|c| !matches!(c, '\n' | '\r')).count();
        format!("{}{}", self.file.line_end(), " ".repeat(column))
    }
}

fn nested(path: &[&str], value: &str) -> Value {
    path.iter().rev().fold(value.into(), |inner, key| json!({*key: inner}))
}

fn needs_no_escapes(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-:@/[]".contains(c))
}

/// Whether `text`, written plain, is that text to kubectl and to Go's newer parser, which also knows dates.
fn reads_as_text(text: &str) -> bool {
    let is_date = text.split('-').count() == 3 && text.chars().all(|c| c.is_ascii_digit() || c == '-');
    let documents = yaml::documents(format!("key: {text}").as_bytes(), &Source::file(""));
    !is_date && documents.is_ok_and(|documents| matches!(documents.as_slice(), [(_, value)] if value["key"] == text))
}

fn scalar(text: &str) -> String {
    if reads_as_text(text) { text.to_owned() } else { Value::from(text).to_string() }
}
