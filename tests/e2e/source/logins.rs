//! Logins that expire: a GitHub App for git and commit statuses, and a credential helper for images.

use std::sync::Arc;

use croft_test_git::{Auth, HttpServer, Repo};
use croft_tests::prelude::*;
use croft_tests::registry::{CredentialHelper, Registry};

use super::git::{manifest, tenant_and_repo, uids, wait_for_problem};

const APP_USER: &str = "x-access-token";

/// Serves the repository over https, only to the App's latest token.
fn behind_app(t: &Tenant, repo: &Repo) -> (Arc<HttpServer>, GitHubApp) {
    let server = Arc::new(HttpServer::tls(repo));
    server.require(Auth::Basic(APP_USER, "none yet"));
    let shared = server.clone();
    let github = GitHubApp::tls(&t.plane, move |number| {
        let token = format!("ghs_MARKER{number}");
        shared.require(Auth::Basic(APP_USER, &token));
        token
    });
    let ca = std::fs::read_to_string(t.plane.certificate()).unwrap() + server.ca();
    t.create(&object("v1", "Secret", "app").with("/stringData", json!(github.secret())).with("/stringData/ca.crt", ca));
    t.croft.set("git.url", server.url()).set("git.secretName", "app");
    (server, github)
}

fn automated(registry: &Registry, name: &str, image: &str) -> Value {
    deployment(name, &registry.image(image)).annotated("croft.sync/image.app", "semver:^1")
}

#[test]
fn an_app_fetches_with_one_token_until_that_is_revoked_or_nearly_over() {
    let (t, repo) = tenant_and_repo();
    let (server, github) = behind_app(&t, &repo);
    let agent = t.croft.set("git.pollInterval", "1s").run();
    let deliver = |value: &str| {
        repo.write("deploy/a.yaml", manifest("a", value)).commit("Change");
        t.wait_for_field("ConfigMap/a", "/data/key", value);
    };
    deliver("2");
    deliver("3");
    let before = uids(&t);
    assert_eq!(github.take_requests(), ["POST /api/v3/app/installations/34/access_tokens"]);

    github.set_lifetime(300);
    server.require(Auth::Basic(APP_USER, "revoked"));
    deliver("4");
    wait_until("a token is renewed before it is refused", || server.take_logins().iter().any(|it| it.ends_with("R3")));

    t.edit("Secret/app", json!({"stringData": {"githubAppID": "13"}}));
    wait_for_problem(&t, "gave the GitHub App no token: HTTP 401");
    assert_eq!(uids(&t), before);
    let shown = [agent.stop().output(), json!([t.find(STATE), t.list("Event")]).to_string()].concat();
    assert!(shown.contains(&format!("the Secret {}/app", t.name)), "{shown}");
    assert!(!["MARKER", "eyJhbG", "MII"].iter().any(|secret| shown.contains(secret)), "{shown}");
}

#[test]
fn an_app_pushes_a_new_image_tag_and_its_failures_are_explained() {
    let (t, repo, registry) = (Tenant::new(), Repo::new(), Registry::start());
    registry.push("app:1.0.0");
    registry.push("app:1.1.0");
    repo.write("web.yaml", documents(&[automated(&registry, "web", "app:1.0.0")])).commit("First");
    let (_server, github) = behind_app(&t, &repo);
    t.croft.set("images.insecureHosts", json!([registry.host()])).exec(&["images", "--update"]).succeeded();
    assert!(repo.git(&["show", "main:web.yaml"]).contains("app:1.1.0"));
    assert_eq!(github.take_requests().len(), 1);

    let elsewhere = HttpServer::tls(&repo);
    elsewhere.require(Auth::Basic(APP_USER, "another App's"));
    let ca = std::fs::read_to_string(t.plane.certificate()).unwrap() + elsewhere.ca();
    t.edit("Secret/app", json!({"stringData": {"ca.crt": ca}}));
    t.croft.set("git.url", elsewhere.url()).sync_fails().mentions(&["install the GitHub App in the Secret"]);
    github.fail_with(503);
    t.croft.sync_fails().mentions(&["HTTP 503"]);
}

#[test]
fn an_app_sets_commit_statuses_and_replaces_a_refused_token() {
    let (t, gitea) = (Tenant::new(), Gitea::start());
    let valid = gitea.token.clone();
    let github = GitHubApp::plain(move |number| if number == 1 { "ghs_MARKER".into() } else { valid.clone() });
    t.create(&object("v1", "Secret", "app").with("/stringData", json!(github.secret())));
    // Gitea takes statuses in GitHub's form.
    let api = gitea.git_url().replace("team/deploy.git", "api/v1");
    t.croft.set("git.url", gitea.git_url());
    t.croft.set("commitStatus", json!({"provider": "github", "apiUrl": api, "secretName": "app"}));
    let push = |value| (t.commit(&[config_map("a", value)]), gitea.push(&t)).0;
    let (first, agent) = (push("1"), t.croft.run());
    gitea.wait_for_status(&first, "success");
    gitea.wait_for_status(&push("2"), "success");
    assert_eq!(github.take_requests().len(), 2);
    assert!(!agent.logs().contains("MARKER") && !agent.logs().contains(&gitea.token));
}

#[test]
fn image_automation_uses_the_helper_of_the_entry_that_fits() {
    let (t, registry) = (Tenant::new(), Registry::start());
    for image in ["shop/a:1.0.0", "shop/a:1.1.0", "shop/b:1.0.0"] {
        registry.push(image);
    }
    registry.require_password();
    t.commit(&[automated(&registry, "a", "shop/a:1.0.0"), automated(&registry, "b", "shop/b:1.0.0")]);
    let helper = CredentialHelper::answering(Registry::USER, Registry::PASSWORD);
    let (host, name) = (format!("oci://{}", registry.host()), CredentialHelper::NAME);
    t.croft.set("images.insecureHosts", json!([registry.host()]));
    let images = |remotes: Value| {
        let mut command = t.croft.set("remotes", remotes).command(&["images", "-o", "json"]);
        command.env("PATH", helper.path());
        Outcome::of(command, "")
    };

    for remotes in [
        json!([{"url": format!("{host}/other"), "credentialHelper": name}]),
        json!([{"url": host, "credentialHelper": name}, {"url": format!("{host}/shop")}]),
        json!([{"url": host, "mirror": format!("{host}/other"), "credentialHelper": name}]),
    ] {
        images(remotes).mentions(&["wants a login"]);
    }
    assert_eq!(helper.runs().len(), 0);

    let remotes = json!([{"url": format!("{host}/shop"), "credentialHelper": name}]);
    images(remotes.clone()).succeeded().mentions(&["1.1.0"]);
    assert_eq!(helper.runs(), [format!("get {}", registry.host())]);

    helper.run_script("echo MARKER; exit 1");
    let failed = images(remotes);
    failed.mentions(&["ImageScanFailed", "docker-credential-cloud failed"]);
    assert!(!failed.output().contains("MARKER") && helper.runs().len() == 2);
}

#[test]
fn the_agent_keeps_a_helpers_login_between_scans_and_renews_it_when_refused() {
    let (t, repo, registry) = (Tenant::new(), Repo::new(), Registry::start());
    registry.push("app:1.0.0");
    registry.require_password();
    repo.write("web.yaml", documents(&[automated(&registry, "web", "app:1.0.0")])).commit("First");
    let helper = CredentialHelper::answering(Registry::USER, "expired");
    t.croft.set("git.url", repo.url()).set("images.interval", "1s");
    t.croft.set("images.insecureHosts", json!([registry.host()]));
    t.croft.set("remotes", json!([{"url": format!("oci://{}", registry.host()), "credentialHelper": "cloud"}]));
    let mut command = t.croft.command(&["run"]);
    command.env("PATH", helper.path());
    let _agent = Process::start(command);
    wait_until("the login is refused", || {
        t.find(STATE).is_some_and(|it| it.to_string().contains("refused every login"))
    });

    helper.answer(Registry::USER, Registry::PASSWORD);
    let runs = ["app:1.1.0", "app:1.2.0"].map(|image| {
        registry.push(image);
        t.wait_for_field("Deployment/web", IMAGE, registry.image(image));
        helper.runs().len()
    });
    assert_eq!(runs[0], runs[1]);
}

#[test]
fn an_agent_that_starts_while_github_gives_no_token_repairs_from_its_cache() {
    let (t, repo) = tenant_and_repo();
    let (_server, github) = behind_app(&t, &repo);
    t.croft.sync();
    github.fail_with(503);
    t.edit_field("ConfigMap/a", "/data/key", "by hand");
    let _agent = t.croft.run();
    wait_for_problem(&t, "HTTP 503");
    t.wait_for_field("ConfigMap/a", "/data/key", "1");
}
