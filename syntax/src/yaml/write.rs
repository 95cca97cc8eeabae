//! Writes YAML in kubectl's layout, which readers of YAML 1.1 and of 1.2 both read back unchanged.

use std::fmt::Write;

use serde_json::Value;

/// A longer key must be marked with `?`.
const IMPLICIT_KEY_CHARS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Readable,
    /// For text that goes into somebody's file.
    Embeddable,
}

/// One document, without a `---`.
pub fn to_string(value: &Value) -> String {
    write(value, Style::Readable)
}

/// As [`to_string`], with each string on one line: the text can be indented, and no comment after it joins a value.
/// Only single words go unquoted, among them a patch's directives such as `$patch`.
pub fn to_string_without_block_scalars(value: &Value) -> String {
    write(value, Style::Embeddable)
}

fn write(value: &Value, style: Style) -> String {
    let mut out = String::new();
    write_node(&mut out, value, 0, style);
    out
}

/// Writes from the current position, which is at column `indent` or behind a key.
fn write_node(out: &mut String, value: &Value, indent: usize, style: Style) {
    let start_line = |out: &mut String, index: usize| out.extend((index > 0).then(|| " ".repeat(indent)));
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                start_line(out, index);
                let start = out.len();
                write_string(out, key, style);
                if out[start..].chars().count() > IMPLICIT_KEY_CHARS {
                    out.insert_str(start, "? ");
                    let _ = write!(out, "\n{:indent$}", "");
                }
                let (gap, inner) = match value {
                    Value::Object(map) if !map.is_empty() => (format!("\n{}", " ".repeat(indent + 2)), indent + 2),
                    Value::Array(items) if !items.is_empty() => (format!("\n{}", " ".repeat(indent)), indent),
                    _ => (" ".to_owned(), indent + 2),
                };
                out.push(':');
                out.push_str(&gap);
                write_node(out, value, inner, style);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                start_line(out, index);
                out.push_str("- ");
                write_node(out, item, indent + 2, style);
            }
        }
        Value::String(text) if style == Style::Readable && fits_a_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                let _ = writeln!(out, "{:1$}{line}", "", if line.is_empty() { 0 } else { indent });
            }
        }
        Value::String(text) => {
            write_string(out, text, style);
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

fn write_string(out: &mut String, text: &str, style: Style) {
    let needs_no_quotes = match style {
        Style::Readable => is_plain(text),
        Style::Embeddable => is_word(text),
    };
    if needs_no_quotes {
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

/// Whether `text` is a name, a path or a patch's directive, and so a string without quotes.
fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '$')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"$-./:@_".contains(&byte))
        && !text.ends_with(':')
        && super::resolve_plain(text).is_string()
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::yaml::{Item, Limits, read, read_verbatim};

    #[test]
    fn the_layout_is_kubectls() {
        let value = json!({ "a": [{ "cpu": "100m", "on": "yes" }, ["--v=2"], {}], "b": { "script": "x\n\n  y\n" } });
        let expected = "a:\n- cpu: 100m\n  \"on\": \"yes\"\n- - --v=2\n- {}\nb:\n  script: |\n    x\n\n      y\n";
        assert_eq!(to_string(&value), expected);
    }

    fn assert_read_back(value: &Value) {
        for text in [to_string(value), to_string_without_block_scalars(value)] {
            let mut documents = Vec::new();
            read(&text, &mut |item| {
                documents.push(if let Item::Document(node) = item { Some(node.to_value()) } else { None });
                ControlFlow::Continue(())
            });
            assert_eq!(documents, [Some(value.clone())], "{text}");
            assert_eq!(read_verbatim(&text, Limits::MANIFESTS).unwrap().0[0].to_value(), *value, "{text}");
        }
    }

    #[test]
    fn embeddable_text_has_a_line_for_each_value() {
        let text = to_string_without_block_scalars(&json!({ "$patch": "delete", "script": "x\ny\n" }));
        assert_eq!(text, "$patch: delete\nscript: \"x\\ny\\n\"\n");
    }

    #[test]
    fn a_key_of_any_length_is_read_back() {
        for key in (1020..1028).flat_map(|length| ["k".repeat(length), "é".repeat(length)]) {
            assert_read_back(&json!({ "a": [{ &key: 1, "z": { &key: ["x"] } }, { &key: { "b": "x\ny" } }] }));
        }
    }

    fn any_value() -> impl Strategy<Value = Value> {
        let text = || {
            prop_oneof![
                "[0-9_.:exoTZ+-]{0,6}",
                "[a \t\n\r#:'\"\\\\|>~<=$é\u{85}\u{2028}🐛-]{0,8}",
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
            assert_read_back(&object);
        }
    }
}
