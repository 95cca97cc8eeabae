//! `sync.exclusiveNamespace`: an install is not an update.

use croft_tests::prelude::*;

fn exclusive() -> Tenant {
    let t = Tenant::new();
    t.croft.set("sync.exclusiveNamespace", true);
    t
}

fn web(image: &str) -> Value {
    deployment("web", image).with("/spec/replicas", 1)
}

#[test]
fn first_install_among_foreign_pods_is_refused_until_forced() {
    let t = exclusive();
    t.create(&pod("stranger"));
    t.commit(&[canary()]);
    // The refusal must not leave a state that makes the next try look like an update.
    for _ in 0..2 {
        t.croft.sync_fails().mentions(&["stranger", "sync.exclusiveNamespace"]);
        assert!(!t.exists("ConfigMap/canary"));
    }
    t.croft.set("sync.force", true).sync();
    assert!(t.exists("ConfigMap/canary"));
}

#[test]
fn refused_agent_installs_once_the_foreign_pods_are_gone() {
    let t = exclusive();
    t.create(&pod("stranger"));
    t.commit(&[canary()]);
    let agent = t.croft.run();
    agent.wait_for_log(&["stranger"]);
    t.delete("Pod/stranger");
    t.wait_for_object("ConfigMap/canary");
}

#[test]
fn own_pod_pods_of_own_workloads_and_leftovers_never_block() {
    let t = exclusive();
    t.create(&pod("croft-0").with("/spec/serviceAccountName", "tenant"));
    t.create(&web("app:1"));
    t.wait_for_pods("web");
    for (name, phase) in [("succeeded", "Succeeded"), ("failed", "Failed")] {
        t.create(&pod(name));
        t.set_status(&format!("Pod/{name}"), json!({"phase": phase}));
    }
    t.create(&pod("terminating").with("/metadata/finalizers", json!(["croft.test/wait"])));
    t.delete("Pod/terminating");

    t.commit(&[web("app:1"), canary()]);
    let mut sync = t.croft.command(&["sync"]);
    sync.env("POD_NAME", "croft-0").env("HOSTNAME", "croft-0");
    Outcome::of(sync, "").succeeded();
    assert!(t.exists("ConfigMap/canary"));
}

#[test]
fn update_is_never_blocked_and_rolls_out_in_place() {
    let t = exclusive();
    t.deploy(&[web("app:1")]);
    let uid = t.uid("Deployment/web");
    t.create(&pod("stranger"));
    t.deploy(&[web("app:2")]);
    assert_eq!((t.uid("Deployment/web"), t.field("Deployment/web", IMAGE)), (uid, json!("app:2")));
}

#[test]
fn foreign_pods_do_not_matter_by_default() {
    let t = Tenant::new();
    t.create(&pod("stranger"));
    t.deploy(&[canary()]);
    assert!(t.exists("ConfigMap/canary") && t.exists("Pod/stranger"));
}
