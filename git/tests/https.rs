use std::fs;

use croft_git::GitError;
use croft_test_git::{Auth, Certificate, ConnectProxy, Fault, HttpServer};

use crate::support::*;

const TOKEN: &str = "MARKER/t0k+n@x";
const TOKEN_IN_URL: &str = "MARKER%2Ft0k%2Bn%40x";

#[test]
fn each_way_to_log_in_works_at_the_first_request() {
    let repo = small_repo();
    let (server, mut client) = (HttpServer::tls(&repo), Client::new());
    let ca = format!("\u{feff}{}", server.ca().trim().replace('\n', "\r\n"));
    client.fetch(&remote_with(server.url(), &[("ca.crt", &ca)])).unwrap();
    let with_newline = format!("{TOKEN}\r\n");
    for (auth, url, data) in [
        (Auth::Basic("bot", TOKEN), server.url(), vec![("username", "bot\n"), ("password", &with_newline)]),
        (Auth::Basic("bot", TOKEN), server.url_with(&format!("bot:{TOKEN_IN_URL}")), vec![]),
        (Auth::Basic("bot", TOKEN), server.url_with("bot:stale"), vec![("password", TOKEN)]),
        (Auth::Bearer(TOKEN), server.url(), vec![("bearerToken", &with_newline)]),
    ] {
        server.require(auth);
        server.take_requests();
        client.fetch(&remote_with(url, &[&data[..], &[("ca.crt", &ca)]].concat())).unwrap();
        assert_eq!(server.take_requests(), ["refs", "ls-refs"], "{auth:?}");
    }
}

#[test]
fn no_failure_shows_the_token() {
    let repo = small_repo();
    let (server, mut client) = (HttpServer::plain(&repo), Client::new());
    server.require(Auth::Bearer("another"));
    let remotes = [
        remote(server.url_with(&format!("bot:{TOKEN_IN_URL}"))),
        remote(server.url_with(TOKEN_IN_URL)),
        remote(server.url().replace("repo", "MARKER")),
        remote_with(server.url(), &[("username", "bot"), ("password", TOKEN)]),
        remote_with(server.url(), &[("bearerToken", TOKEN)]),
    ];
    for fault in [Fault::None, Fault::Down] {
        server.set_fault(fault);
        for remote in &remotes {
            let error = client.fetch(remote).unwrap_err();
            assert_eq!(matches!(error, GitError::Denied(_)), fault == Fault::None, "{error}");
            assert!(!format!("{error} {error:?} {remote:?} {:?}", remote.credentials).contains("MARKER"), "{error}");
        }
    }
    let error = client.fetch(&remote_with(server.url(), &[("bearerToken", "MARKER\r\nX-Header: 1")])).unwrap_err();
    assert!(matches!(&error, GitError::Credentials(text) if !text.contains("MARKER")), "{error}");
}

#[test]
fn only_a_trusted_certificate_for_the_host_passes() {
    let repo = small_repo();
    let fetch = |certificate: &Certificate, ca: &str| {
        let server = HttpServer::with_certificate(&repo, certificate);
        let result = Client::new().fetch(&remote_with(server.url(), &[("ca.crt", ca)]));
        assert_eq!(result.is_err(), server.take_requests().is_empty());
        result.map(drop)
    };
    for make in [Certificate::from_private_ca, Certificate::self_signed] {
        let (right, other, misnamed) = (make("IP:127.0.0.1"), make("IP:127.0.0.1"), make("DNS:git.example"));
        assert_eq!(fetch(&right, &format!("{}{}", other.ca, right.ca)), Ok(()));
        for (certificate, ca) in [(&right, ""), (&right, &other.ca), (&misnamed, &misnamed.ca)] {
            let error = fetch(certificate, ca).unwrap_err();
            assert!(matches!(error, GitError::Certificate(_)), "{error}");
        }
        assert!(matches!(fetch(&right, "not PEM"), Err(GitError::Credentials(_))));
    }
}

#[test]
fn the_systems_roots_count_beside_the_secrets() {
    let repo = small_repo();
    let server = HttpServer::tls(&repo);
    let roots = repo.path().join("roots.pem");
    fs::write(&roots, server.ca()).unwrap();
    let unrelated = Certificate::self_signed("DNS:git.example");
    for (variable, ca) in [("SSL_CERT_FILE", ""), ("SSL_CERT_FILE", &unrelated.ca), ("GIT_SSL_CAINFO", "")] {
        let mut client = Client::with_env(&[format!("{variable}={}", roots.display())]);
        client.fetch(&remote_with(server.url(), &[("ca.crt", ca)])).unwrap();
    }
}

#[test]
fn proxy_variables_are_honoured() {
    let repo = small_repo();
    let server = HttpServer::tls(&repo);
    let (proxy, remote) = (ConnectProxy::to(&server), remote_with(server.url(), &[("ca.crt", server.ca())]));
    let through_proxy = format!("HTTPS_PROXY={}", proxy.url().replace("://", "://user:MARKER@"));
    Client::with_env(&[through_proxy.clone(), "NO_PROXY=127.0.0.1".into()]).fetch(&remote).unwrap();
    assert_eq!(proxy.connections(), 0);
    let mut client = Client::with_env(&[through_proxy]);
    client.fetch(&remote).unwrap();
    proxy.set_fault(Fault::Down);
    assert!(!client.fetch(&remote).unwrap_err().to_string().contains("MARKER"));
}

#[test]
fn the_users_credential_helper_is_asked_only_without_a_password() {
    let repo = small_repo();
    let (server, mut client) = (HttpServer::plain(&repo), Client::new());
    server.require(Auth::Basic("me", TOKEN));
    let stored = format!("http://me:{TOKEN_IN_URL}@127.0.0.1:{}\n", server.port());
    fs::write(client.home.path().join(".git-credentials"), &stored).unwrap();
    fs::write(client.home.path().join(".gitconfig"), "[credential]\nhelper = store\n").unwrap();
    client.fetch(&remote(server.url())).unwrap();
    client.fetch(&remote(server.url_with("me"))).unwrap();
    assert!(matches!(client.fetch(&remote_with(server.url(), &[("password", "wrong")])), Err(GitError::Denied(_))));
    server.require(Auth::Basic("me", "rotated"));
    assert!(matches!(client.fetch(&remote(server.url())), Err(GitError::Denied(_))));
    assert_eq!(fs::read_to_string(client.home.path().join(".git-credentials")).unwrap(), stored);
}

#[test]
fn the_users_netrc_is_read() {
    let repo = small_repo();
    let (server, mut client) = (HttpServer::plain(&repo), Client::new());
    server.require(Auth::Basic("me", TOKEN));
    fs::write(client.home.path().join(".netrc"), format!("machine 127.0.0.1\r\n login me password {TOKEN}")).unwrap();
    client.fetch(&remote(server.url())).unwrap();
}

#[test]
fn a_redirect_is_followed_but_takes_no_credentials_elsewhere() {
    let repo = small_repo();
    let (moved, target) = (HttpServer::plain(&repo), HttpServer::plain(&repo));
    moved.redirect_to(&target);
    let remote = remote_with(moved.url(), &[("bearerToken", TOKEN)]);
    Client::new().fetch(&remote).unwrap();
    target.require(Auth::Bearer(TOKEN));
    assert!(matches!(Client::new().fetch(&remote), Err(GitError::Denied(_))));
}
