//! The waves, hooks and sync options of Argo CD's Applications, and taking over a tree of them.

use croft_tests::prelude::*;

use super::flux_tree::{Files, folder, workload};
use crate::helm::chart::{Chart, hook, secret_of, secret_value, template};
use crate::helm::oracle::run_hooks;

fn tenant() -> Tenant {
    let t = Tenant::new();
    t.croft.give(&["helm"]);
    t.croft.set("render.expand", json!(["argocd"])).set("git.path", "cluster");
    t
}

/// For the folder of its own name.
fn application(t: &Tenant, name: &str) -> Value {
    let spec = json!({
        "project": "default",
        "source": {"repoURL": t.git_url(), "path": name},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": t.name},
        "syncPolicy": {"automated": {"prune": true, "selfHeal": true}},
    });
    object("argoproj.io/v1alpha1", "Application", name).with("/metadata/namespace", "argocd").with("/spec", spec)
}

fn marked(object: Value, mark: &str, value: &str) -> Value {
    object.annotated(&format!("argocd.argoproj.io/{mark}"), value)
}

#[test]
fn waves_order_applications_and_each_sync_runs_its_own_hooks() {
    let t = tenant();
    let commit = |shop: &str, other: &str| {
        let in_wave = |name, wave| marked(application(&t, name), "sync-wave", wave);
        let migrate = marked(job("migrate", "migrate:1"), "hook", "PreSync");
        let objects = [
            marked(migrate, "hook-delete-policy", "HookSucceeded"),
            marked(config_map("shop", shop).with("/immutable", true), "sync-options", "Force=true,Replace=true"),
            marked(job("smoke", "smoke:1"), "hook", "PostSync"),
            marked(config_map("alarm", "1"), "hook", "SyncFail"),
        ];
        let spared = (shop == "1").then(|| marked(config_map("spared", "1"), "sync-options", "Prune=false"));
        let files = [
            folder("cluster", &[application(&t, "root")]),
            folder("root", &[in_wave("db", "-1"), in_wave("shop", "1"), in_wave("other", "1")]),
            folder("db", &[workload("db")]),
            folder("shop", &objects),
            folder("shop", spared.as_slice()),
            folder("other", &[config_map("other", other)]),
        ];
        t.commit_files(&files.concat());
    };
    let runs = |sync| Vec::from_iter(run_hooks(&t, sync).into_iter().map(|run| run.image));
    let values = || ["shop", "other"].map(|name| t.field(&format!("ConfigMap/{name}"), "/data/key"));
    commit("1", "1");
    let sync = t.croft.start(&["sync", "--wait"]);
    let pods = t.wait_for_pods("db");
    wait_until("the wait is stored", || t.exists(STATE) && t.stored_status().to_string().contains("must wait for"));
    assert!(!t.exists("Job/migrate") && !t.exists("ConfigMap/other"));
    t.make_ready(&pods[0]);
    assert_eq!(runs(sync), ["migrate:1", "smoke:1"]);
    assert!(!t.exists("Job/migrate") && t.exists("Job/smoke"));

    commit("1", "2");
    assert_eq!(runs(t.croft.start(&["sync", "--wait"])), [""; 0]);
    commit("2", "2");
    assert_eq!(runs(t.croft.start(&["sync", "--wait"])), ["migrate:1", "smoke:1"]);
    assert!(t.exists("ConfigMap/spared") && !t.exists("ConfigMap/alarm"));

    commit("3", "3");
    let sync = t.croft.start(&["sync", "--wait"]);
    t.wait_for_object("Job/migrate");
    t.finish_job("migrate", "Failed");
    sync.wait().exited(1).mentions(&["Application/argocd/shop", "Job/migrate"]);
    assert_eq!(values(), ["2", "3"]);
    assert!(t.exists("ConfigMap/alarm"));
}

#[test]
fn an_application_below_the_adopted_one_keeps_its_charts_password_and_is_pruned_afterwards() {
    let t = tenant();
    let labelled = |object: Value| object.labelled("app.kubernetes.io/instance", "shop");
    let (web, old) = (labelled(deployment("web", "app:1")), labelled(config_map("old", "1")));
    let password = "AsArgoRenderedItLastTime";
    let live =
        [web.clone(), old.clone(), labelled(object("v1", "Secret", "db").with("/stringData/password", password))];
    t.kubectl(&["apply", "--field-manager=argocd-controller", "-f", "-"], &documents(&live)).succeeded();
    let commit = |objects: &[Value]| {
        let migrate = template(hook(job("migrate", "migrate:1"), "pre-upgrade"));
        let chart = Chart::of(&[&migrate, &documents(objects)])
            .file("templates/secret.yaml", secret_of("db", &["password: {{ randAlphaNum 24 }}"]));
        let apps: Files =
            [folder("cluster", &[application(&t, "root")]), folder("root", &[application(&t, "shop")])].concat();
        let apps = apps.into_iter().map(|(path, text)| (path, text.into_bytes()));
        t.commit_files(&Vec::from_iter(apps.chain(chart.files_in("shop/"))));
    };
    commit(&[web.clone(), old]);
    let essence = || (t.uid("Deployment/web"), t.field("Deployment/web", "/spec"), secret_value(&t, "db", "password"));
    let (before, mut audit) = (essence(), t.audit());
    t.croft.sync_fails().problem("Secret/db", &["OwnedByOther", "sync.adopt: [argocd:shop]"]);
    audit.take().creations("jobs").assert_none();

    t.croft.set("sync.adopt", json!(["argocd:root"]));
    let runs = run_hooks(&t, t.croft.start(&["sync", "--wait"]));
    assert_eq!((runs.len(), essence()), (1, before));
    assert!(!t.croft.sync().output().contains("marked again"));
    commit(&[web]);
    run_hooks(&t, t.croft.start(&["sync", "--wait"]));
    assert!(!t.exists("ConfigMap/old"));
}
