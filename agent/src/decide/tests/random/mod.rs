//! Random runs of commits, failures, restarts and failed reads. `Oracle` judges each write; here, each run must
//! converge in the end.
//!
//! `PROPTEST_CASES` sets the number of runs, `PROPTEST_RNG_SEED` their seed, and `CROFT_MODEL_ACTIONS` their length.

mod action;

use std::cell::RefCell;

use action::{Action, NAMES};
use croft_config::{MaxDeletions, OnError};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::manifest::Manifest;
use super::sim::{Outcome, Sim, Status, Tally};
use crate::model::key::JOB;
use crate::model::problem::Reason;

#[derive(Debug, Clone)]
struct Run {
    rolls_back: bool,
    stops_on_error: bool,
    /// Of each name in the first commit.
    waves: Vec<Option<i64>>,
    /// Each with whether a pass follows it.
    actions: Vec<(Action, bool)>,
}

fn runs(longest: usize) -> impl Strategy<Value = Run> {
    let waves = prop::collection::vec(prop::option::weighted(0.85, -1..2i64), NAMES.len());
    let actions = prop::collection::vec((action::action(), prop::bool::weighted(0.7)), 0..longest);
    (prop::bool::weighted(0.7), prop::bool::weighted(0.3), waves, prop::bool::weighted(0.8), actions).prop_map(
        |(rolls_back, stops_on_error, waves, has_waves, actions)| {
            let waves = waves.into_iter().map(|wave| wave.map(|wave| wave * i64::from(has_waves))).collect();
            Run { rolls_back, stops_on_error, waves, actions }
        },
    )
}

fn play(run: &Run, tally: &mut Tally) {
    let first = NAMES.iter().zip(&run.waves).filter_map(|(name, wave)| Some(name.manifest().in_wave((*wave)?)));
    let mut sim = Sim::new(&Vec::from_iter(first), |settings| {
        settings.health.rollback = run.rolls_back;
        settings.sync.max_deletions = MaxDeletions::Count(2);
        if run.stops_on_error {
            settings.sync.on_error = OnError::Stop;
        }
    });
    sim.oracle.tally = std::mem::take(tally);
    sim.settle();
    for (action, passes) in &run.actions {
        action.perform(&mut sim);
        if *passes {
            sim.pass();
        }
    }
    *tally = std::mem::take(&mut sim.oracle.tally);
    converge(&mut sim);
}

/// Ends all faults, and does what croft asks of a person, until the cluster is as the head has it.
fn converge(sim: &mut Sim) {
    sim.faults.clear();
    sim.cluster.in_use.clear();
    let mut outcome = Outcome::default();
    for _ in 0..25 {
        outcome = sim.pass();
        if outcome.writes() == 0 && difference(sim).is_none() {
            return;
        }
        mend(sim, &outcome);
        sim.approve();
        let unhealthy = sim.cluster.keys_where(|resident| resident.status != Status::Healthy);
        unhealthy.iter().for_each(|key| sim.set_status(key, Status::Healthy));
    }
    panic!("stalled: {:?}\n{outcome:#?}\n{}", difference(sim), sim.memory.state.to_json());
}

fn mend(sim: &mut Sim, outcome: &Outcome) {
    let head = sim.repository.commits[sim.repository.head()].clone();
    // Neither a Job that failed nor one whose end nobody saw runs again by itself.
    let is_spent = |job: &Manifest| {
        let is_over = sim.cluster.objects.get(&job.key).is_none_or(|resident| resident.status == Status::Failed);
        let mut reports = outcome.problems.iter().filter(|problem| problem.is_about(&job.key));
        job.key.is(JOB)
            && is_over
            && reports.any(|problem| matches!(problem.reason, Reason::Unhealthy | Reason::ResultUnknown))
    };
    let fresh = 100 + sim.repository.commits.len() as u32;
    let mended = head.objects.values().map(|old| if is_spent(old) { old.mended().v(fresh) } else { old.mended() });
    let mended: Vec<_> = mended.collect();
    if !mended.iter().eq(head.objects.values()) || (sim.repository.pin.is_some() && outcome.says(Reason::RolledBack)) {
        sim.push(&mended);
    } else if outcome.says(Reason::RolledBack) {
        sim.repository.push(|commit| commit.is_empty = true);
    }
}

fn difference(sim: &Sim) -> Option<String> {
    let (head, state) = (sim.repository.head(), &sim.memory.state);
    let wanted = &sim.repository.commits[head].objects;
    let is_there = |manifest: &&Manifest| match sim.cluster.objects.get(&manifest.key) {
        _ if manifest.key.is(JOB) && sim.oracle.may_be_going_back(&sim.repository, head) => true,
        Some(resident) => resident.manifest == **manifest && resident.status == Status::Healthy,
        None => manifest.has_ttl && sim.oracle.was_healthy(manifest),
    };
    let missing = wanted.values().find(|manifest| !is_there(manifest)).map(|manifest| format!("lacks {manifest:?}"));
    let extra = || sim.cluster.objects.keys().find(|key| !wanted.contains_key(key)).map(|key| format!("has {key}"));
    let is_done = [&state.rollout.completed, &state.rollout.healthy].iter().all(|id| **id == Some(head.to_string()))
        && sim.in_force() == Some(head)
        && state.deletions.held() == 0;
    missing.or_else(extra).or_else(|| (!is_done).then(|| format!("is not done with commit {head}")))
}

#[test]
fn random_runs_keep_every_promise_and_converge() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u32>().unwrap());
    let cases = number("PROPTEST_CASES").unwrap_or(100);
    let rng_seed = RngSeed::Fixed(number("PROPTEST_RNG_SEED").unwrap_or(11).into());
    let config =
        ProptestConfig { cases, rng_seed, failure_persistence: None, max_shrink_iters: 3000, ..Default::default() };
    let tally = RefCell::new(Tally::default());
    let result = TestRunner::new(config).run(&runs(number("CROFT_MODEL_ACTIONS").unwrap_or(60) as usize), |run| {
        play(&run, &mut tally.borrow_mut());
        Ok(())
    });
    if let Err(proptest::test_runner::TestError::Fail(why, run)) = &result {
        panic!("{why}\n{run:?}");
    }
    result.unwrap();

    let tally = tally.into_inner();
    println!("{tally:?}");
    let per_hundred_runs = [
        ("Job runs", tally.job_runs, 200),
        ("Jobs left alone while going back", tally.jobs_left_alone, 30),
        ("closed gates", tally.closed_gates, 200),
        ("rollbacks", tally.rollbacks, 20),
        ("stops", tally.stops, 30),
        ("holds", tally.holds, 15),
        ("approvals", tally.approvals, 10),
        ("deletions", tally.deletions, 50),
        ("releases", tally.releases, 10),
        ("crashes", tally.crashes, 15),
    ];
    for (what, count, least) in per_hundred_runs {
        assert!(count >= least * (cases as usize / 100), "too few {what}: {tally:?}");
    }
}
