//! Lists that have one key twice.

use croft_tests::prelude::*;

const WEB: &str = "Deployment/web";
const ENV: &str = "/spec/template/spec/containers/0/env";
const PORTS: &str = "/spec/template/spec/containers/0/ports";
const POD: &str = "/spec/template/spec";

fn variables(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}

fn check(t: &Tenant) -> Outcome {
    t.croft.exec(&["check", t.work_tree().to_str().unwrap(), "-o", "json"])
}

#[test]
fn variable_that_is_named_twice_has_the_later_value_with_a_warning() {
    let web = deployment("web", "app:1").with(ENV, variables(&[("A", "1"), ("B", "$(A)"), ("A", "2")]));
    for is_adopted in [false, true] {
        let t = Tenant::new();
        if is_adopted {
            t.apply_client_side(&web);
        }
        let note = t.deploy(std::slice::from_ref(&web)).reported(WEB, &["containers[0].env", "name=A", "later"]);
        assert_eq!(t.field(WEB, ENV), variables(&[("B", "1"), ("A", "2")]));
        assert_eq!(check(&t).succeeded().reported(WEB, &[])["message"], note["message"]);
        t.assert_settled();
    }
}

#[test]
fn ignored_field_is_still_found_behind_a_repeat() {
    let t = Tenant::new();
    t.croft.set("sync.ignoreFields", json!([{"paths": [format!("{ENV}/2/value")]}]));
    for value in ["1", "2"] {
        let env = variables(&[("A", "0"), ("A", value), ("IGNORED", value), ("B", value)]);
        t.deploy(&[deployment("web", "app:1").with(ENV, env)]);
    }
    assert_eq!(t.field(WEB, ENV), variables(&[("A", "2"), ("IGNORED", "1"), ("B", "2")]));
}

#[test]
fn other_repeats_that_kubectl_applies_are_applied() {
    let t = Tenant::new();
    let (secret, alias) = (json!({"name": "pull"}), |name| json!({"ip": "10.0.0.1", "hostnames": name}));
    let web = deployment("web", "app:1")
        .with(
            PORTS,
            json!([{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"},
                            {"containerPort": 53, "protocol": "TCP", "name": "dns"}]),
        )
        .with(&format!("{POD}/imagePullSecrets"), json!([secret, secret]))
        .with(&format!("{POD}/hostAliases"), json!([alias(json!(["a"])), alias(json!(["b"]))]));
    let init = json!([{"name": "init", "image": "init:1", "env": variables(&[("A", "1"), ("A", "2")])}]);
    let nightly = cron_job("nightly", "app:1").with(&format!("/spec/jobTemplate{POD}/initContainers"), init);
    let sync = t.deploy(&[web, nightly, service_account("a").with("/secrets", json!([secret, secret]))]);
    assert_eq!(items(&sync.json()["notes"]).iter().filter(|note| note["reason"] == "Warning").count(), 5);
    assert_eq!(items(&t.field(WEB, PORTS)).len(), 2);
    assert_eq!(t.field(WEB, &format!("{POD}/hostAliases")), json!([alias(json!(["a", "b"]))]));
    t.assert_settled();
}

#[test]
fn check_refuses_the_repeats_that_the_sync_refuses() {
    let t = Tenant::new();
    let (volume, port) = (json!({"name": "v", "emptyDir": {}}), |name| json!({"name": name, "containerPort": 80}));
    let from_pod = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let sync = t.deploy_fails(&[
        deployment("volumes", "app:1").with(&format!("{POD}/volumes"), json!([volume, volume])),
        deployment("ports", "app:1").with(PORTS, json!([port("http"), port("metrics")])),
        deployment("env", "app:1").with(ENV, json!([from_pod, {"name": "A", "value": "$(A)-1"}])),
        service("web").with("/spec/ports", json!([{"name": "a", "port": 80}, {"name": "b", "port": 80}])),
    ]);
    let check = check(&t).exited(1);
    for object in ["Deployment/volumes", "Deployment/ports", "Deployment/env", "Service/web"] {
        assert_eq!(check.problem(object, &["twice"])["message"], sync.problem(object, &[])["message"]);
    }
}

#[test]
fn custom_resource_keeps_its_repeats() {
    let t = Tenant::new();
    let (definition, one) = t.plan_custom_kind();
    t.install(&definition);
    let env = variables(&[("A", "1"), ("A", "2")]);
    let one = one.with(&format!("{POD}/containers"), json!([{"name": "app", "env": env}]));
    t.deploy(std::slice::from_ref(&one));
    assert_eq!(t.field(&id(&one), ENV), env);
}
