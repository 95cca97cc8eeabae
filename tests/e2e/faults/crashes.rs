//! SIGKILL around each write of a pass. The next pass finishes it.

use croft_tests::prelude::*;

use super::eventful::Eventful;

/// For each write of a pass: sets a new scene, kills the pass at that write, and checks. Returns how many there were.
fn at_each_write<T: AsRef<Tenant>>(moment: Moment, scene: impl Fn() -> T, check: impl Fn(&T)) -> usize {
    let mut writes = 0;
    loop {
        println!("killed {moment:?} write {writes}");
        let t = scene();
        if !t.as_ref().croft.sync_killed_at(writes, moment) {
            assert!(writes > 0, "the pass wrote nothing");
            return writes;
        }
        check(&t);
        writes += 1;
    }
}

/// A tenant who has synced one commit and pushed the next.
fn between(synced: &[Value], next: &[Value]) -> Tenant {
    let t = Tenant::new();
    t.deploy(synced);
    t.commit(next);
    t
}

fn assert_finished_after_each_kill(moment: Moment, drop_the_new_kind: bool) {
    let writes = at_each_write(moment, Eventful::new, |t| {
        t.assert_unharmed();
        if drop_the_new_kind {
            t.drop_the_new_kind();
        }
        t.croft.sync();
        assert!(t.equals_git(if drop_the_new_kind { &[] } else { &["added"] }));
        t.assert_unharmed();
    });
    assert!(writes >= 7, "the state twice, a creation, a change, two for the replacement and a deletion");
}

#[test]
fn kill_before_any_write_is_finished_on_the_same_commit() {
    assert_finished_after_each_kill(Moment::Before, false);
}

#[test]
fn kill_after_any_write_is_finished_on_the_same_commit() {
    assert_finished_after_each_kill(Moment::After, false);
}

#[test]
fn kill_before_any_write_orphans_nothing_when_a_later_commit_drops_the_new_kind() {
    assert_finished_after_each_kill(Moment::Before, true);
}

#[test]
fn kill_after_any_write_orphans_nothing_when_a_later_commit_drops_the_new_kind() {
    assert_finished_after_each_kill(Moment::After, true);
}

#[test]
fn kill_during_a_first_install_is_no_recovery_and_orphans_nothing() {
    let scene = || {
        let t = Tenant::new();
        t.commit(&[service("web"), secret("token", "abc"), canary()]);
        t
    };
    at_each_write(Moment::After, scene, |t| {
        t.deploy(&[canary(), job("migrate", "app:1")]);
        assert!(t.names("Service").is_empty() && t.names("Secret").is_empty());
        assert!(t.exists("Job/migrate"));
    });
}

#[test]
fn kill_amid_the_additions_does_not_lose_a_hold() {
    // Once the new ones are members, eleven deletions would be less than half.
    let t = between(&config_maps("old", 12), &[config_maps("new", 14), config_maps("old", 1)].concat());
    assert!(t.croft.sync_killed_at(14, Moment::After));
    t.croft.sync_fails();
    assert_eq!(t.names("ConfigMap").len(), 26);
}

#[test]
fn commit_whose_pass_was_cut_short_is_not_shown_as_in_sync() {
    let t = Tenant::new();
    t.deploy(&[canary()]);
    let revision = t.commit(&[canary(), service("web")]);
    assert!(t.croft.sync_killed_at(0, Moment::After) && !t.exists("Service/web"));
    let status = t.croft.status();
    assert!(status.code == 1 || status.json()["revision"] != revision);
}

#[test]
fn kill_does_not_turn_a_new_failure_into_a_standing_one() {
    let invalid = || stateful_set("app", "app:1").with("/spec/replicas", -1);
    let scene = || between(&[deployment("app", "app:1")], &[invalid()]);
    at_each_write(Moment::After, scene, |t| {
        t.deploy_fails(&[invalid(), canary()]);
        assert!(t.exists("Deployment/app"));
    });
}

#[test]
fn kill_never_makes_a_job_count_as_done_that_has_not_run() {
    let version = |image| [job("migrate", image).with("/spec/ttlSecondsAfterFinished", 3600)];
    let scene = || {
        let t = between(&version("app:1"), &version("app:2"));
        t.finish_job("migrate", "Succeeded");
        t
    };
    at_each_write(Moment::Before, scene, |t| {
        t.croft.sync();
        assert_eq!(t.field("Job/migrate", IMAGE), "app:2");
    });
}

#[test]
fn kill_while_a_field_is_handed_over_loses_no_replica() {
    let web = |image| deployment("web", image).with("/spec/replicas", 2);
    let scene = || between(&[web("app:1")], &[web("app:2").without("/spec/replicas")]);
    at_each_write(Moment::After, scene, |t| {
        t.croft.sync();
        assert_eq!(t.field("Deployment/web", "/spec/replicas"), 2);
    });
}

#[test]
fn kill_during_an_adoption_from_kubectl_apply_does_not_leave_the_fields_to_it() {
    let scene = || {
        let (t, both) = (Tenant::new(), config_map("a", "1").with("/data/second", "2"));
        t.apply_client_side(&both);
        t.commit(&[both]);
        t
    };
    at_each_write(Moment::After, scene, |t| {
        t.croft.sync();
        t.deploy(&[config_map("a", "1")]);
        assert_eq!(t.field("ConfigMap/a", "/data"), json!({"key": "1"}));
    });
}
