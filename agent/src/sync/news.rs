//! What watches report between passes, and which of it calls for a pass.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, sleep_until};

use super::memory::Freshness;
use super::tracker::Sighting;
use super::{Engine, Role};
use crate::api::{Api, ApiError, Need, Request, Resource, Seen, config_maps};
use crate::model::key::Collection;
use crate::model::live::{Live, Partial, is_older};

/// How long a pass may wait to report that one of several objects has become healthy.
const HEALTH_BATCH: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Watch {
    Members(Collection),
    Health(Collection),
    State,
}

enum News {
    Member(Seen<Live>),
    Health(Sighting),
    /// The state's version, or none if it is gone.
    State(Option<String>),
    /// The watch has ended, and may have missed something.
    Lost,
}

/// One watch's end of the inbox.
#[derive(Clone)]
struct Reporter {
    watch: Watch,
    serial: u64,
    inbox: UnboundedSender<(Watch, u64, News)>,
}

impl Reporter {
    fn send(&self, news: News) {
        // The inbox outlives the watches, which it ends.
        let _ = self.inbox.send((self.watch.clone(), self.serial, news));
    }
}

pub(super) struct Inbox {
    sender: UnboundedSender<(Watch, u64, News)>,
    receiver: UnboundedReceiver<(Watch, u64, News)>,
    running: HashMap<Watch, (u64, AbortHandle)>,
    started: u64,
}

impl Default for Inbox {
    fn default() -> Self {
        let (sender, receiver) = unbounded_channel();
        Self { sender, receiver, running: HashMap::new(), started: 0 }
    }
}

impl Inbox {
    pub fn is_running(&self, watch: &Watch) -> bool {
        self.running.contains_key(watch)
    }

    pub fn stop(&mut self, watch: &Watch) {
        self.running.remove(watch).into_iter().for_each(|(_, task)| task.abort());
    }

    pub fn watches(&self) -> Vec<Watch> {
        self.running.keys().cloned().collect()
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.running.values().for_each(|(_, task)| task.abort());
    }
}

impl Engine {
    /// Starts a watch. Without the right to watch, it is reported lost at each poll, so that a read takes its place.
    fn start_watch<F>(&mut self, watch: Watch, need: Need, follow: impl FnOnce(Api, Reporter) -> F)
    where
        F: Future<Output = ApiError> + Send + 'static,
    {
        self.news.stop(&watch);
        self.news.started += 1;
        let reporter = Reporter { watch: watch.clone(), serial: self.news.started, inbox: self.news.sender.clone() };
        let (cluster, poll) = (self.cluster.clone(), self.setup.settings.git.poll_interval);
        let following = follow(cluster.api.clone(), reporter.clone());
        let task = tokio::spawn(async move {
            if cluster.may_watch(&need).await.unwrap_or(false) {
                let error = following.await;
                tracing::debug!("the watch on {} ended: {error}", need.resource);
                cluster.rights.notice(&error).await;
            } else {
                sleep(poll).await;
            }
            reporter.send(News::Lost);
        });
        self.news.running.insert(watch, (self.news.started, task.abort_handle()));
    }

    fn members_of(&self, collection: &Collection, resource: &Resource) -> (Need, Request) {
        let request =
            Request::watch(&resource.path_in(collection.namespace())).labelled(&self.cluster.instance.selector());
        (Need::new("watch", resource, collection.namespace()), request)
    }

    pub(super) fn watch_members(&mut self, collection: &Collection, resource: &Resource, version: String) {
        let ((need, request), instance) = (self.members_of(collection, resource), self.cluster.instance.clone());
        let collection = collection.clone();
        self.start_watch(Watch::Members(collection.clone()), need, move |api, reporter| async move {
            let live = |object: Partial| Live::new(&collection, object.metadata, &instance);
            api.watch(&request.metadata_only(), version, |seen: Seen<_>| reporter.send(News::Member(seen.map(live))))
                .await
        });
    }

    /// Unlike the watch on members, this one gets whole objects.
    pub(super) fn watch_health(&mut self, collection: Collection, version: String) {
        let watch = Watch::Health(collection.clone());
        let Some(resource) = self.resources.get(&collection).filter(|_| !self.news.is_running(&watch)).cloned() else {
            return;
        };
        let (need, request) = self.members_of(&collection, &resource);
        self.start_watch(watch, need, move |api, reporter| async move {
            let report = |seen| {
                let is_gone = matches!(seen, Seen::Gone(_));
                let (Seen::Present(object) | Seen::Gone(object)) = seen;
                let mut sighting = Sighting::new(&collection, &resource, object);
                sighting.is_gone = is_gone;
                reporter.send(News::Health(sighting));
            };
            api.watch(&request, version, report).await
        });
    }

    pub(super) fn watch_state(&mut self) {
        if self.role != Role::Agent || self.news.is_running(&Watch::State) {
            return;
        }
        let (key, resource) = (self.cluster.instance.state(), config_maps());
        let need = Need::new("watch", &resource, key.namespace()).named(&key.name);
        self.start_watch(Watch::State, need, move |api, reporter| async move {
            api.watch_one(&resource, &key, |version| reporter.send(News::State(version))).await
        });
    }

    /// Returns when there is a reason for a pass. It can be dropped at any time.
    pub async fn wait(&mut self) {
        loop {
            if self.freshness == Freshness::Stale && self.halts.is_due() && self.state_calls_for_a_pass().await {
                return;
            }
            let due = self.next_pass.map_or(self.next_full_pass, |time| time.min(self.next_full_pass));
            if due <= Instant::now() {
                return;
            }
            tokio::select! {
                Some(news) = self.news.receiver.recv() => self.take(news),
                () = sleep_until(due) => return,
            }
        }
    }

    /// Another croft's report is no reason for a pass, or two of them would answer each other for ever.
    async fn state_calls_for_a_pass(&mut self) -> bool {
        let controls = self.controls.clone();
        let is_read = self.read_state().await.is_ok();
        self.watch_state();
        !is_read || self.controls != controls || !self.is_stored(|_| true)
    }

    pub(super) fn take_news(&mut self) {
        while let Ok(news) = self.news.receiver.try_recv() {
            self.take(news);
        }
    }

    fn take(&mut self, (watch, serial, news): (Watch, u64, News)) {
        if self.news.running.get(&watch).is_none_or(|(current, _)| *current != serial) {
            return;
        }
        let matters = match news {
            News::Member(Seen::Present(live)) => self.store.saw(live),
            News::Member(Seen::Gone(live)) => {
                self.failures.hurry(&live.key);
                self.store.saw_gone(&live)
            }
            News::Health(sighting) => match self.take_sighting(sighting) {
                Some(is_urgent) if !is_urgent => {
                    self.pass_again_at(Instant::now() + HEALTH_BATCH);
                    false
                }
                change => change.is_some(),
            },
            News::State(version) => {
                let known = self.stored.as_ref().map(|stored| &stored.version);
                if version.as_ref() != known && !version.zip(known).is_some_and(|(seen, known)| is_older(&seen, known))
                {
                    self.freshness = Freshness::Stale;
                }
                false
            }
            News::Lost => {
                self.news.stop(&watch);
                match &watch {
                    Watch::Members(collection) => self.store.drop_listing(collection),
                    Watch::Health(collection) => self.tracker.doubt(collection),
                    Watch::State => self.freshness = Freshness::Stale,
                }
                watch != Watch::State
            }
        };
        if matters {
            self.pass_again_at(Instant::now());
        }
    }
}
