use croft_registry::ErrorKind::Denied;
use croft_registry::Helpers;
use croft_tests::registry::{Answer, CredentialHelper};
use serde_json::json;

use super::*;

fn set_up(secret: &str) -> (Registry, CredentialHelper, Credentials) {
    let (registry, helper) = (Registry::start(), CredentialHelper::answering(Registry::USER, secret));
    registry.push("charts/db:1");
    let credentials = Credentials::default().with_helper(&Helpers::with_path(helper.path()), CredentialHelper::NAME);
    (registry, helper, credentials)
}

#[test]
fn a_helper_runs_only_when_a_login_is_wanted_and_again_when_it_is_refused() {
    let (registry, helper, credentials) = set_up("old-marker");
    assert_eq!((tags_with(&registry, &credentials), helper.runs().len()), (Ok(1), 0));

    registry.require_password();
    assert_fails(tags_with(&registry, &credentials), Denied, "refused the login");
    assert_eq!(helper.runs(), [format!("get {}", registry.host())]);

    helper.answer(Registry::USER, Registry::PASSWORD);
    registry.take_lines();
    for requests in [3, 2] {
        assert_eq!(tags_with(&registry, &credentials), Ok(1));
        assert_eq!((helper.runs().len(), registry.take_lines().len()), (2, requests));
    }
}

#[test]
fn an_identity_token_is_traded_and_not_used_past_its_end() {
    let (registry, helper, credentials) = set_up("");
    // Its claims are {"exp":1}.
    helper.answer("<token>", "e30.eyJleHAiOjF9.marker");
    let challenge = format!("Bearer realm=\"http://{}/oauth2/token\"", registry.host());
    registry.rule(move |pull| match pull.authorization.as_deref() {
        Some("Bearer traded") => None,
        _ if pull.body.contains("refresh_token=e30.eyJleHAiOjF9.marker") => {
            Some(Answer::json(&json!({"access_token": "traded"})))
        }
        _ => Some(Answer::status(401).header("www-authenticate", &challenge)),
    });
    for runs in [1, 2] {
        assert_eq!((tags_with(&registry, &credentials), helper.runs().len()), (Ok(1), runs));
    }
}

#[test]
fn a_helper_that_fails_is_named_and_not_quoted() {
    let (registry, helper, credentials) = set_up("");
    registry.require_password();
    for (script, words) in [
        ("echo marker; echo marker >&2; exit 3", "docker-credential-cloud failed (exit status: 3)"),
        ("echo marker", "not a login"),
        ("yes marker", "more than 64 KiB"),
        ("echo credentials not found in native keychain; exit 1", "has no login for 127.0.0.1"),
    ] {
        helper.run_script(script);
        assert_fails(tags_with(&registry, &credentials), Denied, words);
    }
    assert_eq!(helper.runs().len(), 4);
    for (name, words) in [("absent", "docker-credential-absent is not in PATH"), ("../sh", "not the name of")] {
        let credentials = Credentials::default().with_helper(&Helpers::with_path(helper.path()), name);
        assert_fails(tags_with(&registry, &credentials), Denied, words);
    }
}

#[test]
fn the_users_own_file_may_name_a_helper_and_a_secret_may_not() {
    let (registry, helper, _) = set_up(Registry::PASSWORD);
    registry.require_password();
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("config.json");
    let own = || Credentials::default().with_config_file(&Helpers::with_path(helper.path()), file.clone());
    assert_fails(tags_with(&registry, &own()), Denied, "wants a login");

    let config = json!({"auths": {}, "credsStore": "cloud", "credHelpers": {registry.host(): "cloud"}}).to_string();
    assert_fails(tags_with(&registry, &logins::secret(&[(".dockerconfigjson", &config)]).unwrap()), Denied, "wants a");
    for (config, runs) in [(registry.docker_config(Registry::PASSWORD), 0), (config, 1)] {
        std::fs::write(&file, config).unwrap();
        assert_eq!((tags_with(&registry, &own()), helper.runs().len()), (Ok(1), runs));
    }

    helper.run_script("echo credentials not found in native keychain; exit 1");
    assert_fails(tags_with(&registry, &own()), Denied, "wants a login");
}
