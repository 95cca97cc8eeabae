//! The `${var...}` forms. They look like the shell's, and where the two differ these are Flux's.

use super::super::glob::Glob;

const MAX_DEPTH: usize = 16;
const MAX_PATTERN_BYTES: usize = 256;
/// More than an object can hold.
pub(super) const MAX_BYTES: usize = 2 << 20;

/// None of these quotes the text, which may be secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(super) enum ExpressionError {
    #[error("`${{` is not followed by a variable's name")]
    NoName,
    #[error("a `${{...}}` is not closed, or has a form that Flux does not know")]
    Malformed,
    #[error("a `${{var:position:length}}` has a negative length, or cuts a character in two")]
    BadRange,
    #[error("`${{...}}` is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("a pattern in `${{...}}` is longer than {MAX_PATTERN_BYTES} bytes")]
    LongPattern,
    #[error("the result is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
}

/// How a variable is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    WithDefault,
    Bare,
}

type Result<T> = std::result::Result<T, ExpressionError>;

/// `text` with its expressions replaced. What a variable holds is not looked at again.
pub(super) fn expand<'v>(text: &str, value_of: &mut dyn FnMut(&str, Use) -> &'v str) -> Result<String> {
    let mut reader = Reader { rest: text, value_of, depth: 0 };
    let mut out = String::new();
    while !reader.rest.is_empty() {
        append(&mut out, &reader.piece(&[], &["$$"])?)?;
    }
    Ok(out)
}

fn append(out: &mut String, more: &str) -> Result<()> {
    out.push_str(more);
    if out.len() > MAX_BYTES { Err(ExpressionError::TooLarge) } else { Ok(()) }
}

struct Reader<'t, 'f, 'v> {
    rest: &'t str,
    value_of: &'f mut dyn FnMut(&str, Use) -> &'v str,
    depth: usize,
}

impl<'t> Reader<'t, '_, '_> {
    /// Passes the first of `words` that comes next.
    fn take<'w>(&mut self, words: &[&'w str]) -> Option<&'w str> {
        let word = words.iter().find(|word| self.rest.starts_with(**word))?;
        self.rest = &self.rest[word.len()..];
        Some(word)
    }

    /// One expression, or the text up to the next one or to one of `stops`. Each of `escapes` stands for its second half.
    fn piece(&mut self, stops: &[char], escapes: &[&str]) -> Result<String> {
        if self.take(&["${"]).is_some() {
            return self.expression();
        }
        let mut text = String::new();
        while let Some(next) =
            self.rest.chars().next().filter(|next| !stops.contains(next) && !self.rest.starts_with("${"))
        {
            if let Some(escape) = self.take(escapes) {
                text.push_str(&escape[1..]);
            } else {
                text.push(next);
                self.rest = &self.rest[next.len_utf8()..];
            }
        }
        if text.is_empty() { Err(ExpressionError::Malformed) } else { Ok(text) }
    }

    fn name(&mut self) -> Result<&'t str> {
        let end = self.rest.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(self.rest.len());
        let name;
        (name, self.rest) = self.rest.split_at(end);
        if name.is_empty() { Err(ExpressionError::NoName) } else { Ok(name) }
    }

    /// From after `${` to after `}`.
    fn expression(&mut self) -> Result<String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(ExpressionError::TooDeep);
        }
        let is_length = self.take(&["#"]).is_some();
        let name = self.name()?;
        let result = if is_length {
            (self.value_of)(name, Use::Bare).len().to_string()
        } else if self.take(&[":=", ":-", ":?", ":+", "="]).is_some() {
            self.or_default(name)?
        } else {
            let value = (self.value_of)(name, Use::Bare);
            match self.take(&[":", ",,", ",", "^^", "^", "//", "/#", "/%", "/", "##", "#", "%%", "%"]) {
                None => value.to_owned(),
                Some(":") => self.substring(value)?,
                Some(operator @ (",," | "," | "^^" | "^")) => change_case(value, operator),
                Some(operator @ ("##" | "#" | "%%" | "%")) => trim(value, operator, &self.piece(&['}'], &[])?)?,
                Some(operator) => self.replace(value, operator)?,
            }
        };
        self.take(&["}"]).ok_or(ExpressionError::Malformed)?;
        self.depth -= 1;
        Ok(result)
    }

    fn or_default(&mut self, name: &str) -> Result<String> {
        let mut default = String::new();
        while !self.rest.starts_with('}') {
            append(&mut default, &self.piece(&['}'], &[])?)?;
        }
        let value = (self.value_of)(name, Use::WithDefault);
        Ok(if value.is_empty() { default } else { value.to_owned() })
    }

    /// Counts in bytes. With a position or length that is no number, it gives the whole value.
    fn substring(&mut self, value: &str) -> Result<String> {
        let position = self.piece(&[':', '}'], &[])?;
        let length = if self.separator(':') { Some(self.piece(&['}'], &[])?) } else { None };
        let (Ok(position), Ok(length)) = (position.parse::<i64>(), length.map(|text| text.parse::<i64>()).transpose())
        else {
            return Ok(value.to_owned());
        };
        let size = value.len() as i64;
        let start = if position < 0 { position.saturating_add(size) } else { position }.clamp(0, size);
        let end = length.map_or(size, |length| start.saturating_add(length).min(size));
        let part = usize::try_from(end).ok().and_then(|end| value.get(start as usize..end));
        part.map(str::to_owned).ok_or(ExpressionError::BadRange)
    }

    fn separator(&mut self, character: char) -> bool {
        let before = self.rest.len();
        self.rest = self.rest.trim_start_matches(character);
        self.rest.len() < before
    }

    fn replace(&mut self, value: &str, operator: &str) -> Result<String> {
        const ESCAPES: [&str; 3] = ["$$", r"\/", r"\\"];
        let old = self.piece(&['/'], &ESCAPES)?;
        if !self.separator('/') {
            return Err(ExpressionError::Malformed);
        }
        let new = if self.rest.starts_with('}') { None } else { Some(self.piece(&['}'], &ESCAPES)?) };
        let changed = match (operator, new) {
            ("/", new) => Some(value.replacen(&old, &new.unwrap_or_default(), 1)),
            ("//", new) => {
                let new = new.unwrap_or_default();
                if value.matches(&old).count().saturating_mul(new.len()) > MAX_BYTES {
                    return Err(ExpressionError::TooLarge);
                }
                Some(value.replace(&old, &new))
            }
            // With nothing to put in its place, Flux leaves a prefix or suffix.
            (_, None) => None,
            ("/#", Some(new)) => value.strip_prefix(&old).map(|tail| new + tail),
            (_, Some(new)) => value.strip_suffix(&old).map(|head| format!("{head}{new}")),
        };
        Ok(changed.unwrap_or_else(|| value.to_owned()))
    }
}

fn change_case(value: &str, operator: &str) -> String {
    let first = value.chars().next().map_or(0, char::len_utf8);
    let (head, tail) = value.split_at(if operator.len() == 2 { value.len() } else { first });
    (if operator.starts_with('^') { head.to_uppercase() } else { head.to_lowercase() }) + tail
}

fn trim(value: &str, operator: &str, pattern: &str) -> Result<String> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(ExpressionError::LongPattern);
    }
    // For a suffix Flux reverses both texts, so a pattern with `[...]` matches none.
    let oriented = |text: &str| if operator.starts_with('%') { text.chars().rev().collect() } else { text.to_owned() };
    let text = oriented(value);
    let lengths = Glob::parse(&oriented(pattern)).map(|glob| glob.matching_prefixes(&text)).unwrap_or_default();
    let mut lengths = lengths.into_iter().filter(|length| *length > 0);
    let length = if operator.len() == 2 { lengths.next_back() } else { lengths.next() };
    Ok(oriented(&text[length.unwrap_or(0)..]))
}
