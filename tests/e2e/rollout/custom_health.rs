//! The health of custom resources: the time to report, built-in rules, and `health.rules`.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

#[test]
fn a_new_custom_resource_gets_time_to_report_before_the_next_wave() {
    let t = Tenant::new();
    let (definition, one) = t.plan_custom_kind();
    t.install(&definition);
    let revision = t.commit(&[one.clone().annotated("croft.sync/wave", "-1"), config_map("later", "1")]);
    // The status comes when croft begins to watch for it, so that a slow test cannot use up the time.
    let (proxy, namespace, name) = (t.croft.behind_proxy(), t.namespace.clone(), id(&one));
    let unready = json!({"conditions": [{"type": "Ready", "status": "False", "message": "starting up"}]});
    proxy.rule(move |call| {
        if call.target.contains("watch") && namespace.find(&name).is_some_and(|found| found["status"].is_null()) {
            namespace.set_status(&name, unready.clone());
        }
        Action::Forward
    });
    let _agent = t.croft.run();
    wait_until("the agent has seen the status", || t.stored_status().to_string().contains("starting up"));
    assert!(!t.exists("ConfigMap/later"));
    t.set_status(&id(&one), json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    wait_until_live(&t, &revision);
}

#[test]
fn a_custom_resource_that_never_reports_is_healthy_in_the_end() {
    let t = Tenant::new();
    let (definition, one) = t.plan_custom_kind();
    t.install(&definition);
    t.commit(&[one]);
    t.croft.set("health.timeout", "1s").exec(&["sync", "--wait"]).succeeded();
}

#[test]
fn a_degraded_rollout_and_a_secret_that_cannot_be_unsealed_have_failed() {
    let t = Tenant::new();
    for (group, kind) in [("argoproj.io", "Rollout"), ("bitnami.com", "SealedSecret")] {
        // They are the cluster's, and an earlier run may have left them.
        let definition = custom_resource_definition(group, kind);
        t.api().post(&t.path("CustomResourceDefinition"), &definition);
        wait_until("the kind can be listed", || t.find(kind).is_some());
    }
    t.account.grant(&t, &Rights::on(&["argoproj.io/rollouts", "bitnami.com/sealedsecrets"]));
    t.deploy(&[object("argoproj.io/v1", "Rollout", "web"), object("bitnami.com/v1", "SealedSecret", "db")]);
    t.set_status("Rollout/web", json!({"observedGeneration": "1", "phase": "Degraded", "message": "RolloutAborted"}));
    t.set_status(
        "SealedSecret/db",
        json!({"conditions": [{"type": "Synced", "status": "False", "message": "no key"}]}),
    );
    for outcome in [t.croft.status(), t.croft.exec(&["sync", "--wait", "-o", "json"])] {
        outcome.problem("Rollout/web", &["degraded", "RolloutAborted"]);
        outcome.problem("SealedSecret/db", &["no key"]);
    }
}

#[test]
fn a_rule_in_the_settings_judges_a_kind_for_the_agent_and_for_status() {
    let t = Tenant::new();
    let (definition, one) = t.plan_custom_kind();
    t.install(&definition);
    let rule = json!({"apiVersion": one["apiVersion"], "kind": one["kind"],
                      "current": "status.members == spec.size", "failed": "status.members < 0"});
    let gate = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": "data.key != 'wait'"});
    t.croft.set("health.rules", json!([rule, gate]));
    t.commit(&[one.clone(), config_map("gate", "wait")]);
    let agent = t.croft.run();
    wait_for_entry(&t, &[&id(&one), "health.rules", "`status`, which is not there"]);
    wait_for_entry(&t, &["ConfigMap/gate", "not current yet"]);

    // By the built-in rule, it would never be healthy.
    t.set_status(&id(&one), json!({"members": 1, "conditions": [{"type": "Ready", "status": "False"}]}));
    let revision = t.commit(&[one.clone(), config_map("gate", "go")]);
    assert_eq!(wait_until_live(&t, &revision).json()["health"], "Healthy");
    t.set_status(&id(&one), json!({"members": -1}));
    agent.wait_for_log(&["became unhealthy", "it has failed"]);
    t.croft.status().exited(1).problem(&id(&one), &["it has failed"]);
}
