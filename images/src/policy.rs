//! Which tags a container may take.

use std::fmt;
use std::str::FromStr;

use regex::{Regex, RegexBuilder};

use crate::reference::{glob, is_tag_char};
use crate::semver::{Constraint, Version};

const MAX_LENGTH: usize = 1024;

/// Why a policy was not understood.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PolicyError {
    #[error("it is not a version constraint; write one such as `semver:~1.2` or `semver:>=1.2 <2`")]
    Constraint,
    #[error("it is not a regular expression: {0}")]
    Regexp(String),
    #[error("no tag can match this glob, where only `*` is special; start it with `semver:` or `regexp:` if it is one")]
    Glob,
    #[error("it is longer than {MAX_LENGTH} bytes; shorten it")]
    TooLong,
}

/// A `semver:`, `glob:` or `regexp:` policy.
#[derive(Debug, Clone)]
pub(crate) enum Policy {
    Semver(Constraint),
    Glob(String),
    Regexp(Regex),
}

impl Policy {
    pub fn matches(&self, tag: &str) -> bool {
        match self {
            Self::Glob(pattern) if tag.eq_ignore_ascii_case("latest") => pattern == tag,
            // Signatures and attestations are stored under tags made from the image's digest.
            _ if tag.eq_ignore_ascii_case("latest") || (tag.starts_with("sha256-") && tag.len() >= 71) => false,
            Self::Semver(constraint) => Version::parse(tag).is_some_and(|version| constraint.allows(&version)),
            Self::Glob(pattern) => glob(pattern, tag),
            Self::Regexp(pattern) => pattern.is_match(tag),
        }
    }

    /// Whether the policy says nothing about the tags it wants.
    pub fn takes_anything(&self) -> bool {
        matches!(self, Self::Glob(pattern) if pattern == "*")
    }

    /// Whether a glob or regexp spells out the `-` that starts a pre-release.
    pub fn names_a_suffix(&self) -> bool {
        match self {
            Self::Semver(_) => false,
            Self::Glob(pattern) => pattern.contains('-'),
            // In a class such as `[0-9]` it is a range.
            Self::Regexp(pattern) => pattern.as_str().split(['[', ']']).step_by(2).any(|part| part.contains('-')),
        }
    }
}

impl FromStr for Policy {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        let text = text.trim();
        if text.len() > MAX_LENGTH {
            return Err(PolicyError::TooLong);
        }
        match text.split_once(':').unwrap_or(("glob", text)) {
            ("semver", text) => Constraint::parse(text).map(Self::Semver).ok_or(PolicyError::Constraint),
            ("regexp" | "regex", text) => match RegexBuilder::new(text).size_limit(1 << 22).build() {
                Ok(pattern) => Ok(Self::Regexp(pattern)),
                Err(error) => Err(PolicyError::Regexp(last_line(&error))),
            },
            ("glob", text) if !text.is_empty() && text.chars().all(|c| c == '*' || is_tag_char(c)) => {
                Ok(Self::Glob(text.to_owned()))
            }
            _ => Err(PolicyError::Glob),
        }
    }
}

fn last_line(error: &impl fmt::Display) -> String {
    error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn patterns_match_as_in_flux() {
        let signature = format!("sha256-{}.sig", "a".repeat(64));
        for (policy, tag, expected) in [
            ("main-*", "main-1", true),
            ("glob:main-*", "x-main-1", false),
            ("glob:1.*", "10", false),
            ("regexp:main", "x-main-1", true),
            ("regex:^\\d+$", "12", true),
            ("glob:*", "Latest", false),
            ("regexp:.*", "latest", false),
            ("latest", "latest", true),
            ("glob:*", &signature, false),
            ("semver: ~1.2\n", "v1.2.9", true),
        ] {
            assert_eq!(policy.parse::<Policy>().unwrap().matches(tag), expected, "{policy} on {tag}");
        }
    }

    #[test]
    fn a_broken_policy_is_an_error_and_not_a_wildcard() {
        for text in ["semver:one", "regexp:(", "~1.2", "semvar:1", "glob:", "", "glob:v[0-9]", &"a".repeat(2000)] {
            assert!(text.parse::<Policy>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_glob_is_an_anchored_regexp(pattern in "[ab*]{0,6}", text in "[ab]{0,6}") {
            let regexp = Regex::new(&format!("^{}$", pattern.replace('*', ".*"))).unwrap();
            prop_assert_eq!(glob(&pattern, &text), regexp.is_match(&text));
        }
    }
}
