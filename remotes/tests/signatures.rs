//! Signatures that cosign itself has made.

use std::collections::BTreeMap;

use croft_manifests::ArtifactReference::{Digest, Tag};
use croft_manifests::{ArtifactRequest, ChartRequest, HelmRequest};
use croft_tests::registry::{Answer, CosignKey, Registry, SignatureFormat};

use crate::support::*;

const FORMATS: [SignatureFormat; 2] = [SignatureFormat::Tag, SignatureFormat::Bundle];

fn push(registry: &Registry, text: &str) -> String {
    registry.push_artifact("app:latest", &[("a.yaml", text)])
}

fn verified(registry: &Registry, keys: &[&CosignKey]) -> ArtifactRequest {
    let cosign_keys = keys.iter().map(|key| key.public()).collect();
    ArtifactRequest { cosign_keys, ..artifact(registry, Tag("latest".into())) }
}

#[test]
fn only_what_a_listed_key_has_signed_is_given_out_or_becomes_the_pin() {
    let (key, other) = (CosignKey::generate(), CosignKey::generate());
    for format in FORMATS {
        let (registry, mut client) = registry();
        let (first, request) = (push(&registry, "one"), verified(&registry, &[&key]));
        fails(client.session(&[]).artifact(&request), Refused, "has no signature");
        assert!(!pulls(&registry).contains(&"blobs/sha256".to_owned()));
        registry.sign("app", &first, &key, format);
        let pins = client.load(&[], |it| it.artifact(&verified(&registry, &[&other, &key])));
        let search: &[&str] = match format {
            SignatureFormat::Tag => &[],
            SignatureFormat::Bundle => &["referrers/sha256", "manifests/sha256", "manifests/sha256"],
        };
        let expected = [&["manifests/latest", "manifests/sha256.sig"], search, &["blobs/sha256"; 2]].concat();
        assert_eq!(pulls(&registry), expected);

        let session = client.session(&pins);
        session.artifact(&request).unwrap();
        assert_eq!(pulls(&registry), NOTHING);
        fails(session.artifact(&verified(&registry, &[&other])), Refused, "not signed with any of its cosign keys");

        client.load(&pins, |it| it.artifact(&request));
        let second = push(&registry, "two");
        registry.sign("app", &second, &other, format);
        fails(client.failed_refresh(&pins), Refused, "not signed with any");
        registry.sign("app", &second, &key, format);
        assert_eq!(client.refresh(&pins)[0].digest, second);
    }
}

#[test]
fn a_signature_of_something_else_is_no_approval_and_an_outage_is_no_verdict() {
    let ((registry, client), key) = (registry(), CosignKey::generate());
    let (signed, request) = (push(&registry, "one"), verified(&registry, &[&key]));
    FORMATS.into_iter().for_each(|format| registry.sign("app", &signed, &key, format));
    let unsigned = push(&registry, "two");
    registry.attest("app", &unsigned, &key);
    fails(client.session(&[]).artifact(&request), Refused, &unsigned);

    for ending in [".sig", ""] {
        let [from, to] = [&unsigned, &signed].map(|digest| format!("{}{ending}", digest.replace(':', "-")));
        let target = format!("/v2/app/manifests/{to}");
        registry
            .rule(move |pull| pull.target.ends_with(&from).then(|| Answer::status(307).header("location", &target)));
        fails(client.session(&[]).artifact(&request), Refused, "not signed with any");
    }
    // This registry has no referrers API, and that answers with the same index as the tag.
    let index = format!("/v2/app/manifests/{}", signed.replace(':', "-"));
    registry
        .rule(move |pull| pull.target.contains("/referrers/").then(|| Answer::status(307).header("location", &index)));
    fails(client.session(&[]).artifact(&request), Refused, "not signed with any");
    registry.rule(|pull| pull.target.ends_with(".sig").then(|| Answer::status(500)));
    fails(client.session(&[]).artifact(&request), Unavailable, "500");
    let request = ArtifactRequest { cosign_keys: vec!["key-marker".into()], ..request };
    fails(client.session(&[]).artifact(&request), Refused, "not a public key");
}

#[test]
fn each_kind_of_key_verifies_each_format() {
    let (registry, client) = registry();
    for options in ["-algorithm RSA", "-algorithm EC -pkeyopt ec_paramgen_curve:P-384"] {
        let key = CosignKey::import(options);
        for format in FORMATS {
            registry.sign("app", &push(&registry, &format!("{options} {format:?}")), &key, format);
            let fetched = client.session(&[]).artifact(&verified(&registry, &[&key]));
            assert_eq!(fetched.err(), None, "{options} {format:?}");
        }
    }
    let unsupported = verified(&registry, &[&CosignKey::import("-algorithm ED25519")]);
    fails(client.session(&[]).artifact(&unsupported), Refused, "P-384 or RSA");
}

#[test]
fn with_signed_commits_a_chart_or_an_artifact_is_verified_or_fixed() {
    let ((registry, mut client), key) = (registry(), CosignKey::generate());
    client.policy.signers = Some(BTreeMap::new());
    let digest = push(&registry, "one");
    fails(client.session(&[]).artifact(&verified(&registry, &[])), Refused, "git.verifySecretName");
    client.session(&[]).artifact(&artifact(&registry, Digest(digest.clone()))).unwrap();
    registry.sign("app", &digest, &key, SignatureFormat::Tag);
    client.session(&[]).artifact(&verified(&registry, &[&key])).unwrap();

    let repository = format!("oci://{}/charts", registry.host());
    let chart = ChartRequest { repository, name: "db".into(), version: "1.x".into() };
    let request = HelmRequest { chart, login: None, cosign_keys: vec![key.public()] };
    let pushed = registry.push_chart("charts", "db", "1.0.0", &[]);
    fails(client.session(&[]).chart_source(&request), Refused, "has no signature");
    registry.sign("charts/db", &pushed.digest, &key, SignatureFormat::Bundle);
    let pins = client.load(&[], |it| it.chart_source(&request));
    registry.push_chart("charts", "db", "1.1.0", &[]);
    fails(client.failed_refresh(&pins), Refused, "has no signature");
}
