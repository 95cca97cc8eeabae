//! A render that knows of no release: `lookup` finds nothing, hooks become waves, and random fields are only marked.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::Workspace;
use super::hooks::{self, Event};
use crate::diagnostic::{Diagnostic, DiagnosticKind};
use crate::loader::Contents;
use crate::object::Object;
use crate::release::Operation;
use crate::render::compare;

const WAVE: &str = "croft.sync/wave";
/// The wave of a post hook with weight 0. A pre hook's is its negative.
const HOOK_WAVE: i64 = 2_000_000;
/// Keeps every hook more than a million from wave 0, clear of the waves that people write.
const MAX_WEIGHT: i64 = 999_999;

#[derive(Clone, Copy)]
pub(crate) enum Hooks {
    IntoWaves,
    /// Kustomize is to see them first.
    AsTheyAre,
}

pub(crate) fn render(workspace: &Workspace<'_>, hooks: Hooks) -> Result<Contents, Vec<Diagnostic>> {
    let template = |time_zone| match (workspace.template(time_zone, Operation::Install, &[])?, hooks) {
        (loaded, Hooks::IntoWaves) => Ok(into_waves(loaded)?),
        (loaded, Hooks::AsTheyAre) => Ok(loaded),
    };
    let twice = || {
        let mut first = template("UTC")?;
        if workspace.usage.clock {
            wait_for_next_second();
        }
        // Another zone brings out a date, which would otherwise be the same all day.
        mark_volatile(&mut first, &template(if workspace.usage.clock { far_zone() } else { "UTC" })?.objects);
        Ok(first)
    };
    let mut loaded = workspace.stand_ins.conceal(twice(), &workspace.scratch, &|| template("UTC"))?;
    loaded.warnings.extend_from_slice(&workspace.warnings);
    Ok(loaded)
}

/// Whether a standalone render has made `object` of a hook.
pub(crate) fn was_a_hook(object: &Object) -> bool {
    let wave = object.annotation(WAVE).and_then(|wave| wave.parse::<i64>().ok());
    wave.is_some_and(|wave| wave.unsigned_abs().abs_diff(HOOK_WAVE.unsigned_abs()) <= MAX_WEIGHT.unsigned_abs())
}

pub(crate) fn into_waves(mut loaded: Contents) -> Result<Contents, Diagnostic> {
    let objects = std::mem::take(&mut loaded.objects);
    let mut taken: HashSet<_> =
        objects.iter().filter(|object| !hooks::is_hook(object)).map(Object::to_string).collect();
    for object in objects {
        let runs_at = |events: [Event; 2]| events.into_iter().any(|event| event.is_on(&object));
        let wave = match () {
            () if !hooks::is_hook(&object) => {
                loaded.objects.push(object);
                continue;
            }
            () if runs_at([Event::PreInstall, Event::PreUpgrade]) => -HOOK_WAVE,
            () if runs_at([Event::PostInstall, Event::PostUpgrade]) => HOOK_WAVE,
            () => {
                loaded.skipped.push(hooks::skipped(&object));
                continue;
            }
        };
        // Hooks for different events may share a name.
        if taken.insert(object.to_string()) {
            loaded.objects.push(in_wave(&object, wave)?);
        }
    }
    Ok(loaded)
}

fn in_wave(hook: &Object, wave: i64) -> Result<Object, Diagnostic> {
    let mut value = hook.value();
    if let Some(annotations) = value.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| !key.starts_with(hooks::HOOK));
        let wave = wave + hooks::weight(hook).clamp(-MAX_WEIGHT, MAX_WEIGHT);
        annotations.entry(WAVE).or_insert(wave.to_string().into());
        // These cannot be changed in place, and Helm makes them anew for each upgrade.
        if matches!(hook.kind(), "Job" | "Pod") {
            annotations.entry("croft.sync/recreate").or_insert("true".into());
        }
    }
    hook.with_value(value)
}

pub(crate) fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn wait_for_next_second() {
    std::thread::sleep(Duration::from_secs(1) - Duration::from_nanos(since_epoch().subsec_nanos().into()));
}

/// A time zone where it is another day than in UTC.
fn far_zone() -> &'static str {
    if since_epoch().as_secs() / 3600 % 24 < 11 { "Etc/GMT+12" } else { "Etc/GMT-14" }
}

/// Notes where a second render of the same input differs from the first.
fn mark_volatile(first: &mut Contents, second: &[Object]) {
    let twins = compare::counterparts(&first.objects, second);
    for (object, twin) in first.objects.iter_mut().zip(twins) {
        let (message, remedy) = match twin {
            _ if hooks::is_for_no_sync(object) => continue,
            Some(twin) if twin.json() == object.json() => continue,
            Some(twin) if twin.name() == object.name() => {
                let paths = compare::differences(&object.value(), Some(&twin.value()));
                let message =
                    format!("{object} differs on each render at {}; the live values are kept", paths.join(", "));
                object.provenance_mut().volatile_paths = paths.into();
                (message, "set them in the chart's values to have git decide")
            }
            _ => {
                let message = format!("a {} gets a new name on each render, and so is replaced", object.kind());
                (message, "give it a fixed name")
            }
        };
        first.warnings.push(Diagnostic::new(object.source().clone(), DiagnosticKind::Volatile, message, remedy));
    }
}
