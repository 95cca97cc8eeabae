//! A Flux `Kustomization`.

mod file;
mod post_build;

use croft_manifests::Login;
use croft_manifests::app::{AppPolicy, ObjectRef, Readiness, Removal};

use super::kinds::choice;
use super::{policy, source};
use crate::reader::{Context, Fields, Found, Recipe, Refused};

pub(super) fn read<'a>(
    spec: &Fields,
    context: &dyn Context<'a>,
    policy: &mut AppPolicy,
) -> Result<Recipe<'a>, Refused> {
    read_policy(spec, policy);
    let files = source::files(&spec.map("sourceRef"), context.app().namespace(), context, policy)?;
    let build = file::build(spec, &files)?;
    let mut recipe = Recipe::new(Some(files), build);
    recipe.decrypts = spec.has("decryption");
    recipe.age_keys = age_keys(&spec.map("decryption"), context);
    post_build::add_to(&mut recipe, spec, context);
    Ok(recipe)
}

fn read_policy(spec: &Fields, policy: &mut AppPolicy) {
    spec.accept(&["retryInterval", "validation"]);
    policy.prune = spec.flag("prune") == Some(true);
    policy.force = spec.flag("force") == Some(true);
    let deletes = match choice(spec, "deletionPolicy", &["MirrorPrune", "Delete", "WaitForTermination", "Orphan"]) {
        None | Some("MirrorPrune") => policy.prune,
        Some(word) => word != "Orphan",
    };
    policy.removal = if deletes { Removal::Delete } else { Removal::Release };
    policy.ignored = policy::ignored_fields(spec, true);
    let checks: Vec<_> = spec.maps("healthChecks").iter().filter_map(health_check).collect();
    policy.readiness = match spec.flag("wait") {
        Some(true) => Readiness::All,
        _ if checks.is_empty() => Readiness::Applied,
        _ => Readiness::Listed(checks),
    };
}

fn health_check(check: &Fields) -> Option<ObjectRef> {
    let [api_version, namespace] = ["apiVersion", "namespace"].map(|key| check.text(key).map(str::to_owned));
    let [kind, name] = ["kind", "name"].map(|key| check.required(key).ok().map(str::to_owned));
    Some(ObjectRef { api_version, kind: kind?, namespace, name: name? })
}

/// Absent where the instance's own keys are to be used.
fn age_keys(decryption: &Fields, context: &dyn Context<'_>) -> Option<String> {
    const REMEDY: &str = "put an age identity into it, under a key that ends in `.agekey`";
    choice(decryption, "provider", &["sops"]);
    decryption.accept(&["serviceAccountName"]);
    let reference = decryption.map("secretRef");
    let found = context.login(&reference, context.app().namespace(), reference.text("name")?);
    let keys = match found.ok()? {
        Found::OutOfReach => return None,
        Found::Absent => Vec::new(),
        Found::Present(Login(data)) => {
            let files = data.iter().filter(|(key, _)| key.ends_with(".agekey"));
            files.map(|(_, file)| String::from_utf8_lossy(file).into_owned()).collect()
        }
    };
    if keys.is_empty() {
        reference.warn("", "names a Secret that is missing or has no age key, so `sops.secretName` is used", REMEDY);
        return None;
    }
    Some(keys.join("\n"))
}
