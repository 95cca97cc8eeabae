//! An agent with a model repository and a model cluster. `Oracle` judges each of its writes, in every test.

mod cluster;
mod observer;
mod oracle;
mod pass;
mod repository;
mod selector;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use cluster::Cluster;
pub use cluster::Status;
use croft_config::Settings;
use oracle::Oracle;
pub use oracle::Tally;
pub use pass::Outcome;
pub use repository::Commit;
use repository::Repository;

use super::manifest::{self, Manifest, Rendered};
use crate::decide::Failure;
use crate::model::evidence::Evidence;
use crate::model::key::{Collection, JOB, Key, Kind};
use crate::model::marks::Instance;
use crate::model::problem::{Problem, Reason};
use crate::model::setup::Setup;
use crate::model::state::State;
use crate::observe::Observed;

/// What a pass asks, and may get no answer to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Question {
    Lineage,
    EmptyCommit,
    Trailers,
    Handovers,
    Users,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Fault {
    Pending(Question),
    Failed(Question),
    List(Kind),
    LookUp(Key),
    /// Its dry run fails too.
    Apply(Key),
    /// The watch on health is lost, and no status can be read.
    Health,
    MemberWatchLags,
    HealthWatchLags,
}

/// What a restart loses.
#[derive(Default)]
pub struct Memory {
    pub state: State,
    observed: Observed,
    failures: BTreeMap<Key, Failure>,
    /// The collections whose health is watched.
    followed: HashSet<Collection>,
}

pub struct Sim {
    pub repository: Repository,
    pub cluster: Cluster,
    pub faults: HashSet<Fault>,
    pub memory: Memory,
    pub oracle: Oracle,
    /// The state's JSON.
    pub stored: Option<String>,
    setup: Setup,
    instance: Instance,
    approved: Vec<String>,
    renders: HashMap<usize, Rc<Rendered>>,
    seconds: i64,
}

impl Sim {
    /// With `objects` pushed, and no pass made.
    pub fn new(objects: &[Manifest], configure: impl FnOnce(&mut Settings)) -> Self {
        let setup = manifest::setup(Settings::default());
        let (repository, cluster, faults, memory, oracle, stored, approved, renders, seconds) = Default::default();
        let instance = setup.instance();
        let mut sim =
            Self { repository, cluster, faults, memory, oracle, stored, setup, instance, approved, renders, seconds };
        sim.configure(configure);
        sim.restart();
        sim.push(objects);
        sim
    }

    /// With `objects` rolled out and healthy.
    pub fn running(objects: &[Manifest], configure: impl FnOnce(&mut Settings)) -> Self {
        let mut sim = Self::new(objects, configure);
        sim.settle();
        sim
    }

    pub fn configure(&mut self, configure: impl FnOnce(&mut Settings)) {
        configure(&mut self.setup.settings);
        self.renders.clear();
    }

    /// A commit with just these objects.
    pub fn push(&mut self, objects: &[Manifest]) -> usize {
        self.push_with(objects, |_| {})
    }

    pub fn push_with(&mut self, objects: &[Manifest], edit: impl FnOnce(&mut Commit)) -> usize {
        self.repository.push(|commit| {
            commit.objects.clear();
            objects.iter().for_each(|manifest| commit.set(manifest));
            edit(commit);
        })
    }

    /// Passes until nothing is left to become healthy. Gives all that was applied.
    pub fn settle(&mut self) -> Vec<String> {
        let mut applied = Vec::new();
        for _ in 0..20 {
            applied.extend(self.pass().applied);
            let progressing = self.cluster.keys_where(|resident| resident.status == Status::Progressing);
            if progressing.is_empty() {
                return applied;
            }
            progressing.iter().for_each(|key| self.set_status(key, Status::Healthy));
        }
        panic!("the passes do not come to rest: {applied:?}");
    }

    /// A Job that has ended stays so.
    pub fn set_status(&mut self, key: &Key, status: Status) {
        let can_change = |resident: &&cluster::Resident| !key.is(JOB) || resident.status == Status::Progressing;
        if let Some(resident) = self.cluster.objects.get(key).filter(can_change) {
            self.oracle.status_changed(&resident.manifest, status);
            self.cluster.edit(key, |resident| resident.status = status);
        }
    }

    /// By hand, or by a TTL.
    pub fn delete(&mut self, key: &Key) {
        self.cluster.objects.get(key).inspect(|resident| self.oracle.deleted_by_others(resident));
        self.cluster.delete(key);
    }

    pub fn stored_state(&self) -> State {
        let fresh = || State { digest_key: "key".into(), ..State::default() };
        self.stored.as_ref().map_or_else(fresh, |json| serde_json::from_str(json).unwrap())
    }

    /// `croft approve`.
    pub fn approve(&mut self) {
        let holds = self.stored_state().deletions.holds;
        self.oracle.approved(self.cluster.objects.keys().filter(|key| holds.iter().any(|hold| hold.covers(key))));
        self.approved = holds.into_iter().map(|hold| hold.id).collect();
    }

    pub fn restart(&mut self) {
        self.memory = Memory { state: self.stored_state(), ..Memory::default() };
    }

    pub fn lose_the_state(&mut self) {
        self.stored = None;
        self.restart();
    }

    pub fn in_force(&self) -> Option<usize> {
        self.memory.state.status.revision_id().map(repository::number)
    }

    fn ask<T>(&self, question: Question, answer: impl FnOnce(&Repository) -> T) -> Evidence<T> {
        if self.faults.contains(&Fault::Pending(question)) {
            Evidence::PENDING
        } else if self.faults.contains(&Fault::Failed(question)) {
            Evidence::failed(outage())
        } else {
            Evidence::Known(answer(&self.repository))
        }
    }
}

fn outage() -> Problem {
    Problem::new(Reason::Unavailable, "no answer")
}
