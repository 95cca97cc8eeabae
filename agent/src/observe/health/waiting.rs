//! What waits by design, for a person or for a first use. That is no failure, however long it takes.

use croft_manifests::kinds::is_built_in;
use serde_json::Value;

use super::fields::Fields;
use super::operators::{ROLLOUT, has_seen_the_rollout};
use super::{Health, workloads};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// A Deployment or an Argo Rollout.
    Paused,
    /// A custom resource that its controller leaves alone.
    Suspended,
    OnDelete,
    Partition,
    /// A PostgreSQL cluster whose primary is updated under supervision.
    Switchover,
    /// A claim that is bound only when a pod uses it.
    FirstConsumer,
}

impl Wait {
    pub(super) fn of(object: &Value) -> Option<Self> {
        let is_set = |pointer| object.pointer(pointer) == Some(&Value::Bool(true));
        let holds = |kind| object.condition_if(kind, "True").is_some();
        let lacks = |updated, all| object.count(updated) < object.count(all);
        // Until the controller has seen the change, it is not known whether a pod is out of date.
        let is_seen = !object.is_behind(object.number("/status/observedGeneration"));
        match (object.group(), object.text("/kind")) {
            ("apps", "Deployment") => is_set("/spec/paused").then_some(Self::Paused),
            ("apps", "StatefulSet") if is_seen && lacks("/status/updatedReplicas", "/status/replicas") => {
                let is_partitioned = object.count("/spec/updateStrategy/rollingUpdate/partition") > 0;
                workloads::updates_on_delete(object)
                    .then_some(Self::OnDelete)
                    .or(is_partitioned.then_some(Self::Partition))
            }
            ("apps", "DaemonSet") if is_seen && workloads::updates_on_delete(object) => {
                lacks("/status/updatedNumberScheduled", "/status/currentNumberScheduled").then_some(Self::OnDelete)
            }
            (group, _) if is_built_in(group) => None,
            ROLLOUT => match object.text("/status/phase") {
                "Degraded" => None,
                phase => (is_set("/spec/paused") || (phase == "Paused" && has_seen_the_rollout(object)))
                    .then_some(Self::Paused),
            },
            ("postgresql.cnpg.io", "Cluster") if object.text("/status/phase") == "Waiting for user action" => {
                Some(Self::Switchover)
            }
            ("postgresql.cnpg.io", _) if holds("cnpg.io/hibernation") => Some(Self::Suspended),
            ("kafka.strimzi.io", _) if holds("ReconciliationPaused") => Some(Self::Suspended),
            ("keda.sh", _) if holds("Paused") => Some(Self::Suspended),
            _ => (is_set("/spec/suspend") || is_set("/spec/paused")).then_some(Self::Suspended),
        }
    }

    /// Whether its pods are not expected to become what its manifest says. A partition does update some.
    pub(super) fn holds_everything(self) -> bool {
        self != Self::Partition
    }

    /// For such an object: whether the pods that it has are still fine.
    pub(super) fn health_meanwhile(object: &Value) -> Health {
        let (ready, all) = match object.text("/kind") {
            "DaemonSet" => (object.count("/status/numberReady"), object.count("/status/currentNumberScheduled")),
            _ => (object.count("/status/readyReplicas"), object.count("/status/replicas")),
        };
        match workloads::runs_pods(object) && ready < all {
            true => Health::Progressing(format!("{ready} of {all} pods ready")),
            false => Health::Healthy,
        }
    }

    pub fn note(self) -> &'static str {
        match self {
            Self::Paused => "its rollout is paused, so its pods may not be what git says until it goes on",
            Self::Suspended => "it is suspended or paused, so its controller does not act on what git says",
            Self::OnDelete => "its update strategy is OnDelete, so some pods stay as they were until they are deleted",
            Self::Partition => "the pods below its partition stay as they were",
            Self::Switchover => "its update waits for someone to switch the primary over",
            Self::FirstConsumer => "the claim gets its volume when a pod first uses it",
        }
    }
}
