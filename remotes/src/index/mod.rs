//! A chart repository's `index.yaml`, which may be far too large to hold.
//!
//! It is parsed as it arrives, and never stored. What matters of each entry goes into a *summary* in the cache, one
//! line each, and that answers every question until the server has another index.

mod json;
mod skim;
mod yaml;

use std::io::{BufRead, BufReader};

use serde::{Deserialize, Serialize};

use crate::allow::Route;
use crate::failure::{Result, refused};
use crate::load::Load;
use crate::web::{Seen, Source, failure_of, shown, unasked_304};
use crate::{digest, limits};

const BUFFER: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// One version of one chart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub name: String,
    pub version: String,
    /// The archive's.
    pub digest: Option<String>,
    /// Helm takes the first of `urls` alone. It may be relative.
    pub url: String,
}

impl Entry {
    /// `None` for an entry that cannot be installed. A digest that is not SHA-256 counts as none.
    fn new(name: &str, version: Option<String>, digest: Option<String>, url: Option<String>) -> Option<Self> {
        let digest = digest.and_then(|digest| digest::parse(&digest));
        let entry = Self { name: name.to_owned(), version: version?, digest, url: url? };
        (name.len().max(entry.version.len()) <= limits::VERSION && (1..=limits::URL).contains(&entry.url.len()))
            .then_some(entry)
    }
}

type Visitor<'a> = &'a mut dyn FnMut(&Entry);

/// Shows `visitor` each version of the chart `name`. After an error, what it has seen counts for nothing.
pub(crate) fn visit(load: &mut Load, route: &Route, name: &str, visitor: Visitor) -> Result<()> {
    let source = Source { accepts_gzip: true, ..Source::new(route, &route.target.join("index.yaml")?, limits::INDEX)? };
    let key = route.key(source.key());
    let current = load.indexes.get(&key).cloned().transpose()?;
    if let Some(summary) = current.and_then(|digest| load.shared.cache.open(&digest)) {
        return replay(summary, name, visitor);
    }
    let outcome = download(load, &source, name, visitor);
    load.indexes.extend(outcome.clone().transpose().map(|outcome| (key, outcome)));
    outcome.map(drop)
}

/// The digest of the summary, if that could be stored.
fn download(load: &mut Load, source: &Source, name: &str, visitor: Visitor) -> Result<Option<String>> {
    let former = source.last_seen(load).and_then(|seen| Some((load.shared.cache.open(&seen.digest)?, seen)));
    load.announce(shown(&source.url));
    let since = former.as_ref().map(|(_, seen)| seen.validators.clone()).unwrap_or_default();
    let Some((body, validators)) = source.open(load, &since)? else {
        let (summary, seen) = former.ok_or_else(unasked_304)?;
        return replay(summary, name, visitor).map(|()| Some(seen.digest));
    };
    let (mut draft, mut written) = (load.shared.cache.draft(), 0);
    parse(BufReader::with_capacity(BUFFER, body), &shown(&source.url), &mut |entry| {
        let line = serde_json::to_string(entry).unwrap_or_default() + "\n";
        written += line.len() as u64;
        // Aliases can make a summary far larger than its index.
        if written > limits::INDEX {
            draft.abandon()
        } else {
            draft.add(line.as_bytes())
        }
        if entry.name == name {
            visitor(entry);
        }
    })?;
    let Some(digest) = draft.finish() else { return Ok(None) };
    source.remember(load, &Seen { validators, digest: digest.clone() });
    if let Some((_, former)) = former.filter(|(_, former)| former.digest != digest) {
        load.shared.cache.discard(&former.digest);
    }
    Ok(Some(digest))
}

fn replay(summary: std::fs::File, name: &str, visitor: Visitor) -> Result<()> {
    let start = format!("{{\"name\":{},", serde_json::Value::from(name));
    for line in BufReader::with_capacity(BUFFER, summary).split(b'\n') {
        let line = line.map_err(failure_of)?;
        if line.starts_with(start.as_bytes()) {
            visitor(&serde_json::from_slice(&line).map_err(|error| failure_of(error.into()))?);
        }
    }
    Ok(())
}

/// Why an index was not read to its end.
#[derive(Debug)]
enum Fault {
    Read(std::io::Error),
    Malformed(String),
}

impl Fault {
    fn no_index() -> Self {
        Self::Malformed("it has no apiVersion".to_owned())
    }

    fn long_value() -> Self {
        Self::Malformed(format!("one of its parts is longer than the limit of {} KiB", limits::INDEX_VALUE >> 10))
    }
}

fn parse(mut reader: impl BufRead, url: &str, visitor: Visitor) -> Result<()> {
    if reader.fill_buf().map_err(failure_of)?.starts_with(BYTE_ORDER_MARK) {
        reader.consume(BYTE_ORDER_MARK.len());
    }
    let mut marks = reader.fill_buf().map_err(failure_of)?.iter().filter(|byte| !byte.is_ascii_whitespace());
    let is_json = marks.next() == Some(&b'{') && marks.next().is_none_or(|mark| *mark == b'"');
    let result = if is_json { json::parse(reader, visitor) } else { yaml::parse(skim::Skimmer::new(reader), visitor) };
    result.map_err(|fault| match fault {
        Fault::Read(error) => failure_of(error),
        Fault::Malformed(cause) => refused(
            format!("{url} is not the index of a chart repository: {}", crate::failure::excerpt(&cause)),
            "check the repository's URL",
        ),
    })
}

#[cfg(test)]
mod tests;
