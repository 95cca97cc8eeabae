//! What croft knows of the objects in the cluster: their metadata, and nothing of their content.

mod meta;
mod owner;

use std::sync::atomic::{AtomicU64, Ordering};

use croft_manifests::app::AppName;
use jiff::Timestamp;
pub use meta::{Meta, OwnerReference, Partial};
pub use owner::{Deployer, Owner};

use crate::model::fields::{Manager, Operation};
use crate::model::foreign_marks::{Protection, marks_for};
use crate::model::key::{Collection, Key};
use crate::model::marks::{self, Digest, Instance};
use crate::model::state::STATE_LABEL;

/// How an object stands to this instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Membership {
    /// It has our label and its own identity: the proof that croft applied it.
    Member,
    /// It has our label, but the identity of another object or none.
    Copy,
    /// croft applied it, and someone has removed a mark.
    Stripped,
    Outsider,
}

/// What `croft.sync/pause` or Flux's `ignore` says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Forever,
    Until(Timestamp),
}

impl Pause {
    /// Someone who wrote something unreadable wanted croft's hands off.
    pub fn parse(text: &str) -> Option<Self> {
        (!matches!(text, "false" | "")).then(|| text.parse().map_or(Self::Forever, Self::Until))
    }

    pub fn end(self) -> Option<Timestamp> {
        match self {
            Self::Forever => None,
            Self::Until(end) => Some(end),
        }
    }
}

/// What ends it, to follow "until".
impl std::fmt::Display for Pause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Forever => f.write_str("its pause or ignore annotation is removed"),
            Self::Until(end) => end.fmt(f),
        }
    }
}

/// All that a decision may rest on. An update of `status` changes none of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Facts {
    pub membership: Membership,
    pub labelled: bool,
    pub digest: Option<Digest>,
    /// See [`marks::APP`].
    pub app: Option<AppName>,
    /// `croft.sync/prune`, where anything but `"true"` means keep; or else another tool's mark to keep it.
    pub prune: Option<bool>,
    pub pause: Option<Pause>,
    /// See [`marks::LEFT_ALONE`].
    pub left_alone: Option<Box<str>>,
    /// See [`marks::SHARED`].
    pub shared: Option<Box<str>>,
    pub owner: Option<Box<Owner>>,
    /// `Kind/name` of the controller that owns it.
    pub controller: Option<String>,
    /// The UIDs of the objects whose deletion takes this one along.
    pub owners: Box<[String]>,
    pub terminating_since: Option<Timestamp>,
    pub finalizers: Vec<String>,
    pub flux_mark: Option<String>,
    /// Whether croft's own chart made it for this instance.
    pub is_our_release: bool,
    /// Whether it is the state of some instance.
    pub is_a_state: bool,
    pub managers: Vec<Manager>,
}

/// One object in the cluster.
#[derive(Debug)]
pub struct Live {
    pub key: Key,
    pub uid: String,
    pub version: String,
    pub generation: i64,
    pub facts: Facts,
    /// The fingerprint of the manifest that this was last found equal to, so that a pass compares only what changed.
    verified: AtomicU64,
}

impl Live {
    pub fn new(collection: &Collection, mut meta: Meta, instance: &Instance) -> Self {
        let key = collection.key(&meta.name);
        meta.managed_fields.retain(|manager| manager.subresource.as_deref() != Some("status"));
        meta.managed_fields.shrink_to_fit();
        let applied = meta
            .managed_fields
            .iter()
            .find(|entry| entry.name == instance.manager && entry.operation == Operation::Apply);
        let set = meta.label(marks::PART_OF);
        let labelled = set == Some(&instance.id);
        let membership = match (meta.annotation(marks::IDENTITY).map(|identity| identity == key.identity()), set) {
            (Some(true), _) if labelled => Membership::Member,
            (None, _) if labelled && applied.is_some() => Membership::Stripped,
            _ if labelled => Membership::Copy,
            (Some(true), None) if applied.is_some() => Membership::Stripped,
            _ => Membership::Outsider,
        };
        let ignore = marks::FLUX_IGNORE.iter().find_map(|name| meta.annotation(name));
        let marked = |wanted| marks_for(wanted, |name| [meta.annotation(name), meta.label(name)]);
        let is_kept = marked(Protection::NeverDelete).chain(marked(Protection::HandsOff)).next().is_some();
        // A mark that croft itself applied is git's to take back.
        let is_hands_off = marked(Protection::HandsOff).any(|mark| !applied.is_some_and(|entry| entry.mentions(mark)));
        let facts = Facts {
            membership,
            labelled,
            digest: meta.annotation(marks::DIGEST).and_then(Digest::parse),
            app: meta.annotation(marks::APP).and_then(AppName::parse),
            prune: match ignore {
                Some("true" | "sync_only") => Some(false),
                _ => meta.annotation(marks::PRUNE).map(|value| value == "true").or(is_kept.then_some(false)),
            },
            pause: if ignore == Some("true") || is_hands_off {
                Some(Pause::Forever)
            } else {
                meta.annotation(marks::PAUSE).and_then(Pause::parse)
            },
            left_alone: meta.annotation(marks::LEFT_ALONE).map(Box::from),
            shared: meta.annotation(marks::SHARED).map(Box::from),
            owner: Owner::of(&meta, instance, applied).map(Box::new),
            controller: meta.controller().map(|owner| format!("{}/{}", owner.kind, owner.name)),
            owners: meta.owner_references.iter().map(|owner| owner.uid.clone()).collect(),
            terminating_since: meta.deletion_timestamp,
            flux_mark: marks::FLUX_MARK.iter().find_map(|name| meta.label(name)).map(str::to_owned),
            is_a_state: meta.label(STATE_LABEL).is_some_and(|name| meta.name == format!("{name}-state")) && !labelled,
            is_our_release: meta.is_croft() && meta.label("app.kubernetes.io/instance") == Some(&instance.name),
            finalizers: meta.finalizers,
            managers: meta.managed_fields,
        };
        Self {
            key,
            uid: meta.uid,
            version: meta.resource_version,
            generation: meta.generation,
            facts,
            verified: 0.into(),
        }
    }

    pub fn is_member(&self) -> bool {
        self.facts.membership == Membership::Member
    }

    /// Its pause, unless that has expired.
    pub fn pause_at(&self, now: Timestamp) -> Option<Pause> {
        self.facts.pause.filter(|pause| pause.end().is_none_or(|end| now < end))
    }

    /// Whether a decision made on `other` holds for this one too.
    pub fn is_like(&self, other: &Self) -> bool {
        self.uid == other.uid && self.facts == other.facts
    }

    pub fn is_verified(&self, fingerprint: u64) -> bool {
        self.verified.load(Ordering::Relaxed) == fingerprint
    }

    pub fn inherit_verification(&self, like: &Self) {
        self.set_verified(like.verified.load(Ordering::Relaxed));
    }

    pub fn set_verified(&self, fingerprint: u64) {
        self.verified.store(fingerprint, Ordering::Relaxed);
    }
}

/// Whether resource version `a` is certainly before `b`. Versions of one kind are increasing numbers.
pub fn is_older(a: &str, b: &str) -> bool {
    matches!((a.parse::<u128>(), b.parse::<u128>()), (Ok(a), Ok(b)) if a < b)
}
