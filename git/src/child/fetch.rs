//! Brings one commit into the cache.

use std::collections::HashSet;

use gix::{ObjectId, objs::Kind};

use super::{Outcome, Request};
use crate::{
    GitError, Reference, commit,
    remote::{BRANCHES, TAGS, commit_id, ref_name},
    store::{Folder, Ledger, Store},
    transport::{Endpoint, Session},
};

/// How many commits the server is told of. For a new tip the latest few do, and each costs the server a tree walk.
const HAVES_FOR_TIP: usize = 4;
const HAVES_FOR_HISTORY: usize = 256;
/// What git sends for "all of it".
const WHOLE_HISTORY: usize = i32::MAX as usize;

/// Fetches whatever the remote's reference names now.
pub(super) fn follow(request: &Request, endpoint: &Endpoint) -> Result<Outcome, GitError> {
    let (name, description) = match &request.remote.reference {
        Reference::DefaultBranch => ("HEAD".to_owned(), "default branch, or no commit on it".to_owned()),
        Reference::Branch(name) => (ref_name(BRANCHES, name)?, format!("branch {name:?}")),
        Reference::Tag(name) => (ref_name(TAGS, name)?, format!("tag {name:?}")),
        Reference::Commit(id) => return commit(request, endpoint, id, 1),
    };
    endpoint.read(|session| {
        let tip = session.find_ref(&name)?.ok_or(GitError::NotFound(description))?;
        if !is_cached(request, tip.commit) {
            let mut folder = Folder::lock(&request.folder, request.rebuild)?;
            // Another process may have fetched it meanwhile.
            if !folder.ledger().has_commit(tip.commit) {
                endpoint.expect_pack();
                receive(session, &mut folder, &[tip.object], 1)?;
                settle(request, &mut folder, tip.commit, 1)?;
            }
        }
        Ok(Outcome::Fetched { id: tip.commit.to_string(), branch: tip.branch })
    })
}

/// Fetches a commit by its id, with its ancestors to `depth`.
pub(super) fn commit(request: &Request, endpoint: &Endpoint, id: &str, depth: usize) -> Result<Outcome, GitError> {
    let (id, depth) = (commit_id(id)?, depth.min(WHOLE_HISTORY));
    if depth > 1 || !is_cached(request, id) {
        let fetched = endpoint.read(|session| {
            endpoint.expect_pack();
            let mut folder = Folder::lock(&request.folder, request.rebuild)?;
            match session.tips_if_cannot_want(id) {
                None => receive(session, &mut folder, &[id], depth)?,
                Some(tips) if tips.is_empty() => {}
                Some(tips) => receive(session, &mut folder, &tips, WHOLE_HISTORY)?,
            }
            settle(request, &mut folder, id, depth)
        });
        fetched.map_err(|error| match error {
            GitError::Transfer(cause) if cause.contains("not our ref") => no_such_commit(id),
            error => error,
        })?;
    }
    Ok(Outcome::Fetched { id: id.to_string(), branch: None })
}

fn no_such_commit(id: ObjectId) -> GitError {
    GitError::NotFound(format!("commit {id}"))
}

fn is_cached(request: &Request, id: ObjectId) -> bool {
    !request.rebuild && Ledger::read(&request.folder).is_some_and(|ledger| ledger.has_commit(id))
}

fn receive(session: &mut Session, folder: &mut Folder, wants: &[ObjectId], depth: usize) -> Result<(), GitError> {
    let most = if depth == 1 { HAVES_FOR_TIP } else { HAVES_FOR_HISTORY };
    let haves: Vec<_> = folder.ledger().recent_commits().take(most).collect();
    session.fetch_pack(wants, &haves, depth, |pack| folder.add_pack(pack))
}

/// Records what has arrived, and then keeps the folder within its bounds.
fn settle(request: &Request, folder: &mut Folder, id: ObjectId, depth: usize) -> Result<(), GitError> {
    if folder.store().kind(id)? != Some(Kind::Commit) {
        return Err(no_such_commit(id));
    }
    let mut retain = ancestors(folder.store(), id, depth)?;
    folder.record(id, &retain)?;
    retain.extend(request.retain.iter().filter_map(|id| commit_id(id).ok()));
    match folder.compact(&retain) {
        // The commit is here, and the next fetch makes room if it needs any.
        Err(GitError::DiskFull(_)) => Ok(()),
        result => result,
    }
}

fn ancestors(store: &Store, tip: ObjectId, depth: usize) -> Result<Vec<ObjectId>, GitError> {
    let mut found = HashSet::new();
    let mut generation = vec![tip];
    for _ in 1..depth {
        if generation.is_empty() {
            break;
        }
        for id in std::mem::take(&mut generation) {
            for parent in commit::parse(id, &store.read(id, Kind::Commit)?)?.parents() {
                if store.kind(parent)? == Some(Kind::Commit) && found.insert(parent) {
                    generation.push(parent);
                }
            }
        }
    }
    Ok(found.into_iter().collect())
}
