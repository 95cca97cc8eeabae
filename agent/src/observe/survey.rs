//! One look at the members and their health, for whoever has no commit to compare them with.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::health::{Diagnosis, Health, LONGEST_HOLD, Reading, Recollection, Rules, diagnose, has_health, with_pods};
use crate::api::{AccessError, Cluster, Discovery, Request};
use crate::model::key::{Collection, Key};
use crate::model::live::{Live, Meta};
use crate::model::marks::HELM_HOOK;
use crate::model::problem::{Problem, Reason};
use crate::model::state::{OverallHealth, State, Status, Token};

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
    /// The members that the state lists as broken, and whose status has changed too lately to say that they have recovered.
    pub unsteady: Vec<Key>,
    diagnosed: usize,
}

impl Survey {
    pub async fn take(cluster: &Cluster, collections: &BTreeSet<Collection>, state: &State) -> Self {
        let (mut survey, mut discovery) = (Self::default(), Discovery::new(cluster.api.clone()));
        let known = Recollection::of(state);
        for collection in collections {
            if let Err(error) = survey.read(cluster, &mut discovery, collection, &known, &state.status).await {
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
        known: &Recollection,
        stored: &Status,
    ) -> Result<(), AccessError> {
        let Some(resource) = discovery.find_any(collection).await? else { return Ok(()) };
        let narrow = |request: Request| {
            let members = request.labelled(&cluster.instance.selector());
            if has_health(collection) || &*collection.kind == "CronJob" { members } else { members.metadata_only() }
        };
        let (is_ruled, rules) =
            (stored.ruled_kinds.contains(&Rules::token_of(collection.group_kind())), Rules::default());
        let read = |mut object: Value| {
            let live = Live::new(collection, Meta::deserialize(&object["metadata"]).ok()?, &cluster.instance);
            self.images.extend(images(&object).map(|images| (live.key.clone(), images)));
            let reading = Reading::of_item(collection, &resource, &mut object, &rules);
            let is_unsteady = known.breakage(Token::of(&reading.key)).is_some() && has_changed_lately(&object);
            live.is_member().then(|| ((reading.health != Health::Healthy).then_some(object), reading, is_unsteady))
        };
        for (unwell, reading, is_unsteady) in cluster.list(&resource, collection.namespace(), narrow, read).await?.0 {
            let (key, mut diagnosis) = (&reading.key, Diagnosis::default());
            if is_ruled {
                self.members.push((key.clone(), stored_health(key, stored)));
                continue;
            }
            if let Some(object) = unwell {
                self.diagnosed += 1;
                self.chart_hooks.extend(object["metadata"]["annotations"][HELM_HOOK].is_string().then(|| key.clone()));
                let pods = with_pods(cluster, key.namespace().filter(|_| self.diagnosed <= MOST_DIAGNOSED)).await;
                diagnosis = diagnose(pods, &object, reading.is_held() || known.was_healthy(Token::of(key))).await;
            }
            let health = reading.judged(&diagnosis, None);
            self.stuck.extend((diagnosis.is_stuck && health != Health::Healthy).then(|| key.clone()));
            self.unsteady.extend(is_unsteady.then(|| key.clone()));
            self.members.push((key.clone(), health));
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

/// Only whoever has the settings can judge by `health.rules`.
fn stored_health(key: &Key, stored: &Status) -> Health {
    let mut said = stored.problems.iter().chain(&stored.notes).filter(|said| said.is_of_health() && said.is_about(key));
    match said.next() {
        None if stored.health == OverallHealth::Unknown => {
            Health::Progressing("no agent and no `croft sync --wait` has judged it by health.rules yet".into())
        }
        None => Health::Healthy,
        Some(Problem { reason: Reason::Unhealthy, message, .. }) => Health::Failed(message.clone()),
        Some(Problem { message, .. }) => Health::Progressing(message.clone()),
    }
}

fn has_changed_lately(object: &Value) -> bool {
    let writes = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    let mut times = writes.filter_map(|entry| entry["time"].as_str()?.parse::<Timestamp>().ok());
    times.any(|time| Timestamp::now().duration_since(time).unsigned_abs() < LONGEST_HOLD)
}
