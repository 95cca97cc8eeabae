//! One request about one object, after a check of the right to send it.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::WriteError;
use crate::api::{AccessError, Cluster, Need, Request, Resource, WarningSink, parse};
use crate::model::key::Key;
use crate::model::live::{Live, Partial};

#[derive(Clone, Copy)]
pub(super) struct Sender<'a> {
    /// As croft itself, which makes all reads.
    pub cluster: &'a Cluster,
    /// As the account that writes the object.
    pub author: &'a Cluster,
    pub dry_run: bool,
}

/// An object as the server sent it.
pub(super) struct Reply {
    pub live: Live,
    pub warnings: Vec<String>,
    json: bytes::Bytes,
}

impl Reply {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, WriteError> {
        Ok(parse(&self.json)?)
    }
}

impl Sender<'_> {
    /// A sender that stores nothing.
    pub fn as_dry_run(&self) -> Self {
        Self { dry_run: true, ..*self }
    }

    fn reply(&self, key: &Key, json: bytes::Bytes, warnings: Vec<String>) -> Result<Reply, WriteError> {
        let partial: Partial = parse(&json)?;
        Ok(Reply { live: Live::new(&key.collection, partial.metadata, &self.cluster.instance), warnings, json })
    }

    /// Sends a request about one object, as a dry run if this sender makes those.
    pub async fn send(
        &self,
        verb: &'static str,
        resource: &Resource,
        key: &Key,
        mut request: Request,
    ) -> Result<Reply, WriteError> {
        if self.dry_run && verb != "get" {
            request = request.dry_run();
        }
        let need = Need::new(verb, resource, key.namespace()).named(&key.name);
        let warnings = WarningSink::default();
        let cluster = if verb == "get" { self.cluster } else { self.author };
        let json = cluster.checked(need, cluster.api.call(&request.warning_to(&warnings))).await?;
        self.reply(key, json, warnings.take())
    }

    /// The whole object, if it is still as the plan saw it.
    pub async fn read(&self, resource: &Resource, live: &Live) -> Result<Reply, WriteError> {
        let read = self.send("get", resource, &live.key, Request::get(&resource.path_of(&live.key))).await;
        let reply = read.map_err(WriteError::or_stale)?;
        if reply.live.is_like(live) { Ok(reply) } else { Err(WriteError::Stale) }
    }

    pub async fn patch(&self, resource: &Resource, key: &Key, patch: &Value) -> Result<Reply, WriteError> {
        let request = Request::merge_patch(&resource.path_of(key), patch).manager(&self.cluster.instance.manager);
        self.send("patch", resource, key, request).await.map_err(WriteError::or_stale)
    }

    pub async fn require(&self, verb: &'static str, resource: &Resource, key: &Key) -> Result<(), AccessError> {
        self.author.rights.require(Need::new(verb, resource, key.namespace()).named(&key.name)).await
    }
}
