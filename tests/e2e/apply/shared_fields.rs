//! Atomic fields that controllers write to as well.

use croft_tests::prelude::*;

const WEB: &str = "Service/web";
const SELECTOR: &str = "/spec/selector";
const BUILDER: &str = "ServiceAccount/builder";
const RECORD: &str = "/metadata/annotations/croft.sync~1shared";

fn web(selector: Value) -> Value {
    service("web").with(SELECTOR, selector)
}

/// As Argo Rollouts does it.
fn point_at(t: &Tenant, hash: &str) {
    t.edit_as("rollouts-controller", WEB, json!({"spec": {"selector": {"hash": hash}}}));
}

fn named(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"name": name})).collect()
}

fn builder(field: &str, names: &[&str]) -> Value {
    service_account("builder").with(field, named(names))
}

/// As OpenShift does it.
fn add_secret(t: &Tenant, field: &str) {
    let list = [items(&t.field(BUILDER, field)), &[json!({"name": "dockercfg"})]].concat();
    t.edit_as("openshift-controller-manager", BUILDER, json!({}).with(field, list));
}

fn only_detail(sync: &Outcome) -> String {
    let changes = sync.json()["changes"].take();
    assert_eq!(items(&changes).len(), 1, "{changes}");
    text(&changes[0]["detail"]).to_owned()
}

#[test]
fn controllers_selector_key_stays_through_syncs_and_commits_while_a_dropped_key_goes() {
    let t = Tenant::new();
    t.deploy(&[web(json!({"app": "web", "tier": "front", "zone": "a"}))]);
    point_at(&t, "1");
    // The controller's write and the commit reach croft together.
    t.deploy(&[web(json!({"app": "web", "tier": "front"}))]);
    assert_eq!(t.field(WEB, SELECTOR), json!({"app": "web", "tier": "front", "hash": "1"}));
    t.assert_settled();

    point_at(&t, "2");
    t.croft.exec(&["diff"]).succeeded().mentions(&["No changes"]);
    assert_eq!(t.croft.sync().json()["changes"], json!([]));
    t.assert_settled();
    t.deploy(&[web(json!({"app": "web"}))]);
    assert_eq!(t.field(WEB, SELECTOR), json!({"app": "web", "hash": "2"}));

    t.edit_as("rollouts-controller", WEB, json!({"spec": {"selector": {"hash": null}}}));
    t.deploy(&[service("web").without(SELECTOR)]);
    assert_eq!(t.field(WEB, SELECTOR), Value::Null);
    t.assert_settled();
}

#[test]
fn persons_change_to_a_selector_is_repaired_and_named_beside_a_controllers_key() {
    let t = Tenant::new();
    t.deploy(&[web(json!({"app": "web", "tier": "front"}))]);
    point_at(&t, "1");
    t.croft.sync();
    for key in ["tier", "debug"] {
        t.edit_field(WEB, &format!("{SELECTOR}/{key}"), "by-hand");
        assert_eq!(only_detail(&t.croft.sync()), format!("spec.selector.{key} changed by kubectl-edit"));
        assert_eq!(t.field(WEB, SELECTOR), json!({"app": "web", "tier": "front", "hash": "1"}));
    }

    t.edit_as("rollouts-controller", WEB, json!({"spec": {"selector": {"tier": "back", "hash": "2"}}}));
    assert_eq!(only_detail(&t.croft.sync()), "spec.selector.tier changed by rollouts-controller");
    assert_eq!(t.field(WEB, SELECTOR), json!({"app": "web", "tier": "front", "hash": "2"}));
    t.assert_settled();
}

#[test]
fn agent_has_no_fight_with_a_controller_that_keeps_changing_its_key() {
    let t = Tenant::new();
    let agent = t.run(&[service("web"), canary()]);
    let mut audit = t.audit();
    for hash in 1..=7 {
        point_at(&t, &hash.to_string());
        wait_until("croft has seen the key", || {
            let managers = t.field(WEB, "/metadata/managedFields");
            items(&managers)
                .iter()
                .any(|m| m["manager"] == "croft" && m["fieldsV1"]["f:spec"]["f:selector"].is_object())
        });
        assert_eq!(t.field(WEB, SELECTOR), json!({"app": "web", "hash": hash.to_string()}));
    }
    t.wait_for_repair();
    assert_eq!(audit.take().object_writes().lines().iter().filter(|line| line.contains("services")).count(), 7);
    assert_eq!(agent.lines_with(&["Service/web"]).len(), 1, "only its creation is logged");

    t.edit_as("rollouts-controller", WEB, json!({"spec": {"selector": {"app": "other"}}}));
    t.wait_for_field(WEB, SELECTOR, json!({"app": "web", "hash": "7"}));
}

#[test]
fn controllers_secrets_stay_on_an_account_whatever_git_does_with_its_own() {
    for field in ["/imagePullSecrets", "/secrets"] {
        let t = Tenant::new();
        let names = || {
            let mut names = Vec::from_iter(items(&t.field(BUILDER, field)).iter().map(|s| text(&s["name"]).to_owned()));
            names.sort();
            names
        };
        t.deploy(&[builder(field, &["a", "b"])]);
        add_secret(&t, field);
        t.croft.sync();
        assert_eq!(names(), ["a", "b", "dockercfg"], "{field}");
        t.assert_settled();

        t.edit_field(BUILDER, &format!("{field}/0"), Value::Null);
        assert!(only_detail(&t.croft.sync()).starts_with(&format!("{}[name=a] changed", &field[1..])));
        let none = service_account("builder");
        for (manifest, expected) in [
            (builder(field, &["b"]), &["b", "dockercfg"][..]),
            (builder(field, &[]), &["dockercfg"]),
            (builder(field, &["c"]), &["c", "dockercfg"]),
            (none.clone(), &["dockercfg"]),
            (none.labelled("changed", "yes"), &["dockercfg"]),
        ] {
            t.deploy(&[manifest]);
            assert_eq!(names(), expected, "{field}");
            t.assert_settled();
        }
    }
}

#[test]
fn controllers_key_stays_through_an_adoption() {
    let t = Tenant::new();
    t.apply_client_side(&service("web"));
    point_at(&t, "1");
    t.deploy(&[service("web")]);
    assert_eq!(t.field(WEB, SELECTOR), json!({"app": "web", "hash": "1"}));
    t.assert_settled();
}

#[test]
fn object_from_before_the_record_needs_no_write_and_still_loses_what_git_drops() {
    let (t, field) = (Tenant::new(), "/imagePullSecrets");
    t.deploy(&[web(json!({"app": "web", "tier": "front"})), builder(field, &["a"])]);
    for object in [WEB, BUILDER] {
        t.edit_as("kubectl-edit", object, json!({}).with(RECORD, Value::Null));
    }
    t.assert_settled();

    point_at(&t, "1");
    add_secret(&t, field);
    t.deploy(&[service("web"), service_account("builder")]);
    assert_eq!(t.field(WEB, SELECTOR), json!({"app": "web", "hash": "1"}));
    assert_eq!(t.field(BUILDER, field), named(&["dockercfg"]));
}

#[test]
fn strict_keeps_a_selector_for_git_alone() {
    let t = Tenant::new();
    t.deploy(&[service("web").annotated("croft.sync/drift", "strict")]);
    point_at(&t, "1");
    assert_eq!(only_detail(&t.croft.sync()), "spec.selector.hash changed by rollouts-controller");
    assert_eq!(t.field(WEB, SELECTOR), json!({"app": "web"}));
}

#[test]
fn controllers_addition_to_any_other_atomic_field_goes_and_the_field_is_named() {
    let t = Tenant::new();
    let rule = |resource| json!({"apiGroups": [""], "resources": [resource], "verbs": ["get"]});
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "closed")
        .with("/spec", json!({"podSelector": {}, "ingress": [{"ports": [{"port": 80}]}]}));
    let binding = role_binding("readers", "Role/reader", &t.name, "default");
    let subjects = json!([binding["subjects"][0], {"kind": "User", "name": "guest"}]);
    let nodes = "/spec/template/spec/nodeSelector";
    let cases = [
        (role("reader", json!([rule("pods")])), "/rules", json!([rule("pods"), rule("secrets")])),
        (binding, "/subjects", subjects),
        (policy, "/spec/ingress", json!([{"ports": [{"port": 80}]}, {}])),
        (deployment("web", "app:1").with(nodes, json!({"disk": "ssd"})), nodes, json!({"zone": "a"})),
    ];
    t.deploy(&cases.clone().map(|(manifest, ..)| manifest));
    for (manifest, field, widened) in cases {
        let before = t.field(&id(&manifest), field);
        t.edit_as("some-operator", &id(&manifest), json!({}).with(field, widened));
        assert_eq!(only_detail(&t.croft.sync()), format!("{} changed by some-operator", field[1..].replace('/', ".")));
        assert_eq!(t.field(&id(&manifest), field), before);
    }
}

#[test]
fn aggregated_role_gets_no_write_after_the_first() {
    let t = Tenant::new();
    t.account.grant_cluster_wide(&Rights::on(&["*/*"]));
    t.croft.set("allowClusterScoped", true);
    let cluster_role =
        |name: &str| object("rbac.authorization.k8s.io/v1", "ClusterRole", &format!("{}-{name}", t.name));
    let rules = |resource| json!([{"apiGroups": [""], "resources": [resource], "verbs": ["get"]}]);
    t.create(&cluster_role("part").labelled("part-of", &t.name).with("/rules", rules("pods")));
    let selectors = json!([{"matchLabels": {"part-of": t.name}}]);
    let whole = cluster_role("whole").with("/aggregationRule/clusterRoleSelectors", selectors);
    t.deploy(&[whole.clone().with("/rules", json!([]))]);
    t.wait_for_field(&id(&whole), "/rules", rules("pods"));
    t.assert_settled();

    t.deploy(&[whole.clone().with("/rules", rules("secrets"))]).reported(&id(&whole), &["rules", "aggregationRule"]);
    assert_eq!(t.field(&id(&whole), "/rules"), rules("pods"));
    t.assert_settled();
}

#[test]
fn persons_change_to_a_controllers_key_is_undone() {
    let t = Tenant::new();
    t.deploy(&[service("web")]);
    point_at(&t, "1");
    t.croft.sync();
    t.edit_field(WEB, &format!("{SELECTOR}/hash"), "by-hand");
    let sync = t.croft.sync();
    assert_eq!(t.field(WEB, SELECTOR), json!({"app": "web", "hash": "1"}));
    assert_eq!(only_detail(&sync), "spec.selector.hash changed by kubectl-edit");
    t.assert_settled();
}
