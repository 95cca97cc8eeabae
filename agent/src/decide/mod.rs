//! Every decision of a pass: which commit is in force, what to write, in what order, and what to delete.
//!
//! Nothing here does I/O or reads a clock. All evidence is handed in, and what is unknown waits.

mod admission;
mod adoption;
mod apps;
mod bookkeeping;
mod breakages;
mod choice;
mod controls;
mod deletion;
mod distrust;
mod drift;
mod gaps;
mod git_marks;
mod health;
mod holds;
mod hooks;
mod jobs;
mod object;
mod order;
mod other_owner;
mod pins;
mod plan;
mod probation;
mod releases;
mod replacement;
mod restarts;
mod rollout;
mod self_ending_holds;
#[cfg(test)]
mod tests;
mod waves;

use std::collections::BTreeMap;

pub use admission::Admission;
pub use apps::{app_courses, app_findings, record_app_health, record_apps};
pub use bookkeeping::{begin, collections_to_list, finish, review_collections};
pub use breakages::{broken, record_breakages};
pub use choice::{Candidate, Choice, Pick};
pub use controls::{Obeyed, Orders, StandingRollback, deferral, obey};
use croft_config::Settings;
pub use deletion::{
    Dependent, Dependents, Grounds, Ruling, Users, awaits_its_account, deletion, needs_handovers, terminating,
};
pub use drift::{added_by_hand, settled_token};
pub use gaps::{commit_before_gaps, trace_gaps};
pub use git_marks::remember_git_marks;
pub use health::{HealthVerdict, judge_health, unfinished_workload};
pub use holds::{lift_by_trailers, unread_trailers};
pub use hooks::{due_failure_hooks, is_idle, record_failure_hooks, spent_hooks};
use jiff::Timestamp;
pub use jobs::{awaits_a_result, record_jobs};
pub use order::{Answers, Gate, HealthCheck, Order, Passage, Through, Walk, due_health_checks, order_problems};
pub use pins::{record_pins, reject_moved_pins, rejected_pin_notes};
pub use plan::{Cause, Plan, Step};
pub use probation::{end_failed_probation, fail_probation, prove, release_paused};
pub use releases::{check_takeovers, ended_releases, review_releases};
pub use replacement::{Cascade, Replacement, immutable_fields};
pub use restarts::{Restart, record_configs, stale_configs};
pub use rollout::{Direction, Event, Rollout, advance};
pub use self_ending_holds::review_after_applies;
pub use waves::{stop_on_error, unheld};

use crate::desired::Desired;
use crate::model::key::Key;
use crate::model::marks::Instance;
use crate::model::problem::Problem;
use crate::model::state::Token;
use crate::observe::Observed;
use crate::source::Snapshot;

/// Why the last try to write an object, or to look it up, failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub problem: Problem,
    /// Stands for the manifest that failed, if it was a change from git. A failed repair holds no deletions.
    pub change: Option<Token>,
}

/// All that a decision may rest on, besides the state.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub snapshot: &'a Snapshot,
    pub desired: &'a Desired,
    pub observed: &'a Observed,
    pub failures: &'a BTreeMap<Key, Failure>,
    pub settings: &'a Settings,
    pub instance: &'a Instance,
    pub now: Timestamp,
}
