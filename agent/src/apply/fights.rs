//! Objects that another writer keeps changing back.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::model::backoff::{Backoff, MINUTE};
use crate::model::key::Key;
use crate::model::problem::{Problem, Reason};

/// After this many repairs in a row, each soon after the last, it is a fight.
const FIGHT_REPAIRS: u32 = 5;
const FIGHT_GAP: Duration = Duration::from_secs(90);

#[derive(Default)]
struct Repairs {
    count: u32,
    /// What the other writer did last.
    drift: String,
    backoff: Backoff,
}

#[derive(Default)]
pub struct Fights(HashMap<Key, Repairs>);

impl Fights {
    pub(super) fn repaired(&mut self, key: &Key, drift: &str) {
        let repairs = self.0.entry(key.clone()).or_default();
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

    pub(super) fn end(&mut self, key: &Key) {
        self.0.remove(key);
    }

    /// Forgets the objects that have been left alone for long enough.
    pub fn expire(&mut self) {
        self.0.retain(|_, repairs| Instant::now() < repairs.backoff.due + FIGHT_GAP);
    }

    pub(super) fn is_fight(&self, key: &Key) -> bool {
        self.0.get(key).is_some_and(|repairs| repairs.count >= FIGHT_REPAIRS)
    }

    pub(super) fn may_repair(&self, key: &Key) -> bool {
        self.0.get(key).is_none_or(|repairs| repairs.backoff.is_due())
    }

    fn going_on(&self) -> impl Iterator<Item = (&Key, &Repairs)> {
        self.0.iter().filter(|(_, repairs)| repairs.count >= FIGHT_REPAIRS)
    }

    pub fn problems(&self) -> impl Iterator<Item = (&Key, Problem)> {
        let remedy = "croft now repairs it less and less often. To leave the field to the other writer, list it in sync.ignoreFields";
        self.going_on().map(move |(key, repairs)| {
            (key, Problem::new(Reason::Fight, format!("in a fight: {} after each repair. {remedy}", repairs.drift)))
        })
    }

    /// When each may be repaired again, and when it counts as over.
    pub(super) fn due_times(&self) -> impl Iterator<Item = Instant> {
        self.going_on().flat_map(|(_, repairs)| [repairs.backoff.due, repairs.backoff.due + FIGHT_GAP])
    }
}
