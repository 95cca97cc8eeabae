//! Where a pull request has left the branch.

use std::collections::HashSet;

use croft_git::{Cache, Commit, GitError, Remote};

/// Each try fetches this many commits of both sides. Most pull requests are near the tip.
const DEPTHS: [usize; 3] = [10, 100, MOST_COMMITS];
pub const MOST_COMMITS: usize = 1000;

/// The commit `head`, and the newest ancestor that it shares with `base`, if that is near enough.
pub(super) fn find(
    cache: &mut Cache,
    remote: &Remote,
    base: &str,
    head: &str,
) -> Result<Option<(Commit, Commit)>, GitError> {
    for depth in DEPTHS {
        let theirs = cache.history(remote, head, depth)?;
        let ours = cache.history(remote, base, depth)?;
        let in_base: HashSet<_> = ours.iter().map(|commit| &commit.id).collect();
        let shared: Vec<_> = theirs.iter().filter(|commit| in_base.contains(&commit.id)).collect();
        let older: HashSet<_> = shared.iter().flat_map(|commit| &commit.parents).collect();
        if let Some((head, newest)) = theirs.first().zip(shared.into_iter().find(|commit| !older.contains(&commit.id)))
        {
            return Ok(Some((head.clone(), newest.clone())));
        }
    }
    Ok(None)
}
