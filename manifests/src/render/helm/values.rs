//! `valuesInline` and a values file as one. Kustomize merges them itself, by other rules than Helm's.

use serde_json::{Map, Value};

use crate::diagnostic::{Diagnostic, Source};
use crate::yaml::{self, Data, Node};

const DIRECTIVE: &str = "$patch";

pub(super) fn merge(file: &[u8], source: &Source, inline: &Value, file_wins: bool) -> Result<Vec<u8>, Diagnostic> {
    let mut values = yaml::documents(file, source)?.into_iter().next().map_or(Map::new().into(), |(_, values)| values);
    if !values.is_object() {
        return Err(Diagnostic::render(source.clone(), "the values are not a map", "write them as `key: value`"));
    }
    let text = yaml::decode(file, source)?;
    if let Some(written) = yaml::verbatim(&text) {
        let lines: Vec<_> = if file_wins { Vec::new() } else { text.lines().collect() };
        as_kustomize_reads(&mut values, &written, &lines);
    }
    let merged = if file_wins { over(Some(inline.clone()), &values) } else { over(Some(values), inline) };
    Ok(yaml::emit(&merged.unwrap_or(Map::new().into())).into_bytes())
}

/// To Kustomize, `yes` and `on` are text; and a key with nothing after it is not there, so the chart's default holds.
fn as_kustomize_reads(value: &mut Value, written: &Node<'_>, lines: &[&str]) {
    let is_blank = |node: &Node<'_>| {
        let line = lines.get((node.line as usize).wrapping_sub(1)).and_then(|line| line.split(" #").next());
        node.is_null() && line.is_some_and(|line| line.trim_end().ends_with(':'))
    };
    match (&mut *value, &written.data) {
        (Value::Bool(flag), Data::Plain(text)) if !text.eq_ignore_ascii_case(&flag.to_string()) => {
            *value = text.as_ref().into();
        }
        (Value::Array(items), Data::List(nodes)) => {
            items.iter_mut().zip(nodes.iter()).for_each(|(item, node)| as_kustomize_reads(item, node, &[]));
        }
        (Value::Object(map), Data::Map(_)) => map.retain(|key, value| {
            let node = written.get(key);
            node.into_iter().for_each(|node| as_kustomize_reads(value, node, lines));
            !node.is_some_and(is_blank)
        }),
        _ => {}
    }
}

/// A `null` in `winner` takes the key out of the result. Helm never sees it, and so keeps its default.
fn over(loser: Option<Value>, winner: &Value) -> Option<Value> {
    let Value::Object(fields) = winner else { return Some(winner.clone()).filter(|value| !value.is_null()) };
    let mut merged = match (fields.get(DIRECTIVE).and_then(Value::as_str), loser) {
        (Some("delete"), _) => return None,
        (None | Some("merge"), Some(Value::Object(map))) => map,
        _ => Map::new(),
    };
    for (key, value) in fields.iter().filter(|(key, _)| *key != DIRECTIVE) {
        let value = over(merged.remove(key), value);
        merged.extend(value.map(|value| (key.clone(), value)));
    }
    Some(merged.into())
}
