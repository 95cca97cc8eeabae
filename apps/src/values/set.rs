//! Helm's `--set`: `a.b=1,list={x,y},items[0].name=z`, with `\` before a character that is meant as it is.

use std::iter::Peekable;
use std::str::Chars;

use croft_syntax::pointer;
use serde_json::{Map, Value};

const MAX_INDEX: usize = 1000;
const MAX_STEPS: usize = 30;

/// What a value's text becomes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Typing {
    /// As with `--set`: whole numbers, booleans and `null` get their types.
    Guessed,
    /// As with `--set-string`.
    Text,
    /// As with `--set-literal`: all of it is one string, commas and braces included.
    Literal,
}

/// None of these quotes the text, which may be half of a password that held a comma.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SetError {
    #[error("Helm reads a comma in the value as the start of another `key=value`")]
    Comma,
    #[error("Helm reads a value that starts with `{{` as a list, and this one has no `}}`")]
    OpenList,
    #[error("the path has an empty key, an index that is not a number up to {MAX_INDEX}, or over {MAX_STEPS} steps")]
    BadPath,
    #[error("the path leads through a value that is no map or list")]
    Clash,
}

enum Step {
    Key(String),
    Index(usize),
}

type Text<'a> = Peekable<Chars<'a>>;

/// Does what `path=value` does on Helm's command line. Gives the JSON pointers of what it has set.
pub(crate) fn set(values: &mut Value, path: &str, value: &str, typing: Typing) -> Result<Vec<String>, SetError> {
    let argument = format!("{path}={value}");
    let (mut rest, mut pointers) = (argument.chars().peekable(), Vec::new());
    while rest.peek().is_some() {
        let (slot, at) = descend(values, steps(&mut rest)?)?;
        *slot = read_value(&mut rest, typing)?;
        pointers.push(at);
    }
    Ok(pointers)
}

/// The place at the end of `steps`, made if it is missing, and its JSON pointer.
fn descend(mut slot: &mut Value, steps: Vec<Step>) -> Result<(&mut Value, String), SetError> {
    let (mut at, mut is_item) = (String::new(), false);
    for step in steps {
        let empty = if matches!(step, Step::Key(_)) { Value::Object(Map::new()) } else { Value::Array(Vec::new()) };
        if slot.is_null() || (is_item && empty.is_object() && !slot.is_object()) {
            *slot = empty;
        }
        is_item = matches!(step, Step::Index(_));
        (slot, at) = match (slot, step) {
            (Value::Object(fields), Step::Key(key)) => {
                let here = pointer::join(&at, &key);
                (fields.entry(key).or_insert(Value::Null), here)
            }
            (Value::Array(items), Step::Index(index)) => {
                items.resize(items.len().max(index + 1), Value::Null);
                (&mut items[index], format!("{at}/{index}"))
            }
            _ => return Err(SetError::Clash),
        };
    }
    Ok((slot, at))
}

/// Reads up to and including the first unescaped one of `stops`.
fn until(rest: &mut Text<'_>, stops: &[char]) -> (String, Option<char>) {
    let mut text = String::new();
    while let Some(character) = rest.next() {
        match character {
            '\\' => text.extend(rest.next()),
            stop if stops.contains(&stop) => return (text, Some(stop)),
            other => text.push(other),
        }
    }
    (text, None)
}

/// Reads up to and including the `=`.
fn steps(rest: &mut Text<'_>) -> Result<Vec<Step>, SetError> {
    let (mut steps, mut stop) = (Vec::new(), Some('.'));
    while steps.len() <= MAX_STEPS {
        match stop {
            Some('=') => return Ok(steps),
            Some('.') => {
                let key;
                (key, stop) = until(rest, &['=', '[', ',', '.']);
                if matches!(stop, None | Some(',')) {
                    return Err(SetError::Comma);
                }
                steps.push(Step::Key(Some(key).filter(|key| !key.is_empty()).ok_or(SetError::BadPath)?));
            }
            Some('[') => {
                let index = until(rest, &[']']).0.parse().ok().filter(|index| *index <= MAX_INDEX);
                steps.push(Step::Index(index.ok_or(SetError::BadPath)?));
                stop = rest.next();
            }
            _ => break,
        }
    }
    Err(SetError::BadPath)
}

fn read_value(rest: &mut Text<'_>, typing: Typing) -> Result<Value, SetError> {
    if typing == Typing::Literal {
        return Ok(Value::String(rest.collect()));
    }
    if rest.next_if_eq(&'{').is_none() {
        return Ok(typed(until(rest, &[',']).0, typing));
    }
    let mut items = Vec::new();
    loop {
        let (item, stop) = until(rest, &[',', '}']);
        items.push(typed(item, typing));
        if stop.ok_or(SetError::OpenList)? == '}' {
            rest.next_if_eq(&',');
            return Ok(Value::Array(items));
        }
    }
}

fn typed(text: String, typing: Typing) -> Value {
    match text.to_ascii_lowercase().as_str() {
        _ if typing != Typing::Guessed => text.into(),
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        digits if digits == "0" || !digits.starts_with('0') => {
            digits.parse::<i64>().map_or_else(|_| text.into(), Value::from)
        }
        _ => text.into(),
    }
}
