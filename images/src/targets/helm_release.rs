//! The images in the values of Flux's HelmRelease.

use std::collections::BTreeMap;

use croft_manifests::Object;
use croft_syntax::pointer::join;
use serde_json::Value;

use super::slot::{Slot, names};
use super::text;

const VALUES: &str = "/spec/values";

/// JSON pointers of an image's parts. Only the repository must exist.
struct Parts {
    registry: Option<String>,
    repository: String,
    tag: Option<String>,
}

pub(super) fn slots(object: &Object, release: &Value) -> Vec<Slot> {
    let mut found = BTreeMap::from([("chart-image", by_convention(release, VALUES))]);
    for key in release.pointer(VALUES).and_then(Value::as_object).into_iter().flat_map(|values| values.keys()) {
        found.entry(key).or_insert_with(|| by_convention(release, &join(VALUES, key)));
    }
    for (key, path) in object.annotations() {
        let Some(container) = key.strip_prefix("repository.fluxcd.io/") else { continue };
        let pointer = |path: &str| path.split('.').fold(VALUES.to_owned(), |pointer, key| join(&pointer, key));
        let part = |part: &str| object.annotation(&format!("{part}.fluxcd.io/{container}")).map(pointer);
        let parts = Parts { registry: part("registry"), repository: pointer(path), tag: part("tag") };
        found.retain(|_, known| known.repository != parts.repository);
        found.insert(container, parts);
    }
    found.into_iter().filter_map(|(container, parts)| slot(release, container, parts)).collect()
}

/// `image` is either text with `registry` and `tag` beside it, or a map of `registry`, `repository` and `tag`.
fn by_convention(release: &Value, map: &str) -> Parts {
    let image = join(map, "image");
    let (repository, map) =
        if text(release, &image).is_some() { (image.clone(), map) } else { (join(&image, "repository"), &*image) };
    Parts { registry: Some(join(map, "registry")), repository, tag: Some(join(map, "tag")) }
}

fn slot(release: &Value, container: &str, parts: Parts) -> Option<Slot> {
    let repository = text(release, &parts.repository)?;
    // The chart would add an empty or numeric tag to one that was written into the repository.
    if parts.tag.as_ref().is_some_and(|tag| release.pointer(tag).is_some() && text(release, tag).is_none()) {
        return None;
    }
    let registry = parts.registry.and_then(|registry| text(release, &registry));
    let name = registry.map_or(repository.to_owned(), |registry| format!("{registry}/{repository}"));
    let (image, value, field) = match parts.tag.and_then(|field| Some((text(release, &field)?, field))) {
        Some((tag, field)) => (format!("{name}:{tag}"), tag, field),
        None => (name, repository, parts.repository),
    };
    let values = &release["spec"]["values"];
    let lists = [&values["imagePullSecrets"], &values["image"]["pullSecrets"], &values["global"]["imagePullSecrets"]];
    Some(Slot {
        container: container.to_owned(),
        image,
        field,
        value: value.to_owned(),
        account: "default".to_owned(),
        pull_secrets: lists.into_iter().flat_map(names).collect(),
    })
}
