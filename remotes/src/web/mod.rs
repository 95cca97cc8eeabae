//! Reading one URL: over HTTP, or from a mirror on disk.

mod body;
mod request;

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};
use url::Url;

pub(crate) use self::body::{Body, failure_of};
pub(crate) use self::request::Connections;
use crate::allow::Route;
use crate::digest;
use crate::failure::{Result, missing, refused, too_large, unavailable};
use crate::load::Load;
use crate::location::{Location, Scheme};

/// What to read.
pub(crate) struct Source<'a> {
    /// Its login goes to its own server alone.
    pub route: &'a Route,
    pub url: Url,
    pub limit: u64,
    pub accepts_gzip: bool,
}

impl<'a> Source<'a> {
    pub fn new(route: &'a Route, location: &Location, limit: u64) -> Result<Self> {
        let url = match location.scheme {
            Scheme::File => Url::from_file_path(location.path()).ok(),
            Scheme::Http | Scheme::Https => Url::parse(&location.to_string()).ok(),
            Scheme::Oci | Scheme::Ssh | Scheme::Git => None,
        };
        let unfit =
            || refused(format!("{} cannot be downloaded", location.shown()), "use an https://, http:// or file:// URL");
        Ok(Self { route, url: url.ok_or_else(unfit)?, limit, accepts_gzip: false })
    }

    /// Another login may be shown something else. Apps' logins share a key, as nothing of them may reach the disk.
    pub fn key(&self) -> String {
        let secret = self.route.entry().and_then(|entry| entry.secret_name.as_deref());
        let secret = if self.route.login.is_some() { Some("(app)") } else { secret };
        format!("{} {} {}", self.accepts_gzip, secret.unwrap_or_default(), self.url)
    }

    /// What the last download left, if anything.
    pub fn last_seen(&self, load: &Load) -> Option<Seen> {
        load.shared.cache.note(&self.key())
    }

    pub fn remember(&self, load: &Load, seen: &Seen) {
        load.shared.cache.write_note(&self.key(), seen);
    }

    /// `None` if it has not changed since it had these validators.
    pub fn open(&self, load: &mut Load, since: &Validators) -> Result<Option<(Body, Validators)>> {
        if self.url.scheme() != "file" {
            return request::get(load, self, since);
        }
        let path = self.url.to_file_path().unwrap_or_default();
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => missing(format!("{} does not exist", path.display()), "add it to the mirror"),
            _ => unavailable(format!("cannot read {}: {error}", path.display()), "check the mirror"),
        };
        let found = path.metadata().map_err(failed)?;
        if !found.is_file() {
            return Err(missing(format!("{} is not a file", path.display()), "check the URL and the mirror"));
        }
        if found.len() > self.limit {
            return Err(too_large(path.display(), self.limit));
        }
        let stamp = format!("{} {} {}.{}", found.ino(), found.len(), found.ctime(), found.ctime_nsec());
        let validators = Validators { etag: Some(stamp), last_modified: None };
        let body = Body::new(File::open(&path).map_err(failed)?, self, load.policy.timeout);
        Ok((validators != *since).then_some((body, validators)))
    }

    /// The content as it is now, and its digest. The cache's copy serves if the server says that it is current.
    ///
    /// `expected` is only a hint: a copy that is known to be another is not offered to the server.
    pub fn download(&self, load: &mut Load, expected: Option<&str>) -> Result<(String, Vec<u8>)> {
        let seen = self.last_seen(load).filter(|seen| expected.is_none_or(|digest| digest == seen.digest));
        let cached = seen.and_then(|seen| Some((load.shared.cache.read(&seen.digest, self.limit)?, seen)));
        let since = cached.as_ref().map(|(_, seen)| seen.validators.clone()).unwrap_or_default();
        let Some((mut body, validators)) = self.open(load, &since)? else {
            return cached.map(|(bytes, seen)| (seen.digest, bytes)).ok_or_else(unasked_304);
        };
        drop(cached);
        let mut bytes = Vec::new();
        body.read_to_end(&mut bytes).map_err(failure_of)?;
        let digest = digest::of(&bytes);
        load.shared.cache.write(&digest, &bytes);
        self.remember(load, &Seen { validators, digest: digest.clone() });
        Ok((digest, bytes))
    }
}

pub(crate) fn unasked_304() -> croft_manifests::RemoteError {
    unavailable("the server answered HTTP 304 to a request with no condition", "check the server")
}

/// What lets a server say that nothing has changed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Validators {
    etag: Option<String>,
    last_modified: Option<String>,
}

/// A download, and the blob that was made of it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Seen {
    pub validators: Validators,
    pub digest: String,
}

/// Without a login, and without the query, which may be a signature.
pub(crate) fn shown(url: &Url) -> String {
    let server = &url[url::Position::BeforeHost..url::Position::AfterPath];
    crate::failure::excerpt(&format!("{}://{server}", url.scheme()))
}
