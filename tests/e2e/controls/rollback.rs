//! `croft rollback`.

use croft_tests::rollouts::*;

use super::*;

#[track_caller]
fn roll_back(t: &Tenant, to: &[&str]) -> Outcome {
    croft(t, &[&["rollback", "--reason", "checkout is down"], to].concat())
}

/// Syncs each version, and sees it healthy.
fn release<const N: usize>(t: &Tenant, numbers: [u32; N]) -> [String; N] {
    numbers.map(|number| {
        let revision = t.commit(&version(number));
        t.croft.exec(&["sync", "--wait"]).succeeded();
        revision
    })
}

#[test]
fn it_runs_no_job_and_is_shown_across_a_restart_until_someone_pushes() {
    let t = Tenant::new();
    t.croft.set("http.listen", "127.0.0.1:0");
    let commit = |number| t.commit(&[version(number), vec![job("migrate", &format!("migrate:{number}"))]].concat());
    let agent = t.croft.run();
    let [good, bad] = [1, 2].map(|number| {
        let revision = commit(number);
        t.wait_for_field("Job/migrate", IMAGE, format!("migrate:{number}"));
        t.finish_job("migrate", "Succeeded");
        wait_until_live(&t, &revision);
        revision
    });
    let mut audit = t.audit();
    roll_back(&t, &[]).succeeded().mentions(&[&good[..7]]);
    wait_for_version(&t, 1);
    wait_for_metrics(&agent, &[("croft_rolled_back", 1.0), ("croft_in_sync", 0.0)]);
    agent.stop();
    t.croft.clear_cache();
    let _agent = t.run_again();
    assert_version(&t, 1);
    audit.take().creations("jobs").assert_none();
    croft(&t, &["status"]).exited(1).mentions(&["Rolled back", "checkout is down", &t.account.user()]);
    t.croft.exec(&["status", "--wait", "--revision", &good]).succeeded();
    t.croft.exec(&["status", "--wait", "--revision", &bad]).exited(1);

    commit(3);
    t.wait_for_field("Job/migrate", IMAGE, "migrate:3");
    wait_for_status(&t, "no rollback", |status| status["rollback"].is_null() && status["inSync"] == true);
    // The request is still stored, and must not come back with the commit that it was about.
    t.git(&["reset", "--quiet", "--hard", &bad]);
    wait_for_version(&t, 2);
}

#[test]
fn with_no_agent_it_takes_effect_with_the_next_sync_and_ends_with_resume() {
    let t = Tenant::new();
    let [first, _, _] = release(&t, [1, 2, 3]);
    roll_back(&t, &[]).succeeded().mentions(&["No agent is running"]);
    croft(&t, &["status"]).exited(1).mentions(&["has not begun"]);
    t.croft.sync_fails().problem_with_reason("RolledBack", &["checkout is down"]);
    assert_version(&t, 2);
    roll_back(&t, &[&first[..5]]).succeeded();
    t.croft.sync_fails();
    assert_version(&t, 1);
    let mut audit = t.audit();
    t.croft.sync_fails();
    audit.take().writes().assert_none();

    croft(&t, &["resume"]).succeeded().mentions(&["still rolled back"]);
    t.croft.sync_fails();
    croft(&t, &["resume", "--rollback"]).succeeded();
    t.croft.set("health.rollback", true).sync();
    assert_version(&t, 3);
    t.assert_settled();
}

#[test]
fn image_commits_and_commits_that_are_not_applied_do_not_end_it() {
    let t = Tenant::new();
    release(&t, [1, 2]);
    roll_back(&t, &[]).succeeded();
    let image_commit = |number| {
        t.commit_with_message(&version(number), &format!("Auto-release web:{number}"));
        t.git(&["commit", "--quiet", "--amend", "--no-edit", "--author", "croft <croft@localhost>"]);
    };
    for number in [3, 4] {
        image_commit(number);
        t.croft.sync_fails().problem_with_reason("Deferred", &["rollback"]);
        assert_version(&t, 1);
    }
    t.commit_files(&[("broken.yaml", "a: [")]);
    t.croft.sync_fails().problem_with_reason("CommitRejected", &[]);
    freeze(&t);
    t.deploy_fails(&version(5)).problem_with_reason("RolledBack", &["checkout is down"]);
    assert_version(&t, 1);

    image_commit(6);
    croft(&t, &["resume", "--freeze"]).succeeded();
    t.croft.sync();
    assert_version(&t, 6);
    // The commit that was turned down is not one to go back to.
    roll_back(&t, &[]).succeeded();
    t.croft.sync_fails();
    assert_version(&t, 1);
}

#[test]
fn it_works_during_a_freeze_and_obeys_the_prune_guards() {
    let t = Tenant::new();
    t.croft.set("sync.maxDeletions", 1);
    t.deploy(&version(1));
    t.deploy(&[version(2), config_maps("new", 2), vec![volume_claim("data")]].concat());
    freeze(&t);
    let waiting = t.commit(&version(3));
    t.croft.sync_fails();
    roll_back(&t, &[&waiting]).exited(1).mentions(&["never deployed"]);
    roll_back(&t, &[]).succeeded().mentions(&["not known to have been healthy"]);
    t.croft.sync_fails().problem_with_reason("Held", &[]);
    assert_version(&t, 1);
    assert_eq!(t.names("ConfigMap").len(), 4);
    t.croft.approve();
    croft(&t, &["resume", "--freeze"]).succeeded();
    t.croft.sync_fails();
    assert_eq!(t.names("ConfigMap"), ["canary", "version"]);
    assert!(t.exists("PersistentVolumeClaim/data"));
    assert_version(&t, 1);
}

#[test]
fn a_commit_that_cannot_be_had_is_reported_and_repairs_go_on() {
    let t = Tenant::new();
    release(&t, [1]);
    t.git(&["checkout", "--quiet", "--orphan", "rewritten"]);
    t.commit(&version(2));
    t.git(&["branch", "-M", "main"]);
    t.git(&["reflog", "expire", "--expire=now", "--all"]);
    t.git(&["gc", "--quiet", "--prune=now"]);
    t.croft.sync();
    t.croft.clear_cache();
    let _agent = t.run_again();
    roll_back(&t, &[]).succeeded();
    wait_for_entry(&t, &["RollbackFailed", "resume --rollback"]);
    t.wait_for_repair();
    assert_version(&t, 2);
    wait_until_live(&t, &t.commit(&version(3)));
}

#[test]
fn a_chart_goes_back_with_its_generated_password_and_runs_no_hook() {
    let t = Tenant::new();
    t.croft.give(&["helm"]);
    let password = object("v1", "Secret", "db").with("/stringData/password", "{{ randAlphaNum 20 }}");
    let hook = job("migrate", "migrate:1").with("/metadata/annotations/helm.sh~1hook", "post-upgrade");
    let _agent = t.croft.run();
    let commit = |number| t.commit_chart(&documents(&[version(number), vec![password.clone(), hook.clone()]].concat()));
    wait_until_live(&t, &commit(1));
    let (before, second) = (t.field("Secret/db", "/data/password"), commit(2));
    t.wait_for_object("Job/migrate");
    t.finish_job("migrate", "Succeeded");
    wait_until_live(&t, &second);

    let mut audit = t.audit();
    roll_back(&t, &[]).succeeded();
    wait_for_version(&t, 1);
    t.wait_for_repair();
    t.wait_for_repair();
    audit.take().creations("jobs").assert_none();
    croft(&t, &["resume", "--rollback"]).succeeded();
    wait_for_version(&t, 2);
    assert_eq!(t.field("Secret/db", "/data/password"), before);
}

#[test]
fn it_needs_a_reason_and_an_earlier_commit_of_the_history() {
    let t = Tenant::new();
    let [only] = release(&t, [1]);
    croft(&t, &["rollback"]).exited(2);
    roll_back(&t, &["HEAD~1"]).exited(2);
    for (to, words) in [(&[][..], "no healthy commit"), (&[&*only], "is deployed"), (&["0000000"], "no commit")] {
        roll_back(&t, to).exited(1).mentions(&[words]);
    }
    croft(&t, &["status"]).succeeded();
}
