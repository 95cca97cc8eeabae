//! What is in force while commits fail, and after several of them.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

const WEB: &str = "Deployment/web";

/// An agent that rolls back, and the commit of these objects, which it has seen healthy.
fn with_rollback(t: &Tenant, objects: &[Value]) -> (Process, String) {
    t.croft.set("health.rollback", true).set("health.timeout", "15m");
    let (good, agent) = (t.commit(objects), t.croft.run());
    wait_until_live(t, &good);
    (agent, good)
}

/// Makes the Deployment's controller give up on this image now, and expects the agent to return to `good`.
#[track_caller]
fn assert_failure_leads_back(t: &Tenant, image: &str, good: &str) {
    pod_with(t, image);
    t.edit_field(WEB, "/spec/progressDeadlineSeconds", 1);
    wait_for_entry(t, &["RolledBack"]);
    wait_for_status(t, "the good commit", |status| status["revision"] == good);
    t.wait_for_field(WEB, IMAGE, "web:good");
}

#[test]
fn many_secrets_with_bad_base64_fail_by_name_and_are_not_taken_for_an_outage() {
    let t = Tenant::new();
    let bad = |index| object("v1", "Secret", &format!("bad-{index}")).with("/data/key", "plain text!");
    let secrets: Vec<_> = (0..9).map(bad).collect();
    let sync = t.deploy_fails(&[&secrets[..], &[deployment("web", "web:1")]].concat());
    assert_eq!(sync.problem_objects().len(), secrets.len());
    for secret in &secrets {
        assert_eq!(sync.problem(&id(secret), &[&file_of(secret), "data.key", "base64"])["reason"], "Invalid");
    }
    assert!(t.exists(WEB));
}

#[test]
fn many_values_that_the_server_cannot_convert_are_not_taken_for_an_outage() {
    let t = Tenant::new();
    let limits = "/spec/template/spec/containers/0/resources/limits/memory";
    let mut objects: Vec<_> =
        (0..9).map(|index| deployment(&format!("bad-{index}"), "a:1").with(limits, "512MB")).collect();
    objects.push(deployment("web", "web:1"));
    let sync = t.deploy_fails(&objects);
    for bad in &objects[..9] {
        assert_eq!(sync.problem(&id(bad), &["quantities"])["reason"], "Invalid");
    }
    assert!(t.exists(WEB));
}

#[test]
fn what_a_stopped_commit_changes_or_removes_is_repaired_from_the_last_good_one() {
    let t = Tenant::new();
    t.croft.set("sync.onError", "stop");
    let _agent = t.run(&[config_map("changed", "1"), config_map("removed", "1")]);
    t.commit(&[config_map("changed", "2"), invalid_web()]);
    wait_for_entry(&t, &[WEB, "replicas"]);

    t.edit_field("ConfigMap/changed", "/data/key", "by hand");
    t.delete("ConfigMap/removed");
    t.wait_for_field("ConfigMap/changed", "/data/key", "1");
    t.wait_for_object("ConfigMap/removed");
    wait_for_entry(&t, &[WEB, "replicas"]).exited(1);

    wait_until_live(&t, &t.commit(&[config_map("changed", "2"), deployment("web", "web:1")]));
    assert_eq!(t.field("ConfigMap/changed", "/data/key"), "2");
    assert_eq!(t.names("ConfigMap"), ["changed"]);
}

#[test]
fn rollback_skips_a_commit_whose_workload_was_never_applied() {
    let t = Tenant::new();
    let (_agent, good) = with_rollback(&t, &[deployment("web", "web:good"), config_map("commit", "good")]);
    t.commit(&[invalid_web(), config_map("commit", "invalid")]);
    wait_for_entry(&t, &[WEB, "replicas"]);
    t.commit(&[web("web:bad"), config_map("commit", "failing")]);
    assert_failure_leads_back(&t, "web:bad", &good);
    t.wait_for_field("ConfigMap/commit", "/data/key", "good");
}

#[test]
fn commit_that_changes_no_object_does_not_save_a_bad_one_from_its_rollback() {
    let t = Tenant::new();
    let (_agent, good) = with_rollback(&t, &[deployment("web", "web:good")]);
    let bad = [web("web:bad")];
    t.wait_for_revision(&t.commit(&bad));
    t.wait_for_revision(&t.commit_files(&[(file_of(&bad[0]), documents(&bad)), ("README.md".into(), "Hello".into())]));
    assert_failure_leads_back(&t, "web:bad", &good);
}
