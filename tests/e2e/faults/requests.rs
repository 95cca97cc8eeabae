//! Faults between croft and the API server. After each, the namespace equals git and what should stay has its UID.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, mem};

use croft_tests::prelude::*;

use super::eventful::Eventful;

/// Spoils the first try of each different request, and syncs until one pass gets through.
fn assert_survives(fault: fn() -> Action) {
    let t = Eventful::new();
    t.croft.set("api.timeout", "2s");
    let proxy = t.croft.behind_proxy();
    let mut tried = BTreeSet::new();
    proxy.rule(move |call| {
        let first = tried.insert((call.method.clone(), call.path().to_owned(), call.is_write()));
        if first { fault() } else { Action::Forward }
    });
    for _ in 0..40 {
        let sync = t.croft.try_sync();
        proxy.drain();
        t.assert_unharmed();
        if sync.code == 0 {
            assert!(t.equals_git(&["added"]), "the sync claimed success too early");
            return;
        }
        assert!(!sync.exited(1).output().is_empty());
    }
    panic!("no sync got through");
}

#[test]
fn too_many_requests() {
    assert_survives(|| Action::Refuse(429));
}

#[test]
fn internal_errors() {
    assert_survives(|| Action::Refuse(500));
}

#[test]
fn requests_that_are_never_answered() {
    assert_survives(|| Action::Hang);
}

#[test]
fn replies_lost_after_the_write_took_effect() {
    assert_survives(|| Action::LoseReply(Box::new(|| ())));
}

#[test]
fn replies_cut_in_the_middle() {
    assert_survives(|| Action::CutReply);
}

#[test]
fn retry_after_is_obeyed() {
    let t = Tenant::new();
    let proxy = t.croft.behind_proxy();
    let tries = Arc::new(Mutex::new(Vec::new()));
    let seen = tries.clone();
    proxy.rule(move |call| {
        if !(call.is_write() && call.path().ends_with("/canary")) {
            return Action::Forward;
        }
        let mut seen = seen.lock().unwrap();
        seen.push(Instant::now());
        if seen.len() == 1 { Action::Refuse(429) } else { Action::Forward }
    });
    t.deploy(&[canary()]);
    let tries = tries.lock().unwrap();
    assert_eq!(tries.len(), 2);
    assert!(tries[1] - tries[0] >= Duration::from_secs(1));
}

/// Makes the server answer lists of ConfigMaps three at a time, and lets `later_page` decide on all but the first.
fn in_small_pages(proxy: &Proxy, mut later_page: impl FnMut() -> Action + Send + 'static) {
    proxy.rule(move |call| {
        if !call.is_list_of("configmaps") {
            return Action::Forward;
        }
        let query = call.target.split_once('?').map_or("", |(_, query)| query);
        let kept: Vec<_> = query.split('&').filter(|part| !part.starts_with("limit=")).collect();
        call.target = format!("{}?limit=3&{}", call.path(), kept.join("&"));
        if call.target.contains("continue=") { later_page() } else { Action::Forward }
    });
}

#[test]
fn list_that_is_cut_between_pages_is_not_taken_for_the_whole() {
    for fault in [|| Action::Cut, || Action::Refuse(410)] {
        let (t, maps) = (Tenant::new(), config_maps("map", 9));
        t.deploy(&maps);
        t.commit(&maps[1..8]);
        let (proxy, mut audit) = (t.croft.behind_proxy(), t.audit());
        in_small_pages(&proxy, fault);
        t.croft.sync_fails();
        audit.take().object_writes().assert_none();

        let mut first = true;
        in_small_pages(&proxy, move || if mem::take(&mut first) { fault() } else { Action::Forward });
        t.croft.sync();
        let mut writes = audit.take().object_writes().lines();
        writes.sort();
        assert_eq!(writes, ["delete configmaps/map-00", "delete configmaps/map-08"]);
    }
}

#[test]
fn agent_outlasts_an_outage_at_its_start() {
    let t = Eventful::new();
    let proxy = t.croft.behind_proxy();
    proxy.rule(|_| Action::Refuse(503));
    let agent = t.croft.run();
    agent.wait_for_log(&["injected fault"]);
    proxy.heal();
    t.wait_until_synced();
}

#[test]
fn expired_token_is_replaced_from_its_file() {
    let t = Tenant::new();
    let file = t.croft.dir().join("token");
    fs::write(&file, &t.account.token).unwrap();
    t.croft.set_kubeconfig("/users/0/user", json!({"tokenFile": file}));
    let proxy = t.croft.behind_proxy();
    let agent = t.run(&[config_map("old", "1"), canary()]);
    let uid = t.uid("ConfigMap/canary");

    // No token can be had that lasts less than ten minutes, so the proxy gives the server's answer.
    let expired = t.account.token.clone();
    proxy.rule(move |call| if call.authorization.ends_with(&expired) { Action::Refuse(401) } else { Action::Forward });
    proxy.cut_watches();
    t.commit(&[canary()]);
    agent.wait_for_log(&["injected fault"]);

    let request = json!({"spec": {"expirationSeconds": 3600}});
    let renewed = t.api().post(&t.path("ServiceAccount/tenant/token"), &request).ok();
    fs::write(&file, text(&renewed["status"]["token"])).unwrap();
    t.wait_until_gone("ConfigMap/old");
    t.wait_for_repair();
    assert_eq!(t.uid("ConfigMap/canary"), uid);
}

#[test]
fn rights_taken_away_are_reported_and_work_resumes_when_they_are_back() {
    let t = Tenant::new();
    let agent = t.run(&[service("old"), canary()]);
    let uid = t.uid("ConfigMap/canary");
    t.account.revoke(&t, &t.binding, &Rights::Admin);
    t.commit(&[secret("new", "abc"), canary()]);
    agent.wait_for_log(&["MissingRights"]);
    assert!(t.exists("Service/old"));

    t.account.grant(&t, &Rights::Admin);
    t.wait_until_gone("Service/old");
    assert!(t.exists("Secret/new"));
    t.wait_for_repair();
    assert_eq!(t.uid("ConfigMap/canary"), uid);
}

#[test]
fn two_agents_at_once_do_no_harm() {
    let t = Eventful::new();
    let twin = t.instance("croft");
    let agents = [t.croft.run(), twin.run()];
    t.wait_until_synced();
    t.drop_the_new_kind();
    wait_until("the namespace equals git", || t.equals_git(&[]));
    for agent in agents {
        agent.stop().succeeded();
    }
    t.croft.sync();
    assert!(t.equals_git(&[]));
    t.assert_unharmed();
}

#[test]
fn last_of_a_kind_that_a_slower_agent_puts_back_is_not_orphaned() {
    let t = Tenant::new();
    t.deploy(&[config_map("stays", "1"), secret("goes", "1")]);
    let mut member = t.get("Secret/goes");
    t.deploy(&[config_map("stays", "1")]);
    member["metadata"].as_object_mut().unwrap().retain(|field, _| field != "resourceVersion" && field != "uid");
    t.create(&member);
    t.croft.sync();
    assert!(!t.exists("Secret/goes"));
}
