//! Which entries of a [`SharedField`] an apply carries along, because they are a controller's.

use std::collections::BTreeSet;

use croft_config::DriftMode;
use serde_json::{Value, json};

use crate::decide::{Cause, Step};
use crate::desired::Placed;
use crate::model::change::Drift;
use crate::model::fields::{Entry, Ownership, Path, SharedField, Shares};
use crate::model::marks::{self, Digest, Instance};

/// With more live entries than this, an earlier manifest is not searched for.
const MOST_ENTRIES_TO_SEARCH: usize = 8;

/// One apply's view of its object's shared field.
pub(super) struct Sharing<'a> {
    step: &'a Step,
    field: SharedField,
    recorded: Option<Shares>,
    /// The other managers that own the field.
    writers: BTreeSet<String>,
    /// Whether controllers, and nobody else, have written it since croft's last apply.
    is_by_controllers: bool,
}

/// What became of the field in a body.
#[derive(Default)]
pub(super) struct Merge {
    /// The field, if it holds only what git has dropped.
    pub going: Option<Path>,
    /// The step's drift, with the entries that differ in the place of the whole field.
    pub drift: Option<Drift>,
}

impl<'a> Sharing<'a> {
    /// `None` if the kind has no such field, or if all of it keeps its live value anyway.
    pub fn of(step: &'a Step, instance: &Instance) -> Option<Self> {
        let placed = &step.placed;
        let field = SharedField::of(placed.key.collection.group_kind())?;
        let covers = |at: String| format!("{}/", field.pointer()).starts_with(&format!("{at}/"));
        if placed.left_alone().chain(placed.volatile()).any(covers) {
            return None;
        }
        let facts = step.live.as_ref().map(|live| &live.facts);
        let managers = facts.map_or(&[][..], |facts| &facts.managers);
        let (ownership, path) =
            (Ownership::new(managers, &instance.manager, placed.object.api_version()), field.path());
        let writers: Vec<_> = ownership.writers_of(&path).collect();
        Some(Self {
            step,
            field,
            recorded: facts.and_then(|facts| Shares::parse(facts.shared.as_deref()?)),
            is_by_controllers: !ownership.ours().touches(&path)
                && !writers.is_empty()
                && writers.iter().all(|writer| writer.is_controller()),
            writers: writers.iter().map(|writer| writer.name.clone()).collect(),
        })
    }

    /// Whether the live field may hold entries that are not git's.
    pub fn needs_live(&self) -> bool {
        self.carries_entries() || !self.writers.is_empty()
    }

    fn carries_entries(&self) -> bool {
        self.recorded.as_ref().is_some_and(|recorded| !recorded.others.is_empty())
    }

    /// Adds the entries that stay to `body`, and the record of them. Without `live`, there are none.
    pub fn merge(&self, body: &mut Value, live: Option<&Value>) -> Merge {
        let (field, manifest) = (self.field, body.clone());
        let Some(git) = field.entries(&manifest) else { return Merge::default() };
        let present = live.and_then(|live| field.entries(live)).unwrap_or_default();
        let mut shares = Shares { git: names(&git), ..Shares::default() };
        let (mut merge, is_set) = (Merge::default(), field.is_set(&manifest));
        let earlier = self.earlier_from_git(&shares.git, &present);
        let has_dropped = earlier.iter().any(|earlier| present.iter().any(|(name, _)| earlier.contains(*name)));
        // A field that git has no part in is not touched.
        if is_set || has_dropped || self.carries_entries() {
            let is_gits = |name: &str| shares.git.contains(name) || earlier.as_ref().is_none_or(|e| e.contains(name));
            let kept = present.iter().copied().filter(|(name, _)| !is_gits(name) && self.stays(name, is_set));
            let kept = Vec::from_iter(kept.map(|entry| if is_set { self.as_its_controller_set(entry) } else { entry }));
            shares.others = names(&kept);
            let with_values = kept.iter().filter(|(_, value)| value.is_string());
            shares.values = with_values.map(|(name, value)| ((*name).to_owned(), (*value).clone())).collect();
            // The live order stays where it can, so that a controller finds nothing to put right.
            let is_whole = present.iter().filter(|(name, _)| !shares.others.contains(*name)).eq(&git)
                && kept.iter().all(|entry| present.contains(entry));
            if !kept.is_empty() {
                let entries = if is_whole { present.clone() } else { [&git[..], &kept].concat() };
                field.set(body, Some(field.value_of(&entries)));
            }
            merge.going = (kept.is_empty() && !is_set && !present.is_empty()).then(|| field.path());
            let differing = git.iter().filter(|entry| !present.contains(entry));
            let removed = present.iter().filter(|entry| !git.contains(entry) && !kept.contains(entry));
            let changed = names(&Vec::from_iter(differing.chain(removed).copied()));
            // If no entry differs and the field does, it was reordered.
            merge.drift = (is_whole || !changed.is_empty()).then(|| self.narrow(&changed)).flatten();
        }
        if let Some(annotations) = body.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
            annotations.insert(marks::SHARED.to_owned(), json!(shares.text()));
        }
        merge
    }

    /// Whether a live entry that was never git's stays. `is_set` says whether git sets the field.
    fn stays(&self, name: &str, is_set: bool) -> bool {
        let is_a_controllers =
            self.is_by_controllers || self.recorded.as_ref().is_some_and(|recorded| recorded.others.contains(name));
        match self.step.placed.options.drift {
            DriftMode::Strict => is_a_controllers && !is_set,
            DriftMode::Correct | DriftMode::Tolerate => is_a_controllers || !is_set,
        }
    }

    /// A controller's entry, without what a person has made of it since croft's last apply.
    fn as_its_controller_set<'e>(&'e self, (name, value): Entry<'e>) -> Entry<'e> {
        let recorded = self.recorded.as_ref().and_then(|recorded| recorded.values.get(name));
        (name, recorded.filter(|_| !self.is_by_controllers && !self.writers.is_empty()).unwrap_or(value))
    }

    /// The entries that git had at croft's last apply, if that can be told.
    fn earlier_from_git(&self, now: &BTreeSet<String>, present: &[Entry]) -> Option<BTreeSet<String>> {
        match (&self.recorded, &self.step.cause) {
            (Some(recorded), _) => Some(recorded.git.clone()),
            (None, Cause::Commit) => {
                by_digest(&self.step.placed, self.field, present, self.step.live.as_ref()?.facts.digest?)
            }
            (None, _) => Some(now.clone()),
        }
    }

    fn narrow(&self, changed: &BTreeSet<String>) -> Option<Drift> {
        let Cause::Drift(drift) = &self.step.cause else { return None };
        let (mut drift, whole) = (drift.clone(), self.field.path().to_string());
        let at = drift.fields.iter().position(|field| *field == whole)?;
        drift.fields.splice(at..=at, changed.iter().map(|name| self.field.label(name)));
        if changed.is_empty() && !drift.managers.is_subset(&self.writers) {
            drift.managers.retain(|manager| !self.writers.contains(manager));
        }
        Some(drift)
    }
}

/// For an object without a record. If the commit changed only this field, then some of the live entries, put in
/// its place, give the manifest that `digest` is of.
fn by_digest(placed: &Placed, field: SharedField, present: &[Entry], digest: Digest) -> Option<BTreeSet<String>> {
    if present.is_empty() || present.len() > MOST_ENTRIES_TO_SEARCH {
        return None;
    }
    let mut manifest = placed.object.value();
    let subset = |bits: usize| {
        Vec::from_iter(present.iter().enumerate().filter(|(index, _)| bits >> index & 1 == 1).map(|(_, entry)| *entry))
    };
    let found = (0..1 << present.len()).map(subset).map(Some).chain([None]).find(|entries| {
        field.set(&mut manifest, entries.as_ref().map(|entries| field.value_of(entries)));
        Digest::of(&manifest.to_string()) == digest
    });
    found.map(|entries| names(&entries.unwrap_or_default()))
}

fn names(entries: &[Entry]) -> BTreeSet<String> {
    entries.iter().map(|(name, _)| (*name).to_owned()).collect()
}
