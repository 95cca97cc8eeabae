//! `croft sync` beside an agent that has no `leaderElection`, and does not poll during the test.

use croft_tests::prelude::*;
use croft_tests::rollouts::web;

/// Another croft for the same instance, with a cache of its own, as on someone's laptop.
fn laptop(t: &Tenant) -> Croft {
    t.instance("croft")
}

#[test]
fn agent_does_not_undo_a_commit_that_a_sync_applied_before_its_poll() {
    let t = Tenant::new();
    let proxy = t.croft.set("git.pollInterval", "1h").behind_proxy();
    let _agent = t.run(&[config_map("changed", "first version"), config_map("pruned", "1"), canary()]);
    t.wait_for_repair();
    proxy.take_calls();

    let revision = t.commit(&[config_map("changed", "second version"), config_map("added", "1"), canary()]);
    let sync = laptop(&t).try_sync();
    t.wait_for_repair();
    t.wait_for_repair();
    // The agent may help to apply the commit, so only the writes against it count.
    let undoes = |call: &Call| match call.path().rsplit('/').next() {
        Some("changed") => call.body.contains("first version"),
        Some("added") => call.method == "DELETE",
        Some("pruned") => call.method != "DELETE",
        _ => false,
    };
    let undoing: Vec<_> = proxy.take_calls().into_iter().filter(|call| call.is_write() && undoes(call)).collect();
    assert!(undoing.is_empty(), "{undoing:?}");
    sync.succeeded();
    t.wait_for_revision(&revision);
    assert_eq!(t.names("ConfigMap"), ["added", "canary", "changed"]);
    assert_eq!(t.field("ConfigMap/changed", "/data/key"), "second version");
}

#[test]
fn agent_fetches_and_returns_to_its_own_head_after_a_sync_of_a_newer_branch() {
    let t = Tenant::new();
    t.croft.set("git.pollInterval", "1h").set("git.branch", "main");
    let agent = t.run(&[config_map("changed", "seen")]);
    let head = t.commit(&[config_map("changed", "not yet fetched")]);
    t.git(&["checkout", "--quiet", "-b", "next"]);

    // The second time, the fetch brings nothing new.
    for round in ["1", "2"] {
        t.commit(&[config_map("changed", "next"), config_map("added", round)]);
        // Frozen, so that the sync has applied all of its commit before the agent acts.
        agent.signal(Signal::STOP);
        laptop(&t).set("git.branch", "next").sync();
        assert_eq!(t.field("ConfigMap/changed", "/data/key"), "next");
        agent.signal(Signal::CONT);
        t.wait_for_field("ConfigMap/changed", "/data/key", "not yet fetched");
        t.wait_until_gone("ConfigMap/added");
        t.wait_for_revision(&head);
    }
}

#[test]
fn sync_wait_of_another_commit_gives_up_after_few_writes() {
    let t = Tenant::new();
    // No pod becomes ready, so the sync is still waiting whenever the agent returns to its own commit.
    t.croft.set("git.pollInterval", "1h").set("health.timeout", "15m");
    let old = t.commit(&[web("web:1")]);
    let _agent = t.run(&[web("web:2")]);

    let (mut audit, mut writes) = (t.audit(), 0);
    let laptop = laptop(&t);
    let mut sync = laptop.set("git.commit", old).set("health.timeout", "15m").start(&["sync", "--wait"]);
    wait_until("the sync gives up", || {
        let has_ended = !sync.is_running();
        writes += audit.take().object_writes().len();
        assert!(writes <= 20, "the two have written the Deployment {writes} times");
        has_ended
    });
    sync.wait().exited(1).mentions(&["Run one at a time"]);
    t.wait_for_field("Deployment/web", IMAGE, "web:2");
}
