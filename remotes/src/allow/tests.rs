use croft_manifests::RemoteErrorKind;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn list(entries: &[(&str, &str)]) -> AllowList {
    let entry = |(url, mirror): &(&str, &str)| Allowed {
        url: (*url).to_owned(),
        mirror: (!mirror.is_empty()).then(|| (*mirror).to_owned()),
        ..Allowed::default()
    };
    AllowList::new(&entries.iter().map(entry).collect::<Vec<_>>())
}

fn target(list: &AllowList, url: &str) -> Result<String> {
    let url = Location::parse(url)?;
    Ok(list.route(&url, &url)?.target.to_string())
}

#[test]
fn a_prefix_fits_in_whole_segments_however_it_is_spelled() {
    for (prefix, url, fits) in [
        ("https://h.example/org", "https://h.example/org/app", true),
        ("https://h.example/org/", "https://H.example:443/org", true),
        ("https://h.example/org/app.git", "https://h.example/org/app/", true),
        ("https://h.example/org/app", "HTTPS://me:pw@h.example/%6Frg/app.git", true),
        ("ssh://git@h.example/org", "git@h.example:org/app.git", true),
        ("git@h.example:", "ssh://git@h.example:22/org/app", true),
        ("ssh://h.example", "me@h.example:org/app", true),
        ("file:///srv/git", "/srv/git/app", true),
        ("https://h.example/org", "https://h.example/org-evil/app", false),
        ("https://h.example/org", "https://h.example/Org/app", false),
        ("https://h.example/org/app", "https://h.example/org.git/app", false),
        ("https://h.example/org/app", "https://h.example/org%2Fapp", false),
        ("https://h.example/org", "https://h.example", false),
        ("https://h.example", "https://h.example.evil.example/org", false),
        ("https://h.example", "https://h.example@evil.example/org", false),
        ("https://h.example", "https://evil.example#@h.example/org", false),
        ("https://h.example", "https://evil.example?@h.example/org", false),
        ("https://h.example", "https://h.example:8443/org", false),
        ("https://h.example", "http://h.example/org", false),
        ("https://h.example", "oci://h.example/org", false),
        ("ssh://git@h.example", "root@h.example:org/app", false),
    ] {
        let expected = if fits { Ok(()) } else { Err(RemoteErrorKind::NotAllowed) };
        assert_eq!(
            target(&list(&[(prefix, "")]), url).map(drop).map_err(|error| error.kind),
            expected,
            "{prefix} {url}"
        );
    }
}

#[test]
fn a_url_that_could_mean_something_else_is_refused_without_being_quoted() {
    let any = list(&[("*", ""), ("https://h.example/org", ""), ("file:///srv", ""), ("ssh://h.example", "")]);
    for url in [
        "https://h.example/org/../MARKER",
        "https://h.example/org/%2e%2E/MARKER",
        "https://h.example/org/%252e%252e/MARKER",
        "https://h.example/org/..%2fMARKER",
        "https://h.example/org/..;/MARKER",
        "https://h.example/org/..\\MARKER",
        "https://h.example/org/.\t./MARKER",
        "https://me:MARKER/x@h.example/org",
        "file:///srv/../MARKER",
        "file://MARKER/srv",
        "ext::sh -c MARKER",
        "ssh://-oMARKER/a",
        "ssh://-MARKER@h.example/a",
        "ssh://a`MARKER`@h.example/a",
        "git@h.example:-MARKER",
        "--upload-pack=MARKER",
        "ftp://h.example/MARKER",
        "",
    ] {
        let error = target(&any, url).expect_err(url);
        assert!(error.kind == RemoteErrorKind::Refused && !error.to_string().contains("MARKER"), "{url}: {error}");
    }
}

#[test]
fn the_longest_prefix_decides_and_its_mirror_takes_its_place() {
    let list = list(&[
        ("https://h.example/org/app.git/", "git@m.example:copy"),
        ("https://h.example", "file:///mirror/"),
        ("https://h.example/org", "https://m.example/a/b"),
        ("https://h.example/org/direct", ""),
        ("*", ""),
    ]);
    for (url, expected) in [
        ("https://h.example/org/app", "git@m.example:copy"),
        ("https://h.example/org/web.git", "https://m.example/a/b/web.git"),
        ("https://h.example/org/a.yaml?raw=1", "https://m.example/a/b/a.yaml?raw=1"),
        ("https://me:pw@h.example/org/direct/x", "https://h.example/org/direct/x"),
        ("https://h.example/other/a.yaml?raw=1", "file:///mirror/other/a.yaml"),
        ("https://else.example/x", "https://else.example/x"),
    ] {
        assert_eq!(target(&list, url).unwrap(), expected);
    }
}

#[test]
fn the_wildcard_fits_nothing_local_or_private_and_no_ssh() {
    for url in [
        "file:///srv/a",
        "/srv/a",
        "git@h.example:a",
        "http://localhost/a",
        "http://127.0.0.1:8080/a",
        "http://2130706433/a",
        "git://0x7f.1/a",
        "oci://10.1.2.3/a",
        "http://169.254.0.9/a",
        "https://[::1]/a",
        "https://[::ffff:192.168.0.1]/a",
    ] {
        let error = target(&list(&[("*", ""), ("oci://10.1.2.3/b", "")]), url).expect_err(url);
        assert_eq!(error.kind, RemoteErrorKind::NotAllowed, "{url}");
        let advice = error.remedy.split_once("\nremotes:\n  - url: ").unwrap().1.trim_matches('"');
        assert!(target(&list(&[(advice, "")]), url).is_ok(), "{advice}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// The HTTP client's own parser is the judge.
    #[test]
    fn what_is_allowed_stays_below_its_prefix(tail in r"(/|\.|\.\.|%2e|%2f|@|:|#|\?|\\| |a|evil\.example){0,8}") {
        if let Ok(target) = target(&list(&[("https://h.example/org", "")]), &format!("https://h.example/org{tail}")) {
            let url = Url::parse(&target).unwrap();
            prop_assert_eq!((url.host_str(), url.path_segments().unwrap().next()), (Some("h.example"), Some("org")));
            prop_assert_eq!(Location::parse(&target).unwrap().to_string(), target.trim());
        }
    }
}
