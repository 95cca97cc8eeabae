//! What `croft status` knows: the stored state, the Lease and a look at the objects.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::{CommitPrefix, Standing, Verdict};
use crate::api::lease::{self, Presence};
use crate::api::{AccessError, Cluster, Installed, Need, Resource};
use crate::model::key::{JOB, Key};
use crate::model::problem::{Class, Problem, Reason};
use crate::model::state::{
    CommitInfo, HistoryEntry, HoldReason, ImagesStatus, InstancePause, OverallHealth, Phase, State, Token, Trying,
};
use crate::model::text::short_id;
use crate::observe::Survey;
use crate::observe::health::{Health, has_health};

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
    /// Where the agent looks now, if that is not `url` and `paths`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trying: Option<Trying>,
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
    /// The first note on a rollout that a fault holds up.
    #[serde(skip)]
    pub stuck: Option<Problem>,
    #[serde(skip)]
    ancestors: Vec<String>,
}

/// One member.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    pub object: Key,
    pub health: OverallHealth,
    pub message: Option<String>,
}

/// Image automation. Its problems and notes are among the others.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Images {
    pub last_success: Option<Timestamp>,
    #[serde(skip)]
    interval: Option<Duration>,
}

/// Deletions that wait for `croft approve`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Held {
    pub id: String,
    pub count: usize,
    /// The first of `count`.
    pub objects: Vec<String>,
    /// Then approving it also runs the Jobs among them that git has.
    #[serde(skip)]
    pub is_recovery: bool,
}

impl Overview {
    /// Adds to the stored state what only a look at the cluster tells. What cannot be read is noted, not an error.
    pub async fn gather(cluster: &Cluster, installed: Installed, all: bool) -> Self {
        let state = installed.state.clone();
        let mut overview = Self::stored(installed, presence(cluster).await, Timestamp::now());
        let collections =
            state.collections.iter().filter(|collection| all || has_health(collection)).cloned().collect();
        // The stored health can be old: the agent stops watching what was healthy, and there may be no agent.
        let survey = Survey::take(cluster, &collections, overview.health == OverallHealth::Healthy).await;
        overview.take_in(&survey, &state);
        overview.objects = all.then(|| survey.members.into_iter().map(row).collect());
        overview
    }

    pub fn standing(&self) -> Standing<'_> {
        Standing {
            in_force: self.revision.as_deref(),
            head: self.head.as_ref(),
            phase: self.phase,
            health: self.health,
            problems: &self.problems,
            problem_count: self.problem_count,
            notes: &self.notes,
        }
    }

    /// On `wanted`, for which a later commit in force stands too. Without it, on the newest that croft knows.
    pub fn verdict(&self, wanted: Option<&CommitPrefix>) -> Verdict {
        let standing = self.standing();
        let Some(wanted) = wanted else { return standing.on_newest() };
        let is_wanted = |commit: &CommitInfo| wanted.fits(&commit.id);
        let was_turned_down =
            |entry: &HistoryEntry| is_wanted(&entry.commit) && matches!(entry.phase, Phase::RolledBack | Phase::Failed);
        match standing.on_head() {
            Some(verdict) if self.head.iter().any(is_wanted) => verdict,
            _ if self.revision.iter().chain(&self.ancestors).any(|id| wanted.fits(id)) => standing.on_commit_in_force(),
            // The head that came after it would have stood for it, and has failed too.
            Some(failed @ Verdict::Failed(_)) if self.history.iter().any(was_turned_down) => failed,
            _ => Verdict::Unknown(format!("croft has not applied {wanted} yet")),
        }
    }

    /// The time between scans of registries, if all shows that they go on and succeed. The stored time lags then.
    pub fn scan_interval(&self, now: Timestamp) -> Option<Duration> {
        let (interval, age) = (self.images.interval?, now.duration_since(self.images.last_success?).unsigned_abs());
        let is_running = matches!(self.agent, Presence::Live { .. } | Presence::Unknown) && self.pause.is_none();
        let has_failed = self.problems.iter().any(|problem| problem.reason == Reason::ImageScanFailed);
        let is_recent = age <= ImagesStatus::SUCCESS_LAG.saturating_add(interval.saturating_mul(2));
        (is_running && !has_failed && is_recent).then_some(interval)
    }

    /// A failure in words, with the commit that it is about if that is not in force.
    pub fn failure_text(&self, problem: &Problem) -> String {
        match &self.head {
            Some(head) if problem.class == Class::HeadFailure && problem.reason != Reason::RolledBack => {
                format!("{} was rejected: {problem}", short_id(&head.id))
            }
            _ => problem.to_string(),
        }
    }

    fn take_in(&mut self, survey: &Survey, state: &State) {
        let well = survey.members.iter().filter(|(_, health)| *health == Health::Healthy).map(|(key, _)| key);
        let well: HashSet<_> = well.map(Key::to_string).collect();
        let is_over = |problem: &mut Problem| {
            problem.is_of_health() && problem.object_name().is_some_and(|name| well.contains(&name))
        };
        self.problem_count = self.problem_count.saturating_sub(self.problems.extract_if(.., is_over).count());
        self.note_count = self.note_count.saturating_sub(self.notes.extract_if(.., is_over).count());
        // What the state has no room for may be just what the survey found.
        let is_whole = self.problem_count == self.problems.len() && self.note_count == self.notes.len();
        let findings = findings(survey, state);
        self.stuck = findings.iter().find(|(key, _)| survey.stuck.contains(key)).map(|(_, finding)| finding.clone());
        let (failing, rolling): (Vec<_>, Vec<_>) = findings
            .iter()
            .map(|(_, finding)| finding.clone())
            .partition(|finding| finding.reason == Reason::Unhealthy);
        let seen = OverallHealth::of(&failing, &rolling, false);
        for (key, mut finding) in findings {
            let is_same = |known: &Problem| known.is_of_health() && known.is_about(key);
            if self.problems.iter().any(is_same) {
                continue;
            }
            if let Some(older) = self.notes.iter().position(is_same) {
                finding.source = self.notes.remove(older).source;
                self.note_count = self.note_count.saturating_sub(1);
                self.add(finding);
            } else if is_whole || self.health != seen {
                self.add(finding);
            }
        }
        let (problems, notes) = ([&self.problems[..], &failing].concat(), [&self.notes[..], &rolling].concat());
        self.health = match OverallHealth::of(&problems, &notes, self.phase == Phase::Applying) {
            _ if self.revision.is_none() => OverallHealth::Unknown,
            OverallHealth::Healthy if !survey.unread.is_empty() => self.health,
            health => health,
        };
        for (collection, error) in &survey.unread {
            self.add(Problem::new(Reason::Warning, format!("cannot be shown: {}", unread(error))).about(collection));
        }
        self.in_sync = self.standing().is_in_sync();
    }

    fn stored(Installed { instance, state, controls }: Installed, agent: Presence, now: Timestamp) -> Self {
        let (mut status, pause) = (state.status, controls.pause_at(now).cloned());
        // The controls say whether there is a pause now; the agent's own word on it may be old.
        let is_pause = |problem: &Problem| problem.reason == Reason::Paused && problem.object.is_none();
        let stale = status.problems.extract_if(.., |problem| is_pause(problem)).count();
        let problem_count = status.problem_count.saturating_sub(stale) + status.images.problems.len();
        let mut overview = Self {
            in_sync: false,
            revision: status.revision.as_ref().map(|commit| commit.commit_id().to_owned()),
            commit: status.revision,
            head: status.head,
            url: state.source.as_ref().map(|source| source.url.clone()),
            paths: state.source.into_iter().flat_map(|source| source.paths).filter(|path| !path.is_empty()).collect(),
            trying: status.trying,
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
                is_recovery: hold.reason == HoldReason::Recovery,
                id: hold.id,
                count: hold.objects.len(),
                objects: hold.names,
            })),
            images: Images { last_success: status.images.last_success, interval: status.images.interval },
            history: status.history,
            objects: None,
            stuck: None,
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
        if let Presence::Live { state_error: Some(error), .. } = &overview.agent {
            let message = format!("the agent cannot store its status, so all of this may be out of date: {error}");
            overview.phase = Phase::Failed;
            overview.add(Problem::new(Reason::BadState, message).classed(Class::Interruption));
        }
        overview
    }

    fn add(&mut self, finding: Problem) {
        const MOST: usize = 50;
        let (list, count) = match finding.reason {
            Reason::Unhealthy | Reason::AgentLost | Reason::BadState | Reason::Paused => {
                (&mut self.problems, &mut self.problem_count)
            }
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

/// The members that are not healthy and count for the commit in force, as they do for the agent: not what has left
/// git, not a Job that going back has left out, and not a hook of an earlier revision.
fn findings<'a>(survey: &'a Survey, state: &State) -> Vec<(&'a Key, Problem)> {
    let is_apart = |key: &Key| {
        let says_so = |note: &Problem| note.reason == Reason::Kept || (note.reason == Reason::Skipped && key.is(JOB));
        state.deletions.holds(Token::of(key))
            || (survey.chart_hooks.contains(key) && !state.jobs.knows(Token::of(key)))
            || state.status.notes.iter().any(|note| says_so(note) && note.is_about(key))
    };
    let finding = |(key, health): &'a (Key, Health)| {
        let problem = match health {
            Health::Healthy => return None,
            Health::Progressing(what) => Problem::new(Reason::Progressing, what),
            Health::Failed(what) => Problem::new(Reason::Unhealthy, what),
        };
        (!is_apart(key)).then(|| (key, problem.about(key)))
    };
    survey.members.iter().filter_map(finding).collect()
}

fn row((object, health): (Key, Health)) -> Row {
    let (health, message) = match health {
        Health::Healthy => (OverallHealth::Healthy, None),
        Health::Progressing(message) => (OverallHealth::Progressing, Some(message)),
        Health::Failed(message) => (OverallHealth::Unhealthy, Some(message)),
    };
    Row { object, health, message }
}

/// A reader needs no advice on a rule to add.
fn unread(error: &AccessError) -> String {
    match error {
        AccessError::Denied(denial) => format!("you may not {} {}", denial.need.verb, denial.need.resource),
        AccessError::Api(error) => error.to_string(),
    }
}

async fn presence(cluster: &Cluster) -> Presence {
    let (instance, leases) = (&cluster.instance, Resource::leases());
    let need = Need::new("get", &leases, Some(&instance.namespace)).named(&instance.lease().name);
    let read = lease::presence(&cluster.api, &instance.namespace, &instance.name);
    cluster.checked(need, read).await.unwrap_or(Presence::Unknown)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::marks::Instance;

    /// `bbbbbbb` is in force and healthy, after `aaaaaaa`.
    fn verdict(wanted: &str, head: Option<&str>, phase: Phase, reasons: &[Reason]) -> Verdict {
        let commit = |id: &str| CommitInfo { id: id.into(), ..CommitInfo::default() };
        let mut state = State::default();
        let status = &mut state.status;
        (status.revision, status.head, status.ancestors) =
            (Some(commit("bbbbbbb1")), head.map(commit), vec!["aaaaaaa1".into()]);
        (status.phase, status.health) = (phase, OverallHealth::Healthy);
        status.problems = reasons.iter().map(|reason| Problem::new(*reason, "cause")).collect();
        let installed = Installed { instance: Instance::new("croft", "team"), state, controls: Default::default() };
        Overview::stored(installed, Presence::Unknown, jiff::Timestamp::UNIX_EPOCH)
            .verdict(Some(&wanted.parse().unwrap()))
    }

    #[test]
    fn the_commit_or_a_descendant_counts_and_no_other() {
        assert_eq!(verdict("BBBBBBB", None, Phase::Synced, &[]), Verdict::Live);
        assert_eq!(verdict("aaaaaaa", None, Phase::Synced, &[]), Verdict::Live);
        assert!(matches!(verdict("ccccccc", None, Phase::Synced, &[]), Verdict::Unknown(_)));
    }

    #[test]
    fn an_earlier_commits_failure_does_not_end_the_wait_for_its_fix() {
        assert!(matches!(verdict("ccccccc", None, Phase::Failed, &[Reason::Invalid]), Verdict::Unknown(_)));
        assert!(matches!(
            verdict("ddddddd", Some("ccccccc"), Phase::RolledBack, &[Reason::RolledBack]),
            Verdict::Unknown(_)
        ));
    }

    #[test]
    fn a_rejected_head_fails_its_own_pipeline_only() {
        let after = |wanted| verdict(wanted, Some("ccccccc"), Phase::Failed, &[Reason::CommitRejected]);
        assert_eq!(after("ccccccc"), Verdict::Failed(Problem::new(Reason::CommitRejected, "cause")));
        assert_eq!(after("bbbbbbb"), Verdict::Live);
    }

    #[test]
    fn a_passing_fault_is_waited_out_and_a_final_one_is_not() {
        assert!(matches!(verdict("bbbbbbb", None, Phase::Failed, &[Reason::Unavailable]), Verdict::Unknown(_)));
        assert!(matches!(
            verdict("bbbbbbb", None, Phase::Failed, &[Reason::Unavailable, Reason::Invalid]),
            Verdict::Failed(_)
        ));
    }
}
