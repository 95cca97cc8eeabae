//! Several commits that reach a running agent at once.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

/// An agent that follows `main` and stops on errors. The test's next commits go to the branch `topic`.
fn agent_beside_a_topic_branch(t: &Tenant) -> Process {
    t.croft.set("git.branch", "main").set("sync.onError", "stop");
    let agent = t.run(&[config_map("a", "1"), canary()]);
    t.git(&["checkout", "--quiet", "-b", "topic"]);
    agent
}

fn merge(t: &Tenant, mode: &str) -> String {
    t.git(&["checkout", "--quiet", "main"]);
    t.git(&["merge", "--quiet", "--no-edit", mode, "topic"]);
    t.git(&["rev-parse", "HEAD"])
}

#[track_caller]
fn assert_an_invalid_job_stops_all(mode: &str) {
    let t = Tenant::new();
    let _agent = agent_beside_a_topic_branch(&t);
    let invalid = job("migrate", "migrate:1").with("/spec/template/spec/restartPolicy", "Bogus");
    t.commit(&[config_map("a", "2"), canary()]);
    t.commit(&[config_map("a", "2"), canary(), invalid]);
    let mut audit = t.audit();
    merge(&t, mode);
    wait_for_entry(&t, &["Stopped"]).problem("Job/migrate", &["restartPolicy"]);
    audit.take().object_writes().assert_none();

    t.wait_for_repair();
    assert_eq!(audit.take().object_writes().lines(), ["patch configmaps/canary"]);
}

#[test]
fn nothing_is_written_of_a_merge_that_an_invalid_job_stops() {
    assert_an_invalid_job_stops_all("--no-ff");
}

#[test]
fn nothing_is_written_of_two_commits_at_once_that_an_invalid_job_stops() {
    assert_an_invalid_job_stops_all("--ff-only");
}

#[test]
fn status_wait_knows_a_commit_on_the_merged_side() {
    let t = Tenant::new();
    let _agent = agent_beside_a_topic_branch(&t);
    let merged = ["2", "3"].map(|value| t.commit(&[config_map("a", value), canary()]));
    wait_until_live(&t, &merge(&t, "--no-ff"));
    for commit in merged {
        Outcome::of(t.croft.bare_command(&["status", "--wait", "--revision", &commit]), "").succeeded();
    }
}
