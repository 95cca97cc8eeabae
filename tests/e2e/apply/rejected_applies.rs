//! An apply that the server rejects for what someone else added, or for a stale default, does not stay stuck.

use croft_tests::prelude::*;

const WEB: &str = "Deployment/web";
const NOTE: &str = "/metadata/annotations/note";

/// Syncs an object and breaks it by hand in a way that makes each later plain apply invalid.
/// Git must win, in place, and another hand edit must stay.
#[track_caller]
fn assert_git_wins(object: Value, pointer: &str, by_hand: Value, other_edit: (&str, Value)) {
    let (t, name) = (Tenant::new(), id(&object));
    t.deploy(std::slice::from_ref(&object));
    let uid = t.uid(&name);
    t.edit_field(&name, other_edit.0, other_edit.1.clone());
    let expected = t.field(&name, pointer);
    t.edit_field(&name, pointer, by_hand);
    t.edit_field(&name, NOTE, "by hand");
    let path = format!("{}?fieldManager=croft&force=true&dryRun=All", t.path(&name));
    assert_eq!(t.api().send("PATCH", &path, "application/apply-patch+yaml", &object.to_string()).code, 422);

    t.croft.sync();
    assert_eq!(t.field(&name, pointer), expected);
    assert_eq!((t.field(&name, other_edit.0), t.field(&name, NOTE)), (other_edit.1, json!("by hand")));
    assert_eq!(t.uid(&name), uid);
    t.assert_settled();
}

#[test]
fn value_from_swapped_for_a_value_is_restored() {
    let env = format!("{CONTAINER}/env");
    let variable = json!({"name": "A", "valueFrom": {"configMapKeyRef": {"name": "a", "key": "key"}}});
    let added = (format!("{env}/1"), json!({"name": "DEBUG", "value": "1"}));
    let web = deployment("web", "app:1").with(&env, json!([variable]));
    assert_git_wins(web, &format!("{env}/0"), json!({"name": "A", "value": "1"}), (&added.0, added.1));
}

#[test]
fn value_swapped_for_value_from_is_restored() {
    let env = format!("{CONTAINER}/env");
    let by_hand = json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "a", "key": "key"}}});
    let web = deployment("web", "app:1").with(&env, json!([{"name": "A", "value": "1"}]));
    assert_git_wins(web, &format!("{env}/0"), by_hand, (&format!("{CONTAINER}/workingDir"), json!("/srv")));
}

#[test]
fn swapped_probe_handler_is_restored_and_a_hand_tuned_period_stays() {
    let probe = format!("{CONTAINER}/readinessProbe");
    let web = deployment("web", "app:1").with(&probe, json!({"httpGet": {"path": "/", "port": 80}}));
    let by_hand = json!({"tcpSocket": {"port": 80}, "periodSeconds": 3});
    assert_git_wins(web, &probe, by_hand, (&format!("{probe}/periodSeconds"), json!(3)));
}

#[test]
fn swapped_volume_source_is_restored() {
    let volumes = "/spec/template/spec/volumes";
    let web = deployment("web", "app:1").with(volumes, json!([{"name": "conf", "configMap": {"name": "a"}}]));
    let added = (format!("{volumes}/1"), json!({"name": "scratch", "emptyDir": {}}));
    assert_git_wins(web, &format!("{volumes}/0"), json!({"name": "conf", "emptyDir": {}}), (&added.0, added.1));
}

#[test]
fn renumbered_named_port_is_restored_and_an_added_port_stays() {
    let (t, port) = (Tenant::new(), |name, number| json!({"name": name, "port": number}));
    t.deploy(&[service("web")]);
    let uid = t.uid("Service/web");
    t.edit_field("Service/web", "/spec/ports", json!([port("http", 81), port("debug", 9000)]));
    t.croft.sync();
    let ports = t.field("Service/web", "/spec/ports");
    let mut ports: Vec<_> =
        items(&ports).iter().map(|port| format!("{} {}", text(&port["name"]), port["port"])).collect();
    ports.sort();
    assert_eq!(ports, ["debug 9000", "http 80"]);
    assert_eq!(t.uid("Service/web"), uid);
    t.assert_settled();
}

#[test]
fn renumbered_container_port_is_restored() {
    let ports = format!("{CONTAINER}/ports");
    let web = deployment("web", "app:1").with(&ports, json!([{"name": "http", "containerPort": 80}]));
    let by_hand = json!([{"name": "http", "containerPort": 81}]);
    assert_git_wins(web, &ports, by_hand, (&format!("{CONTAINER}/imagePullPolicy"), json!("Always")));
}

#[test]
fn stale_default_does_not_block_a_change_of_type() {
    let t = Tenant::new();
    let recreate = deployment("web", "app:1").with("/spec/strategy/type", "Recreate");
    let rolling = stateful_set("db", "app:1");
    let on_delete = rolling.clone().with("/spec/updateStrategy/type", "OnDelete");
    t.deploy(&[deployment("web", "app:1"), rolling]);
    let uids = || [t.uid(WEB), t.uid("StatefulSet/db")];
    let before = uids();
    t.edit_field(WEB, "/spec/minReadySeconds", 7);

    t.deploy(&[recreate, on_delete]);
    assert_eq!(t.field(WEB, "/spec/strategy"), json!({"type": "Recreate"}));
    assert_eq!(t.field("StatefulSet/db", "/spec/updateStrategy"), json!({"type": "OnDelete"}));
    assert_eq!((uids(), t.field(WEB, "/spec/minReadySeconds")), (before, json!(7)));
    t.assert_settled();
}

#[test]
fn manifest_that_is_itself_invalid_costs_no_hand_edit() {
    let t = Tenant::new();
    let probe = format!("{CONTAINER}/readinessProbe");
    t.deploy(&[deployment("web", "app:1")]);
    t.edit_field(WEB, &probe, json!({"tcpSocket": {"port": 80}}));
    let before = t.field(WEB, "/spec");
    t.deploy_fails(&[deployment("web", "app:1").with(&probe, json!({"httpGet": {"port": 70000}}))]).problem(WEB, &[]);
    assert_eq!(t.field(WEB, "/spec"), before);
}

#[test]
fn union_of_a_custom_kind_is_restored() {
    let t = Tenant::new();
    let (definition, widget) = t.plan_custom_kind();
    let word = json!({"type": "string"});
    let spec = json!({"type": "object", "properties": {"inline": word, "url": word, "colour": word},
        "x-kubernetes-validations": [{"rule": "has(self.inline) != has(self.url)", "message": "choose one source"}]});
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    t.install(&definition.with("/spec/versions/0/schema/openAPIV3Schema", schema));
    let name = id(&widget);
    t.deploy(&[widget.with("/spec", json!({"inline": "text"}))]);
    let uid = t.uid(&name);
    t.edit_field(&name, "/spec", json!({"url": "elsewhere", "colour": "red"}));
    t.croft.sync();
    assert_eq!((t.uid(&name), t.field(&name, "/spec")), (uid, json!({"inline": "text", "colour": "red"})));
}

#[test]
fn commit_that_contradicts_a_hand_edit_elsewhere_in_the_object_wins() {
    let t = Tenant::new();
    let field = |name: &str| format!("{CONTAINER}/{name}");
    let volumes = json!([{"name": "scratch", "emptyDir": {}}]);
    t.deploy(&[deployment("web", "app:1").with("/spec/template/spec/volumes", volumes)]);
    let uid = t.uid(WEB);
    t.edit_field(WEB, &field("volumeMounts"), json!([{"name": "scratch", "mountPath": "/scratch"}]));
    t.edit_field(WEB, &field("resources"), json!({"limits": {"memory": "64Mi", "cpu": "2"}}));
    t.edit_field(WEB, &field("workingDir"), "/srv");

    // The volume that the mount needs goes, and the request exceeds the limit.
    t.deploy(&[deployment("web", "app:1").with(&field("resources/requests/memory"), "128Mi")]);
    assert_eq!(t.field(WEB, &field("resources")), json!({"requests": {"memory": "128Mi"}, "limits": {"cpu": "2"}}));
    assert!(t.field(WEB, "/spec/template/spec/volumes").is_null());
    assert_eq!((t.uid(WEB), t.field(WEB, &field("workingDir"))), (uid, json!("/srv")));
    t.assert_settled();
}

#[test]
fn container_that_leaves_git_goes_although_it_was_edited_by_hand() {
    let t = Tenant::new();
    let containers = "/spec/template/spec/containers";
    let both = json!([{"name": "app", "image": "app:1"}, {"name": "sidecar", "image": "sidecar:1"}]);
    t.deploy(&[deployment("web", "app:1").with(containers, both)]);
    t.edit_field(WEB, &format!("{containers}/1/imagePullPolicy"), "Always");
    t.deploy(&[deployment("web", "app:1")]);
    assert_eq!(items(&t.field(WEB, containers)).len(), 1);
}

#[test]
fn service_changes_its_type_in_place_whoever_set_the_fields_of_the_old_one() {
    let t = Tenant::new();
    let of_type = |name| service("web").with("/spec/type", name);
    t.deploy(&[of_type("ClusterIP")]);
    let uid = t.uid("Service/web");
    let by_hand = json!({"type": "LoadBalancer", "loadBalancerSourceRanges": ["10.0.0.0/8"],
                         "externalTrafficPolicy": "Local", "sessionAffinity": "ClientIP"});
    t.edit("Service/web", json!({"spec": by_hand}));
    t.croft.sync();
    assert_eq!(t.field("Service/web", "/spec/type"), "ClusterIP");
    assert_eq!(t.field("Service/web", "/spec/sessionAffinity"), "ClientIP");

    for next in [of_type("NodePort"), of_type("ExternalName").with("/spec/externalName", "web.example"), service("web")]
    {
        t.deploy(&[next]);
    }
    assert_eq!((t.uid("Service/web"), t.field("Service/web", "/spec/type")), (uid, json!("ClusterIP")));
}

#[test]
fn object_with_the_other_member_of_a_union_is_adopted() {
    let t = Tenant::new();
    let probe = format!("{CONTAINER}/livenessProbe");
    t.create(&deployment("web", "app:1").with(&probe, json!({"exec": {"command": ["true"]}, "periodSeconds": 3})));
    let uid = t.uid(WEB);
    t.deploy(&[deployment("web", "app:1").with(&probe, json!({"tcpSocket": {"port": 80}}))]);
    assert_eq!((t.uid(WEB), t.field(WEB, &format!("{probe}/periodSeconds"))), (uid, json!(3)));
    t.assert_settled();
}
