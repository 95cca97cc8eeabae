//! Writes YAML that kubectl reads back unchanged.
//!
//! serde_yaml follows YAML 1.2 and leaves `yes`, `on` and `1_000` unquoted, which kubectl's 1.1 would change.

use std::fmt::Write;

use serde_json::Value;

/// One document, without a `---`.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    write_node(&mut out, value, 0);
    out
}

/// Writes from the current position, which is at column `indent` or behind a key.
fn write_node(out: &mut String, value: &Value, indent: usize) {
    let start_line = |out: &mut String, index: usize| out.extend((index > 0).then(|| " ".repeat(indent)));
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                start_line(out, index);
                write_string(out, key);
                let (gap, inner) = match value {
                    Value::Object(map) if !map.is_empty() => (format!("\n{}", " ".repeat(indent + 2)), indent + 2),
                    Value::Array(items) if !items.is_empty() => (format!("\n{}", " ".repeat(indent)), indent),
                    _ => (" ".to_owned(), indent + 2),
                };
                out.push(':');
                out.push_str(&gap);
                write_node(out, value, inner);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                start_line(out, index);
                out.push_str("- ");
                write_node(out, item, indent + 2);
            }
        }
        Value::String(text) if fits_a_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                let _ = writeln!(out, "{:1$}{line}", "", if line.is_empty() { 0 } else { indent });
            }
        }
        Value::String(text) => {
            write_string(out, text);
            out.push('\n');
        }
        other => {
            let _ = writeln!(out, "{other}");
        }
    }
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && !text.contains(|c| needs_escape(c) && c != '\n' && c != '\t')
        && text.lines().all(|line| line.is_empty() || !line.trim().is_empty())
}

fn write_string(out: &mut String, text: &str) {
    if is_plain(text) {
        return out.push_str(text);
    }
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            '\r' => out.push_str("\\r"),
            c if needs_escape(c) => out.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => out.push(c),
        }
    }
    out.push('"');
}

/// Whether no YAML reader could take `text` for anything but this string. In doubt, it is not.
fn is_plain(text: &str) -> bool {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let starts_well = match text.as_bytes() {
        [b'-', b'-', third, ..] => third.is_ascii_alphabetic(),
        // `100m` and `1Gi`, but nothing made only of what numbers and dates are made of.
        [b'0'..=b'9', ..] => {
            text.contains(|c: char| c.is_ascii_alphabetic() && !"abcdefoxtz".contains(c.to_ascii_lowercase()))
        }
        [first, ..] => first.is_ascii_alphabetic() || *first == b'/',
        [] => false,
    };
    starts_well
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " -_./:=@+()".contains(c))
        && !text.contains(": ")
        && !text.ends_with([':', ' '])
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use croft_manifests::{DiskTree, Loader, Options, Overlay};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_layout_is_kubectls() {
        let value = json!({ "a": [{ "cpu": "100m", "on": "yes" }, ["--v=2"], {}], "b": { "script": "x\n\n  y\n" } });
        let expected = "a:\n- cpu: 100m\n  \"on\": \"yes\"\n- - --v=2\n- {}\nb:\n  script: |\n    x\n\n      y\n";
        assert_eq!(to_yaml(&value), expected);
    }

    fn any_value() -> impl Strategy<Value = Value> {
        let text = || {
            prop_oneof![
                "[0-9_.:exoTZ+-]{0,6}",
                "[a \t\n\r#:'\"\\\\|>~<=é\u{85}\u{2028}🐛-]{0,8}",
                "[a-c \n]{0,12}",
                "(?i-u)yes|no|y|n|on|off|null|true|\\.inf|\\.nan|<<|---",
            ]
        };
        let leaf = prop_oneof![4 => text().prop_map(Value::from), 1 => any::<i32>().prop_map(Value::from)];
        leaf.prop_recursive(3, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn what_is_written_is_read_back_unchanged(spec in any_value()) {
            let object = json!({ "apiVersion": "a.test/v1", "kind": "A", "metadata": { "name": "a" }, "spec": spec });
            let empty = tempfile::tempdir().unwrap();
            let (disk, _) = DiskTree::open(empty.path()).unwrap();
            let tree = Overlay::new(&disk, BTreeMap::from([("a.yaml".to_owned(), to_yaml(&object).into_bytes())]));
            let loaded = Loader::default().load(&tree, &Options { paths: vec!["a.yaml".into()], ..Options::default() });
            prop_assert_eq!(loaded.map(|loaded| loaded.objects[0].value()), Ok(object));
        }
    }
}
