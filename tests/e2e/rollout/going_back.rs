//! Going back to an older commit, by any path, runs no Job. The other objects do go back.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

const JOB: &str = "Job/migrate";
const VERSION: &str = "ConfigMap/version";

fn version(number: u32) -> Vec<Value> {
    vec![job("migrate", &format!("migrate:{number}")), config_map("version", &number.to_string()), canary()]
}

/// Syncs a new commit of this version, and has its Job succeed.
fn release(t: &Tenant, number: u32) -> String {
    let revision = t.commit(&version(number));
    t.croft.sync();
    t.finish_job("migrate", "Succeeded");
    revision
}

/// Waits until the running agent has gone to this version, and has nothing left to do about it.
#[track_caller]
fn wait_for_version(t: &Tenant, revision: &str, number: u32) {
    t.wait_for_revision(revision);
    t.wait_for_field(VERSION, "/data/key", number.to_string());
    t.wait_for_repair();
}

#[test]
fn a_stopped_commit_after_a_rollback_runs_no_job() {
    let t = Tenant::new();
    t.croft.set("health.rollback", true).set("sync.onError", "stop");
    let commit = |number, web| t.commit(&[version(number), vec![web]].concat());
    let mut audit = t.audit();
    let good = commit(1, deployment("web", "web:1"));
    let agent = t.croft.run();
    t.wait_for_object(JOB);
    t.finish_job("migrate", "Succeeded");
    wait_until_live(&t, &good);
    commit(2, broken());
    wait_for_entry(&t, &["RolledBack"]);
    t.wait_for_field(VERSION, "/data/key", "1");
    t.finish_job("migrate", "Succeeded");
    assert_eq!(audit.take().creations("jobs").len(), 2);

    commit(2, invalid_web());
    wait_for_entry(&t, &["Stopped"]);
    t.wait_for_repair();
    t.wait_for_repair();
    audit.take().creations("jobs").assert_none();

    agent.stop();
    let _agent = t.run_again();
    audit.take().creations("jobs").assert_none();
    assert_eq!((t.field(JOB, IMAGE), t.field(VERSION, "/data/key")), (json!("migrate:2"), json!("1")));
}

#[test]
fn pinning_an_ancestor_runs_no_job_and_nor_does_the_return_to_the_head() {
    let t = Tenant::new();
    let [first, _] = [1, 2].map(|number| release(&t, number));
    let mut audit = t.audit();
    for (commit, number) in [(first.as_str(), "1"), (first.as_str(), "1"), ("", "2")] {
        t.croft.set("git.commit", commit).sync();
        assert_eq!(t.field(VERSION, "/data/key"), number);
        audit.take().creations("jobs").assert_none();
    }
    assert_eq!(t.field(JOB, IMAGE), "migrate:2");
}

#[test]
fn pinning_an_ancestor_does_not_bring_back_a_job_that_left_git() {
    let t = Tenant::new();
    let first = release(&t, 1);
    t.deploy(&version(2)[1..]);
    t.wait_until_gone(JOB);
    let mut audit = t.audit();
    t.croft.set("git.commit", first).sync();
    assert_eq!(t.field(VERSION, "/data/key"), "1");
    audit.take().creations("jobs").assert_none();
}

#[test]
fn pinning_an_ancestor_that_was_never_synced_runs_no_job() {
    let t = Tenant::new();
    let [first, _] = [1, 2].map(|number| t.commit(&version(number)));
    release(&t, 3);
    let _agent = t.run_again();
    let mut audit = t.audit();
    t.croft.set("git.commit", first.as_str());
    wait_for_version(&t, &first, 1);
    audit.take().creations("jobs").assert_none();
}

#[test]
fn pinning_one_ancestor_after_another_runs_no_job_across_restarts_without_a_cache() {
    let t = Tenant::new();
    let [first, second] = [1, 2].map(|number| t.commit(&version(number)));
    release(&t, 3);
    let mut audit = t.audit();
    // The second is ahead of the commit in force, but still behind the one whose Job ran.
    for (commit, number) in [(&first, 1), (&first, 1), (&second, 2)] {
        t.croft.clear_cache();
        let agent = t.croft.set("git.commit", commit.as_str()).run();
        wait_for_version(&t, commit, number);
        agent.stop();
        audit.take().creations("jobs").assert_none();
    }
    assert_eq!(t.field(JOB, IMAGE), "migrate:3");
}

#[test]
fn a_force_push_to_an_ancestor_runs_no_job_and_the_next_commit_runs_its_own() {
    let t = Tenant::new();
    let [first, _] = [1, 2].map(|number| release(&t, number));
    let _agent = t.run_again();
    let mut audit = t.audit();
    t.git(&["reset", "--quiet", "--hard", &first]);
    wait_for_version(&t, &first, 1);
    audit.take().creations("jobs").assert_none();

    t.commit(&version(3));
    t.wait_for_field(JOB, IMAGE, "migrate:3");
    assert_eq!(audit.take().creations("jobs").len(), 1);
}

#[test]
fn a_revert_is_a_new_commit_and_runs_its_job() {
    let t = Tenant::new();
    release(&t, 1);
    release(&t, 2);
    let mut audit = t.audit();
    t.git(&["revert", "--no-edit", "HEAD"]);
    t.croft.sync();
    assert_eq!((t.field(JOB, IMAGE), t.field(VERSION, "/data/key")), (json!("migrate:1"), json!("1")));
    assert_eq!(audit.take().creations("jobs").len(), 1);
}

#[test]
fn pinning_a_commit_that_was_deployed_before_a_hotfix_branch_runs_no_job() {
    let t = Tenant::new();
    let fork = t.commit(&version(1)[1..]);
    let [second, _] = [2, 3].map(|number| release(&t, number));
    t.git(&["checkout", "--quiet", "-b", "hotfix", &fork]);
    t.commit(&[version(3), vec![config_map("hotfix", "1")]].concat());
    t.git(&["checkout", "--quiet", "main"]);
    let mut audit = t.audit();
    t.croft.set("git.branch", "hotfix").sync();
    assert!(t.exists("ConfigMap/hotfix"));

    t.croft.set("git.branch", "").set("git.commit", second).sync();
    audit.take().creations("jobs").assert_none();
    assert_eq!((t.field(JOB, IMAGE), t.field(VERSION, "/data/key")), (json!("migrate:3"), json!("2")));
}

/// `web:2`, behind a Job of an earlier wave.
fn after_migration(image: &str) -> [Value; 2] {
    [job("migrate", image).annotated("croft.sync/wave", "-1"), deployment("web", "web:2")]
}

/// Deploys `web:1`, and then a commit whose migration fails. Returns both commits.
fn fail_a_migration(t: &Tenant) -> [String; 2] {
    let live = t.commit(&[deployment("web", "web:1")]);
    t.croft.exec(&["sync", "--wait"]).succeeded();
    let failed = t.commit(&after_migration("migrate:2"));
    sync_with_a_failing_job(t, "migrate:2");
    [live, failed]
}

fn sync_with_a_failing_job(t: &Tenant, image: &str) {
    let sync = t.croft.start(&["sync", "--wait"]);
    t.wait_for_field(JOB, IMAGE, image);
    t.finish_job("migrate", "Failed");
    sync.wait().exited(1);
}

/// Going back to `failed` must write nothing and fail, and going back to `live` must work. Returns the failure.
#[track_caller]
fn assert_only_the_live_commit_can_be_pinned(t: &Tenant, [live, failed]: [String; 2]) -> Outcome {
    let mut audit = t.audit();
    let refused = t.croft.set("git.commit", failed).try_sync();
    assert_eq!(t.field("Deployment/web", IMAGE), "web:1");
    audit.take().object_writes().assert_none();
    let refused = refused.exited(1);

    t.croft.set("git.commit", live.as_str()).exec(&["sync", "--wait"]).succeeded();
    assert_eq!(t.croft.status().succeeded().json()["revision"], live);
    assert_eq!(t.field("Deployment/web", IMAGE), "web:1");
    audit.take().creations("jobs").assert_none();
    refused
}

#[test]
fn pinning_a_commit_whose_job_failed_does_not_open_its_later_waves() {
    let t = Tenant::new();
    let commits = fail_a_migration(&t);
    std::fs::write(t.work_tree().join("README.md"), "Hello").unwrap();
    t.git(&["add", "README.md"]);
    t.git(&["commit", "--quiet", "--message", "Add a README"]);
    t.croft.sync_fails();
    assert_only_the_live_commit_can_be_pinned(&t, commits).problem(JOB, &["failed"]);
}

#[test]
fn pinning_a_commit_whose_job_failed_and_was_replaced_says_to_go_back_further() {
    let t = Tenant::new();
    let commits = fail_a_migration(&t);
    t.commit(&after_migration("migrate:3"));
    sync_with_a_failing_job(&t, "migrate:3");
    assert_only_the_live_commit_can_be_pinned(&t, commits).problem_with_reason("ResultUnknown", &["Go back further"]);
}
