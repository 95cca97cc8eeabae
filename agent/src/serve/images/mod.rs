//! Image automation and the sync tag. Each is a task beside the sync loop, which never waits for either.

mod helpers;
mod lookups;
mod round;
mod schedule;
mod sync_tag;

use std::sync::Arc;

use croft_git::{Cache, GitError};
use croft_manifests::Object;
pub use round::round;
pub use schedule::findings;
pub use sync_tag::move_sync_tag;
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::JoinSet;

use crate::api::Cluster;
use crate::model::problem::Problem;
use crate::model::setup::Setup;
use crate::model::state::ImagesStatus;
use crate::report::Report;
use crate::report::metrics::Metrics;
use crate::report::notify::Notifier;
use crate::source::{Snapshot, Source};

/// What the last pass found.
#[derive(Clone)]
struct Input {
    setup: Arc<Setup>,
    snapshot: Arc<Snapshot>,
    /// Whether all of the snapshot has been tried.
    is_synced: bool,
    is_paused: bool,
}

/// The objects that ask for automation.
pub fn automated(snapshot: &Snapshot) -> Arc<[Object]> {
    snapshot.objects.iter().filter(|object| croft_images::is_automated(object)).cloned().collect()
}

/// What the two tasks have to report.
#[derive(Default, Clone, PartialEq)]
struct Findings {
    /// Absent until the first round has ended.
    scan: Option<ImagesStatus>,
    tag: Option<Problem>,
}

/// The two tasks. They end when this is dropped.
pub struct Images {
    input: watch::Sender<Option<Input>>,
    outbox: Arc<Outbox>,
    tasks: JoinSet<()>,
}

type Inbox = watch::Receiver<Option<Input>>;

#[derive(Default)]
struct Outbox {
    findings: watch::Sender<Findings>,
    changed: Notify,
}

impl Outbox {
    fn post(&self, change: impl FnOnce(&mut Findings)) {
        let changed = self.findings.send_if_modified(|findings| {
            let before = findings.clone();
            change(findings);
            *findings != before
        });
        if changed {
            self.changed.notify_one();
        }
    }
}

impl Images {
    /// `fetch` is notified after a push, so that the commit is synced at once.
    pub fn start(
        cluster: &Cluster,
        source: &Source,
        metrics: &Metrics,
        fetch: &Arc<Notify>,
        notifier: &Notifier,
    ) -> Self {
        let mut images = Self { input: watch::Sender::default(), outbox: Arc::default(), tasks: JoinSet::new() };
        let (cluster, source, outbox) = (cluster.clone(), source.clone(), images.outbox.clone());
        images.tasks.spawn(sync_tag::follow(cluster.clone(), source.clone(), images.input.subscribe(), outbox.clone()));
        let schedule = schedule::Schedule {
            cluster,
            source,
            outbox,
            metrics: metrics.clone(),
            fetch: fetch.clone(),
            notifier: notifier.clone(),
        };
        images.tasks.spawn(schedule.run(images.input.subscribe()));
        images
    }

    /// Hands over what a pass found. It does no work itself.
    pub fn follow(&self, setup: &Arc<Setup>, report: &Report) {
        let (is_synced, is_paused) = (report.is_complete, report.is_paused);
        let input = |snapshot| Input { setup: setup.clone(), snapshot, is_synced, is_paused };
        // With no commit in force, automation rests: it must not go on under settings that have been replaced.
        self.input.send_replace(report.snapshot.clone().map(input));
    }

    /// Returns when [`Self::status`] has changed. Cancel-safe.
    pub async fn changed(&self) {
        self.outbox.changed.notified().await;
    }

    /// What the state should say, given what it says. Until the first round ends, an earlier process's findings stand.
    pub fn status(&self, stored: &ImagesStatus) -> ImagesStatus {
        let Findings { scan, tag } = self.outbox.findings.borrow().clone();
        let mut status = scan.unwrap_or_else(|| {
            let scans = stored.problems.iter().filter(|problem| problem.object.is_some());
            ImagesStatus { problems: scans.cloned().collect(), ..stored.clone() }
        });
        status.problems.splice(..0, tag);
        status
    }
}

/// A cache of its own, so that deepening it for history never holds up or crowds out the sync loop's.
fn open_cache(setup: &Setup) -> Result<Cache, GitError> {
    let name = format!("{}.{}.images", setup.settings.name, setup.scope.release_namespace());
    Cache::open(&setup.settings.cache_dir, &name)
}

/// Runs blocking work on a thread that shutdown does not wait for, as it would for `spawn_blocking`.
async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    let (sender, result) = oneshot::channel();
    let started = std::thread::Builder::new().name("images".to_owned()).spawn(move || drop(sender.send(work())));
    started.map_err(|error| format!("cannot start a thread: {error}; raise the pod's limits"))?;
    result.await.map_err(|_| "the work ended unexpectedly; it is tried again".to_owned())
}
