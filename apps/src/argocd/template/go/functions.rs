//! The functions for logic, numbers, lists and maps. Each gives nothing for arguments that do not fit it.

use std::cmp::Ordering;

use serde_json::Value::{self, Array, Bool, Null, Object, String as Text};
use serde_json::{Map, json};

use super::text_functions;
use super::value::{is_true, kind, shown, sorted, whole};

pub(super) const NAMES: &str = "add add1 all and any append coalesce compact concat deepCopy default dict dig div empty \
    eq fail first ge get gt has hasKey index initial int int64 keys kindIs last le len list lt max min mod mul ne not \
    omit or pick prepend rest reverse slice sortAlpha sub ternary uniq without";

pub(super) fn exists(name: &str) -> bool {
    NAMES.split(' ').chain(text_functions::NAMES.split(' ')).any(|known| known == name)
}

pub(super) fn call(name: &str, arguments: &[Value]) -> Result<Value, String> {
    if let ("fail", [Text(message)]) = (name, arguments) {
        return Err(format!("it calls `fail`: {message}"));
    }
    let groups = [logic, numbers, lists, maps, text_functions::call];
    groups.iter().find_map(|group| group(name, arguments)).ok_or_else(|| {
        let kinds =
            arguments.iter().map(|argument| if argument.is_null() { "a missing value" } else { kind(argument) });
        format!("`{name}` cannot work on these arguments ({})", Vec::from_iter(kinds).join(", "))
    })
}

fn logic(name: &str, arguments: &[Value]) -> Option<Value> {
    let first_that_is = |wanted| arguments.iter().find(|value| is_true(value) == wanted);
    Some(match (name, arguments) {
        ("and" | "or", [.., last]) => first_that_is(name == "or").unwrap_or(last).clone(),
        ("not" | "empty", [value]) => Bool(!is_true(value)),
        ("all", _) => Bool(first_that_is(false).is_none()),
        ("any", _) => Bool(first_that_is(true).is_some()),
        ("coalesce", _) => first_that_is(true).cloned().unwrap_or_default(),
        ("default", [fallback, given @ ..]) => given.first().filter(|it| is_true(it)).unwrap_or(fallback).clone(),
        ("ternary", [yes, no, Bool(condition)]) => if *condition { yes } else { no }.clone(),
        ("eq", [value, others @ ..]) if !others.is_empty() => {
            Bool(others.iter().try_fold(false, |found, other| Some(found || are_equal(value, other)?))?)
        }
        ("ne", [a, b]) => Bool(!are_equal(a, b)?),
        ("lt", [a, b]) => Bool(order(a, b)?.is_lt()),
        ("le", [a, b]) => Bool(order(a, b)?.is_le()),
        ("gt", [a, b]) => Bool(order(a, b)?.is_gt()),
        ("ge", [a, b]) => Bool(order(a, b)?.is_ge()),
        ("kindIs", [Text(wanted), value]) => Bool(wanted == kind(value)),
        ("deepCopy", [value]) => value.clone(),
        _ => return None,
    })
}

fn are_equal(a: &Value, b: &Value) -> Option<bool> {
    match (a, b) {
        (Null, _) | (_, Null) | (Bool(_), Bool(_)) => Some(a == b),
        _ => order(a, b).map(Ordering::is_eq),
    }
}

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Text(a), Text(b)) => Some(a.cmp(b)),
        _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
    }
}

fn numbers(name: &str, arguments: &[Value]) -> Option<Value> {
    let all = arguments.iter().map(whole);
    let number = match (name, arguments) {
        ("int" | "int64", [value]) => whole(value),
        ("add", _) => all.fold(0, i64::wrapping_add),
        ("add1", [value]) => whole(value).wrapping_add(1),
        ("mul", _) => all.reduce(i64::wrapping_mul)?,
        ("sub", [a, b]) => whole(a).wrapping_sub(whole(b)),
        ("div", [a, b]) => whole(a).checked_div(whole(b))?,
        ("mod", [a, b]) => whole(a).checked_rem(whole(b))?,
        ("max", _) => all.max()?,
        ("min", _) => all.min()?,
        _ => return None,
    };
    Some(number.into())
}

fn lists(name: &str, arguments: &[Value]) -> Option<Value> {
    let position = |index: &Value| usize::try_from(index.as_u64()?).ok();
    Some(match (name, arguments) {
        ("list", _) => arguments.into(),
        ("len", [Text(text)]) => text.len().into(),
        ("len", [Array(items)]) => items.len().into(),
        ("len", [Object(fields)]) => fields.len().into(),
        ("index", [whole, steps @ ..]) => {
            let inner = steps.iter().try_fold(whole, |value, step| match (value, step) {
                (Object(fields), Text(key)) => Some(fields.get(key).unwrap_or(&Null)),
                (Array(items), index) => items.get(position(index)?),
                _ => None,
            });
            inner?.clone()
        }
        ("slice", [Array(items)]) => items.clone().into(),
        ("slice", [Array(items), from]) => items.get(position(from)?..)?.into(),
        ("slice", [Array(items), from, to]) => items.get(position(from)?..position(to)?)?.into(),
        ("first", [Array(items)]) => items.first().cloned().unwrap_or_default(),
        ("last", [Array(items)]) => items.last().cloned().unwrap_or_default(),
        ("rest", [Array(items)]) => items.get(1..).unwrap_or_default().into(),
        ("initial", [Array(items)]) => items[..items.len().saturating_sub(1)].into(),
        ("reverse", [Array(items)]) => items.iter().rev().cloned().collect(),
        ("append", [Array(items), item]) => items.iter().chain([item]).cloned().collect(),
        ("prepend", [Array(items), item]) => [item].into_iter().chain(items).cloned().collect(),
        ("concat", _) => {
            arguments.iter().map(Value::as_array).collect::<Option<Vec<_>>>()?.into_iter().flatten().cloned().collect()
        }
        ("has", [item, Array(items)]) => Bool(items.contains(item)),
        ("has", [_, Null]) => Bool(false),
        ("without", [Array(items), others @ ..]) => items.iter().filter(|it| !others.contains(it)).cloned().collect(),
        ("compact", [Array(items)]) => items.iter().filter(|item| is_true(item)).cloned().collect(),
        ("uniq", [Array(items)]) => {
            let mut seen = std::collections::HashSet::new();
            items.iter().filter(|item| seen.insert(*item)).cloned().collect()
        }
        ("sortAlpha", [Array(items)]) => {
            let mut texts = Vec::from_iter(items.iter().filter(|item| !item.is_null()).map(shown));
            texts.sort();
            texts.into()
        }
        _ => return None,
    })
}

fn maps(name: &str, arguments: &[Value]) -> Option<Value> {
    Some(match (name, arguments) {
        ("dict", _) => {
            let entry = |pair: &[Value]| (shown(&pair[0]), pair.get(1).cloned().unwrap_or(json!("")));
            arguments.chunks(2).map(entry).collect::<Map<_, _>>().into()
        }
        ("get", [map @ (Object(_) | Null), Text(key)]) => map.get(key).cloned().unwrap_or(json!("")),
        ("hasKey", [map @ (Object(_) | Null), Text(key)]) => Bool(map.get(key).is_some()),
        ("keys", [map @ Object(_)]) => sorted(map).into_iter().map(|(key, _)| key.as_str()).collect(),
        ("pick" | "omit", [Object(fields), keys @ ..]) => {
            let mut fields = fields.clone();
            fields.retain(|key, _| keys.iter().any(|listed| listed == key) == (name == "pick"));
            fields.into()
        }
        ("dig", [keys @ .., fallback, map]) if !keys.is_empty() => {
            let mut value = map;
            for key in keys {
                let Some(inner) = value.as_object()?.get(key.as_str()?) else { return Some(fallback.clone()) };
                value = inner;
            }
            value.clone()
        }
        _ => return None,
    })
}
