//! Requests follow change, as the API server's audit log counts them.

use croft_tests::prelude::*;

#[track_caller]
fn assert_within(requests: &Requests, object_writes: usize, all: usize) {
    assert_eq!(requests.object_writes().len(), object_writes, "{:?}", requests.object_writes());
    let others = requests.filter(|request| !request.is_write() || request.is_bookkeeping());
    assert!(requests.len() <= all, "more than {all} requests; beside the objects' writes, {others:?}");
    requests.forbidden().assert_none();
    requests.cluster_wide().assert_none();
}

#[test]
fn thousand_objects_go_through_add_change_and_remove_within_the_budgets() {
    let t = Tenant::new();
    let mut apps: Vec<_> = (0..250).map(workload::app).collect();
    let commit = |apps: &[[Value; 4]]| {
        t.commit_files(&apps.iter().map(|app| (file_of(&app[3]), documents(app))).collect::<Vec<_>>())
    };
    let mut audit = t.audit();
    let mut cold_sync = || {
        t.croft.sync();
        t.croft.clear_cache();
        audit.take()
    };

    commit(&apps);
    assert_within(&cold_sync(), 1000, 1030);

    let unchanged = cold_sync();
    assert_within(&unchanged, 0, 25);
    unchanged.writes().assert_none();

    apps[7][1]["data"]["key"] = "2".into();
    commit(&apps);
    assert_within(&cold_sync(), 1, 30);

    // With all rollouts over, the agent has no health to follow.
    let observed = |deployment: &Value| deployment["status"]["observedGeneration"] == 1;
    wait_until("the Deployments are rolled out", || t.list("Deployment").iter().all(observed));
    let agent = t.croft.run();
    // The second repair comes after the agent's first pass.
    for map in ["ConfigMap/app-0000", "ConfigMap/app-0001"] {
        t.edit_field(map, "/data/key", "by hand");
        t.wait_for_field(map, "/data/key", "1");
    }
    assert_within(&audit.take(), 2, 40);

    apps[8][1]["data"]["key"] = "2".into();
    t.wait_for_revision(&commit(&apps));
    t.wait_for_field("ConfigMap/app-0008", "/data/key", "2");
    let changed = audit.take();
    assert_within(&changed, 1, 30);
    changed.lists().assert_none();

    apps.push(workload::app(250));
    commit(&apps);
    t.wait_for_object("Deployment/app-0250");
    assert_within(&audit.take(), 4, 34);

    let removed = apps.remove(9);
    commit(&apps);
    removed.iter().for_each(|object| t.wait_until_gone(&id(object)));
    agent.stop().succeeded();
    assert_within(&audit.take(), 4, 34);
}

#[test]
fn sync_of_one_changed_object_writes_only_the_object_and_the_state() {
    let t = Tenant::new();
    t.deploy(&[config_map("changed", "1"), canary()]);
    let mut audit = t.audit();
    t.deploy(&[config_map("changed", "2"), canary()]);
    assert_eq!(audit.take().writes().lines(), ["patch configmaps/changed", "patch configmaps/croft-state"]);
}

#[test]
fn members_are_listed_by_label_and_without_their_contents() {
    let t = Tenant::new();
    t.deploy(&workload::app(0));
    let mut audit = t.audit();
    let proxy = t.croft.behind_proxy();
    proxy.rule(|call| match call.target.contains("part-of") {
        true => Action::EditReply(Box::new(|list| {
            if list["kind"] != "PartialObjectMetadataList" {
                *list = json!("the whole objects were asked for");
            }
        })),
        false => Action::Forward,
    });
    t.croft.sync();
    let lists = audit.take().lists();
    assert_eq!(lists.filter(|list| list.uri.contains("part-of")).len(), 4, "{lists:?}");
}

#[test]
fn requests_do_not_grow_with_unrelated_groups() {
    let t = Tenant::on(&Plane::private(), &Rights::Admin);
    t.deploy(&[config_map("a", "0")]);
    let mut audit = t.audit();
    let mut requests_of_a_change = |round: usize| {
        t.deploy(&[config_map("a", &round.to_string())]);
        audit.take().filter(|request| request.resource != "events").len()
    };
    let before = requests_of_a_change(1);
    for index in 0..300 {
        t.create(&custom_resource_definition(&format!("group{}.croft.test", index / 3), &format!("Kind{index}")));
    }
    t.path("Kind299");
    for round in 2..12 {
        assert_eq!(requests_of_a_change(round), before);
    }
}

#[test]
fn status_updates_and_unrelated_objects_cause_no_request() {
    let t = Tenant::new();
    let objects = |value| [canary(), config_map("a", value), service("web"), deployment("web", "app:1")];
    t.commit(&objects("1"));
    t.croft.exec(&["sync", "--wait"]).succeeded();
    t.create(&config_map("unrelated", "0"));
    let mut audit = t.audit();
    let _agent = t.run_again();
    audit.take();

    let churn = |round: usize| {
        let status = json!({"conditions": [{"type": "Seen", "status": "True", "reason": "Round",
            "message": round.to_string(), "lastTransitionTime": "2026-01-01T00:00:00Z"}]});
        t.set_status("Service/web", status);
        t.set_status("Deployment/web", json!({"collisionCount": round + 1}));
        t.edit_field("ConfigMap/unrelated", "/data/key", round.to_string());
    };
    (0..40).for_each(churn);
    t.wait_for_repair();
    let requests = audit.take().filter(|request| request.verb != "watch");
    assert_eq!(requests.object_writes().lines(), ["patch configmaps/canary"]);
    requests.filter(|request| ["web", "unrelated"].contains(&request.name.as_str())).assert_none();
    assert!(requests.len() <= 12, "two repairs and their records need no more: {requests:?}");

    t.commit(&objects("2"));
    let mut round = 40;
    wait_until("a commit is synced amid the updates", || {
        round += 1;
        churn(round);
        t.field("ConfigMap/a", "/data/key") == "2"
    });
}
