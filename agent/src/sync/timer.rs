//! When the next pass is due, if nothing calls for one sooner.

use std::time::Duration;

use tokio::time::Instant;

use crate::model::backoff::{Backoff, MINUTE, jittered};

/// How often in a row a pass may find the state changed, and begin again at once.
const FREE_RESTARTS: u32 = 3;

pub(super) struct Timer {
    next: Option<Instant>,
    next_full: Instant,
    /// Counts the passes in a row that ended early.
    halts: Backoff,
    /// Keeps two writers that follow different commits from answering each other without end.
    foreign_commits: Backoff,
}

impl Timer {
    pub fn new(full_interval: Duration) -> Self {
        let next_full = Instant::now() + jittered(full_interval);
        Self { next: None, next_full, halts: Backoff::default(), foreign_commits: Backoff::default() }
    }

    pub fn due(&self) -> Instant {
        self.next.map_or(self.next_full, |next| next.min(self.next_full))
    }

    pub fn at(&mut self, time: Instant) {
        self.next = Some(self.next.map_or(time, |earlier| earlier.min(time)));
    }

    pub fn at_once(&mut self) {
        self.at(Instant::now());
    }

    pub fn after_foreign_commit(&mut self) {
        if self.foreign_commits.due + MINUTE < Instant::now() {
            self.foreign_commits = Backoff::default();
        }
        let time = self.foreign_commits.fail(MINUTE);
        self.at(time);
    }

    pub fn limit_full_interval(&mut self, interval: Duration) {
        self.next_full = self.next_full.min(Instant::now() + jittered(interval));
    }

    /// Says whether the pass that begins is a full one.
    pub fn begin_pass(&mut self, full_interval: Duration) -> bool {
        let is_full = self.next_full <= Instant::now();
        if is_full {
            self.next_full = Instant::now() + jittered(full_interval);
        }
        self.next = None;
        is_full
    }

    pub fn succeed(&mut self) {
        self.halts = Backoff::default();
    }

    /// Says whether the pass may begin again at once.
    pub fn restart(&mut self) -> bool {
        let is_free = self.halts.failures < FREE_RESTARTS;
        if is_free {
            self.halts.failures += 1;
            self.at_once();
        }
        is_free
    }

    /// After a pass that ended early, nothing else is due before the next try.
    pub fn fail(&mut self) {
        self.next = Some(self.halts.fail(MINUTE / 2));
    }

    pub fn is_backing_off(&self) -> bool {
        !self.halts.is_due()
    }
}
