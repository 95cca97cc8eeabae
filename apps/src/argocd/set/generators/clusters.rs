//! The `clusters` generator, which knows only the cluster that croft is in.

use croft_manifests::app::Twin;
use serde_json::{Map, Value, json};

use super::Generators;
use crate::argocd::secrets::{self, THIS_CLUSTER_NAME, THIS_CLUSTER_URL};
use crate::argocd::set::parameters::{Parameters, of_document, with_values};
use crate::argocd::set::selector::Selector;
use crate::argocd::template::normalized;
use crate::reader::{Fields, Refused};

pub(super) fn run(
    clusters: &Fields,
    Generators { context, style }: Generators<'_, '_>,
) -> Result<Vec<Parameters>, Refused> {
    let (selector, secret) = (Selector::read(&clusters.map("selector")), secrets::this_cluster(clusters, context)?);
    if secret.is_none() && !selector.is_empty() {
        let remedy = format!("commit its cluster Secret, with `server: {THIS_CLUSTER_URL}`, or use a `list` generator");
        return Err(clusters.refuse("selector", "needs this cluster's labels, which are not in git", &remedy));
    }
    if clusters.flag("flatList") == Some(true) {
        return Err(clusters.refuse("flatList", "needs all clusters, which are not known", "use a `list` generator"));
    }
    clusters.warn("", "gives no cluster but this one", "install croft in each of the others");
    clusters.pass(&["values"]);
    let value = |key| secret.as_ref().and_then(|secret| secrets::value(secret, key));
    let name = value("name").unwrap_or_else(|| THIS_CLUSTER_NAME.to_owned());
    let (server, project) = (THIS_CLUSTER_URL, value("project").unwrap_or_default());
    let cluster = json!({"name": name, "nameNormalized": normalized(&name), "server": server, "project": project});
    let mut cluster = Twin::plain(cluster);
    if let Some(secret) = &secret {
        cluster = cluster.zip(secret.twin()).map(|(mut cluster, secret)| {
            let marks = ["labels", "annotations"].map(|key| Some((key, secret["metadata"].get(key)?.clone())));
            cluster["metadata"] = Value::from_iter(marks.into_iter().flatten());
            cluster
        });
    }
    if !selector.matches(cluster.real()["metadata"]["labels"].as_object().unwrap_or(&Map::new())) {
        return Ok(Vec::new());
    }
    Ok(vec![with_values(clusters, cluster.map(|cluster| of_document(cluster, style)), style)?])
}
