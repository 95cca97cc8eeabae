//! Checking the account's rights before they are missed.

use std::collections::{BTreeMap, BTreeSet};

use croft_config::Scope;

use super::{Members, Observed};
use crate::api::{ApiError, Cluster, Need, OBJECT_VERBS, Resource, config_maps};
use crate::model::problem::{Problem, Reason};

/// A namespace, a group and a resource.
type Place = (Option<String>, String, String);

/// The last check, and what it covered.
#[derive(Default)]
pub struct RightsCheck {
    checked: BTreeSet<Place>,
    notes: Vec<Problem>,
}

impl RightsCheck {
    /// Each right that the settings or the kinds in use call for and the account lacks, with the rule to add.
    /// These are notes: what a missing right actually stops is reported as a problem of that object.
    pub async fn missing(
        &mut self,
        cluster: &Cluster,
        observed: &Observed,
        scope: &Scope,
        members: Members,
    ) -> Vec<Problem> {
        let home = Some(cluster.instance.namespace.as_str());
        let mut needs = BTreeMap::<_, (Resource, BTreeSet<&'static str>)>::new();
        let mut add = |resource: Resource, namespace: Option<&str>, verbs: &[&'static str]| {
            let id = (namespace.map(str::to_owned), resource.group().to_owned(), resource.plural.clone());
            let verbs = verbs.iter().filter(|verb| **verb != "watch" || members == Members::Watched);
            needs.entry(id).or_insert((resource, BTreeSet::new())).1.extend(verbs);
        };
        for (collection, resource) in &observed.resources {
            add(Resource::clone(resource), collection.namespace(), &OBJECT_VERBS);
        }
        // A namespace that git does not use yet is tried with the commonest kind.
        let is_used =
            |namespace: &&String| observed.resources.keys().any(|collection| collection.namespace() == Some(namespace));
        for namespace in scope.namespaces().into_iter().flatten().filter(|namespace| !is_used(namespace)) {
            add(config_maps(), Some(namespace), &OBJECT_VERBS);
        }
        if members == Members::Watched {
            add(Resource::built_in("v1", "events"), home, &["create"]);
        }
        if self.notes.is_empty() && needs.keys().all(|id| self.checked.contains(id)) {
            return Vec::new();
        }
        // While the API server is down, the last answer stands.
        if let Ok(notes) = lacking(cluster, &needs).await {
            *self = Self { checked: needs.into_keys().collect(), notes };
        }
        self.notes.clone()
    }
}

async fn lacking(
    cluster: &Cluster,
    needs: &BTreeMap<Place, (Resource, BTreeSet<&'static str>)>,
) -> Result<Vec<Problem>, ApiError> {
    let mut notes = Vec::new();
    for ((namespace, ..), (resource, verbs)) in needs {
        let need = |verb| Need::new(verb, resource, namespace.as_deref());
        let mut lacking = Vec::new();
        for verb in OBJECT_VERBS.into_iter().filter(|verb| verbs.contains(verb)) {
            if !cluster.rights.allows(&need(verb)).await? {
                lacking.push(verb);
            }
        }
        if let Some(&first) = lacking.first() {
            let denial = cluster.rights.denial(need(first), lacking).await;
            notes.push(Problem::new(Reason::MissingRights, denial.to_string()));
        }
    }
    Ok(notes)
}
