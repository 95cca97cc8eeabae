//! What `flux push artifact` and `helm push` put into a real registry.

use croft_manifests::ArtifactReference::{self, Digest, Semver, Tag};
use croft_manifests::{ArtifactRequest, FetchedArtifact, MemoryTree, Tree};
use croft_tests::registry::{Answer, Registry};

use crate::support::*;

const CHART: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

fn push(registry: &Registry, tag: &str, text: &str) -> String {
    registry.push_artifact(&format!("app:{tag}"), &[("a.yaml", text)])
}

fn range(range: &str, filter: Option<&str>) -> ArtifactReference {
    Semver { range: range.into(), filter: filter.map(Into::into) }
}

/// Of its one file.
fn text(artifact: FetchedArtifact) -> String {
    let tree = MemoryTree::unpack(&artifact.archive, 0).unwrap();
    String::from_utf8_lossy(&tree.read(&tree.list(&tree.root()).unwrap()[0]).unwrap()).into_owned()
}

#[test]
fn each_kind_of_ref_is_pinned_and_a_pin_needs_no_registry() {
    let (registry, client) = registry();
    let [first, ..] =
        ["1.0.0", "v1.10.0", "1.9.0", "1.11.0-rc.1", "1.12", "latest"].map(|tag| push(&registry, tag, tag));
    let cases = [
        (Tag("latest".into()), "latest", &["manifests/latest", "blobs/sha256"][..]),
        (Digest(first), "1.0.0", &["manifests/sha256", "blobs/sha256"]),
        (range("1.x", None), "v1.10.0", &["tags/list", "manifests/v1.10.0", "blobs/sha256"]),
        (range("1.x", Some("^1")), "1.9.0", &["manifests/1.9.0", "blobs/sha256"]),
        (range(">=1.0.0-0", None), "1.11.0-rc.1", &["manifests/1.11.0-rc.1", "blobs/sha256"]),
        (range("1.9.0", None), "1.9.0", &["manifests/1.9.0"]),
    ];
    let session = client.session(&[]);
    for (reference, expected, requests) in &cases {
        assert_eq!(text(session.artifact(&artifact(&registry, reference.clone())).unwrap()), *expected);
        assert_eq!(pulls(&registry), *requests);
    }
    let pins = session.pins();
    assert_eq!(pins.len(), cases.len());
    for (reference, kind, words) in [
        (Tag("none".into()), Missing, "app at none"),
        (Tag("1.0+b".into()), Refused, "is not a tag"),
        (Digest("sha256:abc".into()), Refused, "is not a digest"),
        (range("2.x", None), Missing, "no tag in that range"),
        (range("newest", None), Refused, "not a range"),
        (range("*", Some("(")), Refused, "not a regular expression"),
    ] {
        fails(session.artifact(&artifact(&registry, reference)), kind, words);
    }

    client.fetcher.retain(&pins);
    let small = client.fetcher.clone().with_cache_limit(0).session(client.policy.clone(), &[]);
    small.artifact(&artifact(&registry, Tag("1.12".into()))).unwrap();
    pulls(&registry);
    for (reference, expected, _) in cases {
        assert_eq!(text(client.session(&pins).artifact(&artifact(&registry, reference)).unwrap()), expected);
    }
    assert_eq!(pulls(&registry), NOTHING);
}

#[test]
fn a_tag_follows_its_content_and_a_range_never_goes_down_even_after_an_outage() {
    let (registry, client) = registry();
    push(&registry, "1.0.0", "one");
    let (by_tag, by_range) = (artifact(&registry, Tag("1.0.0".into())), artifact(&registry, range("1.x", None)));
    let pins = client.pins(|it| it.artifact(&by_tag).and(it.artifact(&by_range)));
    let digests = [push(&registry, "1.0.0", "again"), push(&registry, "1.1.0", "two")];
    client.delete_cache();
    assert_eq!(text(client.session(&pins).artifact(&by_tag).unwrap()), "one");
    let moved = client.refresh(&pins);
    assert!(moved.iter().map(|pin| &pin.digest).eq(&digests));
    pulls(&registry);
    assert_eq!(client.refresh(&moved), moved);
    assert_eq!(pulls(&registry), ["manifests/1.0.0", "tags/list", "manifests/1.1.0"]);

    client.delete_cache();
    registry.rule(|_| Some(Answer::status(500)));
    let session = client.session(&moved);
    fails(session.artifact(&by_range), Unavailable, "500");
    assert_eq!(session.pins(), moved[1..]);
    let tags = serde_json::json!({"tags": ["1.0.0"]});
    registry.rule(move |pull| pull.target.contains("tags/list").then(|| Answer::json(&tags)));
    fails(client.failed_refresh(&session.pins()), Missing, "does not go down to 1.0.0");
}

#[test]
fn a_layer_is_chosen_by_its_type_and_what_has_none_is_refused() {
    let (registry, client) = registry();
    let pushed = registry.push_chart("charts", "db", "1.0.0+b7", &[]);
    registry.push("app:image");
    let (session, url) = (client.session(&[]), format!("oci://{}", registry.image("charts/db")));
    let layer = |kind: &str| {
        let request = artifact(&registry, if kind == CHART { range("1.x", None) } else { Tag("1.0.0_b7".into()) });
        session.artifact(&ArtifactRequest { url: url.clone(), layer: Some(kind.into()), ..request })
    };
    assert_eq!(*layer(CHART).unwrap().archive, pushed.archive);
    fails(layer("text/plain"), Refused, &format!("no layer of the type text/plain, only {CHART}"));
    let image = artifact(&registry, Tag("image".into()));
    fails(session.artifact(&image), Refused, "it has no layer");
    pulls(&registry);
    fails(session.artifact(&ArtifactRequest { url: format!("{url}:1"), ..image.clone() }), Refused, "as the ref");
    fails(Client::allowing(&[]).session(&[]).artifact(&image), NotAllowed, &format!("- url: {}", image.url));
    assert_eq!(pulls(&registry), NOTHING);
}

#[test]
fn an_apps_login_goes_to_its_own_registry_and_not_to_a_mirror() {
    let (registry, mut client) = registry();
    push(&registry, "latest", "one");
    registry.require_password();
    let with = |password| ArtifactRequest {
        login: login(&[(".dockerconfigjson", &registry.docker_config(password))]),
        ..artifact(&registry, Tag("latest".into()))
    };
    let session = client.session(&[]);
    fails(session.artifact(&with("bad-marker")), Unavailable, "the Secret that its source names");
    assert_eq!(text(session.artifact(&with(Registry::PASSWORD)).unwrap()), "one");

    client.policy.allowed = vec![mirrored("oci://r.invalid", &format!("oci://{}", registry.host()))];
    let login = login(&[("username", Registry::USER), ("password", Registry::PASSWORD)]);
    let request = ArtifactRequest { url: "oci://r.invalid/app".into(), login, ..with("") };
    registry.take_pulls();
    fails(client.session(&[]).artifact(&request), Unavailable, "secretName");
    assert!(registry.take_pulls().iter().all(|pull| pull.authorization.is_none()));
}
