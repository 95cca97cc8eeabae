//! One look at a whole object, reduced to what is kept of it.

use serde_json::Value;

use super::fields::Fields;
use super::{Health, assess, is_a_hook};
use crate::api::Resource;
use crate::model::key::{Collection, JOB, Key, POD};
use crate::model::marks::{DIGEST, Digest};
use crate::model::state::{JobResult, Token};

#[derive(Debug, Clone)]
pub struct Reading {
    pub key: Key,
    pub health: Health,
    /// Whether this is its last state, before it was deleted or lost croft's label.
    pub is_gone: bool,
    /// Of a hook run, or a Job with a TTL: the manifest that it runs with, and how far it is.
    pub(super) job: Option<(Token, JobResult)>,
    pub(super) uid: String,
    pub(super) version: String,
    pub(super) generation: i64,
}

/// The last that was seen of a hook run or a Job with a TTL. It outlasts the object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JobRun {
    pub manifest: Token,
    pub uid: String,
    pub result: JobResult,
    /// Whether it was seen to be deleted before it finished.
    pub was_aborted: bool,
}

impl Reading {
    /// `object` must carry its `apiVersion` and `kind`.
    pub fn of(collection: &Collection, object: &mut Value) -> Self {
        let key = collection.key(object.name());
        let is_hook_run = (key.is(JOB) || key.is(POD)) && is_a_hook(object);
        if key.is(JOB) || is_hook_run {
            // How a Job ended still counts while its TTL removes it.
            object.pointer_mut("/metadata/deletionTimestamp").map(Value::take);
        }
        let health = assess(object);
        let is_remembered = is_hook_run || (key.is(JOB) && object.number("/spec/ttlSecondsAfterFinished").is_some());
        let digest =
            object["metadata"]["annotations"][DIGEST].as_str().and_then(Digest::parse).filter(|_| is_remembered);
        let result = match health {
            Health::Healthy if key.is(POD) => JobResult::Succeeded,
            // A container that keeps crashing is started again.
            Health::Failed(_) if key.is(JOB) || object.text("/status/phase") == "Failed" => JobResult::Failed,
            _ if object.condition_if("Complete", "True").is_some() => JobResult::Succeeded,
            _ => JobResult::Unfinished,
        };
        Self {
            job: digest.map(|digest| (Token::of_manifest(&key, digest), result)),
            key,
            health,
            is_gone: false,
            uid: object.text("/metadata/uid").to_owned(),
            version: object.text("/metadata/resourceVersion").to_owned(),
            generation: object.count("/metadata/generation"),
        }
    }

    /// For an item of a list, which has no `apiVersion` and no `kind` until this adds them.
    pub fn of_item(collection: &Collection, resource: &Resource, object: &mut Value) -> Self {
        if let Some(fields) = object.as_object_mut() {
            fields.insert("apiVersion".into(), resource.api_version.as_str().into());
            fields.insert("kind".into(), (*collection.kind).into());
        }
        Self::of(collection, object)
    }

    /// Nothing happened to the object up to `version` that this does not show.
    pub(super) fn listed_at(self, version: &str) -> Self {
        Self { version: version.to_owned(), ..self }
    }

    /// Whether there is no need to watch it. A suspended Job is healthy, and yet its end must be seen.
    pub(super) fn is_settled(&self) -> bool {
        self.health == Health::Healthy && !matches!(self.job, Some((_, JobResult::Unfinished)))
    }
}
