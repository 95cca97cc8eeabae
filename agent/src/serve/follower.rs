//! Polling git beside the sync loop, so that a slow remote never delays a repair.

use std::sync::Arc;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};

use super::pulse::Pulse;
use super::resolver::Resolver;
use crate::model::backoff::{Backoff, MINUTE, jittered};
use crate::model::setup::Setup;
use crate::model::text::commit_of;
use crate::report::metrics::Metrics;
use crate::source::{Head, Source};

pub struct Follower {
    pub source: Source,
    pub setup: watch::Receiver<Arc<Setup>>,
    /// Starts a fetch at once.
    pub wake: Arc<Notify>,
    /// The same, and the head is then published even if it has not changed.
    pub confirm: Arc<Notify>,
    /// The same, for a person. It has the number of their request.
    pub refreshes: watch::Receiver<u64>,
    /// Is told of each look at git.
    pub polled: watch::Sender<()>,
    pub metrics: Metrics,
    pub pulse: Pulse,
}

impl Follower {
    /// Publishes the head each time that it changes. It is absent until the first fetch has ended.
    pub async fn run(mut self, published: watch::Sender<Option<Head>>) {
        let (mut head, mut loaded) = (Head::default(), None::<String>);
        let (mut refetch, mut reload) = (Backoff::default(), Backoff::default());
        let (mut is_first, mut must_publish) = (true, false);
        let mut resolver = Resolver::default();
        // Another leader may have moved the pins since this process last led.
        self.source.remotes.forget();
        loop {
            self.pulse.beat();
            let setup = self.setup.borrow_and_update().clone();
            let troubles = (head.unreachable.clone(), head.remotes.clone());
            let asked = *self.refreshes.borrow_and_update();
            let is_refresh = std::mem::replace(&mut head.refreshed, asked) != asked;
            if is_refresh {
                self.pulse.rest();
                if resolver.resolved_now(&self.source, &setup).await {
                    loaded = None;
                }
                self.pulse.beat();
            }
            // A render may have failed for a reason that passes.
            let has_failed = head.rejected.is_some()
                || head.unknown_apps().next().is_some()
                || head.withheld_pins().next().is_some();
            let is_due = has_failed && (reload.is_due() || is_refresh);
            let has_loaded = head.refresh(&self.source, &setup, |tip| is_due || loaded.as_deref() != Some(tip)).await;
            self.metrics.fetched(head.unreachable.is_none());
            let has_outage = head.rejected.is_none() && head.unknown_apps().any(|app| app.is_outage);
            if has_loaded {
                self.source.data.forget_unused();
                if self.source.remotes.is_look_due() {
                    resolver.restart();
                }
                if std::mem::replace(&mut loaded, head.tip().map(|id| commit_of(id).to_owned())) != loaded {
                    reload = Backoff::default();
                }
                reload.fail(if has_outage { MINUTE } else { 10 * MINUTE });
            }
            if std::mem::take(&mut must_publish)
                || is_refresh
                || has_loaded
                || (&head.unreachable, &head.remotes) != (&troubles.0, &troubles.1)
            {
                published.send_replace(Some(head.clone()));
            } else {
                self.metrics.nothing_changed();
            }
            self.polled.send_replace(());
            let mut pause = jittered(setup.settings.git.poll_interval);
            // Agents that start together, as after a node's restart, must not go on polling together.
            if std::mem::take(&mut is_first) {
                pause = pause.mul_f64(fastrand::f64().max(0.05));
            }
            self.pulse.rest();
            match head.unreachable {
                Some(_) => pause = refetch.fail(pause) - Instant::now(),
                None => refetch = Backoff::default(),
            }
            if has_outage && head.unreachable.is_none() {
                pause = pause.min(reload.due - Instant::now());
            }
            tokio::select! {
                () = sleep(pause) => {}
                () = self.wake.notified() => {}
                has_moved = resolver.resolved(&self.source, &setup) => loaded = loaded.filter(|_| !has_moved),
                () = self.confirm.notified() => {
                    must_publish = true;
                    if self.source.remotes.forget() {
                        resolver.restart();
                        (loaded, head.snapshot) = (None, None);
                    }
                }
                Ok(()) = self.refreshes.changed() => {}
                () = self.source.data.changed() => loaded = None,
                () = self.source.secrets.changed() => {
                    resolver.restart();
                    loaded = None;
                }
                Ok(()) = self.setup.changed() => {
                    resolver.restart();
                    loaded = None;
                }
            }
        }
    }
}
