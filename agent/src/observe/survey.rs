//! One look at the members and their health, for whoever has no commit to compare them with.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;
use serde_json::Value;

use super::health::{Diagnosis, Health, Reading, diagnose, has_health, with_pods};
use crate::api::{AccessError, Cluster, Discovery, Request};
use crate::model::key::{Collection, Key};
use crate::model::live::{Live, Meta};
use crate::model::marks::HELM_HOOK;

/// Each diagnosis costs a list of pods.
const MOST_DIAGNOSED: usize = 10;

#[derive(Default)]
pub struct Survey {
    pub members: Vec<(Key, Health)>,
    pub unread: Vec<(Collection, AccessError)>,
    /// The members that a fault keeps from becoming healthy.
    pub stuck: Vec<Key>,
    /// Of the members that are not healthy, those that a chart has made as hooks.
    pub chart_hooks: Vec<Key>,
    /// What each workload runs.
    pub images: HashMap<Key, Vec<String>>,
    diagnosed: usize,
}

impl Survey {
    /// `was_healthy` says whether the agent saw the rollout end.
    pub async fn take(cluster: &Cluster, collections: &BTreeSet<Collection>, was_healthy: bool) -> Self {
        let (mut survey, mut discovery) = (Self::default(), Discovery::new(cluster.api.clone()));
        for collection in collections {
            if let Err(error) = survey.read(cluster, &mut discovery, collection, was_healthy).await {
                survey.unread.push((collection.clone(), error));
            }
        }
        survey
    }

    async fn read(
        &mut self,
        cluster: &Cluster,
        discovery: &mut Discovery,
        collection: &Collection,
        was_healthy: bool,
    ) -> Result<(), AccessError> {
        let Some(resource) = discovery.find_any(collection).await? else { return Ok(()) };
        let narrow = |request: Request| {
            let members = request.labelled(&cluster.instance.selector());
            if has_health(collection) || &*collection.kind == "CronJob" { members } else { members.metadata_only() }
        };
        let read = |mut object: Value| {
            let live = Live::new(collection, Meta::deserialize(&object["metadata"]).ok()?, &cluster.instance);
            self.images.extend(images(&object).map(|images| (live.key.clone(), images)));
            let Reading { key, health, .. } = Reading::of_item(collection, &resource, &mut object);
            live.is_member().then(|| (key, (health != Health::Healthy).then_some(object), health))
        };
        for (key, unwell, health) in cluster.list(&resource, collection.namespace(), narrow, read).await?.0 {
            let mut diagnosis = Diagnosis::default();
            if let Some(object) = unwell {
                self.diagnosed += 1;
                self.chart_hooks.extend(object["metadata"]["annotations"][HELM_HOOK].is_string().then(|| key.clone()));
                let pods = with_pods(cluster, key.namespace().filter(|_| self.diagnosed <= MOST_DIAGNOSED)).await;
                diagnosis = diagnose(pods, &object, was_healthy).await;
            }
            self.stuck.extend(diagnosis.is_stuck.then(|| key.clone()));
            self.members.push((key, health.judged(&diagnosis, None)));
        }
        Ok(())
    }
}

/// Of the containers of a pod, a pod template or a Job template, each once.
fn images(object: &Value) -> Option<Vec<String>> {
    let specs = ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];
    let spec = specs.iter().filter_map(|pointer| object.pointer(pointer)).find(|spec| spec["containers"].is_array())?;
    let containers = ["containers", "initContainers"].iter().filter_map(|list| spec[list].as_array()).flatten();
    let mut seen = BTreeSet::new();
    Some(
        containers
            .filter_map(|one| one["image"].as_str())
            .filter(|image| seen.insert(*image))
            .map(Into::into)
            .collect(),
    )
}
