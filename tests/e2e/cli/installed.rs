//! `diff`, `images`, `identity` and `config show` with only `-n`.

use croft_tests::prelude::*;

fn bare(t: &Tenant, arguments: &[&str]) -> Outcome {
    Outcome::of(t.croft.bare_command(&[arguments, &["-n", &t.name]].concat()), "")
}

/// What the chart stores, without the cost of Helm.
fn store_values(t: &Tenant, name: &str, values: Value) {
    let stored = object("v1", "ConfigMap", &format!("{name}-config"))
        .with("/metadata/labels", json!({"app.kubernetes.io/name": "croft"}))
        .with("/data", json!({"values.yaml": values.with("/name", name).to_string()}));
    t.create(&stored);
}

#[test]
fn the_commands_use_what_the_chart_installed_and_say_so() {
    let t = Tenant::new();
    t.commit_files(&[
        ("deploy/a.yaml", documents(&[config_map("wanted", "1")])),
        ("other/b.yaml", documents(&[config_map("unwanted", "1")])),
    ]);
    bare(&t, &["diff"]).exited(2).mentions(&["git.url is not set"]);
    bare(&t, &["config", "show", "--installed"]).exited(2).mentions(&["no instance", &t.name]);
    let values =
        json!({"git": {"url": t.git_url(), "path": "deploy"}, "render": {"helm": {"values": {"key": "hunter2"}}}});
    Helm::of(&t, "shop").deploy(&values.to_string(), &[]);

    let mut audit = t.audit();
    let diff = bare(&t, &["diff", "-o", "json"]).exited(1);
    assert_eq!(diff.json()["changes"].as_array().map(Vec::len), Some(1));
    diff.mentions(&["ConfigMap/wanted", &format!("installed instance {}/shop", t.name), "this machine's disk"]);
    assert!(t.croft.dir().join(".cache/croft").exists(), "the cache is the user's, and not at the pod's path");
    bare(&t, &["images"]).succeeded().mentions(&["installed instance", "No container is automated"]);
    bare(&t, &["images", "--update"]).exited(2).mentions(&["would be written to", "--installed --set git.url="]);
    let shown = bare(&t, &["config", "show", "--installed"]).succeeded();
    shown.mentions(&["git.path", "deploy", "ConfigMap/shop-croft-config:"]);
    assert!(!shown.output().contains("hunter2"));
    audit.take().forbidden().assert_none();

    let own = bare(&t, &["diff", "--set", &format!("git.url={}", t.git_url())]).exited(1);
    assert!(own.stdout.contains("unwanted") && !own.output().contains("installed instance"));
}

#[test]
fn a_command_of_the_instance_runs_only_when_the_user_passes_the_setting() {
    let t = Tenant::new();
    let (proof, manifest) = (t.croft.dir().join("ran"), config_map("generated", "1"));
    let generator = json!({"command": format!("touch {} && cat a.txt", proof.display())});
    let flux_yaml = json!({"version": 1, "commandUpdated": {"generators": [generator]}});
    t.commit_files(&[(".flux.yaml", flux_yaml.to_string()), ("a.txt", manifest.to_string())]);
    store_values(&t, "shop", json!({"git": {"url": t.git_url()}, "render": {"commands": true}}));
    let folder = t.work_tree().to_str().unwrap();
    for command in [&["diff"][..], &["diff", folder], &["diff", "--installed"], &["images"]] {
        bare(&t, command).exited(2).mentions(&["--installed --set render.commands=true"]);
    }
    assert!(!proof.exists());
    bare(&t, &["diff", "--installed", "--set", "render.commands=true"]).exited(1).mentions(&["ConfigMap/generated"]);
    assert!(proof.exists());
}

#[test]
fn name_chooses_among_several_and_identity_makes_that_ones_key() {
    let t = Tenant::new();
    store_values(&t, "one", json!({"git": {"url": "git@git.example.com:a/b.git"}, "render": {"commands": true}}));
    store_values(&t, "two", json!({"git": {"urll": "x"}}));
    bare(&t, &["identity"]).exited(2).mentions(&["one, two", "--name"]);
    let key = bare(&t, &["identity", "--name", "one"]).succeeded().stdout;
    assert!(key.starts_with("ssh-ed25519 ") && key.lines().count() == 1 && t.exists("Secret/one-git-deploy"));
    assert_eq!(bare(&t, &["identity", "--set", "name=one"]).succeeded().stdout, key);
    bare(&t, &["diff", "--name", "two"]).exited(2).mentions(&["ConfigMap/two-config:1", "git.urll"]);
    bare(&t, &["status", "--name", "one,sync.prune=false"]).exited(2).mentions(&["lower-case"]);
}
