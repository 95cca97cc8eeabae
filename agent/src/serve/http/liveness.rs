//! The loop's heartbeat, behind `/healthz` and `/readyz`.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

/// The loop counts as stalled when it has not beaten for this long.
const STALL_LIMIT: Duration = Duration::from_secs(90);

/// A handle that the loop beats at least every ten seconds, also while git is down or it is on standby.
#[derive(Clone, Debug)]
pub struct Liveness {
    created: Instant,
    last_beat: Arc<watch::Sender<Option<Instant>>>,
    /// Why the last pass could not store its status.
    state_error: watch::Sender<Option<String>>,
}

impl Default for Liveness {
    fn default() -> Self {
        Self { created: Instant::now(), last_beat: Arc::default(), state_error: watch::Sender::new(None) }
    }
}

impl Liveness {
    /// Says that the loop is turning.
    pub fn beat(&self) {
        self.last_beat.send_replace(Some(Instant::now()));
    }

    pub fn set_state_error(&self, error: Option<String>) {
        self.state_error.send_replace(error);
    }

    pub fn state_error(&self) -> watch::Receiver<Option<String>> {
        self.state_error.subscribe()
    }

    pub(super) fn has_started(&self) -> bool {
        self.last_beat.borrow().is_some()
    }

    pub(super) fn stalled_for(&self) -> Option<Duration> {
        Some(self.last_beat.borrow().unwrap_or(self.created).elapsed()).filter(|silence| *silence > STALL_LIMIT)
    }

    /// Makes the last beat as old as it would be after a stall.
    #[cfg(test)]
    pub(super) fn stall(&self) {
        self.last_beat.send_replace(Some(Instant::now() - STALL_LIMIT * 2));
    }
}
