use croft_registry::ErrorKind::{Missing, Refused, Unavailable};
use croft_tests::registry::Answer;

use super::*;

#[test]
fn a_pushed_chart_comes_back_by_tag_and_by_digest() {
    let registry = Registry::start();
    let pushed = registry.push_chart("charts", "db", "1.2.3+b", &[]);
    let client = &mut client(registry.host(), access(&registry));
    assert_eq!(Vec::from_iter(client.tags().unwrap()), ["1.2.3_b"]);
    assert_eq!(client.manifest("1.2.3_b").unwrap().digest, pushed.digest);
    assert_eq!(download(client, &pushed.digest).unwrap(), pushed.archive);
    assert_eq!(registry.take_lines().len(), 4);

    assert_fails(client.manifest("1.2.4"), Missing, "has no 1.2.4");
    registry.push("charts/db:image");
    assert_fails(download(client, "image"), Refused, "not a Helm chart");
    let layer = client.manifest(&pushed.digest).unwrap().chart().unwrap().clone();
    registry.take_lines();
    assert_fails(client.manifest("../../other/manifests/1"), Refused, "neither a tag nor a digest");
    assert_fails(client.blob(&layer, layer.size - 1, PATIENCE, &mut Vec::new()), Refused, "the limit is");
    assert_fails(client.blob(&layer, layer.size, Duration::ZERO, &mut Vec::new()), Unavailable, "took too long");
    assert_eq!(registry.take_lines().len(), 0);
}

#[test]
fn what_differs_from_its_digest_is_refused() {
    let registry = Registry::start();
    let pushed = registry.push_chart("charts", "db", "1.0.0", &[]);
    let client = &mut client(registry.host(), access(&registry));
    let (whole, size) = (&pushed.archive, pushed.archive.len());
    for (sent, kind, words) in [
        (vec![0; size], Refused, "does not match its digest"),
        (whole[..size - 1].to_vec(), Unavailable, "was cut after"),
        (whole.repeat(2), Refused, "longer than its stated"),
    ] {
        registry.rule(move |pull| pull.target.contains("/blobs/").then(|| Answer::bytes(&sent)));
        assert_fails(download(client, "1.0.0"), kind, words);
    }

    let (other, digest) = ([client.manifest("1.0.0").unwrap().bytes, b" ".to_vec()].concat(), pushed.digest.clone());
    registry.rule(move |_| Some(Answer::bytes(&other).header("docker-content-digest", &digest)));
    for name in ["1.0.0", &pushed.digest] {
        assert_fails(client.manifest(name), Refused, "does not match its digest");
    }
    registry.rule(|_| Some(Answer::bytes(b"<html>")));
    assert_fails(client.manifest("1.0.0"), Refused, "no valid OCI manifest");
    registry.rule(|_| Some(Answer::status(502)));
    assert_fails(client.tags(), Unavailable, "HTTP 502");
}

#[test]
fn a_redirect_or_a_token_service_passes_the_guard_and_a_redirect_gets_no_login() {
    let (registry, store) = (Registry::start(), Registry::start());
    let pushed = registry.push_chart("charts", "db", "1.0.0", &[]);
    registry.require_password();
    let (elsewhere, archive) = (format!("http://{}/stored", store.host()), pushed.archive.clone());
    store.rule(move |_| Some(Answer::bytes(&archive)));
    let to = elsewhere.clone();
    registry.rule(move |pull| pull.target.contains("/blobs/").then(|| Answer::status(307).header("location", &to)));
    let credentials = logins::secret(&[("username", Registry::USER), ("password", Registry::PASSWORD)]).unwrap();
    let excepting = |hosts: &[&str]| {
        client(
            registry.host(),
            Access { guard: Guard::except(hosts), credentials: credentials.clone(), ..access(&registry) },
        )
    };

    assert_fails(excepting(&[]).tags(), Refused, &format!("{} is a loopback address", registry.host()));
    assert_eq!(registry.take_lines().len(), 0);
    let refusal = format!("{} is a loopback address", store.host());
    assert_fails(download(&mut excepting(&[registry.host()]), "1.0.0"), Refused, &refusal);
    assert_eq!(download(&mut excepting(&[registry.host(), store.host()]), "1.0.0").unwrap(), pushed.archive);
    assert_eq!(Vec::from_iter(store.take_pulls().into_iter().map(|pull| pull.authorization)), [None]);

    let challenge = format!("Bearer realm=\"{elsewhere}\"");
    registry.rule(move |_| Some(Answer::status(401).header("www-authenticate", &challenge)));
    assert_fails(excepting(&[registry.host()]).tags(), Refused, &refusal);
    assert_eq!(store.take_lines().len(), 0);
}
