//! What git accepts of a URL, a server and a certificate.

use std::fs;

use croft_git::{Credentials, GitError, Remote};
use croft_test_git::{Auth, Certificate, ConnectProxy, HttpServer};

use crate::support::*;

fn store_login(client: &Client, server: &HttpServer, login: &str) {
    fs::write(client.home.path().join(".git-credentials"), format!("http://{login}@127.0.0.1:{}\n", server.port()))
        .unwrap();
    fs::write(client.home.path().join(".gitconfig"), "[credential]\nhelper = store\n").unwrap();
}

fn push_tag(client: &mut Client, remote: &Remote) {
    let commit = client.fetch(remote).unwrap();
    client.move_tag(remote, "synced", &commit.id, "croft", "croft@localhost").unwrap();
}

#[test]
fn a_user_without_a_password_is_not_sent_to_a_public_repository() {
    let repo = small_repo();
    let server = HttpServer::plain(&repo);
    server.require(Auth::Basic("me", "secret"));
    server.make_public();
    for remote in [remote(server.url_with("me")), remote_with(server.url(), &[("username", "me")])] {
        Client::new().fetch(&remote).unwrap();
        assert_eq!(server.take_logins(), ["", "", ""]);
    }
}

#[test]
fn a_user_without_a_password_gets_the_helpers_with_no_failed_login() {
    let repo = small_repo();
    let (server, mut client) = (HttpServer::plain(&repo), Client::new());
    server.require(Auth::Basic("me", "secret"));
    store_login(&client, &server, "me:secret");
    client.fetch(&remote(server.url_with("me"))).unwrap();
    assert_eq!(server.take_logins(), ["", "me:secret", "me:secret", "me:secret"]);
}

#[test]
fn a_token_in_place_of_the_user_is_sent_when_the_server_asks() {
    let repo = small_repo();
    let (server, mut client) = (HttpServer::plain(&repo), Client::new());
    server.require(Auth::Basic("t0k/n", ""));
    let remote = remote(server.url_with("t0k%2Fn"));
    client.fetch(&remote).unwrap();
    assert_eq!(server.take_logins(), ["", "t0k/n:", "t0k/n:", "t0k/n:"]);
    store_login(&client, &server, "t0k%2Fn:stale");
    client.fetch(&remote).unwrap();
    assert_eq!(server.take_logins(), ["", "t0k/n:stale", "t0k/n:", "t0k/n:"]);
}

#[test]
fn the_urls_user_does_not_follow_a_redirect_to_another_server() {
    let repo = small_repo();
    let (moved, target, mut client) = (HttpServer::plain(&repo), HttpServer::plain(&repo), Client::new());
    moved.redirect_to(&target);
    target.require(Auth::Basic("me", "secret"));
    let remote = remote(moved.url_with("token"));
    assert!(matches!(client.fetch(&remote), Err(GitError::Denied(_))));
    assert_eq!(target.take_logins(), [""]);
    store_login(&client, &target, "me:secret");
    client.fetch(&remote).unwrap();
}

#[test]
fn a_redirect_may_come_only_after_the_login() {
    let repo = small_repo();
    let (moved, target) = (HttpServer::plain(&repo), HttpServer::plain(&repo));
    moved.require(Auth::Basic("token", ""));
    moved.redirect_to(&target);
    Client::new().fetch(&remote(moved.url_with("token"))).unwrap();
    assert_eq!(moved.take_logins(), ["", "token:"]);
    assert_eq!(target.take_logins(), ["", "", ""]);
}

#[test]
fn the_helper_is_asked_when_the_netrc_is_refused() {
    let repo = small_repo();
    let (server, mut client) = (HttpServer::plain(&repo), Client::new());
    server.require(Auth::Basic("me", "secret"));
    fs::write(client.home.path().join(".netrc"), "machine 127.0.0.1 login me password stale").unwrap();
    store_login(&client, &server, "me:secret");
    client.fetch(&remote(server.url())).unwrap();
    assert_eq!(server.take_logins(), ["", "me:stale", "me:secret", "me:secret", "me:secret"]);
}

#[test]
fn a_server_may_ask_for_the_login_only_with_the_data_of_a_push() {
    let repo = small_repo();
    let (server, mut client) = (HttpServer::plain(&repo), Client::new());
    server.require(Auth::Basic("me", "secret"));
    server.make_public();
    store_login(&client, &server, "me:secret");
    push_tag(&mut client, &remote(server.url()));
    assert_eq!(repo.git(&["tag"]), "synced");
    assert_eq!(server.take_logins().iter().filter(|login| !login.is_empty()).count(), 1);
}

#[test]
fn a_content_type_may_have_a_charset() {
    let repo = small_repo();
    let server = HttpServer::plain(&repo);
    server.add_charset();
    push_tag(&mut Client::new(), &remote(server.url()));
    assert_eq!(repo.git(&["tag"]), "synced");
}

#[test]
fn a_socks_proxy_is_used() {
    let repo = small_repo();
    let server = HttpServer::tls(&repo);
    let proxy = ConnectProxy::socks_to(&server);
    let mut client = Client::with_env(&[format!("ALL_PROXY=socks5://127.0.0.1:{}", proxy.port())]);
    client.fetch(&remote_with(server.url(), &[("ca.crt", server.ca())])).unwrap();
    assert_eq!(proxy.connections(), 1);
}

#[test]
fn the_servers_own_certificate_is_enough() {
    let repo = small_repo();
    for certificate in [Certificate::from_private_ca("DNS:localhost"), Certificate::with_common_name("localhost")] {
        let server = HttpServer::with_certificate(&repo, &certificate);
        let url = server.url().replace("127.0.0.1", "localhost");
        Client::new().fetch(&remote_with(url, &[("ca.crt", &certificate.pem)])).unwrap();
    }
}

#[test]
fn a_self_signed_certificate_may_be_among_the_systems() {
    let (repo, certificate) = (small_repo(), Certificate::self_signed("IP:127.0.0.1"));
    let (server, roots) = (HttpServer::with_certificate(&repo, &certificate), repo.path().join("roots.pem"));
    let error = Client::new().fetch(&remote(server.url())).unwrap_err();
    assert!(matches!(&error, GitError::Certificate(cause) if cause.contains("self-signed")), "{error}");
    fs::write(&roots, &certificate.pem).unwrap();
    Client::with_env(&[format!("SSL_CERT_FILE={}", roots.display())]).fetch(&remote(server.url())).unwrap();
}

#[test]
fn the_ca_may_be_a_binary_export() {
    use base64::prelude::*;
    let repo = small_repo();
    let server = HttpServer::tls(&repo);
    let der = BASE64_STANDARD.decode(server.ca().lines().filter(|line| !line.starts_with('-')).collect::<String>());
    let credentials = Credentials::from_secret(&secret(&[("ca.crt", der.unwrap())]), "identity");
    Client::new().fetch(&Remote { credentials, ..remote(server.url()) }).unwrap();
}
