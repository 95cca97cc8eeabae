//! Commit statuses and webhooks, on a real Gitea.

use std::net::TcpListener;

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
    assert_eq!(states(&good), ["pending", "success"]);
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
