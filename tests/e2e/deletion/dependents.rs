//! Deleting or replacing one object takes no data with it.

use croft_tests::prelude::*;

const PRUNE: &str = "croft.sync/prune";
const RECREATE: &str = "croft.sync/recreate";
const SET: &str = "StatefulSet/db";
const CLAIM: &str = "PersistentVolumeClaim/data-db-0";
const OWNER: &str = "/metadata/ownerReferences/0/uid";
const POLICY: &str = "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted";

fn database(size: &str) -> Value {
    let template = volume_claim("data").with("/spec/resources/requests/storage", size);
    let set = stateful_set("db", "db:1").with("/spec/replicas", 1);
    set.with("/spec/volumeClaimTemplates", json!([template])).with(POLICY, "Delete")
}

fn with_database() -> Tenant {
    let t = Tenant::new();
    t.deploy(&[database("1Gi"), canary()]);
    t.wait_for_object("Pod/db-0");
    t.wait_for_field(CLAIM, OWNER, t.uid(SET));
    t
}

fn owned_by(object: Value, owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid});
    object.with("/metadata/ownerReferences", json!([reference]))
}

#[test]
fn error_names_the_field_of_a_stateful_set_that_cannot_change() {
    let t = with_database();
    t.deploy_fails(&[database("2Gi"), canary()]).problem(SET, &["spec.volumeClaimTemplates", RECREATE]);
}

#[test]
fn stateful_set_with_a_larger_claim_template_is_replaced_and_keeps_its_pods_and_claims() {
    let t = with_database();
    let (set, before) = (t.uid(SET), [t.uid(CLAIM), t.uid("Pod/db-0")]);
    t.commit(&[database("2Gi").annotated(RECREATE, "true"), canary()]);
    wait_until("it is replaced", || t.croft.try_sync().code == 0);
    assert_ne!(t.uid(SET), set);
    t.wait_for_field("Pod/db-0", OWNER, t.uid(SET));
    assert!(t.exists(CLAIM));
    assert_eq!([t.uid(CLAIM), t.uid("Pod/db-0")], before);
}

#[test]
fn stateful_set_with_a_new_selector_is_replaced_only_once_its_claims_would_stay() {
    let t = with_database();
    let (set, claim) = (t.uid(SET), t.uid(CLAIM));
    let reselected = |set: Value| {
        let set = set.with("/spec/selector/matchLabels/app", "other").annotated(RECREATE, "true");
        set.with("/spec/template/metadata/labels/app", "other")
    };
    t.deploy_fails(&[reselected(database("1Gi")), canary()]).problem(SET, &["data-db-0", "Retain", PRUNE]);
    assert_eq!(t.uid(SET), set);

    let retaining = database("1Gi").with(POLICY, "Retain");
    t.deploy(&[retaining.clone(), canary()]);
    t.wait_for_field(CLAIM, OWNER, Value::Null);
    t.deploy(&[reselected(retaining), canary()]);
    t.wait_for_field("Pod/db-0", OWNER, t.uid(SET));
    assert!(t.uid(SET) != set && t.exists(CLAIM) && t.uid(CLAIM) == claim);
}

#[test]
fn stateful_set_that_would_take_its_claims_along_is_pruned_only_if_marked() {
    let t = with_database();
    t.deploy(&[canary()]).reported(SET, &["data-db-0", PRUNE]);
    assert!(t.exists(SET) && t.exists(CLAIM));
    t.edit(SET, json!({}).annotated(PRUNE, "true"));
    t.croft.sync();
    t.wait_until_gone(CLAIM);
}

#[test]
fn operators_resource_that_owns_claims_directly_or_through_a_stateful_set_stays() {
    let t = Tenant::new();
    let (definition, widget) = t.plan_custom_kind();
    t.install(&definition);
    let widgets = ["direct", "indirect", "plain"].map(|name| widget.clone().with("/metadata/name", name));
    t.deploy(&[&widgets[..], &[canary()]].concat());
    let [direct, indirect, plain] = widgets.each_ref().map(id);
    t.create(&owned_by(volume_claim("data"), &t.get(&direct)));
    t.create(&owned_by(database("1Gi"), &t.get(&indirect)));
    let sync = t.deploy(&[canary()]);
    sync.reported(&direct, &["PersistentVolumeClaim/data"]);
    sync.reported(&indirect, &["db"]);
    assert_eq!([direct, indirect, plain].map(|widget| t.exists(&widget)), [true, true, false]);
}

#[test]
fn owner_of_an_object_that_git_still_has_stays() {
    let t = Tenant::new();
    t.deploy(&[service("owner"), canary()]);
    t.edit("ConfigMap/canary", owned_by(json!({}), &t.get("Service/owner")));
    t.deploy(&[canary()]).reported("Service/owner", &["ConfigMap/canary"]);
    assert!(t.exists("Service/owner"));
}

#[test]
fn marked_namespace_and_definition_stay_while_git_has_objects_in_them() {
    let t = Tenant::new();
    t.account.grant_cluster_wide(&Rights::on(&["*/*"]));
    t.croft.set("allowClusterScoped", true).set("allowedNamespaces", "*");
    let ((definition, widget), name) = (t.plan_custom_kind(), format!("{}-inner", t.name));
    let containers = [definition, object("v1", "Namespace", &name)].map(|object| object.annotated(PRUNE, "true"));
    let contents = [widget, config_map("inside", "1").in_namespace(&name)];
    t.commit(&[&containers[..], &contents].concat());
    wait_until("the kind is served", || t.croft.try_sync().code == 0);
    let sync = t.deploy(&contents);
    for (container, content) in containers.iter().zip(&contents) {
        assert!(t.exists(&id(container)));
        sync.reported(&id(container), &[&id(content)]);
    }
}

fn with_widgets<const N: usize>(t: &Tenant, names: [&str; N]) -> [Value; N] {
    let (definition, widget) = t.plan_custom_kind();
    t.install(&definition);
    names.map(|name| widget.clone().with("/metadata/name", name))
}

fn reading(workload: &str, secret: &str) -> Value {
    deployment(workload, "app:1").with(&format!("{CONTAINER}/envFrom"), json!([{"secretRef": {"name": secret}}]))
}

#[test]
fn owner_of_a_secret_waits_for_its_users_but_not_for_those_that_go_with_it() {
    let t = Tenant::new();
    let [sealed, operated] = with_widgets(&t, ["sealed", "operated"]);
    t.deploy(&[sealed.clone(), operated.clone(), reading("web", "login"), canary()]);
    t.create(&owned_by(secret("login", "abc"), &t.get(&id(&sealed))));
    for part in [secret("inner", "abc"), reading("inner", "inner").with("/spec/replicas", 1)] {
        t.create(&owned_by(part, &t.get(&id(&operated))));
    }
    t.wait_for_pods("inner");
    t.deploy(&[reading("web", "login"), canary()]).reported(&id(&sealed), &["Secret/login", "Deployment/web"]);
    assert!(t.exists(&id(&sealed)) && !t.exists(&id(&operated)));
    t.commit(&[canary()]);
    t.croft.exec(&["diff"]).mentions(&["2 to delete"]);
    wait_until("nothing needs it", || t.croft.sync().code == 0 && !t.exists(&id(&sealed)));
}

#[test]
fn owner_of_a_claim_stays_whatever_is_between_them() {
    let t = Tenant::new();
    let [parent, plain] = with_widgets(&t, ["parent", "plain"]);
    let [child] = with_widgets(&t, ["child"]);
    t.deploy(&[parent.clone(), plain.clone(), service("core"), canary()]);
    let child = t.create(&owned_by(child, &t.get(&id(&parent))));
    t.create(&owned_by(volume_claim("data"), &child));
    let set = t.create(&owned_by(database("1Gi"), &t.get("Service/core")));
    t.wait_for_field(CLAIM, OWNER, set["metadata"]["uid"].clone());
    let sync = t.deploy(&[canary()]);
    assert_eq!([&id(&parent), "Service/core", &id(&plain)].map(|owner| t.exists(owner)), [true, true, false]);
    sync.reported(&id(&parent), &["PersistentVolumeClaim/data"]);
    sync.reported("Service/core", &["data-db-0"]);
}

#[test]
fn custom_resource_stays_while_croft_may_not_see_whether_it_owns_claims() {
    let t = Tenant::with_rights(&Rights::on(&["/configmaps"]));
    let [owner] = with_widgets(&t, ["owner"]);
    t.deploy(&[owner.clone(), config_map("plain", "1"), canary()]);
    let between = t.create(&owned_by(service("between"), &t.get(&id(&owner))));
    t.create(&owned_by(volume_claim("data"), &between));
    let mut audit = t.audit();
    t.deploy(&[canary()]).reported(&id(&owner), &["may not list persistentvolumeclaims", PRUNE]);
    t.account.grant(&t, &Rights::on(&["/persistentvolumeclaims"]));
    t.croft.sync().reported(&id(&owner), &["may not list services"]);
    assert!(t.exists(&id(&owner)) && !t.exists("ConfigMap/plain"));
    audit.take().forbidden().assert_none();
}
