//! `semver:` takes the highest version.

use super::Chooser;
use super::scheme::same_version_scheme;
use crate::RegistryError;
use crate::reference::Image;
use crate::report::Reason;
use crate::semver::Version;

/// How many listed tags without a manifest are tried before the rest are left for a later round.
const MAX_MISSING: usize = 10;

impl Chooser<'_> {
    pub(super) fn by_version(&mut self) -> Result<Result<Image, Reason>, RegistryError> {
        let Some(current) = Version::parse(self.current) else { return Ok(Err(self.other_scheme())) };
        let versions = self.matching.iter().filter_map(|tag| Some((Version::parse(tag)?, *tag)));
        let mut versions: Vec<_> = versions.filter(|(version, _)| same_version_scheme(&current, version)).collect();
        if versions.is_empty() {
            return Ok(Err(self.other_scheme()));
        }
        versions.retain(|(version, _)| version.compare(&current).is_gt());

        // Among equal versions, the one spelled like the current tag; then the greater text.
        let with_v = self.current.starts_with('v');
        let likeness =
            |version: &Version, tag: &str| (version.written == current.written, tag.starts_with('v') == with_v);
        versions.sort_by(|(a, a_tag), (b, b_tag)| {
            b.compare(a).then_with(|| (likeness(b, b_tag), b_tag).cmp(&(likeness(a, a_tag), a_tag)))
        });

        if let Some((reverted, _)) = versions.iter().find(|(_, tag)| self.is_reverted(tag)).cloned() {
            versions.retain(|(version, _)| version.compare(&reverted).is_gt());
        }

        for (_, tag) in versions.into_iter().take(MAX_MISSING) {
            match self.catalog.digest(tag)? {
                Some(digest) => return Ok(Ok(self.image_with(tag, digest))),
                None => self.remark(Reason::ManifestMissing { tag: tag.to_owned() }),
            }
        }
        Ok(Err(Reason::UpToDate))
    }
}
