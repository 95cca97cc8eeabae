//! `health.probation`, and `--wait --stable`.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

/// An agent that has brought `web:1` and then `web:2` to health, and the two commits.
fn on_probation(t: &Tenant, length: &str) -> (Process, String, String) {
    t.croft.set("health.rollback", true).set("health.probation", length);
    let good = t.commit(&[web("web:1"), canary()]);
    let agent = t.croft.run();
    run_well(t, "web:1");
    wait_until_live(t, &good);
    let next = t.commit(&[web("web:2"), canary()]);
    run_well(t, "web:2");
    wait_until_live(t, &next);
    (agent, good, next)
}

#[test]
fn a_release_that_crashes_after_it_was_healthy_is_rolled_back_and_told_once() {
    let t = Tenant::new();
    let (agent, good, bad) = on_probation(&t, "1h");
    t.croft.exec(&["status", "--wait", "--revision", &bad]).succeeded();
    let stable = t.croft.start(&["status", "--wait", "--stable", "--revision", &bad]);
    stable.wait_for_log(&["on probation until"]);
    crash_later(&t, "web:2", 3);
    stable.wait().exited(1).mentions(&["crashes with exit code 3"]);
    wait_for_entry(&t, &["RolledBack", &bad[..7], &good[..7], "crashes with exit code 3"]);
    run_well(&t, "web:1");
    wait_until("the good commit is healthy", || t.stored_status()["health"] == "Healthy");
    assert_eq!(agent.lines_with(&["was rolled back"]).len(), 1);
    assert_eq!([agent.lines_with(&["became unhealthy"]), agent.lines_with(&["has recovered"])].concat(), [""; 0]);
}

#[test]
fn the_failure_counts_against_the_commit_that_changed_the_workload_after_a_later_one_and_a_restart() {
    let t = Tenant::new();
    let (agent, good, bad) = on_probation(&t, "1h");
    let later = t.commit(&[web("web:2"), canary(), deployment("other", "other:1")]);
    wait_until_live(&t, &later);
    agent.kill();
    crash_later(&t, "web:2", 3);
    let _agent = t.croft.run();
    let blame = format!("Deployment/web, which commit {} changed", &bad[..7]);
    wait_for_entry(&t, &["RolledBack", &later[..7], &format!("to {}", &good[..7]), &blame]);
    t.wait_for_field("Deployment/web", IMAGE, "web:1");
    let history = t.stored_status()["history"].take();
    let entry = items(&history).iter().find(|entry| entry["commit"]["id"] == bad).unwrap();
    assert_eq!([&entry["phase"], &entry["health"]], ["RolledBack", "Unhealthy"]);
}

#[test]
fn a_commit_that_was_rolled_back_to_is_still_on_its_probation() {
    let t = Tenant::new();
    let (_agent, good, second) = on_probation(&t, "1h");
    let failing = deployment("other", "other:bad").with("/spec/replicas", 1).with("/spec/progressDeadlineSeconds", 1);
    let third = t.commit(&[web("web:2"), canary(), failing]);
    wait_for_entry(&t, &["RolledBack", &third[..7], &format!("to {}", &second[..7])]);
    t.wait_until_gone("Deployment/other");
    crash_later(&t, "web:2", 3);
    t.wait_for_field("Deployment/web", IMAGE, "web:1");
    wait_for_entry(&t, &["RolledBack", &third[..7], &format!("to {}", &good[..7])]);
    t.wait_for_repair();
    assert!(!t.exists("Deployment/other"));
}

#[test]
fn a_probation_that_the_next_release_cut_short_begins_again_when_that_is_rolled_back() {
    let t = Tenant::new();
    let (_agent, good, second) = on_probation(&t, "1h");
    let only_pod_runs = |image: &str| {
        run_well(&t, image);
        wait_until("the other pods are gone", || t.list("Pod").len() == 1);
    };
    let third = t.commit(&[web("web:3"), canary()]);
    only_pod_runs("web:3");
    wait_until_live(&t, &third);
    crash_later(&t, "web:3", 3);
    wait_for_entry(&t, &["RolledBack", &format!("to {}", &second[..7])]);
    only_pod_runs("web:2");
    wait_until("the second commit is healthy", || t.stored_status()["health"] == "Healthy");
    crash_later(&t, "web:2", 3);
    wait_for_entry(&t, &["RolledBack", &format!("to {}", &good[..7])]);
    t.wait_for_field("Deployment/web", IMAGE, "web:1");
}

#[test]
fn a_failure_after_probation_is_not_held_against_a_later_commit_and_its_end_costs_no_write() {
    let t = Tenant::new();
    let (agent, _, _) = on_probation(&t, "1s");
    t.wait_for_repair();
    let mut audit = t.audit();
    t.croft.exec(&["status", "--wait", "--stable"]).succeeded();
    audit.take().writes().filter(|request| request.resource != "events").assert_none();
    agent.stop();

    t.croft.set("health.probation", "1h");
    let later = t.commit(&[web("web:2"), canary(), deployment("other", "other:1")]);
    let agent = t.croft.run();
    wait_until_live(&t, &later);
    crash_later(&t, "web:2", 3);
    agent.wait_for_log(&["became unhealthy", "Deployment/web"]);
    t.wait_for_repair();
    assert_eq!(
        (t.field("Deployment/web", IMAGE), &t.stored_status()["revision"]["id"]),
        ("web:2".into(), &later.into())
    );
}

#[test]
fn a_pod_that_finds_no_node_after_a_drain_is_reported_and_rolls_nothing_back() {
    let t = Tenant::new();
    let (agent, _, revision) = on_probation(&t, "1h");
    agent.stop();
    t.delete(&pod_with(&t, "web:2"));
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no node"});
    t.set_status(&pod_with(&t, "web:2"), json!({"conditions": [condition]}));
    t.wait_for_field("Deployment/web", "/status/unavailableReplicas", 1);
    t.croft.set("health.timeout", "1s");
    let agent = t.croft.run();
    agent.wait_for_log(&["became unhealthy", "cannot be scheduled"]);
    t.wait_for_repair();
    assert_eq!(t.stored_status()["revision"]["id"], revision);
}

#[test]
fn what_breaks_during_a_pause_is_not_held_against_the_commit_when_that_ends() {
    let t = Tenant::new();
    let (agent, _, revision) = on_probation(&t, "1h");
    t.croft.exec(&["pause", "--reason", "an experiment"]).succeeded();
    agent.wait_for_log(&["an experiment"]);
    crash_later(&t, "web:2", 3);
    agent.wait_for_log(&["became unhealthy"]);
    t.croft.exec(&["resume"]).succeeded();
    (0..2).for_each(|_| t.wait_for_repair());
    assert_eq!(t.stored_status()["revision"]["id"], revision);
}

#[test]
fn pods_that_crash_after_a_hand_edit_of_their_template_roll_nothing_back() {
    let t = Tenant::new();
    t.croft.set("sync.drift", "tolerate");
    let (agent, _, revision) = on_probation(&t, "1h");
    t.set_status(&pod_with(&t, "web:2"), json!({"conditions": [{"type": "Ready", "status": "False"}]}));
    t.edit_field("Deployment/web", IMAGE, "web:by-hand");
    crash_later(&t, "web:by-hand", 3);
    agent.wait_for_log(&["crashes with exit code 3"]);
    assert_eq!(agent.lines_with(&["became unhealthy"]).len(), 1);
    assert_eq!(t.stored_status()["revision"]["id"], revision);
}

#[test]
fn sync_wait_stable_sits_the_probation_out_and_rolls_a_chart_back_to_its_revision() {
    let t = Tenant::new();
    t.croft.give(&["helm"]);
    t.croft.set("health.rollback", true).set("health.probation", "1s");
    let chart = |image| {
        let revision = config_map("revision", "{{ .Release.Revision }}");
        t.commit_chart(&documents(&[web(image), revision]))
    };
    chart("web:1");
    let sync = t.croft.start(&["sync", "--wait", "--stable"]);
    run_well(&t, "web:1");
    sync.wait().succeeded();

    t.croft.set("health.probation", "1h");
    chart("web:2");
    let sync = t.croft.start(&["sync", "--wait", "--stable"]);
    run_well(&t, "web:2");
    sync.wait_for_log(&["on probation until"]);
    crash_later(&t, "web:2", 3);
    run_well(&t, "web:1");
    sync.wait().exited(1).mentions(&["was rolled back", "crashes with exit code 3"]);
    assert_eq!(t.field("ConfigMap/revision", "/data/key"), "1");
}

#[test]
fn what_waits_by_design_is_healthy_with_a_note() {
    let t = Tenant::new();
    t.croft.set("health.rollback", true);
    let db = |image| stateful_set("db", image).with("/spec/replicas", 1).with("/spec/updateStrategy/type", "OnDelete");
    let good = t.commit(&[db("db:1")]);
    let _agent = t.croft.run();
    run_well(&t, "db:1");
    wait_until_live(&t, &good);

    let next = t.commit(&[db("db:2"), web("web:1").with("/spec/paused", true), volume_claim("data")]);
    let claim = t.wait_for_object("PersistentVolumeClaim/data");
    let about =
        json!({"kind": "PersistentVolumeClaim", "namespace": t.name, "name": "data", "uid": claim["metadata"]["uid"]});
    let event = object("v1", "Event", "data.1").with("/involvedObject", about).with("/type", "Normal");
    t.create(&event.with("/reason", "WaitForFirstConsumer").with("/message", "waiting for first consumer"));
    let status = wait_until_live(&t, &next).succeeded();
    status.reported("Deployment/web", &["Suspended", "paused"]);
    status.reported("StatefulSet/db", &["Suspended", "OnDelete"]);
    status.reported("PersistentVolumeClaim/data", &["Suspended", "first uses it"]);
}
