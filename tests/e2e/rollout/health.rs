//! Health, its causes, and stalls.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

/// Waits for the agent's own word, since `croft status` also looks for itself.
#[track_caller]
fn wait_until_stored(t: &Tenant, words: &[&str]) {
    wait_until(&format!("the state has {words:?}"), || {
        let state = t.field(STATE, "/data/state.json");
        words.iter().all(|word| text(&state).contains(word))
    });
}

#[test]
fn sync_wait_ends_when_the_pods_are_ready() {
    let t = Tenant::new();
    t.commit(&[web("web:1")]);
    let mut sync = t.croft.start(&["sync", "--wait"]);
    let pod = pod_with(&t, "web:1");
    sync.wait_for_log(&["Deployment/web"]);
    assert!(sync.is_running());
    t.make_ready(&pod);
    sync.wait().succeeded();
}

#[test]
fn sync_wait_fails_with_the_cause_when_time_is_up() {
    let t = Tenant::new();
    t.deploy(&[web("web:1")]);
    crash(&t, "web:1", 3);
    t.croft.set("health.timeout", "1s");
    let outcome = t.croft.exec(&["sync", "--wait", "-o", "json"]).exited(1);
    outcome.problem("Deployment/web", &["deployment-web.yaml:2", "crashes with exit code 3"]);
}

#[test]
fn a_bad_image_is_explained_while_the_rollout_is_still_awaited() {
    let t = Tenant::new();
    let mut audit = t.audit();
    let revision = t.commit(&[web("web:typo"), job("once", "once:1")]);
    let _agent = t.croft.run();
    fail_to_pull(&t, "web:typo");
    wait_until_stored(&t, &["Deployment/web", "the image web:typo cannot be pulled: manifest unknown"]);
    t.make_ready(&pod_with(&t, "web:typo"));
    t.finish_job("once", "Succeeded");
    wait_until_live(&t, &revision).succeeded();
    let requests = audit.take();
    requests.forbidden().assert_none();
    requests.cluster_wide().assert_none();
}

#[test]
fn without_pod_access_health_comes_from_the_workloads_status() {
    let t = Tenant::with_rights(&Rights::on(&["/configmaps", "apps/deployments", "batch/jobs"]));
    let mut audit = t.audit();
    let revision = t.commit(&[web("web:1"), job("once", "once:1")]);
    let _agent = t.croft.run();
    wait_until_stored(&t, &["Deployment/web", "0 of 1 pods available"]);
    t.make_ready(&pod_with(&t, "web:1"));
    t.finish_job("once", "Succeeded");
    wait_until_live(&t, &revision);
    let requests = audit.take();
    requests.forbidden().assert_none();
    requests.filter(|request| request.resource == "pods").assert_none();
}

#[test]
fn an_unschedulable_pod_is_named() {
    let t = Tenant::new();
    t.commit(&[web("web:1")]);
    let _agent = t.croft.run();
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable",
                           "message": "0/3 nodes are available: 3 Insufficient cpu."});
    t.set_status(&pod_with(&t, "web:1"), json!({"conditions": [condition]}));
    wait_for_entry(&t, &["Deployment/web", "cannot be scheduled", "Insufficient cpu"]);
}

#[test]
fn a_full_quota_is_named_for_each_kind_of_workload() {
    let t = Tenant::new();
    t.create(&object("v1", "ResourceQuota", "none").with("/spec/hard/pods", "0"));
    t.wait_for_field("ResourceQuota/none", "/status/used/pods", "0");
    t.commit(&[web("web:1"), stateful_set("db", "db:1").with("/spec/replicas", 1), job("once", "once:1")]);
    let agent = t.croft.run();
    for object in ["Deployment/web", "StatefulSet/db", "Job/once"] {
        wait_for_entry(&t, &[object, "exceeded quota"]);
    }
    agent.stop();
    t.delete("ResourceQuota/none");
}

#[test]
fn a_failed_job_is_reported_at_once_and_its_fix_is_not_kept_waiting() {
    let t = Tenant::new();
    t.croft.set("health.timeout", "15m");
    t.commit(&[job("migrate", "migrate:1"), web("web:1")]);
    let agent = t.croft.run();
    t.wait_for_object("Job/migrate");
    t.finish_job("migrate", "Failed");
    agent.wait_for_log(&["job-migrate.yaml:2", "the Job failed"]);
    t.croft.status().exited(1).problem("Job/migrate", &["job-migrate.yaml:2", "the Job failed"]);

    let fix = t.commit(&[job("migrate", "migrate:2"), web("web:1")]);
    t.wait_for_field("Job/migrate", IMAGE, "migrate:2");
    t.finish_job("migrate", "Succeeded");
    t.make_ready(&pod_with(&t, "web:1"));
    wait_until_live(&t, &fix);
}

#[test]
fn an_old_broken_pod_that_blocks_a_stateful_set_is_named() {
    let t = Tenant::new();
    t.croft.set("health.timeout", "15m");
    let db = |image| stateful_set("db", image).with("/spec/replicas", 1);
    t.commit(&[db("db:bad")]);
    let _agent = t.croft.run();
    crash(&t, "db:bad", 1);
    wait_for_entry(&t, &["StatefulSet/db", "crashes with exit code 1"]);

    let fix = t.commit(&[db("db:good")]);
    t.wait_for_field("StatefulSet/db", IMAGE, "db:good");
    wait_for_entry(&t, &["StatefulSet/db", "the old pod db-0 blocks the rollout", "delete pod db-0"]);
    t.delete("Pod/db-0");
    t.make_ready(&pod_with(&t, "db:good"));
    wait_until_live(&t, &fix);
}

#[test]
fn removing_an_unknown_kind_ends_its_retries() {
    let t = Tenant::new();
    t.croft.set("http.listen", "127.0.0.1:0");
    t.commit(&[config_map("a", "1"), object("nowhere.example.com/v1", "Gadget", "g")]);
    let agent = t.croft.run();
    let endpoints = Web::of(&agent);
    wait_until("it was tried again", || endpoints.metric(r#"croft_syncs_total{result="failure"}"#) >= 2.0);
    t.croft.status().exited(1).problem("Gadget/g", &["gadget-g.yaml:2"]);
    let fix = t.commit(&[config_map("a", "2")]);
    wait_until_live(&t, &fix);
    assert_eq!(t.field("ConfigMap/a", "/data/key"), "2");
}

#[test]
fn custom_resources_claims_and_load_balancers_are_awaited() {
    let t = Tenant::new();
    let kind = unique_kind();
    t.create(&custom_resource_definition("health.example.com", &kind));
    t.path(&kind);
    t.account.grant(&t, &Rights::on(&["health.example.com/*"]));
    let (custom, widget) = (object("health.example.com/v1", &kind, "w"), format!("{kind}/w"));
    let balancer =
        service("front").with("/spec/type", "LoadBalancer").with("/spec/allocateLoadBalancerNodePorts", false);
    t.deploy(std::slice::from_ref(&custom));
    t.set_status(&widget, json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}));

    let revision = t.commit(&[custom.with("/spec/size", 2), balancer, volume_claim("data")]);
    let _agent = t.croft.run();
    wait_until_stored(&t, &[&widget, "has not seen the change"]);
    wait_until_stored(&t, &["Service/front", "no address"]);
    wait_until_stored(&t, &["PersistentVolumeClaim/data", "not bound"]);
    t.set_status(&widget, json!({"observedGeneration": 2}));
    t.set_status("Service/front", json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}));
    wait_for_status(&t, "only the claim", |status| {
        let entries = format!("{}{}", status["problems"], status["notes"]);
        status["revision"] == revision
            && entries.contains("Claim/data")
            && !entries.contains("front")
            && !entries.contains(&kind)
    });
}

#[test]
fn settled_health_costs_no_requests() {
    let t = Tenant::new();
    t.croft.set("http.listen", "127.0.0.1:0");
    let revision = t.commit(&[web("web:1")]);
    let agent = t.croft.run();
    t.make_ready(&pod_with(&t, "web:1"));
    wait_until_live(&t, &revision);
    let polls = || Web::of(&agent).metric(r#"croft_git_fetches_total{result="success"}"#);
    let pass = |count: f64| {
        let start = polls();
        wait_until("more polls have passed", || polls() >= start + count);
    };
    pass(2.0);
    let mut audit = t.audit();
    pass(6.0);
    audit
        .take()
        .filter(|request| request.verb != "watch" && !(request.resource == "events" && request.is_write()))
        .assert_none();
}
