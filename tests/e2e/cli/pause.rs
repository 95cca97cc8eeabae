//! `croft pause` and `croft resume`.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

fn bare(t: &Tenant, arguments: &[&str]) -> Outcome {
    Outcome::of(t.croft.bare_command(arguments), "")
}

#[test]
fn a_pause_survives_a_restart_and_still_reports_drift_and_waiting_commits() {
    let t = Tenant::new();
    t.deploy(&[config_map("a", "1"), config_map("b", "1")]);
    bare(&t, &["pause", "--reason", "database restore"]).succeeded();
    bare(&t, &["status"]).exited(1).mentions(&["database restore", "tenant", "croft resume"]);

    let mut audit = t.audit();
    let _agent = t.croft.run();
    t.edit_field("ConfigMap/a", "/data/key", "by hand");
    wait_for_entry(&t, &["ConfigMap/a", "Drifted"]);
    let waiting = t.commit(&[config_map("a", "1"), config_map("b", "2")]);
    wait_until("the status shows the waiting commit", || bare(&t, &["status"]).stdout.contains(&waiting[..7]));
    audit.take().object_writes().assert_none();

    bare(&t, &["resume"]).succeeded();
    wait_until_live(&t, &waiting);
    assert_eq!([t.field("ConfigMap/a", "/data/key"), t.field("ConfigMap/b", "/data/key")], ["1", "2"]);
}

#[test]
fn a_pause_ends_by_itself() {
    let t = Tenant::new();
    t.deploy(&[config_map("a", "1")]);
    t.croft.set("git.pollInterval", "1h");
    bare(&t, &["pause", "--reason", "a moment", "--for", "3s"]).succeeded();
    let revision = t.commit(&[config_map("a", "2")]);
    let _agent = t.croft.run();
    wait_until_live(&t, &revision).succeeded();
}

#[test]
fn sync_writes_nothing_while_paused() {
    let t = Tenant::new();
    t.deploy(&[config_map("a", "1")]);
    bare(&t, &["pause", "--reason", "audit"]).succeeded();
    t.deploy_fails(&[config_map("b", "1")]).mentions(&["audit"]);
    assert_eq!(t.names("ConfigMap"), ["a"]);
}

#[test]
fn pausing_needs_a_state_a_reason_and_a_valid_time() {
    let t = Tenant::new();
    bare(&t, &["pause", "--reason", "x"]).exited(1);
    assert!(!t.exists(STATE));
    t.deploy(&[config_map("a", "1")]);
    bare(&t, &["pause"]).exited(2);
    bare(&t, &["pause", "--reason", "x", "--for", "soon"]).exited(2);
    bare(&t, &["status"]).succeeded();
}
