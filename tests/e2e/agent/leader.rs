//! Leader election.

use std::time::Duration;

use croft_tests::prelude::*;

const LEASE: &str = "Lease/croft-leader";

/// An agent with an account of its own, so that the audit log tells it from the others.
struct Agent {
    process: Process,
    account: Account,
    _croft: Croft,
    proxy: Proxy,
}

fn agent(t: &Tenant, name: &str, expected: &str) -> Agent {
    let account = Account::new(t, name);
    account.grant(t, &Rights::Admin);
    let croft = Croft::new(&t.plane, &t.name, &account.token, &t.git_url());
    croft.set("leaderElection", true).set("http.listen", "127.0.0.1:0");
    let proxy = croft.behind_proxy();
    let mut command = croft.command(&["run"]);
    command.env("HOSTNAME", name);
    let process = Process::start(command);
    process.wait_for_log(&[expected]);
    Agent { process, account, _croft: croft, proxy }
}

fn holder(t: &Tenant) -> String {
    text(&t.field(LEASE, "/spec/holderIdentity")).split('_').next().unwrap().to_owned()
}

fn beyond_the_lease(requests: &Requests) -> Requests {
    requests.writes().filter(|request| request.resource != "leases")
}

#[test]
fn of_two_agents_one_writes_and_hands_over_when_it_stops() {
    let t = Tenant::new();
    t.commit(&[config_map("a", "1")]);
    let old = agent(&t, "old", "leading as old");
    let new = agent(&t, "new", "standing by");
    let mut standby = new.account.audit();
    t.commit(&[config_map("a", "2")]);
    t.wait_for_field("ConfigMap/a", "/data/key", "2");
    let endpoints = Web::of(&new.process);
    wait_until("the standby is ready", || endpoints.get("/readyz").code == 200);
    assert_eq!([endpoints.metric("croft_leader"), Web::of(&old.process).metric("croft_leader")], [0.0, 1.0]);
    t.croft.try_sync().exited(1).mentions(&["running in old"]);
    t.croft.exec(&["status"]).mentions(&["running", "old"]);
    standby.take().writes().assert_none();

    old.process.stop().succeeded();
    assert_ne!(holder(&t), "old");
    t.commit(&[config_map("a", "3")]);
    t.wait_for_field("ConfigMap/a", "/data/key", "3");
    assert_eq!((holder(&t).as_str(), t.field(LEASE, "/spec/leaseTransitions")), ("new", json!(1)));

    new.process.stop().succeeded();
    t.croft.sync();
    t.croft.exec(&["status"]).mentions(&["not running"]);
}

#[test]
fn a_leader_that_was_frozen_past_its_lease_writes_nothing_when_it_wakes() {
    let t = Tenant::new();
    let first = t.commit(&[config_map("a", "1")]);
    let frozen = agent(&t, "frozen", "leading");
    croft_tests::rollouts::wait_until_live(&t, &first);
    let _other = agent(&t, "other", "standing by");
    frozen.process.signal(Signal::STOP);
    t.commit(&[config_map("a", "2")]);
    t.wait_for_field("ConfigMap/a", "/data/key", "2");

    // Its watch now tells it that `a` has drifted from the commit that it knows.
    let mut audit = frozen.account.audit();
    frozen.process.signal(Signal::CONT);
    frozen.process.wait_for_log(&["standing by", "other"]);
    beyond_the_lease(&audit.take()).assert_none();
    assert_eq!((holder(&t).as_str(), t.field("ConfigMap/a", "/data/key")), ("other", json!("2")));
}

#[test]
fn a_leader_that_cannot_renew_stops_before_the_lease_ends_and_comes_back() {
    let t = Tenant::new();
    t.commit(&[config_map("a", "1")]);
    let cut_off = agent(&t, "cut-off", "leading");
    t.wait_for_object("ConfigMap/a");
    cut_off.proxy.rule(|call| if call.path().contains("/leases") { Action::Hang } else { Action::Forward });
    cut_off.process.wait_for_log(&["no longer writing"]);

    let mut audit = cut_off.account.audit();
    t.edit_field("ConfigMap/a", "/data/key", "by hand");
    t.commit(&[config_map("a", "2")]);
    // Four polls in which a writer would have acted.
    std::thread::sleep(Duration::from_secs(2));
    beyond_the_lease(&audit.take()).assert_none();
    assert_eq!(Web::of(&cut_off.process).get("/healthz").code, 200);

    cut_off.proxy.rule(|_| Action::Forward);
    t.wait_for_field("ConfigMap/a", "/data/key", "2");
}

#[test]
fn a_dead_holders_lease_runs_out_whatever_its_clock_said() {
    let t = Tenant::new();
    let spec = json!({"holderIdentity": "dead", "leaseDurationSeconds": 3, "renewTime": "2100-01-01T00:00:00.000000Z"});
    t.create(&object("coordination.k8s.io/v1", "Lease", "croft-leader").with("/spec", spec));
    t.commit(&[config_map("a", "1")]);
    let _next = agent(&t, "next", "standing by: dead");
    t.wait_for_object("ConfigMap/a");
    assert_eq!(holder(&t), "next");
}

#[test]
fn an_agent_that_may_not_use_leases_says_so_and_writes_nothing() {
    let t = Tenant::with_rights(&Rights::on(&["/configmaps"]));
    t.commit(&[config_map("a", "1")]);
    t.croft.set("leaderElection", true);
    t.croft.run().wait_for_log(&["leaderElection lacks a right", "resources: [leases]"]);
    assert!(!t.exists("ConfigMap/a"));
}
