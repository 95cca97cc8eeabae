//! Why a workload is not healthy, from its pods and from Events. All reads stay in its namespace.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Event, Pod, PodStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde_json::Value;

use super::fields::Fields;
use super::pod::{self, text};
use super::workloads;
use crate::api::{Cluster, Need, Request, Resource};

const LONGEST_RECOVERY: SignedDuration = SignedDuration::from_mins(5);

/// A pod, cut down to what a cause is made from.
type UnreadyPod = (ObjectMeta, PodStatus);

/// What its pods and Events tell of an object that is not healthy.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diagnosis {
    pub cause: Option<String>,
    /// Whether the cause is a fault, and not a step that every rollout takes.
    pub is_stuck: bool,
    /// Whether it was healthy, and is now failing rather than scaling or restarting.
    pub has_broken: bool,
}

/// Without `pods`, only the object itself is looked at.
pub async fn diagnose(pods: Option<&Cluster>, object: &Value, was_healthy: bool) -> Diagnosis {
    // The verdict itself tells these causes.
    let shows_a_fault = workloads::cannot_create(object).is_some()
        || ((object.group(), object.text("/kind")) == ("", "Pod") && pod::cause(&pod::status_of(object)).is_some());
    let found = match pods {
        Some(cluster) if !shows_a_fault => explain(cluster, object).await,
        _ => None,
    };
    let (cause, is_stuck) = found.map_or((None, shows_a_fault), |(cause, is_fault)| (Some(cause), is_fault));
    Diagnosis { cause, is_stuck, has_broken: was_healthy && has_broken(pods, object, Timestamp::now()).await }
}

/// `cluster`, if it may list the pods of `namespace`.
pub async fn with_pods<'a>(cluster: &'a Cluster, namespace: Option<&str>) -> Option<&'a Cluster> {
    let pods = Need::new("list", &Resource::built_in("v1", "pods"), Some(namespace?));
    cluster.rights.allows(&pods).await.unwrap_or(false).then_some(cluster)
}

/// The cause behind a verdict of [`assess`](super::assess), if one can be found, and whether it is a fault.
/// Needs the right to list pods.
async fn explain(cluster: &Cluster, object: &Value) -> Option<(String, bool)> {
    let (namespace, uid, kind) =
        (object.text("/metadata/namespace"), object.text("/metadata/uid"), object.text("/kind"));
    let pods = match (object.group(), kind) {
        ("apps", _) | ("batch", "Job") | ("", "ReplicationController") => unready_pods(cluster, object).await?,
        ("", "Pod") => return Some((cause_in_events(cluster, namespace, uid, &pod::status_of(object)).await?, false)),
        ("", "PersistentVolumeClaim" | "Service") => Vec::new(),
        _ => return None,
    };
    let Some((meta, status)) = pods.iter().find(|(_, status)| pod::cause(status).is_some()).or(pods.first()) else {
        // Only a ReplicaSet tells of a full quota in its status; the other controllers send an Event.
        // What a claim waits for is told in an Event that is no warning.
        let event = newest_event(cluster, namespace, uid).await?;
        return (is_warning(&event) || kind == "PersistentVolumeClaim").then(|| (message(&event), is_warning(&event)));
    };
    let (cause, is_fault) = match pod::cause(status) {
        Some(cause) => (Some(cause), true),
        None => (cause_in_events(cluster, namespace, text(&meta.uid), status).await, false),
    };
    let name = text(&meta.name);
    let cause = match (blocks_rollout(object, meta), cause) {
        (true, cause) => format!(
            "the old pod {name} blocks the rollout: {}. A StatefulSet does not replace a pod that is not ready: \
             run `kubectl -n {namespace} delete pod {name}`",
            cause.as_deref().unwrap_or("it is not ready"),
        ),
        (false, cause) => format!("{} (pod {name})", cause?),
    };
    Some((cause, is_fault))
}

/// Whether a workload that once was healthy is broken, and not just scaling or restarting: a container of it
/// crashes or cannot start, or it has lacked a pod for minutes. Without `cluster`, no pod is read.
async fn has_broken(cluster: Option<&Cluster>, workload: &Value, now: Timestamp) -> bool {
    let is_long_ago = |since: Timestamp| now.duration_since(since) > LONGEST_RECOVERY;
    let false_since = |kind| workload.condition_if(kind, "False")?.text("/lastTransitionTime").parse().ok();
    if ["Available", "Ready"].into_iter().filter_map(false_since).any(is_long_ago) {
        return true;
    }
    let is_broken = |(_, status): &UnreadyPod| {
        let false_since = |kind| Some(pod::condition_if(status, kind, "False")?.last_transition_time.as_ref()?.0);
        pod::cause_in_containers(status).is_some()
            || ["Ready", "PodScheduled"].into_iter().filter_map(false_since).any(is_long_ago)
    };
    match cluster.filter(|_| workload.group() == "apps") {
        Some(cluster) => unready_pods(cluster, workload).await.is_some_and(|pods| pods.iter().any(is_broken)),
        None => false,
    }
}

/// A volume that cannot be mounted and a failing probe show only in Events.
async fn cause_in_events(cluster: &Cluster, namespace: &str, uid: &str, status: &PodStatus) -> Option<String> {
    let warning = newest_event(cluster, namespace, uid).await.filter(is_warning).as_ref().map(message);
    match (pod::unready_container(status), warning) {
        (Some(unready), Some(warning)) => Some(format!("{unready}: {warning}")),
        (unready, warning) => unready.or(warning),
    }
}

fn blocks_rollout(workload: &Value, pod: &ObjectMeta) -> bool {
    let wanted = workload.text("/status/updateRevision");
    let revision = pod.labels.as_ref().and_then(|labels| labels.get("controller-revision-hash"));
    workload.text("/kind") == "StatefulSet"
        && workload.text("/spec/podManagementPolicy") != "Parallel"
        && workload.count("/spec/updateStrategy/rollingUpdate/partition") == 0
        && !wanted.is_empty()
        && revision.is_none_or(|revision| revision != wanted)
}

/// The workload's pods that are not ready, newest first.
async fn unready_pods(cluster: &Cluster, workload: &Value) -> Option<Vec<UnreadyPod>> {
    let (namespace, selector) = (workload.text("/metadata/namespace"), selector(workload)?);
    let keep = |Pod { metadata, status, .. }| {
        let status = status.unwrap_or_default();
        let fine = pod::condition_if(&status, "Ready", "True").is_some() || text(&status.phase) == "Succeeded";
        let is_its_own = metadata.owner_references.iter().flatten().any(|owner| leads_to(owner, workload));
        (!fine && metadata.deletion_timestamp.is_none() && is_its_own)
            .then_some((ObjectMeta { managed_fields: None, ..metadata }, status))
    };
    let listed = cluster.list(&Resource::of::<Pod>(), Some(namespace), |all| all.labelled(&selector), keep).await;
    let (mut pods, _) = listed.inspect_err(|error| tracing::debug!("cannot list pods: {error}")).ok()?;
    pods.sort_by(|(a, _), (b, _)| b.creation_timestamp.cmp(&a.creation_timestamp));
    Some(pods)
}

/// Whether a pod with this owner is the workload's. Selectors may overlap, so the owner decides.
fn leads_to(owner: &OwnerReference, workload: &Value) -> bool {
    match workload.text("/kind") {
        // A ReplicaSet is named after its Deployment, cut to fit, and the hash of its template.
        "Deployment" => {
            let stem = owner.name.rsplit_once('-').map_or("", |(stem, _)| stem);
            let cut = stem.len() > 200 && workload.name().starts_with(stem);
            owner.kind == "ReplicaSet" && (stem == workload.name() || cut)
        }
        _ => owner.uid == workload.text("/metadata/uid"),
    }
}

/// The workload's selector as a query, or `None` if that would select every pod.
fn selector(workload: &Value) -> Option<String> {
    let selector = workload.pointer("/spec/selector")?;
    let labels = if workload.group().is_empty() { selector } else { &selector["matchLabels"] };
    let labels = labels.as_object().into_iter().flatten().map(|(key, value)| format!("{key}={}", value.text("")));
    let expressions = selector.items("/matchExpressions").iter().map(|expression| {
        let key = expression.text("/key");
        let values = expression.items("/values").iter().map(|value| value.text("")).collect::<Vec<_>>().join(",");
        match expression.text("/operator") {
            "In" => format!("{key} in ({values})"),
            "NotIn" => format!("{key} notin ({values})"),
            "DoesNotExist" => format!("!{key}"),
            _ => key.to_owned(),
        }
    });
    Some(labels.chain(expressions).collect::<Vec<_>>().join(",")).filter(|query| !query.is_empty())
}

async fn newest_event(cluster: &Cluster, namespace: &str, uid: &str) -> Option<Event> {
    let about = |all: Request| all.query("fieldSelector", &format!("involvedObject.uid={uid}"));
    // croft's own Events would only repeat the verdict.
    let is_foreign = |event: &Event| event.source.as_ref().is_none_or(|source| text(&source.component) != "croft");
    let keep = |event: Event| Some(event).filter(is_foreign);
    let (events, _) = cluster.list(&Resource::of::<Event>(), Some(namespace), about, keep).await.ok()?;
    events.into_iter().max_by_key(|event| (event.last_timestamp.clone(), is_warning(event)))
}

fn is_warning(event: &Event) -> bool {
    text(&event.type_) == "Warning"
}

fn message(event: &Event) -> String {
    pod::message_or_reason(&event.message, &event.reason)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_selector_becomes_a_query_and_never_selects_everything() {
        let expressions = json!([
            { "key": "a", "operator": "In", "values": ["1", "2"] },
            { "key": "b", "operator": "NotIn", "values": ["3"] },
            { "key": "c", "operator": "Exists" },
            { "key": "d", "operator": "DoesNotExist" },
        ]);
        let query = |chosen| selector(&json!({ "apiVersion": "apps/v1", "spec": { "selector": chosen } }));
        let full = query(json!({ "matchLabels": { "app": "web" }, "matchExpressions": expressions }));
        assert_eq!(full.as_deref(), Some("app=web,a in (1,2),b notin (3),c,!d"));
        assert_eq!(query(json!({})), None);
    }

    #[tokio::test]
    async fn without_pods_a_workload_is_broken_once_it_has_been_unavailable_for_minutes() {
        let condition = json!({ "type": "Available", "status": "False", "lastTransitionTime": "2026-01-01T10:00:00Z" });
        let workload = json!({ "apiVersion": "apps/v1", "status": { "conditions": [condition] } });
        assert!(!has_broken(None, &workload, "2026-01-01T10:01:00Z".parse().unwrap()).await);
        assert!(has_broken(None, &workload, "2026-01-01T10:06:00Z".parse().unwrap()).await);
    }

    #[test]
    fn a_pod_of_a_deployment_with_a_longer_name_is_not_ours() {
        let web = json!({ "kind": "Deployment", "metadata": { "name": "web" } });
        let owner = |name: &str| OwnerReference { kind: "ReplicaSet".into(), name: name.into(), ..Default::default() };
        assert!(leads_to(&owner("web-5d8f"), &web));
        assert!(!leads_to(&owner("web-canary-5d8f"), &web));
    }
}
