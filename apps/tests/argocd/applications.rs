use croft_manifests::app::Removal;

use super::*;

const VALUES: (&str, &str) = (
    "chart/templates/values.yaml",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\ndata: {values: {{ toJson .Values | quote }}}\n",
);

fn application(name: &str, lines: &[&str]) -> String {
    instruction("Application", name, &[&[HERE], lines].concat())
}

fn values(commit: &Commit, name: &str) -> Value {
    serde_json::from_str(field(commit, name, "/data/values").as_str().unwrap()).unwrap()
}

#[test]
fn a_folder_gives_the_files_that_its_options_pick() {
    let skipped = format!("# +argocd:skip-file-rendering\n{}", config_map("skipped", ""));
    let json = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json"}}"#;
    let files = [
        ("plain/a.yaml", &*config_map("top, namespace: other", "")),
        ("plain/b.json", json),
        ("plain/skipped.yaml", &skipped),
        ("plain/notes.txt", "text"),
        ("plain/in/c.yml", &config_map("inner", "")),
    ];
    let cases: [(&str, &[&str]); 4] = [
        ("{}", &["other/ConfigMap/top", "shop/ConfigMap/json"]),
        ("{recurse: true}", &["other/ConfigMap/top", "shop/ConfigMap/inner", "shop/ConfigMap/json"]),
        ("{recurse: true, include: '*.{yml,json}'}", &["shop/ConfigMap/inner", "shop/ConfigMap/json"]),
        ("{recurse: true, exclude: '{in/*,b.json}'}", &["other/ConfigMap/top"]),
    ];
    for (options, expected) in cases {
        let root = application("web", &[&source(&format!("path: ./plain/, directory: {options}"))]);
        let objects = Instance::new(&files).put("root/a.yaml", root).load_all().objects();
        assert_eq!(objects, Vec::from_iter(expected.iter().map(|name| format!("{name} of web"))), "{options}");
    }
}

#[test]
fn a_charts_values_come_from_files_then_inline_then_parameters() {
    let helm = "helm: {releaseName: own, ignoreMissingValueFiles: true, \
        valueFiles: [one.yaml, absent.yaml, '/envs/*.yaml', $remote/$ARGOCD_APP_NAME.yaml], \
        valuesObject: {d: inline, e: inline}, fileParameters: [{name: file, path: note.txt}], parameters: [\
        {name: e, value: 'a,b'}, {name: 'list[0]', value: '1'}, {name: text, value: '1', forceString: true}, \
        {name: where, value: '$ARGOCD_APP_NAMESPACE $$HOME'}]}";
    let sources = format!(
        "sources: [{{repoURL: URL, targetRevision: main, path: chart, {helm}}}, \
         {{repoURL: 'https://git.example/values', ref: remote}}]"
    );
    let mut instance = Instance::new(&[
        CHART,
        VALUES,
        ("chart/values.yaml", "{own: chart, a: chart}"),
        ("chart/one.yaml", "{a: one, b: one}"),
        ("chart/note.txt", "a, note"),
        ("envs/two.yaml", "{b: two, c: two}"),
        ("root/a.yaml", &application("web", &[&sources])),
    ]);
    instance.servers.repository = Some(tree([("web.yaml", "{c: remote, d: remote}")]).into());
    let expected = json!({
        "own": "chart", "a": "one", "b": "two", "c": "remote", "d": "inline", "e": "a,b",
        "list": [1], "text": "1", "where": "shop $HOME", "file": "a, note",
    });
    assert_eq!(values(&instance.load_all(), "own"), expected);

    instance.put("chart/.argocd-source-web.yaml", "helm: {parameters: [{name: a, value: override}]}");
    let overridden = values(&instance.load_all(), "own");
    assert_eq!((&overridden["a"], &overridden["e"]), (&json!("override"), &json!("inline")));
}

#[test]
fn the_options_of_a_kustomization_edit_its_file() {
    let deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, \
        spec: {template: {spec: {containers: [{name: a, image: 'a:1'}, {name: b, image: 'b:1'}]}}}}";
    let options = r#"path: base, kustomize: {namePrefix: x-, nameSuffix: -z, namespace: other,
        images: ['a=*:3', 'b=host:5000/b@sha256:00'], replicas: [{name: web, count: '4'}], components: [../part],
        commonLabels: {app: $ARGOCD_APP_NAME}, commonAnnotations: {note: $AS_IS},
        patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/paused, value: true}'}]}"#;
    let commit = Instance::new(&[
        ("base/kustomization.yaml", "{resources: [web.yaml], images: [{name: a, newName: mirror/a, newTag: '2'}]}"),
        ("base/web.yaml", deployment),
        (
            "part/kustomization.yaml",
            "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [a.yaml]}",
        ),
        ("part/a.yaml", &config_map("part", "")),
        ("root/a.yaml", &application("web", &[&source(options)])),
    ])
    .load_all();
    assert_eq!(commit.objects(), ["other/ConfigMap/x-part-z of web", "other/Deployment/x-web-z of web"]);
    let expected = [
        ("/spec/template/spec/containers/0/image", json!("mirror/a:3")),
        ("/spec/template/spec/containers/1/image", json!("host:5000/b@sha256:00")),
        ("/spec/replicas", json!(4)),
        ("/spec/paused", json!(true)),
        ("/spec/selector/matchLabels/app", json!("web")),
        ("/metadata/annotations/note", json!("$AS_IS")),
    ];
    expected.iter().for_each(|(pointer, value)| assert_eq!(field(&commit, "x-web-z", pointer), *value, "{pointer}"));
}

#[test]
fn the_sync_policy_and_the_finalizer_become_the_apps_policy() {
    let cases = [
        ("{}", "manual tolerant prune"),
        ("{syncOptions: [Prune=false]}", "manual tolerant"),
        ("{automated: {enabled: false, prune: false}}", "manual tolerant"),
        ("{automated: {}}", "tolerant"),
        ("{automated: {prune: true, selfHeal: true}}", "prune"),
        ("{automated: {prune: true, selfHeal: true}, syncOptions: [Prune=false, Force=true]}", "force"),
    ];
    for (sync, expected) in cases {
        let root = application("web", &[&source("path: web"), &format!("syncPolicy: {sync}")]);
        let mut instance = Instance::new(&[("web/a.yaml", &config_map("a", "")), ("root/a.yaml", &root)]);
        let policy = instance.load_all().app("web").policy.clone();
        let flags = [
            (policy.is_manual, "manual"),
            (policy.tolerates_drift, "tolerant"),
            (policy.prune, "prune"),
            (policy.force, "force"),
        ];
        assert_eq!(Vec::from_iter(flags.iter().filter(|(is_on, _)| *is_on).map(|(_, word)| *word)).join(" "), expected);
        assert_eq!(policy.removal, Removal::Release);
        let finalizer = "namespace: argocd, finalizers: [resources-finalizer.argocd.argoproj.io/background]";
        instance.put("root/a.yaml", root.replace("namespace: argocd", finalizer));
        assert_eq!(instance.load_all().app("web").policy.removal, Removal::Delete);
    }
}

#[test]
fn what_is_not_supported_is_refused_by_line_and_field() {
    let healing = "syncPolicy: {automated: {selfHeal: true}}";
    let plain = source("path: web");
    let cases: [(&[&str], &str); 14] = [
        (&[&source("path: web, plugin: {}")], "`spec.source.plugin`"),
        (&[&source("path: jsonnet")], "`spec.source.path` of argocd/Application/web leads to jsonnet/a.jsonnet"),
        (&[&source("path: absent")], "`spec.source.path`"),
        (&[&source("path: ../web")], "`spec.source.path`"),
        (&[&source("path: web, pth: web")], "`spec.source.pth`"),
        (&[&source("path: web, kustomize: {namePrefix: a}")], "`spec.source.kustomize`"),
        (&[&source("path: chart, helm: {valueFiles: [absent.yaml]}")], "`spec.source.helm.valueFiles[0]`"),
        (&[&source("path: chart, helm: {valueFiles: [$values/a.yaml]}")], "the name of no source"),
        (&[&source("path: chart, helm: {valueFiles: ['secrets://a.yaml']}")], "needs a Helm plugin"),
        (&[&source("path: chart, helm: {values: '[a]'}")], "`spec.source.helm.values`"),
        (&[&source("path: chart, helm: {valuesObjekt: {a: false}}")], "`spec.source.helm.valuesObjekt`"),
        (&["sourceHydrator: {}"], "`spec.sourceHydrator`"),
        (&["ignoreDifferences: [{kind: A, managedFieldsManagers: [a]}]", healing, &plain], "managedFieldsManagers`"),
        (&["ignoreDifferences: [{kind: A, jqPathExpressions: [..]}]", healing, &plain], "jqPathExpressions[0]`"),
    ];
    let files = [CHART, VALUES, ("web/a.yaml", &config_map("a", "")), ("jsonnet/a.jsonnet", "{}")];
    for (lines, words) in cases {
        let commit = Instance::new(&files).put("root/a.yaml", application("web", lines)).load();
        commit.with_unknown(&[("web", words)]).with_unknown(&[("web", "root/a.yaml:7")]);
    }
    let elsewhere = instruction("Application", "web", &["destination: {name: production}", &plain]);
    let commit = Instance::new(&files).put("root/a.yaml", &elsewhere).load();
    commit.with_unknown(&[("web", "`spec.destination.name` of argocd/Application/web is production, another cluster")]);
}

#[test]
fn a_jq_path_becomes_pointers_in_each_object_that_has_the_fields() {
    let rule =
        r#"ignoreDifferences: [{kind: 'Config*', name: a, jqPathExpressions: ['.data[] | select(. != "keep")']}]"#;
    let maps = [config_map("a", "one: x, two: keep"), config_map("b", "one: x")].concat();
    let root = application("web", &[&source("path: web"), rule]);
    let commit = Instance::new(&[("web/a.yaml", &maps), ("root/a.yaml", &root)]).load_all();
    let [rule] = &commit.app("web").policy.ignored[..] else { panic!() };
    assert_eq!((rule.selector.name.as_deref(), &rule.pointers[..]), (Some("a"), &["/data/one".to_owned()][..]));
}

#[test]
fn a_managed_namespace_is_never_deleted_and_neither_replaces_one_nor_fills_an_empty_app() {
    let sync = "syncPolicy: {syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {labels: {mesh: 'on'}}}";
    let mut instance = Instance::new(&[("root/a.yaml", &application("web", &[&source("path: web"), sync]))]);
    assert_eq!(instance.put("web/README", "").load_all().objects(), [""; 0]);

    let commit = instance.put("web/a.yaml", config_map("a", "")).load_all();
    let expected = json!({"name": "shop", "labels": {"mesh": "on"}, "annotations": {"croft.sync/prune": "false"}});
    assert_eq!(field(&commit, "Namespace/shop", "/metadata"), expected);

    let commit = instance.put("web/a.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").load_all();
    assert_eq!(field(&commit, "Namespace/shop", "/metadata"), json!({"name": "shop"}));
}

#[test]
fn an_application_may_yield_the_one_above_it_but_not_change_it() {
    let [parent, child] = ["parent", "child"].map(|name| application(name, &[&source(&format!("path: {name}"))]));
    let mut instance = Instance::new(&[("root/a.yaml", &parent), ("parent/a.yaml", &child), ("child/a.yaml", &parent)]);
    assert_eq!(instance.load_all().apps(), ["parent", "child"]);
    instance.put("child/a.yaml", parent.replace("path: parent", "path: other"));
    instance.load().with_unknown(&[("child", "which yields it in turn")]);
}
