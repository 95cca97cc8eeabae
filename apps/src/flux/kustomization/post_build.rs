//! What a Kustomization does to each object after the build: variables, then `commonMetadata`.

use std::rc::Rc;

use croft_manifests::app::Twin;
use croft_manifests::{Object, masked};
use serde_json::Value;

use crate::flux::kinds::choice;
use crate::flux::metadata::{common_metadata, strings};
use crate::flux::references;
use crate::flux::substitute::Variables;
use crate::reader::{Context, Fields, Recipe};
use crate::values::concealed;

pub(super) fn add_to(recipe: &mut Recipe<'_>, spec: &Fields, context: &dyn Context<'_>) {
    recipe.rewrite = common_metadata(spec);
    let Some(variables) = variables(&spec.map("postBuild"), context).map(Rc::new) else { return };
    let (common, known) = (recipe.rewrite.take(), variables.clone());
    recipe.caution = Some(Rc::new(move |object| undefined(&known, object)));
    recipe.rewrite = Some(Rc::new(move |object| {
        let object = substitute(&variables, &object).map_err(Some)?;
        if let Some(common) = &common { common(object) } else { Ok(object) }
    }));
}

/// Older versions of Flux make such a variable empty in silence, and newer ones fail.
fn undefined(variables: &Variables, object: &Object) -> Option<(String, &'static str)> {
    // A name in a secret value is a part of that secret.
    let mut shown = object.json().contains("${").then(|| masked(object))?;
    let names = Vec::from_iter(variables.substitute(&mut shown).ok()?.undefined);
    let message = format!("uses variables that are not defined, and so are empty: {}", names.join(", "));
    (!names.is_empty())
        .then_some((message, "define them, give them a default as in `${name:=}`, or write `$${` to keep the text"))
}

/// Absent if nothing is substituted. Flux then leaves defaults and `$$` as they are, too.
fn variables(post_build: &Fields, context: &dyn Context<'_>) -> Option<Variables> {
    let mut variables = Variables::default();
    let mut add = |at: &Fields, name: &str, text: &Twin<String>| {
        if !Variables::is_valid_name(name) {
            at.refuse(
                "",
                &format!("has the variable {name:?}"),
                "name it with letters, digits and `_`, and no digit first",
            );
        }
        variables.set(name, text.real(), text.is_secret());
    };
    for reference in post_build.maps("substituteFrom") {
        let data = references::data(&reference, context).ok().flatten().unwrap_or_default();
        data.iter().for_each(|(name, text)| add(&reference, name, text));
    }
    let inline = post_build.map("substitute");
    strings(&inline).iter().for_each(|(name, text)| add(&inline, name, text));
    let always = choice(post_build, "substituteStrategy", &["WithVariables", "Always"]) == Some("Always");
    (always || !variables.is_empty()).then_some(variables)
}

fn substitute(variables: &Variables, object: &Twin<Value>) -> Result<Twin<Value>, String> {
    let mut real = object.real().clone();
    let effects = variables.substitute(&mut real).map_err(|failure| {
        format!("cannot have its variables substituted at {}: {}; {}", failure.pointer, failure.cause, failure.remedy)
    })?;
    if !object.is_secret() {
        return Ok(Twin::secret_at(real, &effects.secret_paths));
    }
    let mut harmless = object.harmless().clone();
    Ok(match variables.substitute(&mut harmless) {
        Ok(effects) => concealed(real, harmless, &effects.secret_paths),
        Err(_) => Twin::secret_value(real),
    })
}
