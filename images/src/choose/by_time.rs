//! `glob:` and `regexp:` take the image that was built last.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::scheme::{dotted, is_lower, same_scheme};
use super::{Build, Chooser};
use crate::RegistryError;
use crate::reference::Image;
use crate::report::Reason;

struct Dated<'a> {
    tag: &'a str,
    time: Timestamp,
    digest: String,
}

impl<'a> Chooser<'a> {
    pub(super) fn by_time(&mut self) -> Result<Result<Image, Reason>, RegistryError> {
        let current = self.current;
        let mut tags: Vec<&str> = self.matching.to_vec();
        tags.retain(|tag| same_scheme(self.policy, current, tag));
        if tags.is_empty() {
            return Ok(Err(self.other_scheme()));
        }
        // A fix to an old release is built later than the new release, and is still a downgrade.
        let version = dotted(current);
        let against_current = |tag: &str| Some(dotted(tag)?.numbers.cmp(&version.as_ref()?.numbers));
        tags.retain(|tag| *tag != current && !is_lower(tag, current));
        if tags.is_empty() {
            return Ok(Err(Reason::UpToDate));
        }

        let running = if self.catalog.tags()?.contains(current) { self.catalog.build(current)? } else { None };
        let since = running.as_ref().and_then(|build| build.time);
        if since.is_none() {
            // Only a higher version number can still prove that a tag is newer.
            if version.is_none() {
                return Ok(Err(Reason::CurrentUnknown { current: current.to_owned() }));
            }
            tags.retain(|tag| against_current(tag).is_some_and(|order| order.is_gt()));
        }

        let mut dated = self.dated(&tags)?;
        dated.retain(|it| Some(it.time) >= since && running.as_ref().is_none_or(|build| build.digest != it.digest));
        dated.sort_by_key(|it| Reverse(it.time));
        let reverted = dated.iter().find(|it| self.is_reverted(it.tag)).map(|it| it.time);
        dated.retain(|it| Some(it.time) > reverted);

        let best = match dated.as_slice() {
            [] => return Ok(Err(Reason::UpToDate)),
            [best, ..] if Some(best.time) == since => {
                return Ok(Err(Reason::SameBuildTime(best.tag.to_owned(), current.to_owned())));
            }
            [best, second, ..] if best.time == second.time => {
                return Ok(Err(Reason::SameBuildTime(best.tag.to_owned(), second.tag.to_owned())));
            }
            [best, ..] => best,
        };
        // The tag may have moved since its build was looked up.
        let digest =
            if self.image.digest.is_some() { self.catalog.digest(best.tag)? } else { Some(best.digest.clone()) };
        let missing = || Reason::ManifestMissing { tag: best.tag.to_owned() };
        Ok(digest.map(|digest| self.image_with(best.tag, digest)).ok_or_else(missing))
    }

    fn dated(&mut self, tags: &[&'a str]) -> Result<Vec<Dated<'a>>, RegistryError> {
        let mut dated = Vec::new();
        for tag in tags {
            match self.catalog.build(tag)? {
                Some(Build { digest, time: Some(time) }) => dated.push(Dated { tag, time, digest }),
                Some(_) => self.remark(Reason::NoBuildTime { tag: (*tag).to_owned() }),
                None => self.remark(Reason::ManifestMissing { tag: (*tag).to_owned() }),
            }
        }
        Ok(dated)
    }
}
