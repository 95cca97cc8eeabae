//! File descriptors. Over HTTP/1.1 each watch takes one, and watches must not take all.

use std::sync::{Arc, Once};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Not the hard limit itself: children inherit this, and some close every possible descriptor when they start.
const ENOUGH: u64 = 16_384;

/// Raises the soft limit, as Go programs do. Gives the limit in force.
fn raise_limit() -> u64 {
    let limit = getrlimit(Resource::Nofile);
    let [soft, hard] = [limit.current, limit.maximum].map(|limit| limit.unwrap_or(u64::MAX).min(ENOUGH));
    if soft < hard && setrlimit(Resource::Nofile, Rlimit { current: Some(hard), ..limit }).is_ok() {
        hard
    } else {
        soft
    }
}

/// The descriptors that watches may hold. The other half is for requests, git and the renderers.
pub(super) struct WatchBudget {
    limit: u64,
    free: Arc<Semaphore>,
    warning: Once,
}

impl WatchBudget {
    pub fn new() -> Self {
        let limit = raise_limit();
        Self { limit, free: Arc::new(Semaphore::new(limit as usize / 2)), warning: Once::new() }
    }

    pub fn take(&self) -> Option<OwnedSemaphorePermit> {
        let permit = self.free.clone().try_acquire_owned().ok();
        if permit.is_none() {
            self.warning.call_once(|| {
                tracing::warn!(
                    "the limit of {} open files is too low to watch every kind in every namespace, so some are \
                     listed every git.pollInterval instead. Raise the hard limit (ulimit -Hn)",
                    self.limit
                );
            });
        }
        permit
    }
}
