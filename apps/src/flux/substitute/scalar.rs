//! Flux substitutes in an object's YAML text, and reads that again. So the quotes that its writer puts around a value
//! decide what the value becomes: `${n}` may turn into a number, and `"${n}"` in git is no different.

use std::fmt::Write;
use std::ops::ControlFlow;

use croft_syntax::yaml::{self, Item};
use serde_json::Value;

/// Where a string stands in its object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Key,
    Field,
    Item,
}

/// How Go's YAML library writes a string.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Block,
}

impl Style {
    /// For a text with a `$`, which no reader takes for a number or a boolean.
    pub fn of(text: &str, place: Place) -> Style {
        if text.contains(needs_escape) || text.contains(" \n") {
            Style::DoubleQuoted
        } else if text.contains('\n') {
            if text.ends_with(' ') || place == Place::Key { Style::DoubleQuoted } else { Style::Block }
        } else if needs_quotes(text) {
            Style::SingleQuoted
        } else {
            Style::Plain
        }
    }

    pub fn write(self, text: &str) -> String {
        match self {
            Style::Plain | Style::Block => text.to_owned(),
            Style::SingleQuoted => format!("'{}'", text.replace('\'', "''")),
            Style::DoubleQuoted => {
                let mut out = String::from('"');
                for character in text.chars() {
                    let _ = match character {
                        '"' | '\\' => write!(out, "\\{character}"),
                        '\n' => write!(out, "\\n"),
                        _ if needs_escape(character) => write!(out, "\\U{:08X}", u32::from(character)),
                        _ => write!(out, "{character}"),
                    };
                }
                out + "\""
            }
        }
    }

    /// What `written` means in that place, if it is YAML. A key comes back as a string.
    pub fn read(self, written: String, place: Place) -> Option<Value> {
        if self == Style::Block {
            return Some(written.into());
        }
        let document = match place {
            Place::Key => format!("at:\n  {written}: 0\n"),
            Place::Field => format!("at: {written}\n"),
            Place::Item => format!("at:\n- {written}\n"),
        };
        let mut read = Vec::new();
        yaml::read(&document, &mut |item| {
            read.push(if let Item::Document(node) = item { node.get("at").map(yaml::Node::to_value) } else { None });
            ControlFlow::Continue(())
        });
        match (place, read.as_mut_slice()) {
            (Place::Field, [Some(value)]) => Some(value.take()),
            (Place::Item, [Some(Value::Array(items))]) if items.len() == 1 => items.pop(),
            (Place::Key, [Some(Value::Object(fields))]) => fields.keys().next().cloned().map(Value::from),
            _ => None,
        }
    }
}

fn needs_escape(character: char) -> bool {
    let is_printable = matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}');
    !is_printable || matches!(character, '\u{feff}' | '\u{2028}' | '\u{2029}')
}

fn needs_quotes(text: &str) -> bool {
    text.starts_with(|first| " #,[]{}&*!|>'\"%@`".contains(first))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}
