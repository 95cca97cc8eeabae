//! The requests that change one object.

mod apply;
mod body;
mod conflicts;
mod error;
mod remove;
mod replace;
mod replacement_preview;
mod send;
mod sharing;
mod storage_fields;
mod successor;

use apply::Applier;
pub use error::WriteError;
pub use remove::Removed;
use send::Sender;
use serde_json::Value;
pub use successor::Predecessors;

use crate::api::{Cluster, Resource};
use crate::decide::{Cascade, Step};
use crate::model::change::{Action, Drift};
use crate::model::live::Live;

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
    pub predecessors: &'a Predecessors,
}

/// What an apply did.
#[derive(Debug)]
pub struct Applied {
    pub action: Action,
    /// What it did besides setting git's fields.
    pub remarks: Vec<String>,
    /// The step's drift, where the live object has told more of it. Without fields, nothing needed a repair.
    pub drift: Option<Drift>,
    /// The server's own words, which may quote a secret value.
    pub warnings: Vec<String>,
    pub live: Live,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Writer<'_> {
    /// Creates or changes one object, so that exactly git's fields change.
    pub async fn apply(&self, step: &Step) -> Result<Applied, WriteError> {
        Applier { sender: self.sender(), detail: self.detail, predecessors: self.predecessors, step }.apply().await
    }

    /// Deletes exactly the object that the plan saw. One that is already gone counts as deleted.
    pub async fn delete(&self, resource: &Resource, live: &Live) -> Result<Removed, WriteError> {
        remove::delete(self.sender(), resource, live, Cascade::Delete).await
    }

    /// Removes croft's marks, and nothing else.
    pub async fn release(&self, resource: &Resource, live: &Live) -> Result<Live, WriteError> {
        remove::release(self.sender(), resource, live).await
    }

    fn sender(&self) -> Sender<'_> {
        Sender { cluster: self.cluster, dry_run: self.dry_run }
    }
}
