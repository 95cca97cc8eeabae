use std::fs;
use std::path::Path;

use croft_test_tools::repository_root;

use super::*;

fn read(folder: &Path, start: &str, t: &Tenant, files: &mut Vec<(String, String)>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = format!("{start}{}", entry.file_name().display());
        if entry.path().is_dir() {
            read(&entry.path(), &format!("{path}/"), t, files);
        } else {
            let text = fs::read_to_string(entry.path()).unwrap();
            let text = text.replace("https://git.example/shop/deploy.git", &t.git_url());
            files.push((path, text.replace("namespace: shop", &format!("namespace: {}", t.name))));
        }
    }
}

#[test]
fn the_example_is_deployed_beside_what_argo_cd_keeps_for_itself() {
    let (t, mut files) = (Tenant::new(), Vec::new());
    t.croft.give(&["helm", "kustomize"]);
    read(&repository_root().join("examples/argocd"), "", &t, &mut files);
    let own = [
        deployment("argocd-server", "argocd:3").labelled("app.kubernetes.io/part-of", "argocd"),
        config_map("argocd-cm", "1"),
    ];
    files.push(("bootstrap/own.yaml".into(), documents(&own.map(|object| object.with("/metadata/namespace", HOME)))));
    t.commit_files(&files);
    let config = t.work_tree().join("croft.yaml").display().to_string();

    let mut audit = t.audit();
    let sync = t.croft.exec(&["sync", "--config", &config]).succeeded();
    audit.take().forbidden().assert_none();
    assert_eq!(t.names("Deployment"), ["images-worker", "mail-worker", "web"]);
    assert_eq!(t.field("Deployment/web", IMAGE), "nginx:1.27");
    assert_eq!(t.field("Deployment/images-worker", "/spec/replicas"), 2);
    assert_eq!(t.field("Deployment/mail-worker", &format!("{CONTAINER}/env/0/value")), "mail");
    for note in ["own installation and settings are skipped", "their limits are not enforced"] {
        assert_eq!(sync.output().matches(note).count(), 1, "{note}");
    }
    t.croft.status().mentions(&["ApplicationSet/argocd/workers", "Application/argocd/mail-worker", "1.0.0"]);
    t.croft.set("render.expand", json!(["argocd"])).set("git.path", "bootstrap");
    t.assert_settled();
}
