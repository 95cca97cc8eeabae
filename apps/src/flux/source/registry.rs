//! A `HelmRepository` and an `OCIRepository`.

use croft_manifests::{ArtifactReference, ArtifactRequest, ChartRequest, HelmRequest};

use super::access;
use crate::flux::kinds::choice;
use crate::reader::{Context, Fields, Refused};

/// `chart` is the `spec` of a HelmChart, which Flux makes in the repository's namespace.
pub(in crate::flux) fn chart_request(
    chart: &Fields,
    repository: &Fields,
    namespace: &str,
    context: &dyn Context<'_>,
) -> Result<HelmRequest, Refused> {
    repository.accept(&["insecure", "passCredentials"]);
    let is_registry = choice(repository, "type", &["default", "oci"]) == Some("oci");
    let url = if is_registry { registry_url(repository)? } else { repository.required("url")? };
    let request = ChartRequest {
        repository: url.to_owned(),
        name: chart.required("chart")?.to_owned(),
        version: checked_text(chart, "version")?.unwrap_or("*").to_owned(),
    };
    if chart.has("verify") && !url.starts_with("oci://") {
        return Err(chart.refuse("verify", "works only for a chart in an OCI registry", "remove it"));
    }
    let cosign_keys = access::cosign_keys(chart, namespace, context)?;
    Ok(HelmRequest { chart: request, login: access::login(repository, namespace, context)?, cosign_keys })
}

pub(in crate::flux) fn artifact_request(
    spec: &Fields,
    namespace: &str,
    context: &dyn Context<'_>,
) -> Result<ArtifactRequest, Refused> {
    spec.accept(&["insecure"]);
    let (fields, selector) = (spec.map("ref"), spec.map("layerSelector"));
    let text = |key| checked_text(&fields, key).map(|text| text.map(str::to_owned));
    let (digest, range, filter, tag) = (text("digest")?, text("semver")?, text("semverFilter")?, text("tag")?);
    let reference = digest
        .map(ArtifactReference::Digest)
        .or(range.map(|range| ArtifactReference::Semver { range, filter }))
        .unwrap_or_else(|| ArtifactReference::Tag(tag.unwrap_or_else(|| "latest".to_owned())));
    choice(&selector, "operation", &["extract", "copy"]);
    Ok(ArtifactRequest {
        url: registry_url(spec)?.to_owned(),
        reference,
        layer: selector.text("mediaType").map(str::to_owned),
        cosign_keys: access::cosign_keys(spec, namespace, context)?,
        login: access::login(spec, namespace, context)?,
    })
}

/// A version of the wrong type must not turn into a request for the newest one.
fn checked_text<'f>(map: &'f Fields, key: &str) -> Result<Option<&'f str>, Refused> {
    match map.peek(key) {
        Some(value) if !value.is_string() => Err(map.refuse(key, "is not a string", "put it in quotes")),
        _ => Ok(map.text(key)),
    }
}

fn registry_url(spec: &Fields) -> Result<&str, Refused> {
    let url = spec.required("url")?;
    if url.starts_with("oci://") {
        Ok(url)
    } else {
        Err(spec.refuse("url", "does not start with oci://", "correct it"))
    }
}
