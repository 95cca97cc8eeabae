use std::fmt;
use std::sync::Arc;

use crate::url::digest;

/// Recognises the label `fluxcd.io/sync-gc-mark` of the Flux v1 install that had the same URL, branch and paths.
#[derive(Clone, PartialEq, Eq)]
pub struct FluxMark {
    /// The hash of the source, in each spelling that a version of fluxd used.
    sources: Vec<String>,
    /// The same for settings that are nearly these, each with how it differs.
    neighbours: Arc<[(String, Vec<String>)]>,
}

impl FluxMark {
    /// `paths` must be exactly as written: to Flux, `src/` is not `src`.
    pub(crate) fn new(url: &str, branch: &str, paths: &[String]) -> Self {
        let other_paths = respelt_paths(paths).into_iter().map(|other| {
            let what = if other.concat().is_empty() { "unset".into() } else { format!("set to `{}`", other.join(",")) };
            (format!("git.path {what}"), sources(url, branch, &other))
        });
        let other_branches =
            ["master", "main"].map(|other| (format!("git.branch set to `{other}`"), sources(url, other, paths)));
        // The URL may hold a login, so only its end is told.
        let stem = url.trim_end_matches('/').trim_end_matches(".git");
        let other_urls =
            [(".git", "ending in `.git`"), ("/", "ending in `/`"), ("", "with no `.git` or `/` at its end")]
                .map(|(end, what)| (format!("git.url {what}"), sources(&format!("{stem}{end}"), branch, paths)));
        let neighbours = other_paths.chain(other_branches).chain(other_urls).collect();
        Self { sources: sources(url, branch, paths), neighbours }
    }

    /// Whether `mark` is the one that this install gave to the object; `namespace` is `None` if it is cluster-scoped.
    pub fn matches(&self, mark: &str, namespace: Option<&str>, kind: &str, name: &str) -> bool {
        is_from(&self.sources, mark, namespace, kind, name)
    }

    /// For a mark that does not match, a small change to the settings with which it would, as "git.path set to `src/`".
    pub fn would_match(&self, mark: &str, namespace: Option<&str>, kind: &str, name: &str) -> Option<&str> {
        let found = self.neighbours.iter().find(|(_, sources)| is_from(sources, mark, namespace, kind, name));
        found.map(|(change, _)| change.as_str())
    }
}

fn sources(url: &str, branch: &str, paths: &[String]) -> Vec<String> {
    spellings(url).iter().map(|url| digest(&format!("{url}{branch}{}", paths.concat()))).collect()
}

fn is_from(sources: &[String], mark: &str, namespace: Option<&str>, kind: &str, name: &str) -> bool {
    let identity = format!("{}:{}/{name}", namespace.unwrap_or("<cluster>"), kind.to_lowercase());
    let is_ours = |hash| sources.iter().any(|source| digest(&format!("{source}{identity}")) == hash);
    mark.strip_prefix("sha256.").is_some_and(is_ours)
}

/// The same folders, with all of them or one of the first few written in another way.
fn respelt_paths(paths: &[String]) -> Vec<Vec<String>> {
    const MOST_TRIED_ALONE: usize = 8;
    let bare = |path: &str| path.trim_start_matches("./").trim_end_matches('/').to_owned();
    if paths.iter().all(|path| ["", "."].contains(&bare(path).as_str())) {
        return ["", ".", "./"].map(|root| vec![root.to_owned()]).into();
    }
    let mut lists = Vec::new();
    for (start, end) in [("", ""), ("", "/"), ("./", ""), ("./", "/")] {
        for only in [None].into_iter().chain((0..paths.len().min(MOST_TRIED_ALONE)).map(Some)) {
            let respell = |(index, path): (usize, &String)| match only {
                Some(only) if only != index => path.clone(),
                _ => format!("{start}{}{end}", bare(path)),
            };
            lists.push(paths.iter().enumerate().map(respell).collect());
        }
    }
    lists.dedup();
    lists
}

// The hashes cover the URL's user, which may be a token.
impl fmt::Debug for FluxMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FluxMark").finish_non_exhaustive()
    }
}

/// The URL as fluxd printed it: with a scheme and without a password.
fn spellings(url: &str) -> Vec<String> {
    let (scheme, authority, path) = match (url.split_once("://"), url.split_once(':')) {
        (Some((scheme, rest)), _) => {
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            (scheme.to_ascii_lowercase(), authority, path.to_owned())
        }
        (None, Some((authority, path))) if !authority.contains('/') => {
            if !path.chars().all(|character| character.is_ascii_alphanumeric() || "./_-".contains(character)) {
                return Vec::new();
            }
            ("ssh".to_owned(), authority, format!("/{}", path.strip_prefix('/').unwrap_or(path)))
        }
        _ => ("file".to_owned(), "", url.to_owned()),
    };
    match authority.rsplit_once('@') {
        Some((login, host)) => vec![format!("{scheme}://{}@{host}{path}", login.split(':').next().unwrap_or(login))],
        // Before 1.24.0, fluxd gave a URL without a user an empty one.
        None => vec![format!("{scheme}://{authority}{path}"), format!("{scheme}://@{authority}{path}")],
    }
}
