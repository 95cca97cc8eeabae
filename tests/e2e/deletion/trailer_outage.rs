//! The trailer is on a commit behind the head, and git fails just when croft would read that history.

use croft_test_git::{HttpServer, Outage};
use croft_tests::prelude::*;

/// Syncs the canary and five ConfigMaps over HTTP, for a tenant who may delete two objects at a time.
fn synced_over_http(t: &Tenant) -> HttpServer {
    let server = HttpServer::plain(t.work_tree());
    t.croft.set("git.url", server.url()).set("git.branch", "main").set("sync.maxDeletions", 2);
    t.deploy(&[config_maps("old", 5), vec![canary()]].concat());
    server
}

/// One push of two commits: the first removes the five under the trailer, and the head adds `ConfigMap/head`.
fn push_a_trailer_behind_the_head(t: &Tenant) {
    t.git(&["checkout", "--quiet", "--detach"]);
    t.commit_with_message(&[canary()], "Remove them\n\nCroft-Allow-Deletions: true");
    t.commit(&[canary(), config_map("head", "1")]);
    t.git(&["checkout", "--quiet", "-B", "main"]);
}

#[track_caller]
fn wait_until_pruned(t: &Tenant) {
    wait_until("what the trailer allows is deleted", || t.names("ConfigMap") == ["canary", "head"]);
}

#[test]
fn trailer_counts_for_the_running_agent_once_git_is_back() {
    let t = Tenant::new();
    let server = synced_over_http(&t);
    let _agent = t.run_again();
    server.fail_after_next_fetch(Outage::Refuse);
    push_a_trailer_behind_the_head(&t);
    t.wait_for_object("ConfigMap/head");
    wait_until("git has failed", || server.failed_requests() > 0);
    t.wait_for_repair();
    assert_eq!(t.names("ConfigMap").len(), 7);

    server.recover();
    wait_until_pruned(&t);
}

#[test]
fn trailer_counts_for_the_next_sync_once_git_is_back() {
    let t = Tenant::new();
    let server = synced_over_http(&t);
    server.fail_after_next_fetch(Outage::Refuse);
    push_a_trailer_behind_the_head(&t);
    t.croft.sync_fails();
    assert_eq!(t.names("ConfigMap").len(), 7);

    server.recover();
    let sync = t.croft.try_sync();
    assert_eq!(t.names("ConfigMap"), ["canary", "head"]);
    sync.succeeded();
}

#[test]
fn hand_edit_is_repaired_while_git_hangs_on_the_history() {
    let t = Tenant::new();
    let server = synced_over_http(&t);
    t.croft.set("git.timeout", "15m");
    let _agent = t.run_again();
    server.fail_after_next_fetch(Outage::Hang);
    push_a_trailer_behind_the_head(&t);
    wait_until("git hangs", || server.failed_requests() > 0);
    // The first repair may be a part of a pass that began before the fetch.
    t.wait_for_repair();
    t.wait_for_repair();
    assert!(config_maps("old", 5).iter().all(|map| t.exists(&id(map))));

    server.recover();
    wait_until_pruned(&t);
}
