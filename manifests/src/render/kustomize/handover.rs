//! A chart's objects on their way through Kustomize, and what is known of each coming out again with it.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};

use serde_json::Value;

use super::Definition;
use crate::diagnostic::Diagnostic;
use crate::object::Object;
use crate::release::fields;
use crate::render::scratch::Scratch;
use crate::render::sops::{self, StandIns};
use crate::yaml;

/// Kustomize keeps annotations with this prefix, even through a patch that replaces all the others.
const NUMBER: &str = "internal.config.kubernetes.io/croft-object";
/// Kustomize puts it on what Helm has made, and then leaves the namespace of that alone.
const FROM_HELM: &str = "internal.config.kubernetes.io/helm-generated";

/// The objects of one chart.
pub(crate) struct Handed<'a> {
    /// In the copy.
    pub file: &'a str,
    pub objects: Vec<Object>,
    /// Whether its Secrets have their `stringData` in `data`, as those of a release do.
    pub is_folded: bool,
}

impl Hash for Handed<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.file, self.is_folded, self.objects.len()).hash(state);
        self.objects.iter().for_each(|object| (object.json(), object.provenance()).hash(state));
    }
}

/// Writes each chart's file, and a stand-in for one that holds secret values.
pub(super) fn write(charts: &[Handed<'_>], scratch: &Scratch, stand_ins: &mut StandIns) -> Result<(), Diagnostic> {
    let mut first = 0;
    for chart in charts {
        let text = |content: fn(&Object) -> Value| {
            let documents = chart.objects.iter().zip(first..).map(|(object, number)| {
                let mut value = fields::unfolded(content(object), &object.provenance().string_keys);
                let annotations = &mut value["metadata"]["annotations"];
                (annotations[NUMBER], annotations[FROM_HELM]) = (number.to_string().into(), "true".into());
                yaml::emit(&value)
            });
            documents.collect::<Vec<_>>().join("---\n").into_bytes()
        };
        scratch.write(chart.file, &text(Object::value), false)?;
        let has_secrets = chart.objects.iter().any(|object| !object.secret_paths().is_empty());
        stand_ins.extend(has_secrets.then(|| (chart.file.to_owned(), text(sops::without_secrets))));
        first += chart.objects.len();
    }
    Ok(())
}

/// Gives each of `built` that came from a chart what was known of it there. `written` has the objects of other files.
pub(super) fn restore(built: &mut [Object], charts: &[Handed<'_>], written: &[Definition]) -> Result<(), Diagnostic> {
    let handed: Vec<_> = charts.iter().flat_map(|chart| chart.objects.iter().map(move |it| (it, chart))).collect();
    if handed.is_empty() {
        return Ok(());
    }
    let number = |object: &Object| object.annotation(NUMBER)?.parse::<usize>().ok().filter(|it| *it < handed.len());
    let numbered: HashSet<_> = built.iter().filter_map(number).collect();
    let unclaimed: Vec<_> = (0..handed.len()).filter(|number| !numbered.contains(number)).collect();
    for object in built {
        // A strategic merge patch can remove all annotations.
        let by_name = || {
            let is_same = |kind: &str, name: &str| kind == object.kind() && name == object.name();
            let found = unclaimed.iter().copied().find(|it| is_same(handed[*it].0.kind(), handed[*it].0.name()));
            found.filter(|_| !written.iter().any(|other| is_same(&other.kind, &other.name)))
        };
        if let Some((before, chart)) = number(object).or_else(by_name).map(|number| handed[number]) {
            *object = restored(object, before, chart.is_folded)?;
        }
    }
    Ok(())
}

fn restored(built: &Object, before: &Object, is_folded: bool) -> Result<Object, Diagnostic> {
    let mut value = if is_folded { fields::folded(built) } else { built.value() };
    if let Some(metadata) = value["metadata"].as_object_mut()
        && let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut)
    {
        annotations.retain(|key, _| key != NUMBER && key != FROM_HELM);
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
    // What a patch has set, git decides.
    let (old, known) = (before.value(), before.provenance());
    let is_as_before = |at: &&String| value.pointer(at).is_some_and(|now| Some(now) == old.pointer(at));
    let generated_paths = known.generated_paths.iter().filter(is_as_before).cloned().collect();
    let mut volatile_paths = Vec::new();
    for at in &known.volatile_paths {
        match old.pointer(at) {
            _ if is_as_before(&at) => volatile_paths.push(at.clone()),
            // A patch that adds to a list moves the items after it.
            Some(Value::String(text)) => volatile_paths.extend(fields::places_of(&value, text)),
            _ => {}
        }
    }
    let mut object = before.with_value(value)?;
    let provenance = object.provenance_mut();
    provenance.has_lost_values &= !volatile_paths.is_empty();
    (provenance.generated_paths, provenance.volatile_paths) = (generated_paths, volatile_paths.into());
    provenance.chart = Some(known.origin.clone());
    Ok(object)
}
