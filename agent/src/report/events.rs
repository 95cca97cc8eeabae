//! core/v1 Events for changes and failures, bounded for each pass and sent in the background.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use crate::api::{AccessError, Cluster, Need, Request, Resource};
use crate::model::key::Key;
use crate::model::text::one_line;

/// The most Events that one pass makes, the one that counts the rest included.
const MAX_PER_PASS: usize = 10;
/// The API server keeps an Event for an hour, so a standing failure is told again before that.
const REPEAT_AFTER: Duration = Duration::from_secs(30 * 60);
const MAX_REMEMBERED: usize = 1000;
const MESSAGE_CHARS: usize = 1000;

/// The object that an Event is about. `kubectl describe` finds the Event only if `uid` is given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub uid: Option<String>,
}

impl Subject {
    pub fn of(key: &Key, api_version: &str, uid: Option<&str>) -> Self {
        Self {
            api_version: api_version.to_owned(),
            kind: key.collection.kind.to_string(),
            namespace: key.namespace().map(str::to_owned),
            name: key.name.to_string(),
            uid: uid.map(str::to_owned),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    pub subject: Subject,
    /// A word in CamelCase.
    pub reason: String,
    pub message: String,
    pub warning: bool,
}

enum Job {
    Send(Vec<Event>),
    Flush(oneshot::Sender<()>),
}

/// A handle on the task that sends Events.
#[derive(Clone)]
pub struct Events(mpsc::Sender<Job>);

impl Events {
    pub fn start(cluster: Cluster) -> Self {
        let (sender, jobs) = mpsc::channel(16);
        tokio::spawn(send_all(cluster, jobs));
        Self(sender)
    }

    /// Queues the Events of one pass. Those of cluster-scoped objects, and the count of any that
    /// were left out, go to `anchor`. When the API server is too slow for them, they are dropped.
    pub fn publish(&self, anchor: &Subject, events: Vec<Event>) {
        if !events.is_empty() {
            let _ = self.0.try_send(Job::Send(bounded(anchor, events)));
        }
    }

    /// Before the process ends: waits up to two seconds for what is queued.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        if self.0.try_send(Job::Flush(done)).is_ok() {
            let _ = timeout(Duration::from_secs(2), flushed).await;
        }
    }
}

fn bounded(anchor: &Subject, mut events: Vec<Event>) -> Vec<Event> {
    if events.len() > MAX_PER_PASS {
        events.sort_by_key(|event| !event.warning);
        let rest = events.split_off(MAX_PER_PASS - 1);
        let failures = rest.iter().filter(|event| event.warning).count();
        let message =
            format!("{} more changes and {failures} more warnings; see `croft status`", rest.len() - failures);
        events.push(Event { subject: anchor.clone(), reason: "More".into(), message, warning: failures > 0 });
        events.shrink_to_fit();
    }
    // The Event of a cluster-scoped object would belong in `default`, which is not croft's to write to.
    for event in events.iter_mut().filter(|event| event.subject.namespace.is_none()) {
        let subject = std::mem::replace(&mut event.subject, anchor.clone());
        event.message = format!("{}/{}: {}", subject.kind, subject.name, event.message);
    }
    events
}

/// Drops a warning that was sent lately.
#[derive(Default)]
struct Deduplicator {
    hasher: RandomState,
    sent_at: HashMap<u64, Instant>,
}

impl Deduplicator {
    fn should_send(&mut self, event: &Event) -> bool {
        self.sent_at.retain(|_, at| at.elapsed() < REPEAT_AFTER);
        if self.sent_at.len() >= MAX_REMEMBERED {
            self.sent_at.clear();
        }
        let now = Instant::now();
        let key = self.hasher.hash_one(event);
        let repeat = event.warning && self.sent_at.contains_key(&key);
        if event.warning && !repeat {
            self.sent_at.insert(key, now);
        }
        !repeat
    }
}

async fn send_all(cluster: Cluster, mut jobs: mpsc::Receiver<Job>) {
    let (mut deduplicator, mut failing) = (Deduplicator::default(), false);
    while let Some(job) = jobs.recv().await {
        let events = match job {
            Job::Send(events) => events,
            Job::Flush(done) => {
                let _ = done.send(());
                continue;
            }
        };
        for event in events.into_iter().filter(|event| deduplicator.should_send(event)) {
            let (namespace, resource) = (event.subject.namespace.as_deref(), Resource::of::<core::Event>());
            let request =
                Request::create(&resource.path_in(namespace), &body(&event, &cluster.instance.name)).metadata_only();
            let sent = cluster.checked(Need::new("create", &resource, namespace), cluster.api.call(&request)).await;
            // A missing right is already reported with the others.
            if let (Err(AccessError::Api(error)), false) = (&sent, failing) {
                tracing::warn!("cannot record an Event: {error}");
            }
            failing = sent.is_err();
        }
    }
}

fn body(event: &Event, instance: &str) -> core::Event {
    let Subject { api_version, kind, namespace, name, uid } = event.subject.clone();
    let now = Some(Time(jiff::Timestamp::now()));
    core::Event {
        // The subject's own name may be too long for an Event's, or hold a colon.
        metadata: ObjectMeta { name: Some(format!("croft.{:016x}", fastrand::u64(..))), ..Default::default() },
        involved_object: core::ObjectReference {
            api_version: Some(api_version),
            kind: Some(kind),
            namespace,
            name: Some(name),
            uid,
            ..Default::default()
        },
        type_: Some(if event.warning { "Warning" } else { "Normal" }.into()),
        reason: Some(event.reason.clone()),
        message: Some(one_line(&event.message, MESSAGE_CHARS)),
        source: Some(core::EventSource { component: Some("croft".into()), host: None }),
        reporting_component: Some("croft".into()),
        reporting_instance: Some(instance.into()),
        first_timestamp: now.clone(),
        last_timestamp: now,
        count: Some(1),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(name: &str, warning: bool) -> Event {
        let (api_version, kind, namespace) = ("v1".into(), "ConfigMap".into(), Some("team".into()));
        let subject = Subject { api_version, kind, namespace, name: name.into(), uid: None };
        Event { subject, reason: "Test".into(), message: "text".into(), warning }
    }

    #[test]
    fn a_large_pass_keeps_its_warnings_and_counts_the_rest() {
        let anchor = event("state", false).subject;
        let events = bounded(&anchor, (0..1000).map(|n| event(&n.to_string(), n == 999)).collect());
        assert_eq!((events.len(), events[0].subject.name.as_str()), (MAX_PER_PASS, "999"));
        assert_eq!(events[9].subject, anchor);
        assert_eq!(events[9].message, "991 more changes and 0 more warnings; see `croft status`");
    }

    #[test]
    fn a_cluster_scoped_objects_event_stays_in_the_release_namespace() {
        let (anchor, mut global) = (event("state", false).subject, event("x", true));
        global.subject.namespace = None;
        let events = bounded(&anchor, vec![global]);
        assert_eq!((&events[0].subject, events[0].message.as_str()), (&anchor, "ConfigMap/x: text"));
    }

    #[test]
    fn a_standing_failure_is_told_once_and_each_change_every_time() {
        let mut deduplicator = Deduplicator::default();
        let events = [("a", true), ("a", true), ("b", true), ("a", false), ("a", false)];
        assert_eq!(
            events.map(|(name, warning)| deduplicator.should_send(&event(name, warning))),
            [true, false, true, true, true]
        );
    }
}
