//! `helm install`, `upgrade` and `uninstall` by someone who holds only `admin` in the namespace.

use super::*;

/// The agent as the pod would run it: with the installed config and the release's ServiceAccount.
pub(super) fn agent_of(t: &Tenant, name: &str) -> Croft {
    let token = t.api().post(&t.path(&format!("ServiceAccount/{name}/token")), &json!({"spec": {}})).ok();
    let token = text(&token["status"]["token"]);
    wait_until("the binding holds", || t.api().with_token(token).get(&t.path("Secret")).code == 200);
    let croft = Croft::new(&t.plane, &t.name, token, "");
    let config = t.field(&format!("ConfigMap/{name}-config"), "/data/values.yaml");
    fs::write(croft.values(), serde_yaml::from_str::<Value>(text(&config)).unwrap().to_string()).unwrap();
    croft.set("cacheDir", croft.cache().to_str()).set("http.listen", "127.0.0.1:0");
    croft
}

#[test]
fn its_pod_is_admitted_at_the_restricted_level() {
    let t = Tenant::new();
    let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    t.edit(&format!("Namespace/{}", t.name), labels);
    let dry_run = format!("{}?dryRun=All", t.path("Pod"));
    wait_until("a plain pod is refused", || t.api().post(&dry_run, &pod("plain")).code == 403);

    let outcome = Helm::of(&t, "croft").deploy(&example("minimal.yaml"), &[]);
    outcome.mentions(&["croft status", "croft identity", "narrower", "ResourceQuotas"]);
    let pod = t.get(&t.wait_for_pods("croft-")[0]);
    assert_eq!(pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
}

#[test]
fn the_rights_granted_are_enough_to_lead_and_sync_in_every_namespace_in_scope() {
    let t = Tenant::new();
    let other = Namespace::new(&t.plane);
    t.account.grant(&other, &Rights::Admin);
    t.commit(&[deployment("web", "web:1"), config_map("there", "1").in_namespace(&other.name)]);
    Helm::of(&t, "croft")
        .deploy(&json!({"git": {"url": t.git_url()}, "allowedNamespaces": [other.name]}).to_string(), &[]);

    let mut audit = Audit::start(&t.plane, &format!("system:serviceaccount:{}:croft", t.name));
    let croft = agent_of(&t, "croft");
    audit.take();
    let agent = croft.run();
    t.wait_for_object("Deployment/web");
    other.wait_for_object("ConfigMap/there");
    t.wait_for_object("Lease/croft-leader");
    wait_until("croft has left an Event", || {
        t.list("Event").iter().any(|event| event["source"].to_string().contains("croft"))
    });
    agent.stop().succeeded();
    let requests = audit.take();
    requests.forbidden().assert_none();
    requests.cluster_wide().assert_none();
}

#[test]
fn uninstalling_leaves_the_workloads_and_installing_again_picks_them_up() {
    let t = Tenant::new();
    let (helm, values) = (Helm::of(&t, "croft"), json!({"git": {"url": t.git_url()}}).to_string());
    t.commit(&[deployment("web", "web:1"), config_map("old", "1")]);
    helm.deploy(&values, &[]);
    agent_of(&t, "croft").sync();
    let uid = t.uid("Deployment/web");

    helm.uninstall();
    t.wait_until_gone("Deployment/croft");
    assert!(t.exists("ConfigMap/old") && t.exists(STATE));

    t.commit(&[deployment("web", "web:2")]);
    helm.deploy(&values, &[]);
    agent_of(&t, "croft").sync();
    assert_eq!((t.uid("Deployment/web"), t.field("Deployment/web", IMAGE)), (uid, json!("web:2")));
    assert!(!t.exists("ConfigMap/old"));
}

#[test]
fn an_upgrade_can_change_the_role_and_the_strategy() {
    let t = Tenant::with_rights(&Rights::on(&["*/*"]));
    let helm = Helm::of(&t, "croft");
    helm.deploy("", &[URL]);
    helm.deploy("rbac: {role: full}\nleaderElection: false", &[URL]);
    assert_eq!(t.field("RoleBinding/croft-full", "/roleRef/name"), "croft-full");
    assert!(!t.exists("RoleBinding/croft-admin"));
}

#[test]
fn admin_lacks_what_the_notes_say_it_lacks() {
    let t = Tenant::new();
    let admin = t.api().with_token(&t.account.token);
    for kind in ["ResourceQuota", "LimitRange"] {
        assert_eq!(admin.post(&t.path(kind), &object("v1", kind, "x")).code, 403);
    }
    Helm::of(&t, "croft").chart("install", "rbac: {role: full}", &[URL]).exited(1).mentions(&["forbidden"]);
}
