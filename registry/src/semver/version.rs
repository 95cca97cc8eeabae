//! A tag read as a version.

use std::cmp::Ordering;

/// One to three numbers, with an optional `v` and an optional pre-release. Missing numbers are 0.
#[derive(Debug, Clone)]
pub struct Version {
    pub numbers: [u64; 3],
    /// How many of the numbers were written.
    pub written: usize,
    /// Empty for a release.
    pub pre: String,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let (core, pre) = split(text)?;
        let mut version = Self { numbers: [0; 3], written: 0, pre: pre.to_owned() };
        for part in core.split('.') {
            *version.numbers.get_mut(version.written)? = number(part)?;
            version.written += 1;
        }
        Some(version)
    }

    pub fn is_pre_release(&self) -> bool {
        !self.pre.is_empty()
    }

    /// The order of precedence, in which `1.2` equals `v1.2.0`.
    pub fn compare(&self, other: &Self) -> Ordering {
        self.numbers.cmp(&other.numbers).then_with(|| match (self.is_pre_release(), other.is_pre_release()) {
            (true, true) => identifiers(&self.pre).cmp(identifiers(&other.pre)),
            (ours, theirs) => theirs.cmp(&ours),
        })
    }
}

/// Numbers sort before words.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier<'a> {
    Number(u64),
    Word(&'a str),
}

fn identifiers(pre: &str) -> impl Iterator<Item = Identifier<'_>> {
    pre.split('.').map(|part| number(part).map_or(Identifier::Word(part), Identifier::Number))
}

/// The dotted numbers and the pre-release of `v1.2.3-pre+build`.
pub(super) fn split(text: &str) -> Option<(&str, &str)> {
    let (text, _build) = cut(text.strip_prefix('v').unwrap_or(text), '+')?;
    cut(text, '-')
}

fn cut(text: &str, mark: char) -> Option<(&str, &str)> {
    let Some((head, tail)) = text.split_once(mark) else { return Some((text, "")) };
    let is_identifier = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    tail.split('.').all(is_identifier).then_some((head, tail))
}

pub(super) fn number(text: &str) -> Option<u64> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}
