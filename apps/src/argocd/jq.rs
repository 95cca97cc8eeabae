//! The jq expressions that are paths: keys, indexes, `[]`, and `select` with one comparison, joined by `|`.

use croft_syntax::pointer;
use serde_json::Value;

pub(super) struct Path(Vec<Step>);

enum Step {
    Key(String),
    Index(usize),
    Each,
    Select { field: String, value: Value, is_equal: bool },
}

impl Path {
    /// Absent for any other expression.
    pub fn parse(text: &str) -> Option<Self> {
        let (mut steps, mut rest) = (Vec::new(), text);
        loop {
            match rest.trim_start().strip_prefix("select(") {
                Some(condition) => {
                    rest = condition;
                    steps.push(select(&mut rest)?);
                }
                None => steps.extend(path(&mut rest)?),
            }
            match rest.trim_start() {
                "" => return Some(Self(steps)),
                more => rest = more.strip_prefix('|')?,
            }
        }
    }

    /// The JSON pointers of the parts of a document that it leads to.
    pub fn pointers(&self, document: &Value) -> Vec<String> {
        let mut places = vec![(String::new(), document)];
        for step in &self.0 {
            places = places.into_iter().flat_map(|(at, value)| step.take(at, value)).collect();
        }
        places.into_iter().map(|(at, _)| at).filter(|at| !at.is_empty()).collect()
    }
}

impl Step {
    fn take<'v>(&self, at: String, from: &'v Value) -> Vec<(String, &'v Value)> {
        let keyed = |(key, value): (&String, &'v Value)| (pointer::join(&at, key), value);
        let indexed = |(index, value): (usize, &'v Value)| (format!("{at}/{index}"), value);
        match (self, from) {
            (Self::Key(key), _) => Vec::from_iter(from.get(key).map(|value| keyed((key, value)))),
            (Self::Index(index), _) => Vec::from_iter(from.get(index).map(|value| indexed((*index, value)))),
            (Self::Each, Value::Array(items)) => items.iter().enumerate().map(indexed).collect(),
            (Self::Each, _) => from.as_object().into_iter().flatten().map(keyed).collect(),
            (Self::Select { field, value, is_equal }, _) => {
                let passes = (from.pointer(field).unwrap_or(&Value::Null) == value) == *is_equal;
                Vec::from_iter(passes.then_some((at, from)))
            }
        }
    }
}

fn path(rest: &mut &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    *rest = Some(rest.trim_start()).filter(|text| text.starts_with('.') && !text.starts_with(".."))?;
    loop {
        if let Some(inner) = rest.strip_prefix('[') {
            *rest = inner;
            steps.push(match literal(rest) {
                None => Step::Each,
                Some(Value::String(key)) => Step::Key(key),
                Some(index) => Step::Index(index.as_u64()?.try_into().ok()?),
            });
            *rest = rest.trim_start().strip_prefix(']')?;
        } else if let Some(after) = rest.strip_prefix('.') {
            let name;
            let length = after.find(|next: char| !next.is_ascii_alphanumeric() && next != '_');
            (name, *rest) = after.split_at(length.unwrap_or(after.len()));
            if !name.is_empty() {
                steps.push(Step::Key(name.to_owned()));
            } else if rest.starts_with('"') {
                steps.push(Step::Key(literal(rest)?.as_str()?.to_owned()));
            }
        } else if let Some(after) = rest.strip_prefix('?') {
            *rest = after;
        } else {
            return Some(steps);
        }
    }
}

/// What follows `select(`.
fn select(rest: &mut &str) -> Option<Step> {
    let field = path(rest)?.iter().try_fold(String::new(), |at, step| match step {
        Step::Key(key) => Some(pointer::join(&at, key)),
        _ => None,
    })?;
    let operator;
    (operator, *rest) = rest.trim_start().split_at_checked(2).filter(|(start, _)| matches!(*start, "==" | "!="))?;
    let value = literal(rest)?;
    *rest = rest.trim_start().strip_prefix(')')?;
    Some(Step::Select { field, value, is_equal: operator == "==" })
}

fn literal(rest: &mut &str) -> Option<Value> {
    let text = rest.trim_start();
    let end = match text.strip_prefix('"') {
        Some(quoted) => quoted.find('"')? + 2,
        None => text.find([')', ']', ' '])?,
    };
    serde_json::from_str(&text[..end]).ok().inspect(|_| *rest = &text[end..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn document() -> Value {
        json!({"a": [{"name": "x", "b": 1}, {"name": "y", "b": 2}, {}], "c": {"d/e": true}})
    }

    #[test]
    fn a_path_leads_to_the_parts_that_are_there() {
        let cases: [(&str, &[&str]); 8] = [
            (".a[]?.b", &["/a/0/b", "/a/1/b"]),
            (".a[1].name", &["/a/1/name"]),
            (r#".a[] | select(.name == "y") | .b"#, &["/a/1/b"]),
            (".a.[]|select(.b != 1)", &["/a/1", "/a/2"]),
            (r#".c["d/e"]"#, &["/c/d~1e"]),
            (r#".c."d/e""#, &["/c/d~1e"]),
            (".c[] | select(. == true)", &["/c/d~1e"]),
            (".no[].more", &[]),
        ];
        for (text, expected) in cases {
            assert_eq!(Path::parse(text).unwrap().pointers(&document()), expected, "{text}");
        }
        for other in ["", "..", ".a, .c", ".a[-1]", ".c | keys", ".a-b", ".a[] | select(.b == 1 or .b == 2)"] {
            assert!(Path::parse(other).is_none(), "{other}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn every_pointer_leads_somewhere(text in r#"\.(a|c|\[\]|select\(|==|[.\[\]|"é0) ?]){0,8}"#) {
            let pointers = Path::parse(&text).map(|path| path.pointers(&document())).unwrap_or_default();
            prop_assert!(pointers.iter().all(|at| document().pointer(at).is_some()));
        }
    }
}
