//! The workloads whose replicas are an autoscaler's to set.

use serde_json::Value;

use crate::api::{AccessError, Cluster, Resource};
use crate::desired::scale_target;
use crate::model::key::Key;

/// What the autoscalers of a namespace scale.
pub async fn autoscaled(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Key>, AccessError> {
    let resource = Resource::built_in("autoscaling/v2", "horizontalpodautoscalers");
    let target = |autoscaler: Value| scale_target(&autoscaler, namespace);
    Ok(cluster.list(&resource, namespace, |all| all, target).await?.0)
}
