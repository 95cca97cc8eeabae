//! When to try something again.

use std::time::Duration;

use tokio::time::Instant;

const FIRST_DELAY: Duration = Duration::from_secs(1);

pub const MINUTE: Duration = Duration::from_secs(60);

/// A delay that doubles with each failure. A new one is due at once.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    pub failures: u32,
    pub due: Instant,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { failures: 0, due: Instant::now() }
    }
}

impl Backoff {
    pub fn is_due(&self) -> bool {
        self.due <= Instant::now()
    }

    /// Counts a failure, and gives the time of the next try.
    pub fn fail(&mut self, longest: Duration) -> Instant {
        let delay = FIRST_DELAY.saturating_mul(1 << self.failures.min(16)).min(longest);
        self.failures += 1;
        self.due = Instant::now() + delay;
        self.due
    }
}

/// Within a tenth of `period`, so that agents that started together drift apart.
pub fn jittered(period: Duration) -> Duration {
    period.mul_f64(0.9 + 0.2 * fastrand::f64())
}
