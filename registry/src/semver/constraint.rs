//! Constraints such as `~1.2 || >=2.1, <3`.

use std::cmp::Ordering;

use super::version::{self, Version};

/// Alternatives, each a list of terms that must all hold.
#[derive(Debug, Clone)]
pub struct Constraint(Vec<Vec<Term>>);

#[derive(Debug, Clone)]
struct Term {
    operator: Operator,
    /// `written` counts the numbers before the first wildcard.
    bound: Version,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    Less,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

/// Longer signs come before their own first characters.
const SIGNS: [(&str, Operator); 11] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

impl Constraint {
    /// `None` if any word is not understood: a skipped word would widen the constraint.
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||").map(terms).collect::<Option<_>>().map(Self)
    }

    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().any(|terms| {
            // `!=1.2.3` lets pre-releases through, but does not ask for them.
            let asked = !version.is_pre_release() || terms.iter().any(|term| term.bound.is_pre_release());
            asked && terms.iter().all(|term| term.allows(version))
        })
    }
}

fn terms(text: &str) -> Option<Vec<Term>> {
    let mut terms = Vec::new();
    let mut rest = text.trim();
    loop {
        let signed = SIGNS.iter().find_map(|(sign, operator)| Some((*operator, rest.strip_prefix(sign)?)));
        let (first, after) = bound(signed.map_or(rest, |(_, rest)| rest))?;
        rest = after;
        match rest.strip_prefix('-').filter(|end| signed.is_none() && end.starts_with(char::is_whitespace)) {
            Some(end) => {
                let (last, after) = bound(end)?;
                terms.push(Term { operator: Operator::AtLeast, bound: first });
                terms.push(Term { operator: Operator::AtMost, bound: last });
                rest = after;
            }
            None => terms.push(Term { operator: signed.map_or(Operator::Equal, |(sign, _)| sign), bound: first }),
        }
        if rest.is_empty() {
            return Some(terms);
        }
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
    }
}

/// The version at the start of `text`, and what follows it.
fn bound(text: &str) -> Option<(Version, &str)> {
    let text = text.trim_start();
    let (word, rest) = text.split_at(text.find(|c: char| c.is_whitespace() || c == ',').unwrap_or(text.len()));
    let (core, pre) = version::split(word)?;
    let mut bound = Version { numbers: [0; 3], written: 0, pre: pre.to_owned() };
    for (position, part) in core.split('.').enumerate() {
        let slot = bound.numbers.get_mut(position)?;
        if !matches!(part, "x" | "X" | "*") {
            let number = version::number(part)?;
            if bound.written == position {
                *slot = number;
                bound.written += 1;
            }
        }
    }
    Some((bound, rest.trim_start()))
}

impl Term {
    fn allows(&self, version: &Version) -> bool {
        let Self { operator, bound } = self;
        let exact = bound.written == 3;
        if version.is_pre_release() && !bound.is_pre_release() && !(exact && *operator == Operator::NotEqual) {
            return false;
        }
        let order = version.compare(bound);
        let leading = |count: usize| version.numbers.iter().take(count).cmp(bound.numbers.iter().take(count));
        // A bound such as `1.2` stands for all of 1.2.x.
        let against_range = if exact { order } else { leading(bound.written) };
        match operator {
            Operator::Less => order == Ordering::Less,
            Operator::AtLeast => order != Ordering::Less,
            Operator::Greater if bound.written == 0 => order == Ordering::Greater,
            Operator::Greater => against_range == Ordering::Greater,
            Operator::AtMost => against_range != Ordering::Greater,
            Operator::NotEqual => against_range != Ordering::Equal || (bound.written == 2 && version.pre != bound.pre),
            Operator::Equal if exact => order == Ordering::Equal,
            Operator::Equal | Operator::Tilde => {
                let fixed = if exact && bound.numbers == [0; 3] { 0 } else { bound.written.min(2) };
                order != Ordering::Less && leading(fixed) == Ordering::Equal
            }
            Operator::Caret => {
                let fixed = bound.numbers.iter().position(|number| *number > 0).map_or(bound.written, |at| at + 1);
                order != Ordering::Less && leading(fixed) == Ordering::Equal
            }
        }
    }
}
