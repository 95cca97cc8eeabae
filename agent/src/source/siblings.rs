//! What a commit has under the paths of the other instances that follow the same branch.

use std::collections::HashSet;
use std::sync::Arc;

use croft_git::Commit;
use croft_manifests::{ContentId, Entry, Tree};

use super::Source;
use crate::model::key::Key;
use crate::model::problem::{Problem, Reason};
use crate::model::setup::Setup;
use crate::model::state::SourceId;

/// Another instance in the release namespace.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sibling {
    pub name: String,
    pub source: SourceId,
}

/// A sibling whose paths do not load, so that any object may have moved there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnreadableSibling {
    pub name: String,
    pub cause: String,
    /// Whether the commits that are being synced may have touched what it reads.
    pub is_changed: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Handovers {
    /// All that the other siblings ask for.
    pub claimed: Arc<HashSet<Key>>,
    pub unreadable: Vec<UnreadableSibling>,
}

/// `since` is the last commit whose deletions were decided.
pub(super) async fn handovers(
    source: Source,
    setup: Arc<Setup>,
    commit: Commit,
    since: Option<String>,
    siblings: Vec<Sibling>,
) -> Result<Handovers, Problem> {
    let mut handovers = Handovers::default();
    for Sibling { name, source: theirs } in siblings {
        let cause = match keys_of(&source, &setup, &theirs, commit.clone()).await? {
            Ok(keys) => {
                Arc::make_mut(&mut handovers.claimed).extend(keys);
                continue;
            }
            Err(cause) => cause,
        };
        let before = match &since {
            Some(since) => source.commit(&setup, since).await.ok(),
            None => None,
        };
        // Paths that were as unreadable before, and are the same, have taken nothing in.
        let is_changed = match before {
            Some(before) if content_of(&before, &theirs) == content_of(&commit, &theirs) => {
                keys_of(&source, &setup, &theirs, before).await?.is_ok()
            }
            _ => true,
        };
        handovers.unreadable.push(UnreadableSibling { name, cause, is_changed });
    }
    Ok(handovers)
}

/// The objects, or why the paths do not load. The outer error is for a read that may succeed another time.
async fn keys_of(
    source: &Source,
    setup: &Setup,
    theirs: &SourceId,
    commit: Commit,
) -> Result<Result<HashSet<Key>, String>, Problem> {
    let render = theirs.render.clone().unwrap_or_default();
    if render.commands {
        return Ok(Err("it runs commands, which only that instance may do".into()));
    }
    let mut setup = setup.clone();
    setup.settings.git.paths = theirs.paths.iter().cloned().collect();
    setup.settings.compat = if theirs.flux_v1 { croft_config::Compat::FluxV1 } else { croft_config::Compat::None };
    (setup.settings.render.commands, setup.settings.render.helm.release_name) = (false, render.release_name);
    match source.load(&Arc::new(setup), commit).await {
        Ok(snapshot) => Ok(Ok(snapshot.keys(&theirs.default_namespace))),
        Err(problems) => match problems.into_iter().next() {
            Some(problem) if problem.reason == Reason::FetchFailed => Err(problem),
            first => Ok(Err(first.map(|problem| problem.to_string()).unwrap_or_default())),
        },
    }
}

/// Stands for what is under each of their paths.
fn content_of(commit: &Commit, theirs: &SourceId) -> Vec<Option<ContentId>> {
    let Ok(tree) = commit.tree() else { return Vec::new() };
    let child = |folder: Entry, name: &str| {
        tree.list(&folder).ok()?.into_iter().find(|entry| entry.path.rsplit('/').next() == Some(name))
    };
    let at = |path: &str| path.split('/').filter(|name| !matches!(*name, "" | ".")).try_fold(tree.root(), child)?.id;
    if theirs.paths.is_empty() { vec![at("")] } else { theirs.paths.iter().map(|path| at(path)).collect() }
}
