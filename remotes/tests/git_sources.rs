//! The refs and logins of an app's git source.

use croft_manifests::GitReference::{self, Branch, Commit, Name, Semver, Tag};
use croft_manifests::GitRequest;
use croft_test_git::{HttpServer, Repo};

use crate::support::*;

fn request(server: &HttpServer, reference: GitReference) -> GitRequest {
    GitRequest { url: server.url(), reference, login: None }
}

#[test]
fn a_branch_is_never_a_tag_and_a_range_takes_the_highest_tag_and_never_goes_down() {
    let repo = Repo::new();
    let first = repo.write("a", "one").commit("First");
    repo.annotated_tag("v1.10.0");
    let second = repo.write("a", "two").commit("Second");
    for name in ["heads/v1.10.0", "heads/v1.11.0", "tags/1.9.0", "tags/v1.12", "tags/v1.13.0-rc.1", "pull/7/head"] {
        repo.git(&["update-ref", &format!("refs/{name}"), &second]);
    }
    let server = HttpServer::plain(&repo);
    let client = Client::allowing(&[&server.url()]);
    let session = client.session(&[]);
    for (reference, id) in [
        (Branch("v1.10.0".into()), &second),
        (Tag("v1.10.0".into()), &first),
        (Semver("1.x".into()), &first),
        (Semver("~1.9".into()), &second),
        (Name("refs/pull/7/head".into()), &second),
        (Commit(first.clone()), &first),
    ] {
        assert_eq!(session.git_source(&request(&server, reference.clone())).unwrap().commit, *id, "{reference:?}");
    }
    for (reference, kind, words) in [
        (Tag("main".into()), Missing, "no such ref"),
        (Branch("1.9.0".into()), Missing, "no such ref"),
        (Semver("2.x".into()), Missing, "no tag in that range"),
        (Commit("main".into()), Refused, "not a commit id"),
    ] {
        fails(session.git_source(&request(&server, reference)), kind, words);
    }

    let pins = client.pins(|it| it.git_source(&request(&server, Semver("1.x".into()))));
    repo.annotated_tag("v1.14.0");
    let moved = client.refresh(&pins);
    assert_eq!((&*pins[0].version, &*moved[0].version, &moved[0].digest), ("v1.10.0", "v1.14.0", &second));
    repo.git(&["tag", "-d", "v1.14.0"]);
    fails(client.failed_refresh(&moved), Missing, "does not go down to v1.10.0");
}

#[test]
fn a_pin_with_an_apps_login_is_resolved_again_only_once_a_load_has_brought_that_login() {
    let repo = Repo::new();
    repo.write("a", "one").commit("First");
    let server = HttpServer::plain(&repo);
    server.require(Auth::Basic("reader", "app-marker"));
    let mut client = Client::allowing(&[&server.url()]);
    client.set_secret(&[("username", "reader"), ("password", "entry-marker")]);
    let with = |password| GitRequest {
        login: login(&[("username", "reader"), ("password", password)]),
        ..request(&server, Branch("main".into()))
    };
    fails(client.session(&[]).git_source(&with("bad-marker")), Unavailable, "the Secret that its source names");
    let pins = client.pins(|it| it.git_source(&with("app-marker")));
    let second = repo.write("a", "two").commit("Second");
    server.take_requests();

    let refreshed = client.fetcher.refresh(&client.policy, &pins);
    assert_eq!((&refreshed.pins, refreshed.awaits_load, refreshed.failures), (&pins, true, Vec::new()));
    assert_eq!(
        client.load(&pins, |it| it.git_source(&with("bad-marker")).and(it.git_source(&with("app-marker")))),
        pins
    );
    assert_eq!(server.take_requests(), NOTHING);
    assert_eq!(client.refresh(&pins)[0].digest, second);

    let mut written = serde_json::to_vec(&pins).unwrap();
    client.files().iter().for_each(|file| written.extend(std::fs::read(file).unwrap()));
    assert!(!String::from_utf8_lossy(&written).contains("marker"));
}

#[test]
fn an_apps_secret_cannot_name_a_github_api_that_is_not_allowed() {
    let (repo, api) = (Repo::new(), FileServer::plain());
    let server = HttpServer::plain(&repo);
    let login = login(&[("githubAppID", "1"), ("githubAppBaseURL", &api.url())]);
    let asked = GitRequest { login, ..request(&server, Branch("main".into())) };
    fails(Client::allowing(&[&server.url()]).session(&[]).git_source(&asked), NotAllowed, "githubAppBaseURL");
    assert_eq!(server.take_requests(), NOTHING);
}
