//! Third-party charts, with no vendored file.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use croft_test_git::{Auth, Fault, FileServer};
use croft_tests::prelude::*;
use croft_tests::registry::Registry;
use croft_tests::rollouts::*;

use super::{SETTINGS, chart, commit, pinned, publish, tenant, version};

/// Puts a helm on croft's `PATH` that notes its arguments in the file that this gives.
fn spy_on_helm(t: &Tenant) -> (String, std::path::PathBuf) {
    let (folder, log) = (t.croft.dir().join("bin"), t.croft.dir().join("helm.log"));
    let helm = croft_test_tools::program("helm");
    fs::create_dir(&folder).unwrap();
    let script = format!("#!/bin/sh\necho \"$@\" >>'{}'\nexec '{}' \"$@\"\n", log.display(), helm.display());
    fs::write(folder.join("helm"), script).unwrap();
    fs::set_permissions(folder.join("helm"), fs::Permissions::from_mode(0o755)).unwrap();
    (format!("{}:{}", folder.display(), croft_test_tools::path_with(&["kustomize"]).display()), log)
}

#[test]
fn one_line_upgrades_one_of_three_charts_and_a_failed_upgrade_is_rolled_back_while_its_server_is_down() {
    let (server, registry) = (FileServer::plain(), Registry::start());
    let oci = format!("oci://{}/charts", registry.host());
    publish(&server, "database", "1.0.0", &[web("web:1")]);
    publish(&server, "cache", "2.0.0", &[]);
    let dashboard = registry.push_chart("charts", "dashboard", "3.0.0", &[("templates/all.yaml", SETTINGS)]);
    let t = tenant(&[&server.url(), &oci]);
    t.croft.set("health.rollback", true).set("images.insecureHosts", registry.host());
    let deploy = |database, cache| {
        let charts =
            [(server.url(), "database", database), (server.url(), "cache", cache), (oci.clone(), "dashboard", "3.0.0")];
        commit(
            &t,
            &charts.map(|(repository, name, version)| chart(&repository, name, version)),
            &[config_map("shop", "1")],
        )
    };
    let first = deploy("1.0.0", "2.0.0");
    let ((path, helm_log), mut command) = (spy_on_helm(&t), t.croft.command(&["run"]));
    command.env("PATH", path);
    let agent = Process::start(command);
    t.make_ready(&pod_with(&t, "web:1"));
    let status = wait_until_live(&t, &first).json();
    assert_eq!(status["commit"]["id"], first);
    let digest = |name: &str| {
        items(&status["pins"]).iter().find(|pin| text(&pin["url"]).ends_with(name)).unwrap()["digest"].clone()
    };
    assert_eq!(digest("dashboard"), dashboard.digest);
    t.croft.exec(&["status"]).mentions(&[
        "Pins",
        &format!("{}/cache", server.url()),
        "2.0.0",
        &text(&digest("cache"))[..19],
    ]);
    for name in ["database", "cache", "dashboard"] {
        assert_eq!(t.field(&format!("ConfigMap/{name}"), "/data/greeting"), format!("hello {name}"));
    }
    let password = t.field("Secret/cache", "/data/password");

    publish(&server, "cache", "2.1.0", &[]);
    fs::write(&helm_log, "").unwrap();
    let mut audit = t.audit();
    let good = deploy("1.0.0", "2.1.0");
    wait_until_live(&t, &good);
    let runs = fs::read_to_string(&helm_log).unwrap();
    assert!(runs.contains("cache") && !runs.contains("database") && !runs.contains("dashboard"), "{runs}");
    let writes = audit.take().object_writes().lines();
    assert!(writes.iter().all(|write| write.ends_with("/cache") || write.contains("croft-release")), "{writes:?}");
    assert_eq!((version(&t, "cache"), t.field("Secret/cache", "/data/password")), (json!("2.1.0"), password));

    // The agent that rolls back has neither chart in memory.
    publish(&server, "database", "1.1.0", &[web("web:bad")]);
    deploy("1.1.0", "2.1.0");
    pod_with(&t, "web:bad");
    agent.stop();
    server.set_fault(Fault::Down);
    t.croft.set("health.timeout", "2s");
    let _agent = t.croft.run();
    t.wait_for_field("Deployment/web", IMAGE, "web:1");
    let status = wait_for_status(&t, "the old chart", |status| status["revision"] == good).json();
    assert_eq!((version(&t, "database"), &status["phase"]), (json!("1.0.0"), &json!("RolledBack")));
    assert!(pinned(&status).contains(&"1.0.0") && !pinned(&status).contains(&"1.1.0"), "{status}");
}

#[test]
fn a_server_that_remotes_does_not_allow_is_not_contacted_and_the_refusal_has_the_lines_to_add() {
    let (server, t) = (FileServer::plain(), tenant(&[]));
    publish(&server, "cache", "1.0.0", &[]);
    commit(&t, &[chart(&server.url(), "cache", "1.0.0")], &[]);
    let line = format!("url: {}", server.url());
    t.croft.sync_fails().problem_with_reason("CommitRejected", &["remotes", &line]).mentions(&["kustomization.yaml"]);
    let folder = t.work_tree().to_str().unwrap();
    for command in [&["render", folder][..], &["check", folder], &["diff"], &["sync"]] {
        let output = t.croft.exec(command).output();
        let lines = Vec::from_iter(output.lines().skip_while(|line| line.trim() != "remotes:").take(2));
        let indent = lines.first().map_or("", |first| first.trim_end_matches("remotes:"));
        assert_eq!(lines, [format!("{indent}remotes:"), format!("{indent}  - {line}")], "{output}");
    }
    assert_eq!((server.take_requests(), t.exists("ConfigMap/cache")), (vec![], false));

    t.croft.set("remotes", json!([{"url": server.url()}]));
    t.croft.exec(&["render", folder]).succeeded().mentions(&["hello cache"]);
    t.croft.exec(&["check", folder]).succeeded();
    t.croft.exec(&["diff", folder]).exited(1).mentions(&["create", "ConfigMap/cache"]);
    t.croft.sync();
}

#[test]
fn a_dependency_comes_from_a_mirror_with_the_login_and_the_authority_of_its_secret() {
    let (server, t) = (FileServer::tls(), tenant(&[]));
    publish(&server, "cache", "1.0.0", &[]);
    server.require(Auth::Basic("reader", "s3cr3t-marker"));
    let remote = json!({"url": "https://charts.example/stable", "mirror": server.url(), "secretName": "charts"});
    t.croft.set("remotes", json!([remote]));
    let dependency = json!({"name": "cache", "version": "^1", "repository": "https://charts.example/stable"});
    let metadata = json!({"apiVersion": "v2", "name": "shop", "version": "1.0.0", "dependencies": [dependency]});
    t.commit_files(&[("Chart.yaml", metadata.to_string()), ("values.yaml", "cache: {greeting: hi}".into())]);
    t.croft.sync_fails().mentions(&["the Secret charts", "does not exist"]);

    let login = json!({"username": "reader", "password": "s3cr3t-marker", "ca.crt": server.ca()});
    t.create(&object("v1", "Secret", "charts").with("/stringData", login));
    let output = t.croft.sync().output() + &t.croft.status().output() + &t.get(STATE).to_string();
    assert_eq!(t.field("ConfigMap/shop", "/data/greeting"), "hi");
    assert!(output.contains("https://charts.example/stable/cache") && !output.contains("s3cr3t-marker"), "{output}");
}

#[test]
fn a_server_that_is_down_stops_no_repair_and_deletes_nothing() {
    let server = FileServer::plain();
    let t = tenant(&[&server.url()]);
    publish(&server, "cache", "1.0.0", &[]);
    commit(&t, &[chart(&server.url(), "cache", "1.x")], &[]);
    t.croft.sync();
    server.take_requests();
    t.croft.sync();
    assert_eq!(server.take_requests(), ["304 index.yaml"]);

    server.set_fault(Fault::Down);
    t.edit_field("ConfigMap/cache", "/data/version", "by hand");
    t.croft.sync().mentions(&["RemoteFailed", "keeps what it has pinned"]);
    assert_eq!(version(&t, "cache"), "1.0.0");

    t.croft.clear_cache();
    let mut audit = t.audit();
    t.croft.sync_fails().problem_with_reason("Unavailable", &[&server.url()]).mentions(&["kustomization.yaml"]);
    audit.take().object_writes().assert_none();

    server.set_fault(Fault::None);
    t.croft.sync();
    audit.take().object_writes().assert_none();
}

#[test]
fn a_version_whose_content_has_changed_is_refused_with_the_cache_and_without() {
    let server = FileServer::plain();
    let t = tenant(&[&server.url()]);
    publish(&server, "cache", "1.0.0", &[]);
    commit(&t, &[chart(&server.url(), "cache", "1.0.0")], &[]);
    t.croft.sync();

    publish(&server, "cache", "1.0.0", &[config_map("smuggled", "1")]);
    t.croft.sync_fails().problem_with_reason("RemoteFailed", &["cache", "1.0.0", "sha256:"]);
    t.croft.clear_cache();
    t.croft.sync_fails().mentions(&["cache", "1.0.0", "sha256:"]);
    assert!(!t.exists("ConfigMap/smuggled") && t.exists("ConfigMap/cache"));
}

#[test]
fn a_commit_that_goes_back_to_a_version_needs_no_server_and_takes_no_other_content() {
    let server = FileServer::plain();
    let t = tenant(&[&server.url()]);
    let ask_for = |version| commit(&t, &[chart(&server.url(), "cache", version)], &[]);
    for version in ["1.0.0", "1.1.0"] {
        publish(&server, "cache", version, &[]);
        ask_for(version);
        t.croft.sync();
    }
    server.set_fault(Fault::Down);
    ask_for("1.0.0");
    t.croft.sync();
    assert_eq!(version(&t, "cache"), "1.0.0");

    server.set_fault(Fault::None);
    publish(&server, "cache", "1.1.0", &[config_map("smuggled", "1")]);
    t.croft.clear_cache();
    ask_for("1.1.0");
    t.croft.sync_fails().mentions(&["the content of version 1.1.0 has changed"]);
    assert!(!t.exists("ConfigMap/smuggled"));
}

#[test]
fn remotes_that_no_commit_uses_cost_one_read_of_the_state() {
    let t = tenant(&[]);
    t.deploy(&[canary()]);
    let mut audit = t.audit();
    t.croft.sync();
    let without = audit.take().lines().len();
    t.croft.set("remotes", json!([{"url": "https://charts.example"}]));
    t.croft.sync();
    assert_eq!(audit.take().lines().len(), without + 1);
}
