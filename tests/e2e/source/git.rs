//! Following git through rewritten history, odd trees and faults. Nothing is pruned because git could not be read.

use std::fs;
use std::path::{Path, PathBuf};

use croft_test_git::{Daemon, Fault, HttpServer, KeyType, PgpKey, Repo, SshKey};
use croft_tests::prelude::*;

pub fn manifest(name: &str, value: &str) -> String {
    documents(&[config_map(name, value)])
}

/// A tenant that follows a repository with the ConfigMaps `a` and `b` in `deploy/`.
pub fn tenant_and_repo() -> (Tenant, Repo) {
    let (t, repo) = (Tenant::new(), Repo::new());
    repo.write("deploy/a.yaml", manifest("a", "1")).write("deploy/b.yaml", manifest("b", "1")).commit("First");
    t.croft.set("git.url", repo.url()).set("git.path", "deploy");
    (t, repo)
}

/// The UIDs of `a` and `b`, which must exist.
pub fn uids(t: &Tenant) -> [String; 2] {
    ["ConfigMap/a", "ConfigMap/b"].map(|object| t.uid(object))
}

/// Waits until `croft status` has a problem with these words.
#[track_caller]
pub fn wait_for_problem(t: &Tenant, words: &str) {
    wait_until(&format!("a problem says {words:?}"), || {
        t.find(STATE).is_some_and(|state| state["data"].to_string().contains(words))
    });
    let problems = t.croft.status().exited(1).json()["problems"].to_string();
    assert!(problems.contains(words), "{problems}");
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| files_under(&entry.path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

#[test]
fn a_branch_a_tag_and_a_commit_are_followed_in_several_paths() {
    let (t, repo) = tenant_and_repo();
    let first = repo.write("more/c.yaml", manifest("c", "1")).write("other/d.yaml", manifest("d", "1")).commit("More");
    let tagged = repo.write("deploy/a.yaml", manifest("a", "tagged")).commit("Tagged");
    repo.annotated_tag("v1");
    let side = repo.write("deploy/a.yaml", manifest("a", "side")).commit_on("side", "Side");
    repo.write("deploy/a.yaml", manifest("a", "main")).commit("Main");
    let server = Daemon::new(&repo);
    t.croft.set("git.url", server.url()).set("git.path", "deploy,more");
    for (key, name, id, value) in [
        ("git.branch", "side", &side, "side"),
        ("git.tag", "v1", &tagged, "tagged"),
        ("git.commit", &first, &first, "1"),
    ] {
        assert_eq!(t.croft.set(key, name).sync().json()["revision"], *id);
        assert_eq!(t.field("ConfigMap/a", "/data/key"), value);
        t.croft.set(key, "");
    }
    assert!(t.exists("ConfigMap/c") && !t.exists("ConfigMap/d"));
    t.croft.set("git.branch", "absent").sync_fails().mentions(&["no branch", "absent"]);
    assert!(t.exists("ConfigMap/c"));
}

#[test]
fn a_force_push_is_synced_and_pruned_against_with_and_without_a_restart() {
    let (t, repo) = tenant_and_repo();
    let server = Daemon::new(&repo);
    let agent = t.croft.set("git.url", server.url()).run();
    t.wait_for_revision(&repo.head());
    let kept = t.uid("ConfigMap/a");
    let rewrite = |gone: &str, new: &str| {
        repo.remove(&format!("deploy/{gone}.yaml"))
            .write(&format!("deploy/{new}.yaml"), manifest(new, "1"))
            .amend("Again");
        repo.expire();
    };
    rewrite("b", "c");
    t.wait_until_gone("ConfigMap/b");
    agent.stop().succeeded();
    rewrite("c", "d");
    t.croft.clear_cache();
    let _agent = t.croft.run();
    t.wait_until_gone("ConfigMap/c");
    assert!(t.exists("ConfigMap/d"));
    assert_eq!(t.uid("ConfigMap/a"), kept);
}

#[test]
fn a_link_is_followed_inside_the_repository_and_is_a_named_error_otherwise() {
    let (t, repo) = tenant_and_repo();
    repo.write("shared/c.yaml", manifest("c", "1")).symlink("deploy/shared", "../shared").commit("Link");
    t.croft.sync();
    let before = (uids(&t), t.uid("ConfigMap/c"));
    let outside = t.croft.dir().join("outside.yaml");
    fs::write(&outside, manifest("outside", "1")).unwrap();
    for target in [outside.to_str().unwrap(), "../../outside.yaml", "b.yaml"] {
        repo.symlink("deploy/b.yaml", target).commit("Bad link");
        t.croft.sync_fails().mentions(&["deploy/b.yaml"]);
        assert_eq!((uids(&t), t.uid("ConfigMap/c")), before);
    }
    assert!(!t.exists("ConfigMap/outside"));
}

#[test]
fn a_manifest_that_moves_into_lfs_or_a_submodule_is_named_and_not_pruned() {
    let (t, repo) = tenant_and_repo();
    t.croft.sync();
    let before = uids(&t);
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 99\n", "0".repeat(64));
    repo.write("deploy/a.yaml", pointer).remove("deploy/b.yaml").submodule("deploy/vendor").commit("Move");
    t.croft.sync_fails().mentions(&["deploy/a.yaml", "LFS", "deploy/vendor", "submodule"]);
    assert_eq!(uids(&t), before);
}

#[test]
fn a_server_with_only_protocol_version_0_serves_the_first_and_later_commits() {
    let (t, repo) = tenant_and_repo();
    let server = HttpServer::plain(&repo);
    server.use_old_protocol();
    t.croft.set("git.url", server.url()).sync();
    repo.write("deploy/a.yaml", manifest("a", "2")).commit("Second");
    t.croft.sync();
    assert_eq!(t.field("ConfigMap/a", "/data/key"), "2");
    server.take_requests();
    t.croft.sync();
    assert_eq!(server.take_requests(), ["refs"]);
}

#[test]
fn while_git_is_down_hung_or_cut_drift_is_repaired_and_nothing_is_pruned() {
    let (t, repo) = tenant_and_repo();
    let server = Daemon::new(&repo);
    let agent = t.croft.set("git.url", server.url()).run();
    t.wait_for_revision(&repo.head());
    let (before, cached) = (uids(&t), files_under(&t.croft.cache()).len());
    server.set_fault(Fault::Down);
    wait_for_problem(&t, "cannot talk to the git server");
    let mut noise = vec![0; 200_000];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let tip = repo.write("noise", noise).remove("deploy/b.yaml").commit("Big");

    let repairs = || {
        t.edit_field("ConfigMap/a", "/data/key", "by hand");
        t.wait_for_field("ConfigMap/a", "/data/key", "1");
        assert_eq!(uids(&t), before);
    };
    server.set_fault(Fault::CutAfter(100_000));
    let connections = server.connections();
    wait_until("a fetch was cut", || server.connections() > connections + 1);
    repairs();

    // This fetch would hang for an hour.
    agent.stop().succeeded();
    server.set_fault(Fault::SilentAfter(100_000));
    let agent = t.croft.set("git.timeout", "1h").run();
    wait_until("a fetch hangs in mid-pack", || server.stalls() == 1);
    agent.kill();
    wait_until("no process holds the connection", || server.open_connections() == 0);

    let agent = t.croft.set("git.timeout", "1s").run();
    wait_for_problem(&t, "did not finish within 1s");
    wait_until("the fetch was tried again", || server.stalls() >= 3);
    repairs();
    // A pack and its index may be on their way in.
    assert!(files_under(&t.croft.cache()).len() <= cached + 2, "{:?}", files_under(&t.croft.cache()));

    t.croft.set("git.timeout", "");
    server.set_fault(Fault::None);
    t.wait_for_revision(&tip);
    t.wait_until_gone("ConfigMap/b");
    assert_eq!(t.uid("ConfigMap/a"), before[0]);
    agent.stop().succeeded();
}

#[test]
fn a_hung_fetch_delays_neither_a_repair_nor_the_shutdown() {
    let (t, repo) = tenant_and_repo();
    let server = Daemon::new(&repo);
    let agent = t.croft.set("git.url", server.url()).set("git.timeout", "1h").run();
    t.wait_for_revision(&repo.head());
    server.set_fault(Fault::SilentAfter(0));
    wait_until("a fetch hangs", || server.stalls() == 1);
    t.edit_field("ConfigMap/a", "/data/key", "by hand");
    t.wait_for_field("ConfigMap/a", "/data/key", "1");
    agent.stop().succeeded();
    wait_until("no process holds the connection", || server.open_connections() == 0);
}

#[test]
fn a_cache_that_is_corrupt_deleted_or_unwritable_does_no_harm() {
    let (t, repo) = tenant_and_repo();
    let mut command = t.croft.command(&["run"]);
    command.env("TMPDIR", t.croft.dir());
    let agent = Process::start(command);
    t.wait_for_revision(&repo.head());
    let (before, cache) = (uids(&t), t.croft.cache());
    // The agent is at work meanwhile, so any of these may meet a file that has just gone.
    let overwrite = |content: &[u8]| {
        for file in files_under(&cache) {
            fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o600)).ok();
            fs::write(file, content).ok();
        }
    };
    let delete = || wait_until("the cache is gone", || fs::remove_dir_all(&cache).is_ok());
    // Unlike permissions, a file in the way stops root too.
    let block = || {
        wait_until("a file is in the way", || {
            fs::remove_dir_all(&cache).ok();
            fs::write(&cache, "").is_ok()
        });
    };
    let damages: [&dyn Fn(); 4] = [&|| overwrite(&[0xA5; 4096]), &|| overwrite(b""), &delete, &block];
    for (number, damage) in damages.iter().enumerate() {
        damage();
        repo.write("deploy/a.yaml", manifest("a", &format!("after {number}"))).commit("Next");
        t.wait_for_field("ConfigMap/a", "/data/key", format!("after {number}"));
        assert_eq!(uids(&t), before);
    }
    agent.wait_for_log(&["cannot write the git cache"]);
}

#[test]
fn an_unsigned_or_wrongly_signed_head_is_refused_and_the_last_good_commit_stays() {
    let (t, repo) = tenant_and_repo();
    let (ssh, pgp, stranger) = (SshKey::new(KeyType::Ed25519), PgpKey::new(), SshKey::new(KeyType::Ed25519));
    t.croft.set("git.verifySecretName", "signers");
    repo.commit_signed("Signed", &ssh);
    t.croft.sync_fails().mentions(&["signers"]);
    assert!(!t.exists("ConfigMap/a"));

    let keys = json!({"allowed_signers": format!("dev@example.com {}", ssh.public), "release.asc": pgp.public()});
    t.create(&object("v1", "Secret", "signers").with("/stringData", keys));
    let _agent = t.croft.run();
    t.wait_for_revision(&repo.head());
    let before = uids(&t);
    repo.remove("deploy/b.yaml").write("deploy/a.yaml", manifest("a", "2")).commit("Unsigned");
    wait_for_problem(&t, "is not signed");
    repo.commit_signed("By a stranger", &stranger);
    wait_for_problem(&t, &stranger.fingerprint());
    t.edit_field("ConfigMap/a", "/data/key", "by hand");
    t.wait_for_field("ConfigMap/a", "/data/key", "1");
    assert_eq!(uids(&t), before);

    // Trusting the signer is enough: it takes no new commit.
    t.edit("Secret/signers", json!({"stringData": {"new.pub": stranger.public}}));
    t.wait_for_field("ConfigMap/a", "/data/key", "2");
    repo.write("deploy/a.yaml", manifest("a", "3")).commit_signed("With PGP", &pgp);
    t.wait_for_field("ConfigMap/a", "/data/key", "3");
}
