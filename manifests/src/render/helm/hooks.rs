//! Helm's hooks as sync waves.

use serde_json::Value;

use crate::diagnostic::{Diagnostic, Skipped};
use crate::loader::Contents;
use crate::object::Object;

const HOOK: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";
/// The wave of a post hook with weight 0. A pre hook's is its negative.
const HOOK_WAVE: i64 = 2_000_000;
/// Keeps every hook more than a million from wave 0, clear of the waves that people write.
const MAX_WEIGHT: i64 = 999_999;

pub(super) fn into_waves(mut loaded: Contents) -> Result<Contents, Diagnostic> {
    for object in std::mem::take(&mut loaded.objects) {
        let Some(hooks) = object.annotation(HOOK).map(str::to_ascii_lowercase) else {
            loaded.objects.push(object);
            continue;
        };
        let has = |wanted: &[&str]| hooks.split(',').any(|hook| wanted.contains(&hook.trim()));
        if has(&["pre-install", "pre-upgrade"]) {
            loaded.objects.push(in_wave(&object, -HOOK_WAVE)?);
        } else if has(&["post-install", "post-upgrade"]) {
            loaded.objects.push(in_wave(&object, HOOK_WAVE)?);
        } else {
            let reason = if has(&["test", "test-success", "test-failure"]) {
                "a Helm test"
            } else {
                "a Helm hook for deletion or rollback, which a sync has no step for"
            };
            // A test's name is often random, so it is left out.
            loaded.skipped.push(Skipped::new(&object.source().path, format!("its {} is {reason}", object.kind())));
        }
    }
    Ok(loaded)
}

fn in_wave(hook: &Object, wave: i64) -> Result<Object, Diagnostic> {
    // Helm too takes a weight that is not a number for 0.
    let weight = hook.annotation(WEIGHT).and_then(|weight| weight.parse::<i64>().ok()).unwrap_or(0);
    let mut value = hook.value();
    if let Some(annotations) = value.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| !key.starts_with(HOOK));
        let wave = wave + weight.clamp(-MAX_WEIGHT, MAX_WEIGHT);
        annotations.entry("croft.sync/wave").or_insert(wave.to_string().into());
        // These cannot be changed in place, and Helm makes them anew for each upgrade.
        if matches!(hook.kind(), "Job" | "Pod") {
            annotations.entry("croft.sync/recreate").or_insert("true".into());
        }
    }
    hook.with_value(value)
}
