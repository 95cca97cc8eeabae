//! Each reason for which an object that left git stays.

use croft_tests::prelude::*;

const PRUNE: &str = "croft.sync/prune";

/// One replica that mounts a ConfigMap and reads a Secret, both of this name.
fn user_of(name: &str) -> Vec<Value> {
    let user = deployment("web", "app:1")
        .with("/spec/replicas", 1)
        .with("/spec/template/spec/volumes", json!([{"name": "conf", "configMap": {"name": name}}]))
        .with(&format!("{CONTAINER}/envFrom"), json!([{"secretRef": {"name": name}}]));
    vec![user, config_map(name, "1"), secret(name, "abc"), canary()]
}

#[test]
fn volume_claim_stays_unless_marked() {
    let t = Tenant::new();
    t.deploy(&[volume_claim("data"), volume_claim("scratch").annotated(PRUNE, "true"), canary()]);
    t.commit(&[canary()]);
    t.croft.try_sync().reported("PersistentVolumeClaim/data", &[PRUNE]);
    assert!(t.exists("PersistentVolumeClaim/data") && !t.exists("PersistentVolumeClaim/scratch"));

    t.edit("PersistentVolumeClaim/data", json!({}).annotated(PRUNE, "true"));
    t.croft.try_sync();
    assert!(!t.exists("PersistentVolumeClaim/data"));
}

#[test]
fn namespace_and_definition_stay_unless_marked() {
    let t = Tenant::new();
    t.account.grant_cluster_wide(&Rights::on(&["*/*"]));
    t.croft.set("allowClusterScoped", true).set("allowedNamespaces", "*");
    let holders = |suffix: &str| [t.plan_custom_kind().0, object("v1", "Namespace", &format!("{}-{suffix}", t.name))];
    let (kept, marked) = (holders("kept"), holders("marked").map(|holder| holder.annotated(PRUNE, "true")));
    t.deploy(&[&kept[..], &marked, &[canary()]].concat());
    t.commit(&[canary()]);
    let sync = t.croft.try_sync();
    for (kept, marked) in kept.iter().zip(&marked) {
        sync.reported(&id(kept), &[PRUNE]);
        assert!(t.exists(&id(kept)) && !t.exists(&id(marked)));
    }
}

#[test]
fn object_marked_to_be_kept_in_git_or_live_stays_and_is_released() {
    let t = Tenant::new();
    t.deploy(&[config_map("in-git", "1").annotated(PRUNE, "false"), deployment("live", "app:1"), canary()]);
    t.edit("Deployment/live", json!({}).annotated(PRUNE, "false"));
    t.deploy(&[canary()]);
    assert_eq!(t.field("ConfigMap/in-git", "/data/key"), "1");
    assert_eq!(t.field("Deployment/live", IMAGE), "app:1");
    assert!(t.field("ConfigMap/in-git", PART_OF).is_null() && t.field("Deployment/live", PART_OF).is_null());
    t.assert_settled();
}

#[test]
fn config_waits_until_no_pod_or_scaled_up_replica_set_uses_it() {
    let t = Tenant::new();
    let agent = t.run(&user_of("old"));
    let old_pod = t.wait_for_pods("web").remove(0);
    t.make_ready(&old_pod);
    t.wait_for_field("Deployment/web", "/status/availableReplicas", 1);
    t.wait_for_revision(&t.commit(&user_of("new")));
    agent.wait_for_log(&["ConfigMap/old"]);
    agent.stop();

    t.delete(&old_pod);
    let sync = t.croft.try_sync();
    sync.reported("ConfigMap/old", &["web"]);
    sync.reported("Secret/old", &["web"]);
    assert!(t.exists("ConfigMap/old") && t.exists("Secret/old"));

    let _agent = t.croft.run();
    t.wait_for_repair();
    let is_new = |pod: &Value| pod["spec"]["volumes"][0]["configMap"]["name"] == "new";
    t.make_ready(&id(&wait_for("the new pod", || t.list("Pod").into_iter().find(is_new)).with("/kind", "Pod")));
    t.wait_until_gone("ConfigMap/old");
    t.wait_until_gone("Secret/old");
}

#[test]
fn each_way_for_a_pod_to_use_config_counts_and_a_finished_pod_does_not() {
    let t = Tenant::new();
    let maps = ["env", "init", "projected"].map(|name| config_map(name, "1"));
    let secrets = ["projected", "pull", "volume"].map(|name| secret(name, "abc"));
    t.deploy(&[&maps[..], &secrets, &[canary()]].concat());
    let sources = json!([{"configMap": {"name": "projected"}}, {"secret": {"name": "projected"}}]);
    let volumes =
        json!([{"name": "a", "projected": {"sources": sources}}, {"name": "b", "secret": {"secretName": "volume"}}]);
    let variable = json!({"name": "A", "valueFrom": {"configMapKeyRef": {"name": "env", "key": "key"}}});
    let init = json!({"name": "init", "image": "app:1", "envFrom": [{"configMapRef": {"name": "init"}}]});
    t.create(
        &pod("user")
            .with("/spec/volumes", volumes)
            .with("/spec/containers/0/env", json!([variable]))
            .with("/spec/initContainers", json!([init]))
            .with("/spec/imagePullSecrets", json!([{"name": "pull"}])),
    );
    t.commit(&[canary()]);
    let mut audit = t.audit();
    t.croft.try_sync();
    audit.take().object_writes().assert_none();

    t.set_status("Pod/user", json!({"phase": "Succeeded"}));
    t.croft.sync();
    assert_eq!((t.names("ConfigMap"), t.names("Secret")), (vec!["canary".to_owned()], vec![]));
}

#[test]
fn without_rights_to_read_pods_config_waits_until_the_workloads_have_rolled_out() {
    let t = Tenant::with_rights(&Rights::on(&["/configmaps", "/secrets", "apps/deployments", "/events"]));
    let mut audit = t.audit();
    t.deploy(&user_of("old"));
    t.commit(&user_of("new"));
    t.croft.try_sync().reported("ConfigMap/old", &[]);
    assert!(t.exists("ConfigMap/old"));

    wait_until("the rollout is over", || {
        for pod in t.names("Pod") {
            let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
            t.patch(&format!("Pod/{pod}/status"), "kubelet", "merge-patch+json", &ready);
        }
        let status = t.field("Deployment/web", "/status");
        status["observedGeneration"] == 2
            && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == 1)
    });
    t.croft.sync();
    assert!(!t.exists("ConfigMap/old") && !t.exists("Secret/old"));
    audit.take().forbidden().assert_none();
}

#[test]
fn deletion_that_is_refused_stays_tracked_and_reported() {
    let verbs = ["get", "list", "watch", "create", "patch"];
    let t = Tenant::with_rights(&Rights::on(&["/configmaps"]));
    t.account.grant(&t, &Rights::Rules(json!([{"apiGroups": [""], "resources": ["services"], "verbs": verbs}])));
    t.deploy(&[service("old"), canary()]);
    t.deploy_fails(&[canary()]).problem("Service/old", &["delete"]);
    t.deploy_fails(&[canary(), config_map("later", "1")]).problem("Service/old", &["delete"]);

    t.account.grant(&t, &Rights::on(&["/services"]));
    t.croft.sync();
    assert!(!t.exists("Service/old"));
}

#[test]
fn deletion_that_waits_on_a_finalizer_stays_tracked_and_is_sent_once() {
    let t = Tenant::new();
    t.deploy(&[service("old"), canary()]);
    t.edit_field("Service/old", "/metadata/finalizers", json!(["croft.test/clean-up"]));
    t.commit(&[canary()]);
    let mut audit = t.audit();
    t.croft.try_sync();
    t.croft.try_sync().reported("Service/old", &["croft.test/clean-up"]);
    assert_eq!(audit.take().object_writes().lines(), ["delete services/old"]);

    t.edit_field("Service/old", "/metadata/finalizers", json!(null));
    assert!(!t.croft.sync().stdout.contains("Service/old"));
}

#[test]
fn object_that_returns_to_git_while_it_is_being_deleted_is_created_again() {
    let t = Tenant::new();
    let _agent = t.run(&[service("web"), canary()]);
    let uid =
        t.edit_field("Service/web", "/metadata/finalizers", json!(["croft.test/clean-up"]))["metadata"]["uid"].take();
    t.commit(&[canary()]);
    wait_until("its deletion has begun", || !t.exists("Service/web"));
    t.wait_for_revision(&t.commit(&[service("web"), canary()]));
    t.edit_field("Service/web", "/metadata/finalizers", json!(null));
    assert_ne!(t.wait_for_object("Service/web")["metadata"]["uid"], uid);
}

#[test]
fn kind_that_cannot_be_listed_or_discovered_is_unknown_and_other_kinds_go_on() {
    for broken in ["/deployments", "/apis/apps/v1"] {
        let t = Tenant::new();
        t.deploy(&[deployment("old", "app:1"), service("old"), config_map("kept", "1")]);
        let proxy = t.croft.behind_proxy();
        proxy.rule(move |call| match call.path() {
            "/apis" if broken != "/deployments" => Action::EditReply(Box::new(|discovery| {
                // How aggregated discovery shows a group whose server does not answer.
                let mut groups = discovery["items"].as_array_mut().into_iter().flatten();
                if let Some(apps) = groups.find(|group| group["metadata"]["name"] == "apps") {
                    apps["versions"] = json!([{"version": "v1", "freshness": "Stale"}]);
                }
            })),
            path if path.starts_with("/apis/apps") && (broken != "/deployments" || path.ends_with(broken)) => {
                Action::Refuse(503)
            }
            _ => Action::Forward,
        });
        t.deploy_fails(&[config_map("kept", "2"), service("new")]).mentions(&["Deployment"]);
        assert!(t.exists("Deployment/old") && t.exists("Service/new"));
        assert_eq!(t.field("ConfigMap/kept", "/data/key"), "2");
        assert!(!t.exists("Service/old"));

        proxy.heal();
        t.croft.sync();
        assert!(!t.exists("Deployment/old"), "the kind was forgotten");
    }
}

#[test]
fn kind_whose_definition_was_removed_is_no_standing_problem() {
    let t = Tenant::new();
    let (definition, widget) = t.plan_custom_kind();
    t.install(&definition);
    t.deploy(&[widget, canary()]);
    t.delete(&id(&definition));
    t.wait_until_gone(&id(&definition));
    t.commit(&[canary()]);
    wait_until("discovery has dropped the kind, and the sync succeeds", || t.croft.try_sync().code == 0);
}

#[test]
fn croft_never_prunes_its_own_deployment_account_or_rights() {
    let t = Tenant::new();
    let own = [
        service_account("tenant"),
        role("own", json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}])),
        role_binding("own", "Role/own", &t.name, "tenant"),
        deployment("croft", "croft:1").with("/spec/template/spec/serviceAccountName", "tenant"),
    ];
    t.deploy(&[&own[..], &[service_account("other"), canary()]].concat());
    t.commit_with_message(&[canary()], "Remove all\n\nCroft-Allow-Deletions: true");
    let sync = t.croft.try_sync();
    assert!(!t.exists("ServiceAccount/other"));
    for object in own.iter().map(id) {
        assert!(t.exists(&object), "{object}");
        sync.reported(&object, &[]);
    }
}
