//! Short hashes, with which the state remembers thousands of objects in little room.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::model::key::Key;
use crate::model::marks::Digest;

/// The first 64 bits of a SHA-256, written as 16 hex digits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Token(u64);

impl Token {
    pub fn of_parts<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        let hash =
            parts.into_iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0])).finalize();
        Self(u64::from_be_bytes(std::array::from_fn(|index| hash[index])))
    }

    /// Stands for an object.
    pub fn of(key: &Key) -> Self {
        Self::of_parts([key.identity()])
    }

    /// Stands for an object with one manifest.
    pub fn of_manifest(key: &Key, digest: Digest) -> Self {
        Self::of_parts([key.identity().as_bytes(), &digest.0])
    }

    fn parse(text: &str) -> Result<Self, std::num::ParseIntError> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Token> for String {
    fn from(token: Token) -> Self {
        token.to_string()
    }
}

impl TryFrom<String> for Token {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text)
    }
}

/// Stored as one string, with spaces between the tokens.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Tokens(BTreeSet<Token>);

impl Tokens {
    /// Adds as many of `tokens` as leave it with at most `most`. Says whether that was all of them.
    pub fn fill(&mut self, tokens: impl IntoIterator<Item = Token>, most: usize) -> bool {
        tokens.into_iter().all(|token| self.contains(&token) || (self.len() < most && self.insert(token)))
    }
}

impl From<Tokens> for String {
    fn from(tokens: Tokens) -> Self {
        tokens.iter().map(Token::to_string).collect::<Vec<_>>().join(" ")
    }
}

impl TryFrom<String> for Tokens {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.split_whitespace().map(Token::parse).collect()
    }
}

impl FromIterator<Token> for Tokens {
    fn from_iter<I: IntoIterator<Item = Token>>(tokens: I) -> Self {
        Self(tokens.into_iter().collect())
    }
}

impl Deref for Tokens {
    type Target = BTreeSet<Token>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Tokens {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// One token for each of some objects. Stored as one string of `object=token`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TokenMap(BTreeMap<Token, Token>);

impl TokenMap {
    pub const MOST: usize = 12_000;

    pub fn get(&self, object: Token) -> Option<Token> {
        self.0.get(&object).copied()
    }

    pub fn set(&mut self, object: Token, value: Option<Token>) {
        match value {
            Some(value) if self.0.len() < Self::MOST || self.0.contains_key(&object) => self.0.insert(object, value),
            _ => self.0.remove(&object),
        };
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Keeps the first `count`, so the same ones each time.
    pub fn truncate(&mut self, count: usize) {
        while self.0.len() > count {
            self.0.pop_last();
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Token) -> bool) {
        self.0.retain(|object, _| keep(object));
    }

    /// Gives each entry what `change` makes of its value, or drops it.
    pub fn update_values(&mut self, change: impl Fn(Token) -> Option<Token>) {
        self.0.retain(|_, value| change(*value).map(|new| *value = new).is_some());
    }
}

impl From<TokenMap> for String {
    fn from(map: TokenMap) -> Self {
        map.0.iter().map(|(object, value)| format!("{object}={value}")).collect::<Vec<_>>().join(" ")
    }
}

impl TryFrom<String> for TokenMap {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let pair = |pair: &str| {
            let (object, value) = pair.split_once('=').unwrap_or((pair, ""));
            Ok((Token::parse(object)?, Token::parse(value)?))
        };
        text.split_whitespace().map(pair).collect::<Result<_, _>>().map(Self)
    }
}
