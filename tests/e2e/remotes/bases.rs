//! Remote bases and submodules, from real git servers.

use croft_test_git::{FileServer, HttpServer, Repo};
use croft_tests::prelude::*;

use super::tenant;

fn base(value: &str, more: &[Value]) -> String {
    documents(&[&[config_map("base", value)], more].concat())
}

#[test]
fn a_branch_of_a_remote_base_is_followed_and_what_it_removes_obeys_the_guards() {
    let repo = Repo::new();
    repo.write("app/kustomization.yaml", "resources: [all.yaml]")
        .write("app/all.yaml", base("1", &config_maps("old", 3)));
    let (first, server) = (repo.commit("one"), HttpServer::plain(repo.path()));
    let t = tenant(&[&server.url()]);
    t.croft.set("sync.maxDeletions", 2);
    t.commit_files(&[("kustomization.yaml", format!("resources: ['{}//app?ref=main']", server.url()))]);
    // It allows what its own commit deletes, and not what a pin deletes later.
    t.git(&["commit", "--amend", "--quiet", "--message", "Use the base\n\nCroft-Allow-Deletions: true"]);
    t.croft.sync();
    assert_eq!(t.croft.status().json()["pins"][0]["digest"], first);

    let second = repo.write("app/all.yaml", base("2", &[])).commit("two");
    t.croft.sync_fails().problem_with_reason("Held", &["3 deletions are held"]);
    assert_eq!(
        (t.field("ConfigMap/base", "/data/key"), &t.croft.status().json()["pins"][0]["digest"]),
        (json!("2"), &json!(second))
    );
}

#[test]
fn a_files_url_is_shown_without_its_token() {
    let server = FileServer::plain();
    let (t, url) = (tenant(&[&server.url()]), server.put("base.yaml", base("1", &[])));
    t.commit_files(&[("kustomization.yaml", format!("resources: ['{url}?token=marker']"))]);
    t.croft.sync();
    let status = t.croft.exec(&["status"]).output();
    assert!(status.contains(&url) && !status.contains("marker"), "{status}");
}

#[test]
fn a_submodule_with_a_relative_url_is_read_at_its_commit() {
    let servers = tempfile::tempdir().unwrap();
    let (t, library) = (tenant(&[]), Repo::new());
    let pinned = library.write("base.yaml", base("1", &[])).commit("one");
    library.write("base.yaml", base("2", &[])).commit("two");
    std::os::unix::fs::symlink(library.path(), servers.path().join("library.git")).unwrap();
    std::os::unix::fs::symlink(t.work_tree(), servers.path().join("deploy.git")).unwrap();
    let url = format!("file://{}", servers.path().display());
    t.croft.set("git.url", format!("{url}/deploy.git"));
    t.commit_files(&[(".gitmodules", "[submodule \"lib\"]\n\tpath = lib\n\turl = ../library.git\n")]);
    t.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{pinned},lib")]);
    t.git(&["commit", "--quiet", "--message", "Add the library"]);
    t.croft.sync_fails().mentions(&["remotes", &format!("{url}/library")]);

    t.croft.set("remotes", json!([{"url": url}]));
    t.croft.sync();
    assert_eq!(
        (t.field("ConfigMap/base", "/data/key"), &t.croft.status().json()["pins"][0]["digest"]),
        (json!("1"), &json!(pinned))
    );

    // As in CI: a clone without its submodules, and no git.url.
    let clone = servers.path().join("clone").display().to_string();
    t.git(&["clone", "--quiet", &format!("{url}/deploy.git"), &clone]);
    t.croft.exec(&["render", &clone, "--set", "git.url=null"]).succeeded().mentions(&["name: base"]);
}
