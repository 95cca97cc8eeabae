//! Files that a commit moves to the path of another instance. Their objects are released for it, not deleted.

use std::collections::HashSet;
use std::sync::Arc;

use super::Engine;
use super::pass::Pass;
use crate::api::AccessError;
use crate::model::key::Key;
use crate::model::live::{Facts, Live};
use crate::model::setup::Setup;
use crate::model::state::State;
use crate::source::Snapshot;

impl Engine {
    /// Takes what has moved out of `doomed`, and out of what is kept for its data, and adds it to `releases`.
    pub(super) async fn release_moved(
        &mut self,
        pass: &mut Pass<'_>,
        doomed: &mut Vec<Arc<Live>>,
        releases: &mut Vec<Arc<Live>>,
    ) {
        let is_kept_for_data = |live: &&Arc<Live>| {
            let Facts { prune, pause, terminating_since, .. } = &live.facts;
            live.key.holds_data() && prune.is_none() && pause.is_none() && terminating_since.is_none()
        };
        let kept: Vec<_> = pass.plan.orphans.iter().filter(is_kept_for_data).cloned().collect();
        if doomed.is_empty() && kept.is_empty() {
            return;
        }
        let revision = &pass.target.revision;
        let moved = match self.revisions.elsewhere.take().filter(|(known, _)| *known == revision.commit.id) {
            Some((_, moved)) => moved,
            None => match self.read_elsewhere(revision).await {
                Ok(moved) => moved,
                Err(error) => {
                    let problem = error.problem(false);
                    return doomed
                        .drain(..)
                        .for_each(|live| self.failures.fail(&live.key, problem.clone().about(&live.key), None));
                }
            },
        };
        releases.extend(doomed.extract_if(.., |live| moved.contains(&live.key)));
        for live in kept.into_iter().filter(|live| moved.contains(&live.key)) {
            pass.plan.notes.retain(|note| note.object != Some(live.key.to_string()));
            releases.push(live);
        }
        self.revisions.elsewhere = Some((revision.commit.id.clone(), moved));
    }

    /// What `revision` has under the paths of the namespace's other instances that follow the same branch.
    async fn read_elsewhere(&self, revision: &Snapshot) -> Result<HashSet<Key>, AccessError> {
        let mut keys = HashSet::new();
        let Some(commit) = &revision.git else { return Ok(keys) };
        let siblings = match self.cluster.sibling_states().await {
            Err(AccessError::Denied(_)) => Vec::new(),
            siblings => siblings?,
        };
        for State { source, .. } in siblings.iter().filter(|theirs| theirs.branch == self.state.branch) {
            let Some(theirs) =
                source.as_ref().filter(|theirs| theirs.url_fingerprint == revision.source.url_fingerprint)
            else {
                continue;
            };
            let mut setup = Setup::clone(&self.setup);
            setup.settings.git.paths = theirs.paths.iter().cloned().collect();
            // Their commands are not ours to run, and a path of theirs that does not load must not stop our pruning.
            setup.settings.render.commands = false;
            let loaded = self.archive.fork().load(&Arc::new(setup), commit.clone()).await;
            let objects = loaded.iter().flat_map(|revision| &revision.objects);
            keys.extend(objects.flat_map(|object| Key::either(object, &theirs.default_namespace)));
        }
        Ok(keys)
    }
}
