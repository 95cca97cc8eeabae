//! Folders with a `Chart.yaml`.

use std::process::Command;
use std::sync::Arc;

use croft_manifests::{Capabilities, Options};
use serde_json::json;

use crate::support::*;

pub fn chart(template: &str) -> Files {
    files(&[("web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0"), ("web/templates/all.yaml", template)])
}

fn depending_on(repository: &str) -> Files {
    let dependency = format!("dependencies: [{{name: db, version: 1.0.0, repository: '{repository}'}}]");
    chart(&config_map("web")).with("web/Chart.yaml", format!("apiVersion: v2\nname: web\nversion: 1.0.0\n{dependency}"))
}

fn with_db(tree: Files, folder: &str) -> Files {
    let tree = tree.with(&format!("{folder}/Chart.yaml"), "apiVersion: v2\nname: db\nversion: 1.0.0");
    tree.with(&format!("{folder}/templates/db.yaml"), config_map("db"))
}

#[test]
fn a_chart_sees_the_settings_and_the_cluster() {
    let data = r#"data:
  values: {{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.d }}
  cluster: {{ .Release.Namespace }} {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "x.io/v1/X" }}"#;
    let tree = chart(&(config_map("{{ .Release.Name }}") + &data.replace("KubeVersion", "KubeVersion.Version")));
    let tree = tree.with("web/values.yaml", "{a: chart, b: chart, c: chart, d: chart}");
    let tree = tree.with("web/one,two.yaml", "{b: first, c: first}").with("envs/prod.yaml", "{c: second, d: second}");
    let mut options = rendering(&["web"]);
    options.helm.release_name = Some("mine".into());
    options.helm.namespace = Some("team".into());
    options.helm.values_files = vec!["one,two.yaml".into(), "envs/prod.yaml".into()];
    options.helm.values = json!({"d": "inline"});
    let cluster = Capabilities { kube_version: "v1.31.4".into(), api_versions: vec!["x.io/v1/X".into()] };
    options.cluster = Some(Arc::new(move || Ok(cluster.clone())));
    let loaded = tree.load(&options);
    let object = object(&loaded, "ConfigMap/mine");
    assert_eq!(object.value()["data"], json!({"values": "chart first second inline", "cluster": "team v1.31.4 true"}));
    assert_eq!((object.source().to_string(), object.from_chart()), ("web/templates/all.yaml".to_owned(), true));
    assert_eq!(loaded.warnings, []);

    options.helm.values_files = vec!["gone.yaml".into()];
    tree.refused(&options, &["web/gone.yaml", "valuesFiles", "does not exist"]);
}

#[test]
fn the_cluster_is_asked_only_for_a_chart_and_its_silence_is_an_error() {
    let options = |path| Options { cluster: Some(Arc::new(|| Err("no answer".into()))), ..rendering(&[path]) };
    assert_eq!(chart("").with("a.yaml", config_map("a")).load(&options("")).objects.len(), 1);
    chart("").refused(&options("web"), &["web/Chart.yaml", "no answer"]);
}

#[test]
fn local_and_vendored_dependencies_are_rendered() {
    for (repository, folder) in
        [("file://../libs/database", "libs/database"), ("oci://example.invalid", "web/charts/x")]
    {
        let loaded = with_db(depending_on(repository), folder).load(&rendering(&["web"]));
        assert_eq!(names(&loaded), ["ConfigMap/db", "ConfigMap/web"]);
        assert_eq!(object(&loaded, "ConfigMap/db").source().to_string(), format!("{folder}/templates/db.yaml"));
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("db/templates")).unwrap();
    std::fs::write(folder.path().join("db/Chart.yaml"), "apiVersion: v2\nname: db\nversion: 1.0.0").unwrap();
    std::fs::write(folder.path().join("db/templates/db.yaml"), config_map("db")).unwrap();
    output_of(Command::new(croft_test_tools::program("helm")).current_dir(&folder).args(["package", "db"]), b"")
        .unwrap();
    let archive = std::fs::read(folder.path().join("db-1.0.0.tgz")).unwrap();
    let packed = depending_on("oci://example.invalid").with("web/charts/db-1.0.0.tgz", archive);
    assert_eq!(names(&packed.load(&rendering(&["web"]))), ["ConfigMap/db", "ConfigMap/web"]);
}

#[test]
fn a_local_dependency_of_another_version_is_an_error() {
    let tree =
        with_db(depending_on("file://../db"), "db").with("db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.1.0");
    let text = tree.refused(&rendering(&["web"]), &["web/Chart.yaml", "dependency db has version 1.1.0, not 1.0.0"]);
    assert!(!text.contains("templates/") && !text.contains("helm template"), "{text}");
}

#[test]
fn missing_dependencies_and_ways_out_of_the_repository_are_errors() {
    let options = rendering(&["web"]);
    for repository in ["https://example.invalid", "file://../gone"] {
        depending_on(repository)
            .refused(&options, &["web/Chart.yaml", "dependency db is missing", "helm dependency build"]);
    }
    depending_on("file://../../outside").refused(&options, &["leads out of the repository"]);
    depending_on("file://.").refused(&options, &["leads back to itself"]);
    chart("").with_link("web/files/key", "/outside").refused(&options, &["web/files/key", "leads out"]);
}

#[test]
fn a_schema_is_checked_unless_it_refers_to_something_outside() {
    let with_schema = |schema: &str| chart(&config_map("a")).with("web/values.schema.json", schema);
    with_schema(r#"{"required": ["image"]}"#).refused(&rendering(&["web"]), &["helm failed", "image"]);
    let outside = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&outside, r#"{"required": ["image"]}"#).unwrap();
    let schema = json!({"$ref": format!("file://{}", outside.path().display())});
    assert_eq!(with_schema(&schema.to_string()).load(&rendering(&["web"])).objects.len(), 1);
}

#[test]
fn install_and_upgrade_hooks_become_waves_and_others_are_listed() {
    let hook = |name: &str, hook: &str, weight: &str| {
        let annotations =
            format!("helm.sh/hook: '{hook}', helm.sh/hook-weight: '{weight}', helm.sh/hook-delete-policy: x");
        format!("{}  annotations: {{{annotations}}}\n---\n", config_map(name))
    };
    let template = [
        hook("first", "pre-install", "-5"),
        hook("heavy", "pre-delete, pre-upgrade", "99999999").replace("ConfigMap", "Job"),
        hook("after", "post-install,post-upgrade", "x"),
        hook("test-{{ randNumeric 5 }}", "test", "0"),
        hook("delete", "pre-delete", "0"),
    ];
    let loaded = chart(&template.concat()).load(&rendering(&["web"]));
    let annotations = |name| object(&loaded, name).value()["metadata"]["annotations"].take();
    assert_eq!(annotations("ConfigMap/first"), json!({"croft.sync/wave": "-2000005"}));
    assert_eq!(annotations("Job/heavy"), json!({"croft.sync/wave": "-1000001", "croft.sync/recreate": "true"}));
    assert_eq!(annotations("ConfigMap/after"), json!({"croft.sync/wave": "2000000"}));
    assert_eq!((loaded.objects.len(), loaded.skipped.len(), loaded.warnings.len()), (3, 2, 0));
}

#[test]
fn output_that_differs_between_renders_is_reported_by_path() {
    let data = "data: {fixed: a, random/key: {{ randAlpha 20 }}, time: '{{ now | unixEpoch }}'}\n---\n";
    let template = config_map("a") + data + &config_map("b") + "---\n" + &config_map("c-{{ randAlpha 20 | lower }}");
    let loaded = chart(&template).load(&rendering(&["web"]));
    let random = object(&loaded, "ConfigMap/a");
    assert_eq!(random.volatile_paths(), ["/data/random~1key", "/data/time"]);
    assert!(object(&loaded, "ConfigMap/b").volatile_paths().is_empty());
    let warnings = shown(&loaded.warnings);
    assert!(warnings.contains("ConfigMap/a differs on each render") && warnings.contains("new name"), "{warnings}");
    assert!(!warnings.contains(random.value()["data"]["random/key"].as_str().unwrap()));
}

#[test]
fn a_failing_template_shows_the_message_of_helm() {
    chart("{{ fail \"no licence\" }}")
        .refused(&rendering(&["web"]), &["helm failed", "templates/all.yaml", "no licence"]);
    chart("apiVersion: v1\nkind: Pod\nmetadata: {}")
        .refused(&rendering(&["web"]), &["web/templates/all.yaml: ", "name"]);
}
