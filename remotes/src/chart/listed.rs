//! A chart that a repository's index lists.

use croft_manifests::FetchedChart;
use url::Url;

use super::wanted::{Choice, Wanted};
use super::{GZIP_MAGIC, cached, oci};
use crate::allow::{Route, is_below};
use crate::failure::{Result, refused};
use crate::index::{self, Entry};
use crate::limits;
use crate::load::Load;
use crate::location::{Location, Scheme};
use crate::web::{Source, shown};

pub(super) fn fetch(load: &mut Load, route: &Route, name: &str, wanted: &Wanted) -> Result<FetchedChart> {
    let mut choice = Choice::new(wanted);
    index::visit(load, route, name, &mut |entry| {
        choice.consider(&entry.version, entry.digest.as_deref(), || entry.clone())
    })?;
    let Entry { version, digest: listed, url, .. } = choice.finish()?;
    if let Some(chart) = listed.as_ref().and_then(|digest| cached(&load.shared.cache, &version, digest)) {
        return Ok(chart);
    }
    let is_over_tls = route.target.scheme == Scheme::Https;
    let (route, url) = place_of(load, route, &url)?;
    let is_unprotected = |url: &&Url| url.scheme() == "http" && route.target.scheme != Scheme::Http && listed.is_none();
    if let Some(url) = url.as_ref().filter(|_| is_over_tls).filter(is_unprotected) {
        let message = format!("the index lists {} without TLS and without a digest", shown(url));
        return Err(refused(message, "have the repository's owner list an https:// URL or a digest, or use a mirror"));
    }
    let (name, digest, archive) = match url {
        Some(url) => {
            load.announce(shown(&url));
            let source = Source { route: &route, url, limit: limits::ARCHIVE, accepts_gzip: false };
            let (digest, archive) = source.download(load, listed.as_deref())?;
            (shown(&source.url), digest, archive)
        }
        None => {
            let (manifest, archive) = oci::pull_url(load, &route, &version)?;
            // Tools differ in which of the two digests they list.
            let digest = if listed.as_ref() == Some(&manifest) { manifest } else { crate::digest::of(&archive) };
            (route.target.shown(), digest, archive)
        }
    };
    if let Some(listed) = listed.filter(|listed| *listed != digest) {
        let message = format!("{name} has the digest {digest}, and the index says {listed}");
        return Err(refused(message, "have the repository's owner publish it again, or use another version"));
    }
    if !archive.starts_with(&GZIP_MAGIC) {
        return Err(refused(
            format!("{name} is not a gzipped archive"),
            "check the repository, and any proxy before it",
        ));
    }
    Ok(FetchedChart { version, digest, archive: archive.into() })
}

/// Where an archive is that the index of `route` names: at a URL, or else in the registry that the route leads to.
fn place_of(load: &Load, route: &Route, listed: &str) -> Result<(Route, Option<Url>)> {
    let unfit = || {
        refused(
            "the index gives it a URL that croft does not follow",
            "have the repository's owner list an https:// or a relative URL",
        )
    };
    let mut base = Source::new(route, &route.target.join("index.yaml")?, 0)?.url;
    let Ok(absolute) = Url::parse(listed) else {
        let query = base.query().map(str::to_owned);
        base = base.join(listed).map_err(|_| unfit())?;
        if base.query().is_none() && !listed.starts_with("//") {
            base.set_query(query.as_deref());
        }
        return within_reach(route, base).ok_or_else(unfit);
    };
    let location = Location::parse(absolute.as_str()).ok();
    let named =
        location.as_ref().map(|location| load.allowed.named_route(&oci::untagged(location).0)).transpose()?.flatten();
    let has_mirror = |named: &Route| route.named.is_some() && named.entry().is_some_and(|entry| entry.mirror.is_some());
    match (location, named.filter(has_mirror)) {
        (Some(location), mirrored) if location.scheme == Scheme::Oci => {
            // The index's login is for its own server. The entry stays, so that named hosts can be reached.
            let named = route.named.clone().map(|(prefix, _)| (prefix, Default::default()));
            let (repository, tag) = oci::untagged(&location);
            let mut route = mirrored.unwrap_or(Route { target: repository, named, login: None });
            route.target.segments.last_mut().ok_or_else(unfit)?.push_str(tag);
            (route.target.scheme == Scheme::Oci).then_some((route, None)).ok_or_else(unfit)
        }
        (_, Some(mirrored)) => {
            let url = Source::new(&mirrored, &mirrored.target, 0)?.url;
            Ok((mirrored, Some(url)))
        }
        _ => within_reach(route, absolute).ok_or_else(unfit),
    }
}

/// Any web server, and on disk only the folder that the settings name.
fn within_reach(route: &Route, url: Url) -> Option<(Route, Option<Url>)> {
    let is_in_mirror = || {
        let folder = route.named.as_ref().map(|(folder, _)| folder).filter(|_| url.scheme() == "file");
        Location::parse(url.as_str()).ok().zip(folder).is_some_and(|(file, folder)| is_below(&file, folder))
    };
    (matches!(url.scheme(), "http" | "https") || is_in_mirror()).then(|| (route.clone(), Some(url)))
}
