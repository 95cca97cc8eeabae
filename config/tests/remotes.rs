use std::time::Duration;

use crate::{SECRET, assert_error, settings, try_load};

#[test]
fn nothing_is_allowed_by_default() {
    let remotes = settings("").remotes;
    assert_eq!((remotes.allowed, remotes.interval), (Vec::new(), Duration::from_secs(300)));
}

#[test]
fn every_kind_of_address_is_taken() {
    let urls = [
        "*",
        "https://charts.example",
        "http://10.0.0.1:8080/a/",
        "oci://registry.example/charts",
        "ssh://git@git.example:2222/team",
        "git@git.example:team",
        "git@other.example:",
        "git://git.example/a.git",
        "file:///srv/git",
    ];
    let items: String = urls.iter().map(|url| format!("- url: '{url}'\n")).collect();
    let allowed = settings(&format!("remotes:\n{items}")).remotes.allowed;
    assert_eq!(Vec::from_iter(allowed.iter().map(|remote| &remote.url)), urls);
}

#[test]
fn items_can_be_given_with_set() {
    let sets =
        ["remotes[0].url=oci://a.example,remotes[0].credentialHelper=ecr-login", "remotes[1].url=https://b.example"];
    let allowed = try_load(&[""], &sets).unwrap().settings.remotes.allowed;
    assert_eq!((allowed[0].credential_helper.as_deref(), &*allowed[1].url), (Some("ecr-login"), "https://b.example"));
}

#[test]
fn a_bad_item_is_refused_by_number_without_its_password() {
    let cases = [
        ("https://a.example".to_owned(), "must be a map"),
        ("{secretName: a}".into(), "needs a `url`"),
        ("{url: 'https://a.example', secret: a}".into(), "unknown key `secret`"),
        (format!("{{url: 'https://me:{SECRET}@a.example'}}"), "holds a login"),
        (format!("{{url: 'https://{SECRET}@a.example'}}"), "holds a login"),
        (format!("{{url: 'https://me:{SECRET}/x@a.example'}}"), "holds a login"),
        (format!("{{url: 'oci://a.example', mirror: 'oci://me:{SECRET}@b.example'}}"), "`mirror` that holds a login"),
        ("{url: 'https://a.example/*'}".into(), "it is a prefix"),
        ("{url: 'https://a.example/x?ref=v1'}".into(), "leave out the ref"),
        ("{url: a.example/charts}".into(), "is no https"),
        ("{url: 'ext::sh'}".into(), "is no https"),
        ("{url: '*', secretName: a}".into(), "takes no login"),
        ("{url: 'oci://a.example', credentialHelper: ../sh}".into(), "such as ecr-login"),
        ("{url: 'https://a.example', credentialHelper: gcr}".into(), "only `oci://`"),
        ("{url: 'https://first.example/a.git/'}".into(), "same `url` as item 1"),
    ];
    for (item, words) in cases {
        let yaml = format!("remotes:\n- url: https://first.example/a\n- {item}\n");
        assert_error(yaml, &["1.yaml:", "`remotes`", "item 2", words]);
    }
}
