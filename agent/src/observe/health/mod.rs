//! Whether a live object has become what its manifest asks for, by the rules of kstatus, and why not.

mod explain;
mod fields;
mod pod;
mod reader;
mod reading;
mod resources;
#[cfg(test)]
mod tests;
mod tracker;
mod workloads;

use croft_manifests::kinds::is_built_in;
use serde_json::Value;

pub use explain::{Diagnosis, diagnose, with_pods};
pub(super) use reader::HealthReader;
pub use reading::{JobRun, Reading};
pub use tracker::Tracker;

use crate::model::key::Collection;
use crate::model::marks::{ARGO_HOOK, HELM_HOOK};
use fields::Fields;

/// The verdict on one live object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// Nothing is left to wait for.
    Healthy,
    /// Not there yet; the text says what is missing.
    Progressing(String),
    /// Waiting longer will not help.
    Failed(String),
}

type Rule = fn(&Value) -> Health;

fn rule_for(group: &str, kind: &str) -> Option<Rule> {
    Some(match (group, kind) {
        ("apps", "Deployment") => workloads::deployment,
        ("apps", "StatefulSet") => workloads::stateful_set,
        ("apps", "DaemonSet") => workloads::daemon_set,
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workloads::replica_set,
        ("batch", "Job") => workloads::job,
        ("", "Pod") => pod::health,
        ("", "PersistentVolumeClaim") => resources::claim,
        ("", "Service") => resources::service,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => resources::definition,
        _ if is_built_in(group) => return None,
        _ => resources::by_conditions,
    })
}

/// Whether objects of this kind have a status worth reading. The others are healthy once they exist.
pub fn has_health(collection: &Collection) -> bool {
    rule_for(&collection.group, &collection.kind).is_some()
}

/// Judges a live object, which must carry its `apiVersion` and `kind`.
pub fn assess(object: &Value) -> Health {
    let Some(rule) = rule_for(object.group(), object.text("/kind")) else { return Health::Healthy };
    if object.is_terminating() {
        return Health::Progressing("it is being deleted".into());
    }
    if object.is_behind(object.number("/status/observedGeneration")) {
        return unobserved();
    }
    rule(object)
}

/// A verdict's text with the cause in front, where it survives being cut to the length of a commit status.
fn with_cause(verdict: &str, cause: Option<&str>) -> String {
    cause.map_or_else(|| verdict.to_owned(), |cause| format!("{cause}; {verdict}"))
}

fn is_a_hook(object: &Value) -> bool {
    [HELM_HOOK, ARGO_HOOK].iter().any(|name| object["metadata"]["annotations"][name].is_string())
}

fn unobserved() -> Health {
    Health::Progressing("its controller has not seen the change yet".into())
}
