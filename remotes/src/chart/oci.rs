//! A chart in a registry.

use croft_manifests::{FetchedChart, RemoteErrorKind};
use croft_registry::Manifest;
use croft_registry::semver::Version;

use super::wanted::{Choice, Wanted};
use crate::allow::Route;
use crate::failure::{Result, excerpt, refused};
use crate::load::Load;
use crate::location::{Location, Scheme};
use crate::oci::{self, manifest};

pub(super) fn fetch(load: &mut Load, route: &Route, wanted: &Wanted) -> Result<FetchedChart> {
    let by_tag = |load: &mut Load, version: String| Ok((manifest(load, route, &version.replace('+', "_"))?, version));
    let by_list = |load: &mut Load| choose(load, route, wanted).and_then(|version| by_tag(load, version));
    let (manifest, version) = match (&wanted.digest, wanted.exact()) {
        (Some(digest), exact) => match (manifest(load, route, digest), exact) {
            (Ok(manifest), exact) => {
                let version = exact.map_or_else(|| stated_version(&manifest), str::to_owned);
                (manifest, version)
            }
            // The caller can then say what has taken its place.
            (Err(error), Some(version)) if error.kind == RemoteErrorKind::Missing => {
                by_tag(load, version.into()).or(Err(error))?
            }
            (Err(error), _) => return Err(error),
        },
        (None, Some(version)) => match by_tag(load, version.into()) {
            // The tag may differ by a `v` or by build metadata.
            Err(error) if error.kind == RemoteErrorKind::Missing => by_list(load)?,
            found => found?,
        },
        (None, None) => by_list(load)?,
    };
    let archive = archive(load, route, &manifest)?;
    Ok(FetchedChart { version, digest: manifest.digest, archive: archive.into() })
}

/// The manifest's digest and the archive, for a route whose target may end in `:TAG` or `@DIGEST`.
pub(super) fn pull_url(load: &mut Load, route: &Route, version: &str) -> Result<(String, Vec<u8>)> {
    let (target, tag) = untagged(&route.target);
    let name = tag.rsplit_once('@').map(|(_, digest)| digest).or(tag.strip_prefix(':')).unwrap_or(version);
    let route = Route { target, ..route.clone() };
    let manifest = manifest(load, &route, &name.replace('+', "_"))?;
    let archive = archive(load, &route, &manifest)?;
    Ok((manifest.digest, archive))
}

/// An `oci://` URL without the `:TAG` or `@DIGEST` at its end, and that end.
pub(super) fn untagged(url: &Location) -> (Location, &str) {
    let last = url.segments.last().filter(|_| url.scheme == Scheme::Oci);
    let Some((name, tag)) = last.and_then(|last| Some(last.split_at(last.find([':', '@'])?))) else {
        return (url.clone(), "");
    };
    let mut repository = url.parent();
    repository.segments.push(name.to_owned());
    (repository, tag)
}

fn choose(load: &mut Load, route: &Route, wanted: &Wanted) -> Result<String> {
    let tags = oci::tags(load, route)?;
    let mut choice = Choice::new(wanted);
    for version in tags.iter().map(|tag| tag.replace('_', "+")) {
        // Tags such as `1` and `1.2` are aliases, not versions.
        if Version::parse(&version).is_some_and(|version| version.written == 3) {
            choice.consider(&version, None, || version.clone());
        }
    }
    choice.finish()
}

fn archive(load: &mut Load, route: &Route, manifest: &Manifest) -> Result<Vec<u8>> {
    let layer = manifest.chart().map_err(|error| refused(error.message, error.remedy))?;
    oci::archive(load, route, manifest, layer)
}

/// What `helm push` noted in the manifest, if anything.
fn stated_version(manifest: &Manifest) -> String {
    let document: serde_json::Value = serde_json::from_slice(&manifest.bytes).unwrap_or_default();
    excerpt(document["annotations"]["org.opencontainers.image.version"].as_str().unwrap_or_default())
}
