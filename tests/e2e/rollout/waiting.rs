//! Each wait lasts as long as its reason, and no longer.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

#[test]
fn custom_resource_is_a_problem_while_its_definition_is_gone_and_then_comes_back() {
    let t = Tenant::new();
    let (definition, widget) = t.plan_custom_kind();
    t.install(&definition);
    let _agent = t.run(&[widget.clone(), canary()]);
    assert!(t.exists(&id(&widget)));

    t.delete(&id(&definition));
    t.wait_until_gone(&id(&definition));
    wait_for_entry(&t, &[text(&widget["kind"]), "UnknownKind"]).exited(1);

    t.install(&definition);
    t.wait_for_object(&id(&widget));
    wait_for_status(&t, "no problem", |status| status["inSync"] == true);
}

#[test]
fn sync_wait_creates_an_awaited_workload_again_that_is_deleted_and_ends_with_it() {
    let t = Tenant::new();
    t.croft.set("health.timeout", "15m");
    t.commit(&[web("web:1")]);
    let sync = t.croft.start(&["sync", "--wait", "-o", "json"]);
    sync.wait_for_log(&["waiting", "Deployment/web"]);
    let (uid, old_pod) = (t.uid("Deployment/web"), pod_with(&t, "web:1"));
    t.delete("Deployment/web");
    t.wait_until_gone(&old_pod);
    t.make_ready(&pod_with(&t, "web:1"));
    sync.wait().succeeded();
    assert_ne!(t.uid("Deployment/web"), uid);
}

#[test]
fn waves_are_kept_when_new_values_change_objects_under_the_same_commit() {
    let t = Tenant::new();
    let migration = job("migrate", "app:{{ .Values.version }}").annotated("croft.sync/wave", "-1");
    let revision = t.commit_files(&[
        ("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}".to_owned()),
        ("templates/all.yaml", documents(&[migration, config_map("later", "{{ .Values.version }}")])),
    ]);
    let mut command = t.croft.set("render.helm.values.version", "1").command(&["run"]);
    command.env("PATH", croft_test_tools::path_with(&["helm"]));
    let _agent = Process::start(command);
    t.wait_for_object("Job/migrate");
    t.finish_job("migrate", "Succeeded");
    wait_until_live(&t, &revision);

    t.croft.set("render.helm.values.version", "2");
    t.wait_for_field("Job/migrate", IMAGE, "app:2");
    wait_for_entry(&t, &["Job/migrate", "running"]);
    assert_eq!(t.field("ConfigMap/later", "/data/key"), "1");
    t.finish_job("migrate", "Succeeded");
    t.wait_for_field("ConfigMap/later", "/data/key", "2");
}

#[test]
fn agent_without_rights_on_the_lease_names_the_rule_and_syncs_once_it_has_them() {
    let t = Tenant::with_rights(&Rights::on(&["/configmaps"]));
    t.commit(&[canary()]);
    let mut audit = t.audit();
    let agent = t.croft.set("leaderElection", true).run();
    agent.wait_for_log(&["leaderElection", "coordination.k8s.io", "leases", "get", "create", "patch"]);
    assert!(t.list("ConfigMap").is_empty());

    t.account.grant(&t, &Rights::on(&["coordination.k8s.io/leases"]));
    t.wait_for_object("ConfigMap/canary");
    audit.take().forbidden().assert_none();
}

#[test]
fn status_wait_knows_a_commit_that_later_ones_overtook_during_a_pause() {
    let t = Tenant::new();
    let agent = t.run(&[config_map("a", "first")]);
    t.croft.exec(&["pause", "--reason", "a freeze"]).succeeded();
    agent.wait_for_log(&["a freeze"]);
    let [oldest, _, newest] = ["1", "2", "3"].map(|value| {
        let revision = t.commit(&[config_map("a", value)]);
        wait_until_seen(&t, &revision);
        revision
    });

    t.croft.exec(&["resume"]).succeeded();
    wait_until_live(&t, &newest);
    let wait = ["status", "--wait", "--revision", &oldest];
    Outcome::of(t.croft.bare_command(&wait), "").succeeded();
}
