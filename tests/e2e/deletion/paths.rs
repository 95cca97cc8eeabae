//! Objects that leave an instance because a file moved or `git.path` changed, and not because anyone removed them.

use croft_tests::prelude::*;

const OLD: &str = "ConfigMap/old";

/// The folders `a`, which always has the canary, and `b`, which always has `ConfigMap/b`.
fn commit_folders(t: &Tenant, a: &[Value], b: &[Value]) {
    let file = |name: &str, objects: &[Value]| (format!("{name}/all.yaml"), documents(objects));
    t.commit_files(&[file("a", &[a, &[canary()]].concat()), file("b", &[b, &[config_map("b", "1")]].concat())]);
}

/// `a` is synced with this object. All else in it is in `b` too, so that no other hold can hide the object's.
fn synced_in_a(t: &Tenant, object: Value) {
    commit_folders(t, &[object], &[canary()]);
    t.croft.set("git.path", "a").sync();
}

#[track_caller]
fn assert_goes_only_with_approval(t: &Tenant, home: &Namespace) {
    for _ in 0..2 {
        t.croft.sync_fails().problem(OLD, &["Held", "git.path"]);
        assert!(home.exists(OLD));
    }
    t.croft.approve();
    t.croft.sync();
    assert!(!home.exists(OLD));
}

#[test]
fn moved_file_keeps_its_uid_when_the_giver_sees_the_move_and_a_later_commit_together() {
    let t = Tenant::new();
    let taker = t.instance("taker");
    commit_folders(&t, &[service("moved")], &[]);
    t.croft.set("git.path", "a").sync();
    taker.set("git.path", "b").sync();
    let uid = t.uid("Service/moved");

    commit_folders(&t, &[], &[service("moved")]);
    commit_folders(&t, &[config_map("later", "1")], &[service("moved")]);
    t.croft.sync();
    taker.sync();
    assert_eq!(t.uid("Service/moved"), uid);
    assert_eq!(t.field("Service/moved", PART_OF), t.field("ConfigMap/b", PART_OF));
}

#[test]
fn object_that_was_paused_when_the_path_changed_still_needs_approval() {
    let t = Tenant::new();
    synced_in_a(&t, config_map("old", "1"));
    let pause = |value: Value| t.edit(OLD, json!({"metadata": {"annotations": {"croft.sync/pause": value}}}));
    pause(json!("true"));
    t.croft.set("git.path", "b").try_sync();
    assert!(t.exists("ConfigMap/b"));
    pause(json!(null));
    assert_goes_only_with_approval(&t, &t);
}

#[test]
fn object_that_was_out_of_scope_when_the_path_changed_still_needs_approval() {
    let t = Tenant::new();
    let other = Namespace::new(&t.plane);
    t.account.grant(&other, &Rights::Admin);
    t.croft.set("allowedNamespaces", other.name.as_str());
    synced_in_a(&t, config_map("old", "1").in_namespace(&other.name));
    t.croft.set("allowedNamespaces", json!(null)).set("git.path", "b").try_sync();
    assert!(t.exists("ConfigMap/b"));
    t.croft.set("allowedNamespaces", other.name.as_str());
    assert_goes_only_with_approval(&t, &other);
}

#[test]
fn object_that_a_failure_held_when_the_path_changed_still_needs_approval() {
    let t = Tenant::new();
    synced_in_a(&t, config_map("old", "1"));
    commit_folders(&t, &[config_map("Not_A_Name", "1")], &[canary()]);
    t.croft.sync_fails().problem(OLD, &["Held", "Not_A_Name"]);
    t.croft.set("git.path", "b");
    assert_goes_only_with_approval(&t, &t);
}

#[test]
fn trailer_does_not_lift_the_hold_of_a_changed_path() {
    let t = Tenant::new();
    let old = [config_map("old", "1"), canary()];
    commit_folders(&t, &old[..1], &old);
    t.croft.set("git.path", "a").sync();
    commit_folders(&t, &[], &[canary()]);
    t.git(&["commit", "--quiet", "--amend", "--message", "Remove it\n\nCroft-Allow-Deletions: true"]);
    t.croft.set("git.path", "b");
    assert_goes_only_with_approval(&t, &t);
}

/// The instance `taker`, which follows `b`, beside the tenant's own, which follows `a` and has this object.
fn with_a_taker(t: &Tenant, object: Value) -> Croft {
    let taker = t.instance("taker");
    commit_folders(t, &[object], &[]);
    t.croft.set("git.path", "a").sync();
    taker.set("git.path", "b").sync();
    taker
}

/// As `commit_folders`, but `b` does not load.
fn commit_with_a_typo_in_b(t: &Tenant, a: &[Value], b: &[Value]) {
    commit_folders(t, a, b);
    std::fs::write(t.work_tree().join("b/typo.yaml"), "apiVersion: v1\nkind: [ConfigMap\n").unwrap();
    t.git(&["add", "--all"]);
    t.git(&["commit", "--quiet", "--amend", "--no-edit"]);
}

#[test]
fn file_that_moves_to_a_path_that_does_not_load_is_held_and_then_handed_over() {
    let t = Tenant::new();
    let taker = with_a_taker(&t, service("moved"));
    let uid = t.uid("Service/moved");

    commit_with_a_typo_in_b(&t, &[], &[service("moved")]);
    taker.sync_fails().mentions(&["b/typo.yaml"]);
    let mut audit = t.audit();
    for _ in 0..2 {
        let sync = t.croft.try_sync();
        audit.take().object_writes().assert_none();
        sync.exited(1).problem_with_reason("Held", &["taker"]);
    }

    commit_folders(&t, &[], &[service("moved")]);
    t.croft.sync();
    taker.sync();
    assert_eq!(t.uid("Service/moved"), uid);
    assert_eq!(t.field("Service/moved", PART_OF), t.field("ConfigMap/b", PART_OF));
}

#[test]
fn path_of_another_instance_that_was_already_broken_does_not_stop_pruning() {
    let t = Tenant::new();
    let taker = with_a_taker(&t, config_map("old", "1"));
    commit_with_a_typo_in_b(&t, &[config_map("old", "1")], &[]);
    taker.sync_fails().mentions(&["b/typo.yaml"]);
    t.croft.sync();

    commit_with_a_typo_in_b(&t, &[], &[]);
    t.croft.sync();
    assert!(!t.exists(OLD));
}

#[track_caller]
fn sync_with_kustomize(croft: &Croft) {
    let mut command = croft.command(&["sync"]);
    command.env("PATH", croft_test_tools::path_with(&["kustomize"]));
    Outcome::of(command, "").succeeded();
}

/// Syncs the giver and then the taker, which must end up with the object that had this UID.
#[track_caller]
fn assert_handed_over(t: &Tenant, taker: &Croft, object: &str, uid: &str) {
    sync_with_kustomize(&t.croft);
    assert!(t.exists(object), "{object} was deleted");
    sync_with_kustomize(taker);
    assert_eq!(t.uid(object), uid);
    assert_eq!(t.field(object, PART_OF), t.field("ConfigMap/b", PART_OF));
}

#[test]
fn file_that_moves_to_a_base_of_an_instance_that_may_run_commands_keeps_its_uid() {
    let t = Tenant::new();
    let commit = |a: &[Value], shared: &[Value]| {
        t.commit_files(&[
            ("a/all.yaml", documents(&[a, &[canary()]].concat())),
            ("b/kustomization.yaml", "resources: [../shared]".to_owned()),
            ("shared/kustomization.yaml", "resources: [all.yaml]".to_owned()),
            ("shared/all.yaml", documents(&[shared, &[config_map("b", "1")]].concat())),
        ])
    };
    let (taker, moved) = (t.instance("taker"), [config_map("moved", "1")]);
    commit(&moved, &[]);
    t.croft.set("git.path", "a").sync();
    sync_with_kustomize(taker.set("git.path", "b").set("render.commands", true));
    let uid = t.uid("ConfigMap/moved");

    commit(&[], &moved);
    assert_handed_over(&t, &taker, "ConfigMap/moved", &uid);
}

#[track_caller]
fn assert_held_until_the_typo_is_fixed(object: Value, pointer: &str, typo: &str) {
    let (t, moved) = (Tenant::new(), id(&object));
    let taker = with_a_taker(&t, object.clone());
    let uid = t.uid(&moved);

    commit_folders(&t, &[], &[object.clone().with(pointer, typo)]);
    taker.sync_fails();
    let mut audit = t.audit();
    for _ in 0..2 {
        let sync = t.croft.try_sync();
        audit.take().object_writes().assert_none();
        sync.exited(1).problem_with_reason("Held", &["taker"]);
    }

    commit_folders(&t, &[], &[object]);
    assert_handed_over(&t, &taker, &moved, &uid);
}

#[test]
fn file_that_moves_with_a_typo_in_its_api_version_is_held_and_then_handed_over() {
    assert_held_until_the_typo_is_fixed(deployment("moved", "app:1"), "/apiVersion", "app/v1");
}

#[test]
fn file_that_moves_with_a_typo_in_its_kind_is_held_and_then_handed_over() {
    assert_held_until_the_typo_is_fixed(config_map("moved", "1"), "/kind", "Configmap");
}

#[test]
fn more_objects_than_may_be_deleted_move_to_another_instance_without_approval() {
    let t = Tenant::new();
    let (taker, maps) = (t.instance("taker"), config_maps("moved", 14));
    commit_folders(&t, &maps, &[]);
    t.croft.set("git.path", "a").set("sync.maxDeletions", 2).sync();
    taker.set("git.path", "b").sync();
    let uids = || maps.iter().map(|map| t.uid(&id(map))).collect::<Vec<_>>();
    let before = uids();

    commit_folders(&t, &[], &maps);
    t.croft.sync();
    assert!(maps.iter().all(|map| t.field(&id(map), PART_OF).is_null()), "not all were released");
    taker.sync();
    assert_eq!(uids(), before);
    let set = t.field("ConfigMap/b", PART_OF);
    assert!(maps.iter().all(|map| t.field(&id(map), PART_OF) == set), "not all were adopted");
}
