//! Applying one object, so that exactly git's fields change.

use serde_json::{Value, json};

use super::{Applied, Detail, Reply, WriteError, Writer};
use crate::api::Request;
use crate::decide::{self, Cause, Step};
use crate::desired::Placed;
use crate::model::fields::{self, Ownership, Path, pointer};
use crate::model::key::JOB;
use crate::model::live::{Live, Meta, Owner, Partial};
use crate::model::marks::{DIGEST, IDENTITY, LEFT_ALONE, PART_OF};
use crate::model::problem::{Action, some_of};

/// An apply that is ready to send.
struct Prepared {
    body: Value,
    ownership: Ownership,
    /// Fields that outlast the apply, and fields that go with it, because of edits to `ownership`.
    kept: Vec<Path>,
    going: Vec<Path>,
}

impl Writer<'_> {
    pub async fn apply(&self, step: &Step) -> Result<Applied, WriteError> {
        let placed = &step.placed;
        let applied = match (&step.live, &step.cause) {
            (None, cause) => {
                let action = if cause.is_repair() { Action::Repaired } else { Action::Created };
                self.create(placed, action).await?
            }
            (Some(live), Cause::Marks) => {
                let marks = placed.marked(json!({"metadata": {"uid": live.uid}}), &self.cluster.instance);
                self.applied(Action::Repaired, self.patch(&placed.resource, &placed.key, &marks).await?, true)?
            }
            (Some(live), _) => self.update(step, live).await?,
        };
        let is_marked = applied.live.is_member() && applied.live.facts.digest == Some(placed.digest);
        if is_marked || self.dry_run { Ok(applied) } else { Err(WriteError::MarksDropped) }
    }

    pub(super) async fn create(&self, placed: &Placed, action: Action) -> Result<Applied, WriteError> {
        self.require("create", &placed.resource, &placed.key).await?;
        self.send_apply(placed, &placed.marked(placed.manifest(), &self.cluster.instance), action).await
    }

    async fn update(&self, step: &Step, live: &Live) -> Result<Applied, WriteError> {
        let placed = &step.placed;
        let reruns = placed.key.is(JOB) && step.cause == Cause::Commit;
        let prepared = self.prepare(step, &live.facts.managers, None);
        let needs_live = reruns
            || self.detail == Detail::Preview
            || placed.left_alone().chain(placed.volatile()).next().is_some()
            || prepared.ownership.edits().is_some()
            || (step.cause == Cause::Adopt && live.facts.owner.is_some());
        let result = if needs_live {
            let current = self.read(&placed.resource, live).await?;
            if reruns
                && super::replace::has_finished(&current.parse()?)
                && placed.options.prune != Some(false)
                && live.facts.prune != Some(false)
            {
                return self.replace(step, current).await;
            }
            self.update_with_care(step, current, &[]).await
        } else {
            let mut body = prepared.body;
            body["metadata"]["uid"] = json!(live.uid);
            self.send_apply(placed, &body, action(step)).await.map_err(WriteError::or_stale)
        };
        match result.as_ref().err().and_then(WriteError::api).and_then(|error| error.status()) {
            Some(status) if status.code == 422 || status.is_admission_denial() => self.unstick(step, status).await,
            _ => result,
        }
    }

    /// Edits `managedFields` first where that is needed. `claimed` are others' fields that must go.
    pub(super) async fn update_with_care(
        &self,
        step: &Step,
        current: Reply,
        claimed: &[Path],
    ) -> Result<Applied, WriteError> {
        let placed = &step.placed;
        let (object, Partial { metadata }): (Value, _) = (current.parse()?, current.parse()?);
        let Prepared { mut body, mut ownership, kept, mut going } =
            self.prepare(step, &metadata.managed_fields, Some(&object));
        for path in claimed {
            ownership.claim(path);
            going.push(path.clone());
        }
        let taken_from = current.live.facts.owner.as_deref().filter(|_| step.cause == Cause::Adopt);
        let mut version = metadata.resource_version.clone();
        if self.dry_run {
            // The edits are not stored, so their effect is shown by other means.
            for at in kept.iter().filter_map(|path| path.pointer_in(&object)) {
                insert(&mut body, &at, object.pointer(&at));
            }
        } else if let Some(patch) = handover(&metadata, &ownership, taken_from, &body) {
            version = self.patch(&placed.resource, &placed.key, &patch).await?.live.version;
        }
        body["metadata"]["uid"] = json!(metadata.uid);
        if placed.left_alone().chain(placed.volatile()).next().is_some() {
            // The body has live values, which must not be old ones by now.
            body["metadata"]["resourceVersion"] = json!(version);
        }
        let mut applied = if self.dry_run && !claimed.is_empty() {
            self.rehearse_without(step, &object, claimed).await?
        } else {
            self.send_apply(placed, &body, action(step)).await.map_err(WriteError::or_stale)?
        };
        if let Some(after) = applied.after.as_mut().filter(|_| self.dry_run) {
            let gone: Vec<_> = going.iter().filter_map(|path| path.pointer_in(after)).collect();
            pointer::remove_all(after, gone.iter().map(String::as_str));
        }
        if !claimed.is_empty() {
            applied
                .remarks
                .push(format!("removed {}, which the server refused beside git's fields", some_of(claimed, 5)));
        }
        applied.before = (self.detail == Detail::Preview).then_some(object);
        Ok(applied)
    }

    /// The manifest, less what others decide.
    pub(super) fn body(&self, step: &Step, live: Option<&Value>) -> Value {
        let placed = &step.placed;
        let mut body = placed.manifest();
        let mut unset = Vec::from_iter(step.autoscaled.then(|| "/spec/replicas".to_owned()));
        let mut differing = Vec::new();
        // Omitting a part of an atomic value would remove it. Sending the live value is right for every kind of field.
        for (at, is_volatile) in placed.left_alone().map(|at| (at, false)).chain(placed.volatile().map(|at| (at, true)))
        {
            let Some(live) = live else { break };
            match pointer::counterpart(&body, live, &at) {
                Some(kept) => {
                    let replaced = body.pointer_mut(&at).map(|value| std::mem::replace(value, kept.clone()));
                    differing.extend((!is_volatile && replaced.as_ref() != Some(kept)).then_some(at));
                }
                None if !is_volatile && is_within_live(&body, live, &at) => unset.push(at),
                None => {}
            }
        }
        pointer::remove_all(&mut body, unset.iter().map(String::as_str));
        let mut body = placed.marked(body, &self.cluster.instance);
        if let Some(annotations) = body["metadata"]["annotations"].as_object_mut() {
            annotations.remove(LEFT_ALONE);
            annotations.extend((!differing.is_empty()).then(|| (LEFT_ALONE.to_owned(), json!(differing.join("\n")))));
        }
        body
    }

    fn prepare(&self, step: &Step, entries: &[fields::Manager], live: Option<&Value>) -> Prepared {
        let (placed, body) = (&step.placed, self.body(step, live));
        let mut ownership = Ownership::new(entries, &self.cluster.instance.manager, placed.object.api_version());
        if step.cause == Cause::Adopt {
            ownership.adopt();
        }
        let stays = |path: &Path| {
            *path == Path::replicas() || placed.left_alone().any(|at| path.is_within(&at, live.unwrap_or(&body)))
        };
        let (kept, mut going): (Vec<_>, Vec<_>) = fields::leaving(&body, ownership.ours()).into_iter().partition(stays);
        kept.iter().for_each(|path| ownership.keep(path));
        going.retain(|path| ownership.let_go(path));
        for path in decide::added_by_hand(placed, &body, &ownership) {
            ownership.claim(&path);
            going.push(path);
        }
        Prepared { body, ownership, kept, going }
    }

    async fn send_apply(&self, placed: &Placed, body: &Value, action: Action) -> Result<Applied, WriteError> {
        let whole = self.detail == Detail::Preview || (self.detail == Detail::Health && placed.has_health());
        let request = Request::apply(&placed.path(), body).manager(&self.cluster.instance.manager);
        let request = if whole { request } else { request.metadata_only() };
        self.applied(action, self.send("patch", &placed.resource, &placed.key, request).await?, whole)
    }

    pub(super) fn applied(&self, action: Action, reply: Reply, whole: bool) -> Result<Applied, WriteError> {
        let after = if whole && self.detail != Detail::Metadata { Some(reply.parse()?) } else { None };
        Ok(Applied { action, remarks: Vec::new(), live: reply.live, before: None, after })
    }
}

pub(super) fn action(step: &Step) -> Action {
    match step.cause {
        Cause::Adopt => Action::Adopted,
        Cause::New | Cause::Commit => Action::Updated,
        Cause::Deleted | Cause::Drift(_) | Cause::Marks => Action::Repaired,
    }
}

/// The patch that stores edits to `managedFields`, and removes the marks of a tool that the object is taken from.
fn handover(metadata: &Meta, ownership: &Ownership, taken_from: Option<&Owner>, body: &Value) -> Option<Value> {
    let mut patch = json!({"uid": metadata.uid, "resourceVersion": metadata.resource_version});
    if let Some(owner) = taken_from {
        (patch["labels"], patch["annotations"]) = (Owner::erasure(), Owner::erasure());
        // Another croft must see it leave with the first write, or it would take that write for drift.
        if owner.has_the_label {
            patch["labels"][PART_OF] = body["metadata"]["labels"][PART_OF].clone();
            patch["annotations"][IDENTITY] = body["metadata"]["annotations"][IDENTITY].clone();
            patch["annotations"][DIGEST] = Value::Null;
        }
    }
    match ownership.edits() {
        Some(entries) => patch["managedFields"] = entries,
        None if taken_from.is_some() => {}
        None => return None,
    }
    Some(json!({"metadata": patch}))
}

/// Whether the list items on the way to `at` exist in `live`. In a new item, an ignored field is being created.
fn is_within_live(manifest: &Value, live: &Value, at: &str) -> bool {
    let mut outer = at.match_indices('/').map(|(end, _)| &at[..end]).skip(1);
    outer.all(|outer| {
        let is_item =
            outer.rsplit_once('/').is_some_and(|(list, _)| manifest.pointer(list).is_some_and(Value::is_array));
        !is_item || pointer::counterpart(manifest, live, outer).is_some()
    })
}

fn insert(body: &mut Value, at: &str, value: Option<&Value>) {
    if let (Some((parent, name)), Some(value)) = (at.rsplit_once('/'), value)
        && let Some(Value::Object(fields)) = body.pointer_mut(parent)
    {
        fields.insert(pointer::unescape(name), value.clone());
    }
}
