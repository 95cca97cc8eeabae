//! A chart in a registry.

use std::collections::BTreeSet;

use croft_http::Guard;
use croft_manifests::{FetchedChart, RemoteError, RemoteErrorKind};
use croft_registry::semver::Version;
use croft_registry::{Access, Client, Credentials, ErrorKind, Manifest, Repository};

use super::wanted::{Choice, Wanted};
use crate::allow::{Route, private_address};
use crate::failure::{Result, excerpt, missing, refused, unavailable};
use crate::limits;
use crate::load::Load;
use crate::location::{Location, Scheme};
use crate::logins::put_in_secret;

/// One repository of a registry, for one load.
pub(crate) struct Registry {
    client: Client,
    tags: Option<Result<BTreeSet<String>>>,
}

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
    let route = Route { target, named: route.named.clone() };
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
    let Registry { client, tags } = registry(load, route)?;
    let tags = tags
        .get_or_insert_with(|| client.tags().map_err(|error| explain(route, error)))
        .as_ref()
        .map_err(Clone::clone)?;
    let mut choice = Choice::new(wanted);
    for version in tags.iter().map(|tag| tag.replace('_', "+")) {
        // Tags such as `1` and `1.2` are aliases, not versions.
        if Version::parse(&version).is_some_and(|version| version.written == 3) {
            choice.consider(&version, None, || version.clone());
        }
    }
    choice.finish()
}

fn manifest(load: &mut Load, route: &Route, name: &str) -> Result<Manifest> {
    let cached = crate::digest::parse(name).and_then(|_| load.shared.cache.read(name, super::LARGEST_MANIFEST));
    if let Some(manifest) = cached.and_then(|bytes| Manifest::parse(&bytes)) {
        return Ok(manifest);
    }
    registry(load, route)?.client.manifest(name).map_err(|error| explain(route, error))
}

fn archive(load: &mut Load, route: &Route, manifest: &Manifest) -> Result<Vec<u8>> {
    let (layer, timeout) = (manifest.chart().map_err(|error| explain(route, error))?, load.policy.timeout);
    let archive = match load.shared.cache.read(&layer.digest, limits::ARCHIVE) {
        Some(archive) => archive,
        None => {
            load.announce(route.target.shown());
            let (mut archive, client) = (Vec::new(), &mut registry(load, route)?.client);
            client.blob(layer, limits::ARCHIVE, timeout, &mut archive).map_err(|error| explain(route, error))?;
            load.shared.cache.write(&crate::digest::of(&archive), &archive);
            archive
        }
    };
    if load.shared.cache.open(&manifest.digest).is_none() {
        load.shared.cache.write(&manifest.digest, &manifest.bytes);
    }
    Ok(archive)
}

/// What `helm push` noted in the manifest, if anything.
fn stated_version(manifest: &Manifest) -> String {
    let document: serde_json::Value = serde_json::from_slice(&manifest.bytes).unwrap_or_default();
    excerpt(document["annotations"]["org.opencontainers.image.version"].as_str().unwrap_or_default())
}

fn registry<'a>(load: &'a mut Load, route: &Route) -> Result<&'a mut Registry> {
    let key = format!("{} {:?}", route.target, route.entry());
    let registry = match load.registries.remove(&key) {
        Some(registry) => registry,
        None => {
            let unfit = |error| refused(format!("its URL is not one of a registry: {error}"), "correct the URL");
            let repository = Repository::from_url(&route.target.to_string()).map_err(unfit)?;
            Registry { client: Client::new(repository, access(load, route)?), tags: None }
        }
    };
    Ok(load.registries.entry(key).or_insert(registry))
}

fn access(load: &mut Load, route: &Route) -> Result<Access> {
    let (guard, host, port) = (Guard::except(load.allowed.named_hosts(route)), &route.target.host, route.target.port);
    if let Ok(Err(refusal)) = format!("https://{host}:{port}").parse().map(|url| guard.check(&url)) {
        return Err(private_address(refusal, &route.target.parent().shown()));
    }
    let secret = load.logins.secret(route)?;
    let mut credentials = Credentials::default().with_secret(&secret).map_err(|error| explain(route, error))?;
    if let Some(helper) = route.entry().and_then(|entry| entry.credential_helper.as_ref()) {
        credentials = credentials.with_helper(&load.shared.helpers, helper);
    }
    if load.policy.uses_own_logins && route.entry().is_some_and(|entry| !entry.url.is_empty()) {
        credentials = credentials.with_users_own(&load.shared.helpers);
    }
    Ok(Access { ca: load.logins.ca(route)?, insecure_hosts: load.policy.insecure_hosts.clone(), guard, credentials })
}

fn explain(route: &Route, croft_registry::Error { kind, message, remedy, .. }: croft_registry::Error) -> RemoteError {
    match kind {
        ErrorKind::Missing => missing(message, remedy),
        ErrorKind::Refused => refused(message, remedy),
        ErrorKind::Denied if route.entry().is_none_or(|entry| entry.credential_helper.is_none()) => unavailable(
            message,
            format!("check the name; if it is private, {}", put_in_secret(route, "a login that may pull it")),
        ),
        _ => unavailable(message, remedy),
    }
}
