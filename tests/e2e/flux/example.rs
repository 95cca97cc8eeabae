use std::fs;
use std::path::Path;

use croft_test_tools::repository_root;

use super::*;

fn read(folder: &Path, start: &str, namespace: &str, files: &mut Vec<(String, String)>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = format!("{start}{}", entry.file_name().display());
        if entry.path().is_dir() {
            read(&entry.path(), &format!("{path}/"), namespace, files);
        } else {
            let text = fs::read_to_string(entry.path()).unwrap();
            files.push((path, text.replace("targetNamespace: shop", &format!("targetNamespace: {namespace}"))));
        }
    }
}

#[test]
fn the_example_is_deployed_beside_what_flux_keeps_for_itself() {
    let (t, mut files) = (tenant(), Vec::new());
    read(&repository_root().join("examples/flux-v2"), "", &t.name, &mut files);
    let own = [
        within(HOME, deployment("source-controller", "flux:2")).labelled("app.kubernetes.io/part-of", "flux"),
        within(HOME, object("notification.toolkit.fluxcd.io/v1beta3", "Alert", "chat")),
        within(HOME, object("notification.toolkit.fluxcd.io/v1", "Receiver", "push")),
        within(HOME, object("image.toolkit.fluxcd.io/v1", "ImagePolicy", "web")),
    ];
    files.push(("clusters/production/flux-system/own.yaml".into(), documents(&own)));
    t.commit_files(&files);
    t.croft.set("git.path", "clusters/production");
    let arguments = ["--config".to_owned(), t.work_tree().join("croft.yaml").display().to_string()];

    let mut audit = t.audit();
    let sync = t.croft.exec(&["sync", &arguments[0], &arguments[1]]).succeeded();
    audit.take().forbidden().assert_none();
    assert_eq!(t.field("Deployment/web", "/spec/replicas"), 2);
    assert_eq!(t.field("Deployment/web", &format!("{CONTAINER}/env/0/value")), "www.shop.example");
    assert!(t.exists("ServiceAccount/web"));
    for note in ["own installation is skipped", "receivers are skipped", "automation is skipped", "have no effect"] {
        assert_eq!(sync.output().matches(note).count(), 1, "{note}");
    }
    let apps = t.croft.status().json()["apps"].take();
    let mut names: Vec<_> =
        apps.as_array().unwrap().iter().map(|app| text(&app["name"]).replace(&t.name, "shop")).collect();
    names.sort();
    assert_eq!(
        names,
        ["HelmRelease/shop/web", "Kustomization/flux-system/apps", "Kustomization/flux-system/infrastructure"]
    );
    t.assert_settled();
}
