//! Keeping the state in memory and the one in the cluster equal.

use std::fmt::Write;

use jiff::Timestamp;

use super::{Engine, Halt, Outcome, Role};
use crate::api::StateError;
use crate::model::problem::{Problem, Reason};
use crate::model::state::{HistoryEntry, OverallHealth, State, Status};
use crate::source::Head;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Freshness {
    #[default]
    Unread,
    /// Somebody may have written it since it was read.
    Stale,
    Current,
}

impl From<StateError> for Halt {
    fn from(error: StateError) -> Self {
        let reason = match &error {
            StateError::Access(access) => access.problem(false).reason,
            _ => Reason::BadState,
        };
        Self::Failed(Problem::new(reason, error.to_string()))
    }
}

impl Engine {
    /// Reads the state unless it is known. Says whether another croft had written it.
    pub(super) async fn read_state(&mut self) -> Result<bool, Halt> {
        if self.freshness == Freshness::Current {
            return Ok(false);
        }
        let found = self.cluster.read_state().await?;
        let known = self.stored.as_ref().and_then(|stored| stored.state.as_ref());
        let mut is_foreign = false;
        match found.as_ref().and_then(|found| found.state.as_ref()) {
            Some(theirs) if Some(theirs) == known || *theirs == self.state => {}
            Some(theirs) => {
                let ours = std::mem::replace(&mut self.state, theirs.clone());
                self.state.collections.extend(ours.collections);
                self.revisions.forget_wanted();
                is_foreign = self.freshness == Freshness::Stale;
            }
            None if self.freshness == Freshness::Unread => {
                self.state = State { digest_key: random_key()?, recovering: found.is_some(), ..State::default() };
                self.state.collections.extend(found.iter().flat_map(|found| found.announced.iter().cloned()));
            }
            None if known.is_some() => tracing::warn!("the state was deleted or damaged; storing it again from memory"),
            None => {}
        }
        // A pause outlasts the deletion of the ConfigMap that held it.
        found.iter().for_each(|found| self.controls.clone_from(&found.controls));
        (self.stored, self.freshness) = (found, Freshness::Current);
        Ok(is_foreign)
    }

    pub(super) fn is_stored(&self, test: impl FnOnce(&State) -> bool) -> bool {
        self.stored.as_ref().and_then(|stored| stored.state.as_ref()).is_some_and(test)
    }

    /// Stores the state if it has changed. Ends the pass if that shows that the pass rested on an old one.
    pub(super) async fn write_state(&mut self) -> Result<(), Halt> {
        for _ in 0..3 {
            if self.is_stored(|stored| *stored == self.state) {
                return Ok(());
            }
            // Should this be dropped halfway, or its answer be lost, the write may still have happened.
            self.freshness = Freshness::Stale;
            if let Some(stored) = self.cluster.write_state(&self.state, self.stored.as_ref(), &self.controls).await? {
                (self.stored, self.freshness) = (Some(stored), Freshness::Current);
                return Ok(());
            }
            let controls = self.controls.clone();
            if self.read_state().await? || self.controls != controls {
                return Err(Halt::Restart);
            }
        }
        Err(StateError::Contended(self.cluster.instance.state().to_string()).into())
    }

    /// Puts what a pass found into the state, for `croft status`.
    pub(super) fn record_status(&mut self, outcome: &Outcome, head: &Head) {
        let status = &mut self.state.status;
        let (mut problems, mut notes) = (outcome.problems.clone(), outcome.notes.clone());
        if outcome.health != OverallHealth::Unknown || !outcome.written.is_empty() {
            status.health = outcome.health;
        } else if matches!(self.role, Role::Once { .. }) {
            // This pass has not looked, and has changed nothing: what was found before still stands.
            let of_health = |problem: &&Problem| matches!(problem.reason, Reason::Unhealthy | Reason::Progressing);
            problems.extend(status.problems.iter().filter(of_health).cloned());
            notes.extend(status.notes.iter().filter(of_health).cloned());
        }
        // Skipped files can be many, and must not crowd out the rest.
        notes.sort_by_key(|note| note.reason == Reason::Skipped);
        (status.problems, status.problem_count) = (Status::bounded(&problems), problems.len());
        (status.notes, status.note_count) = (Status::bounded(&notes), notes.len());
        status.phase = outcome.phase;
        // Until git has answered, a rejected head is still the newest that is known.
        if head.revision.is_some() || outcome.head.is_some() {
            status.head.clone_from(&outcome.head);
        }
        if let Some(images) = &self.asides.images {
            status.images.last_success = images.last_success.or(status.images.last_success);
            (status.images.problems, status.images.notes) =
                (Status::bounded(&images.problems), Status::bounded(&images.notes));
        }
        if outcome.revision.is_some() {
            status.objects = outcome.objects;
        }
        if !head.ancestors.is_empty()
            && head.revision.as_ref().map(|revision| revision.commit.id.as_str()) == status.revision_id()
        {
            status.ancestors.retain(|id| !head.ancestors.contains(id));
            status.ancestors.splice(..0, head.ancestors.iter().cloned());
            status.ancestors.truncate(Status::MOST_ANCESTORS);
        }
        // An outage says nothing about a commit.
        let Some(commit) = outcome.commit().filter(|_| head.unreachable.is_none()) else { return };
        let is_new = status.history.first().is_none_or(|entry| entry.commit.id != commit.id);
        // Nor does a pause change what became of one.
        if outcome.is_paused && !is_new {
            return;
        }
        if is_new {
            status
                .history
                .insert(0, HistoryEntry { commit: commit.clone(), at: Some(now_in_seconds()), ..Default::default() });
            status.history.truncate(Status::MOST_HISTORY);
        }
        let entry = &mut status.history[0];
        entry.phase = outcome.phase;
        if outcome.head.is_none() {
            entry.health = status.health;
            entry.changes += outcome
                .written
                .iter()
                .filter(|written| written.change.action != crate::model::problem::Action::Repaired)
                .count();
        }
    }
}

fn now_in_seconds() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

fn random_key() -> Result<String, Problem> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Problem::new(Reason::BadState, format!("no random numbers: {error}")))?;
    Ok(bytes.iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    }))
}
