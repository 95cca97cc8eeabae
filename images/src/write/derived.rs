//! What may change along with a tag, because a chart or a kustomization makes it from that tag.

use std::cmp::Reverse;

use croft_manifests::{Object, Origin};
use serde_json::Value;

use super::Update;
use crate::targets::{hold, is_automated, slots};

/// The API server would refuse the commit.
const IMMUTABLE: [&str; 2] = ["/spec/selector/matchLabels/", "/spec/volumeClaimTemplates/"];

/// A value that an edit changed besides the intended images.
pub(super) struct Difference<'a> {
    /// A JSON pointer.
    pub at: String,
    pub old: &'a Value,
    pub new: &'a Value,
}

/// A chart's hook, migration or the like, which belongs to the version that is being rolled out.
pub(super) fn runs_once(object: &Object) -> bool {
    object.from_chart() && matches!((object.group(), object.kind()), ("batch", "Job") | ("", "Pod"))
}

/// The first difference in `object` that does not follow from `updates`, as a cause with its remedy.
pub(super) fn check(object: &Object, differences: &[Difference], updates: &[&Update]) -> Result<(), String> {
    let is_rendered = matches!(object.origin(), Origin::Chart { .. } | Origin::Kustomization { .. });
    let related: Vec<_> =
        updates.iter().copied().filter(|it| is_rendered && it.target.object.origin() == object.origin()).collect();
    let slots = slots(object, &object.value());
    let has_own_say = is_automated(object) || hold(object).is_some();
    for difference @ Difference { at, .. } in differences {
        let is_metadata = ["/metadata/labels/", "/metadata/annotations/"].iter().any(|part| at.contains(part));
        let is_image = slots.iter().any(|slot| slot.field == *at) || at.ends_with("/image") && !is_metadata;
        let remedy = if related.is_empty() || is_image && (has_own_say || !runs_once(object)) {
            "give this container a tag of its own, or the others the same policy"
        } else if runs_once(object) {
            continue;
        } else if IMMUTABLE.iter().any(|start| at.starts_with(start)) {
            "that field cannot change once it is applied, so keep the tag out of it"
        } else if is_metadata || has_only_new_tags(difference, &related) {
            continue;
        } else {
            "that is more than the tag's text, so make this update by hand"
        };
        return Err(format!("the edit would also change {at} in {object}; {remedy}"));
    }
    Ok(())
}

/// Templates drop a tag's `v`, and change its dots to fit it into a name.
fn has_only_new_tags(difference: &Difference, updates: &[&Update]) -> bool {
    let plain = |text: &str| text.replace(['.', '_', '+'], "-");
    let images = updates.iter().flat_map(|update| [&update.scan.image, &update.to]);
    let versions = images.flat_map(|image| image.tag.iter().chain(&image.digest));
    let mut versions: Vec<_> =
        versions.map(|it| plain(it.strip_prefix('v').filter(|rest| !rest.is_empty()).unwrap_or(it))).collect();
    versions.sort_by_key(|version| Reverse(version.len()));
    let blanked = |text| versions.iter().fold(plain(text), |text, version| text.replace(version, "\0"));
    difference.old.as_str().zip(difference.new.as_str()).is_some_and(|(old, new)| blanked(old) == blanked(new))
}
