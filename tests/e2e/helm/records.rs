//! The Secret that keeps a release: its cost, its loss, its end, and going back to what it holds.

use croft_tests::prelude::*;
use croft_tests::rollouts::{wait_for_entry, wait_until_live};

use super::chart::*;
use super::oracle::run_hooks;

fn database() -> Chart {
    Chart::of(&[
        &secret_of("db", &["password: {{ randAlphaNum 24 }}"]),
        &config_map_of("settings", &["key: v{{ .Values.version }}"]),
    ])
}

#[test]
fn a_change_costs_one_write_of_the_record_and_no_change_costs_one_read() {
    let t = tenant();
    database().values("version: 1").deploy(&t);
    let (record, mut audit) = (records(&t)[0].replace("Secret", "secrets"), t.audit());
    t.croft.sync();
    assert_eq!(audit.take().filter(|request| request.name.contains("-release-")).lines(), [format!("get {record}")]);
    database().values("version: 2").deploy(&t);
    assert_eq!(audit.take().object_writes().lines(), [format!("patch {record}"), "patch configmaps/settings".into()]);
}

#[test]
fn a_lost_record_or_state_changes_no_value() {
    let t = tenant();
    database().values("version: 1").deploy(&t);
    let secret = t.get("Secret/db");
    for (version, lost) in [(2, records(&t).remove(0)), (3, STATE.to_owned())] {
        t.delete(&lost);
        t.croft.sync();
        database().values(&format!("version: {version}")).deploy(&t);
        assert_eq!(t.field("Secret/db", "/data"), secret["data"], "without {lost}");
        t.assert_settled();
    }
}

#[test]
fn a_kill_at_any_write_of_an_install_changes_no_value_that_an_object_had() {
    for write in 0.. {
        let t = tenant();
        let copies = ["one", "two"].map(|name| secret_of(name, &["password: {{ $password }}"]));
        let install = config_map_of("facts", &["install: is-{{ .Release.IsInstall }}"]);
        Chart::of(&["{{- $password := randAlphaNum 24 }}", &copies[0], &copies[1], &install]).commit(&t);
        if !t.croft.sync_killed_at(write, Moment::After) {
            return assert!(write >= 4);
        }
        let early = [t.field("Secret/one", "/data"), t.field("Secret/two", "/data")];
        t.croft.sync();
        let data = t.field("Secret/one", "/data");
        assert!(early.iter().all(|early| early.is_null() || *early == data) && t.field("Secret/two", "/data") == data);
        assert_eq!(t.field("ConfigMap/facts", "/data/install"), "is-true");
    }
}

#[test]
fn a_rollback_restores_the_last_healthy_render_and_runs_no_hook() {
    let t = tenant();
    t.croft.set("health.rollback", true);
    let web = deployment("web", "web:{{ .Values.version }}")
        .with("/spec/template/metadata/annotations/roll", "{{ randAlphaNum 8 }}")
        .with("/spec/progressDeadlineSeconds", 1);
    let web = template(web).replace("\"replicas\": 0", "\"replicas\": {{ .Values.replicas }}");
    let chart = Chart::of(&[&web, &template(hook(job("seed", "seed:1"), "post-install"))]);
    let good = chart.values("{version: 1, replicas: 0}").commit(&t);
    let agent = t.croft.run();
    t.wait_for_object("Job/seed");
    t.finish_job("seed", "Succeeded");
    wait_until_live(&t, &good);
    let pods = t.field("Deployment/web", "/spec/template");
    agent.stop();

    let (mut audit, _agent) = (t.audit(), t.croft.run());
    chart.values("{version: 2, replicas: 1}").commit(&t);
    wait_for_entry(&t, &["RolledBack"]);
    t.wait_for_field("Deployment/web", "/spec/template", pods);
    wait_until_live(&t, &chart.values("{version: 3, replicas: 0}").commit(&t));
    audit.take().creations("jobs").assert_none();
}

#[test]
fn the_record_goes_after_the_last_object_of_its_chart() {
    let t = tenant();
    t.croft.set("git.path", "app");
    t.commit_files(&database().values("version: 1").files_in("app/"));
    t.croft.sync();
    t.commit_files(&[("app/plain.yaml", documents(&[config_map("plain", "1")]))]);
    t.croft.sync();
    assert_eq!(t.names("Secret"), [""; 0]);
}

#[test]
fn without_rights_on_secrets_a_steady_chart_works_and_a_random_field_is_a_problem() {
    let t = Tenant::with_rights(&Rights::on(&["/configmaps"]));
    t.croft.give(&["helm"]);
    Chart::of(&[&config_map_of("settings", &["key: steady"])])
        .deploy(&t)
        .mentions(&["no record of this release", "secrets"]);
    Chart::of(&[&config_map_of("settings", &["key: {{ randAlpha 24 }}"])]).commit(&t);
    t.croft.sync_fails().problem_with_reason("Unrecorded", &["/data/key", "secrets"]);
}

#[test]
fn with_the_record_or_the_state_lost_only_a_change_runs_hooks_and_that_is_an_upgrade() {
    let seed = hook(job("seed", "seed:1"), "post-install").annotated("helm.sh/hook-delete-policy", "hook-succeeded");
    let chart =
        database().file("templates/hooks.yaml", documents(&[seed, hook(job("migrate", "migrate:1"), "pre-upgrade")]));
    for loses_the_state in [false, true] {
        let t = tenant();
        let release = |version| {
            chart.values(version).commit(&t);
            run_hooks(&t, t.croft.start(&["sync", "--wait"])).into_iter().map(|run| run.image).collect::<Vec<_>>()
        };
        assert_eq!(release("version: 1"), ["seed:1"]);
        t.delete(&if loses_the_state { STATE.to_owned() } else { records(&t).remove(0) });
        chart.values("version: 1").commit(&t);
        t.croft.try_sync();
        assert_eq!(t.names("Job"), [""; 0]);
        assert_eq!(release("version: 2"), ["migrate:1"]);
    }
}

#[test]
fn a_secret_that_is_rendered_only_while_it_is_absent_stays_without_the_record_and_is_restored_with_it() {
    let t = tenant();
    let secret = secret_of("db", &["password: {{ randAlphaNum 24 }}"]);
    let once = format!("{{{{ if not (lookup `v1` `Secret` .Release.Namespace `db`) }}}}\n{secret}\n{{{{ end }}}}");
    let chart = Chart::of(&[&once, &config_map_of("settings", &["key: v{{ .Values.version }}"])]);
    chart.values("version: 1").deploy(&t);
    let (uid, password) = (t.uid("Secret/db"), secret_value(&t, "db", "password"));
    for version in ["version: 2", "version: 2", "version: 3"] {
        chart.values(version).deploy(&t);
        assert_eq!(t.uid("Secret/db"), uid);
        t.delete(&records(&t)[0]);
    }
    t.croft.sync();
    t.delete("Secret/db");
    t.croft.sync();
    assert_eq!(secret_value(&t, "db", "password"), password);
}

#[test]
fn the_agent_writes_a_deleted_record_again_with_the_next_commit() {
    let t = tenant();
    let _agent = t.croft.run();
    wait_until_live(&t, &database().values("version: 1").commit(&t));
    let record = records(&t).remove(0);
    t.delete(&record);
    wait_until_live(&t, &database().values("version: 1").commit(&t));
    assert!(t.exists(&record));
}

#[test]
fn a_chart_that_gets_its_old_name_back_goes_on_from_the_newest_revision() {
    let t = tenant();
    t.croft.set("render.helm.releaseName", "shop").set("sync.prune", false);
    for (name, revision) in [("app", "v1"), ("fork", "v2"), ("app", "v3")] {
        Chart::named(name, &[&config_map_of("facts", &["revision: v{{ .Release.Revision }}"])]).deploy(&t);
        assert_eq!(t.field("ConfigMap/facts", "/data/revision"), revision);
    }
}
