//! The ways in which a kustomization names a repository or a file on another server.

use percent_encoding::percent_decode_str;

use crate::remote::RepositoryRequest;

/// Below these, only the paths with one of [`DOWNLOADS`] give a file. All others give a page.
const FORGES: [&str; 4] = ["github.com", "gitlab.com", "bitbucket.org", "codeberg.org"];
const DOWNLOADS: [&str; 8] = ["raw", "releases", "archive", "downloads", "snippets", "artifacts", "api", "_apis"];

/// A folder of a repository.
#[derive(Debug, PartialEq)]
pub(super) struct RemoteFolder {
    pub request: RepositoryRequest,
    pub path: String,
    pub has_submodules: bool,
}

/// What an http(s) URL among `resources` stands for. Kustomize tries each as a file, and then as a repository.
#[derive(Debug, PartialEq)]
pub(super) enum Guess {
    File,
    Repository,
    Either,
}

pub(super) fn is_http(text: &str) -> bool {
    strip(text, "https://").or(strip(text, "http://")).is_some()
}

impl RemoteFolder {
    /// Absent for what Kustomize takes for a local path.
    pub fn parse(text: &str) -> Option<Self> {
        let (text, query) = text.split_once('?').unwrap_or((text, ""));
        let (server, rest) = split_server(strip(text, "git::").unwrap_or(text))?;
        let after_name = |start: usize| rest[start..].find('/').map_or(rest.len(), |slash| start + slash);
        let end = if let Some(marker) = rest.find("_git/") {
            after_name(marker + "_git/".len())
        } else if let Some(marker) = rest.find("//").or(rest.find(".git").map(|at| at + ".git".len())) {
            marker
        } else if server == "file://" {
            rest.len()
        } else {
            after_name(rest.find('/')? + 1)
        };
        let (repository, path) = rest.split_at(end);
        let reference = parameter(query, "ref").or_else(|| parameter(query, "version"));
        let is_off = |flag: String| ["0", "f", "F", "false", "False", "FALSE"].contains(&flag.as_str());
        (!repository.is_empty()).then(|| Self {
            request: RepositoryRequest { url: format!("{server}{repository}"), reference },
            path: path.trim_start_matches('/').to_owned(),
            has_submodules: !parameter(query, "submodules").is_some_and(is_off),
        })
    }
}

pub(super) fn guess(url: &str) -> Guess {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let address = address.split('#').next().unwrap_or_default().to_ascii_lowercase();
    let (host, path) = address.split_once("://").and_then(|(_, rest)| rest.split_once('/')).unwrap_or_default();
    let names = || path.split('/');
    let is_marked = path.contains("//") || names().any(|name| name.ends_with(".git") || name == "_git");
    let has_options = ["ref", "version", "submodules"].iter().any(|key| parameter(query, key).is_some());
    let is_download = names().any(|name| DOWNLOADS.contains(&name));
    if RemoteFolder::parse(url).is_none() || [".yaml", ".yml", ".json"].iter().any(|ending| path.ends_with(ending)) {
        Guess::File
    } else if is_marked || !is_download && (has_options || FORGES.contains(&host)) {
        Guess::Repository
    } else {
        Guess::Either
    }
}

/// All up to and with the `/` or `:` before the repository's path, and that path.
fn split_server(text: &str) -> Option<(String, &str)> {
    let schemes = ["ssh://", "https://", "http://", "file://"].into_iter();
    let (scheme, rest) = schemes.filter_map(|scheme| Some((scheme, strip(text, scheme)?))).next().unwrap_or(("", text));
    if scheme == "file://" {
        return Some((scheme.to_owned(), rest));
    }
    let is_user = |user: &str| {
        user.starts_with(|c: char| c.is_ascii_alphabetic())
            && user.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let (user, rest) = rest.split_at(rest.find('@').filter(|at| is_user(&rest[..*at])).map_or(0, |at| at + 1));
    let is_github = strip(rest, "github.com").is_some_and(|rest| rest.starts_with(['/', ':']));
    if scheme.is_empty() && user.is_empty() && !is_github {
        return None;
    }
    let (host, path) = rest.split_at(rest.find(|c| c == '/' || c == ':' && scheme.is_empty())? + 1);
    let server = match is_github {
        true if scheme == "ssh://" || !user.is_empty() => format!("{user}github.com:"),
        true => "https://github.com/".to_owned(),
        false => format!("{scheme}{user}{host}"),
    };
    Some((server, path))
}

fn parameter(query: &str, key: &str) -> Option<String> {
    let (_, value) = query.split('&').filter_map(|pair| pair.split_once('=')).find(|(name, _)| *name == key)?;
    Some(percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().into_owned()).filter(|it| !it.is_empty())
}

fn strip<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.split_at_checked(start.len()).filter(|(head, _)| head.eq_ignore_ascii_case(start)).map(|(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_url_that_can_be_only_a_file_or_only_a_repository_is_not_tried_as_the_other() {
        let cases = [
            ("https://github.com/o/r/releases/download/v1/install.yaml", Guess::File),
            ("https://raw.githubusercontent.com/o/o.github.io/main/a.yml?token=1", Guess::File),
            ("https://get.example.com/latest", Guess::File),
            ("https://github.com/o/r/config/default", Guess::Repository),
            ("https://git.example.com/o/r/base?ref=v1", Guess::Repository),
            ("https://git.example.com/a/b/r//api", Guess::Repository),
            ("https://git.example.com/r.git", Guess::Repository),
            ("https://dev.azure.com/o/p/_git/r/base", Guess::Repository),
            ("https://git.example.com/api/v4/projects/1/repository/files/a.yaml/raw?ref=main", Guess::Either),
            ("https://git.example.com/o/r/base", Guess::Either),
        ];
        for (url, expected) in cases {
            assert_eq!(guess(url), expected, "{url}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn any_text_is_read_without_a_panic_and_a_relative_path_is_never_a_url(
            text in "(https://|ssh://|git::|git@|github\\.com|_git/|\\.git|\\?ref=|[/:@é%a.]){0,8}",
        ) {
            guess(&text);
            prop_assert!(RemoteFolder::parse(&text).is_none_or(|folder| !folder.path.starts_with('/')));
            prop_assert_eq!(RemoteFolder::parse(&format!("./{text}")), None);
        }
    }
}
