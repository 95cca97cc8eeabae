//! Waves and hooks.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

fn migration(image: &str) -> Value {
    job("migrate", image).annotated("croft.sync/wave", "-1")
}

#[test]
fn a_later_wave_and_pruning_wait_for_the_migration() {
    let t = Tenant::new();
    t.deploy(&[deployment("web", "web:1"), config_map("old", "1")]);
    let revision = t.commit(&[migration("migrate:2"), deployment("web", "web:2")]);
    let _agent = t.croft.run();
    wait_for_entry(&t, &["Job/migrate", "running"]);
    assert_eq!(t.field("Deployment/web", IMAGE), "web:1");
    assert!(t.exists("ConfigMap/old"));
    t.finish_job("migrate", "Succeeded");
    wait_until_live(&t, &revision);
    assert_eq!(t.field("Deployment/web", IMAGE), "web:2");
    assert!(!t.exists("ConfigMap/old"));
}

#[test]
fn a_failed_wave_stops_the_later_ones_and_pruning_also_on_the_next_pass() {
    let t = Tenant::new();
    t.deploy(&[deployment("web", "web:1"), config_map("old", "1")]);
    t.commit(&[migration("migrate:2"), deployment("web", "web:2")]);
    let sync = t.croft.start(&["sync", "-o", "json"]);
    t.wait_for_object("Job/migrate");
    t.finish_job("migrate", "Failed");
    for outcome in [sync.wait().exited(1), t.croft.sync_fails()] {
        outcome.problem("Job/migrate", &["the Job failed"]);
        assert_eq!(t.field("Deployment/web", IMAGE), "web:1");
        assert!(t.exists("ConfigMap/old"));
    }
}

#[test]
fn a_wave_that_the_server_refuses_stops_the_later_ones() {
    let t = Tenant::new();
    let invalid = service("first").with("/spec/ports", json!([])).annotated("croft.sync/wave", "-1");
    t.deploy_fails(&[invalid, config_map("later", "1")]).problem("Service/first", &["ports"]);
    assert!(!t.exists("ConfigMap/later"));
}

#[test]
fn a_new_commit_cancels_the_wait_for_a_wave() {
    let t = Tenant::new();
    t.croft.set("health.timeout", "15m");
    t.commit(&[migration("migrate:1"), config_map("later", "1")]);
    let _agent = t.croft.run();
    pod_with(&t, "migrate:1");
    let revision = t.commit(&[config_map("later", "2")]);
    wait_until_live(&t, &revision);
    assert_eq!(t.field("ConfigMap/later", "/data/key"), "2");
}

#[test]
fn argo_cds_hooks_and_waves_run_in_order() {
    let t = Tenant::new();
    let hook = |name, phase| job(name, "hook:1").annotated("argocd.argoproj.io/hook", phase);
    let second = config_map("second", "1").annotated("argocd.argoproj.io/sync-wave", "5");
    t.commit(&[hook("after", "PostSync"), second, web("web:1"), hook("before", "PreSync")]);
    let mut audit = t.audit();
    let sync = t.croft.start(&["sync", "--wait"]);
    pod_with(&t, "hook:1");
    assert!(!t.exists("Deployment/web"));
    t.finish_job("before", "Succeeded");
    let pod = pod_with(&t, "web:1");
    assert!(!t.exists("ConfigMap/second"));
    t.make_ready(&pod);
    t.wait_for_object("Job/after");
    t.finish_job("after", "Succeeded");
    sync.wait().succeeded();
    let names: Vec<_> = audit.take().object_writes().0.into_iter().map(|request| request.name).collect();
    assert_eq!(names, ["before", "web", "second", "after"]);
}

#[test]
fn any_other_hook_is_skipped_with_a_note() {
    let t = Tenant::new();
    let cleanup = job("cleanup", "hook:1").annotated("argocd.argoproj.io/hook", "PostDelete");
    let smoke = pod("smoke").annotated("helm.sh/hook", "test");
    let outcome = t.deploy(&[cleanup, smoke, config_map("a", "1")]);
    for object in ["Job/cleanup", "Pod/smoke"] {
        outcome.reported(object, &["hook"]);
        assert!(!t.exists(object));
    }
}

#[test]
fn a_wave_that_is_no_number_is_refused() {
    let t = Tenant::new();
    t.deploy_fails(&[config_map("a", "1").annotated("croft.sync/wave", "first")]).problem("ConfigMap/a", &["wave"]);
    assert!(!t.exists("ConfigMap/a"));
}

/// `web:2` must wait while `refused` stands in for its migration, and follow once that is fixed and has run.
#[track_caller]
fn assert_closes_its_wave(t: &Tenant, refused: Value, cause: &str) {
    t.deploy(&[deployment("web", "web:1")]);
    let mut audit = t.audit();
    t.commit(&[refused, deployment("web", "web:2")]);
    for _ in 0..2 {
        t.croft.sync_fails().problem("Job/migrate", &[cause]);
        assert_eq!(t.field("Deployment/web", IMAGE), "web:1");
    }

    let fix = t.commit(&[migration("migrate:2"), deployment("web", "web:2")]);
    let _agent = t.croft.run();
    wait_for_entry(t, &["Job/migrate", "running"]);
    assert_eq!(t.field("Deployment/web", IMAGE), "web:1");
    t.finish_job("migrate", "Succeeded");
    wait_until_live(t, &fix);
    assert_eq!(t.field("Deployment/web", IMAGE), "web:2");
    assert_eq!(audit.take().creations("jobs").len(), 1);
}

#[test]
fn a_job_of_an_unknown_api_version_closes_its_wave() {
    let refused = migration("migrate:2").with("/apiVersion", "batch/v1beta1");
    assert_closes_its_wave(&Tenant::new(), refused, "batch/v1beta1");
}

#[test]
fn a_job_with_an_unknown_annotation_closes_its_wave() {
    let refused = migration("migrate:2").annotated("croft.sync/recreat", "true");
    assert_closes_its_wave(&Tenant::new(), refused, "croft.sync/recreat");
}

#[test]
fn a_job_with_a_misspelt_wave_annotation_closes_the_wave_that_it_meant() {
    let refused = job("migrate", "migrate:2").annotated("croft.sync/wav", "-1");
    assert_closes_its_wave(&Tenant::new(), refused, "croft.sync/wav");
}

#[test]
fn a_job_outside_the_scope_closes_its_wave() {
    let t = Tenant::new();
    let other = Namespace::new(&t.plane);
    assert_closes_its_wave(&t, migration("migrate:2").in_namespace(&other.name), "allowedNamespaces");
}

fn expiring_migration(image: &str) -> Value {
    migration(image).with("/spec/ttlSecondsAfterFinished", 0)
}

/// The migration before `web:2` fails and expires while no croft runs. Returns the agent that starts afterwards.
#[track_caller]
fn miss_the_result(t: &Tenant) -> Process {
    t.deploy(&[deployment("web", "web:1")]);
    let mut audit = t.audit();
    t.commit(&[
        expiring_migration("migrate:2"),
        deployment("web", "web:2"),
        canary().annotated("croft.sync/wave", "-1"),
    ]);
    let agent = t.croft.run();
    wait_for_entry(t, &["Job/migrate", "running"]);
    agent.stop();
    t.finish_job("migrate", "Failed");
    t.wait_until_gone("Job/migrate");

    let agent = t.run_again();
    assert_eq!(t.field("Deployment/web", IMAGE), "web:1");
    let status = wait_for_entry(t, &["ResultUnknown"]).exited(1);
    assert_eq!(status.problem("Job/migrate", &["never saw", "manifest", "git"])["reason"], "ResultUnknown");
    assert_ne!(status.json()["health"], "Healthy");
    assert_eq!(t.field("Deployment/web", IMAGE), "web:1");
    assert_eq!(audit.take().creations("jobs").len(), 1);
    agent
}

#[test]
fn a_job_whose_result_was_never_seen_keeps_its_wave_shut_until_its_manifest_changes() {
    let t = Tenant::new();
    miss_the_result(&t).stop();
    let mut audit = t.audit();
    t.croft.sync_fails().problem("Job/migrate", &["ResultUnknown"]);
    audit.take().object_writes().assert_none();

    let revision = t.commit(&[expiring_migration("migrate:3"), deployment("web", "web:2")]);
    let _agent = t.croft.run();
    wait_for_entry(&t, &["Job/migrate", "Progressing"]);
    t.finish_job("migrate", "Succeeded");
    wait_until_live(&t, &revision);
    assert_eq!(t.field("Deployment/web", IMAGE), "web:2");
    assert_eq!(audit.take().creations("jobs").len(), 1);
}

#[test]
fn a_job_whose_result_was_never_seen_opens_its_wave_by_leaving_git() {
    let t = Tenant::new();
    let _agent = miss_the_result(&t);
    wait_until_live(&t, &t.commit(&[deployment("web", "web:2")]));
    assert_eq!(t.field("Deployment/web", IMAGE), "web:2");
}

#[test]
fn a_job_of_the_last_wave_whose_result_was_never_seen_does_not_stop_pruning() {
    let t = Tenant::new();
    let last = expiring_migration("migrate:1").annotated("croft.sync/wave", "1");
    t.deploy(&[canary(), config_map("old", "1"), last.clone()]);
    t.finish_job("migrate", "Succeeded");
    t.wait_until_gone("Job/migrate");

    let mut audit = t.audit();
    t.commit(&[canary(), last]);
    t.croft.exec(&["sync", "--wait"]);
    assert_eq!(audit.take().object_writes().lines(), ["delete configmaps/old"]);
}
