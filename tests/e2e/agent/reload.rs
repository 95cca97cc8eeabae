//! Settings that change under a running agent.

use std::fs;
use std::os::unix::fs::symlink;

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

fn two_folders(t: &Tenant) -> String {
    t.commit_files(&[
        ("one/a.yaml", documents(&[config_map("a", "1")])),
        ("two/b.yaml", documents(&[config_map("b", "1")])),
    ])
}

#[test]
fn the_kubelets_update_of_the_config_volume_takes_effect_without_a_poll() {
    let t = Tenant::new();
    two_folders(&t);
    let at = |name: &str| t.croft.dir().join("volume").join(name);
    let publish = |version: &str, paths: &str| {
        t.croft.set("git.pollInterval", "1h").set("git.path", paths);
        fs::create_dir_all(at(version)).unwrap();
        fs::copy(t.croft.values(), at(version).join("values.yaml")).unwrap();
        symlink(version, at("..data_tmp")).unwrap();
        fs::rename(at("..data_tmp"), at("..data")).unwrap();
    };
    publish("..1", "one");
    symlink("..data/values.yaml", at("values.yaml")).unwrap();
    let _agent = Process::start(t.croft.bare_command(&["run", "--config", "volume/values.yaml"]));
    t.wait_for_object("ConfigMap/a");
    assert!(!t.exists("ConfigMap/b"));
    publish("..2", "one,two");
    fs::remove_dir_all(at("..1")).unwrap();
    t.wait_for_object("ConfigMap/b");
}

#[test]
fn bad_settings_are_reported_and_the_old_ones_stay_in_force() {
    let t = Tenant::new();
    let first = t.commit(&[config_map("a", "1")]);
    let agent = t.croft.run();
    wait_until_live(&t, &first);
    let good = fs::read(t.croft.values()).unwrap();
    t.croft.set("sync.dryRun", true).set("sync.prun", false);
    agent.wait_for_log(&["sync.prun", "sync.prune"]);
    wait_for_entry(&t, &["BadSettings", "sync.prun"]);
    let second = t.commit(&[config_map("a", "2")]);
    t.wait_for_field("ConfigMap/a", "/data/key", "2");

    fs::write(t.croft.values(), good).unwrap();
    wait_until("the report is gone", || !wait_until_live(&t, &second).stdout.contains("BadSettings"));
}

#[test]
fn a_wider_scope_applies_what_was_refused() {
    let t = Tenant::new();
    let other = Namespace::new(&t.plane);
    t.account.grant(&other, &Rights::Admin);
    let revision = t.commit(&[config_map("a", "1").in_namespace(&other.name)]);
    let _agent = t.croft.run();
    wait_for_entry(&t, &["ConfigMap/a", "allowedNamespaces"]);
    t.croft.set("allowedNamespaces", json!([other.name]));
    wait_until_live(&t, &revision);
    assert!(other.exists("ConfigMap/a"));
}

#[test]
fn a_key_that_needs_a_restart_is_named_and_not_taken() {
    let t = Tenant::new();
    let first = t.commit(&[config_map("a", "1")]);
    let agent = t.croft.run();
    wait_until_live(&t, &first);
    t.croft.set("name", "renamed");
    agent.wait_for_log(&["name", "restart"]);
    t.commit(&[config_map("a", "2")]);
    t.wait_for_field("ConfigMap/a", "/data/key", "2");
    assert!(!t.exists("ConfigMap/renamed-state"));
}
