//! From the settings to a commit, and from a commit to its objects.

mod credentials;
mod follow;
pub mod identity;
mod revision;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use credentials::own_age_keys;
use croft_git::{Cache, Commit, GitError, Remote};
use croft_manifests::{DiagnosticKind, Loader};
pub use follow::{Follower, Head};
pub use revision::{Snapshot, commit_info, source_id};

use crate::api::{Cluster, Secrets};
use crate::model::key::Key;
use crate::model::problem::{Problem, Reason};
use crate::model::setup::Setup;
use crate::model::state::Status;

const TRAILER: &str = "Croft-Allow-Deletions";

/// Git and the loader, off the async thread. Clones share one cache handle, and so wait for each other.
#[derive(Clone)]
pub struct Source {
    cluster: Cluster,
    pub secrets: Secrets,
    worker: Arc<Mutex<Worker>>,
    kept: Arc<Mutex<Kept>>,
}

/// The commits that the cache must keep.
#[derive(Clone, Default)]
pub struct Kept {
    pub in_force: Option<String>,
    pub healthy: Option<String>,
}

#[derive(Default)]
struct Worker {
    cache: Option<(PathBuf, Cache)>,
    loader: Loader,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn git_problem(error: &GitError) -> Problem {
    Problem::new(Reason::FetchFailed, format!("{error}; {}", error.remedy()))
}

impl Source {
    pub fn new(cluster: Cluster, secrets: Secrets) -> Self {
        Self { cluster, secrets, worker: Arc::default(), kept: Arc::default() }
    }

    /// One that does not wait for this one, even if its fetch hangs.
    pub fn fork(&self) -> Self {
        Self { worker: Arc::default(), ..self.clone() }
    }

    pub fn keep(&self, commits: Kept) {
        *lock(&self.kept) = commits;
    }

    async fn work<T: Send + 'static>(&self, job: impl FnOnce(&mut Worker) -> T + Send + 'static) -> Result<T, Problem> {
        let worker = self.worker.clone();
        let done = tokio::task::spawn_blocking(move || job(&mut lock(&worker))).await;
        done.map_err(|error| Problem::new(Reason::FetchFailed, format!("reading the repository ended early: {error}")))
    }

    /// Runs `job` on the cache and the remote, on another thread.
    pub async fn with_git<T: Send + 'static>(
        &self,
        setup: &Setup,
        job: impl FnOnce(&mut Cache, &Remote) -> Result<T, GitError> + Send + 'static,
    ) -> Result<T, Problem> {
        let remote = self.remote(setup).await?;
        let (folder, kept) = (setup.settings.cache_dir.clone(), lock(&self.kept).clone());
        let name = format!("{}.{}", self.cluster.instance.name, self.cluster.instance.namespace);
        let done = self.work(move |worker| {
            let mut cache = match worker.cache.take() {
                Some((opened, cache)) if opened == folder => cache,
                _ => Cache::open(&folder, &name)?,
            };
            cache.retain(&kept.in_force.into_iter().chain(kept.healthy).collect::<Vec<_>>());
            job(&mut worker.cache.insert((folder, cache)).1, &remote)
        });
        done.await?.map_err(|error| git_problem(&error))
    }

    pub async fn fetch(&self, setup: &Setup) -> Result<Commit, Problem> {
        self.with_git(setup, Cache::fetch).await
    }

    /// The objects of an earlier commit, from the cache if it is there.
    pub async fn revision(&self, setup: &Arc<Setup>, id: &str) -> Result<Snapshot, Vec<Problem>> {
        let id = id.to_owned();
        let commit = self.with_git(setup, move |cache, remote| cache.commit(remote, &id)).await;
        self.load(setup, commit.map_err(|problem| vec![problem])?).await
    }

    /// The objects of a commit, or all that rejects it.
    pub async fn load(&self, setup: &Arc<Setup>, commit: Commit) -> Result<Snapshot, Vec<Problem>> {
        match self.load_once(setup, commit.clone()).await {
            Err(Unloaded::Unreadable(_)) => {
                let again = self.with_git(setup, move |cache, remote| {
                    cache.rebuild();
                    let mut fresh = cache.commit(remote, &commit.id)?;
                    fresh.branch = commit.branch;
                    Ok(fresh)
                });
                self.load_once(setup, again.await.map_err(|problem| vec![problem])?).await
            }
            loaded => loaded,
        }
        .map_err(|(Unloaded::Unreadable(problems) | Unloaded::Rejected(problems))| problems)
    }

    async fn load_once(&self, setup: &Arc<Setup>, commit: Commit) -> Result<Snapshot, Unloaded> {
        let signers = self.signers(setup).await?;
        let (options, setup) = (self.load_options(setup).await?, setup.clone());
        let load = move |worker: &mut Worker| {
            if let Some(Err(error)) = signers.map(|signers| commit.verify(&signers)) {
                let message = format!(
                    "commit {} is refused: {error}; {}",
                    crate::model::text::short_id(&commit.id),
                    error.remedy()
                );
                return Err(Problem::new(Reason::BadSignature, message).into());
            }
            let tree = commit.tree().map_err(|error| Unloaded::Unreadable(vec![git_problem(&error)]))?;
            let loaded = worker.loader.load(&tree, &options).map_err(|errors| {
                let problems = errors.iter().map(|error| revision::diagnosed(Reason::CommitRejected, error)).collect();
                let unreadable = errors.iter().any(|error| error.kind == DiagnosticKind::Read);
                if unreadable { Unloaded::Unreadable(problems) } else { Unloaded::Rejected(problems) }
            })?;
            Ok(Snapshot::new(Some(commit), loaded, &setup))
        };
        self.work(load).await?
    }

    async fn history(&self, setup: &Setup, tip: &str) -> Result<Vec<Commit>, Problem> {
        let tip = tip.to_owned();
        self.with_git(setup, move |cache, remote| cache.history(remote, &tip, Status::MOST_ANCESTORS)).await
    }

    /// The recent ancestors of a commit. They only serve `status --wait`, so a failure gives none.
    pub async fn ancestors(&self, setup: &Setup, tip: &str) -> Vec<String> {
        self.history(setup, tip).await.into_iter().flatten().skip(1).map(|commit| commit.id).collect()
    }

    /// What `head`, and the commits between it and `since`, removed under the trailer that allows deletions.
    pub async fn allowed_deletions(&self, setup: &Arc<Setup>, head: &Snapshot, since: Option<&str>) -> HashSet<Key> {
        let Some(tip) = &head.git else { return HashSet::new() };
        let mut commits = vec![tip.clone()];
        if let Some(since) = since.filter(|since| *since != tip.id && tip.parents != [*since]) {
            let history = self.history(setup, &tip.id).await.unwrap_or_default();
            let between = history.iter().position(|commit| commit.id == since).unwrap_or(0);
            commits.extend(history.into_iter().take(between).skip(1));
        }
        let keys = |revision: &Snapshot| -> HashSet<Key> {
            revision.objects.iter().flat_map(|object| Key::either(object, setup.scope.default_namespace())).collect()
        };
        let mut allowed = HashSet::new();
        for commit in commits
            .into_iter()
            .filter(|commit| commit.trailer(TRAILER).is_some_and(|value| value.eq_ignore_ascii_case("true")))
        {
            // What cannot be loaded proves no consent, and the hold says what else to do.
            let Some(parent) = commit.parents.first() else { continue };
            let Ok(before) = self.revision(setup, parent).await else { continue };
            let after = if commit.id == tip.id {
                Ok(keys(head))
            } else {
                self.load(setup, commit).await.map(|after| keys(&after))
            };
            let Ok(after) = after else { continue };
            allowed.extend(keys(&before).difference(&after).cloned());
        }
        allowed
    }
}

enum Unloaded {
    /// The cache failed, which says nothing about the commit.
    Unreadable(Vec<Problem>),
    Rejected(Vec<Problem>),
}

impl From<Problem> for Unloaded {
    fn from(problem: Problem) -> Self {
        Self::Rejected(vec![problem])
    }
}
