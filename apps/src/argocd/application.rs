//! An `Application`.

use croft_manifests::app::{AppPolicy, Build};
use serde_json::json;

use super::secrets::{self, THIS_CLUSTER_NAME, THIS_CLUSTER_URL};
use super::text::{entries, merge_patch};
use super::{differences, policy, source};
use crate::reader::{Context, Fields, Recipe, Refused};

pub(super) fn read<'a>(
    instruction: &Fields,
    spec: &Fields,
    context: &dyn Context<'a>,
    policy: &mut AppPolicy,
) -> Result<Vec<Recipe<'a>>, Refused> {
    policy::read(instruction, spec, policy);
    let ignores = differences::read(spec, policy);
    instruction.accept(&["operation"]);
    spec.accept(&["revisionHistoryLimit"]);
    spec.pass(&["info"]);
    if spec.has("sourceHydrator") {
        return Err(spec.refuse("sourceHydrator", "is not supported", "write its `drySource` as `source`"));
    }
    let destination = spec.map("destination");
    check_cluster(&destination, context)?;
    let namespace = destination.text("namespace").unwrap_or(context.default_namespace());
    let mut recipes = source::recipes(spec, namespace, context)?;
    recipes.extend(managed_namespace(&spec.at("syncPolicy"), &destination));
    for recipe in &mut recipes {
        (recipe.namespace, recipe.ignores) = (Some(namespace.to_owned()), ignores.clone());
    }
    Ok(recipes)
}

/// As in Argo CD, it needs `CreateNamespace`, gives way to a Namespace of the app's own, and is never deleted.
fn managed_namespace<'a>(sync: &Fields, destination: &Fields) -> Option<Recipe<'a>> {
    let metadata = sync.map("managedNamespaceMetadata");
    let marks = [entries(&metadata, "labels"), entries(&metadata, "annotations")];
    if marks.iter().all(Vec::is_empty) {
        return None;
    }
    let creates = sync.texts("syncOptions").contains(&"CreateNamespace=true");
    let Some(name) = destination.text("namespace").filter(|_| creates) else {
        metadata.accept(&[""]);
        return None;
    };
    let namespace = metadata.content().map(|mut metadata| {
        merge_patch(&mut metadata, &json!({"name": name, "annotations": {"croft.sync/prune": "false"}}));
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    });
    Some(Recipe { is_addition: true, ..Recipe::new(None, Build::Objects(vec![namespace])) })
}

fn check_cluster(destination: &Fields, context: &dyn Context<'_>) -> Result<(), Refused> {
    let another = |key, own| {
        let message = format!("is {}, another cluster, which is not supported", destination.shown(key));
        destination.refuse(key, &message, &format!("install croft in that cluster, and write {own}"))
    };
    match (destination.text("server"), destination.text("name")) {
        (None, None) => {
            Err(destination.refuse("", "names no cluster", &format!("give it `server: {THIS_CLUSTER_URL}`")))
        }
        (Some(_), Some(_)) => Err(destination.refuse("name", "is set beside `server`", "keep one of the two")),
        (Some(server), None) if secrets::is_this_cluster(server) => Ok(()),
        (Some(_), None) => Err(another("server", THIS_CLUSTER_URL)),
        (None, Some(THIS_CLUSTER_NAME)) => Ok(()),
        (None, Some(name)) => {
            let own = secrets::this_cluster(destination, context)?.and_then(|secret| secrets::value(&secret, "name"));
            if own.as_deref() == Some(name) { Ok(()) } else { Err(another("name", THIS_CLUSTER_NAME)) }
        }
    }
}
