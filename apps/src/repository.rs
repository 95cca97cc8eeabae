//! Whether a source is the repository and the ref that are followed.

use croft_manifests::{GitReference, GitRequest};

/// The commit that is loaded, by all its names.
#[derive(Default)]
pub struct ThisRepository {
    pub urls: Vec<String>,
    /// Empty for a folder on disk.
    pub commit: String,
    /// The branches that it stands for.
    pub branches: Vec<String>,
    pub tag: Option<String>,
    /// Whether it stands for the default branch, whatever that is called.
    pub follows_default: bool,
    /// Gives that branch's name. It is called only if a source names this repository, and nothing else can tell.
    pub default_branch: Option<Box<dyn Fn() -> Result<String, String> + Send>>,
}

impl ThisRepository {
    pub(crate) fn is_named_by(&self, request: &GitRequest) -> Result<bool, String> {
        if !self.urls.iter().any(|url| is_same_repository(url, &request.url)) {
            return Ok(false);
        }
        let default = || self.default_branch.as_ref().map_or(Ok(String::new()), |ask| ask());
        let is_listed = |name: &str| self.branches.iter().any(|branch| branch == name);
        let is_branch = |name: &str| Ok(is_listed(name) || self.follows_default && default()? == name);
        let is_tag = |name: &str| Ok(self.tag.as_deref() == Some(name));
        let is_default = || Ok(self.follows_default || self.tag.is_none() && is_listed(&default()?));
        let is_named =
            |name: &str, is_short: bool| match (name.strip_prefix("refs/heads/"), name.strip_prefix("refs/tags/")) {
                _ if name == "HEAD" => is_default(),
                (Some(branch), _) => is_branch(branch),
                (_, Some(tag)) => is_tag(tag),
                _ => Ok(is_short && (name == self.commit || is_tag(name)? || is_branch(name)?)),
            };
        match &request.reference {
            GitReference::Head => is_default(),
            GitReference::Branch(name) => is_branch(name),
            GitReference::Tag(name) => is_tag(name),
            GitReference::Name(name) => is_named(name, false),
            GitReference::Any(name) => is_named(name, true),
            GitReference::Commit(id) => Ok(*id == self.commit),
            GitReference::Semver(_) => Ok(false),
        }
    }
}

/// Whether two URLs are spellings of one repository: by any protocol, with or without a user, `.git` or a last `/`.
pub fn is_same_repository(a: &str, b: &str) -> bool {
    let (a, b) = (Address::parse(a), Address::parse(b));
    // A server has one port for ssh and another for http, so ports tell servers apart only within one protocol.
    a.host == b.host && a.path == b.path && !a.path.is_empty() && (a.port == b.port || a.protocol != b.protocol)
}

struct Address {
    protocol: Protocol,
    host: String,
    /// Absent if it is the usual one.
    port: Option<u16>,
    path: String,
}

#[derive(PartialEq, Clone, Copy)]
enum Protocol {
    Http,
    Ssh,
    Other,
}

impl Address {
    fn parse(url: &str) -> Self {
        let url = url.trim();
        let (scheme, authority, path) = match (url.split_once("://"), url.split_once(':')) {
            (Some((scheme, rest)), _) => {
                let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
                (scheme.to_ascii_lowercase(), authority, path)
            }
            (None, Some((authority, path))) if !authority.contains('/') => ("ssh".to_owned(), authority, path),
            _ => ("file".to_owned(), "", url),
        };
        let (protocol, usual_port) = match scheme.as_str() {
            "https" => (Protocol::Http, 443),
            "http" => (Protocol::Http, 80),
            "ssh" | "git+ssh" | "ssh+git" => (Protocol::Ssh, 22),
            _ => (Protocol::Other, 9418),
        };
        let server = authority.rsplit('@').next().unwrap_or(authority).to_ascii_lowercase();
        let numbered = server.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse::<u16>().ok()?)));
        let (host, port) = numbered.map_or((&*server, None), |(host, port)| (host, Some(port)));
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/');
        let port = port.filter(|port| *port != usual_port);
        Self { protocol, host: host.to_owned(), port, path: path.to_owned() }.normalised_for_its_forge()
    }

    fn normalised_for_its_forge(self) -> Self {
        let (host, path) = match self.host.as_str() {
            "github.com" | "www.github.com" | "ssh.github.com" => ("github.com", self.path),
            "gitlab.com" | "altssh.gitlab.com" => ("gitlab.com", self.path),
            "bitbucket.org" | "altssh.bitbucket.org" => ("bitbucket.org", self.path),
            "dev.azure.com" => ("dev.azure.com", self.path.replacen("/_git/", "/", 1)),
            "ssh.dev.azure.com" => ("dev.azure.com", self.path.replacen("v3/", "", 1)),
            _ => return self,
        };
        Self { protocol: self.protocol, host: host.to_owned(), port: None, path: path.to_lowercase() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_repository_is_the_same_and_no_other_is() {
        let groups: &[&[&str]] = &[
            &["https://github.com/Team/App", "git@github.com:team/app.git", "ssh://git@ssh.github.com:443/team/app/"],
            &["https://github.com/team/app-2"],
            &["https://me:pw@Git.example:443/a/b.git/", "ssh://git@git.example:2222/a/b", "http://git.example/a/b"],
            &["https://git.example/A/b"],
            &["https://org@dev.azure.com/org/p/_git/r", "git@ssh.dev.azure.com:v3/org/p/r"],
            &["http://127.0.0.1:1000/r.git"],
            &["http://127.0.0.1:1001/r.git"],
            &["/srv/git/a.git", "file:///srv/git/a"],
        ];
        let all = groups.iter().enumerate().flat_map(|(group, urls)| urls.iter().map(move |url| (group, url)));
        for (group, a) in all.clone() {
            all.clone().for_each(|(other, b)| assert_eq!(is_same_repository(a, b), group == other, "{a} and {b}"));
        }
    }

    #[test]
    fn another_ref_of_this_repository_is_not_this_commit() {
        let url = "https://git.example/a".to_owned();
        let this = ThisRepository { urls: vec![url.clone()], branches: vec!["live".into()], ..Default::default() };
        let is_this = |reference| this.is_named_by(&GitRequest { url: url.clone(), reference, login: None }).unwrap();
        assert!(is_this(GitReference::Any("live".into())) && is_this(GitReference::Name("refs/heads/live".into())));
        assert!(
            ![GitReference::Head, GitReference::Tag("live".into()), GitReference::Branch("main".into())]
                .into_iter()
                .any(is_this)
        );
    }
}
