//! A chart as released versions of croft left it, in `tests/fixtures/`. Never change a fixture.
//!
//! To add one: `CROFT_BIN=the/released/croft CROFT_NEW_CHART_FIXTURE=NAME cargo test a_synced_chart`.

use std::path::PathBuf;
use std::sync::Mutex;
use std::{env, fs};

use croft_tests::prelude::*;

use super::chart::*;
use super::oracle::run_hooks;

/// The first is from before charts had records.
const FIXTURES: [&str; 2] = ["format-1-chart", "format-1-release"];

/// A fixture's namespace has a fixed name, so the tests take turns.
static TURN: Mutex<()> = Mutex::new(());

fn chart(host: &str) -> Chart {
    let secret = secret_of("db", &["password: {{ $password }}", "url: pg://app:{{ $password }}@{{ .Values.host }}/db"]);
    let web = deployment("web", "{{ default `app:1` .Values.image }}")
        .with("/spec/template/metadata/annotations/roll", "{{ randAlphaNum 8 }}")
        .with("/spec/template/metadata/annotations/install", "{{ .Release.IsInstall }}");
    let hooks =
        [hook(job("seed", "seed:1"), "post-install"), hook(job("migrate", "migrate:1"), "pre-install,pre-upgrade")];
    Chart::of(&["{{- $password := randAlphaNum 24 }}", &secret, &template(web), &documents(&hooks)])
        .values(&format!("host: {host}"))
}

/// The namespace's name, the URL and the commit's id are all stored, so they are fixed.
fn tenant_of(fixture: &str) -> Tenant {
    let t = Tenant::of(Namespace::named(&Plane::shared(), fixture), &Rights::Admin);
    std::os::unix::fs::symlink(t.work_tree(), t.croft.dir().join("repository")).unwrap();
    t.croft.set("git.url", "./repository").give(&["helm"]);
    chart("old").commit(&t);
    t.redate("2026-01-01T00:00:00Z");
    t
}

fn record(fixture: &str) -> Value {
    let t = tenant_of(fixture);
    run_hooks(&t, t.croft.start(&["sync", "--wait"]));
    let kinds = ["ConfigMap", "Secret", "Deployment", "Job"];
    let names = kinds.iter().flat_map(|kind| t.list(kind).into_iter().map(|item| id(&item.with("/kind", *kind))));
    names.map(|name| t.get(&name).without("/metadata/uid").without("/metadata/resourceVersion")).collect()
}

fn file(fixture: &str) -> PathBuf {
    croft_test_tools::repository_root().join(format!("tests/fixtures/{fixture}.json"))
}

fn restore(fixture: &str) -> Tenant {
    let t = tenant_of(fixture);
    for object in &serde_json::from_slice::<Vec<Value>>(&fs::read(file(fixture)).unwrap()).unwrap() {
        if object["kind"] == "Job" {
            // Its selector names its old UID, which the server takes only as a manual one.
            t.create(&object.clone().with("/spec/manualSelector", true));
            t.finish_job(text(&object["metadata"]["name"]), "Succeeded");
        } else {
            t.create(object);
        }
        t.edit_field(&id(object), "/metadata/managedFields", object["metadata"]["managedFields"].clone());
    }
    t
}

#[test]
fn a_synced_chart_counts_as_installed_and_stays_untouched_until_its_inputs_change() {
    let _turn = TURN.lock();
    if let Ok(fixture) = env::var("CROFT_NEW_CHART_FIXTURE") {
        return fs::write(file(&fixture), format!("{:#}\n", record(&fixture))).unwrap();
    }
    for fixture in FIXTURES {
        let t = restore(fixture);
        let (password, mut audit) = (secret_value(&t, "db", "password"), t.audit());
        t.croft.exec(&["diff"]).succeeded();
        t.croft.exec(&["sync", "--wait"]).succeeded();
        chart("old").file("README.md", "No template reads this.").deploy(&t);
        audit.take().object_writes().filter(|request| !request.name.contains("-release-")).assert_none();

        chart("new").commit(&t);
        let runs = run_hooks(&t, t.croft.start(&["sync", "--wait"]));
        assert_eq!(Vec::from_iter(runs.iter().map(|run| &run.image)), ["migrate:1"], "{fixture}");
        assert_eq!(secret_value(&t, "db", "url"), format!("pg://app:{password}@new/db"));
        assert_eq!(t.field("Deployment/web", "/spec/template/metadata/annotations/install"), "false");
        assert!(t.exists("Job/seed"));
        t.assert_settled();
    }
}

#[test]
fn values_that_change_together_with_croft_make_an_upgrade() {
    let _turn = TURN.lock();
    let t = restore(FIXTURES[0]);
    let password = secret_value(&t, "db", "password");
    t.croft.set("render.helm.values", json!({"host": "new", "image": "app:2"}));
    let runs = run_hooks(&t, t.croft.start(&["sync", "--wait"]));
    assert_eq!(Vec::from_iter(runs.iter().map(|run| &run.image)), ["migrate:1"]);
    assert_eq!(secret_value(&t, "db", "url"), format!("pg://app:{password}@new/db"));
}
