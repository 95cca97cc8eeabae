//! JSON values as Go sees them.

use serde_json::{Number, Value};

/// Every number that Go reads from JSON or YAML is a float, and is printed as one.
pub(in crate::argocd::template) fn as_go_reads_it(value: &Value) -> Value {
    with_numbers(value, &|number| number.as_f64().into())
}

/// In JSON and YAML, a whole float has no fraction.
pub(super) fn as_go_writes_it(value: &Value) -> Value {
    with_numbers(value, &|number| match number.as_f64().filter(|_| number.is_f64()) {
        Some(float) if float.fract() == 0.0 && float.abs() < 1e18 => (float as i64).into(),
        _ => number.clone().into(),
    })
}

fn with_numbers(value: &Value, change: &dyn Fn(&Number) -> Value) -> Value {
    match value {
        Value::Number(number) => change(number),
        Value::Array(items) => items.iter().map(|item| with_numbers(item, change)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key, with_numbers(value, change))).collect(),
        other => other.clone(),
    }
}

/// As `%v` prints a value that was read from a document.
pub(in crate::argocd) fn printed(value: &Value) -> String {
    shown(&as_go_reads_it(value))
}

/// As `%v` prints it.
pub(super) fn shown(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".to_owned(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => float(number.as_f64().unwrap_or_default()),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(shown)).join(" ")),
        Value::Object(_) => {
            let entries = sorted(value).into_iter().map(|(key, value)| format!("{key}:{}", shown(value)));
            format!("map[{}]", Vec::from_iter(entries).join(" "))
        }
    }
}

fn float(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => number.to_string(),
    }
}

/// The entries of a map, by key.
pub(super) fn sorted(map: &Value) -> Vec<(&String, &Value)> {
    let mut entries = Vec::from_iter(map.as_object().into_iter().flatten());
    entries.sort_by_key(|(key, _)| *key);
    entries
}

pub(super) fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

/// Go's word for its type.
pub(super) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "invalid",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_f64() => "float64",
        Value::Number(_) => "int",
        Value::String(_) => "string",
        Value::Array(_) => "slice",
        Value::Object(_) => "map",
    }
}

/// As Sprig makes a whole number of anything.
pub(super) fn whole(value: &Value) -> i64 {
    match value {
        Value::Number(number) => number.as_i64().unwrap_or_else(|| number.as_f64().unwrap_or_default() as i64),
        Value::String(text) => text.parse().unwrap_or_default(),
        Value::Bool(flag) => (*flag).into(),
        _ => 0,
    }
}

/// About the bytes that it takes. Absent if it is nested more than `depth` deep.
pub(super) fn size(value: &Value, depth: usize) -> Option<usize> {
    let inner = depth.checked_sub(1)?;
    let own = match value {
        Value::String(text) => Some(text.len()),
        Value::Array(items) => items.iter().map(|item| size(item, inner)).sum(),
        Value::Object(fields) => fields.iter().map(|(key, value)| Some(key.len() + size(value, inner)?)).sum(),
        _ => Some(0),
    };
    Some(own? + size_of::<Value>())
}
