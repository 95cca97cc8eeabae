//! Members without a state mean recovery, not a first install.

use croft_tests::prelude::*;

fn assert_recovers_from(damage: impl Fn(&Tenant)) {
    let t = Tenant::new();
    t.croft.set("sync.exclusiveNamespace", true);
    let migration = job("migrate", "app:1").with("/spec/ttlSecondsAfterFinished", 0);
    t.deploy(&[config_map("kept", "1"), config_map("old", "1"), secret("token", "abc"), migration.clone()]);
    t.finish_job("migrate", "Succeeded");
    t.wait_until_gone("Job/migrate");
    t.create(&pod("foreign"));
    let uids = || [t.uid("ConfigMap/kept"), t.uid("Secret/token")];
    let before = uids();

    damage(&t);
    t.commit(&[config_map("kept", "2"), config_map("new", "1"), secret("token", "abc"), migration]);
    for _ in 0..2 {
        t.croft.sync_fails().mentions(&["state", "approve", "ConfigMap/old", "Job/migrate"]);
        assert_eq!(t.names("ConfigMap"), ["kept", "new", "old"]);
        assert_eq!(t.field("ConfigMap/kept", "/data/key"), "2");
        assert!(!t.exists("Job/migrate"));
    }

    t.croft.approve();
    t.croft.sync();
    assert_eq!(t.names("ConfigMap"), ["kept", "new"]);
    assert!(t.exists("Job/migrate"));
    assert_eq!(uids(), before);
}

#[test]
fn deleted_state_holds_deletions_and_absent_jobs_until_approved() {
    assert_recovers_from(|t| t.delete(STATE));
}

#[test]
fn damaged_state_holds_deletions_and_absent_jobs_until_approved() {
    assert_recovers_from(|t| {
        let mut data = t.field(STATE, "/data");
        data.as_object_mut().unwrap().values_mut().for_each(|value| *value = "{[ not what croft wrote".into());
        t.edit_field(STATE, "/data", data);
    });
}

#[test]
fn emptied_state_holds_deletions_and_absent_jobs_until_approved() {
    assert_recovers_from(|t| drop(t.edit_field(STATE, "/data", json!(null))));
}

#[test]
fn running_agent_writes_its_deleted_state_again() {
    let t = Tenant::new();
    let _agent = t.run(&[service("web"), canary()]);
    let uid = t.uid("Service/web");
    t.delete(STATE);
    t.wait_for_object(STATE);
    t.wait_for_repair();
    assert_eq!(t.uid("Service/web"), uid);
}

#[test]
fn state_of_a_later_version_or_somebody_elses_config_map_is_never_overwritten() {
    let later = Tenant::new();
    later.deploy(&[config_map("old", "1")]);
    later.edit_field(STATE, "/data/format", "999");
    let foreign = Tenant::new();
    foreign.create(&config_map("croft-state", "theirs"));
    for t in [later, foreign] {
        let mut audit = t.audit();
        t.deploy_fails(&[canary()]).mentions(&["croft-state"]);
        audit.take().writes().filter(|request| request.resource != "events").assert_none();
    }
}

#[test]
fn recovery_keeps_a_tolerated_edit() {
    let t = Tenant::new();
    t.croft.set("sync.drift", "tolerate");
    t.deploy(&[canary()]);
    t.edit_field("ConfigMap/canary", "/data/key", "by hand");
    t.delete(STATE);
    t.croft.try_sync();
    assert_eq!(t.field("ConfigMap/canary", "/data/key"), "by hand");
}
