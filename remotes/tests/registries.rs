//! Charts that `helm push` put into a real registry.

use croft_tests::registry::Registry;

use crate::support::*;

fn setup() -> (Registry, String, Client) {
    let registry = Registry::start();
    let url = format!("oci://{}/charts", registry.host());
    let mut client = Client::allowing(&[&url]);
    client.policy.insecure_hosts = vec![registry.host().to_owned()];
    (registry, url, client)
}

/// What each request since the last call asked for.
fn asked(registry: &Registry) -> Vec<String> {
    let targets = registry.take_pulls().into_iter().map(|pull| pull.target);
    targets
        .map(|target| target.trim_start_matches("/v2/charts/db/").split([':', '?']).next().unwrap().to_owned())
        .collect()
}

#[test]
fn a_chart_is_found_by_version_range_or_digest_and_its_pin_needs_no_registry() {
    let (registry, url, client) = setup();
    let first = registry.push_chart("charts", "db", "1.0.0", &[]);
    let second = registry.push_chart("charts", "db", "1.1.0+b7", &[]);
    registry.push_chart("charts", "db", "1.2.0-rc.1", &[]);

    let session = client.session(&[]);
    assert_eq!(*chart(&session, &url, "db", "1.0.0").unwrap().archive, first.archive);
    assert_eq!(asked(&registry), ["manifests/1.0.0", "blobs/sha256"]);
    for version in ["^1", "", "1.1.0", "1.1.0+b7", &second.digest, &format!("1.1.0+b7@{}", second.digest)] {
        let chart = chart(&session, &url, "db", version).unwrap();
        assert_eq!((&*chart.version, &chart.digest, &*chart.archive), ("1.1.0+b7", &second.digest, &*second.archive));
    }
    let count = |lines: &[String], start| lines.iter().filter(|line| line.starts_with(start)).count();
    let lines = asked(&registry);
    assert_eq!((count(&lines, "tags"), count(&lines, "blobs")), (1, 1));
    fails(chart(&session, &url, "db", "3.0.0"), Missing, "its newest is 1.2.0-rc.1");
    fails(chart(&session, &url, "none", ""), Missing, "charts/none");

    let (pins, _) = (session.pins(), asked(&registry));
    client.fetcher.retain(&pins);
    let small = client.fetcher.clone().with_cache_limit(0);
    chart(&small.session(client.policy.clone(), &[]), &url, "db", "1.2.0-rc.1").unwrap();
    asked(&registry);
    for pin in &pins {
        assert_eq!(chart(&client.session(&pins), &url, "db", &pin.requested).unwrap().digest, pin.digest);
    }
    assert_eq!(asked(&registry), NOTHING);
}

#[test]
fn a_moved_tag_is_refused_and_the_pinned_content_is_still_pulled() {
    let (registry, url, client) = setup();
    let first = registry.push_chart("charts", "db", "1.0.0", &[]);
    let pins = client.pins(|session| chart(session, &url, "db", "^1"));
    registry.push_chart("charts", "db", "1.0.0", &[("values.yaml", "a: 1")]);
    fails(client.failed_refresh(&pins), Refused, "version 1.0.0 has changed");
    client.delete_cache();
    assert_eq!(*chart(&client.session(&pins), &url, "db", "^1").unwrap().archive, first.archive);

    let next = registry.push_chart("charts", "db", "1.0.1", &[]);
    assert_eq!(client.refresh(&pins)[0].digest, next.digest);
}

#[test]
fn looking_at_an_unchanged_chart_again_uses_up_no_pull() {
    let (registry, url, client) = setup();
    registry.push_chart("charts", "db", "1.0.0", &[]);
    let pins = client.pins(|session| chart(session, &url, "db", "1.0.0"));
    registry.take_lines();
    assert_eq!(client.refresh(&pins), pins);
    assert_eq!(registry.take_lines(), ["HEAD /v2/charts/db/manifests/1.0.0"]);
}

#[test]
fn a_registry_takes_a_password_or_a_docker_config() {
    let (registry, url, mut client) = setup();
    registry.push_chart("charts", "db", "1.0.0", &[]);
    registry.require_password();
    fails(chart(&client.session(&[]), &url, "db", ""), Unavailable, "secretName");
    client.set_secret(&[(".dockerconfigjson", &registry.docker_config("bad-marker"))]);
    fails(chart(&client.session(&[]), &url, "db", ""), Unavailable, "in the Secret login");
    client.set_secret(&[(".dockerconfigjson", &registry.docker_config(Registry::PASSWORD))]);
    chart(&client.session(&[]), &url, "db", "").unwrap();
    client.set_secret(&[("username", Registry::USER), ("password", Registry::PASSWORD)]);
    chart(&client.session(&[]), &url, "db", "").unwrap();
}

#[test]
fn a_registry_may_be_a_mirror_of_either_kind_or_be_named_by_an_index() {
    let ((registry, url, mut client), server) = (setup(), FileServer::plain());
    let pushed = registry.push_chart("charts", "db", "1.0.0", &[]);
    let entry_at =
        |url: &str| format!("apiVersion: v1\nentries:\n  db:\n  - urls: ['{url}/db:1.0.0']\n    version: 1.0.0\n");
    server.put("direct/index.yaml", entry_at(&url));
    server.put("public/index.yaml", entry_at("oci://r.invalid/org"));
    client.policy.allowed = vec![entry(&server.url())];
    let direct = format!("{}/direct", server.url());
    fails(chart(&client.session(&[]), &direct, "db", ""), NotAllowed, &format!("- url: oci://{}", registry.host()));
    assert_eq!(asked(&registry), NOTHING);

    client.policy.allowed.extend([mirrored("oci://r.invalid/org", &url), mirrored("https://c.invalid", &url)]);
    client.set_secret(&[("bearerToken", "index-marker")]);
    let repositories = ["oci://r.invalid/org", "https://c.invalid", &direct, &format!("{}/public", server.url())];
    let session = client.session(&[]);
    for repository in repositories {
        assert_eq!(*chart(&session, repository, "db", "").unwrap().archive, pushed.archive);
    }
    assert!(registry.take_pulls().iter().all(|pull| pull.authorization.is_none()));
    server.set_fault(Fault::Down);
    for repository in repositories {
        chart(&client.session(&session.pins()), repository, "db", "").unwrap();
    }
    assert_eq!(asked(&registry), NOTHING);
}
