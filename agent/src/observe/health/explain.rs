//! Why a workload is not healthy, from its pods and from Events. All reads stay in its namespace.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::fields::Fields;
use super::{cause, workloads};
use crate::api::{Api, Request, escape};

const LONGEST_RECOVERY: SignedDuration = SignedDuration::from_mins(5);

/// The cause behind a verdict of [`assess`](super::assess), if one can be found. Needs the right to list pods.
pub async fn explain(api: &Api, object: &Value) -> Option<String> {
    if workloads::cannot_create(object).is_some() {
        return None;
    }
    let pods = match (object.group(), object.text("/kind")) {
        ("apps", _) | ("batch", "Job") | ("", "ReplicationController") => unready_pods(api, object).await?,
        ("", "Pod") if cause::of_pod(object).is_none() => return without_cause(api, object).await,
        ("", "PersistentVolumeClaim" | "Service") => Vec::new(),
        _ => return None,
    };
    let Some(pod) = pods.iter().find(|pod| cause::of_pod(pod).is_some()).or(pods.first()) else {
        // Only a ReplicaSet tells of a full quota in its status; the other controllers send an Event.
        return last_warning(api, object).await;
    };
    let cause = match cause::of_pod(pod) {
        Some(cause) => Some(cause),
        None => without_cause(api, pod).await,
    };
    let name = pod.name();
    match (blocks_rollout(object, pod), cause) {
        (true, cause) => Some(format!(
            "the old pod {name} blocks the rollout: {}. A StatefulSet does not replace a pod that is not ready: \
             run `kubectl -n {} delete pod {name}`",
            cause.as_deref().unwrap_or("it is not ready"),
            pod.text("/metadata/namespace"),
        )),
        (false, cause) => Some(format!("{} (pod {name})", cause?)),
    }
}

/// Whether a workload that once was healthy is broken, and not just scaling or restarting: a container of it
/// crashes or cannot start, or it has lacked a pod for minutes.
pub async fn has_broken(api: Option<&Api>, workload: &Value, now: Timestamp) -> bool {
    let is_long_false = |object: &Value, condition| {
        let since = object.condition_if(condition, "False").and_then(|c| c.text("/lastTransitionTime").parse().ok());
        since.is_some_and(|since| now.duration_since(since) > LONGEST_RECOVERY)
    };
    let is_broken = |pod: &Value| {
        cause::of_containers(pod).is_some() || is_long_false(pod, "Ready") || is_long_false(pod, "PodScheduled")
    };
    if is_long_false(workload, "Available") || is_long_false(workload, "Ready") {
        return true;
    }
    match api.filter(|_| workload.group() == "apps") {
        Some(api) => unready_pods(api, workload).await.is_some_and(|pods| pods.iter().any(is_broken)),
        None => false,
    }
}

/// A volume that cannot be mounted and a failing probe show only in Events.
async fn without_cause(api: &Api, pod: &Value) -> Option<String> {
    match (cause::unready_container(pod), last_warning(api, pod).await) {
        (Some(unready), Some(warning)) => Some(format!("{unready}: {warning}")),
        (unready, warning) => unready.or(warning),
    }
}

fn blocks_rollout(workload: &Value, pod: &Value) -> bool {
    let wanted = workload.text("/status/updateRevision");
    workload.text("/kind") == "StatefulSet"
        && workload.text("/spec/podManagementPolicy") != "Parallel"
        && workload.count("/spec/updateStrategy/rollingUpdate/partition") == 0
        && !wanted.is_empty()
        && pod.text("/metadata/labels/controller-revision-hash") != wanted
}

/// The workload's pods that are not ready, newest first and cut down to what a cause is made from.
async fn unready_pods(api: &Api, workload: &Value) -> Option<Vec<Value>> {
    let request = Request::list(&collection(workload, "pods")).query("labelSelector", &selector(workload)?);
    let keep = |pod: Value| {
        let fine = pod.condition_if("Ready", "True").is_some() || pod.text("/status/phase") == "Succeeded";
        (!fine && !pod.is_terminating() && belongs_to(&pod, workload)).then(|| {
            let mut metadata = pod["metadata"].clone();
            metadata.as_object_mut().map(|fields| fields.remove("managedFields"));
            json!({ "metadata": metadata, "status": pod["status"] })
        })
    };
    let listed = api.list(&request, keep).await;
    let (mut pods, _) = listed.inspect_err(|error| tracing::debug!("cannot list pods: {error}")).ok()?;
    pods.sort_by(|a, b| b.text("/metadata/creationTimestamp").cmp(a.text("/metadata/creationTimestamp")));
    Some(pods)
}

/// Selectors may overlap, so the owner decides.
fn belongs_to(pod: &Value, workload: &Value) -> bool {
    pod.items("/metadata/ownerReferences").iter().any(|owner| match workload.text("/kind") {
        // A ReplicaSet is named after its Deployment, cut to fit, and the hash of its template.
        "Deployment" => {
            let stem = owner.text("/name").rsplit_once('-').map_or("", |(stem, _)| stem);
            let cut = stem.len() > 200 && workload.name().starts_with(stem);
            owner.text("/kind") == "ReplicaSet" && (stem == workload.name() || cut)
        }
        _ => owner.text("/uid") == workload.text("/metadata/uid"),
    })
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

/// The newest Event of an object, if it is a warning or says what a claim waits for.
async fn last_warning(api: &Api, object: &Value) -> Option<String> {
    if !may_list_events(api, object.text("/metadata/namespace")).await {
        return None;
    }
    let about = format!("involvedObject.uid={}", object.text("/metadata/uid"));
    let request = Request::list(&collection(object, "events")).query("fieldSelector", &about);
    // croft's own Events would only repeat the verdict.
    let keep = |event: Value| Some(event).filter(|event| event.text("/source/component") != "croft");
    let (events, _) = api.list(&request, keep).await.ok()?;
    let is_warning = |event: &Value| event.text("/type") == "Warning";
    let newest = events.iter().max_by_key(|event| (event.text("/lastTimestamp"), is_warning(event)))?;
    (is_warning(newest) || object.text("/kind") == "PersistentVolumeClaim").then(|| newest.account(""))
}

async fn may_list_events(api: &Api, namespace: &str) -> bool {
    let review =
        json!({ "spec": { "resourceAttributes": { "namespace": namespace, "verb": "list", "resource": "events" } } });
    let request = Request::create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review).unfenced();
    api.send::<Value>(&request).await.is_ok_and(|answer| answer["status"]["allowed"] == true)
}

fn collection(beside: &Value, resource: &str) -> String {
    format!("/api/v1/namespaces/{}/{resource}", escape(beside.text("/metadata/namespace")))
}

#[cfg(test)]
mod tests {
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
        let pod = |owner| json!({ "metadata": { "ownerReferences": [{ "kind": "ReplicaSet", "name": owner }] } });
        assert!(belongs_to(&pod("web-5d8f"), &web));
        assert!(!belongs_to(&pod("web-canary-5d8f"), &web));
    }
}
