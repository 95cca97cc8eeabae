//! The containers that the manifests put under automation.

mod helm_release;
mod slot;
#[cfg(test)]
mod tests;

use croft_manifests::Object;
use serde_json::Value;
pub(crate) use slot::{Slot, slots};

use crate::policy::Policy;
use crate::reference::Image;
use crate::report::Reason;

const CROFT_POLICY: &str = "croft.sync/image.";
const PAUSE: &str = "croft.sync/pause";
const FLUX_DOMAINS: [&str; 2] = ["fluxcd.io", "flux.weave.works"];

/// One automated container.
pub(crate) struct Target {
    pub object: Object,
    pub namespace: String,
    pub container: String,
    pub policy_text: String,
    pub current: Option<Image>,
    /// Or why it is not scanned.
    pub scan: Result<Scan, Reason>,
}

pub(crate) struct Scan {
    pub policy: Policy,
    pub image: Image,
    pub slot: Slot,
}

/// An object's name, a container's, and the image that it has.
pub(crate) type Key = (String, String, Option<Image>);

impl Target {
    pub fn key(&self) -> Key {
        (self.object_name(), self.container.clone(), self.current.clone())
    }

    /// As `namespace/Kind/name`.
    pub fn object_name(&self) -> String {
        format!("{}/{}/{}", self.namespace, self.object.kind(), self.object.name())
    }
}

/// Whether an object asks for automation. This does not parse it, so it suits any number of objects.
pub fn is_automated(object: &Object) -> bool {
    // Anywhere in the object, so that a policy in the wrong place can be pointed out.
    flux(object, "automated") == Some("true") || object.json().contains("\"croft.sync/image.")
}

/// Whether an annotation's key can switch automation on.
pub(crate) fn is_switch(key: &str) -> bool {
    key.starts_with(CROFT_POLICY) || FLUX_DOMAINS.iter().any(|domain| key.strip_prefix(domain) == Some("/automated"))
}

pub(crate) fn targets(objects: &[Object], default_namespace: &str) -> Vec<Target> {
    objects
        .iter()
        .filter(|object| is_automated(object))
        .flat_map(|object| targets_in(object, default_namespace))
        .collect()
}

fn targets_in(object: &Object, default_namespace: &str) -> Vec<Target> {
    let refused = |container: &str, policy: &str, reason| Target {
        object: object.clone(),
        namespace: object.namespace().unwrap_or(default_namespace).to_owned(),
        container: container.to_owned(),
        policy_text: policy.to_owned(),
        current: None,
        scan: Err(reason),
    };
    // A chart's image is edited in its values, whatever else the chart makes of secrets.
    let is_charts = object.from_chart();
    if object.sensitive()
        && (!is_charts || object.secret_paths().iter().any(|at| at.is_empty() || at.ends_with("/image")))
    {
        let cause = "the file is encrypted, and an edit would break it; keep the workload in a plain file";
        return vec![refused("", "", Reason::InvalidImage(cause.to_owned()))];
    }
    let all = flux(object, "automated") == Some("true");
    let value = object.value();
    let (slots, named) = (slots(object, &value), policies(object, all));
    if slots.is_empty() && object.kind() == "HelmRelease" {
        let cause =
            "no image with a tag in quotes was found in spec.values; point to it with repository.fluxcd.io/<container>";
        return vec![refused("", "", hold(object).unwrap_or(Reason::InvalidImage(cause.to_owned())))];
    }
    if slots.is_empty() {
        // Kustomize's `commonAnnotations` puts a policy on Services too.
        let reason = Reason::Held("the object has no containers".to_owned());
        return named.iter().map(|(container, policy)| refused(container, policy, reason.clone())).collect();
    }
    let mut targets = Vec::new();
    let in_template = value["spec"]["template"]["metadata"]["annotations"].as_object().into_iter().flatten();
    for (key, policy) in in_template.filter(|(key, _)| object.annotation(key).is_none()) {
        if let Some(container) = key.strip_prefix(CROFT_POLICY) {
            let cause = "the policy is on the pod template; move it to the object's own annotations".to_owned();
            targets.push(refused(container, policy.as_str().unwrap_or_default(), Reason::InvalidPolicy(cause)));
        }
    }
    for (container, policy) in &named {
        if !slots.iter().any(|slot| slot.container == *container) {
            let names: Vec<_> = slots.iter().map(|slot| slot.container.as_str()).collect();
            let cause = format!(
                "the policy names no container, which also stops those without one; remove it, or name one of [{}]",
                names.join(", ")
            );
            targets.push(refused(container, policy, hold(object).unwrap_or(Reason::InvalidPolicy(cause))));
        }
    }
    // The policy that missed its container may be the one meant to keep another from taking any tag.
    let default = (all && targets.is_empty()).then_some("glob:*");
    for slot in slots {
        let own = named.iter().find(|(container, _)| *container == slot.container).map(|(_, policy)| *policy);
        let Some(policy) = own.or(default) else { continue };
        let target = refused(&slot.container, policy, Reason::UpToDate);
        targets.push(Target { current: slot.image.parse().ok(), scan: scan(object, policy, slot), ..target });
    }
    targets
}

fn scan(object: &Object, policy: &str, slot: Slot) -> Result<Scan, Reason> {
    if let Some(reason) = hold(object) {
        return Err(reason);
    }
    let policy = policy.parse().map_err(|error| Reason::InvalidPolicy(format!("the policy is refused: {error}")))?;
    let image = slot.image.parse().map_err(|error| Reason::InvalidImage(format!("the image is not valid: {error}")))?;
    Ok(Scan { policy, image, slot })
}

/// Containers and their policies. The first for a container wins. Flux's count only on an automated object.
fn policies(object: &Object, with_flux: bool) -> Vec<(&str, &str)> {
    let flux = FLUX_DOMAINS.iter().filter(|_| with_flux);
    let flux =
        flux.flat_map(|domain| [format!("{domain}/tag."), format!("{domain}/filter."), format!("filter.{domain}/")]);
    let mut policies = Vec::new();
    for prefix in [CROFT_POLICY.to_owned()].into_iter().chain(flux) {
        policies.extend(object.annotations().filter_map(|(key, policy)| Some((key.strip_prefix(&prefix)?, policy))));
    }
    policies
}

pub(crate) fn hold(object: &Object) -> Option<Reason> {
    if object.annotation(PAUSE).is_some_and(|value| value != "false") {
        return Some(Reason::Held(format!("{PAUSE} is set")));
    }
    let is_set = |domain: &str, name: &str| object.annotation(&format!("{domain}/{name}")) == Some("true");
    let mut keys = FLUX_DOMAINS.iter().flat_map(|domain| ["locked", "ignore"].map(|name| (domain, name)));
    keys.find(|(domain, name)| is_set(domain, name))
        .map(|(domain, name)| Reason::Held(format!("{domain}/{name} is set")))
}

fn flux<'a>(object: &'a Object, name: &str) -> Option<&'a str> {
    let is_it =
        |key: &str| key.split_once('/').is_some_and(|(domain, rest)| rest == name && FLUX_DOMAINS.contains(&domain));
    object.annotations().filter(|(key, _)| is_it(key)).map(|(_, value)| value).last()
}

fn text<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    value.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}
