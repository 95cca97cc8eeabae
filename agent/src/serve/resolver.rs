//! Resolving ranges, tags and branches again, beside the polling of git: a slow chart server must not delay a commit.

use std::sync::Arc;
use std::time::Duration;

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
    /// Whether a look that nobody waited for has moved a pin. The next look finds nothing new, so it must tell.
    has_moved_untold: bool,
}

impl Resolver {
    /// Drops a look that is under way, which may rest on old settings or pins.
    pub fn restart(&mut self) {
        let has_moved = self.running.try_join_next().is_some_and(|has_moved| has_moved.unwrap_or(false));
        *self = Self { has_moved_untold: self.has_moved_untold || has_moved, ..Self::default() };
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
        let (interval, source, setup) = (setup.settings.remotes.interval, source.clone(), setup.clone());
        self.look_ended(interval, async move { source.resolve_remotes(&setup).await }).await
    }

    /// Begins `look` when it is due, unless another is under way.
    async fn look_ended(&mut self, interval: Duration, look: impl Future<Output = bool> + Send + 'static) -> bool {
        if self.running.is_empty() {
            sleep_until(self.due.unwrap_or_else(Instant::now)).await;
            self.running.spawn(look);
        }
        let has_moved = self.running.join_next().await.is_some_and(|has_moved| has_moved.unwrap_or(false));
        self.due = Some(Instant::now() + jittered(interval));
        std::mem::take(&mut self.has_moved_untold) || has_moved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_pin_that_moved_just_before_a_restart_is_told_once() {
        let mut resolver = Resolver::default();
        let look = resolver.running.spawn(async { true });
        while !look.is_finished() {
            tokio::task::yield_now().await;
        }
        resolver.restart();
        for expected in [true, false] {
            assert_eq!(resolver.look_ended(Duration::ZERO, async { false }).await, expected);
        }
    }
}
