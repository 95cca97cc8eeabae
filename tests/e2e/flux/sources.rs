//! Where an app's files or its chart come from.

use croft_test_git::{Auth, HttpServer, Repo};
use croft_tests::registry::{CosignKey, SignatureFormat};
use croft_tests::rollouts::{wait_for_entry, wait_for_status};

use super::*;

fn login(name: &str, user: &str, password: &str) -> Value {
    within(HOME, object("v1", "Secret", name)).with("/stringData", json!({"username": user, "password": password}))
}

#[test]
fn each_kind_of_git_ref_gives_its_commit() {
    let (t, repo) = (tenant(), Repo::new());
    let publish = |value| repo.write("deploy/a.yaml", yaml(config_map("a", value))).commit(value);
    repo.write("deploy/ignored.yaml", "not: an object");
    let fixed = publish("commit");
    for (value, reference) in [
        ("tag", "tags/v1.0.0"),
        ("semver", "tags/v1.2.0"),
        ("name", "pull/7/head"),
        ("default", "heads/master"),
        ("too-new", "tags/v2.0.0"),
    ] {
        repo.git(&["update-ref", &format!("refs/{reference}"), &publish(value)]);
    }
    publish("branch");
    let server = HttpServer::plain(&repo);
    server.require(Auth::Basic("reader", "MARKER"));
    // Each has the kinds that it wins over, too.
    let references = [
        ("branch", json!({"branch": "main"})),
        ("commit", json!({"branch": "main", "name": "refs/pull/7/head", "commit": fixed})),
        ("default", Value::Null),
        ("name", json!({"semver": "1.x", "name": "refs/pull/7/head"})),
        ("semver", json!({"tag": "v1.0.0", "semver": "1.x"})),
        ("tag", json!({"branch": "main", "tag": "v1.0.0"})),
    ];
    let mut root = vec![login("login", "reader", "MARKER")];
    let app = |name: &str| {
        let reference = json!({"kind": "GitRepository", "name": name});
        kustomization(&t, name, json!({"path": "deploy", "nameSuffix": format!("-{name}"), "sourceRef": reference}))
    };
    for (name, reference) in &references {
        let spec =
            json!({"url": server.url(), "ref": reference, "secretRef": {"name": "login"}, "ignore": "ignored.yaml"});
        root.extend([source("GitRepository", name, spec), app(name)]);
    }
    // It needs neither an entry in `remotes` nor its Secret.
    let own = json!({"url": format!("{}/", t.git_url()), "ref": {"name": "refs/heads/main"}, "secretRef": {"name": "absent"}});
    root.extend([source("GitRepository", "this", own), app("this")]);
    commit(&t, &root, &[("deploy/a.yaml", yaml(config_map("a", "this")))]);

    t.croft.sync_fails().mentions(&["`spec.url` of flux-system/GitRepository/tag", "remotes"]);
    assert_eq!((settings(&t), server.take_requests()), (vec!["a-this=this".to_owned()], Vec::new()));
    assert!(!t.croft.set("remotes", json!([{"url": server.url()}])).sync().output().contains("MARKER"));
    let names = references.iter().map(|(name, _)| *name).chain(["this"]);
    assert_eq!(settings(&t), names.map(|name| format!("a-{name}={name}")).collect::<Vec<_>>());
}

#[test]
fn a_registrys_chart_is_found_by_repository_by_helm_chart_and_by_each_kind_of_ref() {
    let (t, registry) = (tenant(), Registry::start());
    let push =
        |version| registry.push_chart("charts", "app", version, &[("templates/a.yaml", VERSION_TEMPLATE)]).digest;
    let [digest, ..] = ["1.0.0", "1.1.0", "2.0.0"].map(push);
    registry.require_password();
    let url = format!("oci://{}/charts", registry.host());
    t.croft.set("remotes", json!([{"url": url}])).set("images.insecureHosts", json!([registry.host()]));
    let secret = json!({"name": "login"});
    let chart = |version| json!({"chart": "app", "version": version, "sourceRef": {"kind": "HelmRepository", "name": "charts"}});
    let by_ref = |kind, name| release(&t, name, json!({"chart": null, "chartRef": {"kind": kind, "name": name}}));
    let mut root = vec![
        within(HOME, object("v1", "Secret", "login"))
            .with("/stringData/.dockerconfigjson", registry.docker_config(Registry::PASSWORD)),
        source("HelmRepository", "charts", json!({"type": "oci", "url": url, "secretRef": secret})),
        release(&t, "newest", json!({"chart": {"spec": chart(Value::Null)}})),
        source("HelmChart", "helm-chart", chart("~1.0".into())),
        by_ref("HelmChart", "helm-chart"),
    ];
    let references = [
        ("digest", json!({"semver": "1.x", "digest": digest})),
        ("filter", json!({"semver": "*", "semverFilter": "^1\\.0"})),
        ("semver", json!({"tag": "2.0.0", "semver": "1.x"})),
        ("tag", json!({"tag": "2.0.0"})),
    ];
    for (name, reference) in references {
        let layer = json!({"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "operation": "copy"});
        let spec = json!({"url": format!("{url}/app"), "ref": reference, "layerSelector": layer, "secretRef": secret});
        root.extend([source("OCIRepository", name, spec), by_ref("OCIRepository", name)]);
    }
    commit(&t, &root, &[]);
    t.croft.sync();
    assert_eq!(
        settings(&t),
        ["digest=1.0.0", "filter=1.0.0", "helm-chart=1.0.0", "newest=2.0.0", "semver=1.1.0", "tag=2.0.0"]
    );
}

#[test]
fn a_generated_artifact_has_what_is_copied_into_it() {
    let t = tenant();
    let copy = |from: &str, to: &str| json!({"from": format!("@repo/{from}"), "to": format!("@artifact/{to}")});
    let copies = [
        copy("base/**", "deploy/"),
        copy("extra", "deploy/in"),
        copy("b.yaml", "deploy"),
        copy("new.yaml", "deploy/a.yaml"),
    ];
    let artifacts = json!([
        {"name": "shop", "copy": copies},
        {"name": "chart", "copy": [copy("chart", "")]},
        {"name": "unused", "copy": [copy("*.yaml", "")]},
    ]);
    let spec =
        json!({"sources": [{"alias": "repo", "kind": "GitRepository", "name": "flux-system"}], "artifacts": artifacts});
    let named = |name| json!({"kind": "ExternalArtifact", "name": name});
    let root = [
        within(HOME, object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "parts")).with("/spec", spec),
        kustomization(&t, "shop", json!({"path": "./deploy", "sourceRef": named("shop")})),
        release(&t, "web", json!({"chart": null, "chartRef": named("chart")})),
    ];
    let files = |value| {
        let paths = [
            ("base/a.yaml", "replaced"),
            ("new.yaml", "a"),
            ("b.yaml", "b"),
            ("base/in/c.yaml", "c"),
            ("extra/d.yaml", "d"),
        ];
        let chart =
            [("chart/Chart.yaml", CHART_FILE.to_owned()), ("chart/templates/a.yaml", VERSION_TEMPLATE.to_owned())];
        Vec::from_iter(paths.map(|(path, name)| (path, yaml(config_map(name, value)))).into_iter().chain(chart))
    };
    commit(&t, &root, &files("1"));
    let _agent = t.croft.run();
    wait_until("the artifacts are deployed", || settings(&t) == ["a=1", "b=1", "c=1", "d=1", "web=1.0.0"]);
    commit(&t, &root, &files("2"));
    wait_until("the change is deployed", || settings(&t) == ["a=2", "b=2", "c=2", "d=2", "web=1.0.0"]);
}

#[test]
fn a_signed_private_artifact_is_followed_through_restarts_and_a_new_password() {
    let (t, registry, key) = (tenant(), Registry::start(), CosignKey::generate());
    let push = |tag: &str| registry.push_artifact(&format!("shop:{tag}"), &[("a.yaml", &yaml(config_map("a", tag)))]);
    let sign = |digest: &str| registry.sign("shop", digest, &key, SignatureFormat::Bundle);

    let set_password = |password| {
        t.edit_field("Secret/login", "/stringData", json!({".dockerconfigjson": registry.docker_config(password)}))
    };
    sign(&push("1.0.0"));
    registry.require_password();
    t.create(
        &object("v1", "Secret", "login")
            .with("/stringData/.dockerconfigjson", registry.docker_config(Registry::PASSWORD)),
    );
    let url = format!("oci://{}", registry.image("shop"));
    t.croft.set("remotes", json!([{"url": url}])).set("images.insecureHosts", json!([registry.host()]));
    let verify = json!({"provider": "cosign", "secretRef": {"name": "keys"}});
    let spec = json!({"url": url, "ref": {"semver": "1.x"}, "secretRef": {"name": "login"}, "verify": verify});
    let from = json!({"path": "./", "sourceRef": {"kind": "OCIRepository", "name": "shop"}});
    let root = [
        object("v1", "Secret", "keys").with("/stringData/cosign.pub", key.public()),
        source("OCIRepository", "shop", spec),
        kustomization(&t, "shop", from),
    ];
    commit(&t, &root.map(|object| within(&t.name, object)), &[]);
    let mut said = t.croft.sync().output();
    sign(&push("1.1.0"));
    said += &t.croft.sync().output();
    assert_eq!(settings(&t), ["a=1.1.0"]);

    // Only its first look can find this one.
    sign(&push("1.2.0"));
    let agent = t.croft.set("remotesInterval", "1h").run();
    wait_until("1.2.0 is deployed", || settings(&t) == ["a=1.2.0"]);
    said += &agent.logs();
    agent.stop();

    let agent = t.croft.set("remotesInterval", "300ms").run();
    let unsigned = push("1.3.0");
    said += &wait_for_entry(&t, &["RemoteFailed", &unsigned, "has no signature"]).output();
    set_password("wrong-marker");
    said += &wait_for_entry(&t, &["RemoteFailed", "the Secret that its source names"]).output();
    sign(&unsigned);
    assert_eq!(settings(&t), ["a=1.2.0"]);
    set_password(Registry::PASSWORD);
    wait_for_status(&t, "the new pin", |status| status["inSync"] == true && status["pins"][0]["digest"] == *unsigned);
    assert_eq!(settings(&t), ["a=1.3.0"]);
    t.croft.exec(&["status"]).mentions(&[&url, "1.3.0 (1.x)"]);
    said += &format!("{}{:?}{:?}", agent.logs(), t.list("ConfigMap"), t.list("Event"));
    assert!(!said.contains("-marker"), "{said}");
}
