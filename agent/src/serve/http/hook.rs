//! `POST /hook`: asks for a fetch. Nothing is taken from the payload; it is only hashed.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{HeaderValue, RETRY_AFTER};
use hyper::{Request, StatusCode};
use tokio::sync::Notify;

use super::guard::{HookGuard, Requirement};
use super::signature::Proof;
use super::{Response, plain};
use crate::report::metrics::Metrics;

pub(super) const MAX_BODY_BYTES: u64 = 5 << 20;
/// After a burst of this many calls, one a second is taken.
const BURST: NonZeroU32 = NonZeroU32::new(10).unwrap();

#[derive(Clone, Copy)]
enum Refusal {
    TooLarge,
    Broken,
    Unproven,
    NoToken,
    TooOften,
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

    pub(super) async fn answer(&self, request: Request<Incoming>) -> Response {
        let (status, outcome, text) = match self.admit(request).await {
            Ok(()) => (StatusCode::ACCEPTED, "accepted", "fetching"),
            Err(Refusal::TooLarge) => (StatusCode::PAYLOAD_TOO_LARGE, "too_large", "the body is over 5 MiB"),
            Err(Refusal::Broken) => (StatusCode::BAD_REQUEST, "broken", "the body was cut short"),
            Err(Refusal::Unproven) => (StatusCode::UNAUTHORIZED, "unauthorized", "missing or wrong signature"),
            Err(Refusal::NoToken) => (StatusCode::SERVICE_UNAVAILABLE, "no_token", "croft cannot read its token"),
            Err(Refusal::TooOften) => (StatusCode::TOO_MANY_REQUESTS, "limited", "too many calls; a fetch follows"),
        };
        self.metrics.hook(outcome);
        let mut response = plain(status, text);
        if status == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }

    async fn admit(&self, request: Request<Incoming>) -> Result<(), Refusal> {
        let (head, body) = request.into_parts();
        if body.size_hint().lower() > MAX_BODY_BYTES {
            return Err(Refusal::TooLarge);
        }
        let requirement = self.guard.requirement().await;
        let mut proof = match &requirement {
            Requirement::Token(token) => Proof::offered(&head.headers, token.expose().as_bytes()),
            Requirement::Nothing | Requirement::Unknown => None,
        };
        // Read even a call that is sure to be refused: closing on unread data resets the connection,
        // and the forge would show that instead of the reason.
        drain(body, proof.as_mut()).await?;
        match requirement {
            Requirement::Unknown => return Err(Refusal::NoToken),
            Requirement::Token(_) if !proof.is_some_and(Proof::holds) => return Err(Refusal::Unproven),
            Requirement::Token(_) | Requirement::Nothing => {}
        }
        if self.limiter.check().is_err() {
            self.wake_later();
            return Err(Refusal::TooOften);
        }
        self.wake.notify_one();
        Ok(())
    }

    /// Forges do not send a refused call again, and the last push of a burst is the one that matters.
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
        }
    }
    Ok(())
}
