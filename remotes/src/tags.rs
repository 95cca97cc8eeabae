//! Choosing among the tags of a repository or an artifact by a range of versions, as Flux does.

use croft_registry::semver::{Constraint, Version};
use regex::Regex;

use crate::failure::{Result, excerpt, missing, refused};
use crate::limits;
use crate::request::Request;

/// Helm writes `_` for the `+` of a version, which a registry's tag cannot have.
const HELM_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

pub(crate) struct TagRange {
    range: Constraint,
    filter: Option<Regex>,
    is_helm: bool,
}

impl TagRange {
    pub fn of(Request { requested, terms, .. }: &Request) -> Result<Self> {
        let range = Some(requested).filter(|text| text.len() <= limits::VERSION).and_then(|it| Constraint::parse(it));
        let range =
            range.ok_or_else(|| refused("that is not a range of versions", "write one such as 1.x or >=1.2.0"))?;
        let compiled = |text: &String| {
            (text.len() <= limits::VERSION).then(|| Regex::new(text).ok()).flatten().ok_or_else(|| {
                let (text, most) = (excerpt(text), limits::VERSION);
                refused(format!("the filter {text} is not a regular expression of up to {most} bytes"), "correct it")
            })
        };
        let filter = terms.filter.as_ref().map(compiled).transpose()?;
        Ok(Self { range, filter, is_helm: terms.layer.as_deref() == Some(HELM_LAYER) })
    }

    pub fn highest<'a>(&self, tags: impl Iterator<Item = &'a str>) -> Result<&'a str> {
        let tags = tags.filter(|tag| self.filter.as_ref().is_none_or(|filter| filter.is_match(tag)));
        let versions = tags.filter_map(|tag| Some((self.version(tag)?, tag)));
        let best = versions.filter(|(version, _)| self.range.allows(version)).max_by(|a, b| a.0.compare(&b.0));
        best.map(|(_, tag)| tag).ok_or_else(|| {
            missing(
                format!(
                    "it has no tag in that range{}",
                    if self.filter.is_some() { " that the filter takes" } else { "" }
                ),
                "check the range; a tag needs three numbers, and a range takes a pre-release only if it names one, as \
                 >=1.0.0-0 does",
            )
        })
    }

    /// Refuses to go from the tag `old` to a lower one.
    pub fn check_step(&self, old: &str, new: &str) -> Result<()> {
        if self.version(new).zip(self.version(old)).is_some_and(|(new, old)| new.compare(&old).is_lt()) {
            return Err(missing(
                format!("it no longer has the tag {old}, and croft does not go down to {new} by itself"),
                format!("to go down, write {new} as the tag"),
            ));
        }
        Ok(())
    }

    /// Tags such as `1` and `1.2` are aliases, not versions.
    fn version(&self, tag: &str) -> Option<Version> {
        let version = if self.is_helm { Version::parse(&tag.replace('_', "+")) } else { Version::parse(tag) };
        version.filter(|version| version.written == 3 && tag.len() <= limits::VERSION)
    }
}
