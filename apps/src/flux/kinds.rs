//! Which of Flux's kinds is what, and which versions of them there are.

use croft_manifests::Object;

use crate::reader::{Class, Fields, Refused};

pub(super) const HELM_RELEASE: &str = "HelmRelease";
pub(super) const EXTERNAL_ARTIFACT: &str = "ExternalArtifact";
pub(super) const ARTIFACT_GENERATOR: &str = "ArtifactGenerator";
pub(super) const SOURCES: &str = "source.toolkit.fluxcd.io";
const RELEASES: &str = "helm.toolkit.fluxcd.io";

const INSTALLATION: Class = Class::Skipped {
    message: "Flux's own installation is skipped",
    remedy: "croft does its work, so you may remove it once Flux is gone",
};
const ALERTS: Class = Class::Skipped {
    message: "Flux's alerts, providers and receivers are skipped",
    remedy: "use `notify` for chat, `commitStatus` for the forge and `webhook.secretName` for pushes",
};
const IMAGES: Class = Class::Skipped {
    message: "Flux's image automation is skipped",
    remedy: "give each workload the annotation croft.sync/image.<container>",
};

pub(super) fn classify(object: &Object) -> Class {
    match (object.group(), object.kind()) {
        ("kustomize.toolkit.fluxcd.io", "Kustomization") | (RELEASES, HELM_RELEASE) => Class::App,
        (
            SOURCES,
            "GitRepository" | "HelmRepository" | "OCIRepository" | "HelmChart" | "Bucket" | EXTERNAL_ARTIFACT,
        )
        | ("source.extensions.fluxcd.io", ARTIFACT_GENERATOR) => Class::Source,
        ("notification.toolkit.fluxcd.io", "Alert" | "Provider" | "Receiver") => ALERTS,
        ("image.toolkit.fluxcd.io", "ImageRepository" | "ImagePolicy" | "ImageUpdateAutomation") => IMAGES,
        ("fluxcd.controlplane.io", "FluxInstance") => INSTALLATION,
        _ if is_installation(object) => INSTALLATION,
        _ => Class::Object,
    }
}

/// What `flux install` makes. Dashboards and monitors for Flux have its label too, but are of other kinds.
fn is_installation(object: &Object) -> bool {
    match object.kind() {
        "CustomResourceDefinition" => {
            [".toolkit.fluxcd.io", ".extensions.fluxcd.io"].iter().any(|end| object.name().ends_with(end))
        }
        "Namespace" | "NetworkPolicy" | "ResourceQuota" | "ServiceAccount" | "ClusterRole" | "ClusterRoleBinding"
        | "Service" | "Deployment" => {
            object.source().path.rsplit('/').next() == Some("gotk-components.yaml")
                || (object.json().contains(r#""app.kubernetes.io/part-of":"flux""#)
                    && object.value()["metadata"]["labels"]["app.kubernetes.io/part-of"] == "flux")
        }
        _ => false,
    }
}

/// The `spec` of an instruction or a source.
pub(super) fn spec(top: &Fields) -> Result<Fields, Refused> {
    let object = top.object();
    let stable = if object.group() == RELEASES { "v2" } else { "v1" };
    let version = object.api_version().rsplit('/').next().and_then(|version| version.strip_prefix(stable));
    if !matches!(version, Some("" | "beta1" | "beta2")) {
        let remedy = format!("write {}/{stable}", object.group());
        return Err(top.refuse("apiVersion", "is not a version of this kind", &remedy));
    }
    top.pass(&["status"]);
    if top.has("spec") { Ok(top.map("spec")) } else { Err(top.refuse("spec", "is missing", "add it")) }
}

/// The value of a field that takes one of a few words.
pub(super) fn choice<'f>(map: &'f Fields, key: &str, words: &[&str]) -> Option<&'f str> {
    let word = map.text(key)?;
    if !words.contains(&word) {
        map.refuse(key, "has a value that Flux does not know", &format!("write one of {}", words.join(", ")));
        return None;
    }
    Some(word)
}
