//! What outlasts the loss of the state, and how a recovery ends.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

#[test]
fn running_agent_stays_paused_when_its_state_is_deleted() {
    let t = Tenant::new();
    let agent = t.run(&[canary()]);
    t.croft.exec(&["pause", "--reason", "an incident"]).succeeded();
    agent.wait_for_log(&["an incident"]);
    t.edit_field("ConfigMap/canary", "/data/key", "hotfix");

    t.delete(STATE);
    t.wait_for_object(STATE);
    wait_until_seen(&t, &t.commit(&[canary(), config_map("new", "1")]));
    t.croft.status().exited(1).mentions(&["an incident"]);
    assert_eq!(t.field("ConfigMap/canary", "/data/key"), "hotfix");
    assert!(!t.exists("ConfigMap/new"));

    t.croft.exec(&["resume"]).succeeded();
    t.wait_for_field("ConfigMap/canary", "/data/key", "from git");
}

#[test]
fn recovery_ends_although_an_orphan_stays_with_pruning_off() {
    let t = Tenant::new();
    t.croft.set("sync.prune", false);
    t.deploy(&[canary(), config_map("orphan", "1")]);
    t.delete(STATE);
    t.deploy_fails(&[canary(), job("first", "app:1")]).problem("Job/first", &["Held"]);

    t.croft.approve();
    t.croft.sync();
    t.deploy(&[canary(), job("first", "app:1"), job("second", "app:1")]);
    assert_eq!(t.names("Job"), ["first", "second"]);
    assert!(t.exists("ConfigMap/orphan"));
}

#[test]
fn tolerated_secret_keeps_its_rotated_value_through_a_recovery_until_a_commit_changes_it() {
    let t = Tenant::new();
    t.croft.set("sync.drift", "tolerate");
    t.deploy(&[secret("token", "first")]);
    let rotated = t.edit("Secret/token", json!({"stringData": {"key": "rotated"}}))["data"].take();
    t.croft.sync();

    t.delete(STATE);
    for _ in 0..2 {
        t.croft.sync();
        assert_eq!(t.field("Secret/token", "/data"), rotated);
    }
    t.deploy(&[secret("token", "abc")]);
    assert_eq!(t.field("Secret/token", "/data/key"), "YWJj");
}
