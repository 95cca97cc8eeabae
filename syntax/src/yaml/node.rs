//! A document in memory. It borrows its strings, and an alias shares what it points to.

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::{Number, Value};

#[derive(Clone)]
pub struct Node<'a> {
    pub data: Data<'a>,
    /// 0 where it is not known.
    pub line: u32,
}

#[derive(Clone)]
pub enum Data<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// Finite, and not a whole number that fits [`Data::Int`].
    Float(f64),
    Text(Cow<'a, str>),
    /// Unquoted and not null, as it was written. Only [`read_verbatim`](super::read_verbatim) gives it.
    Plain(Cow<'a, str>),
    List(Rc<Vec<Node<'a>>>),
    /// Sorted by key, with no key twice.
    Map(Rc<Vec<Field<'a>>>),
}

pub type Field<'a> = (Cow<'a, str>, Node<'a>);

impl<'a> Data<'a> {
    /// A finite number as it is after Go has written it as JSON and read it back: `1.0` is `1`.
    pub fn number(float: f64) -> Self {
        float.to_string().parse().map_or(Data::Float(float), Data::Int)
    }

    pub fn list(mut items: Vec<Node<'a>>) -> Self {
        items.shrink_to_fit();
        Data::List(Rc::new(items))
    }

    /// Of two fields with one key, the later wins.
    pub fn map(mut fields: Vec<Field<'a>>) -> Self {
        fields.reverse();
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        fields.dedup_by(|a, b| a.0 == b.0);
        fields.shrink_to_fit();
        Data::Map(Rc::new(fields))
    }
}

impl<'a> Node<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Node { data: Data::Text(text.into()), line: 0 }
    }

    pub fn from_value(value: &'a Value) -> Self {
        let data = match value {
            Value::Null => Data::Null,
            Value::Bool(flag) => Data::Bool(*flag),
            Value::Number(number) => match number.as_i64() {
                Some(int) => Data::Int(int),
                None => number.as_f64().map_or(Data::Null, Data::number),
            },
            Value::String(text) => Data::Text(text.into()),
            Value::Array(items) => Data::list(items.iter().map(Node::from_value).collect()),
            Value::Object(map) => {
                Data::map(map.iter().map(|(key, value)| (key.into(), Node::from_value(value))).collect())
            }
        };
        Node { data, line: 0 }
    }

    pub fn to_value(&self) -> Value {
        match &self.data {
            Data::Null => Value::Null,
            Data::Bool(flag) => Value::Bool(*flag),
            Data::Int(int) => Value::from(*int),
            Data::Float(float) => Number::from_f64(*float).map_or(Value::Null, Value::Number),
            Data::Text(text) => Value::String(text.to_string()),
            Data::Plain(text) => super::resolve_plain(text),
            Data::List(items) => items.iter().map(Node::to_value).collect(),
            Data::Map(fields) => fields.iter().map(|(key, node)| (key.to_string(), node.to_value())).collect(),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Data::Text(text) = &self.data { Some(text) } else { None }
    }

    pub fn fields(&self) -> Option<&[Field<'a>]> {
        if let Data::Map(fields) = &self.data { Some(fields) } else { None }
    }

    fn search(&self, key: &str) -> Option<Result<usize, usize>> {
        Some(self.fields()?.binary_search_by(|field| field.0.as_ref().cmp(key)))
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        Some(&self.fields()?[self.search(key)?.ok()?].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node<'a>> {
        let index = self.search(key)?.ok()?;
        Some(&mut self.fields_mut()?[index].1)
    }

    /// Sets a field. Does nothing to what is not a map.
    pub fn insert(&mut self, key: &'a str, node: Node<'a>) {
        match (self.search(key), self.fields_mut()) {
            (Some(Ok(index)), Some(fields)) => fields[index].1 = node,
            (Some(Err(index)), Some(fields)) => fields.insert(index, (key.into(), node)),
            _ => {}
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Node<'a>> {
        let index = self.search(key)?.ok()?;
        Some(self.fields_mut()?.remove(index).1)
    }

    fn fields_mut(&mut self) -> Option<&mut Vec<Field<'a>>> {
        if let Data::Map(fields) = &mut self.data { Some(Rc::make_mut(fields)) } else { None }
    }

    /// The first string value, at any depth, that `wanted` accepts.
    pub fn find_text(&self, wanted: &dyn Fn(&str) -> bool) -> Option<&Node<'a>> {
        match &self.data {
            Data::Text(text) => wanted(text).then_some(self),
            Data::List(items) => items.iter().find_map(|item| item.find_text(wanted)),
            Data::Map(fields) => fields.iter().find_map(|(_, node)| node.find_text(wanted)),
            _ => None,
        }
    }
}

impl serde::Serialize for Node<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.data {
            Data::Null => serializer.serialize_unit(),
            Data::Bool(flag) => serializer.serialize_bool(*flag),
            Data::Int(int) => serializer.serialize_i64(*int),
            Data::Float(float) => serializer.serialize_f64(*float),
            Data::Text(text) => serializer.serialize_str(text),
            Data::Plain(text) => super::resolve_plain(text).serialize(serializer),
            Data::List(items) => serializer.collect_seq(items.iter()),
            Data::Map(fields) => serializer.collect_map(fields.iter().map(|(key, node)| (key, node))),
        }
    }
}
