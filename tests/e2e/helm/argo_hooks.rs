//! Argo CD's hooks, for every kind and every phase of a sync.

use croft_tests::prelude::*;
use croft_tests::rollouts::{invalid_web, wait_for_entry, wait_until_live};

use super::oracle::run_hooks;

fn at(phase: &str, object: Value) -> Value {
    object.annotated("argocd.argoproj.io/hook", phase)
}

fn until_success(object: Value) -> Value {
    object.annotated("argocd.argoproj.io/hook-delete-policy", "HookSucceeded")
}

#[test]
fn hooks_of_any_kind_are_applied_in_their_phases_and_go_by_their_policies() {
    let t = Tenant::new();
    let migrate = job("migrate", "pre:1").with("/spec/template/spec/serviceAccountName", "runner");
    t.commit(&[
        at("PreSync", until_success(service_account("runner"))),
        at("PreSync", until_success(migrate)),
        at("Sync", job("during", "sync:1")),
        at("PostSync", pod("smoke").with("/spec/restartPolicy", "Never")),
        at("PostSync", config_map("after", "1")),
        at("SyncFail", job("alarm", "fail:1")),
        at("Skip", config_map("skipped", "1")),
        config_map("settings", "1"),
    ]);
    let runs = run_hooks(&t, t.croft.start(&["sync", "--wait"]));
    assert_eq!(Vec::from_iter(runs.iter().map(|run| &run.image)), ["pre:1", "sync:1", "app:1"]);
    assert_eq!(t.names("ConfigMap"), ["after", "settings"]);
    assert_eq!(t.names("Job"), ["during"]);
    assert!(!t.exists("ServiceAccount/runner"));
    t.assert_settled();
}

#[test]
fn a_failure_hook_runs_once_for_each_commit_that_fails() {
    let t = Tenant::new();
    let commit = |web: Value, note: &str| {
        t.commit(&[at("SyncFail", job("alarm", "alarm:1")), web, canary(), config_map("note", note)])
    };
    let first = commit(deployment("web", "web:1"), "1");
    let _agent = t.croft.run();
    wait_until_live(&t, &first);
    let mut audit = t.audit();
    commit(invalid_web(), "2");
    wait_for_entry(&t, &["Deployment/web", "Invalid"]);
    t.wait_for_object("Job/alarm");
    t.finish_job("alarm", "Succeeded");
    t.wait_for_repair();
    assert_eq!(audit.take().creations("jobs").len(), 1);

    let uid = t.uid("Job/alarm");
    commit(invalid_web(), "3");
    wait_until("the hook runs again", || t.find("Job/alarm").is_some_and(|job| job["metadata"]["uid"] != uid));
    wait_until_live(&t, &commit(deployment("web", "web:2"), "3"));
    assert_eq!(audit.take().creations("jobs").len(), 1);
}
