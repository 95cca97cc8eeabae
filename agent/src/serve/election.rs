//! Leader election on a Lease, so that a rolling update never has two writers.
//!
//! Safety rests on no wall clock. The leader writes for [`WRITE_WINDOW`] after it *sent* its last renewal,
//! and a rival waits for the Lease's longer duration after it *saw* that renewal.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::api::lease::{Lease, Leases, duration, holder};
use crate::api::{Api, ApiError};

/// The rest of the Lease is for writes that are already on their way.
const WRITE_WINDOW: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(5);
const RETRY_EVERY: Duration = Duration::from_secs(2);
/// Short enough that a hung renewal leaves time for another.
const ATTEMPT_DEADLINE: Duration = Duration::from_secs(5);

/// This process's part in the election.
#[derive(Clone)]
pub struct Election {
    leases: Leases,
    identity: Arc<str>,
    leading: watch::Sender<bool>,
    campaign: AbortHandle,
}

impl Election {
    /// Closes the fence of `api`, and from then on opens it only while this process holds the Lease.
    /// Each renewal passes `state_error` on to `croft status`.
    pub fn start(api: Api, namespace: &str, instance: &str, state_error: watch::Receiver<Option<String>>) -> Self {
        api.fence().close();
        let (leases, identity) = (Leases::new(api, namespace, instance), Arc::<str>::from(identity()));
        let leading = watch::Sender::new(false);
        let candidate =
            Candidate { leases: leases.clone(), identity: identity.clone(), state_error, held: None, rival: None };
        let campaign = tokio::spawn(candidate.campaign(leading.clone())).abort_handle();
        Self { leases, identity, leading, campaign }
    }

    /// Whether this process leads. Work begun under one leadership must not go on under the next.
    pub fn leading(&self) -> watch::Receiver<bool> {
        self.leading.subscribe()
    }

    /// Stops writing and frees the Lease, so that the next agent need not wait for it to run out.
    pub async fn resign(&self) {
        self.campaign.abort();
        self.leases.api.fence().close();
        self.leading.send_replace(false);
        if !matches!(timeout(RETRY_EVERY, self.leases.release(&self.identity)).await, Ok(Ok(()))) {
            tracing::warn!(
                "cannot hand over through Lease/{}, so the next agent starts some seconds later",
                self.leases.name
            );
        }
    }
}

/// The pod's name, and a random part that tells a restarted container from the one before.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/etc/hostname")).unwrap_or_default();
    let host = Some(host.trim()).filter(|host| !host.is_empty()).unwrap_or("croft");
    format!("{host}_{:08x}", fastrand::u32(..))
}

struct Candidate {
    leases: Leases,
    identity: Arc<str>,
    state_error: watch::Receiver<Option<String>>,
    /// The Lease as this process last wrote it, which saves a read before each renewal.
    held: Option<Lease>,
    /// Another's claim, and when it was first seen.
    rival: Option<(Lease, Instant)>,
}

impl Candidate {
    async fn campaign(mut self, leading: watch::Sender<bool>) {
        let (mut writes_until, mut last_error) = (None::<Instant>, None);
        loop {
            let began = Instant::now();
            let deadline = writes_until.into_iter().fold(began + ATTEMPT_DEADLINE, Instant::min);
            let outcome = match deadline > began {
                true => timeout_at(deadline, self.attempt()).await.unwrap_or(Err(ApiError::Timeout(ATTEMPT_DEADLINE))),
                false => Ok(false),
            };
            let has_timed_out = matches!(outcome, Err(ApiError::Timeout(_)));
            let error = outcome.as_ref().err().map(ToString::to_string);
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::warn!(
                    "cannot become or stay the agent that syncs, as Lease/{} cannot be written: {error}",
                    self.leases.name
                );
            }
            last_error = error;
            // The second check is for a process that was frozen during the attempt.
            let lapsed = writes_until.is_some_and(|until| until <= Instant::now());
            writes_until = match outcome {
                _ if lapsed => None,
                Ok(true) => Some(began + WRITE_WINDOW),
                Ok(false) => None,
                Err(_) => writes_until,
            };
            self.announce(&leading, writes_until);
            // A ping would take longer than the Lease lasts to show that the shared connection is dead.
            if has_timed_out {
                let _ = timeout(RETRY_EVERY, self.leases.api.reconnect()).await;
            }
            sleep(if writes_until.is_some() && last_error.is_none() { RENEW_EVERY } else { RETRY_EVERY }).await;
        }
    }

    fn announce(&self, leading: &watch::Sender<bool>, writes_until: Option<Instant>) {
        let (fence, leads) = (self.leases.api.fence(), writes_until.is_some());
        match writes_until {
            Some(until) => fence.extend(until.into_std()),
            None => fence.close(),
        }
        match (leading.send_if_modified(|led| std::mem::replace(led, leads) != leads), leads) {
            (true, true) => tracing::info!("leading as {}", self.identity),
            (true, false) => tracing::warn!(
                "this is not the agent that syncs any more, as Lease/{} ran out or was taken; no longer writing",
                self.leases.name
            ),
            (false, _) => {}
        }
    }

    /// Tries once to hold the Lease.
    async fn attempt(&mut self) -> Result<bool, ApiError> {
        let state_error = self.state_error.borrow().clone();
        if let Some(held) = self.held.take() {
            self.held = self.leases.claim(Some(&held), &self.identity, state_error.as_deref()).await?;
        }
        if self.held.is_none() {
            let seen = self.leases.read().await?;
            if self.is_free(seen.as_ref()) {
                self.held = self.leases.claim(seen.as_ref(), &self.identity, state_error.as_deref()).await?;
            }
        }
        Ok(self.held.is_some())
    }

    fn is_free(&mut self, seen: Option<&Lease>) -> bool {
        let known = self.rival.as_ref().map(|(claim, _)| claim);
        match seen {
            Some(lease) if ["", &self.identity].contains(&holder(lease)) => self.rival = None,
            Some(lease) if known.is_none_or(|known| known.spec != lease.spec) => {
                if known.map(holder) != Some(holder(lease)) {
                    tracing::info!(
                        "standing by: {} is syncing, and this agent takes over when it stops",
                        holder(lease)
                    );
                }
                self.rival = Some((lease.clone(), Instant::now()));
            }
            // Deleting the Lease does not stop its holder, so the last claim still has to run out.
            Some(_) | None => {}
        }
        self.rival.as_ref().is_none_or(|(claim, seen_at)| seen_at.elapsed() >= duration(claim))
    }
}
