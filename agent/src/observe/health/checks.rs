//! The health of objects that an app's `healthChecks` name, and that croft does not apply. Nothing watches them.

use std::collections::HashMap;
use std::time::Duration;

use croft_config::Scope;
use serde_json::Value;
use tokio::time::Instant;

use super::{Health, Reading, Rules};
use crate::api::{AccessError, Cluster, Discovery};
use crate::model::key::Key;
use crate::model::problem::{Problem, Reason};

/// Since when each has been waited for.
#[derive(Default)]
pub struct HealthChecks(HashMap<Key, Instant>);

impl HealthChecks {
    /// How long until the next look at one that is not healthy.
    pub const INTERVAL: Duration = Duration::from_secs(5);

    pub async fn read(
        &mut self,
        (cluster, discovery, scope, rules): (&Cluster, &mut Discovery, &Scope, &Rules),
        key: &Key,
        timeout: Duration,
    ) -> Result<Health, Problem> {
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
            self.0.remove(key);
            return Ok(health);
        };
        let is_overdue = self.0.entry(key.clone()).or_insert_with(Instant::now).elapsed() >= timeout;
        Ok(if is_overdue { Health::Failed(format!("not healthy within {timeout:?}: {what}")) } else { health })
    }
}
