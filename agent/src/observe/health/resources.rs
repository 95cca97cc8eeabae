//! Rules for claims, Services, definitions, and any resource that has conditions.

use serde_json::Value;

use super::fields::Fields;
use super::{Health, unobserved};

/// The scheduler sets it on a claim once a pod that uses it has a node.
pub(super) const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub(super) fn claim(object: &Value) -> Health {
    match object.text("/status/phase") {
        "Bound" => Health::Healthy,
        "Lost" => Health::Failed("the claim has lost its volume".into()),
        _ if object["metadata"]["annotations"][SELECTED_NODE].is_string() => {
            Health::Progressing("the claim is not bound to a volume, and a pod waits for it".into())
        }
        _ => Health::Progressing("the claim is not bound to a volume".into()),
    }
}

pub(super) fn service(object: &Value) -> Health {
    match object.text("/spec/type") == "LoadBalancer" && object.items("/status/loadBalancer/ingress").is_empty() {
        true => Health::Progressing("the load balancer has no address".into()),
        false => Health::Healthy,
    }
}

pub(super) fn definition(object: &Value) -> Health {
    if let Some(conflict) = object.condition_if("NamesAccepted", "False") {
        return Health::Failed(conflict.message_or("its names were not accepted"));
    }
    match object.condition_if("Established", "True") {
        Some(_) => Health::Healthy,
        None => Health::Progressing("the definition is not established".into()),
    }
}

pub(super) fn by_conditions(object: &Value) -> Health {
    let is_stale = |condition: &Value| object.is_behind(condition.number("/observedGeneration"));
    if ["Stalled", "Reconciling", "Ready"].into_iter().filter_map(|kind| object.condition(kind)).any(is_stale) {
        return unobserved();
    }
    if let Some(stalled) = object.condition_if("Stalled", "True") {
        return Health::Failed(stalled.message_or("its controller has given up"));
    }
    let unready = object.condition("Ready").filter(|ready| ready.text("/status") != "True");
    match object.condition_if("Reconciling", "True").or(unready) {
        Some(condition) => Health::Progressing(condition.message_or("it is not ready")),
        None => Health::Healthy,
    }
}
