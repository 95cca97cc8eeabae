//! What outlives a load.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use croft_manifests::RemoteError;

use crate::cache::{self, Cache};
use crate::failure::Result;
use crate::load::Load;
use crate::pin::{Pin, PinKind};
use crate::policy::Policy;
use crate::request::{Access, Request};
use crate::session::Session;
use crate::{artifact, chart, cosign, file, limits, repository};

/// The cache of remotes. Clones share it. No call waits for another's download, except of the same git repository.
#[derive(Clone)]
pub struct Fetcher(Arc<Shared>);

#[derive(Clone)]
pub(crate) struct Shared {
    pub cache: Cache,
    pub helpers: croft_registry::Helpers,
    pub tokens: croft_github::Tokens,
    pub git_child: Option<(PathBuf, Vec<String>)>,
    pub largest_pack: u64,
}

/// The outcome of [`Fetcher::refresh`].
#[derive(Debug, Clone, Default)]
pub struct Refreshed {
    /// One for each pin that was given, in the same order.
    pub pins: Vec<Pin>,
    /// The pins that were kept because they could not be resolved, or because what they resolved to was refused.
    pub failures: Vec<(Pin, RemoteError)>,
    /// Whether a pin was kept unasked, as [`Policy::app_access`] has nothing for it. A load brings that.
    pub awaits_load: bool,
}

impl Fetcher {
    /// Nothing is read or written before the first fetch.
    pub fn new(cache_dir: &Path, instance: &str) -> Self {
        let cache = Cache::new(cache_dir, instance);
        let (helpers, tokens) = Default::default();
        Self(Arc::new(Shared { cache, helpers, tokens, git_child: None, largest_pack: limits::PACK }))
    }

    /// As [`croft_git::Cache::with_child`].
    #[must_use]
    pub fn with_git_child(mut self, program: impl Into<PathBuf>, arguments: &[&str]) -> Self {
        Arc::make_mut(&mut self.0).git_child =
            Some((program.into(), arguments.iter().map(|&word| word.into()).collect()));
        self
    }

    /// In place of [`limits::CACHE`]. One git fetch may bring half of it.
    #[must_use]
    pub fn with_cache_limit(mut self, bytes: u64) -> Self {
        let shared = Arc::make_mut(&mut self.0);
        (shared.cache.limit, shared.largest_pack) = (bytes, bytes / 2);
        self
    }

    /// For one load. A request for which `known` has a pin gets exactly that content, with no network if the cache
    /// has it; the first such pin counts. Any other request is resolved now.
    pub fn session(&self, policy: Policy, known: &[Pin]) -> Session {
        Session::new(Load::new(Arc::clone(&self.0), policy, known))
    }

    /// Resolves ranges, tags, branches and files again, and checks that no chart version has other content now.
    ///
    /// A pin moves only once its new content is fetched and checked. A version never goes down.
    pub fn refresh(&self, policy: &Policy, pins: &[Pin]) -> Refreshed {
        let (mut load, mut refreshed) = (Load::new(Arc::clone(&self.0), policy.clone(), pins), Refreshed::default());
        for pin in pins {
            refreshed.pins.push(match refresh(&mut load, policy, pin) {
                Some(Ok(new)) => new,
                Some(Err(error)) => {
                    refreshed.failures.push((pin.clone(), error));
                    pin.clone()
                }
                None => {
                    refreshed.awaits_load = true;
                    pin.clone()
                }
            });
        }
        refreshed
    }

    /// Spares the content of these pins when the cache is trimmed, in place of those named before.
    pub fn retain(&self, pins: &[Pin]) {
        let mut names = BTreeSet::new();
        for pin in pins {
            names.extend(pin.terms.is_signed.then(|| cosign::name_in_cache(&pin.digest)));
            match pin.kind {
                PinKind::Chart => names.extend(chart::names_in_cache(&self.0.cache, &pin.digest)),
                PinKind::Artifact => names.extend(artifact::names_in_cache(&self.0.cache, pin)),
                PinKind::File => names.extend([cache::blob_name(&pin.digest)]),
                PinKind::Repository => {
                    names.extend([cache::repository_name(&pin.url), cache::commit_name(&pin.digest)])
                }
            }
        }
        self.0.cache.retain(names);
    }
}

/// With the first access that works, or else the first failure. `None` if there is none to try.
fn refresh(load: &mut Load, policy: &Policy, pin: &Pin) -> Option<Result<Pin>> {
    if !pin.needs_app_access() {
        return Some(refresh_with(load, pin, &Access::default()));
    }
    let mut outcomes = policy.app_access.for_pin(pin).map(|access| refresh_with(load, pin, access));
    Some(outcomes.next()?.or_else(|error| outcomes.find_map(Result::ok).ok_or(error)))
}

fn refresh_with(load: &mut Load, pin: &Pin, access: &Access) -> Result<Pin> {
    if pin.is_fixed() {
        return Ok(pin.clone());
    }
    let request = Request::of(pin, access)?;
    let Pin { version, digest, .. } = match pin.kind {
        PinKind::Chart => chart::refresh(load, &request, pin)?,
        PinKind::Repository => repository::refresh(load, &request, pin)?,
        PinKind::Artifact => artifact::refresh(load, &request, pin)?,
        PinKind::File => file::fetch(load, &request, None)?.0,
    };
    Ok(Pin { version, digest, ..pin.clone() })
}
