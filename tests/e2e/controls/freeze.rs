//! `croft freeze`.

use croft_tests::rollouts::*;

use super::*;

#[test]
fn a_commit_waits_across_a_restart_while_repairs_go_on_and_lands_when_the_freeze_ends() {
    let t = Tenant::new();
    t.croft.set("http.listen", "127.0.0.1:0");
    let agent = t.run(&version(1));
    freeze(&t);
    croft(&t, &["status"]).succeeded().mentions(&["Frozen", "sale weekend", "resume --freeze"]);
    wait_for_metrics(&agent, &[("croft_frozen", 1.0), ("croft_in_sync", 1.0), ("croft_commit_waiting", 0.0)]);

    let waiting = t.commit(&version(2));
    wait_until_seen(&t, &waiting);
    wait_for_metrics(&agent, &[("croft_in_sync", 0.0), ("croft_commit_waiting", 1.0)]);
    let status = t.croft.status().exited(1).json();
    assert_eq!([&status["inSync"], &status["phase"]], [&json!(false), &json!("Waiting")]);
    assert_eq!(status["waiting"], json!({"cause": "Freeze", "until": null}));
    croft(&t, &["status"]).mentions(&["Frozen: a commit waits"]);
    let waiter = t.croft.start(&["status", "--wait"]);
    waiter.wait_for_log(&["waiting", "sale weekend"]);

    agent.stop();
    let _agent = t.run_again();
    croft(&t, &["resume"]).succeeded().mentions(&["was not paused", "still frozen"]);
    t.wait_for_repair();
    assert_version(&t, 1);

    croft(&t, &["resume", "--freeze"]).succeeded();
    waiter.wait().succeeded();
    assert_version(&t, 2);
}

#[test]
fn a_freeze_ends_by_itself() {
    let t = Tenant::new();
    t.deploy(&version(1));
    t.croft.set("git.pollInterval", "1h");
    croft(&t, &["freeze", "--reason", "a moment", "--for", "4s"]).succeeded();
    let revision = t.commit(&version(2));
    let _agent = t.croft.run();
    wait_until_live(&t, &revision);
}

#[test]
fn sync_repairs_and_holds_and_a_long_freeze_keeps_the_history() {
    let t = Tenant::new();
    let deployed = t.commit(&version(1));
    t.croft.sync();
    croft(&t, &["freeze", "--reason", "audit", "--until", "2999-01-07T09:00+01:00"]).succeeded();
    t.croft.sync();
    t.assert_settled();
    t.edit_field("ConfigMap/canary", "/data/key", "by hand");
    for number in [2, 3] {
        t.deploy_fails(&version(number)).problem_with_reason("Deferred", &["until 2999-01-07T08:00:00Z", "audit"]);
    }
    assert_version(&t, 1);
    assert_eq!(t.field("ConfigMap/canary", "/data/key"), "from git");
    let history = &t.stored_status()["history"];
    assert_eq!(Vec::from_iter(items(history).iter().map(|entry| text(&entry["phase"]))), ["Waiting", "Synced"]);
    assert_eq!(history[1]["commit"]["id"], deployed);
    t.croft.exec(&["diff"]).exited(1).mentions(&["ConfigMap/version"]);

    let mut audit = t.audit();
    t.croft.sync_fails();
    audit.take().writes().assert_none();
    let sync = t.croft.start(&["sync", "--wait"]);
    sync.wait_for_log(&["waiting", "audit"]);
    croft(&t, &["resume", "--freeze"]).succeeded();
    sync.wait().succeeded();
    assert_version(&t, 3);
}

#[test]
fn a_rollout_that_has_begun_finishes_and_the_forge_says_until_when_the_next_commit_waits() {
    let (t, gitea) = (Tenant::new(), Gitea::start());
    t.create(&object("v1", "Secret", "forge").with("/stringData/token", gitea.token.as_str()));
    t.croft.set("git.url", gitea.git_url()).set("commitStatus", json!({"provider": "gitea", "secretName": "forge"}));
    let push = |number| {
        let first = web("web:1").with("/metadata/annotations/croft.sync~1wave", "-1");
        let revision = t.commit(&[version(number), vec![first]].concat());
        gitea.push(&t);
        revision
    };
    let begun = push(1);
    let _agent = t.croft.run();
    t.wait_for_revision(&begun);
    croft(&t, &["freeze", "--reason", "audit", "--until", "2999-01-07T09:00Z"]).succeeded();
    wait_until("the agent knows", || t.stored_status()["controls"]["told"] == 1);
    let next = push(2);
    let said = gitea.wait_for_status(&next, "pending");
    assert!(said.contains("until 2999-01-07T09:00:00Z"), "{said}");

    t.make_ready(&pod_with(&t, "web:1"));
    gitea.wait_for_status(&begun, "success");
    assert_version(&t, 1);
    let states = Vec::from_iter(gitea.statuses(&begun).iter().map(|one| text(&one["status"]).to_owned()));
    assert_eq!(states, ["pending", "success"]);
    assert_eq!(t.stored_status()["history"][1]["health"], "Healthy");
}

#[test]
fn a_commit_that_fails_during_a_freeze_is_rolled_back_and_its_fix_waits() {
    let t = Tenant::new();
    t.croft.set("health.rollback", true);
    let good = t.commit(&[deployment("web", "web:1")]);
    let _agent = t.croft.run();
    wait_until_live(&t, &good);
    t.wait_for_revision(&t.commit(&[web("web:bad")]));
    freeze(&t);
    wait_until_seen(&t, &t.commit(&[deployment("web", "web:2")]));
    t.croft.set("health.timeout", "1s");
    t.wait_for_field("Deployment/web", IMAGE, "web:1");
    wait_for_entry(&t, &["RolledBack"]).problem_with_reason("Deferred", &["sale weekend"]);
    wait_until("the history has it", || t.stored_status()["history"][1]["phase"] == "RolledBack");
}

#[test]
fn new_settings_are_applied_to_the_deployed_commit_and_let_no_other_through() {
    let t = Tenant::new();
    t.croft.give(&["helm"]);
    let chart = |version| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: version}}, data: {{key: '{version}', size: '{{{{ .Values.size }}}}'}}}}"
        )
    };
    t.commit_chart(&chart(1));
    t.croft.set("render.helm.values.size", "small").sync();
    freeze(&t);
    let waiting = t.commit_chart(&chart(2));
    t.croft.set("render.helm.values.size", "large").sync_fails();
    t.croft.set("git.commit", waiting).sync_fails();
    assert_eq!(t.field("ConfigMap/version", "/data"), json!({"key": "1", "size": "large"}));
    croft(&t, &["resume", "--freeze"]).succeeded();
    t.croft.sync();
    assert_eq!(t.field("ConfigMap/version", "/data"), json!({"key": "2", "size": "large"}));
}

#[test]
fn a_freeze_outlasts_the_deletion_of_the_state() {
    let t = Tenant::new();
    let _agent = t.run(&version(1));
    freeze(&t);
    wait_until_seen(&t, &t.commit(&version(2)));
    t.delete(STATE);
    t.wait_for_object(STATE);
    t.wait_for_repair();
    croft(&t, &["status"]).exited(1).mentions(&["sale weekend"]);
    assert_version(&t, 1);
}

#[test]
fn freezing_needs_a_state_a_reason_and_one_time_in_the_future() {
    let t = Tenant::new();
    croft(&t, &["freeze", "--reason", "x"]).exited(1);
    t.deploy(&version(1));
    for wrong in [
        &["--reason", " "][..],
        &["--reason", "x", "--until", "2020-01-01T00:00Z"],
        &["--reason", "x", "--until", "2999-01-01T00:00"],
        &["--reason", "x", "--until", "2999-01-01T00:00Z", "--for", "3d"],
        &["--reason", "x", "--for", "9999999d"],
    ] {
        croft(&t, &[&["freeze"], wrong].concat()).exited(2);
    }
    assert_eq!(t.croft.status().json()["freeze"], Value::Null);
    croft(&t, &["freeze", "--reason", "x", "--for", "3d"]).succeeded();
}
