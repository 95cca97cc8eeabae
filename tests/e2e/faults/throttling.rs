//! A kind that the API server throttles, and croft's own rate limit, hold up nothing else.

use croft_tests::prelude::*;

fn throttle(proxy: &Proxy, seconds: u32, is_refused: fn(&Call) -> bool) {
    proxy.rule(move |call| if is_refused(call) { Action::Throttle(seconds) } else { Action::Forward });
}

fn is_for_services(call: &Call) -> bool {
    call.path().contains("/services")
}

fn wait_for_renewal(t: &Tenant) {
    let renewed = || t.field("Lease/croft-leader", "/spec/renewTime");
    let last = renewed();
    wait_until("the Lease is renewed", || renewed() != last);
}

fn wait_for_problem(t: &Tenant, words: &str) {
    wait_until("the status has the problem", || t.stored_status()["problems"].to_string().contains(words));
}

#[test]
fn throttled_kind_waits_alone_and_is_a_problem() {
    let t = Tenant::new();
    let proxy = t.croft.set("leaderElection", true).behind_proxy();
    let agent = t.run(&[service("web"), canary()]);
    throttle(&proxy, 30, is_for_services);
    proxy.take_calls();
    t.commit(&[service("web"), service("new"), config_map("new", "1"), canary()]);

    t.wait_for_object("ConfigMap/new");
    wait_for_problem(&t, "no requests for services");
    t.wait_for_repair();
    wait_for_renewal(&t);
    assert_eq!(agent.lines_with(&["the agent that syncs"]), [""; 0]);
    let tries: Vec<_> =
        proxy.take_calls().into_iter().filter(|call| is_for_services(call) && !call.is_watch()).collect();
    assert_eq!(tries.len(), 1, "{tries:?}");
    t.croft.status().exited(1).problem_with_reason("Unavailable", &["services", "429"]);
}

#[test]
fn throttled_kind_is_synced_once_its_wait_is_over() {
    let t = Tenant::new();
    let proxy = t.croft.behind_proxy();
    t.deploy(&[canary()]);
    throttle(&proxy, 5, is_for_services);
    let _agent = t.run(&[service("web"), canary()]);
    wait_for_problem(&t, "no requests for services");
    proxy.heal();
    t.wait_for_object("Service/web");
    wait_until("the problem is over", || t.croft.status().code == 0);
}

#[test]
fn short_waits_that_never_end_fail_the_kind_and_not_the_sync() {
    let t = Tenant::new();
    let proxy = t.croft.behind_proxy();
    t.deploy(&[secret("a", "1")]);
    throttle(&proxy, 1, is_for_services);
    t.deploy_fails(&[service("web"), secret("a", "1"), canary()]).problem("Service/web", &["no requests for services"]);
    assert!(t.exists("ConfigMap/canary"));
    assert!(proxy.take_calls().iter().filter(|call| is_for_services(call)).count() <= 4);
}

#[test]
fn state_is_stored_while_other_config_maps_are_throttled() {
    let t = Tenant::new();
    let proxy = t.croft.behind_proxy();
    let _agent = t.run(&[config_map("a", "1")]);
    throttle(&proxy, 30, |call| call.path().ends_with("/configmaps/a"));
    t.commit(&[config_map("a", "2")]);
    wait_for_problem(&t, "no requests for configmaps");
}

#[test]
fn throttled_autoscalers_hold_up_only_what_they_may_scale() {
    let t = Tenant::new();
    t.deploy(&[deployment("web", "app:1")]);
    t.edit_field("Deployment/web", "/spec/replicas", 2);
    let proxy = t.croft.behind_proxy();
    throttle(&proxy, 30, |call| call.is_list_of("horizontalpodautoscalers"));
    t.deploy_fails(&[deployment("web", "app:1"), canary()]).problem("Deployment/web", &["horizontalpodautoscalers"]);
    assert!(t.exists("ConfigMap/canary"));
    assert_eq!(t.field("Deployment/web", "/spec/replicas"), 2);
}

#[test]
fn lease_does_not_queue_behind_the_rate_limit() {
    let t = Tenant::new();
    t.croft.set("leaderElection", true).set("api.qps", 2).set("api.concurrency", 64);
    t.commit(&config_maps("map", 200));
    let agent = t.croft.run();
    wait_until("the writes have begun", || t.names("ConfigMap").len() > 2);
    wait_for_renewal(&t);
    wait_for_renewal(&t);
    assert_eq!(agent.lines_with(&["the agent that syncs"]), [""; 0]);
}
