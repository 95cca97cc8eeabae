use super::*;

#[derive(Debug, PartialEq)]
enum Seen {
    Healthy,
    Progressing,
    Failed,
    Waits,
}

#[track_caller]
fn check(kind: &str, cases: impl IntoIterator<Item = (Value, Seen)>) {
    let (group, kind) = kind.split_once('/').unwrap();
    for (status, expected) in cases {
        let object = object(&format!("{group}/v1"), kind, json!({}), status);
        let seen = match (assess(&object), wait_of(&object)) {
            (_, Some(_)) => Seen::Waits,
            (Health::Healthy, _) => Seen::Healthy,
            (Health::Progressing(_), _) => Seen::Progressing,
            (Health::Failed(_), _) => Seen::Failed,
        };
        assert_eq!(seen, expected, "{object}");
    }
}

/// Each is `Type=Status`, and may go on with `/Reason` and `@generation`.
fn having(all: &[&str]) -> Value {
    let condition = |text: &&str| {
        let (text, generation) = text.split_once('@').map_or((*text, None), |(text, n)| (text, n.parse::<i64>().ok()));
        let (kind, rest) = text.split_once('=').unwrap();
        let (status, reason) = rest.split_once('/').unwrap_or((rest, ""));
        json!({ "type": kind, "status": status, "reason": reason, "observedGeneration": generation })
    };
    json!({ "conditions": Vec::from_iter(all.iter().map(condition)) })
}

use Seen::{Failed, Healthy, Progressing, Waits};

#[test]
fn an_argo_rollout_is_judged_by_its_phase_once_that_is_current() {
    let with = |phase, generation| json!({ "phase": phase, "observedGeneration": generation });
    let phases = [("Healthy", Healthy), ("Progressing", Progressing), ("Paused", Waits), ("Degraded", Failed)];
    check("argoproj.io/Rollout", ["Healthy", "Paused", "Degraded"].map(|phase| (with(phase, "1"), Progressing)));
    check("argoproj.io/Rollout", phases.map(|(phase, seen)| (with(phase, "2"), seen)));
}

#[test]
fn a_certificate_fails_only_if_it_cannot_be_issued_and_there_is_no_valid_one() {
    let cases = [
        (json!({}), Progressing),
        (having(&["Ready=False", "Issuing=True"]), Progressing),
        (having(&["Ready=False", "Issuing=False/Failed@2"]), Failed),
        (having(&["Ready=False", "Issuing=False/Failed@1"]), Progressing),
        (having(&["Ready=True", "Issuing=False/Failed"]), Healthy),
    ];
    check("cert-manager.io/Certificate", cases);
}

#[test]
fn secrets_are_healthy_once_their_current_generation_is_synced() {
    let synced =
        |version| json!({ "conditions": having(&["Ready=True"])["conditions"], "syncedResourceVersion": version });
    let failing = having(&["Ready=False/SecretSyncedError"]);
    check(
        "external-secrets.io/ExternalSecret",
        [(synced("2-ab"), Healthy), (synced("1-ab"), Progressing), (failing, Progressing)],
    );
    check("bitnami.com/SealedSecret", [(having(&["Synced=True"]), Healthy), (having(&["Synced=False"]), Failed)]);
}

#[test]
fn databases_and_brokers_fail_only_when_their_operator_cannot_go_on() {
    let phases = [
        ("Cluster in healthy state", Healthy),
        ("Failing over", Progressing),
        ("Waiting for user action", Waits),
        ("Cluster is unrecoverable and needs manual intervention", Failed),
        ("", Progressing),
    ];
    check("postgresql.cnpg.io/Cluster", phases.map(|(phase, seen)| (json!({ "phase": phase }), seen)));
    let conditions = [
        ("Ready=True", Healthy),
        ("NotReady=True/Creating", Progressing),
        ("NotReady=True/TimeoutException", Progressing),
        ("NotReady=True/InvalidResourceException", Failed),
        ("ReconciliationPaused=True", Waits),
    ];
    check("kafka.strimzi.io/Kafka", conditions.map(|(condition, seen)| (having(&[condition]), seen)));
}

#[test]
fn monitoring_scaling_and_serving_are_judged_by_their_own_conditions() {
    for (kind, conditions, seen) in [
        ("monitoring.coreos.com/Prometheus", &["Available=True@2", "Reconciled=True@2"][..], Healthy),
        ("monitoring.coreos.com/Prometheus", &["Available=True@1"], Progressing),
        ("monitoring.coreos.com/Alertmanager", &["Available=Degraded"], Progressing),
        ("monitoring.coreos.com/Alertmanager", &["Available=True", "Reconciled=False"], Progressing),
        ("monitoring.coreos.com/ServiceMonitor", &[], Healthy),
        ("keda.sh/ScaledObject", &["Ready=True", "Active=False"], Healthy),
        ("keda.sh/ScaledObject", &["Ready=Unknown", "Paused=True"], Waits),
        ("keda.sh/ScaledJob", &["Ready=False"], Progressing),
        ("serving.knative.dev/Service", &["Ready=Unknown"], Progressing),
        ("serving.knative.dev/Service", &["Ready=False/RevisionFailed"], Failed),
        ("gateway.networking.k8s.io/Gateway", &["Accepted=True", "Programmed=True"], Healthy),
        ("gateway.networking.k8s.io/Gateway", &["Accepted=Unknown/Pending"], Progressing),
        ("gateway.networking.k8s.io/Gateway", &["Accepted=False/Invalid"], Failed),
    ] {
        check(kind, [(having(conditions), seen)]);
    }
}

#[test]
fn a_route_needs_every_parent_that_has_seen_it() {
    let with = |parents: &[&[&str]]| json!({ "parents": Vec::from_iter(parents.iter().map(|parent| having(parent))) });
    let fine = &["Accepted=True@2", "ResolvedRefs=True@2"][..];
    let cases = [
        (with(&[fine, &["Accepted=False/NoMatchingParent@1"]]), Healthy),
        (with(&[&["Accepted=True@1"]]), Progressing),
        (with(&[fine, &["Accepted=True@2", "ResolvedRefs=False/BackendNotFound@2"]]), Progressing),
        (with(&[fine, &["Accepted=False/UnsupportedValue@2"]]), Failed),
    ];
    check("gateway.networking.k8s.io/HTTPRoute", cases);
}
