//! A template's text as a tree.

use serde_json::Value;

use super::functions;

const MAX_DEPTH: usize = 40;
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub(super) enum Node<'t> {
    Text(&'t str),
    Action(Pipeline<'t>),
    Block { kind: Block, head: Pipeline<'t>, body: Vec<Node<'t>>, otherwise: Vec<Node<'t>> },
    Break,
    Continue,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Block {
    If,
    With,
    Range,
}

pub(super) struct Pipeline<'t> {
    /// Those before `:=` or `=`.
    pub variables: Vec<&'t str>,
    pub declares: bool,
    /// None is empty.
    pub commands: Vec<Vec<Operand<'t>>>,
}

/// A term, and the keys that are then looked up in it.
pub(super) struct Operand<'t> {
    pub term: Term<'t>,
    pub keys: Vec<&'t str>,
}

pub(super) enum Term<'t> {
    Dot,
    Variable(&'t str),
    Function(&'t str),
    Constant(Value),
    Group(Pipeline<'t>),
}

/// What ends a row of nodes. After `Else`, the rest of its action is still to be read.
#[derive(PartialEq, Eq)]
enum Stop {
    EndOfText,
    End,
    Else,
}

struct Parser<'t> {
    rest: &'t str,
    depth: usize,
}

pub(super) fn parse(text: &str) -> Result<Vec<Node<'_>>, String> {
    match (Parser { rest: text, depth: 0 }).nodes()? {
        (nodes, Stop::EndOfText) => Ok(nodes),
        _ => Err("an `end` or an `else` belongs to nothing".to_owned()),
    }
}

impl<'t> Parser<'t> {
    fn nodes(&mut self) -> Result<(Vec<Node<'t>>, Stop), String> {
        let mut nodes = Vec::new();
        while let Some((text, action)) = self.rest.split_once("{{") {
            let trimmed = action.strip_prefix('-').filter(|action| action.starts_with(SPACE));
            nodes.push(Node::Text(if trimmed.is_some() { text.trim_end_matches(SPACE) } else { text }));
            self.rest = trimmed.unwrap_or(action);
            if self.take("/*") {
                self.rest = self.rest.split_once("*/").ok_or("a comment has no end")?.1;
                self.close()?;
                continue;
            }
            let start = self.rest;
            nodes.push(match self.word() {
                "end" => return self.close().map(|()| (nodes, Stop::End)),
                "else" => return Ok((nodes, Stop::Else)),
                "if" => self.block(Block::If)?,
                "with" => self.block(Block::With)?,
                "range" => self.block(Block::Range)?,
                "break" => self.close().map(|()| Node::Break)?,
                "continue" => self.close().map(|()| Node::Continue)?,
                word @ ("define" | "template" | "block") => return Err(format!("`{word}` is not supported")),
                _ => {
                    self.rest = start;
                    let pipeline = self.pipeline()?;
                    self.close().map(|()| Node::Action(pipeline))?
                }
            });
        }
        nodes.push(Node::Text(std::mem::take(&mut self.rest)));
        Ok((nodes, Stop::EndOfText))
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, String>) -> Result<T, String> {
        if self.depth == MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        read(self).inspect(|_| self.depth -= 1)
    }

    fn block(&mut self, kind: Block) -> Result<Node<'t>, String> {
        let no_end = || "an `if`, a `with` or a `range` has no `end`".to_owned();
        self.nested(|parser| {
            let head = parser.pipeline()?;
            parser.close()?;
            let (body, stop) = parser.nodes()?;
            let otherwise = match stop {
                Stop::EndOfText => return Err(no_end()),
                Stop::End => Vec::new(),
                Stop::Else if parser.take("if") => vec![parser.block(Block::If)?],
                Stop::Else if parser.take("with") => vec![parser.block(Block::With)?],
                Stop::Else => {
                    parser.close()?;
                    Some(parser.nodes()?).filter(|(_, stop)| *stop == Stop::End).ok_or_else(no_end)?.0
                }
            };
            Ok(Node::Block { kind, head, body, otherwise })
        })
    }

    fn pipeline(&mut self) -> Result<Pipeline<'t>, String> {
        let (start, mut variables) = (self.rest, Vec::new());
        while (variables.is_empty() || self.take(",")) && self.take("$") {
            variables.push(self.name());
        }
        let declares = !variables.is_empty() && self.take(":=");
        if !declares && (variables.is_empty() || !self.take("=")) {
            (self.rest, variables) = (start, Vec::new());
        }
        let mut commands = Vec::new();
        while commands.is_empty() || self.take("|") {
            let mut operands = vec![self.operand()?];
            while !["|", ")", "}}", "-}}"].iter().any(|end| self.rest.trim_start_matches(SPACE).starts_with(end)) {
                if !self.rest.starts_with(SPACE) {
                    return Err(self.unexpected());
                }
                operands.push(self.operand()?);
            }
            commands.push(operands);
        }
        Ok(Pipeline { variables, declares, commands })
    }

    fn operand(&mut self) -> Result<Operand<'t>, String> {
        self.rest = self.rest.trim_start_matches(SPACE);
        let term = match () {
            () if self.is_at_key() => Term::Dot,
            () if self.take(".") => Term::Dot,
            () if self.take("$") => Term::Variable(self.name()),
            () if self.take("\"") => Term::Constant(self.quoted()?.into()),
            () if self.take("`") => {
                let text;
                (text, self.rest) = self.rest.split_once('`').ok_or("a string has no end")?;
                Term::Constant(text.replace('\r', "").into())
            }
            () if self.take("(") => {
                let group = self.nested(Self::pipeline)?;
                self.take(")").then_some(Term::Group(group)).ok_or("a `(` has no `)`")?
            }
            () if self.rest.starts_with(|first: char| first.is_ascii_digit() || first == '-') => self.number()?,
            () => match self.name() {
                "" => return Err(self.unexpected()),
                "nil" => Term::Constant(Value::Null),
                word @ ("true" | "false") => Term::Constant((word == "true").into()),
                name if functions::exists(name) => Term::Function(name),
                name => return Err(format!("the function `{name}` is not supported")),
            },
        };
        let mut keys = Vec::new();
        while self.is_at_key() && self.take(".") {
            keys.push(self.name());
        }
        Ok(Operand { term, keys })
    }

    fn is_at_key(&self) -> bool {
        self.rest.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_in_name))
    }

    fn number(&mut self) -> Result<Term<'t>, String> {
        let length = self.rest[1..].find(|next: char| !next.is_ascii_alphanumeric() && next != '.');
        let (text, rest) = self.rest.split_at(length.map_or(self.rest.len(), |length| length + 1));
        // JSON has none of Go's octal and hexadecimal numbers, so those are refused.
        let number = text.parse::<serde_json::Number>().map_err(|_| self.unexpected())?;
        self.rest = rest;
        Ok(Term::Constant(number.into()))
    }

    fn quoted(&mut self) -> Result<String, String> {
        let (mut rest, mut text) = (self.rest.chars(), String::new());
        loop {
            text.push(match rest.next().ok_or("a string has no end")? {
                '"' => break,
                '\\' => match rest.next() {
                    Some('n') => '\n',
                    Some('t') => '\t',
                    Some('r') => '\r',
                    Some(same @ ('"' | '\\')) => same,
                    _ => return Err("a string has an escape that is not supported".to_owned()),
                },
                other => other,
            });
        }
        self.rest = rest.as_str();
        Ok(text)
    }

    fn word(&mut self) -> &'t str {
        self.rest = self.rest.trim_start_matches(SPACE);
        self.name()
    }

    fn name(&mut self) -> &'t str {
        let name;
        (name, self.rest) = self.rest.split_at(self.rest.find(|next| !is_in_name(next)).unwrap_or(self.rest.len()));
        name
    }

    fn take(&mut self, text: &str) -> bool {
        self.rest.trim_start_matches(SPACE).strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn close(&mut self) -> Result<(), String> {
        if self.take("-}}") {
            self.rest = self.rest.trim_start_matches(SPACE);
        } else if !self.take("}}") {
            return Err(self.unexpected());
        }
        Ok(())
    }

    fn unexpected(&self) -> String {
        match self.rest.trim_start_matches(SPACE).chars().next() {
            Some(next) => format!("`{next}` is not expected in an action"),
            None => "a `{{` has no `}}`".to_owned(),
        }
    }
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
