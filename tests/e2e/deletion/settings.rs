//! A setting that changes how objects are found or named holds their deletion. One that picks a version does not.

use croft_tests::prelude::*;

fn sync_with_helm(t: &Tenant) -> Outcome {
    t.croft.start_with_helm(&["sync", "-o", "json"]).wait()
}

#[test]
fn objects_that_vanish_with_render_commands_are_held() {
    let t = Tenant::new();
    t.commit_files(&[
        (".flux.yaml", "{version: 1, commandUpdated: {generators: [{command: cat plain.yaml generated.txt}]}}".into()),
        ("plain.yaml", documents(&[config_map("plain", "1")])),
        ("generated.txt", documents(&config_maps("generated", 8))),
    ]);
    t.croft.set("render.commands", true).sync();
    assert_eq!(t.names("ConfigMap").len(), 9);

    t.croft.set("render.commands", json!(null));
    for _ in 0..2 {
        let sync = t.croft.try_sync();
        assert_eq!(t.names("ConfigMap").len(), 9);
        sync.exited(1).problem_with_reason("Held", &["render.commands"]);
    }
    t.croft.approve();
    t.croft.sync();
    assert_eq!(t.names("ConfigMap"), ["plain"]);
}

#[test]
fn objects_that_a_new_release_name_renames_are_held() {
    let t = Tenant::new();
    t.commit_chart(&documents(&[config_map("{{ .Release.Name }}", "1")]));
    sync_with_helm(&t).succeeded();

    t.croft.set("render.helm.releaseName", "renamed");
    for _ in 0..2 {
        let sync = sync_with_helm(&t);
        assert_eq!(t.names("ConfigMap"), ["app", "renamed"]);
        sync.exited(1).problem_with_reason("Held", &["render.helm.releaseName"]);
    }
    t.croft.approve();
    sync_with_helm(&t).succeeded();
    assert_eq!(t.names("ConfigMap"), ["renamed"]);
}

#[test]
fn new_helm_value_prunes_as_usual() {
    let t = Tenant::new();
    t.commit_chart(&documents(&[config_map("{{ .Values.name }}", "1")]));
    for name in ["first", "second"] {
        t.croft.set("render.helm.values.name", name);
        sync_with_helm(&t).succeeded();
        assert_eq!(t.names("ConfigMap"), [name]);
    }
}

#[test]
fn new_branch_or_tag_prunes_as_usual() {
    let t = Tenant::new();
    t.croft.set("git.branch", "main");
    t.deploy(&[config_map("on-main", "1")]);
    t.git(&["checkout", "--quiet", "-b", "next"]);
    t.croft.set("git.branch", "next");
    t.deploy(&[config_map("on-next", "1")]);
    assert_eq!(t.names("ConfigMap"), ["on-next"]);

    t.commit(&[config_map("tagged", "1")]);
    t.git(&["tag", "v1"]);
    t.croft.set("git.branch", "").set("git.tag", "v1").sync();
    assert_eq!(t.names("ConfigMap"), ["tagged"]);
}
