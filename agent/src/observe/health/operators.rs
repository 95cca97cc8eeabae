//! Rules for the custom resources of common operators, each after that project's own API.

use serde_json::Value;

use super::fields::{Fields, first_text};
use super::{Health, Rule, resources, unobserved};

pub(super) const ROLLOUT: (&str, &str) = ("argoproj.io", "Rollout");

pub(super) fn rule_for(group: &str, kind: &str) -> Option<Rule> {
    Some(match (group, kind) {
        ROLLOUT => rollout,
        ("cert-manager.io", "Certificate") => certificate,
        ("cert-manager.io", "Issuer" | "ClusterIssuer")
        | ("external-secrets.io", "SecretStore" | "ClusterSecretStore")
        | ("keda.sh", "ScaledObject" | "ScaledJob") => until_ready,
        ("external-secrets.io", "ExternalSecret") => external_secret,
        ("bitnami.com", "SealedSecret") => sealed_secret,
        ("postgresql.cnpg.io", "Cluster") => postgres,
        (
            "kafka.strimzi.io",
            "Kafka" | "KafkaBridge" | "KafkaConnect" | "KafkaConnector" | "KafkaMirrorMaker2" | "KafkaTopic"
            | "KafkaUser",
        ) => kafka,
        ("monitoring.coreos.com", "Alertmanager" | "Prometheus" | "PrometheusAgent" | "ThanosRuler") => prometheus,
        ("serving.knative.dev", "Service" | "Configuration" | "Route") => knative,
        ("gateway.networking.k8s.io", "Gateway") => gateway,
        ("gateway.networking.k8s.io", "GRPCRoute" | "HTTPRoute" | "TCPRoute" | "TLSRoute" | "UDPRoute") => route,
        _ => return None,
    })
}

/// The condition, unless it is about an earlier generation.
fn current<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    object.condition(kind).filter(|condition| !object.is_behind(condition.number("/observedGeneration")))
}

fn current_if<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    current(object, kind).filter(|condition| condition.text("/status") == status)
}

fn until_true(object: &Value, kind: &str) -> Health {
    match current(object, kind) {
        None => unobserved(),
        Some(condition) if condition.text("/status") == "True" => Health::Healthy,
        Some(condition) => Health::Progressing(condition.message_or(&format!("{kind} is not true"))),
    }
}

/// These are not ready for as long as something that they need is missing, and that may come with the same commit.
fn until_ready(object: &Value) -> Health {
    until_true(object, "Ready")
}

/// Its controller writes the generation as a string.
pub(super) fn has_seen_the_rollout(object: &Value) -> bool {
    !object.is_behind(object.text("/status/observedGeneration").parse().ok())
}

fn rollout(object: &Value) -> Health {
    let message = |fallback| first_text(&[object.text("/status/message"), fallback]);
    match object.text("/status/phase") {
        _ if !has_seen_the_rollout(object) => unobserved(),
        "" => unobserved(),
        "Healthy" => Health::Healthy,
        "Degraded" => Health::Failed(format!("the rollout is degraded: {}", message("no reason was given"))),
        _ => Health::Progressing(message("the rollout is not complete")),
    }
}

/// One that is valid stays healthy while its renewal fails.
fn certificate(object: &Value) -> Health {
    match (until_ready(object), current_if(object, "Issuing", "False")) {
        (Health::Progressing(_), Some(issuing)) => Health::Failed(issuing.message_or("it could not be issued")),
        (health, _) => health,
    }
}

/// The version that was synced begins with the generation. A failure does not say which generation it is about.
fn external_secret(object: &Value) -> Health {
    let synced = object.text("/status/syncedResourceVersion").split('-').next().and_then(|number| number.parse().ok());
    match until_ready(object) {
        Health::Healthy if object.is_behind(synced) => unobserved(),
        health => health,
    }
}

/// Its controller can be told to write no status.
fn sealed_secret(object: &Value) -> Health {
    match object.condition_if("Synced", "False") {
        Some(synced) => Health::Failed(synced.message_or("it could not be unsealed")),
        None if object.condition("Synced").is_some() => until_true(object, "Synced"),
        None => Health::Healthy,
    }
}

/// Its phases are sentences. The one that is final has had two wordings.
fn postgres(object: &Value) -> Health {
    let (phase, reason) = (object.text("/status/phase"), object.text("/status/phaseReason"));
    let told = || first_text(&[format!("{phase}: {reason}").trim_end_matches([':', ' '])]);
    match phase {
        "" => until_ready(object),
        "Cluster in healthy state" => resources::by_conditions(object),
        _ if phase.contains("unrecoverable") => Health::Failed(told()),
        _ => Health::Progressing(told()),
    }
}

/// `NotReady` has the error of the last attempt as its reason. The operator tries again, and most errors pass.
fn kafka(object: &Value) -> Health {
    match object.condition_if("NotReady", "True") {
        Some(unready) if unready.text("/reason") == "InvalidResourceException" => {
            Health::Failed(unready.message_or("it is not valid"))
        }
        Some(unready) => Health::Progressing(unready.message_or("it is not ready")),
        None => until_ready(object),
    }
}

/// `Available` is `Degraded` while only some pods are ready.
fn prometheus(object: &Value) -> Health {
    match current_if(object, "Reconciled", "False") {
        Some(reconciled) => Health::Progressing(reconciled.message_or("it could not be reconciled")),
        None => until_true(object, "Available"),
    }
}

/// `Ready` is `Unknown` while it is worked on, and false once that has failed.
fn knative(object: &Value) -> Health {
    match current_if(object, "Ready", "False") {
        Some(ready) => Health::Failed(ready.message_or("it is not ready")),
        None => until_ready(object),
    }
}

fn is_refusal(accepted: &&Value) -> bool {
    accepted.text("/type") == "Accepted" && accepted.text("/status") == "False" && accepted.text("/reason") != "Pending"
}

fn gateway(object: &Value) -> Health {
    match current(object, "Accepted").filter(is_refusal) {
        Some(accepted) => Health::Failed(accepted.message_or("it was not accepted")),
        None => until_true(object, "Programmed"),
    }
}

/// Each parent reports for itself. A listener or a backend that is missing may come with the same commit.
fn route(object: &Value) -> Health {
    let is_current = |condition: &&Value| !object.is_behind(condition.number("/observedGeneration"));
    let parents = object.items("/status/parents");
    // What a parent said that the route no longer names may stay behind.
    let mut conditions = parents.iter().flat_map(|parent| parent.items("/conditions")).filter(is_current).peekable();
    if !parents.is_empty() && conditions.peek().is_none() {
        return unobserved();
    }
    let is_unmet = |condition: &&Value| {
        matches!(condition.text("/type"), "Accepted" | "ResolvedRefs") && condition.text("/status") != "True"
    };
    let unmet: Vec<_> = conditions.filter(is_unmet).collect();
    let is_final = |condition: &&&Value| {
        is_refusal(condition) && matches!(condition.text("/reason"), "UnsupportedValue" | "IncompatibleFilters")
    };
    match (unmet.iter().find(is_final), unmet.first()) {
        (Some(refusal), _) => Health::Failed(refusal.message_or("it was not accepted")),
        (None, Some(unmet)) => Health::Progressing(unmet.message_or("it is not accepted yet")),
        (None, None) => Health::Healthy,
    }
}
