//! Many watches, few file descriptors, and connections that die.

use croft_tests::prelude::*;

/// One object of each of 15 kinds, none of which starts a pod.
fn fifteen_kinds() -> Vec<Value> {
    let idle = |workload: Value| workload.with("/spec/replicas", 0);
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "absent"});
    let backend = json!({"service": {"name": "a", "port": {"number": 80}}});
    vec![
        canary(),
        secret("a", "1"),
        service("a").with("/spec/clusterIP", "None"),
        service_account("a"),
        role("a", json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}])),
        role_binding("a", "ClusterRole/view", "nowhere", "a"),
        idle(deployment("a", "app:1")),
        idle(stateful_set("a", "app:1")),
        idle(deployment("b", "app:1")).with("/kind", "ReplicaSet"),
        daemon_set("a", "app:1"),
        cron_job("a", "app:1").with("/spec/suspend", true),
        object("networking.k8s.io/v1", "NetworkPolicy", "a").with("/spec/podSelector", json!({})),
        object("networking.k8s.io/v1", "Ingress", "a").with("/spec/defaultBackend", backend),
        object("policy/v1", "PodDisruptionBudget", "a").with("/spec/maxUnavailable", 1),
        object("autoscaling/v2", "HorizontalPodAutoscaler", "a")
            .with("/spec", json!({"scaleTargetRef": target, "maxReplicas": 1})),
    ]
}

/// Namespaces that hold those kinds in git. They are deleted when this is dropped, as their controllers keep working.
struct Spread {
    namespaces: Vec<Namespace>,
    revision: String,
}

impl Spread {
    fn over(t: &Tenant, count: usize) -> Self {
        let namespaces: Vec<_> = (0..count).map(|_| Namespace::new(&t.plane)).collect();
        let mut objects = Vec::new();
        for namespace in &namespaces {
            t.account.grant(namespace, &Rights::Admin);
            objects.extend(fifteen_kinds().into_iter().map(|object| object.in_namespace(&namespace.name)));
        }
        t.croft.set("allowedNamespaces", Vec::from_iter(namespaces.iter().map(|namespace| namespace.name.clone())));
        Self { revision: t.commit(&objects), namespaces }
    }

    fn assert_kept_in_sync(&self, t: &Tenant) {
        t.wait_for_revision(&self.revision);
        assert_eq!(items(&t.stored_status()["problems"]), [Value::Null; 0]);
        for namespace in &self.namespaces {
            namespace.edit_field("ConfigMap/canary", "/data/key", "by hand");
        }
        for namespace in &self.namespaces {
            namespace.wait_for_field("ConfigMap/canary", "/data/key", "from git");
        }
    }
}

impl Drop for Spread {
    fn drop(&mut self) {
        for namespace in &self.namespaces {
            namespace.api().delete(&format!("/api/v1/namespaces/{}", namespace.name));
        }
    }
}

#[test]
fn low_soft_limit_on_descriptors_is_raised() {
    let t = Tenant::new();
    let (spread, proxy) = (Spread::over(&t, 5), t.croft.behind_proxy());
    let _agent = t.croft.start_under(&["prlimit", "--nofile=64:"], &["run"]);
    spread.assert_kept_in_sync(&t);
    wait_until("every kind is watched", || proxy.watches() > 75);
}

#[test]
fn watches_that_a_low_hard_limit_has_no_room_for_give_way_to_lists() {
    let t = Tenant::new();
    let (spread, _proxy) = (Spread::over(&t, 6), t.croft.behind_proxy());
    let agent = t.croft.start_under(&["prlimit", "--nofile=90"], &["run"]);
    spread.assert_kept_in_sync(&t);
    assert_eq!(agent.lines_with(&["limit of 90 open files", "ulimit"]).len(), 1);
}

fn behind_relay(t: &Tenant) -> Relay {
    let relay = Relay::plain(&t.plane);
    t.croft.set_kubeconfig("/clusters/0/cluster/server", format!("https://{}", relay.address));
    relay
}

#[test]
fn four_hundred_and_fifty_watches_share_a_few_connections() {
    let t = Tenant::new();
    let (spread, relay, mut audit) = (Spread::over(&t, 30), behind_relay(&t), t.audit());
    let _agent = t.croft.start_under(&["prlimit", "--nofile=256"], &["run"]);
    let mut watches = 0;
    wait_until("every kind is watched", || {
        watches += audit.take().filter(|request| request.verb == "watch").len();
        watches > 450
    });
    spread.assert_kept_in_sync(&t);
    assert!(relay.connections() < 10, "{} connections", relay.connections());
}

#[test]
fn connection_that_goes_silent_is_found_out_by_a_ping() {
    let t = Tenant::new();
    let relay = behind_relay(&t);
    t.croft.set("api.timeout", "3s").set("api.watchTimeout", "1h");
    let _agent = t.run(&[canary()]);
    t.wait_for_repair();
    t.wait_for_repair();
    relay.silence();
    t.wait_for_repair();
}

#[test]
fn lease_outlasts_a_connection_that_goes_silent() {
    let t = Tenant::new();
    let relay = behind_relay(&t);
    t.croft.set("leaderElection", true);
    let agent = t.run(&[canary()]);
    relay.silence();
    agent.wait_for_log(&["cannot become or stay"]);
    let renewed = || t.field("Lease/croft-leader", "/spec/renewTime");
    let last = renewed();
    wait_until("the Lease is renewed", || renewed() != last);
    assert_eq!(agent.lines_with(&["no longer writing"]), [""; 0]);
}

#[test]
fn server_with_tls_but_no_http2_is_spoken_to_in_http1() {
    let t = Tenant::new();
    let proxy = Proxy::start(&t.plane);
    t.croft.set_kubeconfig("/clusters/0/cluster/server", format!("https://{}", proxy.tls_front(&t.plane)));
    let _agent = t.run(&[canary()]);
    t.wait_for_repair();
}
