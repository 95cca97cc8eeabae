//! What a pod needs waits for as long as anything can still start that pod.

use croft_tests::prelude::*;

const POD: &str = "/spec/template/spec";

fn mounting(workload: Value, pod: &str) -> Value {
    let volumes = json!([{"name": "conf", "configMap": {"name": workload["metadata"]["name"]}}]);
    workload.with(&format!("{pod}/volumes"), volumes)
}

#[test]
fn config_waits_for_each_workload_that_has_no_pod_now_and_can_start_one() {
    let t = Tenant::new();
    let workloads = [
        mounting(cron_job("cron", "app:1"), "/spec/jobTemplate/spec/template/spec"),
        mounting(daemon_set("daemon", "app:1"), POD),
        mounting(deployment("deployment", "app:1"), POD),
        mounting(job("job", "app:1").with("/spec/suspend", true), POD),
        mounting(deployment("replicas", "app:1").with("/kind", "ReplicaSet"), POD),
        mounting(stateful_set("set", "app:1"), POD),
    ];
    let maps = workloads.each_ref().map(|workload| config_map(text(&workload["metadata"]["name"]), "1"));
    t.deploy(&[&maps[..], &[canary()]].concat());
    workloads.iter().for_each(|workload| drop(t.create(workload)));
    let sync = t.deploy(&[canary()]);
    assert_eq!(t.names("ConfigMap"), ["canary", "cron", "daemon", "deployment", "job", "replicas", "set"]);
    for (workload, map) in workloads.iter().zip(&maps) {
        sync.reported(&id(map), &[&id(workload)]);
        t.delete(&id(workload));
    }
    wait_until("nothing needs them", || t.croft.sync().code == 0 && t.names("ConfigMap") == ["canary"]);
}

#[test]
fn account_waits_for_its_workload_a_pull_secret_for_its_account_and_config_for_a_custom_workload() {
    let t = Tenant::new();
    let (definition, widget) = t.plan_custom_kind();
    t.install(&definition);
    let custom =
        mounting(widget.with("/metadata/name", "custom").with("/spec", deployment("a", "app:1")["spec"].take()), POD);
    let web = deployment("web", "app:1").with(&format!("{POD}/serviceAccountName"), "runner");
    let needed = [service_account("runner"), secret("pull", "abc"), config_map("custom", "1")];
    t.deploy(&[&needed[..], &[custom.clone(), web.clone()]].concat());
    t.create(&service_account("puller").with("/imagePullSecrets", json!([{"name": "pull"}])));
    t.deploy(&[custom, web]);
    assert_eq!(needed.map(|object| t.exists(&id(&object))), [true; 3]);
}

#[test]
fn diff_shows_the_deletion_of_config_that_the_same_commit_frees() {
    let t = Tenant::new();
    t.deploy(&[mounting(deployment("web", "app:1"), POD), config_map("web", "1")]);
    t.commit(&[deployment("web", "app:1")]);
    t.croft.exec(&["diff"]).exited(1).mentions(&["1 to update, 1 to delete"]);
    t.croft.sync();
    assert!(!t.exists("ConfigMap/web"));
}

#[test]
fn account_and_its_pull_secret_go_in_one_sync() {
    let t = Tenant::new();
    let account = service_account("puller").with("/imagePullSecrets", json!([{"name": "pull"}]));
    t.deploy(&[account, secret("pull", "abc"), canary()]);
    t.commit(&[canary()]);
    t.croft.exec(&["diff"]).mentions(&["2 to delete"]);
    assert_eq!(t.croft.sync().json()["notes"], json!([]));
    assert!(!t.exists("Secret/pull"));
}

#[test]
fn secret_waits_for_an_ingress_or_a_custom_resource_that_names_it() {
    let t = Tenant::new();
    let (definition, widget) = t.plan_custom_kind();
    t.install(&definition);
    let ingress = |name: &str| {
        let spec = json!({"tls": [{"secretName": name}], "rules": [{"host": "shop.example"}]});
        object("networking.k8s.io/v1", "Ingress", name).with("/spec", spec)
    };
    let spec = json!({"certificateRefs": [{"name": "gateway"}], "secretStoreRef": {"name": "free"}});
    let users =
        [ingress("tls").annotated("nginx.ingress.kubernetes.io/auth-secret", "auth"), widget.with("/spec", spec)];
    t.deploy(&[&users[..], &["auth", "free", "gateway", "live", "tls"].map(|name| secret(name, "abc"))].concat());
    t.create(&ingress("live"));
    let sync = t.deploy(&users);
    assert_eq!(t.names("Secret"), ["auth", "gateway", "live", "tls"]);
    sync.reported("Secret/tls", &["Ingress/tls"]);
}
