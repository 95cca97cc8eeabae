use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

/// A repository's address. `Display` and `Debug` show neither credentials nor what a `$(VAR)` stood for.
#[derive(Clone, PartialEq, Eq)]
pub struct GitUrl {
    expanded: String,
    written: String,
}

impl GitUrl {
    pub(crate) fn new(expanded: &str, written: &str) -> Result<Self, &'static str> {
        const SCHEMES: [&str; 7] = ["https", "http", "ssh", "git", "file", "git+ssh", "ssh+git"];
        let supported = match expanded.split_once("://") {
            Some((scheme, rest)) => SCHEMES.contains(&scheme.to_ascii_lowercase().as_str()) && !rest.is_empty(),
            // `helper::address` would run a program.
            None => !expanded.split(['/', '[']).next().is_some_and(|head| head.contains("::")),
        };
        if expanded.contains(char::is_control) {
            Err("holds a line break or another control character; look for one at the end of a Secret's value")
        } else if !supported || expanded.starts_with('-') {
            Err("must be an https, http, ssh, git or file URL, user@host:path, or a path")
        } else {
            Ok(Self { expanded: expanded.to_owned(), written: written.to_owned() })
        }
    }

    /// The whole address, credentials included. For git only: never print it.
    pub fn expose(&self) -> &str {
        &self.expanded
    }

    /// A digest that changes with the repository, also through a `$(VAR)`, but not with its credentials.
    pub fn fingerprint(&self) -> String {
        let (scheme, rest) = split_scheme(&self.expanded);
        let login = rest.split('/').next().and_then(|authority| authority.rfind('@')).filter(|_| !scheme.is_empty());
        digest(&format!("{scheme}{}", &rest[login.map_or(0, |at| at + 1)..]))
    }
}

impl fmt::Display for GitUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, _, rest) = split_login(&self.written);
        write!(f, "{scheme}{rest}")
    }
}

impl fmt::Debug for GitUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GitUrl({self})")
    }
}

/// Whether git would read `url` from a disk. As for git, a colon before the first slash makes a host.
pub(crate) fn is_local(url: &str) -> bool {
    match url.split_once("://") {
        Some((scheme, _)) => scheme.eq_ignore_ascii_case("file"),
        None => !url.split('/').next().is_some_and(|head| head.contains(':')),
    }
}

pub(crate) fn without_login(url: &str) -> String {
    let (scheme, _, rest) = split_login(url.trim());
    format!("{scheme}{rest}")
}

/// SHA-256 in unpadded base64url.
pub(crate) fn digest(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

/// Splits into `scheme://`, the login if it may be secret, and the rest without a query.
fn split_login(url: &str) -> (&str, Option<&str>, &str) {
    let (scheme, rest) = split_scheme(url);
    let web = scheme.to_ascii_lowercase().starts_with("http");
    let authority = rest.split('/').next().unwrap_or_default();
    // People paste passwords with a raw `/`, so when in doubt, all before the last `@` is hidden.
    let may_go_on = match authority.split_once('@') {
        Some((user, _)) => web || user.contains(':'),
        None => authority.contains(':'),
    };
    let end = if may_go_on && !scheme.is_empty() { rest.rfind('@') } else { authority.rfind('@') };
    let (login, rest) = match end.map(|at| (&rest[..at], &rest[at + 1..])) {
        Some((login, rest)) if web || login.contains(':') => (Some(login), rest),
        _ => (None, rest),
    };
    (scheme, login, if web { rest.split(['?', '#']).next().unwrap_or_default() } else { rest })
}

fn split_scheme(url: &str) -> (&str, &str) {
    url.split_at(url.find("://").map_or(0, |at| at + 3))
}

/// The address as written, with `***` for a login unless that is only made of `$(VAR)`s.
pub(crate) fn masked(written: &str) -> String {
    let is_variable = |part: &str| {
        let name = part.strip_prefix("$(").and_then(|part| part.strip_suffix(')'));
        name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)))
    };
    match split_login(written) {
        (scheme, None, rest) => format!("{scheme}{rest}"),
        (scheme, Some(login), rest) if is_variable(login.split_once(':').map_or(login, |(_, password)| password)) => {
            format!("{scheme}{login}@{rest}")
        }
        (scheme, Some(_), rest) => format!("{scheme}***@{rest}"),
    }
}
