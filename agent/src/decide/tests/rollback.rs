//! What causes a rollback, and what follows it.

use croft_config::{OnError, Settings};

use super::manifest::{config, job, job_with_ttl, workload};
use super::sim::{Fault, Sim, Status};
use crate::model::problem::Reason;

fn with_rollback(settings: &mut Settings) {
    settings.health.rollback = true;
}

/// Commit 1 has run a second Job, has broken `web`, and is rolled back.
fn rolled_back(configure: fn(&mut Settings)) -> Sim {
    let (migrate, web) = (job("migrate").in_wave(-1), workload("web"));
    let mut sim = Sim::running(&[migrate.clone(), web.clone()], with_rollback);
    sim.configure(configure);
    sim.push(&[migrate.v(2), web.v(2)]);
    sim.pass();
    sim.set_status(&migrate.key, Status::Healthy);
    sim.pass();
    sim.set_status(&web.key, Status::Failed);
    assert_eq!(sim.settle(), [""; 0]);
    assert_eq!(sim.settle(), ["web"]);
    assert_eq!(sim.in_force(), Some(0));
    sim
}

#[test]
fn a_rollback_outlasts_a_restart_and_a_commit_to_the_readme_and_ends_by_an_empty_commit() {
    let mut sim = rolled_back(|_| {});
    sim.restart();
    sim.repository.push(|_| {});
    let outcome = sim.pass();
    assert!(outcome.writes() == 0 && outcome.says(Reason::RolledBack), "{outcome:?}");
    sim.repository.push(|commit| commit.is_empty = true);
    assert_eq!(sim.settle(), ["web"]);
    assert_eq!(sim.in_force(), Some(3));
}

#[test]
fn a_head_that_fails_its_dry_run_does_not_end_the_rollback() {
    let mut sim = rolled_back(|settings| settings.sync.on_error = OnError::Stop);
    sim.faults.insert(Fault::Apply(config("bad").key));
    sim.repository.push(|commit| [config("bad"), workload("web").v(3)].iter().for_each(|new| commit.set(new)));
    for _ in 0..2 {
        let outcome = sim.pass();
        assert!(outcome.writes() == 0 && outcome.says(Reason::Stopped), "{outcome:?}");
        assert!(sim.stored_state().rollout.rolled_back.is_some());
        sim.restart();
    }
}

#[test]
fn a_commit_that_follows_a_bad_one_does_not_hide_it() {
    let mut sim = Sim::running(&[workload("web")], with_rollback);
    sim.push(&[workload("web").v(2)]);
    sim.pass();
    sim.push(&[workload("web").v(2), config("more")]);
    sim.pass();
    sim.set_status(&workload("web").key, Status::Failed);
    sim.pass();
    let outcome = sim.pass();
    assert_eq!((outcome.applied, outcome.deleted), (vec!["web".into()], vec!["more".into()]));
}

#[test]
fn an_object_that_no_commit_changed_causes_no_rollback() {
    let mut sim = Sim::running(&[workload("web"), workload("db")], with_rollback);
    sim.set_status(&workload("db").key, Status::Failed);
    sim.restart();
    sim.push(&[workload("web").v(2), workload("db")]);
    sim.settle();
    assert_eq!((sim.in_force(), sim.stored_state().rollout.healthy.as_deref()), (Some(1), Some("1")));
}

#[test]
fn a_commit_with_a_change_that_could_not_be_applied_is_none_to_go_back_to() {
    let mut sim = Sim::running(&[workload("web")], with_rollback);
    sim.faults.insert(Fault::Apply(config("bad").key));
    sim.push(&[workload("web").v(2), config("bad")]);
    sim.settle();
    assert_eq!((sim.in_force(), sim.stored_state().rollout.healthy.as_deref()), (Some(1), Some("0")));
}

#[test]
fn the_fix_of_a_failed_job_is_not_rolled_back_for_the_old_run() {
    for migrate in [job("migrate"), job_with_ttl("migrate")] {
        let db = workload("db").in_wave(-1);
        let mut sim = Sim::running(&[db.clone(), migrate.clone()], with_rollback);
        sim.push(&[db.clone(), migrate.v(2)]);
        sim.pass();
        sim.set_status(&migrate.key, Status::Failed);
        sim.pass();
        assert!(sim.pass().says(Reason::RolledBack));
        sim.push(&[db.v(2), migrate.v(3)]);
        assert_eq!(sim.settle(), ["db", "migrate"]);
        assert_eq!(sim.in_force(), Some(2));
    }
}

#[test]
fn the_fix_of_a_broken_workload_is_not_rolled_back_while_it_waits_for_its_wave() {
    let (migrate, web) = (job("migrate").in_wave(-1), workload("web"));
    let mut sim = Sim::running(&[migrate.clone(), web.clone()], with_rollback);
    sim.set_status(&web.key, Status::Failed);
    sim.restart();
    sim.push(&[migrate.v(2), web.v(2)]);
    assert_eq!(sim.settle(), ["migrate", "web"]);
    assert_eq!(sim.in_force(), Some(1));
}

#[test]
fn a_fix_that_cannot_be_applied_does_not_hide_a_bad_commit() {
    let web = workload("web");
    let behind_a_refusal = vec![config("first").in_wave(-1).refused(), web.v(3)];
    for (fix, fault) in [(behind_a_refusal, None), (vec![web.v(3)], Some(Fault::Apply(web.key.clone())))] {
        let mut sim = Sim::running(&[web.v(1)], with_rollback);
        sim.push(&[web.v(2)]);
        sim.pass();
        sim.push(&fix);
        sim.faults.extend(fault);
        sim.set_status(&web.key, Status::Failed);
        sim.pass();
        sim.faults.clear();
        assert_eq!((sim.settle(), sim.in_force()), (vec!["web".into()], Some(0)));
    }
}
