//! Resolving ranges, tags and branches again, beside the polling of git: a slow chart server must not delay a commit.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::model::backoff::jittered;
use crate::model::setup::Setup;
use crate::source::Source;

#[derive(Default)]
pub(super) struct Resolver {
    /// At most one.
    running: JoinSet<bool>,
    /// Absent if the next look is due at once.
    due: Option<Instant>,
}

impl Resolver {
    /// Drops a look that is under way, which may rest on old settings or pins.
    pub fn restart(&mut self) {
        *self = Self::default();
    }

    /// For a person who has asked. Says whether a pin has moved.
    pub async fn resolved_now(&mut self, source: &Source, setup: &Arc<Setup>) -> bool {
        self.restart();
        !setup.settings.remotes.allowed.is_empty() && self.resolved(source, setup).await
    }

    /// Returns when a look has ended, and says whether a pin has moved. It can be dropped at any time.
    pub async fn resolved(&mut self, source: &Source, setup: &Arc<Setup>) -> bool {
        if setup.settings.remotes.allowed.is_empty() {
            return std::future::pending().await;
        }
        if self.running.is_empty() {
            sleep_until(self.due.unwrap_or_else(Instant::now)).await;
            let (source, setup) = (source.clone(), setup.clone());
            self.running.spawn(async move { source.resolve_remotes(&setup).await });
        }
        let has_moved = self.running.join_next().await.is_some_and(|has_moved| has_moved.unwrap_or(false));
        self.due = Some(Instant::now() + jittered(setup.settings.remotes.interval));
        has_moved
    }
}
