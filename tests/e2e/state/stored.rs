//! Namespaces as released versions left them, in `tests/fixtures/`. Every later version must open each one.
//!
//! Never change a fixture. For a new format, add one: `CROFT_NEW_FIXTURE=format-2 cargo test state::stored::`.

use std::sync::Mutex;
use std::{env, fs};

use croft_test_git::FileServer;
use croft_tests::prelude::*;

/// A fixture's namespace has a fixed name, so the tests take turns.
static TURN: Mutex<()> = Mutex::new(());

/// The namespace's name is part of the marks, and the URL is part of the state, so both are fixed.
fn tenant(fixture: &str) -> Tenant {
    let t = Tenant::of(Namespace::named(&Plane::shared(), fixture), &Rights::Admin);
    std::os::unix::fs::symlink(t.work_tree(), t.croft.dir().join("repository")).unwrap();
    t.croft.set("git.url", "./repository").set("sync.maxDeletions", 1);
    t
}

/// Plain members, a Secret with a keyed digest, a tolerated edit, a Job that its TTL removed, and a hold.
fn record(fixture: &str) -> Value {
    let t = tenant(fixture);
    let manifests = [
        config_map("plain", "1"),
        config_map("tolerated", "1").annotated("croft.sync/drift", "tolerate"),
        secret("token", "not a real one"),
        deployment("web", "app:1"),
        job("migrate", "app:1").with("/spec/ttlSecondsAfterFinished", 0),
    ];
    t.deploy(&[&manifests[..], &config_maps("held", 2)].concat());
    t.finish_job("migrate", "Succeeded");
    t.wait_until_gone("Job/migrate");
    t.edit_field("ConfigMap/tolerated", "/data/key", "by hand");
    t.deploy_fails(&manifests);

    json!({"manifests": manifests, "live": live(&t)})
}

fn live(t: &Tenant) -> Vec<Value> {
    let ids = |kind| t.list(kind).into_iter().map(move |item| id(&item.with("/kind", kind)));
    let all = ["ConfigMap", "Secret", "Deployment"].into_iter().flat_map(ids);
    all.map(|id| t.get(&id).without("/metadata/uid").without("/metadata/resourceVersion")).collect()
}

fn restore(fixture: &str, stored: &Value) -> Tenant {
    let t = tenant(fixture);
    for object in items(&stored["live"]) {
        t.create(object);
        t.edit_field(&id(object), "/metadata/managedFields", object["metadata"]["managedFields"].clone());
    }
    t
}

fn assert_opens(fixture: &str, stored: &Value) {
    let t = restore(fixture, stored);
    t.croft.status().exited(1).mentions(&["ConfigMap/held-00"]);

    let mut audit = t.audit();
    let sync = t.deploy_fails(items(&stored["manifests"]));
    assert_eq!(items(&sync.mentions(&["ConfigMap/held-00", "sync.maxDeletions"]).json()["problems"]).len(), 1);
    audit.take().object_writes().assert_none();

    t.croft.approve();
    t.croft.sync().reported("ConfigMap/tolerated", &[]);
    assert_eq!(t.names("ConfigMap"), ["plain", "tolerated"]);
    assert_eq!(audit.take().object_writes().len(), 2);
}

#[test]
fn stored_namespaces_open_with_no_object_written_and_nothing_forgotten() {
    let _turn = TURN.lock();
    let folder = croft_test_tools::repository_root().join("tests/fixtures");
    if let Ok(fixture) = env::var("CROFT_NEW_FIXTURE") {
        fs::write(folder.join(format!("{fixture}.json")), format!("{:#}\n", record(&fixture))).unwrap();
    }
    for fixture in (1..).map(|format| format!("format-{format}")) {
        let Ok(stored) = fs::read(folder.join(format!("{fixture}.json"))) else {
            return assert_ne!(fixture, "format-1", "the fixtures are missing");
        };
        assert_opens(&fixture, &serde_json::from_slice(&stored).unwrap());
    }
}

#[test]
fn job_that_the_first_format_recorded_counts_as_succeeded_and_opens_a_later_wave() {
    let _turn = TURN.lock();
    let file = croft_test_tools::repository_root().join("tests/fixtures/format-1.json");
    let stored: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let t = restore("format-1", &stored);
    t.commit(&[items(&stored["manifests"]), &[config_map("later", "1").annotated("croft.sync/wave", "1")]].concat());
    t.croft.approve();
    let mut audit = t.audit();
    t.croft.exec(&["sync", "--wait"]).succeeded();
    assert!(t.exists("ConfigMap/later"));
    assert_eq!(t.croft.status().succeeded().json()["health"], "Healthy");
    audit.take().creations("jobs").assert_none();
}

/// An app that takes a file from a remote, and one whose objects outlive it.
fn commit_apps(t: &Tenant, server: &FileServer, apps: &[&str]) {
    let remote = json!({"url": "https://files.example", "mirror": server.url()});
    t.croft.set("render.expand", "flux").set("git.path", "cluster").set("remotes", json!([remote]));
    fs::write(server.path().join("remote.yaml"), documents(&[config_map("remote", "1")])).unwrap();
    let app = |name: &&str| {
        let source = json!({"kind": "GitRepository", "name": "flux-system"});
        let spec = json!({"path": name, "prune": *name == "fetching", "sourceRef": source});
        object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name).with("/spec", spec)
    };
    t.commit_files(&[
        ("cluster/apps.yaml", documents(&Vec::from_iter(apps.iter().map(app)))),
        ("fetching/kustomization.yaml", "resources: [https://files.example/remote.yaml]".into()),
        ("lasting/a.yaml", documents(&[config_map("lasting", "1")])),
    ]);
}

#[test]
fn stored_apps_pins_and_a_freeze_open_with_no_object_written_and_nothing_forgotten() {
    const FIXTURE: &str = "format-1-apps";
    let (file, server) =
        (croft_test_tools::repository_root().join(format!("tests/fixtures/{FIXTURE}.json")), FileServer::plain());
    if !file.exists() && env::var_os("CROFT_NEW_APPS_FIXTURE").is_some() {
        let t = tenant(FIXTURE);
        t.croft.give(&["kustomize"]);
        commit_apps(&t, &server, &["fetching", "lasting"]);
        t.croft.sync();
        t.croft.exec(&["freeze", "--reason", "stored"]).succeeded();
        fs::write(&file, format!("{:#}\n", json!({"live": live(&t)}))).unwrap();
    }
    let t = restore(FIXTURE, &serde_json::from_slice(&fs::read(file).unwrap()).unwrap());
    t.croft.give(&["kustomize"]);
    t.croft.exec(&["status"]).mentions(&["Frozen", "stored", "files.example/remote.yaml", "/fetching", "/lasting"]);
    t.croft.exec(&["resume", "--freeze"]).succeeded();
    let mut audit = t.audit();
    commit_apps(&t, &server, &["fetching"]);
    t.croft.sync();
    assert_eq!(audit.take().object_writes().lines(), ["patch configmaps/lasting"]);
    assert_eq!(t.names("ConfigMap"), ["lasting", "remote"]);
}
