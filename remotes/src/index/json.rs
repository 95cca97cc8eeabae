//! An index in JSON, as `helm repo index --json` writes it, read entry by entry.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess};

use super::{Entry, Fault, Visitor};
use crate::limits;

pub(super) fn parse(reader: impl BufRead, visitor: Visitor) -> Result<(), Fault> {
    let unparsed = Cell::new(0);
    let reader = io::BufReader::new(Metered { reader, unparsed: &unparsed });
    let part = Part { level: Level::Index, visitor, unparsed: &unparsed };
    match part.deserialize(&mut serde_json::Deserializer::from_reader(reader)) {
        Ok(()) => Ok(()),
        Err(_) if unparsed.get() > limits::INDEX_VALUE => Err(Fault::long_value()),
        Err(error) if error.is_io() => Err(Fault::Read(error.into())),
        Err(error) => Err(Fault::Malformed(error.to_string())),
    }
}

/// Fails once too much has been read since the last entry.
struct Metered<'a, R> {
    reader: R,
    unparsed: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.unparsed.set(self.unparsed.get() + length as u64);
        if self.unparsed.get() > limits::INDEX_VALUE { Err(io::ErrorKind::InvalidData.into()) } else { Ok(length) }
    }
}

#[derive(Deserialize)]
struct Listed {
    version: Option<String>,
    digest: Option<String>,
    urls: Option<Vec<String>>,
}

enum Level {
    Index,
    Entries,
    Chart(String),
}

struct Part<'a> {
    level: Level,
    visitor: Visitor<'a>,
    unparsed: &'a Cell<u64>,
}

impl Part<'_> {
    fn inner(&mut self, level: Level) -> Part<'_> {
        self.unparsed.set(0);
        Part { level, visitor: self.visitor, unparsed: self.unparsed }
    }
}

impl<'de> DeserializeSeed<'de> for Part<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for Part<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("charts and their versions")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        let mut lacks_api_version = matches!(self.level, Level::Index);
        while let Some(key) = map.next_key::<String>()? {
            lacks_api_version &= key != "apiVersion";
            match self.level {
                Level::Index if key == "entries" => map.next_value_seed(self.inner(Level::Entries))?,
                Level::Entries => map.next_value_seed(self.inner(Level::Chart(key)))?,
                _ => map.next_value().map(|IgnoredAny| ())?,
            }
        }
        if lacks_api_version { Err(de::Error::custom("it has no apiVersion")) } else { Ok(()) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Level::Chart(name) = &self.level else { return Err(de::Error::custom("its entries are a list")) };
        while let Some(listed) = list.next_element::<Option<Listed>>()? {
            self.unparsed.set(0);
            let entry = listed.and_then(|it| Entry::new(name, it.version, it.digest, it.urls?.into_iter().next()));
            entry.iter().for_each(&mut *self.visitor);
        }
        Ok(())
    }
}
