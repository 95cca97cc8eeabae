//! Logins and TLS.

use croft_tests::registry::{Answer, Registry};

use crate::shop::{Shop, deployment, outcomes};

fn with_pull_secrets(images: &[&str], image: &str, policy: &str) -> Shop {
    let shop = Shop::new(images);
    let secrets = "      imagePullSecrets: [{name: stale}, {name: pull}]\n";
    shop.commit(&[("web.yaml", &(deployment("web", image, policy) + secrets))]);
    shop
}

#[test]
fn each_pull_secret_is_tried_and_no_password_is_shown() {
    let guards: [fn(&Registry); 2] = [Registry::require_password, |it| it.require_token("shop/app", false)];
    for guard in guards {
        let mut shop = with_pull_secrets(&["shop/app:1.1.0"], "shop/app:1.0.0", "semver:^1");
        guard(&shop.registry);
        let report = shop.round();
        assert!(report.rows[0].reason.to_string().contains("wants a login"), "{report:?}");
        assert!(report.rows[0].remarks[1].to_string().contains("no Secret pull"));

        shop.cluster.secrets.insert("stale", shop.registry.docker_config("stale-marker"));
        let report = shop.round();
        assert!(report.rows[0].reason.to_string().contains("refused every login"), "{report:?}");
        assert!(!format!("{report:?}").contains("marker"));

        shop.cluster.secrets.insert("pull", shop.registry.docker_config(Registry::PASSWORD));
        assert_eq!(shop.outcomes(), ["Committed 1.1.0"]);
    }
}

#[test]
fn logins_come_from_the_service_account_and_the_docker_config_too() {
    let mut shop = Shop::with_web(&["app:1.0.0"], "app:1.0.0", "semver:^1");
    shop.registry.require_password();
    let config = shop.registry.docker_config(Registry::PASSWORD);
    shop.cluster.secrets.insert("pull", config.clone());
    assert_eq!(shop.outcomes(), ["ImageScanFailed"]);
    shop.cluster.account_secrets.push("pull".into());
    assert_eq!(shop.outcomes(), ["UpToDate"]);

    shop.cluster.account_secrets.clear();
    shop.write("config.json", config.as_bytes());
    shop.settings.registry.docker_config = Some(shop.repo().join("config.json"));
    assert_eq!(shop.outcomes(), ["UpToDate"]);
}

#[test]
fn a_public_repository_needs_one_anonymous_token() {
    let mut shop = Shop::with_web(&["app:m-a", "app:m-b"], "app:m-a", "m-*");
    shop.registry.require_token("app", true);
    assert_eq!(shop.outcomes(), ["Committed m-b"]);
    assert_eq!(shop.registry.take_lines().iter().filter(|line| line.contains("/token")).count(), 1);
}

#[test]
fn a_login_does_not_follow_a_redirect_or_a_link_to_another_host() {
    let mut shop = with_pull_secrets(&["app:m-a", "app:m-b"], "app:m-a", "m-*");
    let other = Registry::start();
    other.push("app:m-a");
    other.push("app:m-b");
    shop.registry.require_password();
    shop.cluster.secrets.insert("pull", shop.registry.docker_config(Registry::PASSWORD));
    let elsewhere = format!("http://{}", other.host());
    shop.registry.rule(move |pull| {
        let url = format!("{elsewhere}{}", pull.target);
        pull.authorization.as_ref()?;
        match pull.target.ends_with("/tags/list") {
            true => Some(Answer::json(&serde_json::json!({"tags": []})).header("link", &format!("<{url}>; rel=next"))),
            false => pull.target.contains("/blobs/").then(|| Answer::status(307).header("location", &url)),
        }
    });
    assert_eq!(shop.outcomes(), ["Committed m-b"]);

    // Nor may the other host ask for it.
    other.require_token("app", false);
    assert_eq!(shop.outcomes(), ["ImageScanFailed"]);
    let pulls = other.take_pulls();
    assert_eq!(pulls.len(), 5);
    assert!(pulls.iter().all(|pull| pull.authorization.is_none()), "{pulls:?}");
}

#[test]
fn a_private_ca_must_be_given_or_the_host_listed_as_insecure() {
    let mut shop = Shop::new(&["app:1.0.0"]);
    let (host, ca) = shop.registry.serve_tls();
    shop.commit(&[("web.yaml", &deployment("web", "app:1.0.0", "semver:^1").replace("REG", &host))]);
    let report = shop.round();
    assert_eq!(outcomes(&report), ["ImageScanFailed"]);
    assert!(report.rows[0].reason.to_string().contains("unknown CA"));

    shop.settings.registry.ca = Some(b"not a certificate".into());
    assert!(shop.round().rows[0].reason.to_string().contains("not a PEM certificate"));
    shop.settings.registry.ca = Some(format!("\u{feff}{}", ca.replace('\n', "\r\n")).into());
    assert_eq!(shop.outcomes(), ["UpToDate"]);
    (shop.settings.registry.ca, shop.settings.registry.insecure_hosts) = (None, vec![host]);
    assert_eq!(shop.outcomes(), ["UpToDate"]);
}

#[test]
fn a_self_signed_certificate_is_trusted_however_it_was_saved() {
    let mut shop = Shop::new(&["app:1.0.0"]);
    let (host, ca) = shop.registry.serve_self_signed();
    shop.commit(&[("web.yaml", &deployment("web", "app:1.0.0", "semver:^1").replace("REG", &host))]);
    assert_eq!(shop.outcomes(), ["ImageScanFailed"]);
    let utf16 = format!("\u{feff}{ca}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [ca.into_bytes(), utf16] {
        shop.settings.registry.ca = Some(saved);
        assert_eq!(shop.outcomes(), ["UpToDate"]);
    }
}

#[test]
fn plain_http_is_not_spoken_to_a_host_that_is_not_listed() {
    let mut shop = Shop::with_web(&["app:1.0.0"], "app:1.0.0", "semver:^1");
    shop.settings.registry.insecure_hosts.clear();
    assert_eq!(shop.outcomes(), ["ImageScanFailed"]);
    assert_eq!(shop.registry.take_lines(), [""; 0]);
}
