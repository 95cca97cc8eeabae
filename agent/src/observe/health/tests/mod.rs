use serde_json::{Value, json};

use super::*;

mod lapses;
mod operators;

fn assess(object: &Value) -> Health {
    super::assess(object, &Rules::default()).0
}

fn wait_of(object: &Value) -> Option<Wait> {
    super::assess(object, &Rules::default()).1
}

fn object(api_version: &str, kind: &str, spec: Value, status: Value) -> Value {
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": "x", "generation": 2 }, "spec": spec, "status": status })
}

fn workload(kind: &str, spec: Value, mut status: Value) -> Value {
    status["observedGeneration"] = 2.into();
    object("apps/v1", kind, spec, status)
}

fn conditions(kind: &str, status: &str, reason: &str) -> Value {
    json!([{ "type": kind, "status": status, "reason": reason, "lastUpdateTime": "2026-01-01T10:00:00Z" }])
}

fn progressing(text: &str) -> Health {
    Health::Progressing(text.into())
}

fn deployment([replicas, updated, available]: [i64; 3], reason: &str) -> Value {
    let conditions = conditions("Progressing", "True", reason);
    let status = json!({ "replicas": replicas, "updatedReplicas": updated, "availableReplicas": available, "conditions": conditions });
    workload("Deployment", json!({ "replicas": 2 }), status)
}

#[test]
fn a_deployment_is_healthy_only_when_its_rollout_is_over() {
    assert_eq!(assess(&deployment([3, 1, 2], "ReplicaSetUpdated")), progressing("1 of 2 pods updated"));
    assert_eq!(assess(&deployment([2, 2, 1], "NewReplicaSetAvailable")), progressing("1 of 2 pods available"));
    assert!(matches!(assess(&deployment([3, 2, 2], "ReplicaSetUpdated")), Health::Progressing(_)));
    assert_eq!(assess(&deployment([2, 2, 2], "NewReplicaSetCreated")), progressing("the rollout is not complete"));
    assert_eq!(assess(&deployment([2, 2, 2], "NewReplicaSetAvailable")), Health::Healthy);
    assert_eq!(assess(&workload("Deployment", json!({ "replicas": 0 }), json!({}))), Health::Healthy);
}

#[test]
fn a_status_from_before_the_change_proves_nothing() {
    for reason in ["NewReplicaSetAvailable", "ProgressDeadlineExceeded"] {
        let mut old = deployment([2, 2, 2], reason);
        old["metadata"]["generation"] = 3.into();
        assert_eq!(assess(&old), unobserved());
    }
    for kind in ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"] {
        assert_eq!(assess(&object("apps/v1", kind, json!({ "replicas": 0 }), json!({}))), unobserved(), "{kind}");
    }
}

#[test]
fn a_passed_deadline_is_final_unless_it_belongs_to_the_rollout_before() {
    let mut stuck = deployment([3, 1, 2], "ProgressDeadlineExceeded");
    stuck["metadata"]["managedFields"] = json!([{ "operation": "Apply", "time": "2026-01-01T09:50:00Z" }]);
    assert_eq!(assess(&stuck), Health::Failed("the rollout passed its progress deadline: 1 of 2 pods updated".into()));
    stuck["metadata"]["managedFields"][0]["time"] = "2026-01-01T10:05:00Z".into();
    assert_eq!(assess(&stuck), progressing("1 of 2 pods updated"));
}

#[test]
fn a_stateful_set_heeds_its_partition_and_strategy() {
    let status = json!({ "replicas": 3, "readyReplicas": 3, "updatedReplicas": 1, "currentRevision": "a", "updateRevision": "b" });
    let with = |strategy| {
        assess(&workload("StatefulSet", json!({ "replicas": 3, "updateStrategy": strategy }), status.clone()))
    };
    assert_eq!(with(json!({ "rollingUpdate": { "partition": 0 } })), progressing("1 of 3 pods updated"));
    assert_eq!(with(json!({ "rollingUpdate": { "partition": 2 } })), Health::Healthy);
    assert_eq!(with(json!({ "type": "OnDelete" })), Health::Healthy);
}

#[test]
fn a_paused_deployment_needs_no_pod_but_those_that_it_has_must_stay_ready() {
    let paused = |status| workload("Deployment", json!({ "replicas": 2, "paused": true }), status);
    assert_eq!((assess(&paused(json!({}))), wait_of(&paused(json!({})))), (Health::Healthy, Some(Wait::Paused)));
    assert_eq!(assess(&paused(json!({ "replicas": 2, "readyReplicas": 1 }))), progressing("1 of 2 pods ready"));
}

#[test]
fn a_daemon_set_needs_a_pod_on_each_node() {
    let with = |available: i64| {
        let status = json!({ "desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": available });
        assess(&workload("DaemonSet", json!({}), status))
    };
    assert_eq!((with(1), with(2)), (progressing("1 of 2 pods available"), Health::Healthy));
}

#[test]
fn a_job_is_healthy_once_it_has_finished() {
    let with = |status| assess(&object("batch/v1", "Job", json!({}), status));
    assert_eq!(with(json!({ "active": 1 })), progressing("the Job is running: 1 active, 0 succeeded, 0 failed"));
    assert_eq!(with(json!({ "conditions": conditions("Complete", "True", "") })), Health::Healthy);
    assert_eq!(with(json!({ "conditions": conditions("Suspended", "True", "") })), Health::Healthy);
    for kind in ["Failed", "FailureTarget"] {
        let health = with(json!({ "conditions": conditions(kind, "True", "BackoffLimitExceeded") }));
        assert_eq!(health, Health::Failed("the Job failed: BackoffLimitExceeded".into()));
    }
}

#[test]
fn claims_and_load_balancers_wait_for_their_provider() {
    let claim = |phase| assess(&object("v1", "PersistentVolumeClaim", json!({}), json!({ "phase": phase })));
    assert!(matches!(
        ["Pending", "Bound", "Lost"].map(claim),
        [Health::Progressing(_), Health::Healthy, Health::Failed(_)]
    ));
    let service = |kind, ingress| {
        assess(&object("v1", "Service", json!({ "type": kind }), json!({ "loadBalancer": { "ingress": ingress } })))
    };
    assert_eq!(service("LoadBalancer", json!([])), progressing("the load balancer has no address"));
    assert_eq!(service("LoadBalancer", json!([{ "ip": "192.0.2.1" }])), Health::Healthy);
    assert_eq!(service("ClusterIP", json!([])), Health::Healthy);
}

#[test]
fn a_custom_resource_is_judged_by_its_conditions() {
    let with = |conditions| assess(&object("a.test/v1", "Deployment", json!({}), json!({ "conditions": conditions })));
    assert_eq!(with(Value::Null), Health::Healthy);
    assert_eq!(with(conditions("Ready", "True", "")), Health::Healthy);
    assert_eq!(with(conditions("Ready", "Unknown", "Issuing")), progressing("Issuing"));
    assert_eq!(with(conditions("Reconciling", "True", "Scaling")), progressing("Scaling"));
    assert_eq!(with(conditions("Stalled", "True", "BadSpec")), Health::Failed("BadSpec".into()));
    assert_eq!(with(json!([{ "type": "Ready", "status": "True", "observedGeneration": 1 }])), unobserved());
    assert_eq!(with(json!([7, "Ready", { "type": [] }])), Health::Healthy);
}

#[test]
fn a_failure_that_names_no_generation_and_is_older_than_the_last_apply_is_not_final() {
    let written = |time: &str, observed: Option<i64>| {
        let status = json!({ "conditions": conditions("Stalled", "True", "BadSpec"), "observedGeneration": observed });
        let mut failed = object("a.test/v1", "Database", json!({}), status);
        failed["metadata"]["managedFields"] = json!([
            { "operation": "Apply", "time": "2026-01-01T10:00:00Z", "fieldsV1": { "f:spec": {} } },
            { "operation": "Update", "time": format!("2026-01-01T{time}Z"), "fieldsV1": { "f:status": {} } },
        ]);
        assess(&failed)
    };
    assert_eq!(written("09:59:59", None), progressing("its status is from before the change: BadSpec"));
    assert_eq!(written("10:00:00", None), Health::Failed("BadSpec".into()));
    assert_eq!(written("09:59:59", Some(2)), Health::Failed("BadSpec".into()));
}

#[test]
fn a_crash_after_which_the_pod_has_been_ready_is_not_why_it_is_unready_now() {
    let unready_since = |time: &str| {
        let container = json!({ "name": "app", "ready": false, "restartCount": 2,
            "state": { "running": { "startedAt": "2026-01-01T10:00:00Z" } }, "lastState": { "terminated": { "exitCode": 3 } } });
        let ready = json!({ "type": "Ready", "status": "False", "lastTransitionTime": format!("2026-01-01T{time}Z") });
        let status = pod::status_of(&json!({ "status": { "conditions": [ready], "containerStatuses": [container] } }));
        (pod::cause(&status).is_some(), pod::keeps_crashing(&status))
    };
    assert_eq!(["09:59:50", "10:00:02", "10:01:00"].map(unready_since), [(true, true), (true, true), (false, false)]);
}

#[test]
fn only_kinds_with_a_status_have_health() {
    assert!(
        has_health(&Collection::new(("apps", "Deployment"), None))
            && has_health(&Collection::new(("gateway.networking.k8s.io", "Gateway"), None))
    );
    for (group, kind) in [("", "ConfigMap"), ("batch", "CronJob"), ("rbac.authorization.k8s.io", "Role")] {
        assert!(!has_health(&Collection::new((group, kind), None)), "{kind}");
    }
}

#[test]
fn a_pods_cause_comes_from_its_containers_but_never_their_output() {
    let with = |list: &str, state, last| {
        let container = json!({ "name": "app", "image": "web:2", "ready": false, "state": state, "lastState": last });
        assess(&object("v1", "Pod", json!({}), json!({ "phase": "Pending", list: [container] })))
    };
    let waiting = |reason| json!({ "waiting": { "reason": reason } });
    let ended =
        |code: i64, reason| json!({ "terminated": { "exitCode": code, "reason": reason, "message": "hunter2" } });
    assert_eq!(
        with("containerStatuses", waiting("ErrImagePull"), Value::Null),
        progressing("the image web:2 cannot be pulled: ErrImagePull")
    );
    assert_eq!(
        with("initContainerStatuses", waiting("CrashLoopBackOff"), ended(3, "Error")),
        Health::Failed("container app crashes with exit code 3".into())
    );
    assert_eq!(
        with("containerStatuses", ended(137, "OOMKilled"), Value::Null),
        progressing("container app ran out of memory (OOMKilled, exit code 137)")
    );
    assert_eq!(
        with("initContainerStatuses", ended(0, "Completed"), Value::Null),
        progressing("the pod has not started")
    );
}
