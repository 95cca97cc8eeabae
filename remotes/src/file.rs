//! A file that is named by its URL.

use croft_manifests::FetchedFile;

use crate::failure::{Result, about, missing, refused};
use crate::limits;
use crate::load::Load;
use crate::location::Location;
use crate::pin::Pin;
use crate::request::Request;
use crate::web::Source;

/// What `pin` names, or else what is there now.
pub(crate) fn fetch(load: &mut Load, request: &Request, pin: Option<&Pin>) -> Result<(Pin, FetchedFile)> {
    let url = &request.url;
    let (digest, bytes) = read(load, url, pin).map_err(|error| about(format!("the file {}", url.shown()), error))?;
    Ok((request.pin("", &digest), FetchedFile { digest, bytes: bytes.into() }))
}

fn read(load: &mut Load, url: &Location, pin: Option<&Pin>) -> Result<(String, Vec<u8>)> {
    let route = load.allowed.route(url, &url.parent())?;
    if load.policy.signers.is_some() {
        return Err(refused(
            "git.verifySecretName is set, and a file can be neither signed nor fixed by a digest",
            "copy it into the repository, or take it from a git repository at a commit id",
        ));
    }
    if let Some(cached) =
        pin.and_then(|pin| Some((pin.digest.clone(), load.shared.cache.read(&pin.digest, limits::FILE)?)))
    {
        return Ok(cached);
    }
    load.announce(url.shown());
    let (digest, bytes) =
        Source::new(&route, &route.target, limits::FILE)?.download(load, pin.map(|pin| pin.digest.as_str()))?;
    if is_web_page(&bytes) {
        return Err(missing(
            "the server sent a web page",
            "use the URL of the raw file; a private one also needs a login",
        ));
    }
    match pin.filter(|pin| pin.digest != digest) {
        Some(pin) => Err(refused(
            format!("its content has changed from the pinned {} to {digest}, and the cache has no copy", pin.digest),
            "run croft refresh to take the new content",
        )),
        None => Ok((digest, bytes)),
    }
}

/// A forge's page differs each time, so it must not become a pin.
fn is_web_page(bytes: &[u8]) -> bool {
    let starts_with =
        |start: &[u8]| bytes.trim_ascii_start().get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    starts_with(b"<!doctype html") || starts_with(b"<html")
}
