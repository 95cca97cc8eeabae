//! Install is not upgrade, and hooks run as they do under Helm.

use croft_tests::prelude::*;
use croft_tests::rollouts::{wait_for_entry, wait_until_live, web};

use super::chart::*;
use super::oracle::{Oracle, run_hooks};

const NONE: [&str; 0] = [];

fn settings() -> String {
    config_map_of("settings", &["version: v{{ .Values.version }}"])
}

/// A Job whose image is its name and the chart's `version`.
fn run(name: &str, events: &str) -> Value {
    hook(job(name, &format!("{name}:{{{{ .Values.version }}}}")), events)
}

#[test]
fn a_chart_sees_whether_it_is_installed_or_upgraded_and_its_revision() {
    let oracle = Oracle::new();
    let facts =
        "facts: {{ .Release.IsInstall }}-{{ .Release.IsUpgrade }}-{{ .Release.Revision }}-{{ .Release.Namespace }}";
    let inner = Chart::named("db", &[&config_map_of("inner", &[facts])]);
    let chart =
        Chart::of(&[&settings(), &config_map_of("outer", &[facts])]).file("charts/db-1.0.0.tgz", inner.packed());
    for (version, expected) in [(1, "true-false-1"), (2, "false-true-2"), (1, "false-true-3")] {
        oracle.release(&chart.values(&format!("version: {version}")));
        assert_eq!(oracle.t.field("ConfigMap/inner", "/data/facts"), format!("{expected}-{}", oracle.t.name));
    }
}

#[test]
fn each_hook_runs_at_its_own_events_and_stays_after_them() {
    let oracle = Oracle::new();
    let hooks = [
        run("first", "pre-install"),
        run("seed", "post-install"),
        run("backup", "pre-upgrade"),
        run("migrate", "post-install,pre-upgrade"),
        run("notify", "post-upgrade"),
        run("farewell", "pre-delete"),
        run("probe", "test"),
    ];
    let chart = Chart::of(&[&settings(), &documents(&hooks)]);
    assert_eq!(oracle.release(&chart.values("version: 1")), ["first:1", "migrate:1", "seed:1"]);
    assert_eq!(oracle.release(&chart.values("version: 2")), ["backup:2", "migrate:2", "notify:2"]);
}

#[test]
fn a_hook_runs_for_each_change_of_the_release_although_its_manifest_is_the_same() {
    let oracle = Oracle::new();
    let chart = Chart::of(&[&settings(), &template(hook(job("migrate", "migrate:1"), "pre-install,pre-upgrade"))]);
    for version in ["version: 1", "version: 2"] {
        assert_eq!(oracle.release(&chart.values(version)), ["migrate:1"]);
    }
    let mut audit = oracle.t.audit();
    chart.values("version: 2").file("README.md", "No template reads this.").deploy(&oracle.t);
    audit.take().object_writes().assert_none();
}

#[test]
fn weights_and_delete_policies_hold_for_jobs_pods_and_what_they_need() {
    let oracle = Oracle::new();
    let with = |object: Value, weight: &str, policy: &str| {
        let object = hook(object, "pre-install,pre-upgrade").annotated("helm.sh/hook-weight", weight);
        object.annotated("helm.sh/hook-delete-policy", policy)
    };
    let check = pod("check").with("/spec/restartPolicy", "Never").with("/spec/serviceAccountName", "runner");
    let hooks = [
        with(run("a-late", ""), "10", "before-hook-creation"),
        with(run("b-early", ""), "-5", "hook-succeeded"),
        with(check, "2", "before-hook-creation"),
        with(service_account("runner"), "-10", "hook-succeeded"),
        with(config_map("lasting", "v{{ .Values.version }}"), "-10", "before-hook-creation"),
    ];
    let chart = Chart::of(&[&settings(), &documents(&hooks)]);
    assert_eq!(oracle.release(&chart.values("version: 1")), ["b-early:1", "app:1", "a-late:1"]);
    assert_eq!(oracle.release(&chart.values("version: 2")), ["b-early:2", "app:1", "a-late:2"]);
    assert!(!oracle.t.exists("Job/b-early") && !oracle.t.exists("ServiceAccount/runner"));
}

#[test]
fn a_job_with_a_random_name_runs_once_for_each_change() {
    let oracle = Oracle::new();
    let named = |stem: &str| {
        job(stem, &format!("{stem}:1")).with("/metadata/name", format!("{stem}-{{{{ randAlphaNum 20 | lower }}}}"))
    };
    let chart = Chart::of(&[&settings(), &template(hook(named("hook"), "post-install,post-upgrade"))]);
    for version in ["version: 1", "version: 2"] {
        assert_eq!(oracle.release(&chart.values(version)), ["hook:1"]);
    }

    let t = tenant();
    let chart = Chart::of(&[&settings(), &template(named("plain"))]);
    chart.values("version: 1").deploy(&t);
    let first = t.names("Job");
    t.assert_settled();
    t.finish_job(&first[0], "Succeeded");
    chart.values("version: 2").deploy(&t);
    assert!(t.names("Job").len() == 1 && t.names("Job") != first);
}

#[test]
fn pods_may_wait_for_a_post_install_hook_that_has_only_a_generated_name() {
    let t = tenant();
    let migrate = run("migrate", "post-install").without("/metadata/name").with("/metadata/generateName", "migrate-");
    let revision = Chart::of(&[&template(web("web:1")), &template(migrate)]).values("version: 1").commit(&t);
    let _agent = t.croft.run();
    let job = wait_for("the hook is there", || t.names("Job").pop());
    t.finish_job(&job, "Succeeded");
    t.make_ready(&t.wait_for_pods("web")[0]);
    wait_until_live(&t, &revision);
    assert_eq!(t.names("Job"), [job]);
}

#[test]
fn a_failed_hook_stops_the_release_until_an_empty_commit_runs_it_again() {
    let t = tenant();
    let chart = Chart::of(&[&settings(), &template(run("migrate", "pre-upgrade"))]);
    let _agent = t.croft.run();
    wait_until_live(&t, &chart.values("version: 1").commit(&t));
    chart.values("version: 2").commit(&t);
    t.wait_for_object("Job/migrate");
    let failed = t.uid("Job/migrate");
    t.finish_job("migrate", "Failed");
    wait_for_entry(&t, &["Job/migrate", "empty commit"]).exited(1);
    assert_eq!(t.field("ConfigMap/settings", "/data/version"), "v1");

    let again = chart.values("version: 2").commit(&t);
    wait_until("the hook runs again", || t.find("Job/migrate").is_some_and(|job| job["metadata"]["uid"] != failed));
    t.finish_job("migrate", "Succeeded");
    wait_until_live(&t, &again);
    assert_eq!(t.field("ConfigMap/settings", "/data/version"), "v2");
}

#[test]
fn an_install_whose_first_hook_failed_is_still_an_install() {
    let t = tenant();
    let chart = Chart::of(&[&settings(), &documents(&[run("setup", "pre-install"), run("backup", "pre-upgrade")])]);
    chart.values("version: 1").commit(&t);
    let sync = t.croft.start(&["sync", "--wait"]);
    t.wait_for_object("Job/setup");
    t.finish_job("setup", "Failed");
    sync.wait().exited(1);
    chart.values("version: 2").commit(&t);
    let runs = run_hooks(&t, t.croft.start(&["sync", "--wait"]));
    assert_eq!(Vec::from_iter(runs.iter().map(|run| &run.image)), ["setup:2"]);
}

#[test]
fn a_hook_that_was_deleted_by_hand_after_its_run_does_not_run_again() {
    let oracle = Oracle::new();
    let chart = Chart::of(&[&settings(), &template(run("seed", "post-install"))]);
    oracle.release(&chart.values("version: 1"));
    oracle.t.delete("Job/seed");
    oracle.theirs.delete("Job/seed");
    oracle.t.croft.sync();
    assert_eq!(oracle.t.names("Job"), NONE);
    assert_eq!(oracle.release(&chart.values("version: 2")), NONE);
}

#[test]
fn a_failed_hook_of_an_earlier_revision_is_no_problem_once_a_later_one_has_succeeded() {
    let t = tenant();
    let migrate = run("migrate", "pre-upgrade").with("/metadata/name", "migrate-{{ .Release.Revision }}");
    let chart = Chart::of(&[&settings(), &template(migrate)]);
    chart.values("version: 1").deploy(&t);
    for (version, phase, code) in [(2, "Failed", 1), (3, "Succeeded", 0)] {
        chart.values(&format!("version: {version}")).commit(&t);
        let sync = t.croft.start(&["sync", "--wait"]);
        t.wait_for_object(&format!("Job/migrate-{version}"));
        t.finish_job(&format!("migrate-{version}"), phase);
        sync.wait().exited(code);
        t.croft.status().exited(code);
    }
}

#[test]
fn a_release_goes_on_when_its_chart_is_renamed_or_its_name_is_written_out() {
    let oracle = Oracle::new();
    let parts = [settings(), documents(&[run("seed", "post-install"), run("migrate", "pre-upgrade")])];
    let chart = |name, version| Chart::named(name, &[&parts[0], &parts[1]]).values(version);
    oracle.release(&chart("app", "version: 1"));
    let mut audit = oracle.t.audit();
    oracle.t.croft.set("render.helm.releaseName", "app").sync();
    audit.take().object_writes().assert_none();
    assert_eq!(oracle.release(&chart("fork", "version: 2")), ["migrate:2"]);
    assert_eq!(records(&oracle.t).len(), 1);
}

#[test]
fn a_sync_waits_for_the_last_hook_and_prunes_without_waiting_for_the_workloads() {
    let t = tenant();
    let notify = run("notify", "post-install,post-upgrade").annotated("helm.sh/hook-delete-policy", "hook-succeeded");
    let rest = [template(web("web:1")), template(notify)];
    for (chart, phase, code) in [
        (Chart::of(&[&rest[0], &rest[1], &settings()]).values("version: 1"), "Succeeded", 0),
        (Chart::of(&[&rest[0], &rest[1]]).values("version: 2"), "Succeeded", 0),
        (Chart::of(&[&rest[0], &rest[1]]).values("version: 3"), "Failed", 1),
    ] {
        chart.commit(&t);
        let sync = t.croft.start(&["sync"]);
        t.wait_for_object("Job/notify");
        t.finish_job("notify", phase);
        sync.wait().exited(code);
        assert_eq!(t.exists("Job/notify"), code == 1);
    }
    assert!(!t.exists("ConfigMap/settings"));
}

#[test]
fn an_install_is_begun_again_unless_its_last_hook_has_succeeded_whether_or_not_croft_saw_that() {
    for (phase, expected) in [(None, "seed:2"), (Some("Failed"), "seed:2"), (Some("Succeeded"), "migrate:2")] {
        let t = tenant();
        let chart =
            Chart::of(&[&settings(), &documents(&[run("seed", "post-install"), run("migrate", "pre-upgrade")])]);
        chart.values("version: 1").commit(&t);
        let agent = t.croft.run();
        wait_until("the state has the hook's start", || {
            t.field(STATE, "/data/state.json").to_string().contains("deployed")
        });
        agent.kill();
        phase.into_iter().for_each(|phase| t.finish_job("seed", phase));
        chart.values("version: 2").commit(&t);
        let _sync = t.croft.start(&["sync"]);
        let images = || t.list("Job").into_iter().map(|job| job.pointer(IMAGE).unwrap().clone());
        assert_eq!(wait_for("a hook runs", || images().find(|image| image != "seed:1")), expected);
    }
}
