//! A real sshd that knows only the algorithms of an old server.

use croft_test_git::{KeyType, Repo, SshKey, SshServer};
use croft_tests::prelude::*;

use super::git::tenant_and_repo;

const OLD_HOST_KEY: &str = "HostKeyAlgorithms ssh-rsa\n";
const OLD_LOGIN: &str = "PubkeyAcceptedKeyTypes ssh-rsa\n";

/// Has the tenant follow a server with these lines in its config.
fn follow(t: &Tenant, repo: &Repo, config: &str) -> SshServer {
    let server = SshServer::with_config(repo, &[KeyType::Rsa], config);
    t.create(&object("v1", "Secret", "git").with("/stringData/known_hosts", server.known_hosts()));
    t.croft.set("git.url", server.url()).set("git.secretName", "git").set("git.branch", "main");
    server
}

fn use_rsa_key(t: &Tenant, server: &SshServer) {
    let key = SshKey::new(KeyType::Rsa);
    server.authorize(&key.public);
    t.edit("Secret/git", json!({"stringData": {"identity": key.private}}));
}

#[test]
fn under_compat_a_server_with_only_ssh_rsa_is_fetched_from_and_pushed_to() {
    let (t, repo) = tenant_and_repo();
    let server = follow(&t, &repo, &[OLD_HOST_KEY, OLD_LOGIN].concat());
    use_rsa_key(&t, &server);
    assert_eq!(t.croft.set("compat", "flux-v1").sync().json()["revision"], repo.head());
    assert_eq!(repo.git(&["rev-parse", "flux-sync^{commit}"]), repo.head());
}

#[test]
fn under_compat_such_a_server_takes_the_key_that_croft_makes() {
    let (t, repo) = tenant_and_repo();
    let server = follow(&t, &repo, &[OLD_HOST_KEY, OLD_LOGIN].concat());
    server.authorize(&t.croft.set("compat", "flux-v1").exec(&["identity"]).succeeded().stdout);
    assert_eq!(t.croft.sync().json()["revision"], repo.head());
}

#[test]
fn under_compat_a_known_rsa_host_key_is_still_preferred_to_unknown_ones() {
    let (t, repo) = tenant_and_repo();
    let server = SshServer::with_host_keys(&repo, &[KeyType::Rsa, KeyType::Ed25519]);
    t.create(&object("v1", "Secret", "git").with("/stringData/known_hosts", server.known_host(&server.host_keys()[0])));
    use_rsa_key(&t, &server);
    t.croft.set("git.url", server.url()).set("git.secretName", "git").set("git.branch", "main");
    assert_eq!(t.croft.set("compat", "flux-v1").sync().json()["revision"], repo.head());
}

#[test]
fn under_compat_a_key_that_the_server_does_not_know_is_still_told_as_that() {
    let (t, repo) = tenant_and_repo();
    let server = follow(&t, &repo, "");
    use_rsa_key(&t, &server);
    server.revoke_all();
    t.croft.set("compat", "flux-v1").sync_fails().problem_with_reason("FetchFailed", &["Permission denied"]);
}

#[test]
fn without_compat_the_missing_algorithm_and_the_remedy_are_named() {
    let (t, repo) = tenant_and_repo();
    let server = follow(&t, &repo, OLD_HOST_KEY);
    use_rsa_key(&t, &server);
    t.croft.sync_fails().problem_with_reason("FetchFailed", &["Their offer: ssh-rsa", "compat: flux-v1"]);
}
