//! Fields that cannot change in place.

use croft_tests::prelude::*;

const RECREATE: &str = "croft.sync/recreate";
const CLAIM: &str = "PersistentVolumeClaim/data";

fn reselected(image: &str) -> Value {
    let labels = json!({"app": "other"});
    let web = deployment("web", image).with("/spec/selector/matchLabels", labels.clone());
    web.with("/spec/template/metadata/labels", labels)
}

#[test]
fn each_revision_shows_the_immutable_field_and_how_to_allow_a_replacement() {
    let t = Tenant::new();
    t.deploy(&[deployment("web", "app:1")]);
    let uid = t.uid("Deployment/web");
    for image in ["app:1", "app:2"] {
        t.deploy_fails(&[reselected(image)]).problem("Deployment/web", &["spec.selector", RECREATE]);
    }
    assert_eq!((t.uid("Deployment/web"), t.field("Deployment/web", IMAGE)), (uid, json!("app:1")));
}

#[test]
fn every_kinds_wording_of_immutable_is_understood() {
    let t = Tenant::new();
    let frozen = |value| config_map("frozen", value).with("/immutable", true);
    let binding = |role| role_binding("bound", role, &t.name, "default");
    let pairs = [
        (deployment("web", "app:1"), reselected("app:1")),
        (stateful_set("db", "app:1"), stateful_set("db", "app:1").with("/spec/serviceName", "other")),
        (service("headless"), service("headless").with("/spec/clusterIP", "None")),
        (frozen("1"), frozen("2")),
        (secret("typed", "abc"), secret("typed", "abc").with("/type", "croft.test/other")),
        (binding("ClusterRole/view"), binding("ClusterRole/edit")),
        (pod("single"), pod("single").with("/spec/containers/0/args", json!(["new"]))),
    ];
    let (before, after): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    t.deploy(&before);
    let uids: Vec<_> = before.iter().map(|object| t.uid(&id(object))).collect();

    let sync = t.deploy_fails(&after);
    for (object, uid) in after.iter().zip(&uids) {
        sync.problem(&id(object), &[RECREATE]);
        assert_eq!(&t.uid(&id(object)), uid);
    }

    t.deploy(&after.iter().map(|object| object.clone().annotated(RECREATE, "true")).collect::<Vec<_>>());
    for (object, uid) in after.iter().zip(&uids) {
        assert_ne!(&t.uid(&id(object)), uid, "{}", id(object));
    }
    t.assert_settled();
}

#[test]
fn change_that_can_be_made_in_place_replaces_nothing() {
    let t = Tenant::new();
    let web = deployment("web", "app:1").annotated(RECREATE, "true");
    t.deploy(std::slice::from_ref(&web));
    let uid = t.uid("Deployment/web");
    t.deploy(&[web.with(IMAGE, "app:2").with("/spec/strategy/type", "Recreate")]);
    assert_eq!(t.uid("Deployment/web"), uid);
}

#[test]
fn invalid_manifest_deletes_nothing_although_replacement_is_allowed() {
    let t = Tenant::new();
    let allowed = |object: Value| object.annotated(RECREATE, "true");
    t.deploy(&[allowed(service("web")), allowed(deployment("web", "app:1"))]);
    let before = t.get("Service/web");
    let mut audit = t.audit();
    let also_immutable = reselected("app:1").with("/spec/replicas", -1);
    let sync = t.deploy_fails(&[allowed(service("web").with("/spec/ports", json!([]))), allowed(also_immutable)]);
    sync.problem("Service/web", &["spec.ports"]);
    sync.problem("Deployment/web", &["spec.replicas"]);
    assert_eq!(t.get("Service/web"), before);
    audit.take().writes().filter(|request| request.verb == "delete").assert_none();
}

#[test]
fn claim_is_replaced_only_if_it_may_also_be_pruned() {
    let t = Tenant::new();
    t.deploy(&[volume_claim("data")]);
    let uid = t.uid(CLAIM);
    let shared = volume_claim("data").with("/spec/accessModes", json!(["ReadWriteMany"])).annotated(RECREATE, "true");
    t.deploy_fails(std::slice::from_ref(&shared)).problem(CLAIM, &["croft.sync/prune"]);
    assert!(t.exists(CLAIM) && t.uid(CLAIM) == uid);

    // A finalizer keeps the old claim for a moment, and the agent has to outwait it.
    let _agent = t.run(&[shared.annotated("croft.sync/prune", "true")]);
    t.wait_for_field(CLAIM, "/spec/accessModes/0", "ReadWriteMany");
}

#[test]
fn claim_that_was_grown_by_hand_is_not_deleted_to_shrink_it() {
    let t = Tenant::new();
    let class = object("storage.k8s.io/v1", "StorageClass", &t.name);
    t.create(&class.with("/provisioner", "croft.test/none").with("/allowVolumeExpansion", true));
    let claim = volume_claim("data").with("/spec/storageClassName", t.name.as_str()).annotated(RECREATE, "true");
    t.deploy(std::slice::from_ref(&claim));
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    t.create(&pod("user").with("/spec/volumes", volumes));
    t.set_status(CLAIM, json!({"phase": "Bound", "capacity": {"storage": "2Gi"}}));
    let grown = json!({}).with("/spec/resources/requests/storage", "2Gi");
    wait_until("the claim can grow", || t.patch(CLAIM, "kubectl-edit", "merge-patch+json", &grown).code == 200);

    for (round, claim) in [claim.clone(), claim.annotated("croft.sync/prune", "true")].into_iter().enumerate() {
        t.deploy_fails(&[claim, config_map("other", &round.to_string())]).problem(CLAIM, &["storage"]);
        assert!(t.exists(CLAIM));
        assert_eq!(t.field(CLAIM, "/spec/resources/requests/storage"), "2Gi");
        assert_eq!(t.field("ConfigMap/other", "/data/key"), round.to_string());
    }
}
