//! `croft run` following commits.

use croft_tests::prelude::*;

#[test]
fn agent_follows_commits_logs_json_and_ends_with_0_on_sigterm() {
    let t = Tenant::new();
    t.croft.set("logFormat", "json");
    let agent = t.run(&[config_map("a", "1"), service("web")]);
    t.commit(&[config_map("a", "2"), deployment("web", "app:1")]);
    t.wait_until_gone("Service/web");
    assert_eq!(t.field("ConfigMap/a", "/data/key"), "2");
    assert!(t.exists("Deployment/web"));
    agent.wait_for_log(&["Service/web"]);

    let ended = agent.stop().succeeded();
    assert_eq!(ended.stdout, "");
    for line in ended.stderr.lines() {
        assert!(serde_json::from_str::<Value>(line).is_ok_and(|entry| entry.is_object()), "{line}");
    }
}

#[test]
fn idle_agent_logs_nothing_and_only_renews_its_watches() {
    let t = Tenant::new();
    let revision = t.commit(&[canary()]);
    t.croft.sync();
    let proxy = t.croft.behind_proxy();
    let agent = t.croft.set("api.watchTimeout", "1s").run();
    // Renewals of the watch are the clock here; several polls of git pass meanwhile.
    let calls_during = |renewals: usize| {
        let mut calls: Vec<Call> = Vec::new();
        wait_until("the watch was renewed", || {
            calls.extend(proxy.take_calls());
            calls.iter().filter(|call| call.is_watch() && call.target.contains("part-of")).count() >= renewals
        });
        calls
    };
    agent.wait_for_log(&[&revision[..7]]);
    proxy.take_calls();
    calls_during(3);
    let logs = agent.logs();
    let others: Vec<_> = calls_during(3).into_iter().filter(|call| !call.is_watch()).collect();
    assert!(others.is_empty(), "{others:#?}");
    assert_eq!(agent.logs(), logs);
}

#[test]
fn failed_object_is_tried_again_with_no_new_commit() {
    let t = Tenant::new();
    let (definition, widget) = t.plan_custom_kind();
    let agent = t.run(&[widget.clone(), canary()]);
    agent.wait_for_log(&[&id(&widget)]);
    assert!(t.exists("ConfigMap/canary"));
    t.install(&definition);
    t.wait_for_object(&id(&widget));
}

#[test]
fn new_commit_does_not_wait_for_a_failing_object() {
    let t = Tenant::new();
    let bad = service("bad").with("/spec/ports/0/port", 70000);
    let _agent = t.run(&[bad.clone(), config_map("a", "1")]);
    t.commit(&[bad, config_map("a", "2")]);
    t.wait_for_field("ConfigMap/a", "/data/key", "2");

    t.commit(&[service("bad"), config_map("a", "2")]);
    t.wait_for_object("Service/bad");
}

#[test]
fn agent_that_starts_before_the_first_commit_waits_for_it() {
    let t = Tenant::new();
    let agent = t.croft.set("git.branch", "main").run();
    agent.wait_for_log(&["main"]);
    t.commit(&[canary()]);
    t.wait_for_object("ConfigMap/canary");
}

#[test]
fn running_agent_acts_on_an_approval() {
    let t = Tenant::new();
    t.croft.set("sync.maxDeletions", 1);
    let agent = t.run(&[config_map("a", "1"), config_map("b", "1"), canary()]);
    t.commit(&[canary()]);
    agent.wait_for_log(&["approve"]);
    wait_until("the status shows the hold", || t.stored_status()["problems"].to_string().contains("approve"));
    assert_eq!(t.names("ConfigMap"), ["a", "b", "canary"]);
    t.croft.approve();
    wait_until("the held objects are gone", || t.names("ConfigMap") == ["canary"]);
}

#[test]
fn failing_object_is_reported_once_and_not_tried_again_for_each_repair() {
    let t = Tenant::new();
    let mut audit = t.audit();
    let started = std::time::Instant::now();
    let agent = t.run(&[&[service("bad").with("/spec/ports/0/port", 70000)], &config_maps("map", 12)[..]].concat());
    for map in config_maps("map", 12).iter().map(id) {
        t.edit_field(&map, "/data/key", "by hand");
        t.wait_for_field(&map, "/data/key", "1");
    }
    let tries = audit.take().object_writes().filter(|request| request.name == "bad").len();
    // Pauses that double from half a second or more.
    assert!(tries <= 3 + started.elapsed().as_secs().max(1).ilog2() as usize, "{tries} tries");
    assert_eq!(agent.lines_with(&["Service/bad"]).len(), 1);
}
