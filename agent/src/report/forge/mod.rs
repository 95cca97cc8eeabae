//! Commit statuses on GitHub, GitLab and Gitea, sent in the background so that a forge never delays a sync.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use croft_config::{GitRef, Settings};
use croft_forge::{ForgeError, NewStatus, Pipelines, State, set_status};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::{Standing, Verdict};
use crate::api::{Api, ForgeLogin, ForgeTarget};
use crate::model::problem::Problem;
use crate::model::text::{commit_of, short_id};
use crate::source::Snapshot;

/// While the forge is down, the oldest reports make room.
const MAX_WAITING: usize = 20;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(300);
const FLUSH_DEADLINE: Duration = Duration::from_secs(3);

/// What became of a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
enum CommitState {
    Pending,
    /// Pending, with what a person may have to lift.
    Waiting(String),
    Success,
    /// With the first cause.
    Failure(String),
    /// This later commit came before a verdict. Sent by itself, so that no commit stays pending for ever.
    Replaced(String),
}

impl CommitState {
    /// `None` leaves the commit's status as it is.
    fn of(verdict: Verdict, namespace: &str) -> Option<Self> {
        Some(match verdict {
            Verdict::Live | Verdict::Applied => Self::Success,
            Verdict::RollingOut(_) => Self::Pending,
            Verdict::Delayed(problem) => Self::Waiting(describe(&problem, namespace)),
            Verdict::Failed(problem) => Self::Failure(describe(&problem, namespace)),
            Verdict::Unknown(_) => return None,
        })
    }

    fn is_pending(&self) -> bool {
        matches!(self, Self::Pending | Self::Waiting(_))
    }
}

/// Forges show 140 characters, so what went wrong comes before the file of an object.
fn describe(problem: &Problem, namespace: &str) -> String {
    let text = match problem {
        Problem { object: Some(object), source: Some(source), message, .. } => {
            format!("{object}: {message} ({source})")
        }
        _ => problem.to_string(),
    };
    // The status's name already has the namespace.
    let prefix = format!("{namespace}/");
    let shorter =
        |word| str::strip_prefix(word, &prefix).filter(|rest| rest.starts_with(char::is_uppercase)).unwrap_or(word);
    text.split(' ').map(shorter).collect::<Vec<_>>().join(" ")
}

#[derive(Clone, Debug, PartialEq)]
struct StatusUpdate {
    /// As the settings had it.
    target: Result<ForgeTarget, ForgeError>,
    context: String,
    commit: String,
    /// The followed branch or tag, by its short name.
    reference: Option<String>,
    state: CommitState,
}

impl StatusUpdate {
    fn status(&self) -> NewStatus {
        let (state, description) = match &self.state {
            CommitState::Pending => (State::Pending, "Syncing".to_owned()),
            CommitState::Waiting(cause) => (State::Pending, cause.clone()),
            CommitState::Success => (State::Success, "Synced".to_owned()),
            CommitState::Failure(cause) => (State::Failure, cause.clone()),
            // `git.require` knows it by its first two words.
            CommitState::Replaced(by) => {
                (State::Abandoned, format!("Replaced by {} before it was healthy", short_id(by)))
            }
        };
        let Self { context, commit, reference, .. } = self.clone();
        NewStatus { commit, name: context, state, description, reference }
    }
}

#[derive(Default)]
struct Outbox {
    waiting: VecDeque<StatusUpdate>,
    /// The last report on each recent commit, to leave out repeats.
    told: VecDeque<StatusUpdate>,
    /// The branch that a commit was last fetched from. The settings need not name it.
    branch: Option<String>,
    /// The commit in force, while the head waits. Its rollout goes on, so the head does not replace it.
    finishing: Option<String>,
}

impl Outbox {
    /// A report on the newest commit ends the wait for all earlier ones.
    fn add(&mut self, report: StatusUpdate, is_newest: bool) -> bool {
        if self.told.contains(&report) {
            return false;
        }
        self.waiting.retain(|earlier| earlier.target == report.target);
        self.told.retain(|earlier| earlier.target == report.target && earlier.commit != report.commit);
        let is_replaced = |earlier: &&mut StatusUpdate| {
            is_newest && earlier.state.is_pending() && self.finishing.as_ref() != Some(&earlier.commit)
        };
        for earlier in self.told.iter_mut().filter(is_replaced) {
            earlier.state = CommitState::Replaced(report.commit.clone());
            self.waiting.push_back(earlier.clone());
        }
        for queue in [&mut self.waiting, &mut self.told] {
            queue.push_back(report.clone());
            queue.drain(..queue.len().saturating_sub(MAX_WAITING));
        }
        true
    }

    /// Whether a report that failed should make way: it is out of date, or hopeless and in others' way.
    fn gives_way(&self, failed: &StatusUpdate, error: &ForgeError) -> bool {
        let hopeless = error.is_one_of(&[400, 404, 422]);
        self.waiting.iter().any(|other| other != failed && (hopeless || other.commit == failed.commit))
    }
}

/// A handle on the task that sets commit statuses.
#[derive(Clone)]
pub struct Forge {
    namespace: Arc<str>,
    outbox: watch::Sender<Outbox>,
    error: watch::Sender<Option<String>>,
    /// Ends the task with the last handle, so that a former leader does not go on retrying an old verdict.
    _task: Arc<JoinSet<()>>,
}

impl Forge {
    /// Starts the task. The token's Secret is read from `namespace` for each report.
    pub fn start(api: Api, namespace: &str) -> Self {
        let (login, pipelines) = (ForgeLogin::new(api, namespace), Pipelines::default());
        Self::sending_with(namespace, move |report| {
            let (login, pipelines) = (login.clone(), pipelines.clone());
            async move {
                let session = login.session(&report.target.clone()?).await?;
                set_status(&session, &report.status(), &pipelines)
                    .await
                    .inspect_err(|error| login.note(&session, error))
            }
        })
    }

    fn sending_with<F>(namespace: &str, send: impl Fn(StatusUpdate) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<(), ForgeError>> + Send + 'static,
    {
        let forge = Self {
            namespace: namespace.into(),
            outbox: Default::default(),
            error: Default::default(),
            _task: Arc::default(),
        };
        let mut task = JoinSet::new();
        task.spawn(forge.clone().deliver(send));
        Self { _task: Arc::new(task), ..forge }
    }

    /// Learns which branch is the remote's default. To be called before a report on the snapshot's commit.
    pub fn note_branch(&self, snapshot: Option<&Snapshot>) {
        if let Some(branch) = snapshot.and_then(|snapshot| snapshot.git.as_ref()?.branch.clone()) {
            self.outbox.send_if_modified(|outbox| {
                outbox.branch = Some(branch);
                false
            });
        }
    }

    /// Marks a commit that a pass is about to begin on.
    pub fn begin(&self, settings: &Settings, commit: &str) {
        self.report(settings, commit, CommitState::Pending, true);
    }

    /// Marks a commit that is no longer in force, and has turned out to be bad.
    pub fn fail(&self, settings: &Settings, commit: &str, problem: &Problem) {
        self.report(settings, commit, CommitState::Failure(describe(problem, &self.namespace)), false);
    }

    /// Queues the verdicts on the commit in force and on the head, and returns at once.
    pub fn tell(&self, settings: &Settings, standing: &Standing) {
        let is_newest = standing.head.is_none();
        self.outbox.send_if_modified(|outbox| {
            outbox.finishing = standing.deferral().and(standing.in_force).map(|id| commit_of(id).to_owned());
            false
        });
        // Behind a newer head, a commit is not taken back to pending: it would only be marked as replaced.
        let state = CommitState::of(standing.on_commit_in_force(), &self.namespace)
            .filter(|state| is_newest || !state.is_pending());
        // New settings or pins can make the commit in force a head that is turned down. It gets only the verdict on that.
        let is_head = |id: &&str| standing.head.is_some_and(|head| head.commit_id() == commit_of(id));
        let in_force = standing.in_force.filter(|id| !is_head(id));
        if let Some((commit, state)) = in_force.zip(state) {
            self.report(settings, commit, state, is_newest);
        }
        if let Some((head, state)) =
            standing.head.zip(standing.on_head().and_then(|verdict| CommitState::of(verdict, &self.namespace)))
        {
            self.report(settings, &head.id, state, true);
        }
    }

    /// Does nothing for a repeat, or without `commitStatus`.
    fn report(&self, settings: &Settings, commit: &str, state: CommitState, is_newest: bool) {
        if settings.commit_status.is_none() || settings.git.url.is_none() || settings.sync.dry_run {
            self.outbox.send_if_modified(|outbox| !std::mem::take(outbox).waiting.is_empty());
            self.set_error(None);
            return;
        }
        let short = |name: &str, prefix| Some(name.strip_prefix(prefix).unwrap_or(name).to_owned());
        let reference = match &settings.git.reference {
            GitRef::DefaultBranch => self.outbox.borrow().branch.clone(),
            GitRef::Branch(name) => short(name, "refs/heads/"),
            GitRef::Tag(name) => short(name, "refs/tags/"),
            GitRef::Commit(_) => None,
        };
        self.queue(
            StatusUpdate {
                target: ForgeTarget::of(settings),
                // Instances that follow one repository must not overwrite each other's verdicts.
                context: format!("croft/{}/{}", self.namespace, settings.name),
                commit: commit_of(commit).to_owned(),
                reference,
                state,
            },
            is_newest,
        );
    }

    fn queue(&self, report: StatusUpdate, is_newest: bool) {
        self.outbox.send_if_modified(|outbox| outbox.add(report, is_newest));
    }

    /// Why the last attempt failed, or `None` if it did not.
    pub fn error(&self) -> watch::Receiver<Option<String>> {
        self.error.subscribe()
    }

    /// Before the process ends: waits up to three seconds for what is queued, and not at all past a failure.
    pub async fn flush(&self) {
        let (mut outbox, mut error) = (self.outbox.subscribe(), self.error());
        tokio::select! {
            _ = outbox.wait_for(|outbox| outbox.waiting.is_empty()) => {}
            _ = error.wait_for(Option::is_some) => {}
            () = sleep(FLUSH_DEADLINE) => {}
        }
    }

    fn set_error(&self, error: Option<String>) -> bool {
        self.error.send_if_modified(|current| std::mem::replace(current, error.clone()) != error)
    }

    async fn deliver<F: Future<Output = Result<(), ForgeError>>>(self, send: impl Fn(StatusUpdate) -> F) {
        let mut queued = self.outbox.subscribe();
        let mut pause = FIRST_RETRY;
        loop {
            let next = queued.borrow_and_update().waiting.front().cloned();
            let Some(report) = next else {
                let _ = queued.changed().await;
                continue;
            };
            let failure = send(report.clone()).await.err();
            let message = failure.as_ref().map(|error| format!("cannot set the commit status: {error}"));
            if self.set_error(message.clone())
                && let Some(message) = message
            {
                tracing::warn!("{message}");
            }
            if failure.as_ref().is_none_or(|error| self.outbox.borrow().gives_way(&report, error)) {
                self.outbox.send_modify(|outbox| drop(outbox.waiting.pop_front_if(|front| *front == report)));
            }
            match failure {
                None => pause = FIRST_RETRY,
                Some(ForgeError::Refused { retry_after: Some(asked), .. }) => {
                    sleep(asked.clamp(FIRST_RETRY, Duration::from_secs(3600))).await;
                }
                Some(_) => {
                    let _ = timeout(pause, queued.changed()).await;
                    pause = (pause * 2).min(LAST_RETRY);
                }
            }
        }
    }
}
