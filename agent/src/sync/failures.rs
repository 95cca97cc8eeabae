//! Objects that could not be written, or that another writer keeps changing back, and when to try them again.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use crate::model::backoff::{Backoff, MINUTE};
use crate::model::key::Key;
use crate::model::problem::{Problem, Reason};
use crate::model::state::Token;

/// How often a write may find the object changed before that counts as a failure.
const FREE_RACES: u32 = 4;
/// After this many repairs in a row, each soon after the last, it is a fight.
const FIGHT_REPAIRS: u32 = 5;
const FIGHT_GAP: Duration = Duration::from_secs(90);

pub(super) struct Failure {
    pub problem: Problem,
    /// Stands for the manifest that failed, if it was a change from git. A failed repair holds no deletions.
    pub change: Option<Token>,
    pub backoff: Backoff,
}

struct Repairs {
    count: u32,
    /// What the other writer did last.
    drift: String,
    backoff: Backoff,
}

#[derive(Default)]
pub(super) struct Failures {
    failed: HashMap<Key, Failure>,
    races: HashMap<Key, u32>,
    repairs: HashMap<Key, Repairs>,
}

impl Failures {
    pub fn get(&self, key: &Key) -> Option<&Failure> {
        self.failed.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Failure)> {
        self.failed.iter()
    }

    pub fn is_due(&self, key: &Key) -> bool {
        self.failed.get(key).is_none_or(|failure| failure.backoff.is_due())
    }

    pub fn fail(&mut self, key: &Key, problem: Problem, change: Option<Token>) {
        let mut backoff = self.failed.get(key).map(|failure| failure.backoff).unwrap_or_default();
        backoff.fail(match problem.reason {
            // Mostly, only a commit mends these, and a commit does not wait.
            Reason::Invalid => 5 * MINUTE,
            Reason::InUse | Reason::Unavailable => MINUTE / 2,
            _ => MINUTE,
        });
        self.failed.insert(key.clone(), Failure { problem, change, backoff });
    }

    /// Counts a write that found the object changed. Says whether to try again at once.
    pub fn race(&mut self, key: &Key) -> bool {
        let races = self.races.entry(key.clone()).or_default();
        *races += 1;
        *races <= FREE_RACES
    }

    pub fn succeed(&mut self, key: &Key) {
        self.failed.remove(key);
        self.races.remove(key);
    }

    pub fn hurry(&mut self, key: &Key) {
        self.failed.get_mut(key).into_iter().for_each(|failure| failure.backoff.due = Instant::now());
    }

    /// For a new commit, or new settings.
    pub fn reset_backoff(&mut self) {
        self.failed.values_mut().for_each(|failure| failure.backoff = Backoff::default());
        self.races.clear();
    }

    /// Forgets the objects that need no write any more.
    pub fn retain(&mut self, pending: &HashSet<&Key>) {
        self.failed.retain(|key, _| pending.contains(key));
        self.races.retain(|key, _| pending.contains(key));
    }

    pub fn repaired(&mut self, key: &Key, drift: &str) {
        let fresh = || Repairs { count: 0, drift: String::new(), backoff: Backoff::default() };
        let repairs = self.repairs.entry(key.clone()).or_insert_with(fresh);
        repairs.count += 1;
        if repairs.count <= FIGHT_REPAIRS {
            drift.clone_into(&mut repairs.drift);
        }
        if repairs.count >= FIGHT_REPAIRS {
            repairs.backoff.fail(10 * MINUTE);
        } else {
            repairs.backoff = Backoff::default();
        }
    }

    pub fn end_fight(&mut self, key: &Key) {
        self.repairs.remove(key);
    }

    pub fn is_fight(&self, key: &Key) -> bool {
        self.repairs.get(key).is_some_and(|repairs| repairs.count >= FIGHT_REPAIRS)
    }

    /// When a repair that is held back may be made.
    pub fn repair_waits(&self, key: &Key) -> Option<Instant> {
        self.repairs
            .get(key)
            .map(|repairs| repairs.backoff)
            .filter(|backoff| !backoff.is_due())
            .map(|backoff| backoff.due)
    }

    /// The fights that go on, each with the time at which it counts as over.
    pub fn fights(&mut self) -> Vec<(&Key, Problem, Instant)> {
        self.repairs.retain(|_, repairs| Instant::now() < repairs.backoff.due + FIGHT_GAP);
        let fights = self.repairs.iter().filter(|(_, repairs)| repairs.count >= FIGHT_REPAIRS);
        let remedy =
            "croft now repairs it less and less often. Remove the field from git, or list it in sync.ignoreFields";
        let problem = |repairs: &Repairs| {
            Problem::new(Reason::Fight, format!("in a fight: {} after each repair. {remedy}", repairs.drift))
        };
        fights.map(|(key, repairs)| (key, problem(repairs).about(key), repairs.backoff.due + FIGHT_GAP)).collect()
    }
}
