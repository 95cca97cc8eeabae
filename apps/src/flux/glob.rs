//! Go's file name patterns, as Flux uses them in `${var#pattern}` and in `.sourceignore`. Here `*` matches `/` too.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Debug, Clone)]
pub(super) struct Glob(Vec<Token>);

#[derive(Debug, Clone)]
enum Token {
    Star,
    /// One character that is in one of the ranges, or in none of them. `?` is in none of no range.
    Class {
        is_negated: bool,
        ranges: Vec<(char, char)>,
    },
}

impl Glob {
    /// `None` for a malformed pattern, which matches nothing.
    pub fn parse(pattern: &str) -> Option<Glob> {
        let only = |character| Token::Class { is_negated: false, ranges: vec![(character, character)] };
        let (mut rest, mut tokens) = (pattern.chars().peekable(), Vec::new());
        while let Some(character) = rest.next() {
            tokens.push(match character {
                '*' => Token::Star,
                '?' => Token::Class { is_negated: true, ranges: Vec::new() },
                '[' => class(&mut rest)?,
                '\\' => only(rest.next()?),
                other => only(other),
            });
        }
        Some(Glob(tokens))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.matching_prefixes(text).last() == Some(&text.len())
    }

    /// The byte lengths of the beginnings of `text` that match, shortest first.
    pub fn matching_prefixes(&self, text: &str) -> Vec<usize> {
        // `reached[n]`: the first n tokens match the text so far.
        let mut reached = vec![false; self.0.len() + 1];
        reached[0] = true;
        let mut lengths = Vec::new();
        for (length, next) in text.char_indices().map(|(at, next)| (at, Some(next))).chain([(text.len(), None)]) {
            for (index, token) in self.0.iter().enumerate() {
                reached[index + 1] |= reached[index] && matches!(token, Token::Star);
            }
            if reached[self.0.len()] {
                lengths.push(length);
            }
            let Some(next) = next.filter(|_| reached.contains(&true)) else { break };
            reached[self.0.len()] = false;
            for (index, token) in self.0.iter().enumerate().rev() {
                if let Token::Class { is_negated, ranges } = token {
                    let fits = ranges.iter().any(|(low, high)| (*low..=*high).contains(&next)) != *is_negated;
                    reached[index + 1] |= std::mem::take(&mut reached[index]) && fits;
                }
            }
        }
        lengths
    }
}

fn class(rest: &mut Peekable<Chars<'_>>) -> Option<Token> {
    let end = |rest: &mut Peekable<Chars<'_>>| match rest.next()? {
        '\\' => rest.next(),
        '-' | ']' => None,
        other => Some(other),
    };
    let is_negated = rest.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || rest.next_if_eq(&']').is_none() {
        let low = end(rest)?;
        ranges.push((low, if rest.next_if_eq(&'-').is_some() { end(rest)? } else { low }));
    }
    Some(Token::Class { is_negated, ranges })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn classes_and_escapes_match_one_character() {
        let cases = [
            ("[a-c]x", "bx", true),
            ("[^a-c]x", "bx", false),
            ("[^a-c]x", "éx", true),
            (r"\*", "*", true),
            (r"\*", "a", false),
            (r"[\]]", "]", true),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(Glob::parse(pattern).unwrap().matches(text), expected, "{pattern} {text}");
        }
        for malformed in ["[", "[]", "[a-]", "a\\", "[^]"] {
            assert!(Glob::parse(malformed).is_none(), "{malformed}");
        }
    }

    fn by_trial(pattern: &[u8], text: &[u8]) -> bool {
        match pattern {
            [] => text.is_empty(),
            [b'*', rest @ ..] => (0..=text.len()).any(|skipped| by_trial(rest, &text[skipped..])),
            [first, rest @ ..] => {
                text.first().is_some_and(|c| *first == b'?' || c == first) && by_trial(rest, &text[1..])
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn the_prefixes_are_those_that_trial_finds(pattern in "[ab*?/]{0,5}", text in "[ab/]{0,7}") {
            let expected: Vec<_> = (0..=text.len()).filter(|&end| by_trial(pattern.as_bytes(), &text.as_bytes()[..end])).collect();
            prop_assert_eq!(Glob::parse(&pattern).unwrap().matching_prefixes(&text), expected);
        }
    }
}
