//! How a plan is cut into batches, and what opens the gate between them.

use croft_config::Settings;
use serde_json::json;

use super::manifest::{Manifest, config, job, job_with_ttl, workload};
use super::scene::{Scene, Was};
use super::sim::{Fault, Outcome, Question, Sim, Status};
use crate::decide::{Event, Gate, advance};
use crate::model::key::{CONFIG_MAP, JOB};
use crate::model::marks::{PAUSE, WAVE};
use crate::model::problem::{Class, Reason};

fn batches(scene: &Scene) -> String {
    scene.plan().order.outline()
}

/// `a`, `b` and `c` in three waves. Each is live with version 1, and has the given one in git.
fn three_waves(objects: [(u32, Was); 3]) -> Scene {
    let live = [config("a").in_wave(-1), config("b"), config("c").in_wave(1)];
    let in_git = Vec::from_iter(live.iter().zip(objects).map(|(manifest, (version, _))| manifest.v(version)));
    let mut scene = Scene::new(&in_git, Settings::default());
    live.iter().zip(objects).for_each(|(manifest, (_, was))| scene.put(manifest, was));
    scene
}

const SAME: (u32, Was) = (1, Was::Applied);
const CHANGED: (u32, Was) = (2, Was::Applied);

#[test]
fn a_barrier_stands_wherever_something_waits_behind_it() {
    let cases = [
        ([CHANGED, CHANGED, CHANGED], "a |2 b |1 c"),
        ([SAME, SAME, (1, Was::Absent)], "|1 |1 c"),
        ([CHANGED, SAME, SAME], "a"),
        ([SAME, SAME, SAME], ""),
        ([CHANGED, CHANGED, (1, Was::HandEdited)], "a |1 b c"),
        ([CHANGED, SAME, (2, Was::Paused)], "a |1 |1"),
        ([CHANGED, SAME, (1, Was::Paused)], "a"),
        ([CHANGED, (2, Was::Helm), SAME], "a |1"),
    ];
    for (objects, expected) in cases {
        assert_eq!(batches(&three_waves(objects)), expected, "{objects:?}");
    }
}

#[test]
fn pruning_waits_for_the_last_wave_but_only_if_there_are_waves() {
    let (mut waves, mut flat) = (three_waves([CHANGED, SAME, SAME]), Scene::new(&[config("a")], Settings::default()));
    flat.put(&config("a"), Was::Absent);
    [&mut waves, &mut flat].into_iter().for_each(|scene| scene.put(&config("old"), Was::Applied));
    assert_eq!([batches(&waves), batches(&flat)], ["a |0 |0 |0", "a"]);
}

#[test]
fn a_commit_that_has_completed_is_restored_at_once_unless_its_content_changed() {
    let lost = (1, Was::Absent);
    let mut scene = three_waves([lost, SAME, lost]);
    let commit = &scene.commit.snapshot.commit;
    advance(&mut scene.state, Event::HeadSelected { commit, parents: &[], render: None, lineage: None });
    advance(&mut scene.state, Event::Completed { content: scene.commit.desired.content() });
    assert_eq!(batches(&scene), "a c");
    scene.commit = three_waves([CHANGED, SAME, lost]).commit;
    assert_eq!(batches(&scene), "a |1 |1 c");
}

/// A new image in wave 0 is about to follow `first`.
fn about_to_follow(first: &Manifest) -> Sim {
    let mut sim = Sim::running(&[workload("web")], |_| {});
    sim.push(&[first.clone(), workload("web").v(2)]);
    sim
}

#[derive(Debug, PartialEq)]
enum Web {
    RolledOut,
    Waits,
    Stopped(Class),
}

fn web(outcome: &Outcome) -> Web {
    assert_eq!(outcome.applied.contains(&"web".into()), outcome.gate.is_none(), "{outcome:?}");
    match &outcome.gate {
        None => Web::RolledOut,
        Some(Gate::Waiting(_)) => Web::Waits,
        Some(Gate::Shut(stop)) => Web::Stopped(stop.class),
    }
}

#[test]
fn a_wave_opens_once_the_one_before_is_healthy() {
    let cases = [
        (Status::Progressing, Web::Waits),
        (Status::Healthy, Web::RolledOut),
        (Status::Failed, Web::Stopped(Class::Failure)),
    ];
    for first in [workload("db"), job("migrate"), job_with_ttl("migrate")] {
        for (status, expected) in &cases {
            let mut sim = about_to_follow(&first.in_wave(-1));
            assert_eq!(web(&sim.pass()), Web::Waits);
            sim.set_status(&first.key, *status);
            assert_eq!(web(&sim.pass()), *expected, "{first:?} {status:?}");
        }
    }
}

#[test]
fn a_refused_object_closes_its_own_wave_and_one_with_an_unreadable_wave_closes_all() {
    let cases = [
        (job("migrate").in_wave(-1).refused(), Web::Stopped(Class::Failure)),
        (job("migrate").with(WAVE, "first"), Web::Stopped(Class::Failure)),
        (job("migrate").with("croft.sync/wav", "-1"), Web::Stopped(Class::Failure)),
        (job("migrate").refused(), Web::RolledOut),
        (job("migrate").in_wave(1).refused(), Web::RolledOut),
    ];
    for (first, expected) in cases {
        assert_eq!(web(&about_to_follow(&first).pass()), expected, "{first:?}");
    }
}

#[test]
fn a_wave_stays_shut_behind_what_could_not_be_read_or_written() {
    let first = job("migrate").in_wave(-1);
    let cases = [
        (Fault::List(JOB), Web::Stopped(Class::Interruption)),
        (Fault::LookUp(first.key.clone()), Web::Stopped(Class::Interruption)),
        (Fault::Apply(first.key.clone()), Web::Stopped(Class::Failure)),
        (Fault::Pending(Question::Lineage), Web::Waits),
    ];
    for (fault, expected) in cases {
        let mut sim = about_to_follow(&first);
        sim.repository.push(|_| {});
        sim.faults.insert(fault.clone());
        let outcome = sim.pass();
        assert_eq!((web(&outcome), outcome.writes()), (expected, 0), "{fault:?}");
        sim.faults.clear();
        assert_eq!(sim.settle(), ["migrate", "web"], "{fault:?}");
    }
}

#[test]
fn a_status_that_cannot_be_read_opens_no_wave() {
    let mut sim = about_to_follow(&workload("db").in_wave(-1));
    sim.pass();
    sim.set_status(&workload("db").key, Status::Healthy);
    sim.restart();
    sim.faults.insert(Fault::Health);
    assert_eq!(web(&sim.pass()), Web::Waits);
    sim.faults.clear();
    assert_eq!(web(&sim.pass()), Web::RolledOut);
}

#[test]
fn a_paused_object_holds_up_later_waves_only_if_git_changes_it() {
    for (version, expected) in [(2, Web::Stopped(Class::Delay)), (1, Web::RolledOut)] {
        let db = workload("db").in_wave(-1);
        let mut sim = Sim::running(&[db.clone(), workload("web")], |_| {});
        sim.cluster.edit(&db.key, |db| db.object["metadata"]["annotations"][PAUSE] = json!("true"));
        sim.push(&[db.v(version), workload("web").v(2)]);
        assert_eq!(web(&sim.pass()), expected);
    }
}

#[test]
fn a_job_that_is_held_in_a_recovery_holds_up_later_waves_until_it_is_approved() {
    let mut sim = about_to_follow(&job("migrate").in_wave(-1));
    sim.lose_the_state();
    let outcome = sim.pass();
    assert_eq!((web(&outcome), outcome.writes()), (Web::Stopped(Class::Delay), 0));
    sim.approve();
    assert_eq!(sim.settle(), ["migrate", "web"]);
}

#[test]
fn a_job_whose_end_nobody_saw_keeps_its_wave_shut_until_its_manifest_changes() {
    let migrate = job_with_ttl("migrate").in_wave(-1);
    let mut sim = about_to_follow(&migrate);
    sim.pass();
    sim.set_status(&migrate.key, Status::Failed);
    sim.delete(&migrate.key);
    sim.restart();
    let outcome = sim.pass();
    assert_eq!((web(&outcome), outcome.writes()), (Web::Stopped(Class::Failure), 0));
    assert!(outcome.says(Reason::ResultUnknown));
    sim.push(&[migrate.v(2), workload("web").v(2)]);
    assert_eq!(sim.settle(), ["migrate", "web"]);
}

#[test]
fn going_back_waits_for_workloads_and_for_no_job() {
    let (migrate, db) = (job("migrate").in_wave(-1), workload("db").in_wave(-1));
    let mut sim = Sim::running(&[migrate.clone(), db.clone(), workload("web")], |_| {});
    sim.push(&[migrate.v(2), db.v(2), workload("web").v(2)]);
    sim.settle();
    sim.repository.pin = Some(0);
    let outcome = sim.pass();
    assert_eq!((web(&outcome), &*outcome.applied), (Web::Waits, &["db".to_owned()][..]));
    sim.set_status(&db.key, Status::Healthy);
    assert_eq!(web(&sim.pass()), Web::RolledOut);
}

#[test]
fn a_repair_does_not_wait_for_its_wave() {
    let later = config("later").in_wave(1);
    let mut sim = Sim::running(&[workload("web"), later.clone()], |_| {});
    sim.push(&[workload("web").v(2), later.clone(), config("new").in_wave(1)]);
    sim.pass();
    sim.delete(&later.key);
    assert_eq!(sim.pass().applied, ["later"]);
}

#[test]
fn an_orphan_that_could_not_be_listed_at_first_still_waits_for_the_waves() {
    let (db, web) = (workload("db").in_wave(-1), workload("web"));
    let mut sim = Sim::running(&[db.clone(), web.clone(), config("old")], |_| {});
    sim.push(&[db, web.v(2)]);
    sim.faults.insert(Fault::List(CONFIG_MAP));
    sim.pass();
    sim.faults.clear();
    assert_eq!(sim.pass().deleted, [""; 0]);
    sim.set_status(&web.key, Status::Healthy);
    assert_eq!(sim.pass().deleted, ["old"]);
}
