//! A remote's refs, and names among them.

use std::collections::BTreeMap;

use crate::{
    Cache, GitError, Remote,
    child::{Job, Outcome},
    remote::{BRANCHES, TAGS, ref_name},
};

/// The commits that a remote's refs pointed at when they were listed.
#[derive(Debug, Clone)]
pub struct Refs {
    prefixes: Vec<String>,
    commits: BTreeMap<String, String>,
}

impl Refs {
    /// The commit that `git fetch REMOTE NAME` would bring. A tag comes before a branch of the same name.
    /// A name that begins with `refs/` stands for that ref alone.
    pub fn commit_of(&self, name: &str) -> Option<&str> {
        let count = if name.starts_with("refs/") { 1 } else { usize::MAX };
        candidates(name).iter().take(count).find_map(|full| self.commits.get(full)).map(String::as_str)
    }

    /// The names of all tags, without `refs/tags/`.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.commits.keys().filter_map(|name| name.strip_prefix(TAGS))
    }

    /// Whether `name` is among them, or the listing would have shown it.
    pub fn cover(&self, name: &str) -> bool {
        let was_listed = |full: &String| self.prefixes.iter().any(|prefix| full.starts_with(prefix));
        self.commit_of(name).is_some() || !name.contains('/') || candidates(name)[..2].iter().any(was_listed)
    }
}

fn candidates(name: &str) -> [String; 5] {
    ["", "refs/", TAGS, BRANCHES, "refs/remotes/"].map(|prefix| format!("{prefix}{name}"))
}

impl Cache {
    /// Lists `HEAD`, all branches and tags, and whatever else `name` may stand for, such as `pull/7/head`.
    pub fn list_refs(&mut self, remote: &Remote, name: &str) -> Result<Refs, GitError> {
        ref_name(BRANCHES, name)?;
        let mut prefixes = ["HEAD", BRANCHES, TAGS].map(str::to_owned).to_vec();
        prefixes.extend(candidates(name));
        self.run(remote, Job::List { prefixes: prefixes.clone() }, |_, _, outcome| match outcome {
            Outcome::Listed { commits } => Ok(Refs { prefixes: prefixes.clone(), commits }),
            outcome => Err(outcome.unexpected()),
        })
    }
}
