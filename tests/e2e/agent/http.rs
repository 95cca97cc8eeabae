//! Probes, metrics, the webhook and Events of a running agent.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

fn listening(t: &Tenant) -> (Process, Web) {
    t.croft.set("http.listen", "127.0.0.1:0");
    let agent = t.croft.run();
    let endpoints = Web::of(&agent);
    (agent, endpoints)
}

fn hook(endpoints: Web, token: &str) -> u16 {
    endpoints.send("POST", "/hook", &[("x-gitlab-token", token)], r#"{"ref": "refs/heads/other"}"#).unwrap().code
}

#[test]
fn the_probes_pass_while_git_is_down() {
    let t = Tenant::new();
    t.croft.set("git.url", format!("{}/missing", t.git_url()));
    let (_agent, endpoints) = listening(&t);
    wait_until("fetches fail", || endpoints.metric(r#"croft_git_fetches_total{result="failure"}"#) >= 1.0);
    assert_eq!([endpoints.get("/healthz").code, endpoints.get("/readyz").code], [200, 200]);
    assert_eq!(endpoints.metric("croft_last_success_timestamp_seconds"), 0.0);
}

#[test]
fn metrics_count_syncs_repairs_holds_and_requests_and_status_names_nothing() {
    let t = Tenant::new();
    t.croft.set("sync.maxDeletions", 1);
    t.commit(&config_maps("private", 4));
    let (_agent, endpoints) = listening(&t);
    wait_until("it is in sync", || endpoints.metric("croft_in_sync") == 1.0);
    assert_eq!([endpoints.metric("croft_objects"), endpoints.metric("croft_leader")], [4.0, 1.0]);
    assert!(endpoints.metric(r#"croft_api_requests_total{verb="apply",code="201"}"#) >= 4.0);
    let first_success = endpoints.metric("croft_last_success_timestamp_seconds");
    wait_until("an idle poll counts", || endpoints.metric("croft_last_success_timestamp_seconds") > first_success);

    t.edit_field("ConfigMap/private-00", "/data/key", "by hand");
    wait_until("the repair counts", || endpoints.metric("croft_drift_repairs_total") == 1.0);
    let revision = t.commit(&config_maps("private", 1));
    wait_until("the hold counts", || endpoints.metric("croft_held_deletions") == 3.0);
    let status = endpoints.get("/status").ok();
    assert_eq!((&status["revision"], &status["inSync"]), (&json!(revision), &json!(false)));
    let public = format!("{status}{}", endpoints.get("/metrics").ok());
    assert!(!public.contains("private") && !public.contains("file://"), "{public}");
}

#[test]
fn a_hook_fetches_at_once_with_the_token_that_the_secret_holds_now() {
    let t = Tenant::new();
    t.croft.set("git.pollInterval", "1h").set("webhook.secretName", "hook");
    let first = t.commit(&[config_map("a", "1")]);
    let (agent, endpoints) = listening(&t);
    wait_until_live(&t, &first);
    t.commit(&[config_map("a", "2")]);
    assert_eq!(hook(endpoints, ""), 503);
    agent.wait_for_log(&["refusing every webhook", "hook"]);

    t.create(&object("v1", "Secret", "hook").with("/stringData/token", "first-token\n"));
    wait_until("the Secret is read", || hook(endpoints, "wrong") == 401);
    assert_eq!(t.field("ConfigMap/a", "/data/key"), "1");
    assert_eq!(hook(endpoints, "first-token"), 202);
    t.wait_for_field("ConfigMap/a", "/data/key", "2");

    t.edit("Secret/hook", json!({"stringData": {"token": "second-token"}}));
    wait_until("the new token works", || hook(endpoints, "second-token") == 202);
    assert_eq!(hook(endpoints, "first-token"), 401);
    assert!(!agent.logs().contains("-token"));
}

#[test]
fn an_address_in_use_ends_the_agent_with_the_remedy() {
    let t = Tenant::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    t.croft.set("http.listen", taken.local_addr().unwrap().to_string());
    assert_ne!(t.croft.run().wait().mentions(&["cannot listen", "http.listen"]).code, 0);
}

#[test]
fn events_tell_of_changes_and_failures_within_a_bound() {
    let t = Tenant::new();
    let events =
        || t.list("Event").into_iter().filter(|event| event["source"]["component"] == "croft").collect::<Vec<_>>();
    t.commit(&[config_map("a", "1")]);
    let _agent = t.croft.run();
    let created = wait_for("the change is told", || events().pop());
    t.kubectl(&["describe", "ConfigMap/a"], "").mentions(&["Created", text(&created["message"])]);

    let refused = config_maps("far", 40).into_iter().map(|map| map.in_namespace("elsewhere"));
    t.commit(&refused.chain(config_maps("near", 40)).chain([config_map("a", "1")]).collect::<Vec<_>>());
    wait_until("the rest is counted", || events().iter().any(|event| event["reason"] == "More"));
    assert_eq!(events().len(), 1 + 10);
    assert!(events().iter().any(|event| event["type"] == "Warning" && text(&event["message"]).contains("far-00")));
}

#[test]
fn an_agent_that_cannot_store_its_status_does_not_read_as_healthy() {
    let t = Tenant::new();
    let proxy = t.croft.set("leaderElection", true).behind_proxy();
    let first = t.commit(&[config_map("a", "1")]);
    let (_agent, endpoints) = listening(&t);
    wait_until_live(&t, &first);

    let is_for_state = |call: &Call| call.is_write() && call.path().ends_with("/croft-state");
    proxy.rule(move |call| if is_for_state(call) { Action::Refuse(500) } else { Action::Forward });
    t.commit(&[config_map("a", "2")]);
    wait_until("the status is not green", || t.croft.status().code == 1);
    t.croft.status().problem_with_reason("BadState", &["cannot store its status", "injected fault"]);
    assert_eq!([endpoints.get("/readyz").code, endpoints.get("/healthz").code], [503, 200]);
    assert_eq!(endpoints.metric("croft_in_sync"), 0.0);

    proxy.heal();
    wait_until("it is ready", || endpoints.get("/readyz").code == 200);
    wait_until("the status is green", || t.croft.status().code == 0);
}
