//! How one receiver stands: when it may be tried next, and why the last try failed.

use std::time::Duration;

use croft_config::NotifyTarget;
use tokio::time::Instant;

use super::format::spacing;
use super::post::{Outcome, PostError};
use crate::model::backoff::{Backoff, MINUTE};
use crate::model::problem::{Problem, Reason};

/// `croft sync` does not wait for more tries than these, or for a longer pause.
const QUICK_TRIES: u32 = 3;
const QUICK_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Outlet {
    pub target: NotifyTarget,
    pub is_busy: bool,
    pub due: Instant,
    backoff: Backoff,
    /// So that a bad Secret shows at once, and not when there is first something to tell.
    pub needs_check: bool,
    error: Option<PostError>,
}

impl Outlet {
    pub fn new(target: NotifyTarget) -> Self {
        Self {
            target,
            is_busy: false,
            due: Instant::now(),
            backoff: Backoff::default(),
            needs_check: true,
            error: None,
        }
    }

    /// Takes the outcome of a delivery, or else of a check of the Secret.
    pub fn finish(&mut self, Outcome { result, wait }: Outcome, was_delivery: bool) {
        let error = result.err();
        let pause =
            if was_delivery { spacing(self.target.provider).max(wait.unwrap_or_default()) } else { Duration::ZERO };
        self.due = Instant::now() + pause;
        match &error {
            Some(error) if error.is_final() => self.backoff = Backoff::default(),
            Some(error) => {
                self.due = self.due.max(self.backoff.fail(if error.is_revoked() { 5 * MINUTE } else { MINUTE }))
            }
            None => self.backoff = Backoff::default(),
        }
        (self.is_busy, self.needs_check) = (false, error.as_ref().is_some_and(PostError::is_of_the_secret));
        self.error = error;
    }

    /// Whether a process that is about to end should wait for its next try.
    pub fn is_worth_waiting_for(&self) -> bool {
        let is_hopeless = self.error.as_ref().is_some_and(|error| error.is_of_the_secret() || error.is_revoked());
        !is_hopeless && self.backoff.failures < QUICK_TRIES && self.due <= Instant::now() + QUICK_PAUSE
    }

    pub fn note(&self) -> Option<Problem> {
        let NotifyTarget { provider, secret_name, .. } = &self.target;
        let message = format!("cannot notify {provider} through the Secret {secret_name}: {}", self.error.as_ref()?);
        Some(Problem::new(Reason::NotificationFailed, message))
    }
}
