//! `croft preflight`, and the rules that it advises.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::install::agent_of;
use super::*;

fn tenant() -> Tenant {
    let t = Tenant::new();
    t.croft.set("clusterRole.create", false).set("git.branch", "main").set("git.readonly", true);
    t
}

/// As Flux applied it from this branch of the tenant's repository.
fn marked(t: &Tenant, object: Value, branch: &str) -> Value {
    let digest = |text: String| URL_SAFE_NO_PAD.encode(Sha256::digest(text));
    let mark = digest(format!("{}{}:{}", digest(t.git_url() + branch), t.name, id(&object).to_lowercase()));
    object.labelled("fluxcd.io/sync-gc-mark", &format!("sha256.{mark}"))
}

fn preflight(croft: &Croft) -> Outcome {
    croft.exec(&["preflight", "-o", "json"])
}

#[test]
fn it_names_marks_that_do_not_match_and_what_is_left_over_and_writes_nothing() {
    let t = tenant();
    for (object, branch) in [
        (config_map("fine", "1"), "main"),
        (config_map("moved", "1"), "master"),
        (config_map("removed", "1"), "main"),
        (service_account("forgotten"), "main"),
        (secret("foreign", "1"), "other"),
    ] {
        t.create(&marked(&t, object, branch));
    }
    t.commit(&[config_map("fine", "1"), config_map("moved", "1")]);
    let mut audit = t.audit();
    let found = preflight(&t.croft).exited(1);
    assert_eq!(found.problem_objects(), ["ConfigMap/moved"]);
    found.problem("ConfigMap/moved", &["git.branch set to `master`"]);
    found.reported("ConfigMap/removed", &["sync.prune is off"]);
    found.reported("ServiceAccount/forgotten", &["will not look for it"]);
    found.reported("Secret/foreign", &["another Flux"]);

    t.commit(&[config_map("fine", "1")]);
    t.croft.set("syncGarbageCollection.enabled", true);
    t.croft.exec(&["preflight"]).succeeded().mentions(&["Ready to upgrade", "ConfigMap/removed", "deleted"]);
    let requests = audit.take();
    requests.writes().assert_none();
    requests.forbidden().assert_none();
}

#[test]
fn values_that_do_not_look_like_fluxs_are_a_problem() {
    let t = Tenant::new();
    t.commit(&[config_map("a", "1")]);
    preflight(&t.croft).exited(1).problem_with_reason("BadSettings", &["compat: flux-v1"]);
}

#[test]
fn the_rules_that_it_advises_are_those_that_croft_lacks_under_admin() {
    let t = tenant();
    let (definition, widget) = t.plan_custom_kind();
    t.install(&definition);
    let limits = object("v1", "LimitRange", "limits").with("/spec/limits", json!([]));
    let reader =
        role("reader", json!([{"apiGroups": ["other.croft.test"], "resources": ["things"], "verbs": ["get"]}]));
    t.commit(&[config_map("a", "1"), limits, reader, widget.clone()]);

    // The tenant's own rights on the custom kind hide that croft would lack them, and the check says that they may.
    let own = preflight(&t.croft).exited(1);
    assert_eq!(own.problem_objects(), ["LimitRange/limits", "Role/reader"]);
    own.mentions(&["your own rights in this namespace stood in"]);

    t.account.grant_cluster_wide(&Rights::on(&["*/*"]));
    let found = preflight(&t.croft).exited(1);
    found.problem(&id(&widget), &["MissingRights"]);
    found.problem("LimitRange/limits", &["create, patch, delete limitranges"]);
    let rules = found.json()["extraRules"].clone();
    assert_eq!(items(&rules).len(), 3);
    preflight(t.croft.set("rbac.extraRules", rules.clone())).succeeded();

    let values = json!({"git": {"url": t.git_url()}, "rbac": {"extraRules": rules}});
    Helm::of(&t, "croft").deploy(&values.to_string(), &[]);
    let agent = agent_of(&t, "croft");
    wait_until("the extra rules hold", || agent.try_sync().json()["problems"] == json!([]));
    assert!(t.exists("LimitRange/limits") && t.exists("Role/reader") && t.exists(&id(&widget)));
}

#[test]
fn extra_rules_make_a_role_in_each_namespace_and_are_never_dropped_in_silence() {
    let rules = "extraRules: [{apiGroups: [''], resources: [limitranges], verbs: ['*']}]";
    let rendered = template("croft", &format!("allowedNamespaces: [db]\nrbac: {{{rules}}}"));
    let places = rendered.all("Role").into_iter().map(|role| text(&role["metadata"]["namespace"]));
    assert_eq!(Vec::from_iter(places), ["team", "db"]);
    assert_eq!(rendered.all("RoleBinding").len(), 4);
    assert!(template("croft", "").all("Role").is_empty());
    try_template("croft", &format!("rbac: {{role: none, {rules}}}")).exited(1).mentions(&["rbac.extraRules"]);
}
