//! Kustomize's `helmCharts`, held against `kustomize build --enable-helm`.

use super::patched_releases::Cluster;
use super::*;

const FACTS: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n  \
    {{ if ne .Release.Name \"bare\" }}namespace: {{ .Release.Namespace }}{{ end }}\ndata:\n  \
    values: {{ toJson .Values | quote }}\n  api: '{{ .Capabilities.APIVersions.Has \"x.io/v1\" }}'\n  \
    old: '{{ eq .Capabilities.KubeVersion.Minor \"29\" }}'\n---\napiVersion: v1\nkind: Secret\n\
    metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}\nstringData: {a: b}";
const CHART: [(&str, &str); 5] = [
    ("Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}"),
    ("values.yaml", "a: default\nb: {c: default, d: default}\nlist: [1, 2]\ngone: default\nblank: default"),
    ("values-large.yaml", "a: large"),
    ("templates/facts.yaml", FACTS),
    ("crds/a.yaml", "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a.x.io}}"),
];

fn with_chart_at(tree: Files, folder: &str) -> Files {
    CHART.iter().fold(tree, |tree, (path, text)| tree.with(&format!("{folder}/{path}"), text))
}

fn as_kustomize_builds(tree: &Files, path: &str) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    tree.write_to(folder.path());
    let built = output_of(&mut run("kustomize", folder.path(), &["build", "--enable-helm", path]), b"").unwrap();
    sorted(&Files::default().with("a.yaml", built).load(&paths(&[])))
}

#[test]
fn values_names_and_capabilities_are_those_that_kustomize_gives() {
    let inline = "valuesInline: {a: inline, b: {c: inline, e: null}, list: [3], gone: null}";
    let kustomization = format!(
        "helmGlobals: {{chartHome: home}}\nnamespace: team\nhelmCharts:\n\
         - {{name: db, includeCRDs: true, {inline}}}\n\
         - {{name: db, releaseName: bare, valuesFile: v.yaml, {inline}, additionalValuesFiles: [w.yaml]}}\n\
         - {{name: db, nameTemplate: '{{{{ \"MERGE\" | lower }}}}', valuesFile: v.yaml, {inline}, valuesMerge: merge}}\n\
         - {{name: db, releaseName: replace, valuesFile: absent.yaml, {inline}, valuesMerge: replace, namespace: own}}\n\
         - {{name: db, releaseName: file, valuesFile: v.yaml, kubeVersion: 1.29.0, apiVersions: [x.io/v1]}}\n\
         patches:\n- {{target: {{kind: Secret}}, patch: '- {{op: replace, path: /stringData/a, value: patched}}'}}\n\
         - {{target: {{name: file}}, patch: '- {{op: replace, path: /metadata/annotations, value: {{a: b}}}}'}}"
    );
    let values = "a: file\nb:\n  d: null\nblank:\nswitch: on\nlist: [4]";
    let tree = files(&[("kustomization.yaml", &kustomization), ("v.yaml", values), ("w.yaml", "b: {c: last}")]);
    let (tree, mut options) = (with_chart_at(tree, "home/db"), rendering(&[]));
    options.helm.values = serde_json::json!({"not": "for these"});
    let expected = as_kustomize_builds(&tree, ".");
    assert_eq!(sorted(&tree.load(&options)), expected);

    let Contents { objects, releases, .. } = Cluster::default().release(&tree, &options, &Servers::default());
    let is_no_secret = |object: &Value| object["kind"] != "Secret";
    let hosted = sorted(&Loaded { objects, ..Loaded::default() });
    assert!(hosted.iter().all(|object| is_no_secret(object) || object["data"]["a"] == "cGF0Y2hlZA=="));
    assert_eq!(
        Vec::from_iter(hosted.into_iter().filter(is_no_secret)),
        Vec::from_iter(expected.into_iter().filter(is_no_secret))
    );
    let known_as = Vec::from_iter(releases.iter().map(|released| released.id.name.as_str()));
    assert_eq!(known_as, ["release-name.db", "bare", "name-template.db", "replace", "file"]);
}

#[test]
fn charts_of_bases_components_and_generators_get_the_namespace_that_kustomize_gives() {
    let generator = |name| {
        format!(
            "{{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {{name: {name}}}, name: db, releaseName: {name}}}"
        )
    };
    let top = format!(
        "namespace: top\nresources: [../a, ../b]\ncomponents: [../part]\ngenerators: [g.yaml, '{}']",
        generator("inline")
    );
    let tree = files(&[
        ("top/kustomization.yaml", &top),
        ("top/g.yaml", &generator("generated")),
        ("a/kustomization.yaml", "namespace: a\nresources: [../middle]"),
        ("b/kustomization.yaml", "nameSuffix: -b\nresources: [../middle]"),
        ("middle/kustomization.yaml", "resources: [../base]"),
        (
            "base/kustomization.yaml",
            "helmChartInflationGenerator: [{chartName: db, releaseName: shared, valuesLocal: {a: old}}]",
        ),
        (
            "part/kustomization.yaml",
            "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nhelmCharts: [{name: db}]",
        ),
    ]);
    let tree = ["top", "base", "part"].iter().fold(tree, |tree, at| with_chart_at(tree, &format!("{at}/charts/db")));
    let loaded = tree.load(&rendering(&["top"]));
    assert_eq!(sorted(&loaded), as_kustomize_builds(&tree, "top"));
    let shared = object(&loaded, "a/ConfigMap/shared");
    assert_eq!(shared.source().to_string(), "base/charts/db/templates/facts.yaml");
    assert_eq!(shared.origin(), &Origin::Kustomization { folder: "top".into() });
    assert_ne!(shared.release_origin(), object(&loaded, "top/ConfigMap/shared-b").release_origin());
}

#[test]
fn a_fetched_chart_in_a_remote_base_renders_as_one_that_kustomize_has_pulled() {
    let text = format!(
        "helmCharts:\n- {{name: db, version: 1.0.0, repo: '{CHARTS}', releaseName: a, valuesInline: {{gone: null}}}}\n\
         - {{name: db, version: 1.0.0, repo: '{CHARTS}', releaseName: b, valuesFile: charts/db-1.0.0/db/values-large.yaml}}"
    );
    let base = files(&[("kustomization.yaml", &text)]);
    let servers = Servers::default().with_chart("db", "1.0.0", &CHART).with_repository("*", base.clone());
    let loaded = servers.load(&files(&[("kustomization.yaml", "resources: [github.com/a/b]")]), &rendering(&[]));
    assert_eq!(sorted(&loaded), as_kustomize_builds(&with_chart_at(base, "charts/db-1.0.0/db"), "."));
}

#[test]
fn a_new_version_or_new_values_run_helm_for_that_chart_alone() {
    let servers = Servers::default().with_chart("db", "1.0.0", &CHART[1..]).with_chart("db", "1.1.0", &CHART[1..]);
    let tree = |version, value, rest| {
        let chart = format!("name: db, repo: '{CHARTS}', releaseName");
        let text = format!(
            "{rest}\nhelmCharts:\n- {{{chart}: one, version: {version}}}\n- {{{chart}: two, version: 1.0.0, valuesInline: {{a: {value}}}}}"
        );
        files(&[("kustomization.yaml", &text)])
    };
    let commits: [(_, &[&str]); 5] = [
        (tree("1.0.0", "x", ""), &["one", "two"]),
        (tree("1.0.0", "x", ""), &[]),
        (tree("1.1.0", "x", ""), &["one"]),
        (tree("1.1.0", "y", ""), &["two"]),
        (tree("1.1.0", "y", "\n\nnamePrefix: p-"), &[]),
    ];
    let (folder, mut loader, mut cluster) = (tempfile::tempdir().unwrap(), Loader::default(), Cluster::default());
    let (options, runs) = watching(folder.path());
    let charts_run = || Vec::from_iter(runs().into_iter().filter(|name| name != "kustomize"));
    for (tree, expected) in commits {
        servers.load_with(&mut loader, &tree, &options);
        assert_eq!(charts_run(), expected);
        cluster.release(&tree, &options, &servers);
        assert_eq!(charts_run(), expected);
        assert_eq!(servers.take_asked().len(), 4);
    }
}

#[test]
fn settings_that_cannot_work_are_errors_at_their_line() {
    let cases = [
        ("name: db, valueFile: a", "no key `valueFile`"),
        ("name: db, version: 1.10", "`version` has the wrong type"),
        ("name: db, includeCRDs: sure", "`includeCRDs` has the wrong type"),
        ("name: db, valuesFile: absent.yaml", "absent.yaml does not exist"),
        ("name: db, additionalValuesFiles: [../out.yaml]", "leads out"),
        ("name: db, valuesFile: 'https://f.invalid/page.yaml'", "holds a web server's error"),
        ("name: db, valuesMerge: both", "`valuesMerge`"),
        ("name: db, nameTemplate: 'db-{{ randAlpha 4 }}'", "another name each time"),
        ("name: other", "no charts/other/Chart.yaml"),
        ("repo: 'https://a.invalid'", "has no `name`"),
    ];
    let servers = Servers::default().with_file("https://f.invalid/page.yaml", "<html></html>");
    for (fields, cause) in cases {
        let tree =
            with_chart_at(files(&[("kustomization.yaml", &format!("helmCharts:\n- {{{fields}}}"))]), "charts/db");
        servers.refuse(&tree, &no_programs(), &["kustomization.yaml:2", cause]);
    }
}
