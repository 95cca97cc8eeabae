//! What a scalar means to kubectl, whose YAML library follows YAML 1.1 with Go's number syntax.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::node::{Data, Node};

/// A scalar that has no JSON form.
#[derive(Debug, thiserror::Error)]
pub(super) enum ScalarError {
    #[error("the value does not fit its tag")]
    WrongTag,
    #[error("the `!!binary` value is not base64 of UTF-8 text")]
    NotBinary,
    #[error("JSON has no infinity and no NaN")]
    NotFinite,
    #[error("a null, or a number this large, cannot be a key")]
    BadKey,
}

#[derive(Clone)]
pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// Past `i64`.
    Unsigned(u64),
    Float(f64),
    Text(Cow<'a, str>),
    /// Unquoted, and left to the caller to resolve.
    Plain(Cow<'a, str>),
}

/// Keys of different types stay apart in Go's map even if they turn into one string afterwards.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyType {
    Bool,
    Int,
    Float,
    Text,
}

/// How a scalar was written.
pub(super) enum Form<'t> {
    Plain,
    /// Quoted, a block, or with a tag that is not YAML's own.
    Text,
    /// With `!!` and this name.
    Tagged(&'t str),
}

impl<'a> Scalar<'a> {
    pub fn resolve(text: Cow<'a, str>, form: Form<'_>) -> Result<Self, ScalarError> {
        match form {
            Form::Plain => Ok(plain(&text).unwrap_or(Scalar::Text(text))),
            Form::Tagged("binary") => {
                let bytes = STANDARD.decode(text.replace(['\n', '\r'], "")).ok();
                let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or(ScalarError::NotBinary)?;
                Ok(Scalar::Text(text.into()))
            }
            Form::Tagged(tag @ ("null" | "bool" | "int" | "float")) => match (tag, plain(&text)) {
                ("float", Some(Scalar::Int(int))) => Ok(Scalar::Float(int as f64)),
                ("null", Some(scalar @ Scalar::Null))
                | ("bool", Some(scalar @ Scalar::Bool(_)))
                | ("int", Some(scalar @ (Scalar::Int(_) | Scalar::Unsigned(_))))
                | ("float", Some(scalar @ Scalar::Float(_))) => Ok(scalar),
                _ => Err(ScalarError::WrongTag),
            },
            Form::Text | Form::Tagged(_) => Ok(Scalar::Text(text)),
        }
    }

    pub fn verbatim(text: Cow<'a, str>, is_plain: bool) -> Self {
        match is_plain {
            true if matches!(plain(&text), Some(Scalar::Null)) => Scalar::Null,
            true => Scalar::Plain(text),
            false => Scalar::Text(text),
        }
    }

    pub fn into_data(self) -> Result<Data<'a>, ScalarError> {
        Ok(match self {
            Scalar::Null => Data::Null,
            Scalar::Bool(flag) => Data::Bool(flag),
            Scalar::Int(int) => Data::Int(int),
            Scalar::Unsigned(int) => Data::Float(int as f64),
            Scalar::Float(float) if float.is_finite() => Data::number(float),
            Scalar::Float(_) => return Err(ScalarError::NotFinite),
            Scalar::Text(text) => Data::Text(text),
            Scalar::Plain(text) => Data::Plain(text),
        })
    }

    pub fn into_key(self) -> Result<(Cow<'a, str>, KeyType), ScalarError> {
        Ok(match self {
            Scalar::Null | Scalar::Unsigned(_) => return Err(ScalarError::BadKey),
            Scalar::Bool(flag) => (flag.to_string().into(), KeyType::Bool),
            Scalar::Int(int) => (int.to_string().into(), KeyType::Int),
            Scalar::Float(float) => (float_key(float as f32).into(), KeyType::Float),
            Scalar::Text(text) | Scalar::Plain(text) => (text, KeyType::Text),
        })
    }
}

/// The meaning of unquoted text. Infinity and NaN, which JSON lacks, stay text.
pub fn resolve_plain(text: &str) -> Value {
    let data = plain(text).and_then(|scalar| scalar.into_data().ok());
    data.map_or_else(|| text.into(), |data| Node { data, line: 0 }.to_value())
}

/// The boolean that `text` is in YAML 1.1, which also has `yes` and `off`.
pub fn boolean(text: &str) -> Option<bool> {
    if let Scalar::Bool(flag) = plain(text)? { Some(flag) } else { None }
}

/// The meaning of unquoted text, unless it is a string.
fn plain(text: &str) -> Option<Scalar<'static>> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Scalar::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Scalar::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
        _ => match text.as_bytes()[0] {
            b'.' if underscores_part_digits(text) => float(&text.replace('_', ""))?,
            b'0'..=b'9' | b'+' | b'-' => {
                let text = if text.contains('_') { Cow::Owned(text.replace('_', "")) } else { Cow::Borrowed(text) };
                integer(&text).or_else(|| float(&text))?
            }
            _ => return None,
        },
    })
}

fn underscores_part_digits(text: &str) -> bool {
    let digit_at = |index: usize| text.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
    text.match_indices('_').all(|(index, _)| digit_at(index.wrapping_sub(1)) && digit_at(index + 1))
}

/// Go's `ParseInt` with base 0, then its `ParseUint`.
fn integer(text: &str) -> Option<Scalar<'static>> {
    if let Some(int) = text.strip_prefix("0b").and_then(|digits| i64::from_str_radix(digits, 2).ok()) {
        return Some(Scalar::Int(int));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (digits, radix) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&unsigned[2..], 16),
        [b'0', b'o' | b'O', ..] => (&unsigned[2..], 8),
        [b'0', b'b' | b'B', ..] => (&unsigned[2..], 2),
        [b'0', ..] => (unsigned, 8),
        _ => (unsigned, 10),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let value = if text.starts_with('-') { -i128::from(magnitude) } else { i128::from(magnitude) };
    match i64::try_from(value) {
        Ok(int) => Some(Scalar::Int(int)),
        Err(_) => (text == unsigned).then_some(Scalar::Unsigned(magnitude)),
    }
}

/// Rust reads the same decimal forms as Go. Its words for infinity and NaN, and an overflow, are strings here.
fn float(text: &str) -> Option<Scalar<'static>> {
    text.parse().ok().filter(|float: &f64| float.is_finite()).map(Scalar::Float)
}

/// Go's `FormatFloat(float, 'g', -1, 32)`.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => float.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if float.is_nan() => ".nan".to_owned(),
        None => if float > 0.0 { ".inf" } else { "-.inf" }.to_owned(),
    }
}
