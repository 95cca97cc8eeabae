//! The `matrix` and `merge` generators, which combine others.

use croft_manifests::app::Twin;
use serde_json::Value;

use super::{Generators, check_count};
use crate::argocd::set::parameters::{Parameters, filled};
use crate::argocd::template::{MissingKey, Style};
use crate::argocd::text::is_set;
use crate::reader::{Fields, Refused};
use crate::values::merged;

/// The kinds whose `values` may use their own parameters.
const WITH_VALUES: [&str; 2] = ["git", "clusters"];

pub(super) fn matrix(matrix: &Fields, generators: Generators<'_, '_>) -> Result<Vec<Parameters>, Refused> {
    let [first, second] = &matrix.maps("generators")[..] else {
        return Err(matrix.refuse(
            "generators",
            "does not have exactly two items",
            "put a matrix into a matrix for more",
        ));
    };
    // It is read once it is filled in, which may be never.
    second.pass(&[""]);
    let mut all = Vec::new();
    for outer in child(first, generators)? {
        let second = second.replaced(interpolated(second, &outer, generators.style)?, String::new());
        for inner in child(&second, generators)? {
            let differs = |(key, value): &(&String, &Value)| inner.real().get(key).is_some_and(|other| other != *value);
            let clash = outer.real().as_object().into_iter().flatten().find(differs);
            if let Some((key, _)) = clash.filter(|_| generators.style == Style::Plain) {
                let message = format!("give the parameter `{key}` two values");
                return Err(matrix.refuse("generators", &message, "rename one, or set `pathParamPrefix`"));
            }
            all.push(merged(inner, outer.clone()));
        }
        check_count(matrix, all.len())?;
    }
    Ok(all)
}

/// The second generator of a matrix, with the parameters of the first. An entry of `values` that needs others stays as it is.
fn interpolated(item: &Fields, parameters: &Parameters, style: Style) -> Result<Twin<Value>, Refused> {
    let kind = WITH_VALUES.into_iter().find(|kind| item.at(kind).peek("values").is_some_and(Value::is_object));
    let Some(kind) = kind else { return filled(item, item.content(), parameters, style) };
    let rest = item.content().map(|mut item| {
        item[kind]["values"] = Value::Null;
        item
    });
    let strict = if style == Style::Plain { style } else { Style::Go(MissingKey::Error) };
    let values = item.at(kind).at("values").content().zip(parameters.clone()).map(|(mut values, parameters)| {
        for value in values.as_object_mut().into_iter().flat_map(|values| values.values_mut()) {
            *value = strict.fill(value, &parameters).unwrap_or_else(|_| value.take());
        }
        values
    });
    Ok(filled(item, rest, parameters, style)?.zip(values).map(|(mut item, values)| {
        item[kind]["values"] = values;
        item
    }))
}

pub(super) fn merge(merge: &Fields, generators: Generators<'_, '_>) -> Result<Vec<Parameters>, Refused> {
    let (keys, items) = (merge.texts("mergeKeys"), merge.maps("generators"));
    if keys.is_empty() || items.len() < 2 {
        return Err(merge.refuse("", "needs `mergeKeys` and at least two `generators`", "add them"));
    }
    let identity = |parameters: &Parameters| Vec::from_iter(keys.iter().map(|key| parameters.real()[key].clone()));
    let mut all: Vec<(Vec<Value>, Parameters)> = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let mut seen = std::collections::HashSet::new();
        for parameters in child(item, generators)? {
            let identity = identity(&parameters);
            if !seen.insert(identity.clone()) {
                return Err(item.refuse("", "gives the same `mergeKeys` twice", "add a key that tells them apart"));
            }
            if index == 0 {
                all.push((identity, parameters));
            } else if let Some((_, base)) = all.iter_mut().find(|(known, _)| *known == identity) {
                *base = merged(base.clone(), parameters);
            }
        }
    }
    Ok(all.into_iter().map(|(_, parameters)| parameters).collect())
}

fn child(item: &Fields, generators: Generators<'_, '_>) -> Result<Vec<Parameters>, Refused> {
    let (generator, all) = generators.run(item)?;
    if is_set(&generator, "template") {
        generator.warn("template", "is not used inside another generator, as in Argo CD", "move it to the outer one");
    }
    generator.pass(&["template"]);
    check_count(item, all.len()).map(|()| all)
}
