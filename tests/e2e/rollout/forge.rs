//! Commit statuses and webhooks, on a real Gitea.

use std::net::TcpListener;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

fn token_secret(name: &str, token: &str) -> Value {
    object("v1", "Secret", name).with("/stringData/token", token)
}

#[test]
fn a_bad_image_is_explained_marked_failed_rolled_back_and_fixed_by_the_next_push() {
    let (t, gitea) = (Tenant::new(), Gitea::start());
    t.create(&token_secret("forge", "revoked-token"));
    t.create(&token_secret("hook", "shared with gitea"));
    t.croft.set("git.url", gitea.git_url()).set("git.pollInterval", "1h").set("health.rollback", true);
    t.croft.set("commitStatus", json!({"provider": "gitea", "secretName": "forge"}));
    t.croft.set("http.listen", "127.0.0.1:0").set("webhook.secretName", "hook");
    let push = |workload: Value| {
        let revision = t.commit(&[workload]);
        gitea.push(&t);
        revision
    };

    let good = push(web("web:1"));
    let agent = t.croft.run();
    gitea.add_webhook(&format!("http://{}/hook", Web::of(&agent).0), "shared with gitea");
    wait_for_entry(&t, &["CommitStatusFailed", "401"]);
    t.edit("Secret/forge", json!({"stringData": {"token": gitea.token}}));
    gitea.wait_for_status(&good, "pending");
    t.make_ready(&pod_with(&t, "web:1"));
    gitea.wait_for_status(&good, "success");

    // From here on, only Gitea's webhook starts a fetch.
    let bad = push(web("web:typo"));
    fail_to_pull(&t, "web:typo");
    wait_for_entry(&t, &["Deployment/web", "cannot be pulled"]);
    t.croft.set("health.timeout", "1s");
    let cause = gitea.wait_for_status(&bad, "failure");
    assert!(cause.contains("Deployment/web") && cause.contains("cannot be pulled"), "{cause}");
    t.wait_for_field("Deployment/web", IMAGE, "web:1");
    wait_for_entry(&t, &["RolledBack", &bad[..7]]);

    t.croft.set("health.timeout", "15m");
    wait_until("the settings are reloaded again", || agent.lines_with(&["settings reloaded"]).len() == 2);
    let fix = push(deployment("web", "web:2"));
    gitea.wait_for_status(&fix, "success");
    wait_until_live(&t, &fix);
    let states = |commit| gitea.statuses(commit).iter().map(|one| text(&one["status"]).to_owned()).collect::<Vec<_>>();
    assert_eq!([states(&bad).first(), states(&bad).last()].map(Option::unwrap), ["pending", "failure"]);
    // On a busy machine, the way back may itself outlast the timeout of one second.
    assert_eq!(states(&good)[..2], ["pending", "success"]);
    assert!(states(&good)[2..].iter().all(|state| state != "pending" && state != "warning"));
    assert_eq!(gitea.statuses(&fix)[0]["context"], format!("croft/{}/croft", t.name));
    assert!(!agent.logs().contains(&gitea.token) && !agent.logs().contains("revoked-token"));
}

#[test]
fn syncs_go_on_while_the_forge_does_not_answer() {
    let (t, gitea) = (Tenant::new(), Gitea::start());
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let api_url = format!("http://{}", silent.local_addr().unwrap());
    t.create(&token_secret("forge", "token"));
    t.croft.set("git.url", gitea.git_url());
    t.croft.set("commitStatus", json!({"provider": "github", "apiUrl": api_url, "secretName": "forge"}));
    t.commit(&[config_map("a", "1")]);
    gitea.push(&t);
    let _agent = t.croft.run();
    let unanswered = wait_for("croft calls the forge", || silent.accept().ok());
    let revision = t.commit(&[config_map("a", "2")]);
    gitea.push(&t);
    wait_until_live(&t, &revision);
    drop((silent, unanswered));
    wait_for_entry(&t, &["CommitStatusFailed", "cannot be reached"]).succeeded();
}

fn push(t: &Tenant, gitea: &Gitea, objects: &[Value]) -> String {
    let revision = t.commit(objects);
    gitea.push(t);
    revision
}

/// An agent that sets statuses, and the commit of these objects, which Gitea shows as a success.
fn reporting_to(t: &Tenant, gitea: &Gitea, objects: &[Value]) -> (Process, String) {
    t.create(&token_secret("forge", &gitea.token));
    t.croft.set("git.url", gitea.git_url()).set("commitStatus", json!({"provider": "gitea", "secretName": "forge"}));
    let (revision, agent) = (push(t, gitea, objects), t.croft.run());
    gitea.wait_for_status(&revision, "success");
    (agent, revision)
}

fn status_wait(t: &Tenant, revision: &str) -> Process {
    t.croft.start(&["status", "--wait", "--revision", revision])
}

#[test]
fn a_fight_fails_the_commit_both_on_the_forge_and_for_status_wait() {
    let (t, gitea) = (Tenant::new(), Gitea::start());
    let (_agent, revision) = reporting_to(&t, &gitea, &[config_map("contested", "1")]);
    let (stop, stopped) = mpsc::channel::<()>();
    let namespace = t.namespace.clone();
    let rival = thread::spawn(move || {
        while stopped.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
            namespace.edit_as("rival", "ConfigMap/contested", json!({"data": {"key": "theirs"}}));
        }
    });
    wait_for_entry(&t, &["Fight", "rival"]);
    status_wait(&t, &revision).wait().exited(1).mentions(&["ConfigMap/contested"]);
    let cause = gitea.wait_for_status(&revision, "failure");
    assert!(cause.contains("ConfigMap/contested"), "{cause}");
    drop(stop);
    rival.join().unwrap();
}

#[test]
fn a_stopped_head_fails_alone_both_on_the_forge_and_for_status_wait() {
    let (t, gitea) = (Tenant::new(), Gitea::start());
    t.croft.set("sync.onError", "stop");
    let (_agent, good) = reporting_to(&t, &gitea, &[deployment("web", "web:1"), canary()]);
    let stopped = push(&t, &gitea, &[invalid_web(), canary()]);
    gitea.wait_for_status(&stopped, "failure");
    status_wait(&t, &stopped).wait().exited(1);
    t.wait_for_repair();
    status_wait(&t, &good).wait().succeeded();
    assert_eq!(gitea.statuses(&good).pop().unwrap()["status"], "success");
}

#[test]
fn held_deletions_are_pending_both_on_the_forge_and_for_status_wait() {
    let (t, gitea) = (Tenant::new(), Gitea::start());
    t.croft.set("sync.maxDeletions", 1);
    let (_agent, _) = reporting_to(&t, &gitea, &[config_maps("old", 2), vec![canary()]].concat());
    let revision = push(&t, &gitea, &[canary()]);
    wait_for_entry(&t, &["Held"]);
    let mut waiting = status_wait(&t, &revision);
    waiting.wait_for_log(&["waiting", "held"]);
    t.wait_for_repair();
    gitea.wait_for_status(&revision, "pending");
    assert!(waiting.is_running());

    t.croft.approve();
    waiting.wait().succeeded();
    gitea.wait_for_status(&revision, "success");
    let mut states: Vec<_> = gitea.statuses(&revision).iter().map(|one| one["status"].clone()).collect();
    states.dedup();
    assert_eq!(states, ["pending", "success"]);
}

#[test]
fn a_commit_that_new_settings_keep_from_loading_fails_once_on_the_forge_while_repairs_go_on() {
    let (t, gitea) = (Tenant::new(), Gitea::start());
    let (_agent, revision) = reporting_to(&t, &gitea, &[canary()]);
    let earlier = gitea.statuses(&revision).len();
    let states = || gitea.statuses(&revision)[earlier..].iter().map(|one| one["status"].clone()).collect::<Vec<_>>();

    t.croft.set("git.path", "typo");
    wait_until("Gitea has a failure", || states().contains(&json!("failure")));
    for _ in 0..5 {
        t.wait_for_repair();
        wait_for_entry(&t, &["CommitRejected", "typo"]);
    }
    assert_eq!(states(), ["failure"]);
}
