//! JSON values one after another, which kubectl reads and YAML does not.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::ops::ControlFlow;
use std::rc::Rc;

use serde::de::{self, DeserializeSeed, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::decode::line_feeds;
use super::node::{Data, Node};
use super::{Error, ErrorKind, Item, Limits, limits};

/// Whether `text` starts with a JSON object and is all JSON, or starts with two, which cannot be YAML.
pub(super) fn is_stream(text: &str) -> bool {
    text.trim_ascii_start().starts_with('{')
        && Deserializer::from_str(text).into_iter::<IgnoredAny>().take(2).all(|value| value.is_ok())
}

pub(super) fn read(text: &str, visit: &mut dyn FnMut(Item<'_>) -> ControlFlow<()>) {
    let mut lines = Lines { text, offset: 0, line: 1 };
    for raw in Deserializer::from_str(text).into_iter::<&RawValue>() {
        let item = match raw {
            Ok(raw) => document(raw.get(), &mut lines).map_or_else(Item::Error, Item::Document),
            Err(error) => Item::Error(explain(&error, 0)),
        };
        if !matches!(&item, Item::Document(node) if node.is_null()) && visit(item).is_break() {
            return;
        }
    }
}

fn document<'a>(raw: &'a str, lines: &mut Lines<'_>) -> Result<Node<'a>, Error> {
    #[derive(serde::Deserialize)]
    struct List<'a> {
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
    }

    let line = lines.of(raw);
    let seed = Seed { depth: 0, values: &Cell::new(0) };
    let data = seed.deserialize(&mut Deserializer::from_str(raw)).map_err(|error| explain(&error, line - 1))?;
    let mut node = Node { data, line };
    if let Some(Node { data: Data::List(items), .. }) = node.get_mut("items")
        && let Ok(list) = serde_json::from_str::<List>(raw)
    {
        for (item, raw) in Rc::make_mut(items).iter_mut().zip(list.items) {
            item.line = lines.of(raw.get());
        }
    }
    Ok(node)
}

fn explain(error: &serde_json::Error, lines_before: u32) -> Error {
    let line = lines_before + error.line() as u32;
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    if error.is_data() {
        return Error::limit(line, message.to_owned());
    }
    let remedy = "check the commas, quotes and brackets on this line and those before it";
    Error::new(line, ErrorKind::Content, format!("invalid JSON: {message}"), remedy)
}

/// Gives the lines of slices of one text, asked for in order.
struct Lines<'a> {
    text: &'a str,
    offset: usize,
    line: u32,
}

impl Lines<'_> {
    fn of(&mut self, slice: &str) -> u32 {
        let offset = slice.as_ptr().addr() - self.text.as_ptr().addr();
        self.line += line_feeds(&self.text.as_bytes()[self.offset..offset]);
        self.offset = offset;
        self.line
    }
}

/// Builds a value within the limits, which are its only errors.
#[derive(Clone, Copy)]
struct Seed<'c> {
    depth: usize,
    values: &'c Cell<usize>,
}

impl Seed<'_> {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == limits::DEPTH {
            return Err(E::custom(Limits::MANIFESTS.too_deep()));
        }
        Ok(Seed { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = Data<'de>;

    fn deserialize<D: serde::Deserializer<'de>>(self, deserializer: D) -> Result<Data<'de>, D::Error> {
        self.values.set(self.values.get() + 1);
        if self.values.get() > limits::DOCUMENT_VALUES {
            return Err(D::Error::custom(Limits::MANIFESTS.too_many_values()));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seed<'_> {
    type Value = Data<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Data<'de>, E> {
        Ok(Data::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Data<'de>, E> {
        Ok(Data::Bool(flag))
    }

    fn visit_i64<E>(self, int: i64) -> Result<Data<'de>, E> {
        Ok(Data::Int(int))
    }

    fn visit_u64<E>(self, int: u64) -> Result<Data<'de>, E> {
        Ok(i64::try_from(int).map_or(Data::Float(int as f64), Data::Int))
    }

    fn visit_f64<E>(self, float: f64) -> Result<Data<'de>, E> {
        Ok(Data::number(float))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Data<'de>, E> {
        Ok(Data::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Data<'de>, E> {
        Ok(Data::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Data<'de>, A::Error> {
        let (seed, mut items) = (self.deeper()?, Vec::new());
        while let Some(data) = access.next_element_seed(seed)? {
            items.push(Node { data, line: 0 });
        }
        Ok(Data::list(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Data<'de>, A::Error> {
        #[derive(serde::Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        let (seed, mut fields) = (self.deeper()?, Vec::new());
        while let Some(Key(key)) = access.next_key()? {
            fields.push((key, Node { data: access.next_value_seed(seed)?, line: 0 }));
        }
        Ok(Data::map(fields))
    }
}
