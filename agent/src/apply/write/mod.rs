//! The only code that changes the objects of a repository.

mod apply;
mod error;
mod remove;
mod replace;
mod unstick;

pub use error::WriteError;
pub use remove::Removed;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{AccessError, Cluster, Need, Request, Resource, parse};
use crate::model::key::Key;
use crate::model::live::{Live, Partial};
use crate::model::problem::Action;

/// How much of an object a write gives back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Metadata,
    /// The whole object, where its kind has a health.
    Health,
    /// The whole object, before and after.
    Preview,
}

#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub cluster: &'a Cluster,
    pub dry_run: bool,
    pub detail: Detail,
}

/// What an apply did.
#[derive(Debug)]
pub struct Applied {
    pub action: Action,
    /// What it did besides setting git's fields.
    pub remarks: Vec<String>,
    pub live: Live,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// An object as the server sent it.
struct Reply {
    live: Live,
    json: bytes::Bytes,
}

impl Reply {
    fn parse<T: DeserializeOwned>(&self) -> Result<T, WriteError> {
        Ok(parse(&self.json)?)
    }
}

impl Writer<'_> {
    fn reply(&self, key: &Key, json: bytes::Bytes) -> Result<Reply, WriteError> {
        let partial: Partial = parse(&json)?;
        Ok(Reply { live: Live::new(&key.collection, partial.metadata, &self.cluster.instance), json })
    }

    /// Sends a request about one object, as a dry run if this writer makes those.
    async fn send(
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
        self.reply(key, self.cluster.checked(need, self.cluster.api.call(&request)).await?)
    }

    /// The whole object, if it is still as the plan saw it.
    async fn read(&self, resource: &Resource, live: &Live) -> Result<Reply, WriteError> {
        let read = self.send("get", resource, &live.key, Request::get(&resource.path_of(&live.key))).await;
        let reply = read.map_err(WriteError::or_stale)?;
        if reply.live.is_like(live) { Ok(reply) } else { Err(WriteError::Stale) }
    }

    async fn patch(&self, resource: &Resource, key: &Key, patch: &Value) -> Result<Reply, WriteError> {
        let request = Request::merge_patch(&resource.path_of(key), patch).manager(&self.cluster.instance.manager);
        self.send("patch", resource, key, request).await.map_err(WriteError::or_stale)
    }

    async fn require(&self, verb: &'static str, resource: &Resource, key: &Key) -> Result<(), AccessError> {
        self.cluster.rights.require(Need::new(verb, resource, key.namespace()).named(&key.name)).await
    }
}
