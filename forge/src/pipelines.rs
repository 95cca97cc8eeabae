//! The GitLab pipeline that each recent commit's status is in.
//!
//! Left to itself, GitLab files a status under the commit's newest pipeline. The sync tag starts another, and the
//! status in the first would stay pending.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{NewStatus, Repository};

const MOST_COMMITS: usize = 20;

/// What a request says of the pipeline. GitLab wants the two to agree.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Pipeline {
    pub reference: Option<String>,
    pub id: Option<u64>,
}

type Entry = (Repository, String, Pipeline);

/// Clones share what they have learnt.
#[derive(Clone, Default)]
pub struct Pipelines(Arc<Mutex<VecDeque<Entry>>>);

impl Pipelines {
    /// The one that the commit's first status went to, or else any of the followed branch or tag.
    pub(crate) fn of(&self, repository: &Repository, status: &NewStatus) -> Pipeline {
        let entries = self.entries();
        let known = entries.iter().find(|(place, commit, _)| place == repository && *commit == status.commit);
        known.map_or_else(|| Pipeline { reference: status.reference.clone(), id: None }, |(.., known)| known.clone())
    }

    pub(crate) fn remember(&self, repository: &Repository, commit: &str, pipeline: Pipeline) {
        self.forget(commit);
        let mut entries = self.entries();
        entries.push_front((repository.clone(), commit.to_owned(), pipeline));
        entries.truncate(MOST_COMMITS);
    }

    pub(crate) fn forget(&self, commit: &str) {
        self.entries().retain(|(_, known, _)| known != commit);
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
