//! What a Kustomization builds.

use std::fs;

use croft_test_tools::repository_root;

use super::*;

#[test]
fn fields_go_into_the_folders_own_kustomization_file() {
    let t = tenant();
    let own = "resources: [../base/web.yaml]\nnamespace: elsewhere\nnamePrefix: old-\n\
               images: [{name: app, newName: mirror/app, newTag: '2'}]\n";
    let component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [extra.yaml]\n";
    let files = [
        ("base/web.yaml", yaml(deployment("web", "app:1"))),
        ("shop/kustomization.yaml", format!("\u{feff}{}", own.replace('\n', "\r\n"))),
        ("parts/kustomization.yaml", component.to_owned()),
        ("parts/extra.yaml", yaml(config_map("extra", "1"))),
    ];
    let target = json!({"kind": "Deployment"});
    let shop = kustomization(
        &t,
        "shop",
        json!({
            "namePrefix": "a-", "nameSuffix": "-z",
            "components": ["../parts", "../absent"], "ignoreMissingComponents": true,
            "images": [{"name": "app", "newTag": "3"}],
            "patches": [{"target": target, "patch": "- {op: add, path: /spec/replicas, value: 0}"}],
            "patchesStrategicMerge": [object("apps/v1", "Deployment", "web").with("/spec/minReadySeconds", 4)],
            "patchesJson6902": [{"target": {"kind": "Deployment", "name": "web"}, "patch": [{"op": "add", "path": "/spec/revisionHistoryLimit", "value": 5}]}],
            "commonMetadata": {"labels": {"team": "shop"}, "annotations": {"note": "${kept}"}},
        }),
    );
    commit(&t, &[shop.with("/apiVersion", "kustomize.toolkit.fluxcd.io/v1beta2")], &files);
    t.croft.sync();

    let web = t.get("Deployment/a-web-z");
    assert_eq!(web.pointer(IMAGE).unwrap(), "mirror/app:3");
    assert_eq!(["replicas", "minReadySeconds", "revisionHistoryLimit"].map(|field| &web["spec"][field]), [0, 4, 5]);
    assert_eq!([&web["metadata"]["labels"]["team"], &web["metadata"]["annotations"]["note"]], ["shop", "${kept}"]);
    assert!(web["spec"]["template"]["metadata"]["labels"]["team"].is_null());
    assert_eq!(settings(&t), ["a-extra-z=1"]);
}

#[test]
fn the_root_reads_files_outside_its_folder_only_as_fluxs() {
    let t = tenant();
    let files = [
        ("cluster/kustomization.yaml", "resources: [../base/a.yaml]\npatches: [{path: ../patch.yaml}]".to_owned()),
        ("base/a.yaml", yaml(config_map("a", "plain"))),
        ("patch.yaml", yaml(config_map("a", "patched"))),
    ];
    commit(&t, &[], &files);
    t.croft.sync();
    assert_eq!(settings(&t), ["a=patched"]);
    t.croft.set("render.expand", json!([])).sync_fails().mentions(&["is not in or below"]);
}

#[test]
fn a_folder_without_a_kustomization_file_gives_the_yaml_that_is_not_ignored() {
    let t = tenant();
    let mut files = vec![
        ("shop/a.yaml", yaml(config_map("a", "1"))),
        ("shop/deep/er/b.yml", yaml(config_map("b", "1"))),
        ("shop/json.json", config_map("json", "1").to_string()),
        ("shop/.sops.yaml", "creation_rules: []".to_owned()),
        ("shop/own/kustomization.yaml", "resources: [c.yaml]".to_owned()),
        ("shop/own/c.yaml", yaml(config_map("c", "1"))),
        ("shop/own/unlisted.yaml", yaml(config_map("unlisted", "1"))),
    ];
    let root = [kustomization(&t, "shop", json!({}))];
    commit(&t, &root, &files);
    let _agent = t.croft.run();
    wait_until("the folder is deployed", || settings(&t) == ["a=1", "b=1", "c=1"]);

    // Nothing in the app's own folder changes.
    files.push((".sourceignore", "/*\r\n!/shop/\r\ndeep/\r\n.sops.yaml\r\n".to_owned()));
    commit(&t, &root, &files);
    wait_until("what is ignored is pruned", || settings(&t) == ["a=1", "c=1"]);
}

#[test]
fn variables_come_from_git_then_from_the_cluster_and_secret_ones_are_masked() {
    let t = tenant();
    t.create(&object("v1", "Secret", "live").with("/stringData", json!({"token": "MARKER-1", "size": "9"})));
    let from = |kind, name| json!({"kind": kind, "name": name});
    let post_build = json!({
        "substitute": {"stage": "prod"},
        "substituteFrom": [from("Secret", "live"), from("ConfigMap", "in-git"), from("Secret", "absent").with("/optional", true)],
    });
    let shop = within(&t.name, kustomization(&t, "shop", json!({"postBuild": post_build})));
    let in_git = object("v1", "ConfigMap", "in-git").with("/data", json!({"size": "0", "stage": "test"}));
    let objects = [
        deployment("web", "app:${tag:=1}").with("/spec/replicas", "${size}"),
        config_map("url-${stage}", "https://${token}@host").with("/data/open", "${stage^^} $${stage} ${typo}."),
        config_map("script", "${stage}").annotated("kustomize.toolkit.fluxcd.io/substitute", "disabled"),
    ];
    commit(&t, &[shop, in_git], &[("shop/all.yaml", documents(&objects))]);

    let diff = t.croft.exec(&["diff"]);
    assert!(!diff.mentions(&["PROD ${stage} ."]).output().contains("MARKER"));
    assert!(!t.croft.sync().mentions(&["typo"]).output().contains("MARKER"));
    assert_eq!(settings(&t), ["script=${stage}", "url-prod=https://MARKER-1@host"]);
    assert_eq!(
        [t.field("Deployment/web", IMAGE), t.field("Deployment/web", "/spec/replicas")],
        [json!("app:1"), json!(0)]
    );

    t.edit("Secret/live", json!({"stringData": {"token": "MARKER-2"}}));
    assert!(!t.croft.exec(&["diff"]).mentions(&["url-prod"]).output().contains("MARKER"));
    let _agent = t.croft.run();
    t.wait_for_field("ConfigMap/url-prod", "/data/key", "https://MARKER-2@host");
    t.edit("Secret/live", json!({"stringData": {"token": "MARKER-3"}}));
    t.wait_for_field("ConfigMap/url-prod", "/data/key", "https://MARKER-3@host");
}

#[test]
fn decryption_uses_its_secret_and_out_of_scope_the_instances() {
    let t = tenant();
    let example = |file| fs::read_to_string(repository_root().join("examples/sops").join(file)).unwrap();
    t.create(&object("v1", "Secret", "age").with("/stringData", json!({"a.agekey": example("example-key.txt")})));
    let app = |name: &str| {
        let decryption = json!({"provider": "sops", "secretRef": {"name": "age"}});
        kustomization(
            &t,
            name,
            json!({"path": "./secrets", "namePrefix": format!("{name}-"), "decryption": decryption}),
        )
    };
    commit(&t, &[within(&t.name, app("near")), app("far")], &[("secrets/secret.yaml", example("secret.yaml"))]);
    let decrypted =
        |prefix| t.list("Secret").into_iter().find(|secret| text(&secret["metadata"]["name"]).starts_with(prefix));

    t.croft.sync_fails().mentions(&["Kustomization/flux-system/far"]);
    assert!(decrypted("near-").is_some() && decrypted("far-").is_none());
    t.croft.set("sops.secretName", "age").sync();
    let [near, far] = ["near-", "far-"].map(|prefix| decrypted(prefix).unwrap()["data"].take());
    assert!(near == far && !near.to_string().contains("RU5DW"), "it is not the base64 of `ENC[`");
}
