//! Parser events to documents: anchors, merge keys, duplicate keys and the limits.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Span, StrInput, Tag};

use super::node::{Data, Field, Node};
use super::pasted::{self, NO_BREAK_SPACE};
use super::repair;
use super::scalar::{Form, KeyType, Scalar, ScalarError};
use super::{DuplicateKey, Error, ErrorKind as Kind, Limits};

/// An anchor takes as much memory as this many values.
const ANCHOR_VALUES: usize = 3;
const QUOTE_IT: &str = "put it in quotes if it is meant as text";

/// What scalars are taken to mean.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Kubectl,
    /// See [`read_verbatim`](super::read_verbatim).
    Verbatim,
}

pub(super) enum Failure {
    Scan(ScanError),
    Refused(Error),
    /// The parser took the colon that ends this text for the start of a value, as in `[host:]`. kubectl does not.
    TrailingColon(Range<usize>),
}

#[derive(Clone)]
enum Parsed<'a> {
    /// Not yet a [`Node`], because it reads differently as a key.
    Scalar(Scalar<'a>),
    MergeKey,
    Collection(Data<'a>),
}

struct Anchored<'a> {
    parsed: Parsed<'a>,
    bytes: usize,
    height: usize,
}

struct Written<'a> {
    field: Field<'a>,
    /// Absent for a field that a merge key brought in.
    key: Option<(KeyType, Marker)>,
}

pub(super) struct Composer<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    dialect: Dialect,
    limits: Limits,
    lines_before: u32,
    anchors: HashMap<usize, Anchored<'a>>,
    values: usize,
    /// The size so far, with aliases expanded.
    bytes: usize,
    /// The greatest depth reached in the value that is being read.
    deepest: usize,
    pub alias_budget: usize,
    pub duplicate_keys: Vec<DuplicateKey>,
}

impl<'a> Composer<'a> {
    pub fn new(text: &'a str, dialect: Dialect, limits: Limits, lines_before: u32, alias_budget: usize) -> Self {
        Composer {
            parser: Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false }),
            text,
            dialect,
            limits,
            lines_before,
            anchors: HashMap::new(),
            values: 0,
            bytes: 0,
            deepest: 0,
            alias_budget,
            duplicate_keys: Vec::new(),
        }
    }

    /// The text's one document, unless it is empty.
    pub fn document(&mut self) -> Result<Option<Node<'a>>, Failure> {
        let mut document = None;
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(document.filter(|node: &Node| !node.is_null())),
                (event, at) if event.is_node() && document.is_some() => {
                    let message = "this follows the end of a document, where kubectl would drop it without a word";
                    return Err(self.refuse(at, message, "start it with a `---` line"));
                }
                (event, at) if event.is_node() => document = Some(self.value(event, at, 0)?),
                _ => {}
            }
        }
    }

    /// All of the text's documents that are not empty.
    pub fn documents(&mut self) -> Result<Vec<Node<'a>>, Failure> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(documents),
                (event, at) if event.is_node() => {
                    documents.extend(Some(self.value(event, at, 0)?).filter(|node| !node.is_null()))
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Marker), Failure> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                if let (Event::Scalar { style, .. }, Dialect::Kubectl) = (&event, self.dialect) {
                    self.check_spelling(*style, span)?;
                }
                Ok((event, span.start))
            }
            Some(Err(error)) => Err(Failure::Scan(error)),
            None => Err(self.refuse(Marker::new(0, 1, 0), "the document ends too early", "complete it")),
        }
    }

    /// Catches the scalars that the parser accepts, but reads differently from kubectl.
    fn check_spelling(&self, style: ScalarStyle, span: Span) -> Result<(), Failure> {
        let Some(range) = span.byte_range().filter(|range| !range.is_empty()) else { return Ok(()) };
        let quoted = style.is_single_quoted() || style.is_double_quoted();
        if self.text.get(range.clone()).is_some_and(|written| repair::has_ambiguous_separator(written, quoted)) {
            let message = "the value has a Unicode line or paragraph separator, which YAML readers disagree on";
            return Err(self.refuse(span.start, message, "remove it, or write `\\L` or `\\P` in double quotes"));
        }
        match self.text.get(range.end..).filter(|_| style.is_plain()).and_then(repair::trailing_colon) {
            Some(length) => Err(Failure::TrailingColon(range.start..range.end + length)),
            None => Ok(()),
        }
    }

    fn value(&mut self, event: Event<'a>, at: Marker, depth: usize) -> Result<Node<'a>, Failure> {
        self.values += 1;
        if self.values > self.limits.values {
            return Err(self.past_limit(at, self.limits.too_many_values()));
        }
        let data = match self.parse(event, at, depth)? {
            Parsed::Scalar(scalar) => scalar.into_data().map_err(|error| self.bad_scalar(at, error))?,
            Parsed::MergeKey => Data::Text("<<".into()),
            Parsed::Collection(data) => data,
        };
        Ok(Node { data, line: self.line(at) })
    }

    /// `depth` is the number of lists and maps around the value.
    fn parse(&mut self, event: Event<'a>, at: Marker, depth: usize) -> Result<Parsed<'a>, Failure> {
        let anchor = event.anchor_id();
        let (bytes_before, deepest_before) = (self.bytes, std::mem::replace(&mut self.deepest, depth));
        self.bytes += self.limits.value_bytes;
        let parsed = match event {
            Event::Scalar { value, style, tag, .. } => {
                self.bytes += value.len();
                match form(style, tag.as_deref()) {
                    Form::Plain | Form::Tagged("merge") if value == "<<" => Parsed::MergeKey,
                    // The parser gives an omitted value as `~`.
                    Form::Text | Form::Tagged("str") if style.is_omitted() => Parsed::Scalar(Scalar::Text("".into())),
                    form if self.dialect == Dialect::Verbatim => Parsed::Scalar(Scalar::verbatim(
                        value,
                        style.is_plain() && !matches!(form, Form::Tagged("str")),
                    )),
                    form => Parsed::Scalar(Scalar::resolve(value, form).map_err(|error| self.bad_scalar(at, error))?),
                }
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, at, depth)?,
            Event::SequenceStart { .. } => Parsed::Collection(self.list(at, depth + 1)?),
            Event::MappingStart { .. } => Parsed::Collection(self.map(at, depth + 1)?),
            _ => return Err(self.refuse(at, "a value is missing", "complete the document")),
        };
        if let Some(id) = anchor {
            self.values += ANCHOR_VALUES;
            let (bytes, height) = (self.bytes - bytes_before, self.deepest - depth);
            self.anchors.insert(id, Anchored { parsed: parsed.clone(), bytes, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(parsed)
    }

    fn reach(&mut self, at: Marker, depth: usize) -> Result<(), Failure> {
        self.deepest = self.deepest.max(depth);
        if depth > self.limits.depth { Err(self.past_limit(at, self.limits.too_deep())) } else { Ok(()) }
    }

    fn alias(&mut self, id: usize, at: Marker, depth: usize) -> Result<Parsed<'a>, Failure> {
        let Some(anchored) = self.anchors.get(&id) else {
            return Err(self.refuse(at, "the alias is inside its own anchor", "point it at another anchor"));
        };
        let Some(left) = self.alias_budget.checked_sub(anchored.bytes) else {
            let message = format!("the file's aliases expand to more than {} MiB", self.limits.alias_bytes >> 20);
            return Err(self.past_limit(at, message));
        };
        let (parsed, height) = (anchored.parsed.clone(), anchored.height);
        self.bytes += anchored.bytes;
        self.alias_budget = left;
        self.reach(at, depth + height)?;
        Ok(parsed)
    }

    fn list(&mut self, start: Marker, depth: usize) -> Result<Data<'a>, Failure> {
        self.reach(start, depth)?;
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Data::list(items)),
                (event, at) => items.push(self.value(event, at, depth)?),
            }
        }
    }

    fn map(&mut self, start: Marker, depth: usize) -> Result<Data<'a>, Failure> {
        self.reach(start, depth)?;
        let mut written = Vec::new();
        loop {
            let (event, key_at) = self.next()?;
            let key = match event {
                Event::MappingEnd { .. } => return self.finish_map(written),
                event => match self.parse(event, key_at, depth)? {
                    Parsed::Scalar(key) => Some(key.into_key().map_err(|error| self.bad_scalar(key_at, error))?),
                    Parsed::MergeKey => None,
                    Parsed::Collection(_) => {
                        let remedy = "if this is a `{{ template }}`, put it in quotes or render the file first";
                        return Err(self.refuse(key_at, "a list or map cannot be a key", remedy));
                    }
                },
            };
            let (event, at) = self.next()?;
            let mut value = self.value(event, at, depth)?;
            if self.dialect == Dialect::Verbatim {
                value.line = self.line(key_at);
            }
            if let Some((key, key_type)) = key {
                written.push(Written { field: (key, value), key: Some((key_type, key_at)) });
                continue;
            }
            // A merge overwrites the keys before it, and the first map of a list wins.
            let maps = if let Data::List(maps) = &value.data { maps.as_slice() } else { std::slice::from_ref(&value) };
            for map in maps.iter().rev() {
                let refusal = || self.refuse(at, "`<<` merges only maps", "give it a map, or a list of maps");
                let fields = map.fields().ok_or_else(refusal)?;
                written.extend(fields.iter().map(|field| Written { field: field.clone(), key: None }));
            }
        }
    }

    fn finish_map(&mut self, mut written: Vec<Written<'a>>) -> Result<Data<'a>, Failure> {
        written.sort_by(|a, b| a.field.0.cmp(&b.field.0));
        for same_key in written.chunk_by(|a, b| a.field.0 == b.field.0) {
            let mut keys = same_key.iter().filter_map(|written| written.key);
            let Some((first_type, first_at)) = keys.next() else { continue };
            for (key_type, at) in keys {
                let line = self.line(first_at);
                if key_type != first_type {
                    let message = format!("this key and the one on line {line} become the same string");
                    return Err(self.refuse(at, &message, "put both in quotes, or remove one"));
                }
                if self.duplicate_keys.len() < self.limits.duplicate_keys {
                    let key = same_key[0].field.0.to_string();
                    self.duplicate_keys.push(DuplicateKey {
                        key,
                        line: self.line(at),
                        column: column(at),
                        first_line: line,
                    });
                }
            }
        }
        // `collect` would reuse the larger allocation, and shrinking that leaves holes that double the peak memory.
        let mut fields = Vec::with_capacity(written.len());
        fields.extend(written.into_iter().map(|written| written.field));
        Ok(Data::map(fields))
    }

    fn line(&self, at: Marker) -> u32 {
        self.lines_before + at.line() as u32
    }

    fn error(&self, at: Marker, kind: Kind, message: &str, remedy: &'static str) -> Error {
        Error { column: Some(column(at)), ..Error::new(self.line(at), kind, message, remedy) }
    }

    fn refuse(&self, at: Marker, message: &str, remedy: &'static str) -> Failure {
        Failure::Refused(self.error(at, Kind::Content, message, remedy))
    }

    fn bad_scalar(&self, at: Marker, error: ScalarError) -> Failure {
        self.refuse(at, &error.to_string(), QUOTE_IT)
    }

    fn past_limit(&self, at: Marker, message: String) -> Failure {
        Failure::Refused(Error::limit(self.line(at), message))
    }

    /// The error for a failure that is not repaired.
    pub fn explain(&self, failure: Failure) -> Error {
        match failure {
            Failure::Scan(error) => self.explain_scan(&error),
            Failure::Refused(error) => error,
            Failure::TrailingColon(_) => Error::new(
                self.lines_before + 1,
                Kind::Content,
                "too many unquoted values end in a colon",
                "put them in quotes",
            ),
        }
    }

    fn explain_scan(&self, error: &ScanError) -> Error {
        let at = *error.marker();
        if let Some(line) = pasted::slash_comment(self.text) {
            let message = "this is a `//` or `/*` comment, which neither JSON nor YAML has";
            return Error::new(self.lines_before + line, Kind::Content, message, "remove it");
        }
        if let Some((line, column)) = self.tab_of(error) {
            let message = "this line is indented with a tab";
            let error = Error::new(self.lines_before + line, Kind::Grammar, message, "indent with spaces");
            return Error { column: Some(column), ..error };
        }
        let near = || pasted::lines(self.text).take(at.line()).skip(at.line().saturating_sub(2)).map(|(_, line)| line);
        let remedy = match error.kind() {
            ErrorKind::RecursionLimitExceeded => {
                return Error::limit(self.line(at), self.limits.too_deep());
            }
            _ if near().any(|line| line.contains(NO_BREAK_SPACE)) => "replace the no-break space on or above this line",
            _ if near().any(pasted::is_fence) => "remove the Markdown fence around the text",
            ErrorKind::UnexpectedCharacter { .. } => "remove it, or quote the value",
            ErrorKind::UnknownAnchor => {
                "define the anchor earlier in this document, or quote a value that starts with `*`"
            }
            ErrorKind::UnknownQuotedScalarEscape => "double the backslash, or use single quotes",
            ErrorKind::ExpectedDocumentStart => "remove any `%` directive: kubectl reads none",
            ErrorKind::TabNotAllowed
            | ErrorKind::TabInBlockIndentation
            | ErrorKind::TabInIndentation
            | ErrorKind::TabInPlainScalar
            | ErrorKind::TabAtBlockScalarStart => "indent with spaces",
            _ => "check the indentation, quotes and brackets on this line and those before it",
        };
        match error.kind() {
            // The parser's own message would show the character.
            ErrorKind::UnexpectedCharacter { .. } => {
                self.error(at, Kind::Content, "YAML does not allow this character here", remedy)
            }
            kind => self.error(at, Kind::Grammar, &kind.to_string(), remedy),
        }
    }

    /// The parser reports a tab where the value before it began, or just behind it.
    fn tab_of(&self, error: &ScanError) -> Option<(u32, u32)> {
        let line = error.marker().line() as u32;
        match error.kind() {
            ErrorKind::TabInPlainScalar => pasted::indenting_tab(self.text, line),
            ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation => {
                let (_, text) = pasted::lines(self.text).find(|(number, _)| *number == line)?;
                Some((line, text.chars().take_while(|c| c.is_whitespace()).position(|c| c == '\t')? as u32 + 1))
            }
            _ => None,
        }
    }
}

fn column(at: Marker) -> u32 {
    at.col() as u32 + 1
}

fn form(style: ScalarStyle, tag: Option<&Tag>) -> Form<'_> {
    match tag.map(Tag::parts) {
        None if style.is_plain() => Form::Plain,
        Some(("tag:yaml.org,2002:", name)) => Form::Tagged(name),
        Some(("", verbatim)) => verbatim.strip_prefix("tag:yaml.org,2002:").map_or(Form::Text, Form::Tagged),
        _ => Form::Text,
    }
}
