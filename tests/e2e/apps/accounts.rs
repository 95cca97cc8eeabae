//! `serviceAccountName`: an app's objects are written with the rights of its account.

use croft_tests::prelude::*;

use super::flux_tree::*;

fn as_deployer() -> Value {
    json!({"serviceAccountName": "deployer"})
}

#[test]
fn an_app_is_written_and_removed_as_its_account_which_the_same_commits_make_and_remove() {
    let t = tenant_with(&Rights::Admin);
    let (mut audit, deployer) = (t.audit(), format!("system:serviceaccount:{}:deployer", t.name));
    let mut as_the_account = || audit.take().filter(|request| request.acting_as == deployer);
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create", "patch", "delete"]}]);
    let rights = [
        service_account("deployer"),
        role("deployer", rules),
        role_binding("deployer", "Role/deployer", &t.name, "deployer"),
    ];
    let root = folder("cluster", &[config_map("root", "1")]);
    let commit = |objects: &[Value]| {
        t.commit_files(&[root.clone(), folder("cluster", &rights), app(&t, "shop", as_deployer(), objects)].concat())
    };
    commit(&[config_map("shop", "1")]);
    t.croft.exec(&["diff"]).exited(1).mentions(&["ConfigMap/shop"]);
    t.croft.sync();
    assert_eq!(as_the_account().object_writes().lines(), ["patch configmaps/shop"]);

    commit(&[config_map("shop", "2"), secret("shop", "x")]);
    t.croft.exec(&["diff"]).mentions(&[":deployer may not create secrets"]);
    assert_eq!(as_the_account().filter(|request| request.uri.contains("dryRun")).lines(), ["patch configmaps/shop"]);
    let rule = "resources: [secrets], verbs: [get, create, patch, delete]";
    t.croft.sync_fails().problem("Secret/shop", &["MissingRights", ":deployer may not create secrets", rule]);
    as_the_account().forbidden().assert_none();

    t.commit_files(&root);
    t.croft.sync();
    assert_eq!(as_the_account().object_writes().lines(), ["delete configmaps/shop"]);
    assert!(!t.exists("ConfigMap/shop") && !t.exists("RoleBinding/deployer") && !t.exists("Role/deployer"));
}

#[test]
fn a_missing_right_to_impersonate_is_named_with_its_rule_and_croft_does_not_write_in_the_accounts_place() {
    let t = tenant_with(&Rights::on(&["/configmaps", "/events", "coordination.k8s.io/leases"]));
    Account::new(&t, "deployer").grant(&t, &Rights::Admin);
    t.commit_files(&app(&t, "shop", as_deployer(), &[config_map("shop", "1")]));
    let (mut audit, rule) =
        (t.audit(), "resources: [serviceaccounts], resourceNames: [deployer], verbs: [impersonate]");
    t.croft.sync_fails().problem("ConfigMap/shop", &["MissingRights", rule]);
    audit.take().forbidden().assert_none();
    assert!(!t.exists("ConfigMap/shop"));

    let rule = json!({"apiGroups": [""], "resources": ["serviceaccounts"], "resourceNames": ["deployer"], "verbs": ["impersonate"]});
    t.account.grant(&t, &Rights::Rules(json!([rule])));
    t.croft.sync();
    assert!(t.exists("ConfigMap/shop"));
}

#[test]
fn a_charts_lookup_reads_only_what_its_account_may() {
    let t = tenant_with(&Rights::Admin);
    let deployer = Account::new(&t, "deployer");
    deployer.grant(&t, &Rights::on(&["/configmaps"]));
    t.create(&service("db"));
    let template = config_map("shop", "{{ (lookup `v1` `Service` .Release.Namespace `db`).metadata.uid }}");
    let (release, chart) = release(&t, "shop", as_deployer(), &[template]);
    t.commit_files(&[folder("cluster", &[release]), chart].concat());
    t.croft.sync_fails().mentions(&[":deployer may not get services"]);

    deployer.grant(&t, &Rights::on(&["/services"]));
    t.croft.sync();
    assert!(t.get("ConfigMap/shop")["data"].to_string().contains(&t.uid("Service/db")));
}
