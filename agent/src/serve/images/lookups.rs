//! Answers automation's questions from the cluster. They come from its thread, and the runtime does the asking.

use std::sync::Arc;

use croft_manifests::Object;
use jiff::Timestamp;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::api::{AccessError, Cluster, Discovery, Resource, Secret};
use crate::model::key::{Collection, SECRET};
use crate::model::setup::Setup;

pub(super) struct Lookups {
    pub cluster: Cluster,
    pub setup: Arc<Setup>,
    pub runtime: Handle,
}

impl Lookups {
    fn ask<T: Send + 'static, F>(&self, question: impl FnOnce(Cluster) -> F) -> Result<T, String>
    where
        F: Future<Output = Result<T, String>> + Send + 'static,
    {
        let (sender, answer) = oneshot::channel();
        let question = question(self.cluster.clone());
        self.runtime.spawn(async move { drop(sender.send(question.await)) });
        answer.blocking_recv().map_err(|_| "croft is stopping".to_owned())?
    }
}

impl croft_images::Cluster for Lookups {
    fn check_scope(&self, namespace: &str) -> Result<(), String> {
        self.setup.scope.check(Some(namespace)).map_err(|error| error.to_string())
    }

    fn pull_secrets_of(&self, namespace: &str, account: &str) -> Result<Vec<String>, String> {
        let key = Collection::new(("", "ServiceAccount"), Some(namespace)).key(account);
        self.ask(|cluster| async move {
            let account = cluster.get::<Value>(&Resource::built_in("v1", "serviceaccounts"), &key).await;
            let account = account.map_err(|error| format!("cannot read {key}: {error}"))?.unwrap_or_default();
            let secrets = account["imagePullSecrets"].as_array().into_iter().flatten();
            Ok(secrets.filter_map(|secret| Some(secret["name"].as_str()?.to_owned())).collect())
        })
    }

    fn docker_config(&self, namespace: &str, secret: &str) -> Result<Vec<u8>, String> {
        let key = Collection::new(SECRET, Some(namespace)).key(secret);
        self.ask(|cluster| async move {
            let secret = cluster.get::<Secret>(&Resource::built_in("v1", "secrets"), &key).await;
            let secret = secret.map_err(|error| format!("cannot read {key}: {error}"))?;
            let mut data = secret.map(Secret::into_data).unwrap_or_default();
            data.remove(".dockerconfigjson").or_else(|| data.remove(".dockercfg")).ok_or_else(|| {
                format!("{key} is missing or is no pull Secret; make it with `kubectl create secret docker-registry`")
            })
        })
    }

    fn hold(&self, namespace: &str, object: &Object) -> Result<Option<String>, String> {
        let key = Collection::new((object.group(), object.kind()), Some(namespace)).key(object.name());
        let object = object.clone();
        self.ask(|cluster| async move {
            let unknown = |error: &dyn std::fmt::Display| format!("cannot tell whether {key} is paused: {error}");
            let mut discovery = Discovery::new(cluster.api.clone());
            discovery.learn([object.api_version()]).await;
            let resource = discovery.find(object.api_version(), object.kind()).map_err(|error| unknown(&error))?;
            let Some(resource) = resource else { return Ok(None) };
            let live = match cluster.look_up(&resource, &key).await {
                Ok(live) => live,
                // The sync reports that, and could not apply the update either.
                Err(AccessError::Denied(_)) => None,
                Err(error) => return Err(unknown(&error)),
            };
            let pause = live.and_then(|live| live.facts.pause).filter(|pause| pause.holds_at(Timestamp::now()));
            Ok(pause.map(|_| "the live object has a pause or ignore annotation".to_owned()))
        })
    }

    fn pause(&self) -> Result<Option<String>, String> {
        self.ask(|cluster| async move {
            let stored =
                cluster.read_state().await.map_err(|error| format!("cannot tell whether croft is paused: {error}"))?;
            if !cluster.api.fence().is_open() {
                return Ok(Some("this agent no longer holds the Lease".to_owned()));
            }
            let controls = stored.map(|stored| stored.controls).unwrap_or_default();
            Ok(controls.pause_at(Timestamp::now()).map(|pause| format!("croft is {}", pause.message())))
        })
    }
}
