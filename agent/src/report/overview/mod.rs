//! What `croft status` knows: the stored state, the Lease and a look at the objects.

mod survey;
mod verdict;

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Serialize;
pub use survey::Row;
use survey::Survey;
pub use verdict::{Revision, Verdict};

use crate::api::lease::{self, Presence};
use crate::api::{Cluster, Installed, Need, Resource};
use crate::model::problem::{Problem, Reason};
use crate::model::state::{CommitInfo, HistoryEntry, InstancePause, OverallHealth, Phase};

/// One instance at one moment. This is the output of `status -o json`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub name: String,
    pub namespace: String,
    /// Nothing failed, was refused, is held or is paused. A rollout may still be under way.
    pub in_sync: bool,
    pub revision: Option<String>,
    pub commit: Option<CommitInfo>,
    /// The head of the branch, if it is not in force.
    pub head: Option<CommitInfo>,
    pub url: Option<String>,
    pub paths: Vec<String>,
    pub phase: Phase,
    pub health: OverallHealth,
    pub agent: Presence,
    pub pause: Option<InstancePause>,
    pub object_count: usize,
    pub problems: Vec<Problem>,
    pub problem_count: usize,
    pub notes: Vec<Problem>,
    pub note_count: usize,
    pub holds: Vec<Held>,
    pub images: Images,
    pub history: Vec<HistoryEntry>,
    /// With `--all`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objects: Option<Vec<Row>>,
    #[serde(skip)]
    ancestors: Vec<String>,
}

/// Image automation. Its problems and notes are among the others.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Images {
    pub last_success: Option<Timestamp>,
}

/// Deletions that wait for `croft approve`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Held {
    pub id: String,
    pub count: usize,
    /// The first of `count`.
    pub objects: Vec<String>,
}

impl Overview {
    /// Adds to the stored state what only a look at the cluster tells. What cannot be read is noted, not an error.
    pub async fn gather(cluster: &Cluster, installed: Installed, all: bool) -> Self {
        let collections = installed.state.collections.clone();
        let mut overview = Self::stored(installed, presence(cluster).await, Timestamp::now());
        // The stored health can be old: the agent stops watching what was healthy, and there may be no agent.
        let survey = survey::take(cluster, &collections, all, overview.health == OverallHealth::Healthy).await;
        overview.take_in(&survey);
        overview.objects = all.then_some(survey.rows);
        overview
    }

    /// Why `head` will not be applied, if it is not just waiting.
    pub fn rejection(&self) -> Option<&Problem> {
        let rejects = |reason| {
            matches!(reason, Reason::CommitRejected | Reason::BadSignature | Reason::RolledBack | Reason::Stopped)
        };
        self.problems.iter().find(|problem| rejects(problem.reason))
    }

    fn take_in(&mut self, survey: &Survey) {
        let of_health = |problem: &Problem| matches!(problem.reason, Reason::Unhealthy | Reason::Progressing);
        let is_well = |row: &&Row| row.health == OverallHealth::Healthy;
        let well: HashSet<_> = survey.rows.iter().filter(is_well).map(|row| row.object.as_str()).collect();
        let is_over = |problem: &mut Problem| {
            of_health(problem) && problem.object.as_deref().is_some_and(|name| well.contains(name))
        };
        self.problem_count = self.problem_count.saturating_sub(self.problems.extract_if(.., is_over).count());
        self.note_count = self.note_count.saturating_sub(self.notes.extract_if(.., is_over).count());
        // What the state has no room for may be just what the survey found.
        let is_whole = self.problem_count == self.problems.len() && self.note_count == self.notes.len();
        for mut finding in survey.findings() {
            let is_same = |known: &Problem| of_health(known) && known.object == finding.object;
            if self.problems.iter().any(is_same) {
                continue;
            }
            if let Some(older) = self.notes.iter().position(is_same) {
                finding.source = self.notes.remove(older).source;
                self.note_count = self.note_count.saturating_sub(1);
                self.add(finding);
            } else if is_whole || self.health != survey.health() {
                self.add(finding);
            }
        }
        let has = |list: &[Problem], reason| list.iter().any(|problem| problem.reason == reason);
        self.health = match survey.health() {
            _ if self.revision.is_none() => OverallHealth::Unknown,
            _ if has(&self.problems, Reason::Unhealthy) => OverallHealth::Unhealthy,
            OverallHealth::Healthy if self.phase == Phase::Applying || has(&self.notes, Reason::Progressing) => {
                OverallHealth::Progressing
            }
            OverallHealth::Unknown => self.health,
            seen => seen,
        };
        survey.unread.iter().for_each(|note| self.add(note.clone()));
        self.in_sync = self.phase == Phase::Synced && self.problem_count == 0;
    }

    fn stored(Installed { instance, state, controls }: Installed, agent: Presence, now: Timestamp) -> Self {
        let (mut status, pause) = (state.status, controls.pause_at(now).cloned());
        // The controls say whether there is a pause now; the agent's own word on it may be old.
        let is_pause = |problem: &Problem| problem.reason == Reason::Paused && problem.object.is_none();
        let stale = status.problems.extract_if(.., |problem| is_pause(problem)).count();
        let problem_count = status.problem_count.saturating_sub(stale) + status.images.problems.len();
        let mut overview = Self {
            in_sync: false,
            revision: status.revision_id().map(str::to_owned),
            commit: status.revision,
            head: status.head,
            url: state.source.as_ref().map(|source| source.url.clone()),
            paths: state.source.into_iter().flat_map(|source| source.paths).filter(|path| !path.is_empty()).collect(),
            phase: status.phase,
            health: status.health,
            agent,
            pause,
            object_count: status.objects,
            problem_count,
            problems: [status.problems, status.images.problems].concat(),
            note_count: status.note_count + status.images.notes.len(),
            notes: [status.notes, status.images.notes].concat(),
            holds: Vec::from_iter(state.deletions.holds.into_iter().map(|hold| Held {
                id: hold.id,
                count: hold.objects.len(),
                objects: hold.names,
            })),
            images: Images { last_success: status.images.last_success },
            history: status.history,
            objects: None,
            ancestors: status.ancestors,
            name: instance.name,
            namespace: instance.namespace,
        };
        if let Some(pause) = &overview.pause {
            overview.add(Problem::new(Reason::Paused, pause.message()));
        }
        if let Presence::Lost { .. } = overview.agent {
            let message = format!(
                "the agent is not running, so all of this may be out of date. See why with `kubectl -n {} get pods`",
                overview.namespace
            );
            overview.add(Problem::new(Reason::AgentLost, message));
        }
        overview
    }

    fn add(&mut self, finding: Problem) {
        const MOST: usize = 50;
        let (list, count) = match finding.reason {
            Reason::Unhealthy | Reason::AgentLost | Reason::Paused => (&mut self.problems, &mut self.problem_count),
            _ => (&mut self.notes, &mut self.note_count),
        };
        *count += 1;
        match finding.object {
            None => list.insert(0, finding),
            Some(_) if list.len() < MOST => list.push(finding),
            Some(_) => {}
        }
    }
}

async fn presence(cluster: &Cluster) -> Presence {
    let (instance, leases) = (&cluster.instance, Resource::built_in("coordination.k8s.io/v1", "leases"));
    let need = Need::new("get", &leases, Some(&instance.namespace)).named(&instance.lease().name);
    let read = lease::presence(&cluster.api, &instance.namespace, &instance.name);
    cluster.checked(need, read).await.unwrap_or(Presence::Unknown)
}
