//! Against a stand-in for GitHub, which has openssl verify each signature.

#![expect(clippy::unwrap_used, reason = "a helper that fails must fail its test")]

use std::collections::BTreeMap;

use croft_github::Tokens;
use croft_tests::GitHubApp;

const URL: &str = "https://git.example/shop/deploy.git";
const MINT: &str = "POST /api/v3/app/installations/34/access_tokens";

fn github() -> GitHubApp {
    GitHubApp::plain(|number| format!("token-{number}"))
}

/// The stand-in's Secret with these changes.
fn secret(github: &GitHubApp, changes: &[(&str, &str)]) -> BTreeMap<String, Vec<u8>> {
    let changes = changes.iter().map(|&(key, value)| (key.to_owned(), value.to_owned()));
    github.secret().into_iter().chain(changes).map(|(key, value)| (key, value.into_bytes())).collect()
}

fn token(tokens: &Tokens, secret: &BTreeMap<String, Vec<u8>>) -> Result<String, String> {
    tokens.login(secret, URL).map(|login| login.unwrap().token).map_err(|error| error.to_string())
}

#[test]
fn a_token_is_kept_until_it_is_refused_or_nearly_over_and_outlasts_an_outage() {
    let (github, tokens) = (github(), Tokens::default());
    let secret = secret(&github, &[]);
    let next = || (token(&tokens, &secret).unwrap(), github.take_requests().len());
    assert_eq!([next(), next()], [("token-1".into(), 1), ("token-1".into(), 0)]);
    tokens.forget("another");
    assert_eq!(next(), ("token-1".into(), 0));

    github.set_lifetime(590);
    tokens.forget("token-1");
    assert_eq!([next(), next()], [("token-2".into(), 1), ("token-3".into(), 1)]);
    github.fail_with(500);
    assert_eq!(next(), ("token-3".into(), 1));
    github.fail_with(429);
    assert_eq!([next(), next()], [("token-3".into(), 1), ("token-3".into(), 0)]);
    tokens.forget_all();
    assert!(token(&tokens, &secret).unwrap_err().contains("HTTP 429"));
    assert_eq!(github.take_requests().len(), 0);
}

#[test]
fn every_way_of_saving_the_app_gets_a_token() {
    let github = github();
    let (pkcs1, pkcs8) = (&github.secret()["githubAppPrivateKey"], github.openssl("pkcs8 -topk8 -nocrypt -in key.pem"));
    assert!(pkcs1.contains("BEGIN RSA PRIVATE KEY") && pkcs8.contains("BEGIN PRIVATE KEY"));
    let saved =
        [format!("\u{feff}{}", pkcs1.replace('\n', "\r\n")), pkcs1.replace('\n', " "), pkcs1.replace('\n', "\\n")];
    for key in saved.iter().chain([&pkcs8]) {
        token(&Tokens::default(), &secret(&github, &[("githubAppPrivateKey", key), ("githubAppID", "12\n")])).unwrap();
        assert_eq!(github.take_requests(), [MINT]);
    }
    let newer = [
        ("githubAppID", ""),
        ("githubAppClientID", GitHubApp::CLIENT_ID),
        ("githubAppInstallationID", ""),
        ("githubAppInstallationOwner", "shop"),
    ];
    token(&Tokens::default(), &secret(&github, &newer)).unwrap();
    let lookups = ["GET /api/v3/orgs/shop/installation", "GET /api/v3/users/shop/installation", MINT];
    assert_eq!(github.take_requests(), lookups);

    let api = format!("{}/", github.secret()["githubAppBaseURL"]).parse().unwrap();
    Tokens::default().for_api(&secret(&github, &[("githubAppBaseURL", "")]), &api).unwrap();
    assert_eq!(github.take_requests(), [MINT]);
}

#[test]
fn what_is_wrong_is_named_and_not_quoted() {
    let github = github();
    let key = &github.secret()["githubAppPrivateKey"];
    let other = github.openssl("genrsa 2048");
    let locked = github.openssl("pkcs8 -topk8 -in key.pem -passout pass:word");
    let curve = github.openssl("genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256");
    for (name, value, words, requests) in [
        ("githubAppPrivateKey", &other[..], "HTTP 401", 1),
        ("githubAppID", "13", "are of one App", 1),
        ("githubAppInstallationID", "35", "that the App is installed", 1),
        ("githubAppPrivateKey", &locked, "has a passphrase", 0),
        ("githubAppPrivateKey", &curve, "not an RSA key", 0),
        ("githubAppPrivateKey", &key[..500], "no whole PEM key", 0),
        ("githubAppPrivateKey", "", "has no githubAppPrivateKey", 0),
        ("githubAppID", key, "githubAppID is not", 0),
        ("githubAppInstallationID", "../34", "not a number", 0),
        ("githubAppBaseURL", "git.example", "not an http or https URL", 0),
        ("githubAppBaseURL", "", "https://git.example/api/v3 if", 0),
    ] {
        let error = token(&Tokens::default(), &secret(&github, &[(name, value)])).unwrap_err();
        assert!(error.contains(words) && !error.contains("MII") && !error.contains("eyJ"), "{name}: {error}");
        assert_eq!(github.take_requests().len(), requests, "{error}");
    }
}

#[test]
fn the_app_is_left_alone_beside_another_login_and_for_ssh() {
    let github = github();
    for (secret, url) in [
        (secret(&github, &[("password", "p")]), URL),
        (secret(&github, &[("bearerToken", "t")]), URL),
        (secret(&github, &[]), "git@git.example:shop/deploy.git"),
        (secret(&github, &[]), "ssh://git@git.example/shop/deploy.git"),
        (BTreeMap::new(), URL),
    ] {
        assert!(Tokens::default().login(&secret, url).unwrap().is_none(), "{url}");
    }
    assert_eq!(github.take_requests().len(), 0);
}
