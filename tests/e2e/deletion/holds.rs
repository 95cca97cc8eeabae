//! Deletions that wait for a person's consent.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

const TRAILER: &str = "Remove them\n\nCroft-Allow-Deletions: true";

/// A tenant who may delete two objects at a time, with `map-00` to `map-09` synced.
fn limited() -> (Tenant, Vec<Value>) {
    let (t, maps) = (Tenant::new(), config_maps("map", 10));
    t.croft.set("sync.maxDeletions", 2);
    t.deploy(&maps);
    (t, maps)
}

fn count(t: &Tenant) -> usize {
    t.names("ConfigMap").len()
}

#[test]
fn up_to_half_or_up_to_ten_objects_go_without_consent() {
    let (t, maps) = (Tenant::new(), config_maps("map", 24));
    for left in [24, 12, 2] {
        t.deploy(&maps[..left]);
        assert_eq!(count(&t), left);
    }
}

#[test]
fn more_than_half_of_the_earlier_members_are_held_while_additions_and_changes_go_on() {
    let (t, maps) = (Tenant::new(), config_maps("map", 20));
    t.deploy(&maps);
    let next = [&[config_map("map-00", "2")], &maps[1..9], &config_maps("new", 20)].concat();
    t.deploy_fails(&next).mentions(&["sync.maxDeletions", "approve", "Croft-Allow-Deletions", "ConfigMap/map-09"]);
    assert_eq!(count(&t), 40);
    assert_eq!(t.field("ConfigMap/map-00", "/data/key"), "2");

    // Eleven of forty would pass, were the hold not stored.
    t.croft.sync_fails();
    t.deploy_fails(&[&next[..], &[canary()]].concat());
    assert_eq!(count(&t), 41);

    t.croft.approve();
    t.croft.sync();
    assert_eq!(count(&t), 30);
    t.assert_settled();
}

#[test]
fn hold_ends_when_the_objects_return_to_git() {
    let (t, maps) = limited();
    let uid = t.uid("ConfigMap/map-09");
    t.deploy_fails(&maps[..7]);
    t.deploy(&maps);
    assert_eq!(t.uid("ConfigMap/map-09"), uid);
    t.deploy(&maps[..8]);
    assert_eq!(count(&t), 8);
}

#[test]
fn approval_covers_exactly_the_set_that_was_shown() {
    let (t, maps) = limited();
    t.deploy_fails(&maps[..7]);
    t.commit(&maps[..3]);
    t.croft.approve();
    t.croft.sync_fails();
    assert!(maps[..7].iter().all(|map| t.exists(&id(map))));

    t.croft.approve();
    t.croft.sync();
    assert_eq!(count(&t), 3);
}

#[test]
fn approval_is_used_once() {
    let (t, maps) = limited();
    t.deploy_fails(&maps[..7]);
    t.croft.approve();
    t.croft.sync();
    t.deploy(&maps);
    t.deploy_fails(&maps[..7]);
    assert_eq!(count(&t), 10);
}

#[test]
fn trailer_allows_the_deletions_of_its_own_commit() {
    let (t, maps) = limited();
    t.commit_with_message(&maps[..7], TRAILER);
    t.croft.sync();
    assert_eq!(count(&t), 7);

    // Also when another commit lands on top before croft looks.
    t.commit_with_message(&maps[..3], TRAILER);
    t.deploy(&[&maps[..3], &[canary()]].concat());
    assert_eq!(count(&t), 4);
}

#[test]
fn trailer_does_not_cover_the_deletions_of_an_earlier_or_a_later_commit() {
    for seen_by_croft in [true, false] {
        let (t, maps) = limited();
        t.commit(&maps[..7]);
        if seen_by_croft {
            t.croft.sync_fails();
        }
        t.commit_with_message(&maps[..6], TRAILER);
        t.commit(&maps[..3]);
        t.croft.sync_fails();
        let gone: Vec<_> = maps.iter().map(id).filter(|map| !t.exists(map)).collect();
        assert_eq!(gone, ["ConfigMap/map-06"]);
    }
}

#[test]
fn trailer_on_the_head_does_not_cover_the_commit_before_it() {
    let (t, maps) = limited();
    t.commit(&maps[..6]);
    t.commit_with_message(&maps[..6], TRAILER);
    t.croft.sync_fails();
    assert_eq!(count(&t), 10);
}

#[test]
fn trailer_counts_on_a_merged_commit_that_is_older_than_the_last_synced_one() {
    let (t, maps) = (Tenant::new(), config_maps("map", 10));
    let redate = |hour: u32| t.redate(&format!("2020-01-01T{hour}:00:00Z"));
    t.commit(&maps);
    redate(10);
    t.git(&["checkout", "--quiet", "-b", "removal"]);
    t.commit_with_message(&maps[..7], TRAILER);
    redate(11);
    t.git(&["checkout", "--quiet", "main"]);
    t.commit(&[&maps[..], &[canary()]].concat());
    redate(12);
    t.croft.set("sync.maxDeletions", 2).sync();

    t.git(&["merge", "--quiet", "--no-ff", "--no-edit", "removal"]);
    t.croft.sync();
    assert_eq!(count(&t), 8);
}

#[test]
fn hold_ends_when_its_commit_is_amended_with_the_trailer() {
    let (t, maps) = limited();
    let _agent = t.croft.run();
    t.commit(&maps[..7]);
    wait_for_entry(&t, &["Held"]);
    assert_eq!(count(&t), 10);

    t.git(&["commit", "--quiet", "--amend", "--message", TRAILER]);
    wait_until_live(&t, &t.git(&["rev-parse", "HEAD"]));
    assert_eq!(count(&t), 7);
}

#[test]
fn change_of_the_source_holds_all_deletions_however_few() {
    for key in ["git.url", "git.path", "defaultNamespace", "compat"] {
        let t = Tenant::new();
        t.commit_files(&[("a/all.yaml", documents(&[canary(), config_map("old", "1")]))]);
        t.croft.set("git.branch", "main").set("sync.prune", true).sync();
        t.commit_files(&[("a/all.yaml", documents(&[canary()]))]);
        let value = match key {
            "git.url" => {
                let mirror = t.croft.dir().join("mirror").display().to_string();
                t.git(&["clone", "--quiet", ".", &mirror]);
                mirror
            }
            "git.path" => "a".to_owned(),
            "defaultNamespace" => {
                let other = Namespace::new(&t.plane);
                t.account.grant(&other, &Rights::Admin);
                t.croft.set("allowedNamespaces", "*");
                other.name
            }
            _ => "flux-v1".to_owned(),
        };
        for _ in 0..2 {
            t.croft.set(key, value.as_str()).sync_fails().mentions(&[key, "approve"]);
        }
        assert!(t.exists("ConfigMap/old"), "{key}");
        t.croft.approve();
        t.croft.sync();
        assert!(!t.exists("ConfigMap/old"), "{key}");
    }
}

#[test]
fn croft_stops_when_the_values_no_longer_show_that_they_came_from_flux() {
    let t = Tenant::new();
    t.croft.set("git.branch", "main").set("compat", "flux-v1");
    t.deploy(&[config_map("a", "1"), config_map("b", "1")]);
    t.commit(&[config_map("a", "2")]);
    let mut audit = t.audit();
    assert_ne!(t.croft.set("compat", json!(null)).try_sync().mentions(&["compat"]).code, 0);
    audit.take().object_writes().assert_none();

    t.croft.set("compat", "none").try_sync();
    assert_eq!(t.field("ConfigMap/a", "/data/key"), "2");
}

#[test]
fn approve_never_creates_a_state() {
    let t = Tenant::new();
    Outcome::of(t.croft.bare_command(&["approve"]), "").exited(1);
    assert!(t.list("ConfigMap").is_empty());
}
