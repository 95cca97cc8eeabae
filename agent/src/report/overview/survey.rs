//! The members as they are now, with their health.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{AccessError, Cluster, Discovery, Need, Request, Resource};
use crate::model::key::Collection;
use crate::model::live::{Live, Meta};
use crate::model::problem::{Problem, Reason};
use crate::model::state::OverallHealth;
use crate::observe::health::{self, Health};

/// Each explanation costs a list of pods.
const MOST_EXPLAINED: usize = 10;

/// One member.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    pub object: String,
    pub health: OverallHealth,
    pub message: Option<String>,
}

#[derive(Default)]
pub(super) struct Survey {
    pub rows: Vec<Row>,
    pub unread: Vec<Problem>,
    explained: usize,
    /// Whether the agent saw the rollout end. It no longer watches, so no timeout of its own will follow.
    was_healthy: bool,
}

/// Reads every collection if `all`, and else those whose kind has a health.
pub(super) async fn take(
    cluster: &Cluster,
    collections: &BTreeSet<Collection>,
    all: bool,
    was_healthy: bool,
) -> Survey {
    let (mut survey, mut discovery) =
        (Survey { was_healthy, ..Survey::default() }, Discovery::new(cluster.api.clone()));
    for collection in collections.iter().filter(|collection| all || has_health(collection)) {
        if let Err(error) = survey.read(cluster, &mut discovery, collection).await {
            survey
                .unread
                .push(Problem::new(Reason::Warning, format!("cannot be shown: {}", unread(&error))).about(collection));
        }
    }
    survey
}

/// A denial's own text is about the agent's account, and this is the reader's.
fn unread(error: &AccessError) -> String {
    match error {
        AccessError::Denied(need) => format!("you may not {} {}", need.verb, need.resource),
        AccessError::Api(error) => error.to_string(),
    }
}

fn has_health(collection: &Collection) -> bool {
    health::has_health(&collection.group, &collection.kind)
}

impl Survey {
    async fn read(
        &mut self,
        cluster: &Cluster,
        discovery: &mut Discovery,
        collection: &Collection,
    ) -> Result<(), AccessError> {
        let Some(resource) = discovery.find_any(collection).await? else { return Ok(()) };
        let narrow = |request: Request| {
            let members = request.labelled(&cluster.instance.selector());
            if has_health(collection) { members } else { members.metadata_only() }
        };
        let judge = |mut object: Value| {
            let live = Live::new(collection, Meta::deserialize(&object["metadata"]).ok()?, &cluster.instance);
            (object["apiVersion"], object["kind"]) = (resource.api_version.as_str().into(), (*collection.kind).into());
            let health = health::assess(&object);
            live.is_member().then(|| (live.key, (health != Health::Healthy).then_some(object), health))
        };
        for (key, unwell, health) in cluster.list(&resource, collection.namespace(), narrow, judge).await?.0 {
            let (mut health, mut message) = match health {
                Health::Healthy => (OverallHealth::Healthy, None),
                Health::Progressing(message) => (OverallHealth::Progressing, Some(message)),
                Health::Failed(message) => (OverallHealth::Unhealthy, Some(message)),
            };
            if let (Some(object), Some(message)) = (unwell, &mut message) {
                let pods = self.may_ask_pods(cluster, collection).await.then_some(cluster);
                if let Some(cluster) = pods {
                    *message = health::with_cause(message, health::explain(cluster, &object).await.as_deref());
                }
                if self.was_healthy && health::has_broken(pods, &object, jiff::Timestamp::now()).await {
                    health = OverallHealth::Unhealthy;
                }
            }
            self.rows.push(Row { object: key.to_string(), health, message });
        }
        Ok(())
    }

    async fn may_ask_pods(&mut self, cluster: &Cluster, collection: &Collection) -> bool {
        self.explained += 1;
        let pods = Need::new("list", &Resource::built_in("v1", "pods"), collection.namespace());
        self.explained <= MOST_EXPLAINED
            && pods.namespace.is_some()
            && cluster.rights.allows(&pods).await.unwrap_or(false)
    }

    pub(super) fn health(&self) -> OverallHealth {
        let occurs = |health: &OverallHealth| self.rows.iter().any(|row| row.health == *health);
        let rest = if self.unread.is_empty() { OverallHealth::Healthy } else { OverallHealth::Unknown };
        [OverallHealth::Unhealthy, OverallHealth::Progressing].into_iter().find(occurs).unwrap_or(rest)
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = Problem> {
        self.rows.iter().filter_map(|row| {
            let reason = if row.health == OverallHealth::Unhealthy { Reason::Unhealthy } else { Reason::Progressing };
            Some(Problem::new(reason, row.message.clone()?).about(&row.object))
        })
    }
}
