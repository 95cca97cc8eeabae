//! Commits from real git servers.

use std::collections::BTreeMap;
use std::fs;

use croft_test_git::{Daemon, HttpServer, KeyType, Repo, SshKey, SshServer};

use crate::support::*;

fn setup() -> (Repo, String, HttpServer, Client) {
    let repo = Repo::new();
    let (id, server) = (repo.write("a", "one").commit("First"), HttpServer::plain(&repo));
    let client = Client::allowing(&[&server.url()]);
    (repo, id, server, client)
}

#[test]
fn names_resolve_as_git_fetch_does_from_one_listing() {
    for is_old in [false, true] {
        let (repo, first, server, client) = setup();
        if is_old {
            server.use_old_protocol();
        }
        repo.annotated_tag("v1");
        repo.git(&["update-ref", "refs/pull/7/head", &first]);
        let second = repo.write("a", "two").commit("Second");
        repo.git(&["branch", "v1", &second]);
        repo.git(&["branch", "team/next", &second]);

        let (url, session) = (server.url(), client.session(&[]));
        for (name, id) in [
            ("", &second),
            ("main", &second),
            ("v1", &first),
            ("heads/v1", &second),
            ("team/next", &second),
            ("refs/tags/v1", &first),
            (&first, &first),
        ] {
            assert_eq!(repository(&session, &url, name).unwrap().0, *id, "{name}");
        }
        fails(repository(&session, &url, &first[..8]), Missing, "all 40 digits");
        let expected: &[&str] = if is_old {
            &["refs", "refs", "fetch", "refs", "fetch"]
        } else {
            &["refs", "ls-refs", "refs", "fetch", "refs", "fetch"]
        };
        assert_eq!(server.take_requests(), expected);
        assert_eq!(repository(&session, &url, "pull/7/head").unwrap(), (first, "one".into()));
        fails(repository(&client.session(&[]), &url, "a..b"), Refused, "not a valid name");
        fails(repository(&session, &url, &"1".repeat(40)), Missing, "no commit 1111");
    }
}

#[test]
fn a_branch_stays_as_pinned_until_a_refresh_and_a_commit_costs_no_request() {
    let (repo, first, server, client) = setup();
    let url = server.url();
    let (branch, commit) =
        (client.pins(|it| repository(it, &url, "main")), client.pins(|it| repository(it, &url, &first)));
    let second = repo.write("a", "two").commit("Second");
    server.take_requests();
    assert_eq!(repository(&client.session(&branch), &url, "main").unwrap().1, "one");
    assert_eq!(client.refresh(&commit), commit);
    assert_eq!(server.take_requests(), NOTHING);

    client.delete_cache();
    assert_eq!(repository(&client.session(&branch), &url, "main").unwrap().1, "one");
    let moved = client.refresh(&branch);
    server.set_fault(Fault::Down);
    fails(client.failed_refresh(&moved), Unavailable, "cannot talk to the git server");
    assert_eq!(repository(&client.session(&moved), &url, "main").unwrap(), (second, "two".into()));
}

#[test]
fn a_relative_url_is_resolved_without_the_origins_login_and_must_be_allowed() {
    let (_repo, _, server, mut client) = setup();
    fails(repository(&client.session(&[]), "../repo.git", ""), Refused, "git.url is not set");
    client.policy.origin = Some(server.url_with("me:origin-marker").replace("repo.git", "team/app.git/"));
    assert_eq!(client.pins(|it| repository(it, "./../../repo.git", ""))[0].url, server.url());
    assert!(server.take_logins().iter().all(String::is_empty));
    fails(repository(&client.session(&[]), "../lib.git", ""), NotAllowed, "/team/lib.git");
    fails(repository(&client.session(&[]), "../../../x", ""), Refused, "above the server's root");
}

#[test]
fn with_signers_a_ref_must_verify_even_from_the_cache() {
    let (repo, unsigned, server, mut client) = setup();
    let (url, key) = (server.url(), SshKey::new(KeyType::Ed25519));
    let pins = client.pins(|it| repository(it, &url, "main"));
    client.policy.signers = Some(BTreeMap::from([("team".to_owned(), key.public.clone().into_bytes())]));
    fails(
        repository(&client.session(&pins), &url, "main"),
        Refused,
        &format!("not signed; once you have reviewed it, write the commit's id {unsigned}"),
    );
    repository(&client.session(&[]), &url, &unsigned).unwrap();

    let signed = repo.write("a", "two").commit_signed("Signed", &key);
    let pins = client.refresh(&pins);
    assert_eq!(pins[0].digest, signed);
    repo.write("a", "three").commit("Unsigned");
    fails(client.failed_refresh(&pins), Refused, "not signed");
}

#[test]
fn a_redirect_reaches_only_a_named_address_and_takes_no_login_there() {
    let (repo, _, server, mut client) = setup();
    let (url, other) = (server.url(), HttpServer::plain(&repo));
    client.set_secret(&[("username", "bot"), ("password", "git-marker")]);
    server.require(Auth::Basic("bot", "git-marker"));
    server.redirect_to(&other);
    fails(repository(&client.session(&[]), &url, ""), NotAllowed, &format!("- url: http://127.0.0.1:{}", other.port()));
    assert_eq!(other.connections(), 0);

    client.policy.allowed.push(entry(&other.url()));
    repository(&client.session(&[]), &url, "").unwrap();
    assert_eq!(other.take_logins(), [""; 4]);
    other.redirect_to(&other);
    fails(repository(&client.session(&[]), &url, ""), Unavailable, "redirects more than 10 times");
}

#[test]
fn the_users_own_login_is_lent_only_if_the_policy_says_so_and_never_after_a_redirect() {
    let (repo, _, server, mut client) = setup();
    let (url, other) = (server.url(), HttpServer::plain(&repo));
    fs::write(client.home.path().join(".netrc"), "machine 127.0.0.1 login me password own-marker").unwrap();
    [&server, &other].iter().for_each(|server| server.require(Auth::Basic("me", "own-marker")));
    fails(repository(&client.session(&[]), &url, ""), Unavailable, "secretName of its entry in remotes");
    assert_eq!(server.take_logins(), [""]);
    client.policy.uses_own_logins = true;
    repository(&client.session(&[]), &url, "").unwrap();

    client.policy.allowed.push(entry(&other.url()));
    server.redirect_to(&other);
    fails(repository(&client.session(&[]), &url, ""), Unavailable, "refused access");
    assert_eq!(other.take_logins(), [""]);
}

#[test]
fn https_ssh_and_the_git_protocol_work_with_the_keys_of_a_git_secret() {
    let repo = Repo::new();
    let (id, key) = (repo.write("a", "one").commit("First"), SshKey::new(KeyType::Ed25519));
    let (https, ssh, daemon) = (HttpServer::tls(&repo), SshServer::new(&repo), Daemon::new(&repo));
    let ask =
        |client: &Client| repository(&client.session(&[]), &client.policy.allowed[0].url, "").map(|found| found.0);
    assert_eq!(ask(&Client::allowing(&[&daemon.url()])).unwrap(), id);

    let mut client = Client::allowing(&[&https.url()]);
    https.require(Auth::Bearer("token-marker"));
    fails(ask(&client), Unavailable, "the server's CA as ca.crt");
    client.set_secret(&[("ca.crt", https.ca()), ("bearerToken", "token-marker")]);
    assert_eq!(ask(&client).unwrap(), id);

    let mut client = Client::allowing(&[&ssh.url()]);
    ssh.authorize(&key.public);
    fails(ask(&client), Unavailable, "as known_hosts");
    client.policy.known_hosts = Some(ssh.known_hosts());
    // The user's own ssh command has the key.
    let config = format!("[core]\nsshCommand = ssh -F /dev/null -i {}\n", key.path().display());
    fs::write(client.home.path().join(".gitconfig"), config).unwrap();
    fails(ask(&client), Unavailable, "refused access");
    client.policy.uses_own_logins = true;
    assert_eq!(ask(&client).unwrap(), id);
    client.policy.uses_own_logins = false;
    client.set_secret(&[("identity", &key.private)]);
    assert_eq!(ask(&client).unwrap(), id);
}

#[test]
fn a_fetch_past_the_limit_is_refused_over_http_and_over_a_stream() {
    let (repo, _, server, mut client) = setup();
    repo.write("a", noise(0, 1_200_000)).commit("Large");
    client.policy.allowed.push(entry(&repo.url()));
    client.fetcher = client.fetcher.with_cache_limit(2 << 20);
    for url in [server.url(), repo.url()] {
        fails(repository(&client.session(&[]), &url, ""), Refused, "sent more than 1 MiB");
    }
    assert_eq!(client.files().len(), 0);
}
