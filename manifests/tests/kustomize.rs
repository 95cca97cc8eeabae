//! Folders with a kustomization file.

use croft_manifests::{Options, Origin, kustomization_files};

use crate::support::*;

fn overlays() -> Files {
    files(&[
        ("base/kustomization.yaml", "resources: [all.yaml]\nconfigMapGenerator:\n- {name: env, files: [key=env.txt]}"),
        ("base/all.yaml", &format!("{}---\n{}", config_map("web"), config_map("web-extra"))),
        ("base/env.txt", "text"),
        ("base/unused.yaml", "{{ not yaml"),
        ("envs/prod/kustomization.yaml", "namePrefix: prod-\nresources: [../../base]\npatches: [{path: patch.yaml}]"),
        ("envs/prod/patch.yaml", &(config_map("web") + "data: {patched: 'yes'}")),
    ])
}

#[test]
fn an_overlay_is_built_and_each_object_names_the_file_it_started_in() {
    let loaded = overlays().load(&rendering(&["envs/prod"]));
    let sources: Vec<_> = loaded.objects.iter().map(|object| object.source().to_string()).collect();
    assert_eq!(sources, ["base/kustomization.yaml:3", "base/all.yaml:1", "base/all.yaml:6"]);
    assert_eq!(loaded.objects[1].value()["data"]["patched"], "yes");
    assert_eq!(loaded.objects[1].origin(), &Origin::Kustomization { folder: "envs/prod".into() });
    assert_eq!(
        kustomization_files(&overlays(), "envs/prod").unwrap(),
        [
            "envs/prod/kustomization.yaml",
            "base/all.yaml",
            "base/env.txt",
            "base/kustomization.yaml",
            "envs/prod/patch.yaml"
        ]
    );
}

#[test]
fn a_path_above_builds_only_what_nothing_refers_to_and_loads_the_plain_files() {
    let tree = overlays().with("plain.yaml", config_map("plain")).with("base/old/kustomization.yaml", "{}");
    let tree = tree.with("parts/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component");
    let loaded = tree.load(&rendering(&[]));
    assert_eq!(names(&loaded)[2..], ["ConfigMap/prod-web", "ConfigMap/prod-web-extra"]);
    assert_eq!(names(&loaded)[0], "ConfigMap/plain");
    assert_eq!(skipped(&loaded), ["base/old", "parts"]);
}

#[test]
fn overlays_that_share_a_base_or_collide_are_refused_with_the_paths_to_choose_from() {
    let tree = overlays().with("envs/test/kustomization.yaml", "namePrefix: test-\nresources: [../../base]");
    for path in ["", "envs"] {
        tree.refused(&rendering(&[path]), &["share the base base", "`git.path`", "envs/prod, envs/test"]);
    }
    assert_eq!(tree.load(&rendering(&["envs/prod", "envs/test"])).objects.len(), 6);

    let generator = "configMapGenerator: [{name: same}]";
    let colliding = files(&[("a/kustomization.yaml", generator), ("b/kustomization.yml", generator)]);
    colliding.refused(&rendering(&[]), &["ConfigMap/same", "`git.path`", "a, b"]);
}

#[test]
fn kustomizations_that_refer_to_each_other_are_an_error_and_not_an_empty_result() {
    let tree = files(&[("a/kustomization.yaml", "resources: [../b]"), ("b/kustomization.yaml", "resources: [../a]")]);
    tree.refused(&rendering(&[]), &["refers to itself"]);
}

#[test]
fn remote_references_plugins_and_paths_out_are_refused_before_anything_runs() {
    let no_programs = Options { search_path: Some("".into()), ..Options::default() };
    let cases = [
        ("resources:\n- https://example.invalid/a.yaml", "remote"),
        ("RESOURCES:\n- github.com/example/example//base?ref=v1", "remote"),
        ("components:\n- git@example.invalid:a/b.git", "remote"),
        ("patches:\n- path: http://example.invalid/patch.yaml", "remote"),
        ("secretGenerator:\n- files: [a=https://example.invalid/a]", "remote"),
        (
            "transformers:\n- '{apiVersion: builtin, kind: PatchTransformer, path: \"https://example.invalid\"}'",
            "remote",
        ),
        ("generators:\n- '{apiVersion: example.com/v1, kind: Exec}'", "plugins"),
        ("helmCharts:\n- {name: web, repo: https://example.invalid}", "remote"),
        ("resources:\n- ../outside", "leads out of the repository"),
        ("configMapGenerator:\n- envs: [/outside]", "leads out of the repository"),
        ("resources:\n- missing/../../outside", "after a name"),
        ("resources:\n- link", "leads out of the repository"),
    ];
    for (text, cause) in cases {
        let tree = files(&[("kustomization.yaml", text)]).with_link("link", "../outside");
        tree.refused(&no_programs, &["kustomization.yaml:2", cause]);
    }
}

#[test]
fn components_links_builtin_transformers_and_utf16_work() {
    let two = format!("\u{feff}{}---\n{}", config_map("a"), config_map("b"));
    let tree = files(&[
        ("app/kustomization.yaml", "resources: [base]\ncomponents: [../part]\ntransformers: [config/patch.yaml]"),
        ("app/config/patch.yaml", "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: p.yaml}"),
        ("app/p.yaml", &(config_map("a") + "data: {k: v}")),
        ("part/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnameSuffix: -x"),
        ("real/Kustomization", "resources: [two.yaml]"),
    ]);
    let loaded = tree.with_link("app/base", "../real").with("real/two.yaml", utf16(&two, u16::to_le_bytes));
    let loaded = loaded.load(&rendering(&["app/kustomization.yaml"]));
    assert_eq!(names(&loaded), ["ConfigMap/a-x", "ConfigMap/b-x"]);
    assert_eq!(loaded.objects[0].value()["data"]["k"], "v");
}

#[test]
fn a_failed_build_shows_the_message_of_kustomize_and_the_broken_line() {
    let missing = overlays().with("base/kustomization.yaml", "resources: [gone.yaml]");
    let message =
        missing.refused(&rendering(&["envs/prod"]), &["envs/prod/kustomization.yaml: kustomize failed", "gone.yaml"]);
    assert!(!message.contains("croft-render-"), "{message}");
    overlays()
        .with("base/all.yaml", "a: b\nc: d: e")
        .refused(&rendering(&["base"]), &["kustomize failed", "base/all.yaml:2"]);
}

#[test]
fn an_empty_kustomization_is_known_by_its_own_file() {
    assert_eq!(kustomization_files(&files(&[("a/kustomization.yaml", "")]), "a").unwrap(), ["a/kustomization.yaml"]);
}
