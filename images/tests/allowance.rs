//! Registries that count each GET of a manifest as a pull.

use croft_tests::registry::Answer;

use crate::shop::{Shop, deployment};

/// `app` has `count` tags that match a glob, of which `m-new` is due.
fn shop_with_tags(count: usize) -> Shop {
    let shop = Shop::with_web(&["app:m-old", "app:m-new"], "app:m-old", "m-*");
    shop.registry.add_tags("app:m-old", (2..count).map(|number| format!("m-{number}")));
    shop
}

/// The GETs and HEADs of manifests since the last call.
fn lookups(shop: &Shop) -> [usize; 2] {
    let mut pulls = shop.registry.take_pulls();
    pulls.retain(|pull| pull.target.contains("/manifests/"));
    ["GET", "HEAD"].map(|method| pulls.iter().filter(|pull| pull.method == method).count())
}

#[test]
fn many_tags_are_dated_over_several_rounds_and_none_is_taken_before_the_last() {
    let mut shop = shop_with_tags(300);
    for _ in 0..5 {
        shop.registry.allow_pulls(100);
        assert_eq!(shop.outcomes(), ["TagsPending"]);
        assert_eq!(lookups(&shop), [50, 0]);
    }
    assert_eq!(shop.outcomes(), ["Committed m-new"]);
    assert_eq!(lookups(&shop), [50, 0]);
    assert_eq!(shop.outcomes(), ["UpToDate"]);
    assert_eq!(lookups(&shop), [0, 0]);
}

#[test]
fn tags_without_a_manifest_do_not_hold_up_the_rest() {
    let mut shop = shop_with_tags(62);
    (2..62).for_each(|number| shop.registry.lose_manifest(&format!("app:m-{number}")));
    assert_eq!(shop.outcomes(), ["Committed m-new"]);
}

#[test]
fn a_manifests_429_stops_only_the_lookups_of_build_times() {
    let mut shop = shop_with_tags(300);
    for image in ["app:1.1.0", "other:1.1.0"] {
        shop.registry.push(image);
    }
    shop.commit(&[
        ("x.yaml", &deployment("same-repository", "app:1.0.0", "semver:^1")),
        ("y.yaml", &deployment("other-repository", "other:1.0.0", "semver:^1")),
    ]);
    shop.registry.allow_pulls(10);
    assert_eq!(shop.outcomes(), ["ImageScanFailed", "Committed 1.1.0", "Committed 1.1.0"]);
    assert_eq!(lookups(&shop), [11, 2]);
}

#[test]
fn a_manifests_retry_after_holds_across_rounds_and_tags_are_still_listed() {
    for (policy, refused) in [("1.*", [1, 0]), ("semver:^1", [0, 1])] {
        let mut shop = Shop::with_web(&["app:1.0.0", "app:1.1.0", "other:1.0.0"], "app:1.0.0", policy);
        shop.commit(&[("x.yaml", &deployment("other", "other:1.0.0", "semver:^1"))]);
        let refusal = || Answer::status(429).header("retry-after", "3600");
        shop.registry.rule(move |pull| pull.target.contains("/manifests/").then(refusal));
        for expected in [refused, [0, 0]] {
            assert_eq!(shop.outcomes(), ["ImageScanFailed", "UpToDate"]);
            assert_eq!(lookups(&shop), expected);
        }
    }
}

#[test]
fn a_quarter_of_an_announced_allowance_is_left_for_the_nodes() {
    let mut shop = shop_with_tags(50);
    shop.registry.announce_pulls(40);
    for expected in [[30, 1], [0, 1]] {
        let reason = shop.round().rows[0].reason.to_string();
        assert!(reason.contains("pull allowance"), "{reason}");
        assert_eq!(lookups(&shop), expected);
    }
    shop.registry.announce_pulls(40);
    assert_eq!(shop.outcomes(), ["Committed m-new"]);
    assert_eq!(lookups(&shop), [20, 1]);
}
