//! Logins for chart repositories and files, and where they must not go.

use std::sync::Arc;

use croft_manifests::{ChartRequest, HelmRequest};
use croft_test_git::{HttpServer, Repo};
use croft_tests::GitHubApp;

use crate::support::*;

#[test]
fn a_private_repository_needs_its_ca_and_its_login_but_its_pins_need_no_secret() {
    let server = FileServer::tls();
    let (url, mut client) = (server.url(), Client::allowing(&[&server.url()]));
    server.add_chart("db", "1.0.0", &[]);
    server.require(Auth::Basic("bot", "good-marker"));
    let ask = |client: &Client, pins: &[Pin]| chart(&client.session(pins), &url, "db", "");
    fails(ask(&client, &[]), Unavailable, "put the server's CA as ca.crt in a Secret");
    client.set_secret(&[("ca.crt", server.ca()), ("username", "bot"), ("password", "bad-marker")]);
    fails(ask(&client, &[]), Unavailable, "401 Unauthorized; put a username and password");
    client.set_secret(&[("ca.crt", server.ca()), ("username", "bot"), ("password", "good-marker\r\n")]);
    let pins = client.pins(|session| chart(session, &url, "db", ""));

    server.require(Auth::Bearer("token-marker"));
    client.set_secret(&[("ca.crt", server.ca()), ("bearerToken", "token-marker\n")]);
    client.refresh(&pins);
    client.policy.secrets = Arc::new(|_| Err("forbidden".into()));
    ask(&client, &pins).unwrap();
    fails(ask(&client, &[]), Unavailable, "the Secret login cannot be read: forbidden");
}

#[test]
fn a_login_goes_to_its_own_server_alone() {
    let (server, other) = (FileServer::plain(), FileServer::plain());
    let (url, mut client) = (server.url(), Client::allowing(&[&server.url(), &other.url()]));
    client.set_secret(&[("bearerToken", "token-marker")]);
    other.put("db-1.0.0.tgz", server.add_chart("db", "1.0.0", &[]));
    server.index(&["--url", &other.url()]);
    server.answer("a.yaml", Answer::Redirect("/b.yaml".into()));
    server.answer("b.yaml", Answer::Redirect(other.put("c.yaml", "c").replace("://", "://me:url-marker@")));

    let session = client.session(&[]);
    chart(&session, &url, "db", "").unwrap();
    file(&session, &format!("{url}/a.yaml").replace("://", "://me:git-marker@")).unwrap();
    assert_eq!(server.take_requests(), ["200 index.yaml +login", "302 a.yaml +login", "302 b.yaml +login"]);
    assert_eq!(other.take_requests(), ["200 db-1.0.0.tgz", "200 c.yaml"]);
    assert_eq!(session.pins()[1].url, format!("{url}/a.yaml"));
}

#[test]
fn a_redirect_does_not_leave_https() {
    let (server, other) = (FileServer::tls(), FileServer::plain());
    let mut client = Client::allowing(&[&server.url(), &other.url()]);
    client.set_secret(&[("ca.crt", server.ca())]);
    server.answer("a.yaml", Answer::Redirect(other.put("a.yaml", "a")));
    fails(file(&client.session(&[]), &format!("{}/a.yaml", server.url())), Refused, "other than https");
    assert_eq!(other.connections(), 0);
}

#[test]
fn an_index_leaves_https_only_for_an_archive_whose_digest_it_gives() {
    let (server, other) = (FileServer::tls(), FileServer::plain());
    let mut client = Client::allowing(&[&server.url(), &other.url()]);
    client.set_secret(&[("ca.crt", server.ca())]);
    let archive = other.put("db-1.0.0.tgz", server.add_chart("db", "1.0.0", &[]));
    server
        .put("bare/index.yaml", format!("apiVersion: v1\nentries: {{db: [{{urls: ['{archive}'], version: 1.0.0}}]}}"));
    let bare = format!("{}/bare", server.url());
    fails(chart(&client.session(&[]), &bare, "db", ""), Refused, "without TLS and without a digest");
    assert_eq!(other.connections(), 0);
    server.index(&["--url", &other.url()]);
    chart(&client.session(&[]), &server.url(), "db", "").unwrap();
}

#[test]
fn a_github_apps_token_is_kept_until_it_is_refused_and_pins_need_none() {
    let (app, repo, files) = (GitHubApp::plain(|number| format!("{number}-marker")), Repo::new(), FileServer::plain());
    repo.write("a", "one").commit("First");
    let (git, url) = (HttpServer::plain(&repo), files.put("a.yaml", "a"));
    let (mut client, secret) = (Client::allowing(&[&git.url(), &files.url()]), app.secret());
    client.set_secret(&secret.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect::<Vec<_>>());
    client.policy.allowed[1].secret_name = Some("login".into());
    let ask = |session: &Session| repository(session, &git.url(), "").and_then(|_| file(session, &url));
    let pins = client.pins(ask);
    let first: usize =
        git.take_logins()[0].trim_start_matches("x-access-token:").trim_end_matches("-marker").parse().unwrap();
    files.require(Auth::Basic("x-access-token", &format!("{first}-marker")));
    client.refresh(&pins);
    assert_eq!(app.take_requests().len(), 1);

    git.require(Auth::Basic("x-access-token", &format!("{}-marker", first + 1)));
    fails(ask(&client.session(&[])), Unavailable, "refused access");
    fails(ask(&client.session(&[])), Unavailable, "a.yaml answered HTTP 401");
    app.fail_with(500);
    fails(ask(&client.session(&[])), Unavailable, "the GitHub App in the Secret login got no token");
    ask(&client.session(&pins)).unwrap();
    assert_eq!(app.take_requests().len(), 2);
}

#[test]
fn an_apps_ca_goes_with_the_login_of_the_settings_and_the_other_way_round() {
    let repository = FileServer::tls();
    repository.add_chart("db", "1.0.0", &[]);
    repository.require(Auth::Basic("reader", "marker"));
    let (password, ca) = ([("username", "reader"), ("password", "marker")], [("ca.crt", repository.ca())]);
    for (of_app, of_entry) in [(&ca[..], &password[..]), (&password, &ca)] {
        let mut client = Client::allowing(&[&repository.url()]);
        client.set_secret(of_entry);
        let chart = ChartRequest { repository: repository.url(), name: "db".into(), version: "*".into() };
        let request = HelmRequest { chart, login: login(of_app), cosign_keys: Vec::new() };
        assert_eq!(client.session(&[]).chart_source(&request).unwrap().version, "1.0.0");
    }
}
