//! The cache and `TMPDIR` on one real disk of 2 MiB.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use croft_git::Cache;
use croft_test_git::Repo;

use crate::support::*;

const FILE_BYTES: usize = 300_000;

/// Runs the test again in a mount namespace of its own. There, this returns the small disk.
fn small_disk(test: &str) -> Option<PathBuf> {
    if let Some(roomy) = inner_value() {
        // The test's own repository must not take up the small disk.
        tempfile::env::override_temp_dir(Path::new(&roomy)).unwrap();
        return Some(env::temp_dir());
    }
    let (small, roomy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mount = "mount -t tmpfs -o size=2m small \"$TMPDIR\" && exec \"$@\"";
    let mut inner = Command::new("unshare");
    inner.args(["--map-root-user", "--mount", "sh", "-c", mount, "sh"]).arg(env::current_exe().unwrap());
    inner.args(["--exact", &format!("full_disk::{test}")]);
    passes(inner.env("CROFT_TEST_INNER", roomy.path()).env("TMPDIR", small.path()));
    None
}

fn cache_of(instance: &str, disk: &Path) -> Cache {
    Cache::open(&disk.join("cache"), instance).unwrap().with_child(env::current_exe().unwrap(), &CHILD)
}

#[test]
fn old_packs_go_and_leave_room_for_a_render() {
    let Some(disk) = small_disk("old_packs_go_and_leave_room_for_a_render") else { return };
    let (repo, mut cache) = (Repo::new(), cache_of("test", &disk));
    let mut in_force = None;
    for number in 0..10 {
        // The small file keeps a part of every pack in use.
        repo.write("big", noise(number, FILE_BYTES)).write(&format!("small-{number}"), number.to_string());
        let id = repo.commit("Next");
        let commit = in_force.insert(cache.fetch(&remote(repo.url())).unwrap());
        assert_eq!((&commit.id, &contents(commit).unwrap()["big"]), (&id, &noise(number, FILE_BYTES)));
        cache.retain(&[id]);
        fs::write(disk.join("render"), noise(0, 2 * FILE_BYTES)).unwrap();
        fs::remove_file(disk.join("render")).unwrap();
    }
}

#[test]
fn what_nobody_reads_makes_room() {
    let Some(disk) = small_disk("what_nobody_reads_makes_room") else { return };
    let repo = Repo::new();
    // Each commit fits only if the last is gone: from this instance's folder, and then from another's.
    for (number, instance) in (0..).zip(["old", "old", "new"]) {
        let id = repo.write("big", noise(number, 1_300_000)).commit("Next");
        assert_eq!(cache_of(instance, &disk).fetch(&remote(repo.url())).unwrap().id, id);
    }
}

#[test]
fn a_commit_that_does_not_fit_is_a_full_disk_and_blocks_no_later_one() {
    let Some(disk) = small_disk("a_commit_that_does_not_fit_is_a_full_disk_and_blocks_no_later_one") else { return };
    let (repo, mut cache) = (Repo::new(), cache_of("test", &disk));
    repo.write("base", noise(0, 1_300_000)).commit("First");
    let in_force = cache.fetch(&remote(repo.url())).unwrap();

    repo.write("big", noise(1, 1_300_000)).commit("Too big");
    let error = cache.fetch(&remote(repo.url())).unwrap_err();
    assert!(error.to_string().contains("is full") && error.remedy().contains("cacheDir"), "{error}");

    // What is in force still takes up its room, so this fits only as a difference from it.
    let id = repo.write("big", "small").commit("Small again");
    assert_eq!(cache.fetch(&remote(repo.url())).unwrap().id, id);
    assert_eq!(contents(&in_force).unwrap()["base"], noise(0, 1_300_000));
}

#[test]
fn a_held_commit_takes_up_no_room_for_its_history() {
    let Some(disk) = small_disk("a_held_commit_takes_up_no_room_for_its_history") else { return };
    let (repo, mut cache) = (Repo::new(), cache_of("test", &disk));
    let remote = remote(repo.url());
    for number in 0..6 {
        repo.write("big", noise(number, FILE_BYTES)).commit("Next");
    }
    cache.fetch(&remote).unwrap();
    assert_eq!(cache.history(&remote, &repo.head(), 10).unwrap().len(), 6);
    let in_force = cache.fetch(&remote).unwrap();

    let id = repo.write("big", noise(6, 2 * FILE_BYTES)).commit("Next");
    assert_eq!(cache.fetch(&remote).unwrap().id, id);
    assert_eq!(contents(&in_force).unwrap()["big"], noise(5, FILE_BYTES));
}
