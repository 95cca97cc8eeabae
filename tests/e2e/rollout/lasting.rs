//! Health after the rollout: what breaks later, what recovers, and what only scales.

use croft_tests::prelude::*;
use croft_tests::rollouts::*;

fn running(t: &Tenant) -> (Process, String) {
    t.croft.set("http.listen", "127.0.0.1:0").set("health.probation", "0s");
    let revision = t.commit(&[web("web:1"), canary()]);
    let agent = t.croft.run();
    run_well(t, "web:1");
    wait_until_live(t, &revision);
    (agent, revision)
}

fn events(t: &Tenant, reason: &str) -> usize {
    t.list("Event").iter().filter(|event| event["reason"] == reason && event["source"]["component"] == "croft").count()
}

/// Returns once the agent has made a pass for what happened before, without a write of its own to cause one.
fn wait_for_a_pass(endpoints: &Web, change: impl FnOnce()) {
    let passes = || endpoints.metric("croft_sync_duration_seconds_count");
    let before = passes();
    change();
    wait_until("the agent has made a pass", || passes() > before);
}

#[test]
fn a_pod_that_breaks_later_is_told_once_while_it_flaps_and_across_a_restart_and_then_its_recovery() {
    let t = Tenant::new();
    let (agent, revision) = running(&t);
    let endpoints = Web::of(&agent);
    crash_later(&t, "web:1", 3);
    agent.wait_for_log(&["became unhealthy", "Deployment/web", "crashes with exit code 3"]);
    wait_until("the metric shows it", || endpoints.metric("croft_unhealthy_objects") == 1.0);
    wait_until("an Event tells of it", || events(&t, "Unhealthy") == 1);
    let status = t.croft.exec(&["status"]).exited(1).stdout;
    assert!(status.lines().next().unwrap().contains("Deployment/web is unhealthy"), "{status}");

    // Ready for a moment between two crashes, with the agent stopped so that no moment can be too long.
    let mut audit = t.audit();
    wait_for_a_pass(&endpoints, || {
        agent.signal(Signal::STOP);
        run_well(&t, "web:1");
        t.wait_for_field("Deployment/web", "/status/availableReplicas", 1);
        t.croft.status().exited(1).problem("Deployment/web", &["crashes with exit code 3"]);
        crash_later(&t, "web:1", 3);
        agent.signal(Signal::CONT);
    });
    audit.take().writes().assert_none();
    assert_eq!(agent.stop().output().matches("became unhealthy").count(), 1);

    let agent = t.croft.run();
    t.wait_for_repair();
    run_well(&t, "web:1");
    agent.wait_for_log(&["Deployment/web has recovered"]);
    wait_until_live(&t, &revision).succeeded();
    wait_until("an Event tells of the recovery", || events(&t, "Recovered") == 1);
    let transitions = |to| Web::of(&agent).metric(&format!(r#"croft_health_transitions_total{{to="{to}"}}"#));
    assert_eq!((transitions("unhealthy"), transitions("recovered")), (0.0, 1.0));
    assert_eq!(agent.lines_with(&["became unhealthy"]), [""; 0]);
    assert_eq!((agent.lines_with(&["is still unhealthy"]).len(), events(&t, "Unhealthy")), (1, 1));
}

#[test]
fn a_pod_that_is_replaced_costs_no_write_and_an_evicted_one_is_no_failure() {
    let t = Tenant::new();
    let (agent, _) = running(&t);
    let mut audit = t.audit();
    let ended = json!({"name": "app", "image": "web:1", "imageID": "", "ready": false, "restartCount": 0,
                       "state": {"terminated": {"exitCode": 137, "reason": "Error"}}});
    let evicted = json!({"phase": "Failed", "reason": "Evicted", "containerStatuses": [ended],
                         "conditions": [{"type": "Ready", "status": "False"}]});
    t.set_status(&pod_with(&t, "web:1"), evicted);
    let mut writes = Vec::new();
    wait_until("the agent has asked the pods", || {
        let requests = audit.take();
        writes.extend(requests.writes().lines());
        requests.0.iter().any(|request| request.resource == "pods")
    });
    let successor = t.list("Pod").into_iter().find(|pod| pod["status"]["phase"] == "Pending").unwrap();
    wait_for_a_pass(&Web::of(&agent), || t.make_ready(&format!("Pod/{}", text(&successor["metadata"]["name"]))));
    writes.extend(audit.take().writes().lines());
    assert_eq!(writes, [""; 0]);
}

#[test]
fn a_pause_does_not_hide_a_failure_and_removing_the_workload_ends_it() {
    let t = Tenant::new();
    let (agent, _) = running(&t);
    t.croft.exec(&["pause", "--reason", "a restore"]).succeeded();
    agent.wait_for_log(&["a restore"]);
    crash_later(&t, "web:1", 3);
    agent.wait_for_log(&["became unhealthy", "Deployment/web"]);
    t.croft.exec(&["status"]).mentions(&["Paused, and ", "Deployment/web is unhealthy"]);
    t.croft.exec(&["resume"]).succeeded();
    t.commit(&[canary()]);
    agent.wait_for_log(&["Deployment/web is no longer in git"]);
}

#[test]
fn the_headline_says_that_no_agent_is_running() {
    let t = Tenant::new();
    t.croft.set("leaderElection", true);
    t.run(&[canary()]).stop();
    let status = t.croft.exec(&["status"]).stdout;
    assert!(status.lines().next().unwrap().ends_with("No agent is running"), "{status}");
}
