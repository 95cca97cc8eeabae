//! Runs a round every `images.interval`, and turns its report into status, logs and metrics.

use std::sync::{Arc, Weak};
use std::time::Duration;

use croft_images::{Automation, Image, Report, Row, Severity};
use croft_manifests::Object;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::{Inbox, Input, Outbox, automated, round};
use crate::api::Cluster;
use crate::model::problem::{Problem, Reason, Subject};
use crate::model::state::{CommitInfo, ImagesStatus};
use crate::report::metrics::Metrics;
use crate::report::notify::Notifier;
use crate::source::{Snapshot, Source};

pub(super) struct Schedule {
    pub cluster: Cluster,
    pub source: Source,
    pub metrics: Metrics,
    pub outbox: Arc<Outbox>,
    pub fetch: Arc<Notify>,
    pub notifier: Notifier,
}

#[derive(Default)]
struct Memory {
    automation: Automation,
    /// The snapshot that `objects` are from: a pass that only repairs must not cost a look at every object.
    snapshot: Weak<Snapshot>,
    objects: Arc<[Object]>,
    last_round: Option<Instant>,
    last_success: Option<Timestamp>,
    posted: ImagesStatus,
}

impl Schedule {
    pub async fn run(self, mut inbox: Inbox) {
        let mut memory = Memory::default();
        loop {
            let input = inbox.borrow_and_update().clone();
            let wait = match input.filter(|input| !input.is_paused) {
                Some(input) => self.act(input, &mut memory).await,
                None => Duration::MAX,
            };
            if let Ok(Err(_)) = timeout(wait, inbox.changed()).await {
                return;
            }
        }
    }

    /// Runs a round if one is due, and says how long it is until the next.
    async fn act(&self, Input { setup, snapshot, .. }: Input, memory: &mut Memory) -> Duration {
        if !memory.snapshot.ptr_eq(&Arc::downgrade(&snapshot)) {
            (memory.snapshot, memory.objects) = (Arc::downgrade(&snapshot), automated(&snapshot));
        }
        drop(snapshot);
        let interval = setup.settings.images.interval;
        if memory.objects.is_empty() || setup.settings.images.disable_scanning {
            (memory.posted, memory.last_round) = Default::default();
            self.outbox.post(|findings| findings.scan = Some(ImagesStatus::default()));
            return Duration::MAX;
        }
        if let Some(left) = memory.last_round.and_then(|last| interval.checked_sub(last.elapsed())) {
            return left;
        }
        let cluster = (&self.cluster, &self.source);
        let outcome = round(&mut memory.automation, cluster, &setup, memory.objects.clone(), true).await;
        memory.last_round = Some(Instant::now());
        memory.posted.interval = Some(interval);
        if let Ok(report @ Report { commit: Some(id), .. }) = &outcome {
            let commit =
                CommitInfo { id: id.clone(), author: setup.settings.git.user.clone(), ..CommitInfo::default() };
            let line =
                |(row, from, to): (&Row, _, _)| format!("{}, container {}: {from} to {to}", row.object, row.container);
            self.notifier.tell_of_images(commit, updates(report).map(line).collect());
        }
        self.report(outcome, memory);
        interval
    }

    fn report(&self, outcome: Result<Report, Problem>, Memory { last_success, posted, .. }: &mut Memory) {
        let (problems, notes, pushed) = match outcome {
            Ok(report) => {
                (findings(&report, Severity::Problem), findings(&report, Severity::Note), log_commit(&report))
            }
            Err(problem) => (vec![problem], Vec::new(), false),
        };
        self.metrics.image_scan(problems.is_empty());
        if problems.is_empty() {
            *last_success = Some(Timestamp::now());
        }
        if pushed {
            self.fetch.notify_one();
        }
        let age = last_success.zip(posted.last_success).map(|(new, old)| new.duration_since(old).unsigned_abs());
        let has_changed = pushed || (&problems, &notes) != (&posted.problems, &posted.notes);
        if has_changed || age.is_none_or(|age| age >= ImagesStatus::SUCCESS_LAG) {
            *posted = ImagesStatus { last_success: *last_success, interval: posted.interval, problems, notes };
        }
        self.outbox.post(|findings| findings.scan = Some(posted.clone()));
    }
}

/// A report's problems or notes, as croft words all others.
pub fn findings(report: &Report, severity: Severity) -> Vec<Problem> {
    use croft_images::Reason as Why;
    let problem = |(row, why): (&Row, &Why)| {
        let reason = match why {
            Why::ScanFailed { .. } | Why::PullSecretUnreadable(_) => Reason::ImageScanFailed,
            Why::NotWritable { .. } | Why::PushFailed { .. } | Why::PushDenied { .. } => Reason::PushFailed,
            Why::Available { .. } | Why::NotPushed { .. } | Why::Proposed { .. } => Reason::ImageAvailable,
            _ => Reason::ImagePolicy,
        };
        let container = if row.container.is_empty() { String::new() } else { format!("container {}: ", row.container) };
        Problem::new(reason, format!("{container}{why}")).about(Subject::Named(row.object.clone())).at(&row.source)
    };
    report.findings(severity).map(problem).collect()
}

/// Whether there was one.
fn log_commit(report: &Report) -> bool {
    let Some(commit) = &report.commit else { return false };
    for (row, from, to) in updates(report) {
        tracing::info!(commit, object = row.object, container = row.container, %from, %to, "updated an image");
    }
    true
}

/// What the round's commit changes, with the old image and the new.
fn updates(report: &Report) -> impl Iterator<Item = (&Row, &Image, &Image)> {
    use croft_images::Reason::{Committed, Proposed};
    let written = report.rows.iter().filter(|row| matches!(row.reason, Committed { .. } | Proposed { .. }));
    written.filter_map(|row| Some((row, row.current.as_ref()?, row.candidate.as_ref()?)))
}
