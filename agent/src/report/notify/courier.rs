//! The task that owns the journal, and delivers what waits in it. Each receiver gets its messages in order, and waits for no other.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::format::Letter;
use super::journal::Entry;
use super::metrics::NotifyMetrics;
use super::observation::Observation;
use super::outlet::Outlet;
use super::post::{Outcome, post};
use super::store::{Store, StoreError};
use super::{Shared, Wishes};
use crate::api::Cluster;
use crate::model::backoff::{Backoff, MINUTE};
use crate::model::problem::{Problem, Reason};
use croft_forge::commit_page;

/// A receiver's Secret, the letter if there was one, and how that went.
type Attempt = (String, Option<Letter>, Outcome);

pub(super) struct Courier {
    cluster: Cluster,
    shared: Arc<Shared>,
    metrics: NotifyMetrics,
    store: Store,
    /// Why the journal could not be read or stored, and when to try again.
    store_fault: Option<(StoreError, Backoff)>,
    last_seen: Option<Observation>,
    outlets: Vec<Outlet>,
    attempts: JoinSet<Attempt>,
    /// What became of messages, on its way into the journal.
    receipts: Vec<Entry>,
}

impl Courier {
    pub fn new(cluster: Cluster, shared: Arc<Shared>, metrics: NotifyMetrics) -> Self {
        Self {
            store: Store::new(cluster.clone()),
            cluster,
            shared,
            metrics,
            store_fault: None,
            last_seen: None,
            outlets: Vec::new(),
            attempts: JoinSet::new(),
            receipts: Vec::new(),
        }
    }

    pub async fn run(mut self) {
        loop {
            let (wishes, began) = (self.shared.inbox().wishes.clone(), Timestamp::now());
            self.follow(&wishes);
            if !wishes.targets.is_empty() {
                self.update_journal(&wishes).await;
                self.start_attempts(&wishes);
            }
            self.publish();
            let due = self.next_due(began);
            tokio::select! {
                () = self.shared.wake.notified() => {}
                Some(Ok(attempt)) = self.attempts.join_next() => self.finish(attempt),
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            }
        }
    }

    fn follow(&mut self, wishes: &Wishes) {
        let mut former = std::mem::take(&mut self.outlets);
        for target in &wishes.targets {
            let kept = former.extract_if(.., |outlet| outlet.target.secret_name == target.secret_name).next();
            let mut outlet = kept.unwrap_or_else(|| Outlet::new(target.clone()));
            outlet.target.clone_from(target);
            self.outlets.push(outlet);
        }
        if self.outlets.is_empty() {
            (self.store, self.store_fault, self.last_seen) = (Store::new(self.cluster.clone()), None, None);
        }
    }

    async fn update_journal(&mut self, wishes: &Wishes) {
        let result = match self.store.open().await {
            Ok(()) => {
                let mut entries = std::mem::take(&mut self.receipts);
                entries.extend(self.shared.inbox().entries.drain(..));
                let newest = entries.iter().rev().find_map(|entry| match entry {
                    Entry::Seen(seen, _) => Some(seen.clone()),
                    _ => None,
                });
                // An old observation is used again only when it must: on another writer's journal it would tell of the past.
                let is_due = |time: Timestamp| time <= Timestamp::now();
                let is_due =
                    newest.is_some() || self.store.journal.iter().any(|journal| journal.told.due_times().any(is_due));
                self.last_seen = newest.or(self.last_seen.take());
                entries
                    .extend(self.last_seen.clone().filter(|_| is_due).map(|seen| Entry::Seen(seen, Timestamp::now())));
                let (dropped, result) = self.store.record(&entries, &wishes.targets).await;
                self.metrics.dropped.inc_by(dropped as u64);
                if dropped > 0 {
                    tracing::warn!(reason = %Reason::NotificationFailed, dropped, "gave up on delivering notifications");
                }
                result
            }
            Err(error) => Err(error),
        };
        let mut backoff = self.store_fault.take().map(|(_, backoff)| backoff).unwrap_or_default();
        backoff.fail(MINUTE);
        self.store_fault = result.err().map(|error| (error, backoff));
    }

    fn has_work(&self, outlet: &Outlet) -> bool {
        let has_mail = |journal: &super::Journal| journal.next_for(&outlet.target.secret_name).is_some();
        // Whoever leads now sends what waits.
        let may_send = !self.shared.inbox().is_closing && self.cluster.api.fence().is_open();
        may_send && !outlet.is_busy && (outlet.needs_check || self.store.journal.as_ref().is_some_and(has_mail))
    }

    fn start_attempts(&mut self, wishes: &Wishes) {
        for index in 0..self.outlets.len() {
            if !self.has_work(&self.outlets[index]) || self.outlets[index].due > Instant::now() {
                continue;
            }
            self.outlets[index].is_busy = true;
            let (cluster, target) = (self.cluster.clone(), self.outlets[index].target.clone());
            let next = self.store.journal.as_ref().and_then(|journal| journal.next_for(&target.secret_name));
            let letter = next.map(|(notification, dropped)| Letter {
                link: (wishes.git_url.as_ref().zip(notification.commit.as_ref()))
                    .and_then(|(url, commit)| commit_page(url, commit.commit_id())),
                notification: notification.clone(),
                namespace: cluster.instance.namespace.clone(),
                name: cluster.instance.name.clone(),
                dropped,
            });
            self.attempts.spawn(async move {
                let outcome = post(&cluster, &target, letter.as_ref()).await;
                (target.secret_name, letter, outcome)
            });
        }
    }

    fn finish(&mut self, (receiver, letter, outcome): Attempt) {
        if let Some(Letter { notification, dropped, .. }) = &letter {
            let (id, to) = (notification.id, receiver.clone());
            match &outcome.result {
                Ok(()) => {
                    tracing::debug!(event = %notification.event, secret = to, "sent a notification");
                    self.receipts.push(Entry::Delivered { to, id, dropped: *dropped });
                }
                Err(error) if error.is_final() => self.receipts.push(Entry::Refused { by: to, id }),
                Err(_) => {}
            }
            if outcome.result.is_ok() { &self.metrics.sent } else { &self.metrics.failed }.inc();
        }
        if let Some(outlet) = self.outlets.iter_mut().find(|outlet| outlet.target.secret_name == receiver) {
            outlet.finish(outcome, letter.is_some());
        }
    }

    fn publish(&self) {
        let of_store = self.store_fault.iter().map(|(error, _)| {
            let outcome = if self.store.journal.is_some() { "a restart may repeat some" } else { "none are sent" };
            let message = format!("cannot keep the record of notifications, so {outcome}: {error}");
            Problem::new(Reason::NotificationFailed, message).about(&self.cluster.instance.journal())
        });
        let notes = Vec::from_iter(of_store.chain(self.outlets.iter().filter_map(Outlet::note)));
        self.metrics.faults.set(notes.len() as i64);
        self.metrics.waiting.set(self.store.journal.as_ref().map_or(0, |journal| journal.waiting.len() as i64));
        self.shared.notes.send_if_modified(|known| std::mem::replace(known, notes.clone()) != notes);
        let is_expected = |outlet: &Outlet| self.has_work(outlet) && outlet.is_worth_waiting_for();
        let has_unread = self.store.journal.is_some() && !self.shared.inbox().entries.is_empty();
        self.shared
            .is_idle
            .send_replace(self.attempts.is_empty() && !has_unread && !self.outlets.iter().any(is_expected));
    }

    /// What was due when this round `began`, and is still there, waits for a pass that can tell.
    fn next_due(&self, began: Timestamp) -> Option<Instant> {
        let times = self.store.journal.iter().flat_map(|journal| journal.told.due_times()).filter(|time| *time > began);
        // In steps, as the wall clock may be set meanwhile.
        let delay = |time: Timestamp| Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
        let times = times.map(|time| Instant::now() + delay(time).min(MINUTE));
        let fenced = (!self.cluster.api.fence().is_open()).then(|| Instant::now() + Duration::from_secs(1));
        let tries = self.outlets.iter().filter(|outlet| self.has_work(outlet)).map(|outlet| outlet.due);
        let retry = self.store_fault.iter().map(|(_, backoff)| backoff.due);
        times.chain(tries).chain(retry).chain(fenced.filter(|_| !self.outlets.is_empty())).min()
    }
}

impl Drop for Courier {
    /// A former leader has nothing waiting.
    fn drop(&mut self) {
        self.metrics.faults.set(0);
        self.metrics.waiting.set(0);
    }
}
