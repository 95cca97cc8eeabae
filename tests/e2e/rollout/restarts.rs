//! `sync.restartOnChange`, and the note without it.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

const TEMPLATE: &str = "/spec/template";
const MARK: &str = "/spec/template/metadata/annotations/croft.sync~1restart-mark";

fn using_config(workload: Value) -> Value {
    workload.with(&format!("{CONTAINER}/envFrom"), json!([{"configMapRef": {"name": "settings"}}]))
}

fn using_secret(workload: Value) -> Value {
    workload.with("/spec/template/spec/volumes", json!([{"name": "db", "secret": {"secretName": "db"}}]))
}

/// The objects that a sync of `objects` writes to.
#[track_caller]
fn written(t: &Tenant, objects: &[Value]) -> Vec<String> {
    let mut audit = t.audit();
    t.deploy(objects);
    audit.take().object_writes().0.into_iter().map(|request| request.name).collect()
}

#[test]
fn only_a_change_of_data_restarts_and_only_its_users_and_switching_restarts_nothing() {
    let t = Tenant::new();
    let all = |settings: Value, password| {
        let exempt = using_config(deployment("exempt", "app:1")).annotated("croft.sync/restart", "false");
        let users = [using_config(deployment("web", "web:1")), using_secret(stateful_set("pg", "pg:1")), exempt];
        [&[settings, secret("db", password)], &users[..]].concat()
    };
    let settings = |value| config_map("settings", value);
    t.deploy(&all(settings("1"), "a"));
    t.croft.set("sync.restartOnChange", true);
    assert_eq!(written(&t, &all(settings("1"), "a")), [""; 0]);
    assert_eq!(written(&t, &all(settings("1").labelled("team", "a"), "a")), ["settings"]);
    assert_eq!(written(&t, &all(settings("2"), "a")), ["settings", "web"]);
    assert_eq!(written(&t, &all(settings("2"), "b")), ["db", "pg"]);
    t.assert_settled();

    let marked = t.field("Deployment/web", TEMPLATE);
    assert!(t.field("Deployment/web", MARK).is_string());
    t.croft.set("sync.restartOnChange", false);
    assert_eq!(written(&t, &all(settings("3"), "b")), ["settings"]);
    let mut relabelled = all(settings("3"), "b");
    relabelled[2] = relabelled[2].clone().labelled("team", "a");
    assert_eq!(written(&t, &relabelled), ["web"]);
    t.croft.set("sync.restartOnChange", true);
    assert_eq!(written(&t, &relabelled), [""; 0]);
    t.delete(STATE);
    t.croft.sync();
    assert_eq!(t.field("Deployment/web", TEMPLATE), marked);
}

#[test]
fn the_mark_is_the_same_whatever_the_secret_holds() {
    let t = Tenant::new();
    let user = |name, secret: &str| {
        let from = json!([{"secretRef": {"name": secret}}]);
        deployment(name, "app:1").with(&format!("{CONTAINER}/envFrom"), from).annotated("croft.sync/restart", "true")
    };
    for (a, b) in [("1", "2"), ("3", "4")] {
        t.deploy(&[secret("a", a), secret("b", b), user("one", "a"), user("two", "b")]);
    }
    assert!(t.field("Deployment/one", MARK).is_string());
    assert_eq!(t.field("Deployment/one", MARK), t.field("Deployment/two", MARK));
}

#[test]
fn a_restart_waits_for_its_config_and_happens_once_wherever_croft_is_killed() {
    let t = Tenant::new();
    t.croft.set("sync.restartOnChange", true);
    let late = |value: &str| config_map("settings", value).annotated("croft.sync/wave", "1");
    let (web, generation) =
        (using_config(deployment("web", "web:1")), || t.field("Deployment/web", "/metadata/generation"));
    let marks = || t.list("ReplicaSet").len();
    t.deploy(&[late("0"), web.clone()]);
    let before = generation();
    t.deploy_fails(&[late("1").with("/data/not a key", "x"), web.clone()]);
    assert_eq!(generation(), before);

    for write in 0.. {
        let before = marks();
        t.commit(&[late(&format!("value {write}")), web.clone()]);
        let was_killed = t.croft.sync_killed_at(write, Moment::After);
        t.croft.exec(&["sync", "--wait"]).succeeded();
        assert_eq!(marks(), before + 1, "killed after write {write}");
        if !was_killed {
            break;
        }
    }
}

#[test]
fn the_commit_with_the_bad_value_is_the_one_that_is_rolled_back_and_its_pods_with_it() {
    let t = Tenant::new();
    t.croft.set("sync.restartOnChange", true).set("health.rollback", true);
    let with = |value| t.commit(&[config_map("settings", value), using_config(web("web:1"))]);
    let good = with("good");
    let _agent = t.croft.run();
    run_well(&t, "web:1");
    wait_until_live(&t, &good);

    let pods = t.names("Pod");
    let bad = with("bad");
    let new = wait_for("a new pod", || t.names("Pod").into_iter().find(|pod| !pods.contains(pod)));
    t.make_ready(&format!("Pod/{new}"));
    wait_until_live(&t, &bad);
    t.wait_until_gone(&format!("Pod/{}", pods[0]));
    let mark = t.field("Deployment/web", MARK);
    crash_later(&t, "web:1", 3);
    wait_for_entry(&t, &["RolledBack", &bad[..7]]);
    t.wait_for_field("ConfigMap/settings", "/data/key", "good");
    wait_until("the pods are replaced again", || t.field("Deployment/web", MARK) != mark);
}

#[test]
fn without_the_setting_a_note_says_that_pods_run_on_the_old_value_until_they_are_restarted() {
    let t = Tenant::new();
    let with = |value| t.deploy(&[config_map("settings", value), using_config(web("web:1"))]);
    let has_the_note = |outcome: Outcome| outcome.stdout.contains("StaleConfig");
    assert!(!has_the_note(with("1")));
    with("2").reported("Deployment/web", &["ConfigMap/settings", "old values", "rollout restart deployment/web"]);
    assert!(has_the_note(t.croft.status()));
    t.assert_settled();
    assert!(!has_the_note(with("1")));
    assert!(has_the_note(with("3")));
    t.kubectl(&["rollout", "restart", "deployment/web"], "");
    assert!(!has_the_note(t.croft.sync()));
}
