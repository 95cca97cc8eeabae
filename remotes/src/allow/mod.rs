//! Which entry of `remotes` allows a URL, and where that sends it.

use std::fmt::Display;

use croft_http::Guard;
use croft_manifests::{Login, RemoteError};
use url::Url;

use crate::failure::{Result, not_allowed};
use crate::location::{Location, Scheme, decoded};
use crate::policy::Allowed;
use crate::request::Access;

const ANY: &str = "*";
const GITHUB_API: &str = "api.github.com:443";

/// The setting `remotes`, parsed.
pub(crate) struct AllowList {
    entries: Vec<(Location, Allowed)>,
    allows_any: bool,
}

/// How an allowed URL is reached.
#[derive(Debug, Clone)]
pub(crate) struct Route {
    /// What is contacted: the URL itself, or its place in the mirror.
    pub target: Location,
    /// The prefix of `target` that the settings name, and their entry. There is none for `*`.
    pub named: Option<(Location, Allowed)>,
    /// An app's own, which takes the place of the entry's.
    pub login: Option<Login>,
}

pub(crate) type RouteKey = (String, Option<Login>);

impl Route {
    pub fn entry(&self) -> Option<&Allowed> {
        self.named.as_ref().map(|(_, entry)| entry)
    }

    /// For what a load remembers of a server: one login's refusal says nothing of another.
    pub fn key(&self, text: String) -> RouteKey {
        (text, self.login.clone())
    }
}

impl AllowList {
    pub fn new(allowed: &[Allowed]) -> Self {
        let entries = allowed.iter().filter_map(|entry| Some((Location::parse(&entry.url).ok()?, entry.clone())));
        Self { entries: entries.collect(), allows_any: allowed.iter().any(|entry| entry.url == ANY) }
    }

    /// If `url` is not allowed, the error says to add `prefix`.
    pub fn route(&self, url: &Location, prefix: &Location) -> Result<Route> {
        if let Some(route) = self.named_route(url)? {
            return Ok(route);
        }
        let cause = match url.scheme {
            _ if !self.allows_any => "the setting remotes does not allow it".to_owned(),
            Scheme::File => "the remote \"*\" allows no local path".to_owned(),
            Scheme::Ssh => "ssh needs a login, and the remote \"*\" takes none".to_owned(),
            _ => match Url::parse(&format!("https://{}", url.host)).map(|url| Guard::default().check(&url)) {
                Ok(Err(refusal)) => format!("{refusal}, which the remote \"*\" does not allow"),
                _ => return Ok(Route { target: url.clone(), named: None, login: None }),
            },
        };
        Err(not_allowed(cause, lines_to_add(&prefix.shown())))
    }

    /// An app's login is for the server that the app names, so a mirror gets its entry's login as before.
    pub fn with_login(&self, route: Route, access: &Access) -> Result<Route> {
        let is_mirrored = route.entry().is_some_and(|entry| entry.mirror.is_some());
        let Some(login) = access.login.clone().filter(|_| !is_mirrored) else { return Ok(route) };
        // A commit can write this address, so it must be allowed like any other.
        if let Some(api) = login.0.get("githubAppBaseURL").filter(|api| !api.trim_ascii().is_empty()) {
            let api = str::from_utf8(api).ok().and_then(|api| Location::parse(Url::parse(api).ok()?.as_str()).ok());
            let api = api.ok_or_else(|| {
                not_allowed("githubAppBaseURL in its Secret is not a URL", "write it as https://HOST/api/v3")
            })?;
            let server = format!("{}:{}", api.host, api.port);
            if server != GITHUB_API && !self.named_hosts(&route).contains(&server) {
                let cause = "githubAppBaseURL in its Secret is on a server that the setting remotes does not name";
                let unnamed = if route.named.is_some() { &api } else { &route.target };
                return Err(not_allowed(cause, lines_to_add(&unnamed.shown())));
            }
        }
        Ok(Route { login: Some(login), ..route })
    }

    /// By the longest prefix that fits; of equal ones, by the first.
    pub fn named_route(&self, url: &Location) -> Result<Option<Route>> {
        let fitting = self.entries.iter().rev().filter(|(prefix, _)| is_below(url, prefix));
        let Some((prefix, entry)) = fitting.max_by_key(|(prefix, _)| prefix.segments.len()) else { return Ok(None) };
        let Some(mirror) = &entry.mirror else {
            return Ok(Some(Route { target: url.clone(), named: Some((prefix.clone(), entry.clone())), login: None }));
        };
        let mirror = Location::parse(mirror).map_err(|error| {
            not_allowed(
                format!("the mirror of {} cannot be used: {}", prefix.shown(), error.message),
                "correct it in remotes",
            )
        })?;
        let mut target = mirror.join(&url.segments[prefix.segments.len()..].join("/"))?;
        if target.scheme.is_web() && target.query.is_none() {
            target.query.clone_from(&url.query);
        }
        Ok(Some(Route { target, named: Some((mirror, entry.clone())), login: None }))
    }

    /// Each `host:port` that may have a private address, on the way that begins with `route`.
    pub fn named_hosts(&self, route: &Route) -> Vec<String> {
        let mut hosts = Vec::new();
        for (prefix, entry) in self.entries.iter().filter(|_| route.named.is_some()) {
            let server = entry.mirror.as_ref().map_or_else(|| Ok(prefix.clone()), |mirror| Location::parse(mirror));
            let Some(server) = server.ok().filter(|server| server.scheme != Scheme::File) else { continue };
            hosts.push(format!("{}:{}", server.host, server.port));
            match (server.scheme, server.port) {
                (Scheme::Http, 80) => hosts.push(format!("{}:443", server.host)),
                // A registry without TLS has the same URL.
                (Scheme::Oci, 443) => hosts.push(format!("{}:80", server.host)),
                _ => {}
            }
        }
        hosts
    }
}

pub(crate) fn is_below(url: &Location, prefix: &Location) -> bool {
    let is_same = |(at, (ours, theirs)): (usize, (&String, &String))| {
        let (ours, theirs) = (decoded(ours), decoded(theirs));
        ours == theirs || at + 1 == prefix.segments.len() && without_git(&ours) == without_git(&theirs)
    };
    (url.scheme, &url.host, url.port) == (prefix.scheme, &prefix.host, prefix.port)
        && (prefix.user.is_none() || prefix.user == url.user)
        && url.segments.len() >= prefix.segments.len()
        && url.segments.iter().zip(&prefix.segments).enumerate().all(is_same)
}

fn without_git(segment: &str) -> &str {
    segment.strip_suffix(".git").unwrap_or(segment)
}

/// For an address that was refused on the way: after a lookup or a redirect, or in an index.
pub(crate) fn private_address(refusal: impl Display, prefix: &str) -> RemoteError {
    not_allowed(format!("{refusal}, which the setting remotes does not name"), lines_to_add(prefix))
}

fn lines_to_add(prefix: &str) -> String {
    let is_plain = !prefix.ends_with(':') && !prefix.starts_with('[') && !prefix.contains(char::is_whitespace);
    let url = if is_plain { prefix.to_owned() } else { serde_json::Value::from(prefix).to_string() };
    format!("if you trust it, add it to croft's settings:\nremotes:\n  - url: {url}")
}

#[cfg(test)]
mod tests;
