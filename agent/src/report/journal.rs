//! Telling of passes in the log, in Events and in metrics. What has not changed is not told again.

use std::collections::HashSet;
use std::time::Duration;

use crate::api::Cluster;
use crate::model::problem::{Action, Change, Problem, Reason};
use crate::model::setup::Setup;
use crate::model::state::{OverallHealth, Phase};
use crate::model::text::short_id;
use crate::report::events::{Event, Events, Subject};
use crate::report::metrics::{Metrics, Summary, SyncResult};
use crate::sync::{Engine, Outcome, Written};

/// With more changes than this, one Event sums them up.
const MOST_CHANGE_EVENTS: usize = 5;

pub fn log_change(change: &Change) {
    tracing::info!(action = %change.action, object = change.object, source = change.source, "{change}");
}

pub struct Journal {
    events: Events,
    metrics: Metrics,
    anchor: Subject,
    told: HashSet<Problem>,
    standing: Option<(String, Phase, OverallHealth)>,
}

impl Journal {
    pub fn new(cluster: &Cluster, metrics: Metrics) -> Self {
        let (state, namespace) = (cluster.instance.state(), Some(cluster.instance.namespace.clone()));
        let anchor = Subject {
            api_version: "v1".into(),
            kind: "ConfigMap".into(),
            namespace,
            name: state.name.to_string(),
            uid: None,
        };
        let events = Events::start(cluster.clone());
        Self { events, metrics, anchor, told: HashSet::new(), standing: None }
    }

    pub fn record(&mut self, outcome: &Outcome, engine: &Engine, setup: &Setup, took: Duration) {
        let written = if setup.settings.sync.dry_run { &[][..] } else { &outcome.written };
        let images = &engine.state().status.images;
        let problems: Vec<_> = outcome.problems.iter().chain(&images.problems).collect();
        let notes = outcome
            .notes
            .iter()
            .chain(&images.notes)
            // The forge's task has logged its own.
            .filter(|note| !matches!(note.reason, Reason::Progressing | Reason::CommitStatusFailed));
        self.anchor.uid = engine.state_uid().map(str::to_owned);
        let mut events = Vec::new();
        for problem in problems.iter().filter(|problem| !self.told.contains(problem)) {
            // The reload has logged its own.
            if problem.reason != Reason::BadSettings || outcome.has_bad_settings {
                tracing::error!(reason = %problem.reason, object = problem.object, source = problem.source, "{problem}");
            }
            events.push(Event {
                subject: self.anchor.clone(),
                reason: problem.reason.to_string(),
                message: problem.to_string(),
                warning: true,
            });
        }
        for note in notes.clone().filter(|note| !self.told.contains(note)) {
            if matches!(
                note.reason,
                Reason::Skipped | Reason::Waiting | Reason::DryRun | Reason::InUse | Reason::Terminating
            ) {
                tracing::info!(reason = %note.reason, object = note.object, source = note.source, "{note}");
            } else {
                tracing::warn!(reason = %note.reason, object = note.object, source = note.source, "{note}");
            }
        }
        // A pass that could not see the cluster has not seen a problem end.
        if !problems.iter().any(|problem| problem.reason == Reason::Unavailable && problem.object.is_none()) {
            self.told.clear();
        }
        self.told.extend(problems.iter().copied().chain(notes).cloned());
        self.tell_standing(outcome, written);
        events.extend(self.change_events(outcome, written));
        self.events.publish(&self.anchor, events);

        self.metrics
            .sync_finished(if outcome.problems.is_empty() { SyncResult::Success } else { SyncResult::Failure }, took);
        self.metrics.drift_repaired(written.iter().filter(|written| written.change.action == Action::Repaired).count());
        self.metrics.publish(Summary {
            revision: engine.state().status.revision_id().map(str::to_owned),
            in_sync: outcome.is_in_sync(),
            paused: outcome.is_paused,
            objects: engine.state().status.objects,
            problems: problems.len(),
            held_deletions: outcome.held,
            drifted: outcome.count(Reason::Drifted) + outcome.count(Reason::Fight),
            unhealthy: outcome.count(Reason::Unhealthy),
        });
    }

    fn tell_standing(&mut self, outcome: &Outcome, written: &[Written]) {
        let Some(commit) = outcome.commit() else { return };
        let standing = Some((commit.id.clone(), outcome.phase, outcome.health));
        if std::mem::replace(&mut self.standing, standing.clone()) != standing {
            let Outcome { phase, health, objects, .. } = outcome;
            let words = crate::cli::text::overview::phase_word(*phase).1;
            tracing::info!(
                revision = commit.id,
                ?phase,
                ?health,
                objects,
                changes = written.len(),
                "commit {}: {words}",
                short_id(&commit.id)
            );
        }
    }

    fn change_events(&self, outcome: &Outcome, written: &[Written]) -> Vec<Event> {
        let commit = outcome.revision.as_ref().map_or("", |revision| short_id(&revision.commit.id));
        let event = |subject: &Subject, reason, what| Event {
            subject: subject.clone(),
            reason,
            message: format!("{what} (commit {commit})"),
            warning: false,
        };
        if written.len() > MOST_CHANGE_EVENTS {
            return vec![event(
                &self.anchor,
                "Synced".into(),
                crate::model::problem::tally(written.iter().map(|written| &written.change)),
            )];
        }
        written
            .iter()
            .map(|Written { subject, change, .. }| event(subject, format!("{:?}", change.action), change.to_string()))
            .collect()
    }
}
