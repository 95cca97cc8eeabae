//! Rounds of questions about many repositories, for image automation. Answers are kept to save requests.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

pub use crate::build::Build;
use crate::host::{Authorizations, Host, HostSettings};
use crate::login::LoginSource;
use crate::session::Session;
use crate::{RegistryError, build, tags};

/// How many of one repository's tags a round dates. Each costs a pull, of which a registry may allow only a few.
pub const MAX_DATED: usize = 50;

/// What is known about one repository.
#[derive(Default)]
struct Known {
    /// A tag's build is fetched once, and kept for as long as the tag is listed.
    builds: HashMap<String, Build>,
    round: Round,
}

/// What is asked once in a round, however many containers want it.
#[derive(Default)]
struct Round {
    used: bool,
    tags: Option<Arc<BTreeSet<String>>>,
    digests: HashMap<String, Option<String>>,
    failure: Option<RegistryError>,
    authorizations: Authorizations,
    /// How many builds were fetched.
    dated: usize,
}

/// One registry host and what was learned from it.
pub struct Registry {
    host: Host,
    max_dated: usize,
    repositories: BTreeMap<String, Known>,
}

impl Registry {
    pub fn new(host: &str, settings: &HostSettings, max_dated: usize) -> Self {
        Self { host: Host::new(host, settings), max_dated, repositories: BTreeMap::new() }
    }

    /// `logins` is asked only if the registry asks for one.
    pub fn reader<'a>(&'a mut self, path: &'a str, logins: &'a dyn LoginSource, by_label: bool) -> Reader<'a> {
        let known = self.repositories.entry(path.to_owned()).or_default();
        known.round.used = true;
        Reader { host: &mut self.host, known, path, logins, by_label, max_dated: self.max_dated }
    }

    /// Drops connections, tokens, tag lists and unused repositories. Returns whether any repository is left.
    pub fn end_round(&mut self) -> bool {
        self.host.end_round();
        self.repositories.retain(|_, known| std::mem::take(&mut known.round).used);
        !self.repositories.is_empty()
    }
}

/// One repository, for the length of a round.
pub struct Reader<'a> {
    host: &'a mut Host,
    known: &'a mut Known,
    path: &'a str,
    logins: &'a dyn LoginSource,
    by_label: bool,
    max_dated: usize,
}

impl Reader<'_> {
    /// After one failure the repository gets no more requests in this round. A limit on pulls stops only those.
    fn ask<T>(&mut self, request: impl FnOnce(&mut Session) -> Result<T, RegistryError>) -> Result<T, RegistryError> {
        let Round { failure, authorizations, .. } = &mut self.known.round;
        if let Some(failure) = failure {
            return Err(failure.clone());
        }
        let mut session = Session { host: self.host, path: self.path, logins: self.logins, authorizations };
        request(&mut session)
            .inspect_err(|error| *failure = (*error != RegistryError::PullsThrottled).then(|| error.clone()))
    }

    pub fn tags(&mut self) -> Result<Arc<BTreeSet<String>>, RegistryError> {
        if let Some(tags) = &self.known.round.tags {
            return Ok(Arc::clone(tags));
        }
        let tags = Arc::new(self.ask(tags::list)?);
        self.known.builds.retain(|tag, _| tags.contains(tag));
        self.known.round.tags = Some(Arc::clone(&tags));
        Ok(tags)
    }

    /// `None` if the manifest is not there.
    pub fn digest(&mut self, tag: &str) -> Result<Option<String>, RegistryError> {
        if let Some(digest) = self.known.round.digests.get(tag) {
            return Ok(digest.clone());
        }
        let digest = self.ask(|session| build::digest(session, tag))?;
        self.known.round.digests.insert(tag.to_owned(), digest.clone());
        Ok(digest)
    }

    /// `None` if the manifest is not there.
    pub fn build(&mut self, tag: &str) -> Result<Option<Build>, RegistryError> {
        if let Some(build) = self.known.builds.get(tag) {
            return Ok(Some(build.clone()));
        }
        if self.known.round.digests.get(tag) == Some(&None) {
            return Ok(None);
        }
        if self.known.round.dated >= self.max_dated {
            return Err(RegistryError::Unfinished);
        }
        if self.host.throttle.is_allowance_low() {
            // A HEAD is free, and tells whether the allowance has grown.
            if self.digest(tag)?.is_none() {
                return Ok(None);
            }
            if self.host.throttle.is_allowance_low() {
                return Err(RegistryError::AllowanceLow);
            }
        }
        let by_label = self.by_label;
        let build = self.ask(|session| build::build(session, tag, by_label))?;
        // A missing manifest is no pull. It is asked for in each round, and so must not use up the round.
        self.known.round.dated += usize::from(build.is_some());
        self.known.round.digests.insert(tag.to_owned(), build.as_ref().map(|build| build.digest.clone()));
        self.known.builds.extend(build.clone().map(|build| (tag.to_owned(), build)));
        Ok(build)
    }
}
