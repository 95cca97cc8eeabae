use croft_registry::ErrorKind::{Denied, Unavailable};
use croft_tests::registry::Answer;

use super::*;

pub fn secret(data: &[(&str, &str)]) -> Result<Credentials, Error> {
    Credentials::default().with_secret(&data.iter().map(|&(key, value)| (key.into(), value.into())).collect())
}

#[test]
fn each_form_of_a_secret_logs_in() {
    let registry = Registry::start();
    registry.push("charts/db:1");
    let (saved, config) = (format!("\u{feff}{}\r\n", Registry::PASSWORD), registry.docker_config(Registry::PASSWORD));
    let password = secret(&[("username", Registry::USER), ("password", &saved)]).unwrap();
    let wrong = secret(&[("username", Registry::USER), ("password", "wrong-marker")]).unwrap();
    for require in [Registry::require_password, |registry: &Registry| registry.require_token("charts/db", false)] {
        require(&registry);
        assert_eq!(tags_with(&registry, &password), Ok(1));
        assert_fails(tags_with(&registry, &wrong), Denied, "refused the login");
        assert_fails(tags_with(&registry, &Credentials::default()), Denied, "wants a login");
        assert_eq!(tags_with(&registry, &secret(&[(".dockerconfigjson", &config)]).unwrap()), Ok(1));
    }

    let header = registry.take_pulls().pop().unwrap().authorization.unwrap();
    let token = secret(&[("bearerToken", header.strip_prefix("Bearer ").unwrap())]).unwrap();
    assert_eq!(tags_with(&registry, &token), Ok(1));
    assert_eq!(registry.take_lines(), ["GET /v2/charts/db/tags/list"; 2]);

    registry.rule(|_| Some(Answer::status(403)));
    assert_fails(tags_with(&registry, &password), Denied, "HTTP 403");
    assert_fails(secret(&[("password", "marker")]).map(drop), Denied, "only one of");
    assert_fails(secret(&[(".dockerconfigjson", "a:marker")]).map(drop), Denied, "not a Docker config");
}

#[test]
fn a_private_ca_must_be_given() {
    let registry = Registry::start();
    registry.push("charts/db:1");
    let (host, ca) = registry.serve_tls();
    let tags = |ca| client(&host, Access { ca, guard: Guard::except([&host]), ..Access::default() }).tags();
    assert_fails(tags(None), Unavailable, "the certificate is refused");
    assert_eq!(tags(Some(ca.into_bytes())).unwrap().len(), 1);
}
