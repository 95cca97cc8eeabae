//! All that can happen around an agent, and how often it does.

use proptest::prelude::*;
use proptest::sample::select;

use crate::decide::tests::manifest::{DEPLOYMENT, Manifest, config, job, job_with_ttl, workload};
use crate::decide::tests::sim::{Commit, Fault, Question, Sim, Status};
use crate::model::key::{CONFIG_MAP, JOB};
use crate::observe::health::has_health;

/// The objects that a run plays with.
#[derive(Debug, Clone, Copy)]
pub enum Name {
    Settings,
    Flags,
    Database,
    Web,
    Worker,
    Seed,
    Migrate,
    Smoke,
}

pub const NAMES: [Name; 8] = {
    use Name::*;
    [Settings, Flags, Database, Web, Worker, Seed, Migrate, Smoke]
};

impl Name {
    pub fn manifest(self) -> Manifest {
        let new = match self {
            Self::Settings | Self::Flags => config,
            Self::Database | Self::Web | Self::Worker => workload,
            Self::Seed => job,
            Self::Migrate | Self::Smoke => job_with_ttl,
        };
        new(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone)]
pub enum Edit {
    /// Adds it, or changes its manifest.
    Set(Name, u32),
    MoveToWave(Name, i64),
    Mistype(Name),
    Remove(Vec<Name>),
    GiveAway(Name),
    BreakSibling(bool),
    Trailer,
}

impl Edit {
    fn make(&self, commit: &mut Commit) {
        let current = |name: Name| commit.objects.get(&name.manifest().key).map_or(name.manifest(), Manifest::mended);
        match *self {
            Self::Set(name, version) => commit.set(&current(name).v(version)),
            Self::MoveToWave(name, wave) => commit.set(&current(name).in_wave(wave)),
            Self::Mistype(name) => commit.set(&current(name).refused()),
            Self::Remove(ref names) => {
                commit.objects.retain(|key, _| names.iter().all(|name| name.manifest().key != *key))
            }
            Self::GiveAway(name) => commit.give_away(&name.manifest().key),
            Self::BreakSibling(has_typo) => commit.sibling.has_typo = has_typo,
            Self::Trailer => commit.has_trailer = true,
        }
    }
}

/// A number counts commits back from the tip, or picks one of the objects that fit.
#[derive(Debug, Clone)]
pub enum Action {
    Nothing,
    Push(Vec<Edit>),
    PushReadme,
    PushEmpty,
    Revert(usize),
    Pin(usize),
    ForcePush(usize),
    AllSucceed,
    Succeed(usize),
    Fail(usize),
    Expire,
    DeleteByHand(Name),
    ToggleUse(Name),
    Begin(Fault),
    EndFaults,
    Approve,
    Restart,
    /// A pass that is killed after that many writes.
    Crash(usize),
}

impl Action {
    pub fn perform(&self, sim: &mut Sim) {
        let git = &mut sim.repository;
        let ancestor = |back: usize| git.log(git.tip).take(back + 1).last().unwrap();
        let progressing = sim.cluster.keys_where(|resident| resident.status == Status::Progressing);
        match *self {
            Self::Nothing => {}
            Self::Push(ref edits) => _ = git.push(|commit| edits.iter().for_each(|edit| edit.make(commit))),
            Self::PushReadme => _ = git.push(|_| {}),
            Self::PushEmpty => _ = git.push(|commit| commit.is_empty = true),
            Self::Revert(back) => {
                let Commit { objects, sibling, .. } = git.commits[ancestor(back)].clone();
                git.push(|commit| (commit.objects, commit.sibling) = (objects, sibling));
            }
            Self::Pin(back) => git.pin = Some(ancestor(back)),
            Self::ForcePush(back) => (git.tip, git.pin) = (ancestor(back), None),
            Self::AllSucceed => progressing.iter().for_each(|key| sim.set_status(key, Status::Healthy)),
            Self::Succeed(index) | Self::Fail(index) => {
                let all = || sim.cluster.keys_where(|resident| has_health(&resident.manifest.key.collection));
                let keys = if progressing.is_empty() { all() } else { progressing };
                let status = if matches!(self, Self::Fail(_)) { Status::Failed } else { Status::Healthy };
                keys.iter().cycle().nth(index).into_iter().for_each(|key| sim.set_status(key, status));
            }
            Self::Expire => {
                let ended = sim.cluster.keys_where(|job| job.manifest.has_ttl && job.status != Status::Progressing);
                ended.iter().for_each(|key| sim.delete(key));
            }
            Self::DeleteByHand(name) => sim.delete(&name.manifest().key),
            Self::ToggleUse(name) => {
                let (key, in_use) = (name.manifest().key, &mut sim.cluster.in_use);
                _ = in_use.remove(&key) || in_use.insert(key);
            }
            Self::Begin(ref fault) => _ = sim.faults.insert(fault.clone()),
            Self::EndFaults => sim.faults.clear(),
            Self::Approve => sim.approve(),
            Self::Restart => sim.restart(),
            Self::Crash(writes) => _ = sim.pass_killed_after(writes),
        }
    }
}

fn name() -> impl Strategy<Value = Name> {
    select(&NAMES[..])
}

fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        16 => (name(), 1..4u32).prop_map(|(name, version)| Edit::Set(name, version)),
        2 => (name(), -1..2i64).prop_map(|(name, wave)| Edit::MoveToWave(name, wave)),
        1 => name().prop_map(Edit::Mistype),
        4 => prop::collection::vec(name(), 1..5).prop_map(Edit::Remove),
        2 => name().prop_map(Edit::GiveAway),
        2 => any::<bool>().prop_map(Edit::BreakSibling),
        1 => Just(Edit::Trailer),
    ]
}

fn fault() -> impl Strategy<Value = Fault> {
    use Question::*;
    let question = || select(vec![Lineage, EmptyCommit, Trailers, Handovers, Users]);
    prop_oneof![
        3 => question().prop_map(Fault::Pending),
        3 => question().prop_map(Fault::Failed),
        3 => select(vec![CONFIG_MAP, DEPLOYMENT, JOB]).prop_map(Fault::List),
        1 => name().prop_map(|name| Fault::LookUp(name.manifest().key)),
        3 => name().prop_map(|name| Fault::Apply(name.manifest().key)),
        4 => select(vec![Fault::Health, Fault::MemberWatchLags, Fault::HealthWatchLags]),
    ]
}

pub fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        2 => Just(Action::Nothing),
        20 => prop::collection::vec(edit(), 1..5).prop_map(Action::Push),
        3 => Just(Action::PushReadme),
        2 => Just(Action::PushEmpty),
        4 => (1..4usize).prop_map(Action::Revert),
        3 => (0..3usize).prop_map(Action::Pin),
        2 => (1..3usize).prop_map(Action::ForcePush),
        16 => Just(Action::AllSucceed),
        4 => (0..6usize).prop_map(Action::Succeed),
        9 => (0..6usize).prop_map(Action::Fail),
        6 => Just(Action::Expire),
        4 => name().prop_map(Action::DeleteByHand),
        1 => select(&NAMES[..2]).prop_map(Action::ToggleUse),
        9 => fault().prop_map(Action::Begin),
        6 => Just(Action::EndFaults),
        3 => Just(Action::Approve),
        4 => Just(Action::Restart),
        4 => (0..3usize).prop_map(Action::Crash),
    ]
}
