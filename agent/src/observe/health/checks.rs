//! The health of objects that an app's `healthChecks` name, and that croft does not apply. Nothing watches them.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use croft_config::Scope;
use serde_json::Value;
use tokio::time::Instant;

use super::{Health, Reading, Rules};
use crate::api::{AccessError, Cluster, Discovery};
use crate::model::key::Key;
use crate::model::problem::{Problem, Reason};

#[derive(Default)]
pub struct HealthChecks {
    /// Since when each has been waited for.
    awaited: HashMap<Key, Instant>,
    healthy: HashSet<Key>,
}

impl HealthChecks {
    /// How long until the next look at one that is not healthy.
    pub const INTERVAL: Duration = Duration::from_secs(5);

    /// At the last look.
    pub fn was_healthy(&self, key: &Key) -> bool {
        self.healthy.contains(key)
    }

    pub fn forget_healthy(&mut self) {
        self.healthy.clear();
    }

    pub async fn read(
        &mut self,
        (cluster, discovery, scope, rules): (&Cluster, &mut Discovery, &Scope, &Rules),
        key: &Key,
        timeout: Duration,
    ) -> Result<Health, Problem> {
        self.healthy.remove(key);
        let failed = |error: AccessError| error.problem(false);
        let health = match discovery.find_any(&key.collection).await.map_err(|error| failed(error.into()))? {
            None => {
                discovery.forget(&key.collection.group);
                Health::Progressing("the cluster has no such kind".into())
            }
            Some(resource) => {
                let key = if resource.namespaced { key.clone() } else { key.without_namespace() };
                scope.check(key.namespace()).map_err(|error| Problem::new(Reason::OutOfScope, error.to_string()))?;
                match cluster.get::<Value>(&resource, &key).await.map_err(failed)? {
                    None => Health::Progressing("it does not exist".into()),
                    Some(_) if !rules.judge(&key.collection) => Health::Healthy,
                    Some(mut object) => Reading::of(&key.collection, &mut object, rules).health,
                }
            }
        };
        let Health::Progressing(what) = &health else {
            self.awaited.remove(key);
            self.healthy.extend((health == Health::Healthy).then(|| key.clone()));
            return Ok(health);
        };
        let is_overdue = self.awaited.entry(key.clone()).or_insert_with(Instant::now).elapsed() >= timeout;
        Ok(if is_overdue { Health::Failed(format!("not healthy within {timeout:?}: {what}")) } else { health })
    }
}
