//! Which version of a chart is asked for, and choosing it as Helm does.

use croft_registry::semver::{Constraint, Version};

use crate::failure::{Result, excerpt, missing, refused};
use crate::{digest, limits};

#[derive(Debug, Clone)]
pub(crate) struct Wanted {
    /// A version or a range. Empty for the newest release, or for whichever has the digest.
    pub version: String,
    pub digest: Option<String>,
    constraint: Option<Constraint>,
}

impl Wanted {
    pub fn parse(text: &str) -> Result<Self> {
        let unfit = || {
            let remedy = "write a version (1.2.3), a range (~1.2), or VERSION@sha256: with 64 hex digits";
            refused(format!("{:?} is not a version, a range or a digest", excerpt(text)), remedy)
        };
        let (version, digest) = match text.trim().split_once(digest::PREFIX) {
            Some((before, hex)) if before.is_empty() || before.ends_with('@') => {
                (before.trim_end_matches('@'), Some(digest::parse(hex).ok_or_else(unfit)?))
            }
            _ => (text.trim(), None),
        };
        let constraint = Constraint::parse(if version.is_empty() { "*" } else { version });
        if constraint.is_none() || version.len() > limits::VERSION {
            return Err(unfit());
        }
        Ok(Self { version: version.to_owned(), digest, constraint })
    }

    pub fn pinned(version: &str, digest: &str) -> Self {
        Self { version: version.to_owned(), digest: Some(digest.to_owned()), constraint: Constraint::parse(version) }
    }

    /// `1.2.3`, and not `1.2`, which stands for all of 1.2.x.
    pub fn exact(&self) -> Option<&str> {
        let version = self.version.trim_start_matches('=').trim_start();
        Version::parse(version).is_some_and(|version| version.written == 3).then_some(version)
    }

    pub fn floats(&self) -> bool {
        self.digest.is_none() && self.exact().is_none()
    }
}

/// Is shown each version in turn, and keeps only the best: one chart's list may be too long to hold.
pub(crate) struct Choice<'a, T> {
    wanted: &'a Wanted,
    best: Option<(Fit, Version, T)>,
    newest: Option<(Version, String)>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    InRange,
    SameText,
    SameDigest,
}

impl<'a, T> Choice<'a, T> {
    pub fn new(wanted: &'a Wanted) -> Self {
        Self { wanted, best: None, newest: None }
    }

    /// Among equals, the first stays.
    pub fn consider(&mut self, text: &str, digest: Option<&str>, candidate: impl FnOnce() -> T) {
        let Some(version) = Version::parse(text).filter(|_| text.len() <= limits::VERSION) else { return };
        if self.newest.as_ref().is_none_or(|(newest, _)| version.compare(newest).is_gt()) {
            self.newest = Some((version.clone(), text.to_owned()));
        }
        let wanted = self.wanted;
        let is_in_range = wanted.constraint.as_ref().is_some_and(|range| range.allows(&version));
        let has_digest = digest.is_some() && digest == wanted.digest.as_deref();
        let fit = match wanted.version.as_str() {
            asked if has_digest && (is_in_range || asked.is_empty()) => Fit::SameDigest,
            "" if wanted.digest.is_some() => return,
            asked if asked == text => Fit::SameText,
            _ if is_in_range => Fit::InRange,
            _ => return,
        };
        if self.best.as_ref().is_none_or(|(best_fit, best, _)| fit.cmp(best_fit).then(version.compare(best)).is_gt()) {
            self.best = Some((fit, version, candidate()));
        }
    }

    pub fn finish(self) -> Result<T> {
        match (self.best, self.newest) {
            (Some((.., best)), _) => Ok(best),
            (None, Some((_, newest))) => Err(missing(
                format!("the repository has no such version; its newest is {newest}"),
                "correct the version; a range takes a pre-release only if it names one, as >=1.0.0-0 does",
            )),
            (None, None) => {
                Err(missing("the repository has no chart of that name", "check the name and the repository's URL"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_chosen_as_helm_chooses_it() {
        let listed = ["1.2.0", "v1.10.0", "1.9.0", "2.0.0-rc.1", "1.3", "1.3.5", "1.4.0+a", "1.4.0+b", "nightly"];
        for (asked, expected) in [
            ("", Some("v1.10.0")),
            ("*", Some("v1.10.0")),
            ("1.10.0", Some("v1.10.0")),
            ("v1.2.0", Some("1.2.0")),
            ("1.2", Some("1.2.0")),
            ("1.3", Some("1.3")),
            ("~1.3", Some("1.3.5")),
            ("1.4.0", Some("1.4.0+a")),
            ("1.4.0+b", Some("1.4.0+b")),
            (">=1.0.0-0", Some("2.0.0-rc.1")),
            (">=1.2, <1.4 || 3.x", Some("1.3.5")),
            ("^2", None),
        ] {
            let wanted = Wanted::parse(asked).unwrap();
            let mut choice = Choice::new(&wanted);
            listed.iter().for_each(|version| choice.consider(version, None, || *version));
            assert_eq!(choice.finish().ok(), expected, "{asked}");
        }
    }

    #[test]
    fn only_ranges_float_and_nonsense_is_refused() {
        let digest = digest::of(b"");
        for (asked, floats) in [
            ("", Some(true)),
            ("1.2", Some(true)),
            ("^1.2.3", Some(true)),
            ("= v1.2.3-rc.1+b", Some(false)),
            (&digest, Some(false)),
            (&format!("1.2.3@{digest}"), Some(false)),
            (&format!("1.2.3{digest}"), None),
            ("1.2.3@sha256:abc", None),
            ("latest", None),
        ] {
            assert_eq!(Wanted::parse(asked).ok().map(|wanted| wanted.floats()), floats, "{asked}");
        }
    }
}
