//! A URL in any form that git, Helm or Kustomize takes, in parts.
//!
//! What is contacted is written anew from these parts, so no other parser can read it differently.

use std::fmt::{self, Display};
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use url::Host;

use crate::failure::{Result, refused};
use crate::limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scheme {
    Http,
    Https,
    Oci,
    Ssh,
    Git,
    File,
}

impl Scheme {
    const NAMES: [(&str, Self); 8] = [
        ("http", Self::Http),
        ("https", Self::Https),
        ("oci", Self::Oci),
        ("ssh", Self::Ssh),
        ("git", Self::Git),
        ("file", Self::File),
        ("git+ssh", Self::Ssh),
        ("ssh+git", Self::Ssh),
    ];

    fn default_port(self) -> u16 {
        match self {
            Self::Http => 80,
            Self::Https | Self::Oci => 443,
            Self::Ssh => 22,
            Self::Git => 9418,
            Self::File => 0,
        }
    }

    pub fn is_web(self) -> bool {
        matches!(self, Self::Http | Self::Https)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Location {
    pub scheme: Scheme,
    /// Of ssh alone. Any other login is dropped.
    pub user: Option<String>,
    /// In lower case; an address in its usual form.
    pub host: String,
    pub port: u16,
    /// Percent-encoded, as written. None is empty, and none leads upwards.
    pub segments: Vec<String>,
    pub query: Option<String>,
    /// Written `host:path`, so that the path is relative to the user's home.
    is_scp: bool,
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        // The text is not quoted: it may hold a password.
        Self::read(text.trim()).map_err(|cause| refused(format!("its URL {cause}"), "correct the URL"))
    }

    fn read(text: &str) -> Result<Self, &'static str> {
        if text.len() > limits::URL {
            return Err("is longer than 2048 bytes");
        }
        if text.contains(|c: char| c.is_control() || c == '\\') {
            return Err("holds a control character or a backslash");
        }
        if text.starts_with('/') {
            return Self::of(Scheme::File, "", &text.replace('%', "%25"));
        }
        let Some((name, rest)) = text.split_once("://") else {
            let after_host = text.find("]:").map(|at| at + 1).or_else(|| text.find(':'));
            let (authority, path) = text.split_at(after_host.ok_or("has no scheme, such as https://")?);
            if authority.contains('/') || path.starts_with("::") || path.contains('@') && !authority.contains('@') {
                return Err("has no scheme, such as https://");
            }
            return Ok(Self {
                is_scp: !path.starts_with(":/"),
                ..Self::of(Scheme::Ssh, authority, &path[1..].replace('%', "%25"))?
            });
        };
        let known = Scheme::NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let scheme = known.ok_or("has a scheme that is not supported")?.1;
        let (rest, query) = match scheme.is_web() {
            true => {
                let rest = rest.split('#').next().unwrap_or_default();
                rest.split_once('?').map_or((rest, None), |(rest, query)| (rest, Some(query.to_owned())))
            }
            false => (rest, None),
        };
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        Ok(Self { query, ..Self::of(scheme, authority, path)? })
    }

    fn of(scheme: Scheme, authority: &str, path: &str) -> Result<Self, &'static str> {
        let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let user = login.split(':').next().filter(|user| scheme == Scheme::Ssh && !user.is_empty());
        let (host, port) = match address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| "has a port that is not a number")?),
            None => (address, scheme.default_port()),
        };
        let host = match scheme {
            Scheme::File if matches!(authority, "" | "localhost") => String::new(),
            Scheme::File => return Err("names a host after file:// (an absolute path takes three slashes)"),
            _ => Host::parse(host).map_err(|_| "has no valid host")?.to_string(),
        };
        let is_word = |text: &str, marks: &str| {
            !text.starts_with('-') && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        if !is_word(&host, "-._:[]")
            || !user.is_none_or(|user| is_word(user, "-._+@"))
            || scheme == Scheme::Ssh && path.starts_with('-')
        {
            return Err("has a user, host or path that begins with a dash or holds a character that is not allowed");
        }
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).map(str::to_owned).collect();
        if segments.iter().any(|segment| may_lead_upwards(segment)) {
            return Err("has . or .. in its path");
        }
        if !matches!(scheme, Scheme::Http | Scheme::Https | Scheme::File) && path.contains(['?', '#']) {
            return Err("holds ? or #");
        }
        Ok(Self { scheme, user: user.map(str::to_owned), host, port, segments, query: None, is_scp: false })
    }

    /// A URL such as `../other.git`, as git reads one of a submodule.
    pub fn relative(mut self, mut path: &str) -> Result<Self> {
        while let Some((step @ ("." | ".."), rest)) = path.split_once('/') {
            if step == ".." && self.segments.pop().is_none() {
                return Err(refused("its relative URL leads above the server's root", "correct the URL"));
            }
            path = rest;
        }
        self.join(path)
    }

    /// With `path` added to its own.
    pub fn join(&self, path: &str) -> Result<Self> {
        let mut joined = self.clone();
        joined.segments.push(path.to_owned());
        Self::parse(&joined.to_string())
    }

    pub fn parent(&self) -> Self {
        let mut parent = self.clone();
        parent.segments.pop();
        parent
    }

    /// Without the query, which may hold a token.
    pub fn shown(&self) -> String {
        Self { query: None, ..self.clone() }.to_string()
    }

    pub fn path(&self) -> PathBuf {
        format!("/{}", decoded(&self.segments.join("/"))).into()
    }
}

pub(crate) fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Servers and the proxies before them differ in how often they decode, and in what ends a segment.
fn may_lead_upwards(segment: &str) -> bool {
    let plain = decoded(&decoded(&decoded(segment)));
    let is_dots = |part: &str| matches!(part.split([';', '?', '#']).next().map(str::trim), Some("." | ".."));
    plain.contains(char::is_control) || plain.split(['/', '\\']).any(is_dots)
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        if self.is_scp {
            return write!(f, "{user}{}:{}", self.host, decoded(&self.segments.join("/")));
        }
        let scheme = Scheme::NAMES.iter().find(|(_, scheme)| *scheme == self.scheme).map_or("", |(name, _)| name);
        write!(f, "{scheme}://{user}{}", self.host)?;
        if self.port != self.scheme.default_port() {
            write!(f, ":{}", self.port)?;
        }
        self.segments.iter().try_for_each(|segment| write!(f, "/{segment}"))?;
        self.query.iter().try_for_each(|query| write!(f, "?{query}"))
    }
}
