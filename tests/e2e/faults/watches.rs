//! The agent repairs from its watches, and the watches survive.

use std::fs;
use std::sync::mpsc;

use croft_tests::prelude::*;

const WEB: &str = "Deployment/web";

#[test]
fn repair_needs_no_poll_and_no_list_and_says_which_field_and_who() {
    let t = Tenant::new();
    t.commit(&[deployment("web", "app:1"), service("web"), canary()]);
    t.croft.exec(&["sync", "--wait"]).succeeded();
    let mut audit = t.audit();
    t.croft.set("git.pollInterval", "1h");
    let agent = t.run_again();
    audit.take();

    t.delete("Service/web");
    t.wait_for_object("Service/web");
    t.edit_as("someone", "Service/web", json!({"spec": {"selector": {"app": "other"}}}));
    t.wait_for_field("Service/web", "/spec/selector/app", "web");
    agent.wait_for_log(&["Service/web", "selector", "someone"]);
    let requests = audit.take();
    assert_eq!(requests.object_writes().lines(), ["patch services/web"; 2]);
    requests.lists().assert_none();

    t.edit_field(WEB, IMAGE, "app:by-hand");
    t.wait_for_field(WEB, IMAGE, "app:1");
    agent.wait_for_log(&[WEB, "image", "kubectl-edit"]);
}

#[test]
fn watches_follow_the_kinds_and_namespaces_in_use() {
    let t = Tenant::new();
    let other = Namespace::new(&t.plane);
    t.account.grant(&other, &Rights::Admin);
    t.croft.set("allowedNamespaces", json!([other.name]));
    let mut audit = t.audit();
    let _agent = t.run(&[canary()]);
    t.commit(&[canary(), service("web").in_namespace(&other.name)]);
    other.wait_for_object("Service/web");
    other.delete("Service/web");
    other.wait_for_object("Service/web");

    let watches = audit.take().filter(|request| request.verb == "watch" && !request.is_bookkeeping());
    watches.filter(|watch| !watch.uri.contains("Selector=")).assert_none();
    watches.filter(|watch| (watch.resource == "services") != (watch.namespace == other.name)).assert_none();
}

#[test]
fn member_whose_label_or_annotations_were_stripped_is_repaired_and_later_pruned() {
    let t = Tenant::new();
    let _agent = t.run(&[config_map("a", "1"), canary()]);
    let before = t.get("ConfigMap/a")["metadata"].take();
    for marks in ["labels", "annotations"] {
        t.edit_field("ConfigMap/a", &format!("/metadata/{marks}"), json!(null));
        t.wait_for_field("ConfigMap/a", &format!("/metadata/{marks}"), before[marks].clone());
    }
    assert_eq!(t.uid("ConfigMap/a"), before["uid"]);
    t.commit(&[canary()]);
    t.wait_until_gone("ConfigMap/a");
}

#[test]
fn repairs_go_on_from_the_last_good_commit_while_the_head_is_broken_or_git_is_down() {
    let t = Tenant::new();
    let agent = t.run(&[canary(), service("web")]);
    t.commit_files(&[("broken.yaml", "a: [\n")]);
    agent.wait_for_log(&["broken.yaml"]);
    t.wait_for_repair();

    agent.kill();
    t.croft.clear_cache();
    let agent = t.croft.run();
    t.wait_for_repair();

    fs::rename(t.work_tree().join(".git"), t.work_tree().join("away")).unwrap();
    t.wait_for_repair();
    agent.kill();
    let _agent = t.croft.run();
    t.delete("Service/web");
    t.wait_for_object("Service/web");
}

#[test]
fn expired_watch_is_replaced_and_what_it_missed_is_repaired() {
    // The server ends a watch with an ERROR event in a 200 reply; something in between may answer 410 itself.
    for (code, body) in [(200, json!({"type": "ERROR", "object": failure_status(410)})), (410, failure_status(410))] {
        let t = Tenant::new();
        let proxy = t.croft.behind_proxy();
        let _agent = t.run(&[config_map("deleted", "1"), canary()]);
        t.wait_for_repair();

        // As after a compaction: no watch can start from a version that was known before the next list.
        let mut listed = false;
        proxy.rule(move |call| {
            listed |= call.is_list_of("configmaps") && call.target.contains("part-of");
            let expired = call.is_watch() && call.target.contains("part-of") && !listed;
            if expired { Action::Answer(code, body.clone()) } else { Action::Forward }
        });
        proxy.cut_watches();
        t.delete("ConfigMap/deleted");
        t.wait_for_object("ConfigMap/deleted");
        t.wait_for_repair();
    }
}

#[test]
fn watch_that_goes_silent_is_replaced() {
    let t = Tenant::new();
    let proxy = t.croft.behind_proxy();
    t.croft.set("api.watchTimeout", "2s");
    let _agent = t.run(&[canary()]);
    t.wait_for_repair();
    proxy.silence_watches();
    t.wait_for_repair();
}

#[test]
fn agent_carries_on_after_a_restart_of_the_api_server() {
    let t = Tenant::on(&Plane::private(), &Rights::Admin);
    let mut agent = t.run(&[service("kept"), service("old"), canary()]);
    let uid = t.uid("Service/kept");
    t.wait_for_repair();
    std::thread::scope(|scope| {
        scope.spawn(|| t.plane.restart_api_server());
        t.commit(&[service("kept"), config_map("new", "1"), canary()]);
    });
    t.wait_until_gone("Service/old");
    t.wait_for_object("ConfigMap/new");
    t.wait_for_repair();
    assert_eq!(t.uid("Service/kept"), uid);
    assert!(agent.is_running());
}

#[test]
fn full_pass_restores_the_order_of_a_keyed_list() {
    let t = Tenant::new();
    let pointer = "/spec/template/spec/initContainers";
    let steps = json!([{"name": "first", "image": "app:1"}, {"name": "second", "image": "app:1"}]);
    t.croft.set("sync.fullInterval", "2s");
    let _agent = t.run(&[deployment("web", "app:1").with(pointer, steps)]);
    let mut reversed = t.field(WEB, pointer);
    reversed.as_array_mut().unwrap().reverse();
    assert_eq!(t.edit_field(WEB, pointer, reversed).pointer(pointer).unwrap()[0]["name"], "second");
    t.wait_for_field(WEB, &format!("{pointer}/0/name"), "first");
}

#[test]
fn fight_with_a_controller_is_reported_once_by_name_and_backs_off() {
    let t = Tenant::new();
    let agent = t.run(&[config_map("contested", "1"), canary()]);
    let (stop, stopped) = mpsc::channel::<()>();
    let namespace = t.namespace.clone();
    let controller = std::thread::spawn(move || {
        while stopped.recv_timeout(std::time::Duration::from_millis(20)) == Err(mpsc::RecvTimeoutError::Timeout) {
            namespace.edit_as("rival", "ConfigMap/contested", json!({"data": {"key": "theirs"}}));
        }
    });
    let fight = wait_for("the status shows the fight", || {
        let status = t.stored_status();
        let entries = items(&status["problems"]).iter().chain(items(&status["notes"]));
        entries.into_iter().find(|entry| entry.to_string().to_lowercase().contains("fight")).cloned()
    });
    assert!(text(&fight["object"]).ends_with("ConfigMap/contested") && text(&fight["message"]).contains("rival"));

    // Other objects are still repaired and commits still synced, and neither reopens the fight.
    let mut audit = t.audit();
    t.wait_for_repair();
    for round in 0..3 {
        t.commit(&[config_map("contested", "1"), canary(), config_map("other", &round.to_string())]);
        t.wait_for_field("ConfigMap/other", "/data/key", round.to_string());
    }
    let writes = audit.take().object_writes().filter(|request| request.name == "contested");
    assert!(writes.len() <= 6, "{writes:?}");
    assert_eq!(agent.lines_with(&[text(&fight["message"])]).len(), 1);

    drop(stop);
    controller.join().unwrap();
    t.commit(&[config_map("contested", "2"), canary()]);
    t.wait_for_field("ConfigMap/contested", "/data/key", "2");
}

#[test]
fn what_a_webhook_rewrites_or_drops_settles() {
    let t = Tenant::new();
    t.mutate_config_map("rewritten", json!([{"op": "add", "path": "/data", "value": {"key": "theirs"}}]));
    t.deploy(&[config_map("rewritten", "1").with("/data/dropped", "1"), canary()]);
    assert_eq!(t.field("ConfigMap/rewritten", "/data"), json!({"key": "theirs"}));
    t.assert_settled();

    let mut audit = t.audit();
    let _agent = t.croft.run();
    t.wait_for_repair();
    t.edit("ConfigMap/rewritten", json!({}).annotated("touched", "yes"));
    t.wait_for_repair();
    audit.take().object_writes().filter(|request| request.name == "rewritten").assert_none();
}

#[test]
fn full_pass_writes_nothing_that_is_in_sync_tolerated_paused_or_settled() {
    let t = Tenant::new();
    t.mutate_config_map("rewritten", json!([{"op": "add", "path": "/data", "value": {"key": "theirs"}}]));
    let tolerated = config_map("tolerated", "1").annotated("croft.sync/drift", "tolerate");
    let others = [tolerated, config_map("paused", "1"), config_map("rewritten", "1"), secret("token", "abc")];
    t.deploy(&[&workload::app(0)[..], &others, &[job("migrate", "app:1")]].concat());
    t.edit_field("ConfigMap/tolerated", "/data/key", "by hand");
    t.edit("ConfigMap/paused", json!({"data": {"key": "by hand"}}).annotated("croft.sync/pause", "true"));

    let (mut audit, mut full_reads) = (t.audit(), 0);
    let _agent = t.croft.set("sync.fullInterval", "1s").run();
    wait_until("several full passes are over", || {
        let requests = audit.take();
        requests.object_writes().assert_none();
        full_reads += requests.filter(|request| request.resource == "services" && request.verb != "watch").len();
        full_reads >= 6
    });
}
