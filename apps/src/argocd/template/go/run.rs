//! Carries a parsed template out.

use serde_json::Value;

use super::parse::{Block, Node, Operand, Pipeline, Term};
use super::value::{is_true, kind, shown, size, sorted};
use super::{MissingKey, functions};

/// The bytes of all values that one string may handle. It bounds both time and memory.
const BUDGET: usize = 32 << 20;
const MAX_VALUE_DEPTH: usize = 100;
/// Argo CD holds these as maps of strings, in which a missing key is an empty one.
const MAPS_OF_STRINGS: [&str; 3] = ["/values", "/metadata/labels", "/metadata/annotations"];

struct Machine<'t> {
    parameters: &'t Value,
    missing_key: MissingKey,
    /// The innermost last.
    variables: Vec<(&'t str, Value)>,
    budget: usize,
    out: String,
}

#[derive(PartialEq, Eq)]
enum Flow {
    Next,
    Break,
    Continue,
}

pub(super) fn run<'t>(nodes: &[Node<'t>], parameters: &'t Value, missing_key: MissingKey) -> Result<String, String> {
    let variables = vec![("", parameters.clone())];
    let mut machine = Machine { parameters, missing_key, variables, budget: BUDGET, out: String::new() };
    match machine.nodes(nodes, parameters)? {
        Flow::Next => Ok(machine.out),
        Flow::Break | Flow::Continue => Err("a `break` or a `continue` is not in a `range`".to_owned()),
    }
}

impl<'t> Machine<'t> {
    fn nodes(&mut self, nodes: &[Node<'t>], dot: &Value) -> Result<Flow, String> {
        for node in nodes {
            let flow = match node {
                Node::Text(text) => self.write(text)?,
                Node::Action(pipeline) => match self.pipeline(pipeline, dot)? {
                    _ if !pipeline.variables.is_empty() => Flow::Next,
                    Value::Null => self.write("<no value>")?,
                    value => self.write(&shown(&value))?,
                },
                Node::Block { kind, head, body, otherwise } => {
                    let (outer, value) = (self.variables.len(), self.pipeline(head, dot)?);
                    let flow = match kind {
                        _ if !is_true(&value) => self.nodes(otherwise, dot)?,
                        Block::If => self.nodes(body, dot)?,
                        Block::With => self.nodes(body, &value)?,
                        Block::Range => self.range(head, body, &value)?,
                    };
                    self.variables.truncate(outer);
                    flow
                }
                Node::Break => Flow::Break,
                Node::Continue => Flow::Continue,
            };
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn range(&mut self, head: &Pipeline<'t>, body: &[Node<'t>], over: &Value) -> Result<Flow, String> {
        let entries: Vec<(Value, &Value)> = match over {
            Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.into(), item)).collect(),
            Value::Object(_) => sorted(over).into_iter().map(|(key, value)| (key.as_str().into(), value)).collect(),
            _ => return Err(format!("`range` cannot go over a {}", kind(over))),
        };
        let outer = self.variables.len();
        for (key, item) in entries {
            for (name, value) in head.variables.iter().rev().zip([item, &key]) {
                *self.variable(name)? = value.clone();
            }
            let flow = self.nodes(body, item)?;
            self.variables.truncate(outer);
            if flow == Flow::Break {
                break;
            }
        }
        Ok(Flow::Next)
    }

    fn pipeline(&mut self, pipeline: &Pipeline<'t>, dot: &Value) -> Result<Value, String> {
        let mut piped = None;
        for command in &pipeline.commands {
            piped = Some(self.command(command, piped, dot)?);
        }
        let value = piped.unwrap_or_default();
        for name in &pipeline.variables {
            self.spend_on(&value)?;
            if pipeline.declares {
                self.variables.push((name, value.clone()));
            } else {
                *self.variable(name)? = value.clone();
            }
        }
        Ok(value)
    }

    fn command(&mut self, operands: &[Operand<'t>], piped: Option<Value>, dot: &Value) -> Result<Value, String> {
        let (name, rest) = match operands {
            [only] if piped.is_none() => return self.operand(only, dot),
            [Operand { term: Term::Function(name), keys }, rest @ ..] if keys.is_empty() => (*name, rest),
            _ => return Err("something that is no function has arguments".to_owned()),
        };
        let mut arguments = Vec::new();
        for operand in rest {
            let value = self.operand(operand, dot)?;
            if name == if is_true(&value) { "or" } else { "and" } {
                return Ok(value);
            }
            arguments.push(value);
        }
        arguments.extend(piped);
        let value = match (functions::call(name, &arguments)?, &arguments[..]) {
            (Value::Null, [map, _]) if name == "index" && self.is_map_of_strings(map) => "".into(),
            (value, _) => value,
        };
        self.spend_on(&value).map(|()| value)
    }

    fn is_map_of_strings(&self, map: &Value) -> bool {
        MAPS_OF_STRINGS.iter().any(|pointer| self.parameters.pointer(pointer) == Some(map))
    }

    fn operand(&mut self, operand: &Operand<'t>, dot: &Value) -> Result<Value, String> {
        let own;
        let missing_key = self.missing_key;
        let mut value = match &operand.term {
            Term::Dot => dot,
            Term::Constant(value) => value,
            Term::Variable(name) => self.variable(name)?,
            Term::Function(name) => {
                own = functions::call(name, &[])?;
                &own
            }
            Term::Group(pipeline) => {
                own = self.pipeline(pipeline, dot)?;
                &own
            }
        };
        for key in &operand.keys {
            value = match (value.get(key), value) {
                (Some(inner), _) => inner,
                (None, Value::Object(_) | Value::Null) if missing_key == MissingKey::Nothing => &Value::Null,
                (None, Value::Object(_) | Value::Null) => return Err(format!("there is no key `{key}`")),
                (None, _) => return Err(format!("a {} has no key `{key}`", kind(value))),
            };
        }
        let value = value.clone();
        self.spend_on(&value).map(|()| value)
    }

    fn variable(&mut self, name: &str) -> Result<&mut Value, String> {
        let found = self.variables.iter_mut().rev().find(|(known, _)| *known == name);
        found.map(|(_, value)| value).ok_or_else(|| format!("the variable `${name}` is not defined"))
    }

    fn write(&mut self, text: &str) -> Result<Flow, String> {
        self.spend(Some(text.len() + size_of::<Value>()))?;
        self.out += text;
        Ok(Flow::Next)
    }

    fn spend_on(&mut self, value: &Value) -> Result<(), String> {
        self.spend(size(value, MAX_VALUE_DEPTH))
    }

    fn spend(&mut self, bytes: Option<usize>) -> Result<(), String> {
        self.budget = bytes.and_then(|bytes| self.budget.checked_sub(bytes)).ok_or("it takes too much work")?;
        Ok(())
    }
}
