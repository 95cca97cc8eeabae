//! Passes: read what is live, plan, write, report. Between passes it keeps what spares the next one work.

mod audit;
mod failures;
mod holds;
mod install;
mod memory;
mod moves;
mod news;
mod observe;
mod outcome;
mod pass;
mod precheck;
mod prune;
mod reporting;
mod revision;
mod rights;
mod rollback;
mod rollout;
mod steps;
mod tracker;
mod verdicts;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

pub use outcome::{Outcome, Progress, Written};
use tokio::time::Instant;

use crate::api::{Cluster, Discovery, Resource, Stored};
use crate::apply::{Detail, Writer};
use crate::decide::{Autoscalers, Drift};
use crate::model::backoff::{Backoff, jittered};
use crate::model::key::{Collection, Key};
use crate::model::problem::Problem;
use crate::model::setup::Setup;
use crate::model::state::{Controls, ImagesStatus, State};
use crate::observe::Store;
use crate::source::Source;

/// What the passes are for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// `croft run`: it watches, and falls back on the last good commit.
    Agent,
    /// `croft sync`.
    Once { wait: bool },
    /// `croft diff` and `croft check --server`: dry runs only, and no state is written.
    Preview,
}

/// What the agent's other tasks have to report, for the stored status.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Asides {
    pub problems: Vec<Problem>,
    pub notes: Vec<Problem>,
    pub images: Option<ImagesStatus>,
}

/// Why a pass ended early.
enum Halt {
    Failed(Problem),
    /// The state changed under it.
    Restart,
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

pub struct Engine {
    cluster: Cluster,
    role: Role,
    setup: Arc<Setup>,
    /// Reads commits other than the head.
    archive: Source,
    pub asides: Asides,

    /// The state as it should be stored, once it has been read.
    state: State,
    stored: Option<Stored>,
    controls: Controls,
    freshness: memory::Freshness,

    revisions: revision::Revisions,
    discovery: Discovery,
    resources: HashMap<Collection, Arc<Resource>>,
    store: Store,
    /// Collections whose last list failed. What they hold is unknown.
    unreadable: BTreeMap<Collection, (Problem, Backoff)>,
    /// Collections of the state whose kind the server no longer has.
    unserved: HashSet<Collection>,
    /// The collections in which Flux v1 may have left objects.
    searched_for_flux: HashSet<Collection>,
    /// Objects to read again: a write to them found them changed, or may or may not have happened.
    doubts: HashSet<Key>,
    autoscalers: Autoscalers,
    suspects: HashMap<Key, Drift>,
    missing_rights: rights::MissingRights,

    failures: failures::Failures,
    tracker: tracker::Tracker,
    news: news::Inbox,
    /// Counts passes that ended early.
    halts: Backoff,
    next_pass: Option<Instant>,
    next_full_pass: Instant,
}

impl Engine {
    pub fn new(cluster: Cluster, source: &Source, setup: Arc<Setup>, role: Role) -> Self {
        Self {
            discovery: Discovery::new(cluster.api.clone()),
            next_full_pass: Instant::now() + jittered(setup.settings.sync.full_interval),
            archive: source.fork(),
            cluster,
            role,
            setup,
            asides: Asides::default(),
            state: State::default(),
            stored: None,
            controls: Controls::default(),
            freshness: Default::default(),
            revisions: Default::default(),
            resources: HashMap::new(),
            store: Store::default(),
            unreadable: BTreeMap::new(),
            unserved: HashSet::new(),
            searched_for_flux: HashSet::new(),
            doubts: HashSet::new(),
            autoscalers: Autoscalers::default(),
            suspects: HashMap::new(),
            missing_rights: Default::default(),
            failures: Default::default(),
            tracker: Default::default(),
            news: Default::default(),
            halts: Backoff::default(),
            next_pass: None,
        }
    }

    /// Takes new settings. Only what follows from them is worked out again.
    pub fn reconfigure(&mut self, setup: Arc<Setup>) {
        self.next_full_pass = self.next_full_pass.min(Instant::now() + jittered(setup.settings.sync.full_interval));
        self.setup = setup;
        self.revisions.forget_wanted();
        self.missing_rights = Default::default();
        self.searched_for_flux.clear();
        self.store.inherited.clear();
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// The UID of the state ConfigMap, for events.
    pub fn state_uid(&self) -> Option<&str> {
        self.stored.as_ref().map(|stored| stored.uid.as_str())
    }

    fn is_dry_run(&self) -> bool {
        self.role == Role::Preview || self.setup.settings.sync.dry_run
    }

    fn concurrency(&self) -> usize {
        self.setup.settings.api.concurrency.max(1)
    }

    fn writer<'a>(&self, cluster: &'a Cluster, reads_health: bool) -> Writer<'a> {
        let detail = match self.role {
            Role::Preview => Detail::Preview,
            _ if reads_health && !self.is_dry_run() => Detail::Health,
            _ => Detail::Metadata,
        };
        Writer { cluster, dry_run: self.is_dry_run(), detail }
    }

    fn pass_again_at(&mut self, time: Instant) {
        self.next_pass = Some(self.next_pass.map_or(time, |earlier| earlier.min(time)));
    }
}
