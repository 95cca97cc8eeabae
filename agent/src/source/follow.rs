//! Polling git beside the sync loop, so that a slow remote never delays a repair.

use std::sync::Arc;

use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use super::{Snapshot, Source, commit_info};
use crate::model::backoff::{Backoff, MINUTE, jittered};
use crate::model::problem::{Problem, Reason};
use crate::model::setup::Setup;
use crate::model::state::{CommitInfo, Status};
use crate::report::metrics::Metrics;
use crate::serve::pulse::Pulse;

/// What is known of the followed branch.
#[derive(Clone, Default)]
pub struct Head {
    /// The newest commit that loaded.
    pub revision: Option<Arc<Snapshot>>,
    /// Of `revision`, as far as they have been seen or read.
    pub ancestors: Vec<String>,
    /// A newer commit that did not load, and why.
    pub rejected: Option<(CommitInfo, Vec<Problem>)>,
    /// Why the last fetch failed.
    pub unreachable: Option<Problem>,
}

impl Head {
    /// One look at the remote.
    pub async fn read(source: &Source, setup: &Arc<Setup>) -> Self {
        let mut head = Self::default();
        head.refresh(source, setup, |_| true).await;
        head
    }

    /// While the first fetch is still under way.
    pub fn unanswered() -> Self {
        let problem = Problem::new(
            Reason::Waiting,
            "git has not answered since croft started; repairs come from the last good commit",
        );
        Self { unreachable: Some(problem), ..Self::default() }
    }

    pub fn of(revision: Snapshot) -> Self {
        Self { revision: Some(Arc::new(revision)), ..Self::default() }
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.unreachable.iter().chain(self.rejected.iter().flat_map(|(_, problems)| problems))
    }

    pub fn id(&self) -> Option<&str> {
        self.revision.as_ref().map(|revision| revision.commit.id.as_str())
    }

    /// Fetches, and loads the tip if `is_news` says so of its id. Says whether it did.
    async fn refresh(&mut self, source: &Source, setup: &Arc<Setup>, is_news: impl Fn(&str) -> bool) -> bool {
        let fetched = source.fetch(setup).await;
        self.unreachable = fetched.as_ref().err().cloned();
        let Some(commit) = fetched.ok().filter(|commit| is_news(&commit.id)) else { return false };
        let info = commit_info(&commit);
        match source.load(setup, commit).await {
            Ok(revision) => {
                let parents = revision.git.as_ref().map(|commit| commit.parents.clone()).unwrap_or_default();
                let earlier = std::mem::replace(self, Self::of(revision));
                if earlier.id() == self.id() {
                    self.ancestors = earlier.ancestors;
                } else if earlier.id().is_some_and(|earlier| parents == [earlier]) {
                    self.ancestors =
                        parents.into_iter().chain(earlier.ancestors).take(Status::MOST_ANCESTORS).collect();
                }
            }
            Err(problems) => self.rejected = Some((info, problems)),
        }
        true
    }

    /// Reads the ancestors if commits may have been skipped since `previous`. Says whether it found any.
    pub async fn trace_back(&mut self, source: &Source, setup: &Setup, previous: &str) -> bool {
        let Some(tip) = self.revision.as_ref().and_then(|revision| revision.git.as_ref()) else { return false };
        if tip.parents.is_empty() || tip.id == previous || tip.parents == [previous] {
            return false;
        }
        self.ancestors = source.ancestors(setup, &tip.id).await;
        !self.ancestors.is_empty()
    }
}

pub struct Follower {
    pub source: Source,
    pub setup: watch::Receiver<Arc<Setup>>,
    /// Starts a fetch at once.
    pub wake: Arc<Notify>,
    pub metrics: Metrics,
    pub pulse: Pulse,
}

impl Follower {
    /// Publishes the head each time that it changes. It is absent until the first fetch has ended.
    pub async fn run(mut self, published: watch::Sender<Option<Head>>) {
        let (mut head, mut loaded) = (Head::default(), None::<String>);
        let (mut refetch, mut reload) = (Backoff::default(), Backoff::default());
        let mut is_first = true;
        loop {
            self.pulse.beat();
            let setup = self.setup.borrow_and_update().clone();
            let (previous, was_unreachable) = (head.id().map(str::to_owned), head.unreachable.clone());
            // A render may have failed for a reason that passes.
            let is_due = head.rejected.is_some() && reload.is_due();
            let has_loaded = head.refresh(&self.source, &setup, |tip| is_due || loaded.as_deref() != Some(tip)).await;
            let previous = previous.or_else(|| super::lock(&self.source.kept).in_force.clone());
            self.metrics.fetched(head.unreachable.is_none());
            if has_loaded {
                let tip = head.rejected.as_ref().map(|(commit, _)| commit.id.as_str()).or(head.id()).map(str::to_owned);
                if std::mem::replace(&mut loaded, tip) != loaded {
                    reload = Backoff::default();
                }
                reload.fail(10 * MINUTE);
            }
            if has_loaded || head.unreachable != was_unreachable {
                published.send_replace(Some(head.clone()));
            } else if self.metrics.standing().summary.in_sync {
                self.metrics.confirmed_in_sync();
            }
            if has_loaded
                && let Some(previous) = previous
                && head.trace_back(&self.source, &setup, &previous).await
            {
                published.send_replace(Some(head.clone()));
            }
            let mut pause = jittered(setup.settings.git.poll_interval);
            // Agents that start together, as after a node's restart, must not go on polling together.
            if std::mem::take(&mut is_first) {
                pause = pause.mul_f64(fastrand::f64().max(0.05));
            }
            self.pulse.rest();
            match head.unreachable {
                Some(_) => pause = refetch.fail(pause) - tokio::time::Instant::now(),
                None => refetch = Backoff::default(),
            }
            tokio::select! {
                () = sleep(pause) => {}
                () = self.wake.notified() => {}
                () = self.source.secrets.changed() => loaded = None,
                Ok(()) = self.setup.changed() => loaded = None,
            }
        }
    }
}
