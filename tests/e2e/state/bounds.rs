//! The state stays small enough to store, whatever is committed.

use croft_tests::prelude::*;

#[test]
fn commits_behind_an_unapproved_hold_leave_at_most_ten_holds_and_one_approval_ends_them() {
    let t = Tenant::new();
    let renamed = |round: usize| config_map(&format!("renamed-{round:02}"), "1");
    t.croft.set("sync.maxDeletions", 2);
    t.deploy(&[config_maps("old", 3), vec![renamed(0)]].concat());
    let mut audit = t.audit();
    for round in 1..=15 {
        t.deploy_fails(&[renamed(round)]);
        let holds = items(&t.croft.status().json()["holds"]).len();
        assert!((1..=10).contains(&holds), "{holds} holds after {round} commits");
    }
    audit.take().object_writes().filter(|request| request.verb == "delete").assert_none();
    assert_eq!(t.names("ConfigMap").len(), 3 + 16);

    t.croft.approve();
    t.croft.sync();
    assert_eq!(t.names("ConfigMap"), ["renamed-15"]);
}

#[test]
fn objects_with_huge_names_are_problems_that_the_state_can_hold() {
    let t = Tenant::new();
    let start = |index: usize| format!("huge-{index:02}-");
    let mut files: Vec<_> = (0..20)
        .map(|index| (format!("{index}.yaml"), documents(&[config_map(&(start(index) + &"x".repeat(60_000)), "1")])))
        .collect();
    files.push(("canary.yaml".into(), documents(&[canary()])));
    let revision = t.commit_files(&files);
    t.croft.sync_fails();
    assert!(t.exists("ConfigMap/canary"));

    let status = t.croft.status().exited(1).json();
    assert_eq!(status["history"][0]["commit"]["id"], revision, "the result of the pass was not stored");
    for name in (0..20).map(start) {
        let is_about_it = |problem: &Value| text(&problem["object"]).contains(&name);
        assert!(items(&status["problems"]).iter().any(is_about_it), "no problem is about {name}");
    }
}
