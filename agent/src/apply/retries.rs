//! Objects that could not be written, and when to try them again.

use std::collections::{BTreeMap, HashMap, HashSet};

use tokio::time::Instant;

use super::fights::Fights;
use crate::decide::Failure;
use crate::model::backoff::{Backoff, MINUTE};
use crate::model::key::Key;
use crate::model::problem::{Problem, Reason};
use crate::model::state::Token;

/// How often a write may find the object changed before that counts as a failure.
const FREE_RACES: u32 = 4;

#[derive(Default)]
pub struct Retries {
    failures: BTreeMap<Key, Failure>,
    backoffs: HashMap<Key, Backoff>,
    races: HashMap<Key, u32>,
    pub fights: Fights,
}

impl Retries {
    pub fn failures(&self) -> &BTreeMap<Key, Failure> {
        &self.failures
    }

    pub fn is_due(&self, key: &Key) -> bool {
        self.backoffs.get(key).is_none_or(Backoff::is_due)
    }

    /// How often in a row it has failed.
    pub fn attempts(&self, key: &Key) -> u32 {
        self.backoffs.get(key).map_or(0, |backoff| backoff.failures)
    }

    /// `change` stands for the manifest, if it is a change from git that failed.
    pub fn fail(&mut self, key: &Key, problem: Problem, change: Option<Token>) {
        self.backoffs.entry(key.clone()).or_default().fail(match problem.reason {
            // Mostly, only a commit mends these, and a commit does not wait.
            Reason::Invalid => 5 * MINUTE,
            Reason::InUse | Reason::Unavailable => MINUTE / 2,
            _ => MINUTE,
        });
        self.failures.insert(key.clone(), Failure { problem, change });
    }

    /// As [`fail`](Self::fail), for what each plan finds anew: to find it again early is no further attempt.
    pub fn refuse(&mut self, key: &Key, problem: &Problem, change: Token) {
        if self.is_due(key) || self.failures.get(key).is_some_and(|known| known.problem != *problem) {
            self.fail(key, problem.clone(), Some(change));
        }
    }

    /// Counts a write that found the object changed. Says whether to try again at once.
    pub(super) fn race(&mut self, key: &Key) -> bool {
        let races = self.races.entry(key.clone()).or_default();
        *races += 1;
        *races <= FREE_RACES
    }

    pub(super) fn succeed(&mut self, key: &Key) {
        self.failures.remove(key);
        self.backoffs.remove(key);
        self.races.remove(key);
    }

    pub fn hurry(&mut self, key: &Key) {
        self.backoffs.get_mut(key).into_iter().for_each(|backoff| backoff.due = Instant::now());
    }

    /// For a new commit, or new settings.
    pub fn hurry_all(&mut self) {
        self.backoffs.clear();
        self.races.clear();
    }

    /// Forgets the objects that need no write any more.
    pub fn retain(&mut self, pending: &HashSet<&Key>) {
        self.failures.retain(|key, _| pending.contains(key));
        self.backoffs.retain(|key, _| pending.contains(key));
        self.races.retain(|key, _| pending.contains(key));
    }

    pub fn due_times(&self) -> impl Iterator<Item = Instant> {
        self.backoffs.values().map(|backoff| backoff.due).chain(self.fights.due_times())
    }
}
