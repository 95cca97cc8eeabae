//! When a Job runs, and what is remembered of it.

use serde_json::json;

use super::manifest::{Manifest, Rendered, config, job, job_with_ttl, setup, workload};
use super::sim::{Fault, Question, Sim, Status};
use crate::model::key::JOB;
use crate::model::problem::Reason;
use crate::model::state::State;

const NOTHING: [&str; 0] = [];

/// With `first` running, and `web` waiting for it.
fn started(first: &Manifest) -> Sim {
    let mut sim = Sim::new(&[first.in_wave(-1), workload("web")], |_| {});
    assert_eq!(sim.pass().applied, ["migrate"]);
    sim
}

/// Which of the two watches is late to report.
fn lags() -> [Option<Fault>; 3] {
    [None, Some(Fault::MemberWatchLags), Some(Fault::HealthWatchLags)]
}

/// One pass while a watch lags, and two after it has caught up. Gives what they applied.
fn passes_with(sim: &mut Sim, lag: Option<Fault>) -> Vec<String> {
    sim.faults.extend(lag);
    let first = sim.pass().applied;
    sim.faults.clear();
    [first, sim.pass().applied, sim.pass().applied].concat()
}

#[test]
fn a_job_that_is_deleted_before_its_end_comes_back_once_whichever_watch_reports_first() {
    for migrate in [job_with_ttl("migrate"), job("migrate")] {
        for lag in lags() {
            let mut sim = started(&migrate);
            sim.delete(&migrate.key);
            assert_eq!(passes_with(&mut sim, lag.clone()), ["migrate"], "{lag:?}");
            assert_eq!(sim.settle(), ["web"]);
        }
    }
}

#[test]
fn an_aborted_job_is_not_recorded_again_from_a_stale_list_of_members() {
    let mut sim = started(&job_with_ttl("migrate"));
    sim.delete(&job("migrate").key);
    sim.faults.insert(Fault::MemberWatchLags);
    sim.pass();
    assert!(sim.stored_state().jobs.is_empty());
    sim.restart();
    assert_eq!(sim.pass().applied, ["migrate"]);
}

#[test]
fn how_a_job_ended_outlasts_its_ttl_and_a_restart_whichever_watch_reports_first() {
    for (status, applied) in [(Status::Healthy, &["web"][..]), (Status::Failed, &[])] {
        for lag in lags() {
            let mut sim = started(&job_with_ttl("migrate"));
            sim.set_status(&job("migrate").key, status);
            sim.delete(&job("migrate").key);
            assert_eq!(passes_with(&mut sim, lag.clone()), applied, "{status:?} {lag:?}");
            sim.restart();
            let outcome = sim.pass();
            assert_eq!((outcome.writes(), outcome.says(Reason::ResultUnknown)), (0, false));
            assert_eq!(outcome.says(Reason::Unhealthy), status == Status::Failed);
        }
    }
}

#[test]
fn a_job_that_a_format_1_state_recorded_counts_as_succeeded() {
    let migrate = job_with_ttl("migrate").in_wave(-1);
    let placed = &Rendered::new("0", [&migrate], &setup(Default::default())).desired.objects[0];
    let jobs = format!("{}={}", placed.token(), placed.manifest_token());
    for (failed_jobs, applied) in [(String::new(), &["web"][..]), (placed.token().to_string(), &[])] {
        let mut sim = started(&migrate);
        sim.set_status(&migrate.key, Status::Healthy);
        sim.delete(&migrate.key);
        let old = json!({"jobs": jobs, "failedJobs": failed_jobs});
        let jobs = serde_json::from_value::<State>(old).unwrap().jobs;
        sim.stored = Some(State { jobs, ..sim.stored_state() }.to_json());
        sim.restart();
        assert_eq!(sim.pass().applied, applied);
    }
}

#[test]
fn a_finished_job_that_is_deleted_comes_back_only_if_it_has_no_ttl() {
    for (migrate, applied) in [(job("migrate"), &["migrate"][..]), (job_with_ttl("migrate"), &[])] {
        let mut sim = Sim::running(&[migrate.v(1)], |_| {});
        sim.delete(&migrate.key);
        assert_eq!(sim.settle(), applied);
        sim.push(&[migrate.v(2)]);
        assert_eq!(sim.settle(), ["migrate"]);
    }
}

#[test]
fn a_changed_job_waits_for_the_old_run_to_end() {
    let mut sim = started(&job("migrate"));
    sim.push(&[job("migrate").in_wave(-1).v(2), workload("web")]);
    assert_eq!(sim.pass().applied, NOTHING);
    sim.set_status(&job("migrate").key, Status::Healthy);
    assert_eq!(sim.pass().applied, ["migrate"]);
}

#[test]
fn taking_a_job_out_of_git_forgets_that_it_ran_unless_the_commit_is_held() {
    let all = [job_with_ttl("migrate"), config("a")];
    for (without, applied) in [(&all[1..], &["migrate"][..]), (&[], &[])] {
        let mut sim = Sim::running(&all, |_| {});
        sim.delete(&all[0].key);
        sim.push(without);
        sim.settle();
        sim.push(&all);
        assert_eq!(sim.settle(), applied);
    }
}

#[test]
fn a_commit_that_is_rolled_back_does_not_forget_the_job_that_it_took_out() {
    let all = [job_with_ttl("migrate"), workload("web")];
    let mut sim = Sim::running(&all, |settings| settings.health.rollback = true);
    sim.delete(&all[0].key);
    sim.push(&[all[1].v(2)]);
    sim.pass();
    sim.set_status(&all[1].key, Status::Failed);
    sim.pass();
    assert_eq!(sim.settle(), ["web"]);
    sim.push(&all);
    assert_eq!(sim.settle(), NOTHING);
}

#[test]
fn going_back_runs_no_job_and_the_next_new_commit_does() {
    let ways: [fn(&mut Sim); 2] = [|sim| sim.repository.pin = Some(0), |sim| sim.repository.tip = 0];
    for migrate in [job("migrate"), job_with_ttl("migrate")] {
        for go_back in ways {
            let mut sim = Sim::running(&[migrate.v(1), workload("web")], |_| {});
            sim.push(&[migrate.v(2), workload("web").v(2)]);
            sim.settle();
            go_back(&mut sim);
            assert_eq!(sim.settle(), ["web"]);
            sim.delete(&migrate.key);
            sim.restart();
            let outcome = sim.pass();
            assert!(outcome.writes() == 0 && outcome.says(Reason::Skipped), "{outcome:?}");
            sim.push(&[migrate.v(1), workload("web")]);
            assert_eq!(sim.settle(), ["migrate"]);
        }
    }
}

#[test]
fn jobs_and_pruning_wait_until_git_has_told_the_place_of_a_commit() {
    for fault in [Fault::Pending(Question::Lineage), Fault::Failed(Question::Lineage)] {
        let mut sim = Sim::running(&[job("migrate"), workload("web"), config("old")], |_| {});
        sim.push(&[job("migrate").v(2), workload("web").v(2)]);
        sim.repository.push(|_| {});
        sim.faults.insert(fault);
        assert_eq!(sim.settle(), ["web"]);
        sim.faults.clear();
        let outcome = sim.pass();
        assert_eq!([outcome.applied, outcome.deleted], [["migrate"], ["old"]]);
    }
}

#[test]
fn a_job_that_was_created_just_before_a_crash_runs_again_only_if_it_is_gone() {
    for (is_gone, applied) in [(false, &NOTHING[..]), (true, &["migrate"])] {
        let migrate = job_with_ttl("migrate");
        let mut sim = Sim::new(&[migrate.v(1)], |_| {});
        assert_eq!(sim.pass_killed_after(1).applied, ["migrate"]);
        sim.set_status(&migrate.key, Status::Healthy);
        if is_gone {
            sim.delete(&migrate.key);
        }
        assert_eq!(sim.settle(), applied);
        sim.delete(&migrate.key);
        assert_eq!(sim.settle(), NOTHING);
    }
}

#[test]
fn in_a_recovery_an_absent_job_waits_for_approval_also_if_it_could_not_be_seen_at_first() {
    let migrate = job("migrate");
    for fault in [None, Some(Fault::List(JOB)), Some(Fault::LookUp(migrate.key.clone()))] {
        let mut sim = Sim::running(&[migrate.v(1), workload("web")], |_| {});
        sim.delete(&migrate.key);
        sim.lose_the_state();
        assert_eq!(passes_with(&mut sim, fault.clone()), NOTHING, "{fault:?}");
        sim.approve();
        assert_eq!(sim.settle(), ["migrate"]);
    }
}
