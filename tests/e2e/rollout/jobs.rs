//! A Job runs once for each version of its manifest.

use croft_tests::prelude::*;

const JOB: &str = "Job/migrate";

fn creations(audit: &mut Audit) -> usize {
    audit.take().creations("jobs").len()
}

#[test]
fn finished_job_runs_again_when_its_manifest_changes_and_only_then() {
    for phase in ["Succeeded", "Failed"] {
        let t = Tenant::new();
        t.deploy(&[job("migrate", "app:1")]);
        let uid = t.uid(JOB);
        t.finish_job("migrate", phase);
        t.commit(&[job("migrate", "app:1"), canary()]);
        t.croft.try_sync();
        assert_eq!(t.uid(JOB), uid);

        t.deploy(&[job("migrate", "app:2")]);
        assert_ne!(t.uid(JOB), uid);
        assert_eq!(t.field(JOB, IMAGE), "app:2");
    }
}

#[test]
fn running_job_is_not_replaced_until_it_has_finished() {
    let t = Tenant::new();
    t.deploy(&[job("migrate", "app:1")]);
    t.commit(&[job("migrate", "app:2")]);
    t.croft.try_sync().reported(JOB, &[]);
    assert_eq!(t.field(JOB, IMAGE), "app:1");

    let _agent = t.croft.run();
    t.finish_job("migrate", "Succeeded");
    t.wait_for_field(JOB, IMAGE, "app:2");
}

#[test]
fn job_that_vanishes_just_before_its_deletion_is_created_once() {
    let t = Tenant::new();
    let version = |image| [job("migrate", image).annotated("croft.sync/recreate", "true")];
    t.deploy(&version("app:1"));
    t.finish_job("migrate", "Succeeded");
    let (proxy, namespace) = (t.croft.behind_proxy(), t.namespace.clone());
    proxy.rule(move |call| {
        if call.method == "DELETE" && call.is_write() {
            namespace.delete(JOB);
        }
        Action::Forward
    });
    let mut audit = t.audit();
    t.deploy(&version("app:2"));
    t.croft.sync();
    assert_eq!((creations(&mut audit), t.field(JOB, IMAGE)), (1, json!("app:2")));
    assert_eq!(proxy.take_calls().iter().filter(|call| call.method == "DELETE" && call.is_write()).count(), 1);
}

fn assert_runs_once_with_a_ttl_of(seconds: u32) {
    let t = Tenant::new();
    let version = |image| [job("migrate", image).with("/spec/ttlSecondsAfterFinished", seconds), canary()];
    let mut audit = t.audit();
    let agent = t.run(&version("app:1"));
    t.wait_for_object(JOB);
    t.finish_job("migrate", "Succeeded");
    t.wait_until_gone(JOB);
    t.wait_for_repair();
    agent.kill();

    t.croft.clear_cache();
    t.croft.exec(&["sync", "--wait"]).succeeded();
    let _agent = t.croft.run();
    t.wait_for_repair();
    assert_eq!(creations(&mut audit), 1);

    t.commit(&version("app:2"));
    t.wait_for_field(JOB, IMAGE, "app:2");
    assert_eq!(creations(&mut audit), 1);
}

#[test]
fn job_that_its_ttl_removed_does_not_run_again() {
    assert_runs_once_with_a_ttl_of(5);
}

#[test]
fn job_with_a_ttl_of_zero_does_not_run_again() {
    assert_runs_once_with_a_ttl_of(0);
}

#[test]
fn job_that_finished_and_vanished_while_croft_was_down_does_not_run_again() {
    let t = Tenant::new();
    let migration = job("migrate", "app:1").with("/spec/ttlSecondsAfterFinished", 0);
    t.deploy(std::slice::from_ref(&migration));
    t.finish_job("migrate", "Succeeded");
    t.wait_until_gone(JOB);
    t.deploy(&[migration, canary()]);
    assert!(!t.exists(JOB));
}

#[test]
fn unfinished_job_that_was_deleted_comes_back() {
    let t = Tenant::new();
    t.deploy(&[job("migrate", "app:1")]);
    t.delete(JOB);
    t.croft.sync();
    assert!(t.exists(JOB));
}

#[test]
fn pruned_job_takes_its_pods_with_it() {
    let t = Tenant::new();
    t.deploy(&[job("migrate", "app:1"), canary()]);
    t.finish_job("migrate", "Succeeded");
    t.deploy(&[canary()]);
    wait_until("no pod is left", || t.names("Pod").is_empty());
}

#[test]
fn hundreds_of_unfinished_jobs_with_a_ttl_all_come_back_when_deleted_at_once() {
    const JOBS: usize = 600;
    let t = Tenant::new();
    // The Job controller leaves these alone, so they make no pods and do not slow the Jobs of other tests.
    let idle = |index| {
        let job = job(&format!("idle-{index:03}"), "app:1").with("/spec/ttlSecondsAfterFinished", 0);
        job.with("/spec/managedBy", "croft.test/nobody")
    };
    let count = || {
        let page = t.api().get(&format!("{}?limit=1", t.path("Job"))).ok();
        items(&page["items"]).len() + page["metadata"]["remainingItemCount"].as_u64().unwrap_or(0) as usize
    };
    let delete_all = || t.api().delete(&format!("{}?propagationPolicy=Background", t.path("Job"))).ok();
    let jobs: Vec<_> = (0..JOBS).map(idle).collect();
    let revision = t.commit_files(&[("all.yaml", documents(&jobs))]);
    let agent = t.croft.set("health.timeout", "15m").run();
    t.wait_for_revision(&revision);
    assert_eq!(count(), JOBS);

    let mut audit = t.audit();
    // A deletion must meet a pass at the wrong moment to be missed, so one round may show nothing.
    for _ in 0..3 {
        delete_all();
        let mut back = 0;
        while back < JOBS {
            back = wait_for(&format!("more than {back} Jobs are back"), || Some(count()).filter(|now| *now > back));
        }
        assert_eq!(audit.take().creations("jobs").len(), JOBS);
    }
    agent.stop();
    delete_all();
}
