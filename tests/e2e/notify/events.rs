//! Which messages each change of state gives.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

use super::{wait_until_recorded, with_webhook};

#[test]
fn a_commit_a_rejection_a_hold_and_a_pause_are_each_told_once_across_restarts() {
    let (t, receiver) = with_webhook();
    t.croft.set("sync.maxDeletions", 1);
    let all = [config_maps("old", 2), vec![canary()]].concat();
    let first = t.commit_with_message(&all, "Add the shop");
    let restart = |agent: Process| {
        wait_until_recorded(&t);
        agent.kill();
        t.run_again()
    };
    let agent = t.croft.run();
    let told = receiver.expect(&["deployed"]);
    let fields = ["namespace", "name", "revision", "subject"].map(|field| text(&told[field]));
    assert_eq!(fields, [&t.name, "croft", &first, "Add the shop"]);
    assert!(text(&told["author"]).starts_with("Test") && text(&told["time"]).ends_with('Z'));
    let agent = restart(agent);

    let bad = t.commit_files(&[("a.yaml", "kind: ConfigMap\ndata: [\n")]);
    let told = receiver.expect(&["deployed", "failed"]);
    assert!(told["revision"] == bad.as_str() && text(&told["message"]).contains("a.yaml:"));
    let agent = restart(agent);

    t.commit(&[canary()]);
    let told = receiver.expect(&["deployed", "failed", "held"]);
    assert!(text(&told["message"]).contains("croft approve --hold"));
    let _agent = restart(agent);

    t.croft.approve();
    receiver.expect(&["deployed", "failed", "held", "deployed", "recovered"]);
    t.croft.exec(&["pause", "--reason", "a migration"]).succeeded();
    let told = receiver.expect(&["deployed", "failed", "held", "deployed", "recovered", "paused"]);
    assert!(text(&told["message"]).contains("a migration"));
    t.croft.exec(&["resume"]).succeeded();
    receiver.expect(&["deployed", "failed", "held", "deployed", "recovered", "paused", "resumed"]);
}

#[test]
fn a_commit_that_is_rolled_back_gives_that_one_message() {
    let (t, receiver) = with_webhook();
    t.croft.set("health.rollback", true);
    let _agent = t.run(&[canary(), deployment("web", "web:1")]);
    receiver.expect(&["deployed"]);
    let bad = t.commit(&[canary(), broken()]);
    let told = receiver.expect(&["deployed", "rolledBack"]);
    assert!(told["revision"] == bad.as_str() && text(&told["message"]).contains("Deployment/web"));
    t.commit(&[canary(), deployment("web", "web:2")]);
    receiver.expect(&["deployed", "rolledBack", "deployed", "recovered"]);
}

#[test]
fn a_pod_that_breaks_later_is_told_and_then_its_recovery() {
    let (t, receiver) = with_webhook();
    let agent = t.run(&[canary(), web("web:1")]);
    let pod = pod_with(&t, "web:1");
    t.make_ready(&pod);
    receiver.expect(&["deployed"]);
    t.set_status(&pod, json!({"conditions": [{"type": "Ready", "status": "False"}]}));
    crash(&t, "web:1", 7);
    assert!(text(&receiver.expect(&["deployed", "unhealthy"])["message"]).contains("exit code 7"));
    agent.stop();
    let _agent = t.run_again();
    t.set_status(&pod, json!({"containerStatuses": null}));
    t.make_ready(&pod);
    assert!(text(&receiver.expect(&["deployed", "unhealthy", "recovered"])["message"]).contains("Deployment/web"));
}

#[test]
fn a_recovery_is_told_when_it_is_seen_not_when_a_fix_is_tried_and_also_during_a_pause() {
    let (t, receiver) = with_webhook();
    let _agent = t.run(&[canary(), web("web:1")]);
    run_well(&t, "web:1");
    receiver.expect(&["deployed"]);
    crash_later(&t, "web:1", 3);
    receiver.expect(&["deployed", "unhealthy"]);
    t.commit(&[canary(), web("web:2")]);
    wait_for_entry(&t, &["Progressing", "Deployment/web"]);
    t.wait_for_repair();
    t.croft.exec(&["pause", "--reason", "to mend it by hand"]).succeeded();
    receiver.expect(&["deployed", "unhealthy", "paused"]);
    run_well(&t, "web:2");
    receiver.expect(&["deployed", "unhealthy", "paused", "recovered"]);
}

#[test]
fn a_receiver_gets_only_its_events_and_repairs_are_summed_up() {
    let (t, all) = with_webhook();
    let drift = Receiver::start();
    let wanted = drift.target(&t, "webhook", "drift").with("/events", json!(["drift", "paused"]));
    t.croft.set("notify", json!([{"provider": "webhook", "secretName": "hook"}, wanted]));
    let _agent = t.run(&[canary()]);
    (0..3).for_each(|_| t.wait_for_repair());
    assert!(text(&drift.expect(&["drift"])["message"]).contains("ConfigMap/canary"));
    t.croft.exec(&["pause", "--reason", "to end the test"]).succeeded();
    drift.expect(&["drift", "paused"]);
    all.expect(&["deployed", "paused"]);
}

#[test]
fn a_freeze_the_commit_that_it_holds_and_a_rollback_by_hand_are_told_with_who_and_why() {
    let (t, receiver) = with_webhook();
    let (_agent, mut events) = (t.run(&[config_map("a", "1")]), Vec::new());
    let mut expect = |new: &[&'static str], words: &str| {
        events.extend(new);
        let told = receiver.expect(&events);
        assert!(text(&told["message"]).contains(words), "{told}");
    };
    expect(&["deployed"], "healthy");
    t.croft.exec(&["freeze", "--reason", "the sale"]).succeeded();
    expect(&["paused"], ":tenant until `croft resume --freeze`: the sale");
    let second = t.commit(&[config_map("a", "2")]);
    expect(&["held"], &format!("Commit {} waits", &second[..7]));
    t.croft.exec(&["resume", "--freeze"]).succeeded();
    expect(&["resumed", "deployed"], &second[..7]);
    t.croft.exec(&["pause", "--reason", "a look"]).succeeded();
    expect(&["paused"], "a look");
    t.croft.exec(&["rollback", "--reason", "wrong prices"]).succeeded();
    let status = wait_for_entry(&t, &["the rollback to", "waits for the pause to end"]);
    assert!(status.json()["head"].is_null() && !status.stdout.contains("was rolled back"), "{}", status.stdout);
    t.croft.exec(&["resume"]).succeeded();
    expect(&["resumed", "rolledBack"], ":tenant: wrong prices");
    t.croft.exec(&["resume", "--rollback"]).succeeded();
    expect(&["deployed", "recovered"], "wrong prices");
}
