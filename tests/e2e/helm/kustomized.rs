//! The charts of a kustomization are releases, and Kustomize patches them.

use croft_tests::prelude::*;

use super::chart::*;
use super::oracle::run_hooks;

const NONE: [&str; 0] = [];

fn kustomizing() -> Tenant {
    let t = Tenant::new();
    t.croft.give(&["helm", "kustomize"]);
    t
}

fn commit(t: &Tenant, chart: &Chart, kustomization: &str) {
    let mut files = chart.files_in("charts/app/");
    files.push(("kustomization.yaml".into(), kustomization.into()));
    t.commit_files(&files);
}

#[test]
fn each_release_keeps_its_own_password_through_commits_and_patches() {
    let t = kustomizing();
    let data = ["password: {{ randAlphaNum 24 }}", "host: {{ .Values.host }}", "user: chart"];
    let chart = Chart::of(&[&secret_of("{{ .Release.Name }}", &data)]);
    let deploy = |host: &str, rest: &str| {
        let charts = format!("helmCharts:\n- {{name: app, releaseName: db, valuesInline: {{host: {host}}}}}");
        commit(&t, &chart, &format!("namePrefix: p-\n{charts}\n{rest}"));
        t.croft.sync();
    };
    let cache = "- {name: app, releaseName: cache, valuesInline: {host: own}}";
    deploy("old", cache);
    let passwords = || ["p-db", "p-cache"].map(|name| secret_value(&t, name, "password"));
    let first = passwords();
    assert_ne!(first[0], first[1]);

    let patch = "patches: [{target: {name: db}, patch: '- {op: replace, path: /stringData/user, value: patched}'}]";
    let mut audit = t.audit();
    deploy("new", &format!("{cache}\n{patch}"));
    let writes = audit.take().object_writes().lines();
    assert_eq!(Vec::from_iter(writes.iter().filter(|line| line.contains("/p-"))), ["patch secrets/p-db"]);
    assert_eq!(passwords(), first);
    assert_eq!(["host", "user"].map(|key| secret_value(&t, "p-db", key)), ["new", "patched"]);
    assert_eq!(records(&t).len(), 2);

    t.delete("Secret/p-db");
    t.croft.sync();
    assert_eq!(passwords(), first);
}

#[test]
fn hooks_run_in_their_patched_order_once_for_each_revision() {
    let t = kustomizing();
    let run = |name: &str, events| template(hook(job(name, &format!("{name}:1")), events));
    let hooks = [run("a", "pre-install"), run("b", "pre-install,pre-upgrade"), run("c", "post-install,post-upgrade")];
    let chart = Chart::of(&[&config_map_of("settings", &["version: v{{ .Values.version }}"]), &hooks.join("\n---\n")]);
    let deploy = |version: u32, rest: &str| {
        let weight =
            "{apiVersion: batch/v1, kind: Job, metadata: {name: a, annotations: {helm.sh/hook-weight: \"5\"}}}";
        let charts = format!("helmCharts: [{{name: app, releaseName: app, valuesInline: {{version: {version}}}}}]");
        commit(&t, &chart, &format!("nameSuffix: -x\n{charts}\npatches: [{{patch: '{weight}'}}]\n{rest}"));
        Vec::from_iter(run_hooks(&t, t.croft.start(&["sync"])).into_iter().map(|run| run.image))
    };
    assert_eq!(deploy(1, ""), ["b:1", "a:1", "c:1"]);
    assert_eq!(deploy(1, "configMapGenerator: [{name: unrelated}]"), NONE);
    assert_eq!(deploy(2, ""), ["b:1", "c:1"]);
    assert_eq!(t.field("ConfigMap/settings-x", "/data/version"), "v2");
    assert_eq!(deploy(2, "images: [{name: b, newTag: '2'}]"), ["b:2", "c:1"]);
    assert_eq!(t.names("Job"), ["a-x", "b-x", "c-x"]);
}
