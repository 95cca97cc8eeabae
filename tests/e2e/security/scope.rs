//! Each row of the scope table. RBAC allows more than the scope here, so only croft itself can refuse.

use croft_tests::prelude::*;

/// A tenant with rights in two more namespaces, and a commit with a ConfigMap for each of the three.
fn with_neighbours() -> (Tenant, Namespace, Namespace) {
    let t = Tenant::new();
    let [a, b] = [(); 2].map(|()| Namespace::new(&t.plane));
    t.account.grant(&a, &Rights::Admin);
    t.account.grant(&b, &Rights::Admin);
    let (for_a, for_b) = (config_map("a", "1").in_namespace(&a.name), config_map("b", "1").in_namespace(&b.name));
    t.commit(&[config_map("own", "1"), for_a, for_b]);
    (t, a, b)
}

fn ingress_class(t: &Tenant) -> Value {
    object("networking.k8s.io/v1", "IngressClass", &t.name).with("/spec/controller", "croft.test/none")
}

#[test]
fn unset_in_any_spelling_means_the_release_namespace() {
    let (t, ..) = with_neighbours();
    let mut audit = t.audit();
    for unset in [None, Some(json!(null)), Some(json!("")), Some(json!(",")), Some(json!([""]))] {
        if let Some(value) = unset {
            t.croft.set("allowedNamespaces", value);
        }
        let sync = t.croft.sync_fails();
        assert_eq!(sync.problem_objects(), ["ConfigMap/a", "ConfigMap/b"]);
        sync.problem("ConfigMap/a", &["allowedNamespaces", "configmap-a.yaml"]);
    }
    assert!(t.exists("ConfigMap/own"));
    audit.take().filter(|request| !request.namespace.is_empty() && request.namespace != t.name).assert_none();
}

#[test]
fn list_allows_its_namespaces_and_the_release_namespace() {
    let (t, a, b) = with_neighbours();
    let mut audit = t.audit();
    for list in [json!([a.name]), json!(format!("{},{}", t.name, a.name))] {
        assert_eq!(t.croft.set("allowedNamespaces", list).sync_fails().problem_objects(), ["ConfigMap/b"]);
    }
    assert!(t.exists("ConfigMap/own") && a.exists("ConfigMap/a"));
    audit.take().filter(|request| request.namespace == b.name).assert_none();
}

#[test]
fn empty_list_or_star_allows_any_namespace_and_still_lists_one_at_a_time() {
    for any in [json!([]), json!("*"), json!(["*"])] {
        let (t, a, b) = with_neighbours();
        let mut audit = t.audit();
        t.croft.set("allowedNamespaces", any).sync();
        assert!(a.exists("ConfigMap/a") && b.exists("ConfigMap/b"));

        t.deploy(&[config_map("own", "1")]);
        assert!(!a.exists("ConfigMap/a") && !b.exists("ConfigMap/b"));
        let requests = audit.take();
        requests.cluster_wide().assert_none();
        requests.forbidden().assert_none();
    }
}

#[test]
fn with_any_namespace_a_denial_by_rbac_is_reported_for_its_object() {
    let t = Tenant::new();
    let closed = Namespace::new(&t.plane);
    t.croft.set("allowedNamespaces", "*");
    let sync = t.deploy_fails(&[canary(), config_map("denied", "1").in_namespace(&closed.name)]);
    sync.problem("ConfigMap/denied", &["configmaps", &closed.name]);
    assert!(t.exists("ConfigMap/canary"));
}

#[test]
fn empty_list_of_flux_does_not_widen_the_scope() {
    let (t, a, _) = with_neighbours();
    t.croft.set("compat", "flux-v1").set("git.branch", "main").set("allowedNamespaces", json!([]));
    assert_eq!(t.croft.sync_fails().mentions(&["*"]).problem_objects(), ["ConfigMap/a", "ConfigMap/b"]);
    t.croft.set("allowedNamespaces", "*").sync();
    assert!(a.exists("ConfigMap/a"));
}

#[test]
fn cluster_role_of_flux_allows_any_namespace_and_cluster_scoped_objects() {
    let (t, a, _) = with_neighbours();
    t.account.grant_cluster_wide(&Rights::on(&["networking.k8s.io/ingressclasses"]));
    t.croft.set("git.branch", "main").set("clusterRole.create", true);
    let mut audit = t.audit();
    t.deploy(&[ingress_class(&t), config_map("a", "1").in_namespace(&a.name)]);
    assert!(t.exists(&id(&ingress_class(&t))) && a.exists("ConfigMap/a"));
    audit.take().cluster_wide().filter(|request| request.resource != "ingressclasses").assert_none();
}

#[test]
fn cluster_scoped_object_needs_its_own_setting() {
    let t = Tenant::new();
    t.account.grant_cluster_wide(&Rights::on(&["networking.k8s.io/ingressclasses"]));
    t.croft.set("allowedNamespaces", "*");
    let name = id(&ingress_class(&t));
    // A namespace written on a cluster-scoped object means nothing to the server, and must not get it past the scope.
    for class in [ingress_class(&t), ingress_class(&t).in_namespace(&t.name)] {
        t.deploy_fails(&[class, canary()]).problem(&name, &["allowClusterScoped"]);
        assert!(!t.exists(&name));
    }
    t.croft.set("allowClusterScoped", true).sync();
    assert!(t.exists(&name));
    t.assert_settled();
    t.deploy(&[canary()]);
    assert!(!t.exists(&name));
}

#[test]
fn manifest_of_a_namespace_in_scope_is_skipped_with_a_note() {
    let t = Tenant::new();
    let namespace = object("v1", "Namespace", &t.name).labelled("team", "a");
    t.deploy(&[namespace.clone(), canary()]).reported(&id(&namespace), &[]);
    assert!(t.field(&id(&namespace), "/metadata/labels/team").is_null());
}

#[test]
fn narrowing_the_scope_deletes_nothing_and_reports_what_is_left_behind() {
    let (t, a, b) = with_neighbours();
    t.croft.set("allowedNamespaces", "*").sync();
    t.commit(&[config_map("own", "1")]);
    let mut audit = t.audit();
    t.croft.set("allowedNamespaces", json!(null)).try_sync().mentions(&[&a.name, &b.name, "left behind"]);
    assert!(a.exists("ConfigMap/a") && b.exists("ConfigMap/b"));
    audit.take().filter(|request| request.namespace == a.name).assert_none();
}

#[test]
fn object_without_a_namespace_goes_to_the_default_namespace() {
    let (t, a, _) = with_neighbours();
    t.croft.set("allowedNamespaces", json!([a.name])).set("defaultNamespace", a.name.as_str());
    t.deploy(&[canary()]);
    assert!(a.exists("ConfigMap/canary") && !t.exists("ConfigMap/canary"));
    assert!(t.exists(STATE) && !a.exists(STATE));
}

#[test]
fn namespace_flag_beats_the_context() {
    let (t, a, _) = with_neighbours();
    t.commit(&[canary()]);
    t.croft.exec(&["sync", "-n", &a.name]).succeeded();
    assert!(a.exists("ConfigMap/canary") && a.exists(STATE));
    assert!(t.list("ConfigMap").is_empty());
}
