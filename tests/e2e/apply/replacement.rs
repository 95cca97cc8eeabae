//! What a replaced object hands on to its successor, and what is said of a replacement.

use croft_tests::prelude::*;

const RECREATE: &str = "croft.sync/recreate";
const REPLICAS: &str = "/spec/replicas";
const SET: &str = "StatefulSet/db";
const WEB: &str = "Deployment/web";

fn database(size: &str) -> Value {
    let template = volume_claim("data").with("/spec/resources/requests/storage", size).without("/kind");
    stateful_set("db", "db:1")
        .with(REPLICAS, 1)
        .with("/spec/podManagementPolicy", "Parallel")
        .with("/spec/volumeClaimTemplates", json!([template.without("/apiVersion")]))
        .with("/spec/persistentVolumeClaimRetentionPolicy/whenScaled", "Delete")
        .annotated(RECREATE, "true")
}

/// With an autoscaler that git does not have.
fn with_three_databases() -> Tenant {
    let t = Tenant::new();
    t.deploy(&[database("1Gi")]);
    let target = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db"});
    let spec = json!({"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 5});
    t.create(&object("autoscaling/v2", "HorizontalPodAutoscaler", "db").with("/spec", spec));
    t.wait_for_object("Pod/db-2");
    // From here on it would not hide a wrong count by scaling up again.
    t.edit_field("HorizontalPodAutoscaler/db", "/spec/minReplicas", 1);
    t
}

fn reselected(workload: Value) -> Value {
    let workload = workload.with("/spec/selector/matchLabels/app", "other").annotated(RECREATE, "true");
    workload.with("/spec/template/metadata/labels/app", "other")
}

#[test]
fn autoscaled_stateful_set_keeps_its_count_and_claims_through_a_replacement_and_the_next_commit() {
    let t = with_three_databases();
    let (set, claim) = (t.uid(SET), t.uid("PersistentVolumeClaim/data-db-2"));
    t.commit(&[database("2Gi")]);
    wait_until("it is replaced", || t.croft.try_sync().code == 0);
    assert_ne!(t.uid(SET), set);
    assert_eq!(t.field(SET, REPLICAS), 3);
    t.assert_settled();
    t.deploy(&[database("2Gi").labelled("later", "yes")]);
    assert_eq!(t.field(SET, REPLICAS), 3);
    assert_eq!(t.uid("PersistentVolumeClaim/data-db-2"), claim);
}

#[test]
fn stateful_set_whose_replacement_was_cut_short_is_created_for_all_the_pods_that_are_left() {
    let t = with_three_databases();
    t.kubectl(&["delete", "statefulset/db", "--cascade=orphan"], "");
    t.deploy(&[database("2Gi")]);
    assert_eq!(t.field(SET, REPLICAS), 3);
    t.deploy(&[database("2Gi").labelled("later", "yes")]);
    assert_eq!(t.field(SET, REPLICAS), 3);
}

#[test]
fn autoscalers_count_stays_if_croft_fails_to_give_the_field_back() {
    let t = with_three_databases();
    let set = t.uid(SET);
    let proxy = t.croft.behind_proxy();
    proxy.rule(|call| if call.body.contains("managedFields") { Action::Refuse(503) } else { Action::Forward });
    t.commit(&[database("2Gi")]);
    wait_until("it is replaced", || t.croft.try_sync().code == 1 && t.exists(SET) && t.uid(SET) != set);
    proxy.heal();
    t.deploy(&[database("2Gi").labelled("later", "yes")]);
    assert_eq!(t.field(SET, REPLICAS), 3);
    t.assert_settled();
}

#[test]
fn successor_has_the_live_value_of_all_that_git_does_not_decide() {
    let t = Tenant::new();
    let paths = [REPLICAS, IMAGE, "/spec/template/metadata/annotations/tuned"];
    t.croft.set("sync.ignoreFields", json!([{"name": "ignored", "paths": paths}]));
    let workloads =
        [deployment("unset", "app:1").without(REPLICAS), deployment("ignored", "app:1"), deployment("gits", "app:1")];
    t.deploy(&workloads);
    t.kubectl(&["scale", "deployment", "--all", "--replicas=3"], "");
    t.edit_field("Deployment/ignored", IMAGE, "app:hand");
    t.edit("Deployment/ignored", json!({}).with(paths[2], "yes"));
    t.deploy(&workloads.clone().map(reselected));
    t.assert_settled();
    for round in ["replaced", "updated"] {
        assert_eq!(workloads.each_ref().map(|workload| t.field(&id(workload), REPLICAS)), [3, 3, 0], "{round}");
        assert_eq!(paths.map(|path| t.field("Deployment/ignored", path))[1..], ["app:hand", "yes"], "{round}");
        t.deploy(&workloads.clone().map(|workload| reselected(workload).labelled("round", round)));
    }
}

#[test]
fn count_outlasts_an_old_object_that_is_slow_to_go() {
    let t = Tenant::new();
    let web = deployment("web", "app:1").without(REPLICAS);
    let _agent = t.run(std::slice::from_ref(&web));
    t.kubectl(&["scale", "deployment/web", "--replicas=3"], "");
    t.edit_field(WEB, "/metadata/finalizers", json!(["croft.test/slow"]));
    t.commit(&[reselected(web)]);
    wait_until("croft has stopped waiting", || t.stored_status().to_string().contains("croft.test/slow"));
    t.edit_field(WEB, "/metadata/finalizers", Value::Null);
    t.wait_for_field(WEB, "/spec/selector/matchLabels/app", "other");
    assert_eq!(t.field(WEB, REPLICAS), 3);
}

#[test]
fn full_quota_is_named_as_what_stops_a_replacement_and_stops_nothing_else() {
    let t = Tenant::new();
    let web = deployment("web", "app:1");
    t.deploy(std::slice::from_ref(&web));
    let uid = t.uid(WEB);
    t.create(&object("v1", "ResourceQuota", "few").with("/spec/hard/count~1deployments.apps", "1"));
    t.wait_for_field("ResourceQuota/few", "/status/used/count~1deployments.apps", "1");
    t.deploy_fails(&[reselected(web.clone())]).problem(WEB, &["exceeded quota: few", "Raise"]);
    t.deploy_fails(&[reselected(web.clone()).without("/metadata/annotations")]).problem(WEB, &["selector", RECREATE]);
    t.deploy(&[web.with("/spec/strategy/type", "Recreate")]);
    assert_eq!(t.uid(WEB), uid);
}

#[test]
fn error_names_the_field_of_a_claim_and_a_way_that_keeps_its_data() {
    let t = Tenant::new();
    let claim = volume_claim("data").with("/spec/storageClassName", "slow");
    t.deploy(std::slice::from_ref(&claim));
    for (changed, words) in [
        (claim.clone().with("/spec/storageClassName", "fast"), ["spec.storageClassName cannot", "slow"]),
        (claim.clone().without("/spec/storageClassName"), ["spec.storageClassName cannot", "slow"]),
        (claim.clone().with("/spec/accessModes/0", "ReadWriteMany"), ["spec.accessModes cannot", "ReadWriteOnce"]),
        (claim.with("/spec/resources/requests/storage", "2Gi"), ["spec.resources cannot", "bound"]),
    ] {
        let problem = t.deploy_fails(&[changed]).problem(&id(&volume_claim("data")), &words).to_string();
        assert!(problem.contains("another name") && !problem.contains(RECREATE), "{problem}");
    }
}

#[test]
fn error_about_a_pod_quotes_the_servers_rule_and_not_its_comparison() {
    let t = Tenant::new();
    t.deploy(&[pod("single")]);
    let changed = pod("single").with("/spec/containers/0/args", json!(["new"]));
    t.deploy_fails(&[changed]).problem("Pod/single", &["(pod updates may not change"]);
}

#[test]
fn diff_of_a_replacement_shows_what_changes_or_is_lost_and_no_default() {
    let t = Tenant::new();
    let (web, frozen) = (deployment("web", "app:1"), config_map("frozen", "1").annotated(RECREATE, "true"));
    let idle = |size| database(size).with(REPLICAS, 0);
    t.deploy(&[web.clone().annotated(RECREATE, "true"), idle("1Gi"), frozen.clone(), job("once", "app:1")]);
    t.finish_job("once", "Succeeded");
    t.edit("ConfigMap/frozen", json!({"data": {"added": "by-hand"}, "immutable": true}));
    t.commit(&[reselected(web), idle("2Gi"), frozen.with("/data/key", "2"), job("once", "app:2")]);
    let diff = t.croft.exec(&["diff"]).exited(1);
    diff.mentions(&["4 to replace"]);
    let is_change = |line: &&str| line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---");
    let changed = Vec::from_iter(diff.stdout.lines().filter(is_change).map(|line| line.replace([' ', '"'], "")));
    let expected = "-added:by-hand -key:1 -immutable:true +key:2 -app:web +app:other -app:web +app:other \
                    --image:app:1 +-image:app:2 -storage:1Gi +storage:2Gi";
    let sorted = |mut lines: Vec<String>| {
        lines.sort();
        lines
    };
    assert_eq!(sorted(changed), sorted(expected.split(' ').map(str::to_owned).collect()));
}
