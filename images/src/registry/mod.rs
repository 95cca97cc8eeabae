//! A client for the reading half of the OCI distribution specification.

mod challenge;
mod host;
mod logins;
mod manifest;
mod session;
mod tags;
mod throttle;
mod token;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use host::Authorizations;
pub(crate) use host::Host;
pub(crate) use logins::{Login, Logins, logins_in};
use session::Session;

use crate::choose::{Build, Catalog};

/// How many of one repository's tags a round dates. Each costs a pull, of which a registry may allow only a few.
pub(crate) const MAX_DATED: usize = 50;

/// Why a repository could not be read. Never holds a credential, nor any text of the registry's but a host name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    #[error("{0}; check the host, and `images.caSecretName` or `images.insecureHosts` if it is about TLS")]
    Unreachable(String),
    #[error("the registry wants a login; name a pull Secret for it in the workload or its ServiceAccount")]
    NoLogin,
    #[error("the registry refused every login for it; check the pull Secrets")]
    Refused,
    #[error("the registry answered with HTTP 403; check the login's rights, and which addresses the registry admits")]
    Forbidden,
    #[error("the registry has no such repository; check the image's name and the pull Secrets")]
    NotFound,
    #[error("the registry is limiting requests; it is left alone for as long as it asks")]
    Throttled,
    #[error("the registry answered with HTTP {0}; the next scan tries again")]
    Status(u16),
    #[error("the registry {0}")]
    Malformed(&'static str),
    #[error("the private CA is not a PEM certificate; check `ca.crt` in `images.caSecretName`")]
    BadCa,
    #[error(
        "the registry redirects to {0}, which wants a login, and none follows a redirect; name the image by that host"
    )]
    LoginElsewhere(String),
    #[error(
        "the registry is limiting pulls, so tags are looked up again later; add a pull Secret, or narrow the policy"
    )]
    PullsThrottled,
    #[error(
        "the registry's pull allowance is low, and the rest is left for the nodes; add a pull Secret, or use a \
         `semver:` policy, which needs no pulls"
    )]
    AllowanceLow,
    #[error("more tags need their build time looked up than one scan may ask for")]
    Unfinished,
}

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
pub(crate) struct Registry {
    host: Host,
    max_dated: usize,
    repositories: BTreeMap<String, Known>,
}

impl Registry {
    pub fn new(host: Host, max_dated: usize) -> Self {
        Self { host, max_dated, repositories: BTreeMap::new() }
    }

    /// `logins` is called only if the registry asks for one.
    pub fn reader<'a>(&'a mut self, path: &'a str, logins: &'a dyn Fn() -> Vec<Login>, by_label: bool) -> Reader<'a> {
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
pub(crate) struct Reader<'a> {
    host: &'a mut Host,
    known: &'a mut Known,
    path: &'a str,
    logins: &'a dyn Fn() -> Vec<Login>,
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
}

impl Catalog for Reader<'_> {
    fn tags(&mut self) -> Result<Arc<BTreeSet<String>>, RegistryError> {
        if let Some(tags) = &self.known.round.tags {
            return Ok(Arc::clone(tags));
        }
        let tags = Arc::new(self.ask(tags::list)?);
        self.known.builds.retain(|tag, _| tags.contains(tag));
        self.known.round.tags = Some(Arc::clone(&tags));
        Ok(tags)
    }

    fn digest(&mut self, tag: &str) -> Result<Option<String>, RegistryError> {
        if let Some(digest) = self.known.round.digests.get(tag) {
            return Ok(digest.clone());
        }
        let digest = self.ask(|session| manifest::digest(session, tag))?;
        self.known.round.digests.insert(tag.to_owned(), digest.clone());
        Ok(digest)
    }

    fn build(&mut self, tag: &str) -> Result<Option<Build>, RegistryError> {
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
        let build = self.ask(|session| manifest::build(session, tag, by_label))?;
        // A missing manifest is no pull. It is asked for in each round, and so must not use up the round.
        self.known.round.dated += usize::from(build.is_some());
        self.known.round.digests.insert(tag.to_owned(), build.as_ref().map(|build| build.digest.clone()));
        self.known.builds.extend(build.clone().map(|build| (tag.to_owned(), build)));
        Ok(build)
    }
}
