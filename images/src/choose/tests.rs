use jiff::Timestamp;

use super::*;

/// Tags written as `tag`, `tag=seconds` for a build time, or `tag=gone` for no manifest.
struct Listed(&'static str);

impl Catalog for Listed {
    fn tags(&mut self) -> Result<Arc<BTreeSet<String>>, RegistryError> {
        Ok(Arc::new(self.0.split(' ').map(|entry| entry.split('=').next().unwrap().to_owned()).collect()))
    }

    fn digest(&mut self, tag: &str) -> Result<Option<String>, RegistryError> {
        Ok(self.build(tag)?.map(|build| build.digest))
    }

    fn build(&mut self, tag: &str) -> Result<Option<Build>, RegistryError> {
        let entries = self.0.split(' ').map(|entry| entry.split_once('=').unwrap_or((entry, "")));
        let (position, (_, time)) = entries.enumerate().find(|(_, (name, _))| *name == tag).unwrap();
        let seconds = time.parse().ok().map(|seconds| Timestamp::from_second(seconds).unwrap());
        Ok((time != "gone").then(|| Build { digest: digest(position), time: seconds }))
    }
}

fn digest(position: usize) -> String {
    format!("sha256:{position:064}")
}

/// The new version, or the word for why there is none.
fn outcome(policy: &str, image: &str, tags: &'static str, reverted: &[&str]) -> String {
    let reverted = reverted.iter().map(|tag| (*tag).to_owned()).collect();
    let choice = choose(&mut Listed(tags), &policy.parse().unwrap(), &image.parse().unwrap(), &reverted).unwrap();
    choice.candidate.map_or_else(|reason| reason.word().to_owned(), |image| image.version())
}

fn check(cases: &[(&str, &str, &'static str, &str)]) {
    for (policy, current, tags, expected) in cases {
        assert_eq!(outcome(policy, &format!("app:{current}"), tags, &[]), *expected, "{policy} at {current}: {tags}");
    }
}

#[test]
fn the_best_match_is_taken() {
    check(&[
        ("semver:~1", "1.2.0", "1.2.0 1.9.0 1.10.0 2.0.0", "1.10.0"),
        ("semver:~1", "1.2.0", "1.10 1.10.0 v1.10.0", "1.10.0"),
        ("semver:~1", "v1.2.0", "1.10 1.10.0 v1.10.0", "v1.10.0"),
        ("semver:*", "99", "99 100", "100"),
        ("main-*", "main-f", "main-f=1 main-a=3 main-z=2 dev-a=4", "main-a"),
        ("regexp:^(main|fix)-", "main-f", "main-f=1 fix-a=3", "fix-a"),
        ("*", "1a2b3c4", "1a2b3c4=1 0123456=2 latest=3", "0123456"),
        ("semver:~3", "1.2.0", "1.2.0", "NoMatchingTag"),
    ]);
}

#[test]
fn never_a_downgrade() {
    check(&[
        ("semver:~1", "1.2.0", "1.0.0 1.1.0", "CurrentTagMissing"),
        ("semver:~1", "1.2.0", "1.0.0 1.3.0", "1.3.0"),
        ("semver:~1", "2.0.0", "1.9.0 2.0.0", "UpToDate"),
        ("*", "2.0.0", "2.0.0=1 1.9.5=2", "UpToDate"),
        ("*", "1.2.0", "1.0.0=1 1.1.0=2", "CurrentTagMissing"),
        ("*", "1.2.0", "1.1.0=2 1.3.0=3", "1.3.0"),
        ("release-*", "release-2.0.0", "release-2.0.0=1 release-1.9.5=2", "UpToDate"),
        ("v*", "v2", "v2=1 v1=2", "UpToDate"),
        ("*-rc.*", "1.3.0", "1.3.0=1 1.3.0-rc.2=2", "UpToDate"),
        ("main-*", "main-b", "main-a=1 main-b=2", "UpToDate"),
        ("main-*", "main-b", "main-a=1", "CurrentTagUnknown"),
    ]);
}

#[test]
fn never_another_scheme() {
    check(&[
        ("semver:*", "1.2.0", "1.2.0 1.3.0 4711 20240101 2024.1.1", "1.3.0"),
        ("semver:*", "16", "16 17 20240101 18.1", "17"),
        ("semver:*", "latest", "latest 1.0.0", "OtherTagScheme"),
        ("*", "1.2.0", "1.2.0=1 1.3.0=2 1.3=2 1=2 4711=3 build-7=4", "1.3.0"),
        ("*", "main-a", "main-a=1 pr-7=2 cache=3", "UpToDate"),
        ("main-*", "1.2.0", "1.2.0=1 main-a=2", "OtherTagScheme"),
    ]);
}

#[test]
fn a_pre_release_only_when_asked() {
    check(&[
        ("semver:^1", "1.2.0", "1.2.0 1.3.0-rc.1", "UpToDate"),
        ("semver:!=1.0.0", "1.2.0", "1.2.0 1.3.0-rc.1", "UpToDate"),
        ("semver:^1-0", "1.2.0", "1.2.0 1.3.0-rc.2 1.3.0-rc.10", "1.3.0-rc.10"),
        ("semver:^1-0", "1.3.0-rc.1", "1.3.0-rc.2 1.3.0", "1.3.0"),
        ("regexp:^[0-9]", "1.2.0", "1.2.0=1 1.3.0-rc.1=2", "UpToDate"),
        ("*-rc.*", "1.2.0", "1.2.0=1 1.3.0-rc.1=2", "1.3.0-rc.1"),
    ]);
}

#[test]
fn a_tag_without_a_manifest_waits() {
    check(&[
        ("semver:^1", "1.2.0", "1.2.0 1.3.0=gone", "ManifestMissing"),
        ("semver:^1", "1.2.0", "1.2.0 1.2.1 1.3.0=gone", "1.2.1"),
        ("m-*", "m-a", "m-a=1 m-b=gone", "ManifestMissing"),
    ]);
}

#[test]
fn equal_or_missing_times_are_not_guessed_between() {
    check(&[
        ("m-*", "m-a", "m-a=1 m-b=2 m-c=2", "SameBuildTime"),
        ("m-*", "m-a", "m-a=1 m-b=1", "SameBuildTime"),
        ("m-*", "m-a", "m-a=1 m-b=2 m-c=2 m-d=3", "m-d"),
        ("m-*", "m-a", "m-a=1 m-b", "NoBuildTime"),
        ("m-*", "m-a", "m-a m-b=2", "CurrentTagUnknown"),
    ]);
}

#[test]
fn after_a_revert_only_a_newer_tag_is_taken() {
    assert_eq!(outcome("semver:^1", "app:1.0.0", "1.0.0 1.0.5 1.1.0 1.1", &["1.1.0"]), "TagReverted");
    assert_eq!(outcome("semver:^1", "app:1.0.0", "1.0.0 1.1.0 1.1.1", &["1.1.0"]), "1.1.1");
    assert_eq!(outcome("m-*", "app:m-a", "m-a=1 m-c=2 m-b=3", &["m-b"]), "TagReverted");
}

#[test]
fn a_pinned_image_gets_tag_and_digest() {
    let expected = format!("1.1.0@{}", digest(1));
    for image in [format!("app:1.0.0@{}", digest(0)), format!("app@{}", digest(0))] {
        assert_eq!(outcome("semver:^1", &image, "1.0.0 1.1.0", &[]), expected);
        assert_eq!(outcome("1.*", &image, "1.0.0=1 1.1.0=2", &[]), expected);
    }
    assert_eq!(outcome("semver:^1", &format!("app@{}", digest(9)), "1.0.0 1.1.0", &[]), "CurrentTagUnknown");
}
