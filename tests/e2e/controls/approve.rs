//! `croft approve --revision`.

use croft_tests::rollouts::*;

use super::*;

#[test]
fn only_the_approved_commit_goes_through_even_if_later_ones_wait() {
    let t = Tenant::new();
    t.croft.set("git.pollInterval", "1000h");
    let _agent = t.run(&version(1));
    freeze(&t);
    let [fix, later] = [2, 3].map(|number| t.commit(&version(number)));
    croft(&t, &["approve"]).exited(1);
    croft(&t, &["approve", "--revision", &fix[..8]]).succeeded();
    t.croft.exec(&["status", "--wait", "--revision", &fix]).succeeded();
    t.wait_for_repair();
    assert_version(&t, 2);
    let status = t.croft.status().exited(1).json();
    assert_eq!([&status["head"]["id"], &status["history"][1]["commit"]["id"]], [&json!(later), &json!(fix)]);

    croft(&t, &["approve", "--revision", &later]).succeeded();
    wait_until_live(&t, &later);
    let unapproved = t.commit(&version(4));
    croft(&t, &["refresh"]).succeeded();
    wait_until_seen(&t, &unapproved);
    assert_version(&t, 3);
}

#[test]
fn a_commit_of_another_branch_or_one_that_was_passed_is_not_let_through() {
    let t = Tenant::new();
    let old = t.commit(&version(1));
    let _agent = t.run(&version(2));
    freeze(&t);
    t.git(&["checkout", "--quiet", "-b", "other"]);
    let foreign = t.commit(&version(9));
    t.git(&["checkout", "--quiet", "main"]);
    let head = t.commit(&version(3));
    croft(&t, &["approve", "--revision", &foreign]).exited(1).mentions(&["not among", &head[..7]]);
    croft(&t, &["approve", "--revision", &old]);
    t.wait_for_repair();
    assert_version(&t, 2);
}

#[test]
fn a_rejected_commit_is_tried_once_more() {
    let t = Tenant::new();
    t.croft.set("health.rollback", true);
    let good = t.commit(&[deployment("web", "web:1"), canary()]);
    let _agent = t.croft.run();
    wait_until_live(&t, &good);
    t.croft.set("health.timeout", "2s");
    let bad = t.commit(&[web("web:bad"), canary()]);
    let is_back = || t.stored_status()["phase"] == "RolledBack" && t.field("Deployment/web", IMAGE) == "web:1";
    wait_until("it is rolled back", is_back);
    croft(&t, &["resume", "--rollback"]).exited(1).mentions(&["approve --revision"]);

    let before = t.field("Deployment/web", "/metadata/generation").as_u64().unwrap();
    croft(&t, &["approve", "--revision", &bad]).succeeded();
    let twice = || t.field("Deployment/web", "/metadata/generation").as_u64().unwrap() >= before + 2;
    wait_until("it is tried and rolled back again", || twice() && is_back());
    let mut audit = t.audit();
    t.wait_for_repair();
    assert_eq!(audit.take().object_writes().lines(), ["patch configmaps/canary"]);
}

#[test]
fn approving_a_commit_approves_none_of_its_deletions() {
    let t = Tenant::new();
    t.croft.set("sync.maxDeletions", 0);
    t.deploy(&version(1));
    freeze(&t);
    let revision = t.commit(&version(2)[..1]);
    croft(&t, &["approve", "--revision", &revision]).succeeded().mentions(&["No agent is running"]);
    t.croft.sync_fails().problem_with_reason("Held", &[]);
    assert_version(&t, 2);
    assert!(t.exists("ConfigMap/canary"));
}
