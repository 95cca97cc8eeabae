//! A chart's reads of the cluster, within the scope.

use croft_config::Scope;
use croft_manifests::release::{Answer, Query};
use serde_json::{Value, json};

use super::records::RECORD_LABEL;
use crate::api::{AccessError, Cluster, Discovery};
use crate::model::key::{Collection, group_of};
use crate::model::state::STATE_LABEL;

pub(super) async fn look_up(
    cluster: &Cluster,
    discovery: &mut Discovery,
    scope: &Scope,
    query: &Query,
) -> Result<Answer, AccessError> {
    discovery.learn([query.api_version.as_str()]).await;
    let Some(resource) = discovery.find(&query.api_version, &query.kind)? else { return Ok(Answer::Nothing) };
    let namespaces = match (query.namespace.as_deref(), scope.namespaces()) {
        _ if !resource.namespaced => vec![None],
        (Some(namespace), _) => vec![Some(namespace)],
        (None, _) if query.name.is_some() => return Ok(Answer::Nothing),
        (None, Some(all)) => all.iter().map(|namespace| Some(namespace.as_str())).collect(),
        (None, None) => vec![None],
    };
    let is_everywhere = resource.namespaced && namespaces == [None];
    if let Some(refusal) =
        namespaces.iter().filter(|_| !is_everywhere).find_map(|namespace| scope.check(*namespace).err())
    {
        return Ok(Answer::OutOfScope(refusal.to_string()));
    }
    let visible = |mut object: Value| {
        let metadata = object.as_object_mut()?.get_mut("metadata")?.as_object_mut()?;
        metadata.remove("managedFields");
        // These change with every sync, and a record holds all of another chart's secrets.
        let is_crofts = [RECORD_LABEL, STATE_LABEL].iter().any(|label| !object["metadata"]["labels"][label].is_null());
        (object["apiVersion"], object["kind"]) = (json!(query.api_version), json!(query.kind));
        (!is_crofts).then_some(object)
    };
    let mut items = Vec::new();
    for namespace in namespaces {
        if let Some(name) = &query.name {
            let key = Collection::new((group_of(&query.api_version), &query.kind), namespace).key(name);
            return Ok(cluster.get(&resource, &key).await?.and_then(visible).map_or(Answer::Nothing, Answer::Found));
        }
        items.extend(cluster.list(&resource, namespace, |all| all, visible).await?.0);
    }
    Ok(Answer::Found(
        json!({"apiVersion": query.api_version, "kind": format!("{}List", query.kind), "metadata": {}, "items": items}),
    ))
}
