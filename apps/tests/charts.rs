//! A chart as an app's release.

use croft_manifests::{FetchedChart, HookPhase, Object, Role};

use crate::support::*;

const TEMPLATE: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  release: {{ .Release.Namespace }} {{ .Release.Revision }} {{ .Release.IsInstall }}
  value: {{ .Values.value | default "none" | quote }}
  random: {{ randAlphaNum 12 | quote }}
  found: {{ not (empty (lookup "v1" "ConfigMap" "shop" "looked-up")) | quote }}
"#;

fn hook(name: &str, events: &str) -> String {
    format!(
        "---\napiVersion: batch/v1\nkind: Job\nmetadata: {{name: {name}, annotations: {{helm.sh/hook: '{events}'}}}}\n\
         spec: {{template: {{spec: {{containers: [{{name: c, image: 'job:1'}}]}}}}}}\n"
    )
}

fn data(object: &Object, key: &str) -> String {
    object.value()["data"][key].as_str().unwrap().to_owned()
}

#[test]
fn releases_of_one_name_in_two_namespaces_keep_their_own_values_and_revisions() {
    let release = |name, value| helm_release(name, &["releaseName: web", &format!("values: {{value: {value}}}")]);
    let root = |value| release("a", "one") + &release("b, namespace: other", value);
    let mut instance =
        Instance::new(&[CHART, ("chart/templates/a.yaml", TEMPLATE), ("root/a.yaml", &root("one"))]).with_host();
    let first = instance.load_all();
    let [a, b] = ["shop/ConfigMap/web", "other/ConfigMap/web"];
    assert_ne!(data(first.object(a), "random"), data(first.object(b), "random"));
    assert_ne!(first.object(a).release_origin(), first.object(b).release_origin());
    assert_eq!((first.app("a").version.as_deref(), &*data(first.object(a), "found")), (Some("1.10.0"), "true"));

    instance.take_runs();
    instance.restart().put("README.md", "other").load_all();
    assert_eq!(instance.take_runs().len(), 0);

    let second = instance.put("root/a.yaml", root("two")).load_all();
    assert_eq!([a, b].map(|name| data(second.object(name), "release")), ["shop 1 true", "other 2 false"]);
    assert_eq!(data(second.object(b), "random"), data(first.object(b), "random"));

    let clash = root("two") + &release("c", "one");
    instance.put("root/a.yaml", clash).load().with_unknown(&[("a", "Release/shop/c has"), ("c", "Release/shop/a has")]);
}

#[test]
fn post_renderers_run_in_turn_and_hooks_keep_their_roles() {
    let images = |from, to| format!("- kustomize: {{images: [{{name: {from}, newName: {to}}}]}}");
    let patch = "- kustomize: {patches: [{target: {kind: ConfigMap}, patch: '- {op: replace, path: /data/value, value: patched}'}]}";
    let release = |strategy: &str| {
        helm_release("a", &[strategy, "postRenderers:", &images("job", "mid"), &images("mid", "last"), patch])
    };
    for (strategy, image) in [("combined", "last:1"), ("nohooks", "job:1")] {
        let commit = Instance::new(&[
            CHART,
            ("chart/templates/a.yaml", &(TEMPLATE.to_owned() + &hook("migrate", "pre-install"))),
            ("root/a.yaml", &release(&format!("postRenderStrategy: {strategy}"))),
        ])
        .with_host()
        .load_all();
        let job = commit.object("Job/migrate");
        assert!(job.json().contains(image) && matches!(job.role(), Role::RunHook { .. }), "{}", job.json());
        assert_eq!(
            (job.hook_step().unwrap().phase, job.release_origin()),
            (HookPhase::Pre, &commit.0.releases[0].origin)
        );
        assert_eq!(data(commit.object("ConfigMap/a"), "value"), "patched");
        assert_eq!(commit.object("ConfigMap/a").source().to_string(), "chart/templates/a.yaml");
    }
}

#[test]
fn hooks_and_definitions_can_be_switched_off() {
    let definition =
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a.b.example}}";
    let release = |value| {
        helm_release("a", &["install: {disableHooks: true, crds: Skip}", &format!("values: {{value: {value}}}")])
    };
    let mut instance = Instance::new(&[
        CHART,
        ("chart/crds/a.yaml", definition),
        ("chart/templates/a.yaml", &(TEMPLATE.to_owned() + &hook("migrate", "pre-install,pre-upgrade"))),
        ("root/a.yaml", &release("one")),
    ])
    .with_host();
    assert_eq!(instance.load_all().objects(), ["shop/ConfigMap/a of a"]);
    assert!(instance.put("root/a.yaml", release("two")).load_all().object("Job/migrate").hook_step().is_some());
}

pub fn packed(files: &[(&str, &str)]) -> FetchedChart {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();
    FetchedChart { version: "1.10.0".into(), digest: format!("sha256:{}", archive.len()), archive: archive.into() }
}

#[test]
fn a_fetched_chart_takes_its_own_values_files_and_is_unknown_while_its_server_is_down() {
    let repository = "---\n{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: flux-system}, spec: {url: 'https://charts.example'}}\n";
    let release = helm_release("a", &[])
        .replace("GitRepository", "HelmRepository")
        .replace("chart: chart", "chart: chart, valuesFiles: [big.yaml]");
    let mut instance = Instance::new(&[("root/a.yaml", &(release + repository))]).with_host();
    assert!(instance.load().with_unknown(&[("a", "is down")]).app("a").unknown.as_ref().unwrap().is_outage);
    let values = [("chart/values.yaml", "value: small"), ("chart/big.yaml", "value: big")];
    instance.servers.chart = Some(packed(&[CHART, ("chart/templates/a.yaml", TEMPLATE), values[0], values[1]]));
    let commit = instance.load_all();
    assert_eq!(
        (&*data(commit.object("/a"), "value"), &*commit.object("/a").source().to_string()),
        ("big", "root/a.yaml:2")
    );
    instance.take_runs();
    instance.load_all();
    assert_eq!(instance.take_runs().len(), 0);
}
