//! git's credentials, read from Secrets through the API, against real sshd and https servers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use croft_test_git::{Auth, Fault, HttpServer, KeyType, SshKey, SshServer};
use croft_tests::prelude::*;

use super::git::{manifest, tenant_and_repo, uids, wait_for_problem};

const TOKEN: &str = "MARKER-token";

fn use_secret(t: &Tenant, data: Value) {
    t.create(&object("v1", "Secret", "git").with("/stringData", data));
    t.croft.set("git.secretName", "git");
}

/// Asserts that the token is in none of these, nor in the state or the events.
#[track_caller]
fn assert_hidden(t: &Tenant, outputs: &[Outcome]) {
    let in_cluster = json!([t.find(STATE), t.list("Event")]).to_string();
    for output in outputs.iter().map(Outcome::output).chain([in_cluster]) {
        for form in ["MARKER".to_owned(), STANDARD_NO_PAD.encode(TOKEN), STANDARD_NO_PAD.encode(format!("bot:{TOKEN}"))]
        {
            assert!(!output.contains(&form), "{form} is in {output}");
        }
    }
}

#[test]
fn a_token_in_the_url_is_in_no_output_when_the_server_is_down() {
    let (t, repo) = tenant_and_repo();
    let server = HttpServer::tls(&repo);
    server.require(Auth::Basic("bot", TOKEN));
    use_secret(&t, json!({"ca.crt": server.ca()}));
    let mut outputs = vec![t.croft.set("git.url", server.url_with(&format!("bot:{TOKEN}"))).sync()];
    server.set_fault(Fault::Down);
    outputs.extend([t.croft.sync_fails(), t.croft.exec(&["diff"]).exited(2), t.croft.exec(&["config", "show"])]);
    let mut command = t.croft.command(&["run"]);
    command.env("RUST_LOG", "trace");
    let agent = Process::start(command);
    agent.wait_for_log(&["cannot talk to the git server"]);
    wait_for_problem(&t, "cannot talk to the git server");
    outputs.extend([agent.stop(), t.croft.status(), t.croft.exec(&["status"])]);
    assert_hidden(&t, &outputs);
}

#[test]
fn a_rotated_token_is_used_without_a_restart_and_nothing_is_pruned_meanwhile() {
    let (t, repo) = tenant_and_repo();
    let server = HttpServer::tls(&repo);
    server.require(Auth::Basic("bot", TOKEN));
    use_secret(&t, json!({"username": "bot", "password": format!("{TOKEN}\n"), "ca.crt": server.ca()}));
    let agent = t.croft.set("git.url", server.url()).run();
    t.wait_for_revision(&repo.head());
    let before = uids(&t);
    server.require(Auth::Bearer("MARKER-next"));
    wait_for_problem(&t, "refused access");
    let tip = repo.write("deploy/a.yaml", manifest("a", "2")).commit("Second");
    assert_hidden(&t, &[t.croft.status()]);
    t.edit("Secret/git", json!({"stringData": {"bearerToken": "MARKER-next"}}));
    t.wait_for_revision(&tip);
    assert_eq!(uids(&t), before);
    assert_hidden(&t, &[agent.stop()]);
}

#[test]
fn each_host_key_works_alone_and_a_wrong_one_is_refused_with_the_offered_fingerprint() {
    let (t, repo) = tenant_and_repo();
    let server = SshServer::with_host_keys(&repo, &[KeyType::Rsa, KeyType::Ecdsa, KeyType::Ed25519]);
    let key = SshKey::new(KeyType::Ed25519);
    server.authorize(&key.public);
    use_secret(&t, json!({"identity": key.private.trim().replace('\n', "\r\n")}));
    t.croft.set("git.url", server.url());
    for host_key in server.host_keys() {
        t.edit("Secret/git", json!({"stringData": {"known_hosts": server.known_host(host_key)}}));
        t.croft.sync();
    }
    let before = uids(&t);
    t.edit("Secret/git", json!({"stringData": {"known_hosts": server.known_host(&key)}}));
    t.croft.sync_fails().mentions(&["host key", &server.host_keys()[2].fingerprint()]);
    assert_eq!(uids(&t), before);
}

#[test]
fn a_missing_secret_is_named() {
    let (t, repo) = tenant_and_repo();
    let server = HttpServer::plain(&repo);
    t.croft.set("git.url", server.url()).set("git.secretName", "absent").sync_fails().mentions(&["absent"]);
}

#[test]
fn with_no_key_the_agent_makes_one_that_identity_prints_and_a_restart_keeps() {
    let (t, repo) = tenant_and_repo();
    let server = SshServer::new(&repo);
    use_secret(&t, json!({"known_hosts": server.known_hosts()}));
    let agent = t.croft.set("git.url", server.url()).run();
    wait_for_problem(&t, "Permission denied");
    let public = t.croft.exec(&["identity"]).succeeded().stdout;
    server.authorize(&public);
    t.wait_for_revision(&repo.head());
    assert!(!agent.stop().output().contains("PRIVATE KEY"));

    let tip = repo.write("deploy/a.yaml", manifest("a", "2")).commit("Second");
    let _agent = t.croft.run();
    t.wait_for_revision(&tip);
    assert_eq!(t.croft.exec(&["identity"]).stdout, public);
}

#[test]
fn outside_a_pod_the_users_own_ssh_and_git_credentials_work() {
    let (t, repo) = tenant_and_repo();
    let (ssh, http, key) = (SshServer::new(&repo), HttpServer::plain(&repo), SshKey::new(KeyType::Ed25519));
    ssh.authorize(&key.public);
    http.require(Auth::Basic("bot", TOKEN));
    let home = t.croft.dir();
    let options =
        format!("-F /dev/null -i {} -o UserKnownHostsFile={}/known_hosts", key.path().display(), home.display());
    std::fs::write(home.join("known_hosts"), ssh.known_hosts()).unwrap();
    std::fs::write(home.join(".git-credentials"), http.url_with(&format!("bot:{TOKEN}"))).unwrap();
    std::fs::write(
        home.join(".gitconfig"),
        format!("[core]\nsshCommand = ssh {options}\n[credential]\nhelper = store\n"),
    )
    .unwrap();
    for url in [ssh.url(), http.url()] {
        assert_eq!(t.croft.set("git.url", url).sync().json()["revision"], repo.head());
    }
    assert!(t.names("Secret").is_empty());
}
