//! Picks the tag that a container should have.

mod by_time;
mod by_version;
mod scheme;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use croft_registry::scan::{Build, Reader};

use crate::RegistryError;
use crate::policy::Policy;
use crate::reference::Image;
use crate::report::Reason;
use crate::semver::Version;

/// How many tags are compared with a digest that has no tag beside it.
const MAX_DIGEST_SEARCH: usize = 50;

/// What a choice may ask about one repository. `None` means that the manifest is not there.
pub(crate) trait Catalog {
    fn tags(&mut self) -> Result<Arc<BTreeSet<String>>, RegistryError>;
    fn digest(&mut self, tag: &str) -> Result<Option<String>, RegistryError>;
    fn build(&mut self, tag: &str) -> Result<Option<Build>, RegistryError>;
}

impl Catalog for Reader<'_> {
    fn tags(&mut self) -> Result<Arc<BTreeSet<String>>, RegistryError> {
        Reader::tags(self)
    }

    fn digest(&mut self, tag: &str) -> Result<Option<String>, RegistryError> {
        Reader::digest(self, tag)
    }

    fn build(&mut self, tag: &str) -> Result<Option<Build>, RegistryError> {
        Reader::build(self, tag)
    }
}

/// A candidate or the reason for none, and the newer tags that were passed over.
#[derive(Debug)]
pub(crate) struct Choice {
    pub candidate: Result<Image, Reason>,
    pub remarks: Vec<Reason>,
}

/// One choice in the making.
struct Chooser<'a> {
    catalog: &'a mut dyn Catalog,
    policy: &'a Policy,
    image: &'a Image,
    current: &'a str,
    matching: &'a [&'a str],
    reverted: &'a BTreeSet<String>,
    remarks: Vec<Reason>,
}

pub(crate) fn choose(
    catalog: &mut dyn Catalog,
    policy: &Policy,
    image: &Image,
    reverted: &BTreeSet<String>,
) -> Result<Choice, RegistryError> {
    let tags = catalog.tags()?;
    let matching: Vec<&str> = tags.iter().map(String::as_str).filter(|tag| policy.matches(tag)).collect();
    let current = match (&image.tag, &image.digest) {
        (Some(tag), _) => Some(tag.as_str()),
        (None, None) => Some("latest"),
        (None, Some(digest)) => tag_of(catalog, &matching, digest)?,
    };
    let Some(current) = current else {
        return Ok(Choice { candidate: Err(Reason::CurrentUnknown { current: image.version() }), remarks: Vec::new() });
    };

    let mut chooser = Chooser { catalog, policy, image, current, matching: &matching, reverted, remarks: Vec::new() };
    let mut candidate = match policy {
        _ if matching.is_empty() => Err(Reason::NoMatch),
        Policy::Semver(_) => chooser.by_version()?,
        Policy::Glob(_) | Policy::Regexp(_) => chooser.by_time()?,
    };
    let mut remarks = chooser.remarks;
    if !tags.contains(current) && matches!(candidate, Err(Reason::UpToDate | Reason::NoMatch)) {
        remarks.push(Reason::CurrentMissing { tag: current.to_owned() });
    }
    remarks.sort_by_key(|remark| !matches!(remark, Reason::Reverted { .. }));
    if candidate == Err(Reason::UpToDate) && !remarks.is_empty() {
        candidate = Err(remarks.remove(0));
    }
    Ok(Choice { candidate, remarks })
}

/// The matching tag that stands for `digest`, looking at the highest first.
fn tag_of<'a>(catalog: &mut dyn Catalog, matching: &[&'a str], digest: &str) -> Result<Option<&'a str>, RegistryError> {
    let mut tags = matching.to_vec();
    tags.sort_by_cached_key(|tag| Version::parse(tag).map(|version| (version.numbers, version.written)));
    for tag in tags.into_iter().rev().take(MAX_DIGEST_SEARCH) {
        if catalog.build(tag)?.is_some_and(|build| build.digest == digest) {
            return Ok(Some(tag));
        }
    }
    Ok(None)
}

impl Chooser<'_> {
    fn image_with(&self, tag: &str, digest: String) -> Image {
        Image { tag: Some(tag.to_owned()), digest: self.image.digest.is_some().then_some(digest), ..self.image.clone() }
    }

    fn other_scheme(&self) -> Reason {
        let tag = self.matching.last().copied().unwrap_or_default().to_owned();
        Reason::OtherScheme { tag, current: self.current.to_owned() }
    }

    /// Keeps one remark of each sort, so that a thousand odd tags make one line.
    fn remark(&mut self, reason: Reason) {
        if !self.remarks.iter().any(|known| known.word() == reason.word()) {
            self.remarks.push(reason);
        }
    }

    /// Only what is newer than a reverted tag may be taken: the tags between were passed over on the way back.
    fn is_reverted(&mut self, tag: &str) -> bool {
        let reverted = self.reverted.contains(tag);
        if reverted {
            self.remark(Reason::Reverted { tag: tag.to_owned() });
        }
        reverted
    }
}
