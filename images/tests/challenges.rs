//! Registries that ask for tokens in their own ways.

use croft_tests::registry::{Answer, Pull, Registry};
use serde_json::json;

use crate::shop::{Shop, deployment};

/// `app:m-b` is due, and the ServiceAccount has a pull Secret with this entry.
fn shop_with_login(entry: serde_json::Value) -> Shop {
    let mut shop = Shop::with_web(&["app:m-a", "app:m-b"], "app:m-a", "m-*");
    shop.cluster.secrets.insert("pull", json!({"auths": {shop.registry.host(): entry}}).to_string());
    shop.cluster.account_secrets.push("pull".into());
    shop
}

fn password() -> serde_json::Value {
    json!({"username": Registry::USER, "password": Registry::PASSWORD})
}

/// As Azure with a scope map: tags need `metadata_read`, the rest `pull`. A token is the request that asked for it.
fn guard_like_azure(registry: &Registry, may_have_token: fn(&Pull) -> bool) {
    let realm = format!("http://{}/oauth2/token", registry.host());
    registry.rule(move |pull| {
        if pull.target.starts_with("/oauth2/token") {
            let grant = Answer::json(&json!({"access_token": format!("{}{}", pull.target, pull.body)}));
            return Some(if may_have_token(pull) { grant } else { Answer::status(401) });
        }
        let action = if pull.target.ends_with("/tags/list") { "metadata_read" } else { "pull" };
        let challenge = format!(r#"Bearer realm="{realm}",service="acr",scope="repository:app:{action}""#);
        let allowed = pull.authorization.as_ref().is_some_and(|token| token.contains(&format!("app%3A{action}")));
        (!allowed).then(|| Answer::status(401).header("www-authenticate", &challenge))
    });
}

fn token_requests(registry: &Registry) -> Vec<Pull> {
    registry.take_pulls().into_iter().filter(|pull| pull.target.contains("/token")).collect()
}

#[test]
fn the_token_is_for_the_scope_that_the_challenge_names() {
    let mut shop = shop_with_login(password());
    guard_like_azure(&shop.registry, |pull| pull.authorization.is_some());
    assert_eq!(shop.outcomes(), ["Committed m-b"]);
    let asked: Vec<_> = token_requests(&shop.registry).into_iter().map(|pull| pull.target).collect();
    assert_eq!(
        asked,
        ["/oauth2/token?service=acr&scope=repository%3Aapp%3Ametadata_read&scope=repository%3Aapp%3Apull"]
    );
}

#[test]
fn an_identity_token_is_traded_for_an_access_token() {
    // `az acr login` stores a user of zeros with no password beside it.
    let mut shop = shop_with_login(json!({"auth": "MDAwMDo=", "identitytoken": "id/marker"}));
    guard_like_azure(&shop.registry, |pull| pull.method == "POST" && pull.body.contains("refresh_token=id%2Fmarker"));
    assert_eq!(shop.outcomes(), ["Committed m-b"]);
    let bodies: Vec<_> = token_requests(&shop.registry).into_iter().map(|pull| pull.body).collect();
    let form = "grant_type=refresh_token&client_id=croft&refresh_token=id%2Fmarker&service=acr\
                &scope=repository%3Aapp%3Ametadata_read+repository%3Aapp%3Apull";
    assert_eq!(bodies, [form]);
}

#[test]
fn an_identity_token_follows_no_redirect_to_another_host() {
    let (mut shop, other) = (shop_with_login(json!({"identitytoken": "marker"})), Registry::start());
    let challenge = format!(r#"Bearer realm="http://{}/token""#, shop.registry.host());
    let elsewhere = format!("http://{}/token", other.host());
    shop.registry.rule(move |pull| match pull.method.as_str() {
        "POST" => Some(Answer::status(307).header("location", &elsewhere)),
        _ => Some(Answer::status(401).header("www-authenticate", &challenge)),
    });
    assert_eq!(shop.outcomes(), ["ImageScanFailed"]);
    assert_eq!(token_requests(&shop.registry).iter().filter(|pull| pull.body.contains("marker")).count(), 1);
    assert_eq!(other.take_lines(), [""; 0]);
}

#[test]
fn a_registry_token_is_sent_as_it_is() {
    let mut shop = shop_with_login(json!({"registrytoken": "app%3Ametadata_read,app%3Apull"}));
    guard_like_azure(&shop.registry, |_| false);
    assert_eq!(shop.outcomes(), ["Committed m-b"]);
    assert_eq!(token_requests(&shop.registry).len(), 0);
}

#[test]
fn one_header_may_hold_several_challenges() {
    let mut shop = shop_with_login(password());
    shop.registry.rule(|pull| {
        let refusal = Answer::status(401).header("www-authenticate", r#"Negotiate, NTLM, Basic realm="a, b""#);
        pull.authorization.is_none().then_some(refusal)
    });
    assert_eq!(shop.outcomes(), ["Committed m-b"]);
}

#[test]
fn a_host_that_is_redirected_to_gets_its_own_anonymous_token_and_no_login() {
    for needs_login in [false, true] {
        let (mut shop, mirror) = (shop_with_login(password()), Registry::start());
        mirror.push("mirror/app:m-a");
        mirror.push("mirror/app:m-b");
        mirror.require_token("mirror/app", true);
        let elsewhere = format!("http://{}/v2/mirror/", mirror.host());
        shop.registry.rule(move |pull| {
            Some(match needs_login && pull.authorization.is_none() {
                true => Answer::status(401).header("www-authenticate", "Basic realm=\"home\""),
                false => Answer::status(307).header("location", &pull.target.replace("/v2/", &elsewhere)),
            })
        });
        assert_eq!(shop.outcomes(), ["Committed m-b"]);

        // A refusal and the token; then the list, and a manifest and a config for each tag.
        let sent = |registry: &Registry| -> Vec<String> {
            let scheme = |pull: Pull| Some(pull.authorization?.split(' ').next()?.to_owned());
            registry.take_pulls().into_iter().map(|pull| scheme(pull).unwrap_or_default()).collect()
        };
        assert_eq!(sent(&mirror), ["", "", "Bearer", "Bearer", "Bearer", "Bearer", "Bearer"]);
        assert_eq!(sent(&shop.registry), if needs_login { [vec![""], vec!["Basic"; 6]].concat() } else { vec![""; 6] });
    }
}

#[test]
fn a_host_that_is_redirected_to_and_wants_a_login_is_named() {
    let (mut shop, other) = (shop_with_login(password()), Registry::start());
    other.require_password();
    let elsewhere = format!("http://{}", other.host());
    shop.registry
        .rule(move |pull| Some(Answer::status(307).header("location", &format!("{elsewhere}{}", pull.target))));
    let reason = shop.round().rows[0].reason.to_string();
    assert!(reason.contains(&format!("redirects to {}", other.host())), "{reason}");
    assert_eq!(other.take_pulls().into_iter().map(|pull| pull.authorization).collect::<Vec<_>>(), [None]);
}

#[test]
fn a_registry_that_has_no_head_is_asked_with_get() {
    let mut shop = Shop::new(&["app:1.1.0"]);
    shop.commit(&[("web.yaml", &deployment("web", "app:1.0.0", "semver:^1"))]);
    shop.registry.rule(|pull| (pull.method == "HEAD").then(|| Answer::status(405)));
    assert_eq!(shop.outcomes(), ["Committed 1.1.0"]);
}
