//! While the head is rolled back or does not load: what tries it again, and what still reaches the cluster.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

const WEB: &str = "Deployment/web";

fn writes_to_web(audit: &mut Audit) -> Requests {
    audit.take().object_writes().filter(|request| request.resource == "deployments")
}

#[track_caller]
fn wait_until_back_on(t: &Tenant, good: &str) {
    wait_for_entry(t, &["RolledBack"]);
    wait_for_status(t, "the good commit", |status| status["revision"] == good);
    t.wait_for_field(WEB, IMAGE, "web:good");
    t.wait_for_repair();
}

#[test]
fn a_commit_that_renders_the_same_as_a_rolled_back_one_stays_rejected_and_an_empty_one_is_tried() {
    let t = Tenant::new();
    let good = t.commit(&[deployment("web", "web:good"), canary()]);
    let agent = t.croft.set("health.rollback", true).run();
    wait_until_live(&t, &good);
    t.commit(&[broken(), canary()]);
    wait_until_back_on(&t, &good);

    let mut audit = t.audit();
    std::fs::write(t.work_tree().join("README.md"), "Hello").unwrap();
    t.git(&["add", "README.md"]);
    t.git(&["commit", "--quiet", "--message", "Add a README"]);
    let readme = t.git(&["rev-parse", "HEAD"]);
    wait_until("the agent has seen the commit", || t.stored_status().to_string().contains(&readme));
    t.wait_for_repair();
    writes_to_web(&mut audit).assert_none();
    t.croft.status().exited(1).problem_with_reason("RolledBack", &["empty commit"]);
    t.croft.exec(&["status", "--wait", "--revision", &readme]).exited(1).mentions(&["rolled back"]);

    agent.stop();
    t.croft.clear_cache();
    // The controller sets no deadline for a return to a ReplicaSet that it still has.
    t.croft.set("health.timeout", "3s");
    let _agent = t.run_again();
    writes_to_web(&mut audit).assert_none();

    t.git(&["commit", "--quiet", "--allow-empty", "--message", "Try again"]);
    let mut writes = 0;
    wait_until("the commit is tried, and rolled back again", || {
        writes += writes_to_web(&mut audit).len();
        writes >= 2
    });
    wait_until_back_on(&t, &good);
    assert_eq!(writes + writes_to_web(&mut audit).len(), 2);
}

/// `ConfigMap/value` shows which commit was rendered, and with which value.
fn template(commit: &str, web: Value) -> String {
    documents(&[web, config_map("value", &[commit, " {{ .Values.version }}"].concat()), canary()])
}

/// An agent that rolls back, and the commit of a chart that it has seen healthy.
fn healthy_chart(t: &Tenant) -> (Process, String) {
    let good = t.commit_chart(&template("good", deployment("web", "web:good")));
    let agent = t.croft.set("health.rollback", true).set("render.helm.values.version", "1").start_with_helm(&["run"]);
    wait_until_live(t, &good);
    (agent, good)
}

#[track_caller]
fn assert_new_values_reach(t: &Tenant, good: &str, reason: &str) {
    let mut audit = t.audit();
    t.croft.set("render.helm.values.version", "2");
    t.wait_for_field("ConfigMap/value", "/data/key", "good 2");
    t.wait_for_repair();
    writes_to_web(&mut audit).assert_none();
    assert_eq!(wait_for_entry(t, &[reason]).exited(1).json()["revision"], good);
}

#[test]
fn new_helm_values_reach_the_commit_that_was_rolled_back_to() {
    let t = Tenant::new();
    let (_agent, good) = healthy_chart(&t);
    t.commit_chart(&template("bad", broken()));
    wait_until_back_on(&t, &good);
    assert_new_values_reach(&t, &good, "RolledBack");
}

#[test]
fn new_helm_values_reach_the_last_good_commit_while_the_head_does_not_load() {
    let t = Tenant::new();
    let (_agent, good) = healthy_chart(&t);
    t.commit_chart("{{ unclosed");
    wait_for_entry(&t, &["CommitRejected"]);
    assert_new_values_reach(&t, &good, "CommitRejected");
}
