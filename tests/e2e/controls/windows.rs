//! `sync.windows`. The calendar itself is tested in `config/`.

use std::time::{SystemTime, UNIX_EPOCH};

use croft_tests::rollouts::*;

use super::*;

fn always(kind: &str) -> Value {
    json!({"kind": kind, "schedule": "0 0 * * *", "duration": "30d", "timeZone": "Europe/Berlin"})
}

#[test]
fn a_first_install_waits_in_a_deny_window_which_wins_over_allow_until_it_is_approved() {
    let t = Tenant::new();
    t.croft.set("sync.windows", json!([always("allow"), always("deny")]));
    let first = t.commit(&version(1));
    t.croft.sync_fails().problem_with_reason("Deferred", &["sync.windows"]);
    assert!(!t.exists("ConfigMap/version"));
    croft(&t, &["status"]).exited(1).mentions(&["Window", "closed", &first[..7]]);
    croft(&t, &["approve", "--revision", &first]).succeeded();
    t.croft.sync();
    t.deploy_fails(&version(2));
    assert_version(&t, 1);
    t.croft.set("sync.windows", json!([always("allow")])).sync();
    assert_version(&t, 2);
}

#[test]
fn the_waiting_commit_is_applied_when_the_window_ends_with_no_other_event() {
    let t = Tenant::new();
    t.deploy(&version(1));
    let revision = t.commit(&version(2));
    // It began with this hour, and ends in a few seconds.
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let (hour, length) = (now / 3600 % 24, now % 3600 + 6);
    let window = json!({"kind": "deny", "schedule": format!("0 {hour} * * *"), "duration": format!("{length}s")});
    t.croft.set("git.pollInterval", "1000h").set("sync.windows", json!([window]));
    let _agent = t.croft.run();
    wait_until_live(&t, &revision);
}

#[test]
fn a_closed_window_and_a_pinned_commit_are_shown_while_nothing_waits() {
    let t = Tenant::new();
    let revision = t.commit(&version(1));
    t.croft.set("git.commit", revision).sync();
    croft(&t, &["status"]).succeeded().mentions(&["Pinned"]);
    let leap_day = json!({"kind": "allow", "schedule": "0 9 29 2 *", "duration": "1s", "timeZone": "Asia/Tokyo"});
    t.croft.set("http.listen", "127.0.0.1:0").set("sync.windows", json!([leap_day]));
    let agent = t.croft.run();
    wait_for_metrics(&agent, &[("croft_window_closed", 1.0), ("croft_pinned", 1.0), ("croft_in_sync", 1.0)]);
    croft(&t, &["status"]).succeeded().mentions(&["closed until", "-02-29T00:00:00Z"]);
}
