//! What a HelmRelease installs.

use croft_test_git::{Auth, FileServer};

use super::*;
use crate::helm::oracle::{Oracle, run_hooks};

const VALUES_TEMPLATE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}-values\ndata:\n  \
    values: {{ toJson .Values | quote }}\n  \
    release: '{{ .Release.Namespace }} {{ .Release.Revision }} {{ .Release.IsUpgrade }} {{ .Chart.Version }}'\n";

#[test]
fn a_release_is_installed_and_upgraded_as_helm_does_it() {
    let (oracle, server) = (Oracle::new(), FileServer::plain());
    let (t, helm) = (&oracle.t, Helm::of(&oracle.theirs, "app"));
    let migration =
        yaml(job("migrate", "migrate:{{ .Release.Revision }}").annotated("helm.sh/hook", "pre-install,pre-upgrade"));
    let chart = [
        ("values.yaml", "{own: 1, dropped: 1, db: {host: local}}"),
        ("templates/values.yaml", VALUES_TEMPLATE),
        ("templates/migration.yaml", &migration),
    ];
    ["1.0.0", "1.1.0", "2.0.0"].iter().for_each(|version| drop(server.add_chart("app", version, &chart)));
    server.require(Auth::Basic("reader", "MARKER-login"));
    expand(t);
    t.croft.set("remotes", json!([{"url": server.url()}]));
    let data = |kind, name, field, data| within(HOME, object("v1", kind, name)).with(field, data);
    let inline = json!({"db": {"user": "app", "password": ""}, "list": ["c"], "dropped": null});
    let first = json!({"db": {"user": "root", "port": 5432}, "list": ["a", "b"]});
    let values_from = json!([
        {"kind": "ConfigMap", "name": "values"},
        {"kind": "ConfigMap", "name": "values", "valuesKey": "count", "targetPath": "pool\\.sizes[1]"},
        {"kind": "ConfigMap", "name": "values", "valuesKey": "absent", "optional": true},
        {"kind": "Secret", "name": "login", "valuesKey": "password", "targetPath": "db.password"},
    ]);
    let files =
        [(oracle.theirs.work_tree().join("1.json"), &first), (oracle.theirs.work_tree().join("2.json"), &inline)];
    files.iter().for_each(|(path, values)| std::fs::write(path, values.to_string()).unwrap());

    for (range, version, hook) in [("1.0.x", "1.0.0", "migrate:1"), ("<2", "1.1.0", "migrate:2")] {
        let chart =
            json!({"chart": "app", "version": range, "sourceRef": {"kind": "HelmRepository", "name": "charts"}});
        let root = [
            release(t, "app", json!({"chart": {"spec": chart}, "values": inline, "valuesFrom": values_from})),
            source("HelmRepository", "charts", json!({"url": server.url(), "secretRef": {"name": "login"}})),
            data("ConfigMap", "values", "/data", json!({"values.yaml": first.to_string(), "count": "3"})),
            data("Secret", "login", "/stringData", json!({"username": "reader", "password": "MARKER-login"})),
        ];
        commit(t, &root, &[]);
        assert!(!t.croft.exec(&["diff"]).mentions(&["app-values"]).output().contains("MARKER"));
        let [archive, one, two] = [&server.path().join(format!("app-{version}.tgz")), &files[0].0, &files[1].0]
            .map(|path| path.to_str().unwrap().to_owned());
        let set = "pool\\.sizes[1]=3,db.password=MARKER-login";
        let arguments = [&archive, "--install", "--disable-openapi-validation", "-f", &one, "-f", &two, "--set", set];
        let expected = run_hooks(&oracle.theirs, helm.start("upgrade", &arguments));
        assert_eq!(expected.iter().map(|run| &run.image).collect::<Vec<_>>(), [hook]);
        assert_eq!(run_hooks(t, t.croft.start(&["sync", "--wait"])), expected);
        oracle.assert_equal();
    }
    assert_eq!(t.croft.status().json()["apps"][0]["version"], "1.1.0");
}

#[test]
fn post_renderers_values_files_and_switches_shape_a_release() {
    let t = tenant();
    let hook = config_map("hook-{{ .Release.Name }}", "1").annotated("helm.sh/hook", "pre-install");
    let files = [
        ("chart/Chart.yaml", CHART_FILE.to_owned()),
        ("chart/values.yaml", "{own: 1}".to_owned()),
        ("chart/values.schema.json", json!({"required": ["own"]}).to_string()),
        ("chart/crds/kind.yaml", yaml(custom_resource_definition("flux.test", &unique_kind()))),
        ("chart/templates/values.yaml", VALUES_TEMPLATE.to_owned()),
        (
            "chart/templates/rest.yaml",
            documents(&[hook, deployment("{{ .Release.Name }}", "app:1").with("/spec/replicas", 0)]),
        ),
        ("production.yaml", "{stage: production}".to_owned()),
    ];
    let patch =
        json!({"target": {"kind": "Deployment"}, "patch": "- {op: add, path: /spec/minReadySeconds, value: 4}"});
    let shaped = release(
        &t,
        "web",
        json!({
            "releaseName": null,
            "install": {"disableHooks": true, "crds": "Skip", "disableSchemaValidation": true, "remediation": {"retries": 3}},
            "postRenderers": [
                {"kustomize": {"images": [{"name": "app", "newName": "mirror/app"}]}},
                {"kustomize": {"images": [{"name": "mirror/app", "newTag": "2"}], "patches": [patch]}},
            ],
            "commonMetadata": {"labels": {"team": "shop"}},
            "driftDetection": {"mode": "enabled", "ignore": [{"paths": ["/spec/minReadySeconds"], "target": {"kind": "Deploy.*"}}]},
        }),
    );
    let shaped = shaped.with("/spec/chart/spec/valuesFiles", json!(["./production.yaml"]));
    let plain = release(&t, "plain", json!({"install": {"skipCRDs": true}, "driftDetection": {"mode": "warn"}}));
    commit(&t, &[shaped, plain.with("/apiVersion", "helm.toolkit.fluxcd.io/v2beta1")], &files);
    t.croft.set("render.helm.crds", "apply").sync();

    let web = format!("Deployment/{}-web", t.name);
    assert_eq!(t.field(&format!("ConfigMap/{}-web-values", t.name), "/data/values"), r#"{"stage":"production"}"#);
    assert_eq!(settings(&t), ["hook-plain=1"]);
    let fields = || [IMAGE, "/spec/minReadySeconds", "/metadata/labels/team"].map(|pointer| t.field(&web, pointer));
    assert_eq!(fields(), [json!("mirror/app:2"), json!(4), json!("shop")]);

    t.edit_field(&web, "/spec/minReadySeconds", 9);
    t.edit_field(&web, IMAGE, "by-hand");
    t.edit_field("Deployment/plain", IMAGE, "by-hand");
    t.croft.try_sync();
    assert_eq!(fields(), [json!("mirror/app:2"), json!(9), json!("shop")]);
    assert_eq!(t.field("Deployment/plain", IMAGE), "by-hand");
}

#[test]
fn a_release_waits_for_its_dependency_and_rests_while_it_is_suspended() {
    let t = tenant();
    let workload =
        format!("{{{{ if .Values.workload }}}}\n{}\n{{{{ end }}}}", yaml(crate::apps::flux_tree::workload("db")));
    let files = |version: &str| {
        let chart = CHART_FILE.replace("1.0.0", version);
        [
            ("chart/Chart.yaml", chart),
            ("chart/templates/a.yaml", VERSION_TEMPLATE.to_owned()),
            ("chart/templates/b.yaml", workload.clone()),
        ]
    };
    let db = release(&t, "db", json!({"values": {"workload": true}, "timeout": "1s"}));
    let web = release(&t, "web", json!({"dependsOn": [{"name": "db"}]}));
    commit(&t, &[db.clone(), web.clone()], &files("1.0.0"));
    t.croft.exec(&["sync", "--wait"]).exited(1).mentions(&["Deployment/db", "1s"]);
    assert_eq!(settings(&t), ["db=1.0.0"]);

    t.wait_for_pods("db").iter().for_each(|pod| t.make_ready(pod));
    t.wait_for_field("Deployment/db", "/status/availableReplicas", 1);
    t.croft.sync();
    commit(&t, &[db, web.with("/spec/suspend", true)], &files("1.1.0"));
    t.croft.try_sync();
    assert_eq!(settings(&t), ["db=1.1.0", "web=1.0.0"]);
}
