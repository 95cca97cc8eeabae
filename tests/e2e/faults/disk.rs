//! An agent whose `cacheDir` and `TMPDIR` share a real disk of 2 MiB.

use std::fs;
use std::path::PathBuf;

use croft_tests::prelude::*;

/// The agent, and its disk as seen from outside its mount namespace.
fn run_on_small_disk(t: &Tenant) -> (Process, PathBuf) {
    let disk = t.croft.cache();
    fs::create_dir(&disk).unwrap();
    let mount = "mount -t tmpfs -o size=2m small \"$0\" && TMPDIR=$0 exec \"$@\"";
    let wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, disk.to_str().unwrap()];
    let agent = t.croft.start_under(&wrapper, &["run"]);
    let seen = format!("/proc/{}/root{}", agent.pid(), disk.display());
    (agent, seen.into())
}

/// Replaces the ConfigMap's value, and 300 KB that do not compress.
fn commit(t: &Tenant, number: u64) -> String {
    let mut noise = vec![0; 300_000];
    fastrand::Rng::with_seed(number).fill(&mut noise);
    let manifest = config_map("a", &number.to_string()).to_string();
    t.commit_files(&[("a.json", manifest.into_bytes()), ("noise.bin", noise)])
}

#[test]
fn ten_commits_that_would_fill_the_disk_all_arrive() {
    let t = Tenant::new();
    let first = commit(&t, 0);
    let (agent, _) = run_on_small_disk(&t);
    t.wait_for_revision(&first);
    for number in 1..=10 {
        commit(&t, number);
        wait_until("the commit arrives", || {
            assert_eq!(agent.lines_with(&["No space left"]), [""; 0]);
            t.field("ConfigMap/a", "/data/key") == json!(number.to_string())
        });
    }
}

#[test]
fn a_disk_that_another_filled_is_reported_stops_no_repair_and_needs_no_restart() {
    let t = Tenant::new();
    let first = commit(&t, 0);
    let (agent, disk) = run_on_small_disk(&t);
    t.wait_for_revision(&first);
    let filled = fs::write(disk.join("other"), vec![1; 2 << 20]).unwrap_err();
    assert_eq!(filled.kind(), std::io::ErrorKind::StorageFull);

    let second = commit(&t, 1);
    agent.wait_for_log(&["No space left"]);
    wait_until("the status tells", || t.croft.status().output().contains("No space left"));
    t.croft.status().problem_with_reason("FetchFailed", &["is full", "cacheDir"]);
    t.edit_field("ConfigMap/a", "/data/key", "by hand");
    t.wait_for_field("ConfigMap/a", "/data/key", "0");

    fs::remove_file(disk.join("other")).unwrap();
    t.wait_for_revision(&second);
}
