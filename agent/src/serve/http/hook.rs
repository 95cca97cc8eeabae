//! `POST /hook`: asks for a fetch. Nothing is taken from the payload; it is only hashed.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::{Request, StatusCode};
use tokio::sync::Notify;

use super::connections::Priority;
use super::guard::{HookGuard, Requirement};
use super::signature::Proof;
use super::{Response, plain};
use crate::report::metrics::Metrics;

/// The most that GitHub and GitLab send.
pub(super) const MAX_BODY_BYTES: u64 = 25 << 20;
/// After a burst of this many calls, those of one second share a fetch.
const BURST: NonZeroU32 = NonZeroU32::new(10).unwrap();

#[derive(Clone, Copy)]
enum Refusal {
    TooLarge,
    Broken,
    Unproven,
    NoToken,
}

enum Fetch {
    Now,
    Soon,
}

pub(super) struct Hook {
    guard: HookGuard,
    wake: Arc<Notify>,
    metrics: Metrics,
    /// Only proven calls count, so that strangers cannot use up the forge's share.
    limiter: DefaultDirectRateLimiter,
    wake_deferred: Arc<AtomicBool>,
}

impl Hook {
    pub(super) fn new(guard: HookGuard, wake: Arc<Notify>, metrics: Metrics) -> Self {
        let limiter = RateLimiter::direct(Quota::per_second(NonZeroU32::MIN).allow_burst(BURST));
        Self { guard, wake, metrics, limiter, wake_deferred: Arc::default() }
    }

    pub(super) async fn answer(&self, request: Request<Incoming>, priority: &Priority) -> Response {
        let (status, outcome, text) = match self.admit(request, priority).await.map(|()| self.fetch()) {
            Ok(Fetch::Now) => (StatusCode::ACCEPTED, "accepted", "fetching"),
            // Not 429: GitLab switches off a hook that fails a few times in a row.
            Ok(Fetch::Soon) => (StatusCode::ACCEPTED, "limited", "fetching within a second"),
            Err(Refusal::TooLarge) => (StatusCode::PAYLOAD_TOO_LARGE, "too_large", "the body is over 25 MiB"),
            Err(Refusal::Broken) => (StatusCode::BAD_REQUEST, "broken", "the body was cut short"),
            Err(Refusal::Unproven) => (StatusCode::UNAUTHORIZED, "unauthorized", "missing or wrong signature"),
            Err(Refusal::NoToken) => (StatusCode::SERVICE_UNAVAILABLE, "no_token", "croft cannot read its token"),
        };
        self.metrics.hook(outcome);
        plain(status, text)
    }

    async fn admit(&self, request: Request<Incoming>, priority: &Priority) -> Result<(), Refusal> {
        let (head, body) = request.into_parts();
        if body.size_hint().lower() > MAX_BODY_BYTES {
            return Err(Refusal::TooLarge);
        }
        let requirement = self.guard.requirement().await;
        let mut proof = match &requirement {
            Requirement::Token(token) => Proof::offered(&head.headers, token.expose().as_bytes()),
            Requirement::Nothing | Requirement::Unknown => None,
        };
        if matches!(requirement, Requirement::Nothing) || proof.as_ref().is_some_and(Proof::may_hold) {
            priority.raise();
        }
        // Read even a call that is sure to be refused: closing on unread data resets the connection,
        // and the forge would show that instead of the reason.
        drain(body, proof.as_mut()).await?;
        match requirement {
            Requirement::Unknown => Err(Refusal::NoToken),
            Requirement::Token(_) if !proof.is_some_and(|proof| proof.holds()) => Err(Refusal::Unproven),
            Requirement::Token(_) | Requirement::Nothing => Ok(()),
        }
    }

    fn fetch(&self) -> Fetch {
        if self.limiter.check().is_err() {
            self.wake_later();
            return Fetch::Soon;
        }
        self.wake.notify_one();
        Fetch::Now
    }

    /// The last push of a burst is the one that matters.
    fn wake_later(&self) {
        if !self.wake_deferred.swap(true, Ordering::Relaxed) {
            let (wake, deferred) = (Arc::clone(&self.wake), Arc::clone(&self.wake_deferred));
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_secs(1)).await;
                deferred.store(false, Ordering::Relaxed);
                wake.notify_one();
            });
        }
    }
}

async fn drain(mut body: Incoming, mut proof: Option<&mut Proof>) -> Result<(), Refusal> {
    let mut size = 0;
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame.map_err(|_| Refusal::Broken)?.into_data() else { continue };
        size += chunk.len() as u64;
        if size > MAX_BODY_BYTES {
            return Err(Refusal::TooLarge);
        }
        if let Some(proof) = &mut proof {
            proof.update(&chunk);
            // The agent has one thread, and a fast sender always has more to hash.
            tokio::task::yield_now().await;
        }
    }
    Ok(())
}
