//! What a registry has said about its limits: `Retry-After`, and how many pulls are left.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;

use crate::RegistryError;

/// How long one round may wait for a host that is limiting requests. A longer wait is served between rounds.
const PATIENCE: Duration = Duration::from_secs(15);
/// The nodes draw on the same allowance of pulls, so one part in this many is left to them.
const RESERVE: u64 = 4;

/// What a request costs, the cheapest first. A 429 stops its own kind and the dearer ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cost {
    /// A page of tags, or a token.
    Listing,
    /// A manifest's HEAD.
    Digest,
    /// A manifest, which registries count as a pull, or its config.
    Pull,
}

#[derive(Default)]
pub(crate) struct Throttle {
    not_before: BTreeMap<Cost, Instant>,
    is_allowance_low: bool,
    /// Whether the present spell of 429s is in the log.
    is_logged: bool,
    /// In this round. `None` if nothing was held up.
    waited: Option<Duration>,
}

impl Throttle {
    /// Sleeps until such a request may be sent, unless that is too far off.
    pub fn wait(&mut self, cost: Cost) -> Result<(), RegistryError> {
        for (stopped, time) in self.not_before.range(..=cost) {
            let Some(wait) = time.checked_duration_since(Instant::now()) else { continue };
            let waited = self.waited.get_or_insert_default();
            if *waited + wait > PATIENCE {
                return Err(match stopped {
                    Cost::Listing => RegistryError::Throttled,
                    Cost::Digest | Cost::Pull => RegistryError::PullsThrottled,
                });
            }
            *waited += wait;
            std::thread::sleep(wait);
        }
        Ok(())
    }

    pub fn stop(&mut self, registry: &str, cost: Cost, wait: Duration) {
        if !std::mem::replace(&mut self.is_logged, true) {
            tracing::warn!(registry, seconds = wait.as_secs(), "rate limited: obeying Retry-After");
        }
        self.not_before.insert(cost, Instant::now() + wait);
    }

    /// Reads the headers of a manifest, where Docker Hub has values such as `76;w=21600`.
    pub fn note_allowance(&mut self, headers: &HeaderMap) {
        let count = |name: &str| headers.get(name)?.to_str().ok()?.split(';').next()?.trim().parse::<u64>().ok();
        let counts = count("ratelimit-remaining").zip(count("ratelimit-limit"));
        self.is_allowance_low = counts.is_some_and(|(remaining, limit)| limit > 0 && remaining <= limit / RESERVE);
    }

    pub fn is_allowance_low(&self) -> bool {
        self.is_allowance_low
    }

    pub fn end_round(&mut self) {
        self.is_logged &= self.waited.take().is_some();
    }
}
