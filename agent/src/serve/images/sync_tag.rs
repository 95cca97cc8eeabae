//! Keeps `git.syncTag` at the synced commit.

use std::sync::Arc;

use croft_git::PushError;
use tokio::time::timeout_at;

use super::{Inbox, Outbox, on_thread, open_cache};
use crate::api::Cluster;
use crate::model::backoff::{Backoff, MINUTE};
use crate::model::problem::{Problem, Reason};
use crate::model::setup::Setup;
use crate::source::Source;

/// Moves the tag, if the settings ask for one. A tag that is there already costs no push.
pub async fn move_sync_tag(source: &Source, setup: &Setup, commit: &str) -> Option<Problem> {
    let tag = setup.settings.git.sync_tag.as_ref().filter(|_| !setup.settings.sync.dry_run)?;
    let cause = push(source, setup, tag.clone(), commit.to_owned()).await.err()?;
    Some(Problem::new(Reason::PushFailed, format!("the tag {tag} was not moved: {cause}")))
}

async fn push(source: &Source, setup: &Setup, tag: String, commit: String) -> Result<(), String> {
    let remote = source.remote(setup).await.map_err(|problem| problem.message)?;
    let (cache, git) = (open_cache(setup), setup.settings.git.clone());
    let moved = on_thread(move || cache?.move_tag(&remote, &tag, &commit, &git.user, &git.email)).await?;
    moved.map_err(|error| match error {
        PushError::Denied(_) => format!("{error}; give the key or token write access, or set git.readonly"),
        _ => format!("{error}; {}", error.remedy()),
    })
}

/// Moves the tag once for each commit, and after a failure tries again ever less often.
pub(super) async fn follow(cluster: Cluster, source: Source, mut inbox: Inbox, outbox: Arc<Outbox>) {
    let mut tried: Option<(String, Arc<Setup>)> = None;
    let mut retry: Option<Backoff> = None;
    loop {
        let input = inbox.borrow_and_update().clone().filter(|input| input.is_synced && !input.is_paused);
        let wanted = input.map(|input| (input.snapshot.commit.commit_id().to_owned(), input.setup));
        let wanted = wanted.filter(|_| cluster.api.fence().is_open());
        if let Some((commit, setup)) = &wanted {
            let is_tried = tried.as_ref().is_some_and(|tried| tried.0 == *commit && Arc::ptr_eq(&tried.1, setup));
            if !is_tried || retry.is_some_and(|retry| retry.is_due()) {
                let problem = move_sync_tag(&source, setup, commit).await;
                retry = problem.is_some().then(|| retry.unwrap_or_default());
                if let Some(retry) = &mut retry {
                    retry.fail(5 * MINUTE);
                }
                tried.clone_from(&wanted);
                outbox.post(|findings| findings.tag = problem);
            }
        }
        let woken = match retry.filter(|_| wanted.is_some()) {
            Some(retry) => timeout_at(retry.due, inbox.changed()).await.unwrap_or(Ok(())),
            None => inbox.changed().await,
        };
        if woken.is_err() {
            return;
        }
    }
}
