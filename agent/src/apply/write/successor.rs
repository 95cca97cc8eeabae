//! What an object takes over from the one that it replaces: the values that git leaves to others.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::send::Sender;
use super::{WriteError, body};
use crate::api::AccessError;
use crate::decide::Step;
use crate::desired::Placed;
use crate::model::fields::{Manager, Ownership, Path, pointer};
use crate::model::key::{CLAIM, Key, STATEFUL_SET};
use crate::model::live::{Live, Meta};
use crate::model::marks::{Instance, LEFT_ALONE};
use crate::observe::{autoscaled, highest_ordinal};

const REPLICAS: &str = "/spec/replicas";

/// The objects that are being replaced. If one is slow to go, a later pass creates its successor.
#[derive(Default)]
pub struct Predecessors(RefCell<HashMap<Key, Predecessor>>);

struct Predecessor {
    object: Value,
    autoscaled: bool,
}

impl Predecessors {
    pub(super) fn remember(&self, step: &Step, object: Value) {
        self.0.borrow_mut().insert(step.placed.key.clone(), Predecessor { object, autoscaled: step.autoscaled });
    }

    pub(super) fn forget(&self, key: &Key) {
        self.0.borrow_mut().remove(key);
    }

    /// Forgets those whose successors need no write any more.
    pub fn retain(&self, pending: &HashSet<&Key>) {
        self.0.borrow_mut().retain(|key, _| pending.contains(key));
    }

    fn successor(&self, step: &Step, instance: &Instance) -> Option<Successor> {
        let all = self.0.borrow();
        let old = all.get(&step.placed.key)?;
        Some(Successor::of(
            &Step { autoscaled: step.autoscaled || old.autoscaled, ..step.clone() },
            instance,
            &old.object,
        ))
    }
}

/// An object that is ready to be created.
pub(super) struct Successor {
    pub body: Value,
    loan: Option<Loan>,
}

/// An autoscaler's count in the place of git's. While croft owns that field, nothing would show that it is autoscaled.
struct Loan {
    /// Who had set it, if that is known.
    scaler: Option<Manager>,
    /// What [`LEFT_ALONE`] says once the field is given back. Until then it also names the count.
    left_alone: Value,
}

impl Successor {
    /// For the whole object `old`.
    pub fn of(step: &Step, instance: &Instance, old: &Value) -> Self {
        let placed = &step.placed;
        // Each run of a Job starts from git, and a claim must not inherit a volume that goes with the old one.
        if placed.is_run() || placed.key.is(CLAIM) {
            return Self { body: body::for_creation(step, instance), loan: None };
        }
        let mut new = Self { body: body::build(step, instance, Some(old)), loan: None };
        placed.left_alone().for_each(|at| copy_if_unset(&mut new.body, old, &at));
        if let Some(count) = old.pointer(REPLICAS).filter(|_| step.autoscaled || !sets_replicas(placed)) {
            let entries = Meta::deserialize(&old["metadata"]).unwrap_or_default().managed_fields;
            let ownership = Ownership::new(&entries, &instance.manager, placed.object.api_version());
            new.scale(placed, count.clone(), ownership.writers_of(&Path::replicas()).next().cloned());
        }
        new
    }

    /// For an object that does not exist, whether or not it had a predecessor.
    pub async fn of_absent(sender: Sender<'_>, step: &Step, known: &Predecessors) -> Result<Self, WriteError> {
        let (cluster, placed) = (sender.cluster, &step.placed);
        if let Some(successor) = known.successor(step, &cluster.instance) {
            return Ok(successor);
        }
        let mut new = Self { body: body::for_creation(step, &cluster.instance), loan: None };
        let spec = &new.body["spec"];
        if !placed.key.is(STATEFUL_SET) || spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"] != "Delete" {
            return Ok(new);
        }
        // After a restart only its pods tell of a predecessor, and a lower count would delete their claims.
        let (first, count) = (spec["ordinals"]["start"].as_u64().unwrap_or(0), spec["replicas"].as_u64().unwrap_or(1));
        let running = highest_ordinal(cluster, &placed.key).await?.and_then(|last| last.checked_sub(first));
        let Some(running) = running.map(|last| last.saturating_add(1)).filter(|running| *running > count) else {
            return Ok(new);
        };
        let is_left_to_others = step.autoscaled
            || !sets_replicas(placed)
            || is_ignored(placed)
            || match autoscaled(cluster, placed.key.namespace()).await {
                Err(AccessError::Denied(_)) => true,
                targets => targets?.contains(&placed.key),
            };
        if is_left_to_others {
            new.scale(placed, json!(running), None);
        }
        Ok(new)
    }

    fn scale(&mut self, placed: &Placed, count: Value, scaler: Option<Manager>) {
        let Some(spec) = self.body.get_mut("spec").and_then(Value::as_object_mut) else { return };
        spec.insert("replicas".to_owned(), count);
        let marks = self.body.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
        let Some(marks) = marks.filter(|_| sets_replicas(placed)) else { return };
        let left_alone = marks.get(LEFT_ALONE).cloned().unwrap_or_default();
        let others = left_alone.as_str().unwrap_or_default().lines().filter(|at| *at != REPLICAS);
        marks.insert(LEFT_ALONE.to_owned(), json!(Vec::from_iter(others.chain([REPLICAS])).join("\n")));
        self.loan = (!is_ignored(placed)).then_some(Loan { scaler, left_alone });
    }

    /// Gives an autoscaler's count back to it. `created` is the new object, and the result is what it is then.
    pub async fn settle(self, sender: Sender<'_>, placed: &Placed, created: Live) -> Result<Live, WriteError> {
        let Some(Loan { scaler, left_alone }) = self.loan.filter(|_| !sender.dry_run) else { return Ok(created) };
        let mut ownership =
            Ownership::new(&created.facts.managers, &sender.cluster.instance.manager, placed.object.api_version());
        match scaler {
            Some(scaler) => ownership.give(&Path::replicas(), scaler),
            None => ownership.keep(&Path::replicas()),
        }
        let Some(entries) = ownership.edits() else { return Ok(created) };
        // No version is asked for: the object's controller is writing its first status just now.
        let metadata = json!({"uid": created.uid, "managedFields": entries, "annotations": {LEFT_ALONE: left_alone}});
        Ok(sender.patch(&placed.resource, &placed.key, &json!({"metadata": metadata})).await?.live)
    }
}

fn sets_replicas(placed: &Placed) -> bool {
    !placed.manifest()["spec"]["replicas"].is_null()
}

fn is_ignored(placed: &Placed) -> bool {
    placed.left_alone().any(|at| at == REPLICAS || at == "/spec")
}

/// Gives `body` what `old` has at `at`, with the maps on the way there. An update would have left it in place.
fn copy_if_unset(body: &mut Value, old: &Value, at: &str) {
    let mut splits = at.rmatch_indices('/').map(|(index, _)| at.split_at(index));
    let Some((present, absent)) = splits.find(|(outer, _)| body.pointer(outer).is_some()) else { return };
    let Some(outer) = pointer::counterpart(body, old, present).filter(|_| body.pointer(at).is_none()) else { return };
    let Some(mut value) = outer.pointer(absent).cloned() else { return };
    for (index, _) in absent.rmatch_indices('/') {
        let (parent, rest) = absent.split_at(index);
        // An item's place in a list that git does not have means nothing.
        let Some(name) = pointer::steps(rest).next().filter(|_| outer.pointer(parent).is_some_and(Value::is_object))
        else {
            return;
        };
        value = json!({name: value});
    }
    if let (Some(Value::Object(fields)), Value::Object(added)) = (body.pointer_mut(present), value) {
        fields.extend(added);
    }
}
