//! The hooks and the Jobs with a TTL that have run. The cluster forgets them, so the state remembers.

use serde::{Deserialize, Serialize};

use super::{Token, TokenMap, Tokens};

/// How a Job stood when it was last seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobResult {
    Unfinished,
    Succeeded,
    Failed,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobLedger {
    /// The manifest that each last ran with. One that is in neither set below has succeeded.
    #[serde(rename = "jobs")]
    pub(super) manifests: TokenMap,
    #[serde(rename = "failedJobs")]
    pub(super) failed: Tokens,
    #[serde(rename = "unfinishedJobs")]
    pub(super) unfinished: Tokens,
}

impl JobLedger {
    /// What became of `job`, if `manifest` is what it last ran with.
    pub fn result(&self, job: Token, manifest: Token) -> Option<JobResult> {
        (self.manifests.get(job) == Some(manifest)).then(|| match () {
            () if self.failed.contains(&job) => JobResult::Failed,
            () if self.unfinished.contains(&job) => JobResult::Unfinished,
            () => JobResult::Succeeded,
        })
    }

    pub fn knows(&self, job: Token) -> bool {
        self.manifests.get(job).is_some()
    }

    pub fn start(&mut self, job: Token, manifest: Token) {
        self.manifests.set(job, Some(manifest));
        self.set_result(job, JobResult::Unfinished);
    }

    pub fn set_result(&mut self, job: Token, result: JobResult) {
        let is_known = self.knows(job);
        for (set, of) in [(&mut self.failed, JobResult::Failed), (&mut self.unfinished, JobResult::Unfinished)] {
            if is_known && result == of {
                set.insert(job)
            } else {
                set.remove(&job)
            };
        }
    }

    pub fn forget(&mut self, job: Token) {
        self.manifests.set(job, None);
        self.failed.remove(&job);
        self.unfinished.remove(&job);
    }

    pub fn retain(&mut self, keep: impl Fn(&Token) -> bool) {
        self.manifests.retain(&keep);
        self.failed.retain(&keep);
        self.unfinished.retain(&keep);
    }

    pub fn is_empty(&self) -> bool {
        self.manifests.is_empty()
    }
}
