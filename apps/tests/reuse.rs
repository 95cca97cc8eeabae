//! Work follows change, and one app's work is its own.

use std::time::Duration;

use crate::support::*;

#[test]
fn of_a_hundred_apps_only_the_changed_one_runs_a_program() {
    let root: String = (0..100).map(|number| kustomization(&format!("a{number}"), &[])).collect();
    let mut instance = Instance::new(&[("root/a.yaml", &root)]);
    for number in 0..100 {
        instance.put(&format!("a{number}/a.yaml"), config_map(&format!("c{number}"), ""));
    }
    let first = instance.load_all();
    assert_eq!((first.0.objects.len(), instance.take_runs().len()), (100, 100));
    let second = instance.put("a7/a.yaml", config_map("changed", "")).load_all();
    assert_eq!(instance.take_runs(), ["kustomize"]);
    let [before, after] = [&first, &second].map(|commit| commit.object("/c8").json());
    assert!(std::ptr::eq(before, after), "two commits share an unchanged object");
    instance.put("root/a.yaml", format!("# A comment moves every line.\n{root}")).load_all();
    assert_eq!(instance.take_runs().len(), 0);
}

#[test]
fn an_app_that_hangs_leaves_the_next_its_whole_timeout() {
    let mut instance = Instance::new(&[
        ("root/a.yaml", &(kustomization("hanging", &[]) + &kustomization("next", &[]))),
        ("hanging/a.yaml", &config_map("a", "")),
        ("next/a.yaml", &config_map("b", "")),
    ]);
    instance.options.timeout = Some(Duration::from_secs(10));
    assert_eq!(instance.load().with_unknown(&[("hanging", "render.timeout")]).objects(), ["shop/ConfigMap/b of next"]);
}

#[test]
fn a_failed_build_is_not_repeated_for_a_commit_that_leaves_it_alone() {
    let mut instance = Instance::new(&[("root/a.yaml", &kustomization("a", &[])), ("a/a.yaml", "a: [")]);
    instance.load().with_unknown(&[("a", "a/a.yaml")]);
    assert_eq!(instance.take_runs(), ["kustomize"]);
    instance.put("README.md", "other").load().with_unknown(&[("a", "a/a.yaml")]);
    assert_eq!(instance.take_runs().len(), 0);
    instance.load().with_unknown(&[("a", "a/a.yaml")]);
    assert_eq!(instance.take_runs(), ["kustomize"], "another load of the same commit is a retry");
    instance.put("a/a.yaml", config_map("a", "")).load_all();
}
