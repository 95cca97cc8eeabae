//! A commit with no objects and a field with no content are not orders to remove anything.

use croft_tests::prelude::*;

const WEB: &str = "Deployment/web";

#[test]
fn hand_set_fields_stay_when_the_empty_map_above_them_leaves_git() {
    let t = Tenant::new();
    let (plain, resources) = (deployment("web", "app:1"), format!("{CONTAINER}/resources"));
    t.deploy(&[plain.clone().with(&resources, json!({})).with("/spec/strategy", json!({}))]);
    let by_hand = [
        (format!("{resources}/limits"), json!({"memory": "1Gi"})),
        ("/spec/strategy/rollingUpdate/maxUnavailable".to_owned(), json!(0)),
    ];
    for (pointer, value) in &by_hand {
        t.edit_field(WEB, pointer, value.clone());
    }
    t.croft.sync();
    t.deploy(&[plain]);
    for (pointer, value) in by_hand {
        assert_eq!(t.field(WEB, &pointer), value, "{pointer}");
    }
}

#[test]
fn hand_set_fields_stay_when_the_null_above_them_leaves_git() {
    let t = Tenant::new();
    let plain = deployment("web", "app:1").with(&format!("{CONTAINER}/resources/limits/cpu"), "1");
    let requests = format!("{CONTAINER}/resources/requests");
    t.deploy(&[plain.clone().with(&requests, json!(null))]);
    t.edit_field(WEB, &requests, json!({"memory": "1Mi"}));
    t.croft.sync();
    t.deploy(&[plain]);
    assert_eq!(t.field(WEB, &requests), json!({"memory": "1Mi"}));
}

#[test]
fn reverting_an_empty_commit_does_not_run_a_finished_job_again() {
    let t = Tenant::new();
    t.deploy(&[job("migrate", "app:1").with("/spec/ttlSecondsAfterFinished", 0), canary()]);
    t.finish_job("migrate", "Succeeded");
    t.wait_until_gone("Job/migrate");
    t.croft.sync();

    t.commit_files(&[("README.md", "nothing here")]);
    t.croft.sync_fails().problem("ConfigMap/canary", &["Held"]);
    t.git(&["revert", "--no-edit", "HEAD"]);
    t.croft.sync();
    assert!(!t.exists("Job/migrate"));
}

#[test]
fn commit_that_leaves_only_an_object_out_of_scope_is_held_as_empty() {
    let t = Tenant::new();
    let refused = config_map("far", "1").in_namespace("elsewhere");
    t.deploy_fails(&[refused.clone(), config_map("a", "1"), config_map("b", "1")]);
    t.deploy_fails(&[refused]).mentions(&["2 deletions are held", "the commit is empty"]);
    assert_eq!(t.names("ConfigMap"), ["a", "b"]);
}
